"""CSV text."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, ITEM, collect, paced, spend
from ptc_runtime.builtins.json import named_options
from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.registry import builtin
from ptc_runtime.text.substrings import reserve_text
from ptc_runtime.values import Keyword, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_string, mismatch
from ptc_runtime.values.keys import to_key
from ptc_runtime.values.printing import describe

_LINE: Final = r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n"
_OPTIONS: Final = {
    "separator": "separator", "delimiter": "separator", "quote": "quote", "quote-char": "quote",
    "header": "header", "headers": "header", "key-fn": "key-fn",
}  # fmt: skip
"""The spellings of the usual libraries, and what each means."""


@builtin(
    "csv/read-csv csv/parse-csv csv/parse csv/parse-string csv/read-str parse-csv read-csv"
    " clojure.data.csv/read-csv clojure-csv.core/parse-csv",
    "s:str &options -> vec",
)
def read_csv(s: Any, *options: Any) -> list[Any]:
    """The rows of CSV text, each a vector of strings. The options are `:separator`, `:quote`, and
    `:header true` for what `csv/read-maps` gives."""
    chosen = _chosen(options)
    if truthy(chosen.get("header")):
        return _maps(as_string(s), chosen)
    return collect(row or [""] for _, row in _rows(as_string(s), chosen))


@builtin("csv/read-maps csv/parse-maps clojure.data.csv/read-maps", "s:str &options -> vec(map)")
def read_maps(s: Any, *options: Any) -> list[Any]:
    """A map of strings for each row of CSV text, keyed by the first row. The options are `:separator`,
    `:quote` and `:key-fn`."""
    return _maps(as_string(s), _chosen(options))


@builtin("StringReader.", "s:str -> str")
def string_reader(s: Any) -> str:
    """The string itself, which `csv/read-csv` and `json/read-str` take in place of a reader."""
    return as_string(s)


def _chosen(options: tuple[Any, ...]) -> dict[str, Any]:
    chosen = {}
    for name, value in named_options(options).items():
        if name not in _OPTIONS:
            hint = did_you_mean(name, _OPTIONS) if isinstance(name, str) else None
            raise mismatch("`:separator`, `:quote`, `:header` or `:key-fn` as an option", name, hint)
        chosen[_OPTIONS[name]] = adopt(value)
    if type(header := chosen.get("header", True)) is not bool and header is not None:
        raise mismatch("true or false after `:header`", header, "to name the columns yourself, use `zipmap`")
    return chosen


def _rows(string: str, chosen: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of the line on which it starts. A blank line has no fields."""
    import csv

    separator, quote = chosen.get("separator", ","), chosen.get("quote", '"')
    for mark in (separator, quote):
        if type(mark) is not str or len(mark) != 1 or mark in "\r\n" or separator == quote:
            raise mismatch("two different characters as the separator and the quote", mark)
    # Paid for ahead, since the reader makes a row in one step, however many fields it has.
    reserve_text(string, 2 * len(string))
    spend(string.count(separator) * ITEM)
    lines = (line[0] for line in paced(re.finditer(_LINE, string.removeprefix("\ufeff")), 2 * ENTRY))
    reader, number = csv.reader(lines, delimiter=separator, quotechar=quote, strict=True), 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        hint = (
            None if "limit" in str(error) else "a quoted field ends with a quote, and doubles any inside it"
        )
        raise Fault(
            "runtime_error", f"the CSV row at line {number} is malformed: {error}", hint=hint
        ) from None


def _maps(string: str, chosen: dict[str, Any]) -> list[Any]:
    rows = (numbered for numbered in _rows(string, chosen) if numbered[1])
    _, header = next(rows, (0, []))
    key_fn = chosen.get("key-fn")
    make_key = Keyword if key_fn is True else callee(key_fn, 1) if truthy(key_fn) else str
    keys = collect(to_key(make_key(name)) for name in paced(header, ENTRY))
    for key, uses in Counter(paced(keys, ENTRY)).items():
        if uses > 1:
            message = f"the CSV header has {describe(key)} twice"
            raise Fault("runtime_error", message, hint="read the rows as vectors, with `csv/read-csv`")
    maps: list[Any] = []
    for number, row in rows:
        if any(row[len(keys) :]):
            message = f"the CSV row at line {number} has {len(row)} fields, but the header has {len(keys)}"
            raise Fault("runtime_error", message, hint="a field that holds the separator must be quoted")
        spend(len(keys) * ENTRY)
        maps.append(dict.fromkeys(keys) | dict(zip(keys, row)))
    return maps
