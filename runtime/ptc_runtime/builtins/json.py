"""JSON."""

from typing import TYPE_CHECKING, Any

from ptc_runtime.budget.meter import ITEM, collect, paced
from ptc_runtime.builtins.collections import pairs
from ptc_runtime.builtins.strings import to_copy
from ptc_runtime.registry import builtin
from ptc_runtime.text.substrings import split_literal
from ptc_runtime.values import Function, Keyword, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_map, mismatch
from ptc_runtime.values.keys import to_key
from ptc_runtime.values.printing import concatenate

if TYPE_CHECKING:
    from ptc_runtime.text.json_reader import Reader


def _reader(key_fn: Any) -> "Reader":
    from ptc_runtime.text.json_reader import Reader

    key_fn = adopt(key_fn)
    if not truthy(key_fn):
        return Reader()
    if key_fn is True:
        return Reader(Keyword)
    if not isinstance(key_fn, Function):
        raise mismatch("true or a function to make the keys", key_fn)
    call = callee(key_fn, 1)
    return Reader(lambda name: to_key(call(name)))


def named_options(arguments: tuple[Any, ...]) -> dict[Any, Any]:
    """Given as one map, or as keys and values."""
    if len(arguments) == 1:
        return as_map(arguments[0])
    return {to_key(key): value for key, value in pairs(arguments)}


@builtin(
    "json/parse-string json/decode cheshire.core/parse-string cheshire.core/decode",
    "s -> any",
    "s key-fn:bool|fn|nil -> any",
)
def parse_string(s: Any, key_fn: Any = None) -> Any:
    """The value that a JSON text holds, or nil if s is not JSON. With `true`, keys become keywords."""
    reader, s = _reader(key_fn), adopt(s)
    return reader.read(s) if type(s) is str else None


@builtin("json/read-str clojure.data.json/read-str", "s &options -> any")
def read_str(s: Any, *options: Any) -> Any:
    """Like `json/parse-string`, with the option `:key-fn`."""
    return parse_string(s, named_options(options).get("key-fn"))


@builtin("json/parse-lines", "s -> vec?", "s key-fn:bool|fn|nil -> vec?")
def parse_lines(s: Any, key_fn: Any = None) -> list[Any] | None:
    """The value on each line that is not blank, with nil for a line that is not JSON."""
    reader, s = _reader(key_fn), adopt(s)
    if type(s) is not str:
        return None
    lines = split_literal(to_copy(s).replace("\r", "\n"), "\n", 0)
    return collect(reader.read(line) for line in paced(lines, ITEM) if line and not line.isspace())


@builtin(
    "json/generate-string json/encode json/write-str"
    " cheshire.core/generate-string cheshire.core/encode clojure.data.json/write-str",
    "x &options -> str?",
)
def generate_string(x: Any, *options: Any) -> str | None:
    """The value as JSON, or nil if it holds a function, NaN or the like. `{:pretty true}` indents it."""
    from ptc_runtime.text.json_writer import json_parts

    chosen = named_options(options)
    parts = json_parts(x, pretty=truthy(chosen.get("pretty")) or truthy(chosen.get("indent")))
    return None if parts is None else concatenate(parts)
