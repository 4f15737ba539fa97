"""Summarising the shape of data."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from ptc_runtime.budget.meter import ITEM, collect, paced, spend
from ptc_runtime.builtins.conversions import parse_double
from ptc_runtime.registry import builtin
from ptc_runtime.values import NUMBERS, PLAIN_SCALARS, Keyword, Set, Stream, access, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.keys import from_key
from ptc_runtime.values.order import sorted_keys
from ptc_runtime.values.printing import kind_name, show

_MOST_ITEMS = 1000
_MOST_KEYS = 100
_MOST_PATHS = 300
_MOST_PATH_VALUES = 10_000
_MOST_PATH_STEPS = 100_000
_MOST_DEPTH = 5
_MOST_EXAMPLES = 3
_MOST_DISTINCT = 50
_MOST_WRITTEN = 10  # collections that are written out in search of examples that differ
_EXAMPLE_LENGTH = 120
_NUMERAL_LENGTH = 64
_SCALARS = PLAIN_SCALARS | NUMBERS | {Keyword}
_COUNTABLE = (str, list, dict, Set, Stream)

Sightings = list[tuple[int, Any]]
"""Values, each with the index of the row in which it was found."""


@builtin("describe", "x -> map", "x options -> map")
def describe(x: Any, options: Any = None) -> Any:
    """A bounded summary of a value: its types, keys, ranges and examples. The options are `:paths true`
    for nested keys, down to `:depth` (1 to 5), and `:sample` for the number of examples (1 to 3)."""
    survey = _Survey(_option(options, "sample", _MOST_EXAMPLES, _MOST_EXAMPLES))
    x = adopt(x)
    rows = survey.items(x) if type(x) in (list, Stream) else [x]
    if type(x) is dict:
        summary = survey.of_map(x)
    elif type(x) is Set:
        summary = survey.of_items("set", survey.items(x)) | {"count": len(x)}
    elif type(x) in (list, Stream):
        summary = survey.of_rows(rows)
    else:
        summary = survey.of_values(rows) | {"type": _type_name(x), "sample": _example(x)}
    if truthy(access.get(options, "paths")):
        summary["paths"] = _Paths(survey, _option(options, "depth", 1, _MOST_DEPTH)).of_rows(rows)
    if survey.caps:
        summary |= {"truncated": True, "caps_hit": sorted(survey.caps)}
    return _record(summary)


def _option(options: Any, name: str, default: int, most: int) -> int:
    given = adopt(access.get(options, name))
    return max(1, min(given, most)) if type(given) is int else default


def _record(fields: dict[str, Any]) -> dict[Keyword, Any]:
    return {Keyword(name): value for name, value in fields.items()}


class _Survey:
    def __init__(self, examples: int) -> None:
        self.examples = examples
        self.caps: set[str] = set()

    def items(self, collection: Any) -> list[Any]:
        first = _first_items(collection, _MOST_ITEMS + 1)
        if len(first) > _MOST_ITEMS:
            self.caps.add("max_items")
        return collect(map(adopt, paced(first[:_MOST_ITEMS], ITEM)))

    def keys(self, mapping: dict[Any, Any]) -> list[Any]:
        if len(mapping) > _MOST_KEYS:
            self.caps.add("max_keys")
        return _first_keys(mapping, _MOST_KEYS)

    def of_map(self, mapping: dict[Any, Any]) -> dict[str, Any]:
        keys = self.keys(mapping)
        fields = {
            name: _record(self.of_values([adopt(mapping[key])])) for key, name in _key_names(keys).items()
        }
        return {
            "type": "map",
            "count": len(mapping),
            "key_types": _histogram(map(from_key, keys)),
            "keys": fields,
        }

    def of_items(self, kind: str, items: list[Any]) -> dict[str, Any]:
        return {"type": kind, "count": len(items), "scanned": len(items), "item_types": _histogram(items)}

    def of_rows(self, rows: list[Any]) -> dict[str, Any]:
        summary = self.of_items("vector", rows)
        if "max_items" in self.caps:
            summary["count_capped"] = True
        if dict not in map(type, rows):
            return summary
        columns: dict[Any, Sightings] = {}
        for index, row in enumerate(paced(rows, _MOST_KEYS * ITEM)):
            for key in self.keys(row) if type(row) is dict else ():
                if key in columns or len(columns) < _MOST_KEYS:
                    columns.setdefault(key, []).append((index, adopt(row[key])))
                else:
                    self.caps.add("max_keys")
        key_types: Counter[str] = Counter()
        fields = {}
        for key, name in _key_names(columns).items():
            key_types[_type_name(from_key(key))] += len(columns[key])
            fields[name] = self.of_sightings(
                columns[key][::-1], len(rows)
            )  # the latest rows give the examples
        return summary | {"key_types": dict(key_types), "keys": fields}

    def of_sightings(self, sightings: Sightings, rows: int) -> dict[Keyword, Any]:
        present = len({index for index, _ in sightings})
        summary = self.of_values([value for _, value in sightings])
        summary |= {"present": present, "pct": round(100 * present / rows, 1)}
        if len(sightings) > present:
            summary["value_count"] = len(sightings)
        return _record(summary)

    def of_values(self, values: list[Any]) -> dict[str, Any]:
        summary: dict[str, Any] = {"types": _histogram(values), "examples": _examples(values, self.examples)}
        if countable := [value for value in values if type(value) in _COUNTABLE]:
            summary["non_empty"] = sum(not access.is_empty(value) for value in paced(countable))
        if numbers := [number for number in map(_measure, paced(values)) if number is not None]:
            summary["range"] = _record({"min": min(numbers), "max": max(numbers)})
        if distinct := {(type(value), _example(value)) for value in paced(values) if type(value) in _SCALARS}:
            summary["distinct_count"] = min(len(distinct), _MOST_DISTINCT)
            if len(distinct) > _MOST_DISTINCT:
                summary["distinct_capped"] = True
        return summary


class _Paths:
    """Gathers the values at each path of keys. Vectors on the way are looked through."""

    def __init__(self, survey: _Survey, depth: int) -> None:
        self.survey, self.depth = survey, depth
        self.found: dict[str, Sightings] = {}
        self.values = self.steps = 0

    def of_rows(self, rows: list[Any]) -> dict[str, Any]:
        for index, row in enumerate(rows):
            self._visit(row, (), index, 0)
        return {path: self.survey.of_sightings(self.found[path], len(rows)) for path in sorted(self.found)}

    def _spent(self, steps: int) -> bool:
        spend(ITEM)
        self.steps += steps
        if spent := self.values >= _MOST_PATH_VALUES or self.steps > _MOST_PATH_STEPS:
            self.survey.caps.add("max_path_values")
        return spent

    def _visit(self, value: Any, path: tuple[str, ...], row: int, vectors: int) -> None:
        if len(path) >= self.depth:
            return
        if type(value) is dict and not self._spent(1):
            self._visit_map(value, path, row, vectors)
        elif type(value) in (list, Stream) and path and not self._spent(1):
            items = self.survey.items(value)
            self.steps += len(items)
            if items and vectors >= _MOST_DEPTH:
                self.survey.caps.add("max_depth")
                return
            for item in items:
                self._visit(item, path, row, vectors + 1)

    def _visit_map(self, mapping: dict[Any, Any], path: tuple[str, ...], row: int, vectors: int) -> None:
        for key, name in _key_names(self.survey.keys(mapping)).items():
            longer = (*path, name.replace("\\", "\\\\").replace(".", "\\."))
            if self._spent(1):
                return
            if (joined := ".".join(longer)) not in self.found and len(self.found) >= _MOST_PATHS:
                self.survey.caps.add("max_paths")
                continue
            self.values += 1
            self.found.setdefault(joined, []).append((row, child := adopt(mapping[key])))
            self._visit(child, longer, row, vectors)


def _first_keys(container: Any, count: int) -> list[Any]:
    """Of a very large map or set, only some keys are looked at."""
    return sorted_keys(dict.fromkeys(islice(container, _MOST_ITEMS + 1)))[:count]


def _first_items(collection: Any, count: int) -> list[Any]:
    if type(collection) is Set:
        return collect(map(from_key, _first_keys(collection, count)))
    return (
        collect(paced(islice(collection.start(), count), ITEM))
        if type(collection) is Stream
        else collection[:count]
    )


def _type_name(value: Any) -> str:
    if type(value) is float and not math.isfinite(value):
        return "nan" if math.isnan(value) else "infinity"
    return "vector" if type(value) is Stream else kind_name(value)


def _histogram(values: Iterable[Any]) -> dict[str, int]:
    return dict(sorted(Counter(map(_type_name, paced(values))).items()))


def _measure(value: Any) -> Any:
    if type(value) is str and len(value) <= _NUMERAL_LENGTH:
        value = parse_double(value)
    return value if type(value) in NUMBERS and abs(value) < math.inf else None


def _key_names(keys: Iterable[Any]) -> dict[Any, str]:
    """Keys that would be written alike get their type in front, and if need be a number behind."""
    names = {key: _example(key) if type(key) is str else _written(from_key(key)) for key in keys}
    uses, numbers = Counter(names.values()), Counter[str]()
    for key, name in names.items():
        if uses[name] > 1:
            typed = f"{_type_name(from_key(key))}:{name}"
            numbers[typed] += 1
            names[key] = typed if numbers[typed] == 1 else f"{typed}#{numbers[typed]}"
    return names


def _examples(values: list[Any], count: int) -> list[Any]:
    examples: dict[tuple[type, Any], Any] = {}
    written = 0
    for value in paced(values):
        written += type(value) not in _SCALARS
        if type(value) in _SCALARS or written <= _MOST_WRITTEN:
            example = _example(value)
            examples.setdefault((type(value), example), example)
            if len(examples) == count:
                break
    return list(examples.values())


def _example(value: Any) -> Any:
    if type(value) is str and len(value) > _EXAMPLE_LENGTH:
        return f"{value[:_EXAMPLE_LENGTH]}...({len(value)} chars)"
    return value if type(value) in _SCALARS else _written(value)


def _written(value: Any) -> str:
    """Printing sorts all the keys of a map, so the value is first cut down to what can show."""
    room = _EXAMPLE_LENGTH

    def excerpt(part: Any) -> Any:
        nonlocal room
        room -= 1
        part = adopt(part)
        if type(part) is dict:
            return {key: excerpt(part[key]) for key in _first_keys(part, max(room, 0)) if room > 0}
        if type(part) is Set:
            return Set(_first_keys(part, max(room, 0)))
        if type(part) in (list, Stream):
            return [excerpt(item) for item in _first_items(part, max(room, 0)) if room > 0]
        return part

    return show(excerpt(value), _EXAMPLE_LENGTH)
