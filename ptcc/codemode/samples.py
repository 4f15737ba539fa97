"""Data described for a model: its type, the values of columns that have few, and a small sample."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Final

from ptc_runtime.budget.meter import paced
from ptc_runtime.errors import Fault
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ANY, FLOAT, MAP, ListOf, Optional, Record, Scalar, Type, canonical
from ptc_runtime.values import Keyword
from ptc_runtime.values.adopt import UNREAD, sample
from ptc_runtime.values.keys import from_key
from ptc_runtime.values.printing import kind_name, show
from ptcc.codemode.previews import apart, cut, preview, untrusted
from ptcc.tracing.secrets import is_secret_name

_SCALARS: Final = {
    "string": "string", "keyword": "keyword", "integer": "int", "float": "float", "boolean": "bool",
    "date": "datetime", "datetime": "datetime", "decimal": "decimal",
}  # fmt: skip
_LOOKED_AT: Final = 30
_DEEPEST: Final = 4
_MOST_FIELDS: Final = 40
_MOST_INPUTS: Final = 100
_LONGEST_TYPE: Final = 800
_LONGEST_SAMPLE: Final = 240
_SAMPLE_ITEMS: Final = 2
_ROWS_READ: Final = 10_000
_MOST_VALUES: Final = 12
_LONGEST_VALUE: Final = 40
_MOST_COLUMNS: Final = 12
_PLAIN: Final = frozenset({str, dict, list, type(None)})
_NEVER_LISTED: Final = (int, float, bool)


def data_inventory(
    inputs: Mapping[str, Any], contract: Contract | None, descriptions: Mapping[str, str]
) -> str:
    declared = {canonical(name): kind for name, kind in contract.signature.params} if contract else {}
    notes = {canonical(name): note for name, note in descriptions.items()}
    names = [name for name in inputs if isinstance(name, str)]
    lines = []
    for name in names[:_MOST_INPUTS]:
        note = f" ; {notes[canonical(name)]}" if canonical(name) in notes else ""
        shape, *columns = shape_lines(inputs[name], declared.get(canonical(name), ANY))
        lines += [f"data/{name[:100]} {shape}{note}", *columns]
        lines.append(f"  sample: {preview(inputs[name], _LONGEST_SAMPLE, _SAMPLE_ITEMS)}")
    if len(names) > _MOST_INPUTS:
        lines.append(f"and {len(names) - _MOST_INPUTS:,} more")
    heading = "## Data\n\nOnly samples are shown. Programs read the whole values by these names.\n\n"
    return heading + untrusted("data", "\n".join(lines)) if lines else ""


def shape_lines(value: Any, declared: Type = ANY) -> list[str]:
    """The type of `value`, and then a line for each column that has few values."""
    lines = [cut(str(declared), _LONGEST_TYPE)]
    with suppress(Exception):  # the host's objects can raise anything, or take too long
        lines[0] = apart(_type_and_size, value, declared)
        lines += apart(list, islice(_columns([value], "", 0, is_whole=True), _MOST_COLUMNS))
    return lines


def _type_and_size(value: Any, declared: Type) -> str:
    seen, count = _sample(value)
    kind = _type_of([value], 0) if is_vague(declared) else declared
    return cut(str(kind), _LONGEST_TYPE) + (f", {count:,} items" if isinstance(seen, list | set) else "")


def is_vague(declared: Type) -> bool:
    return str(declared).strip("[]?") in (":any", ":map")


def _columns(values: list[Any], path: str, depth: int, is_whole: bool) -> Iterator[str]:
    """`values` are all that stand at `path`. Values that repeat are categories, and the rest stay hidden."""
    if not set(map(type, values)) <= _PLAIN:
        values = [_sample(value, _ROWS_READ + 1)[0] for value in paced(values)]
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {list} and depth <= _DEEPEST:
        items = list(islice(chain.from_iterable(values), _ROWS_READ + 1))
        yield from _columns(items[:_ROWS_READ], path, depth + 1, is_whole and len(items) <= _ROWS_READ)
    elif kinds == {dict} and depth <= _DEEPEST:
        names = _field_names(values[:_LOOKED_AT])
        for name in names if len(names) <= _MOST_FIELDS else ():
            if isinstance(name, str) and not is_secret_name(name):
                column = [row.get(name) for row in values]
                if any(type(cell) not in _NEVER_LISTED for cell in column[:_LOOKED_AT]):
                    yield from _columns(column, f"{path}.{name}" if path else name, depth + 1, is_whole)
    elif path and kinds and kinds <= {str, Keyword}:
        distinct = sorted(found) if len(found := set(values)) <= _MOST_VALUES else []
        if distinct and 3 * len(distinct) <= 2 * len(values) and max(map(len, distinct)) <= _LONGEST_VALUE:
            scope = "" if is_whole else f" in the first {_ROWS_READ:,}"
            yield f"  values of {path[:100]}{scope}: {' '.join(map(show, distinct))}"


def _sample(value: Any, rows: int = _MOST_FIELDS + 1) -> tuple[Any, int | None]:
    try:
        return sample(value, rows)
    except Fault:  # a program that reads it is told why it cannot
        return None, None


def _type_of(values: Iterable[Any], depth: int) -> Type:
    """One type for the first few of `values`."""
    seen = [_sample(value)[0] for value in islice(values, _LOOKED_AT)]
    present = [value for value in seen if value is not None]
    kinds = set(map(kind_name, present))
    found: Type = ANY
    if kinds == {"map"}:
        found = _record(present, depth)
    elif kinds and kinds <= {"vector", "set"}:
        items = (item if type(each) is list else from_key(item) for each in present for item in each)
        found = ListOf(_type_of(items, depth + 1) if depth < _DEEPEST else ANY)
    elif present and all(value is UNREAD for value in present):
        found = ListOf(ANY)
    elif len(kinds) > 1 and kinds <= {"integer", "float", "decimal"}:
        found = FLOAT
    elif len(kinds) == 1:
        found = Scalar(_SCALARS.get(kinds.pop(), "any"))
    return Optional(found) if len(present) < len(seen) and found != ANY else found


def _field_names(maps: list[dict[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(key for each in maps for key in islice(each, _MOST_FIELDS + 1)))


def _record(maps: list[dict[Any, Any]], depth: int) -> Type:
    """A map with many keys is a table, and its keys are data."""
    names = _field_names(maps)
    if depth >= _DEEPEST or not 0 < len(names) <= _MOST_FIELDS or not all(isinstance(n, str) for n in names):
        return MAP
    return Record(
        tuple((str(name), _type_of((each.get(name) for each in maps), depth + 1)) for name in names)
    )
