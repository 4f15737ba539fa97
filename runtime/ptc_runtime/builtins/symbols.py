"""Keywords, symbols, characters and booleans, to and from text."""

from typing import Any

from ptc_runtime.builtins.strings import to_copy
from ptc_runtime.registry import builtin, constant, split_name
from ptc_runtime.text.substrings import SHORT
from ptc_runtime.values import MISSING, NUMBERS, Keyword, Named, Symbol, is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_string, mismatch
from ptc_runtime.values.offsets import length_of
from ptc_runtime.values.printing import concatenate


def _full_name(value: Any) -> str | None:
    """Of a keyword, a symbol or a string, and None for anything else."""
    if isinstance(value, Named):
        return to_copy(value.name)
    return str.__str__(to_copy(value)) if type(value) is Keyword or type(value) is str else None


def _qualified(namespace: Any, name: Any) -> str:
    return as_string(name) if is_nil(namespace) else concatenate([as_string(namespace), as_string(name)], "/")


@builtin("name", "x -> str")
def name_(x: Any) -> str:
    """The name of a keyword or a symbol, without colon or namespace. A string is its own name."""
    if type(x) is Keyword and len(x) < SHORT and "/" not in x:
        return str.__str__(x)
    if type(x) is str or type(x := adopt(x)) is str:
        return x
    if (full := _full_name(x)) is None:
        raise mismatch("a keyword, a symbol or a string", x)
    return split_name(full)[1]


@builtin("namespace", "x -> str?")
def namespace_(x: Any) -> str | None:
    """The part of a keyword or a symbol before its slash, or nil. A string has none."""
    x = adopt(x)
    if (full := _full_name(x)) is None:
        raise mismatch("a keyword, a symbol or a string", x)
    return None if type(x) is str else split_name(full)[0]


@builtin("keyword", "x -> kw?", "namespace:str? name:str -> kw")
def keyword(x: Any, name: Any = MISSING) -> Keyword | None:
    """The keyword with this name, or nil if x is no string, keyword or symbol."""
    if name is not MISSING:
        return Keyword(to_copy(_qualified(adopt(x), name)))
    full = x if type(x) is str and len(x) < SHORT else _full_name(adopt(x))
    return None if full is None else Keyword(full)


@builtin("symbol", "x -> any", "namespace:str? name:str -> any")
def symbol(x: Any, name: Any = MISSING) -> Symbol:
    """The symbol with this name."""
    full = _full_name(adopt(x)) if name is MISSING else _qualified(adopt(x), name)
    if full is None:
        raise mismatch("a string, a keyword or a symbol", x)
    return Symbol(full)


@builtin("char", "x:num|str -> str")
def char(x: Any) -> str:
    """The character with this code point."""
    x = adopt(x)
    if type(x) is str and length_of(x) == 1:
        return x
    if type(x) not in NUMBERS or not 0 <= x <= 0x10FFFF:
        raise mismatch("a character or a code point", x)
    return chr(as_index(x))


@builtin("parse-boolean", "s -> bool?")
def parse_boolean(s: Any) -> bool | None:
    """True for "true", false for "false", and nil for anything else."""
    s = adopt(s)
    return s == "true" if type(s) is str and s in ("true", "false") else None


@builtin("Boolean/parseBoolean", "s:str? -> bool")
def java_parse_boolean(s: Any) -> bool:
    """Whether s is "true", in any case."""
    return adopt(s) is not None and as_string(s)[:5].lower() == "true"


@builtin("Boolean/valueOf Boolean.", "x:str|bool|nil -> bool")
def boolean_value_of(x: Any) -> bool:
    """A boolean as it is, or a string by `Boolean/parseBoolean`."""
    x = adopt(x)
    return x if type(x) is bool else java_parse_boolean(x)


constant("Boolean/TRUE", True, "True.")
constant("Boolean/FALSE", False, "False.")
