"""Values as JSON data that reads back without loss. Reading builds only data, and runs no code.

What JSON lacks is an object with one key, which starts with `$`.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import isfinite
from pathlib import Path, PurePath
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, paced, paced_if_many, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.values import Keyword, Opaque, Set, Stream, Symbol
from ptc_runtime.values.adopt import HostObject, adopt, as_record
from ptc_runtime.values.foreign.records import named_row
from ptc_runtime.values.keys import from_key, to_key
from ptc_runtime.values.order import sorted_members
from ptc_runtime.values.queues import Queue

_LARGEST_INTEGER: Final = 2**63
_AS_THEY_ARE: Final = frozenset({type(None), bool, str})
_SCALARS: Final = _AS_THEY_ARE | {int, float, Keyword}
_MOST_FIELDS: Final = 32


class Unstored:
    """Stands for an object of the host's that was in a value when it was stored."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


@lru_cache(maxsize=256)
def _unstored_class(name: str) -> type:
    """Named as the object's was, and not of this package, so that all takes it for the host's."""
    return type(name, (Unstored,), {"__module__": "unstored"})


def refuse(value: Any) -> Any:
    raise ValueError(f"it holds a {type(value).__name__}, which JSON cannot store")


def by_name(value: Any) -> Any:
    return {"$object": type(value).__name__}


def to_stored(value: Any, closed: Callable[[Any], Any] = refuse) -> Any:
    """`closed` says what becomes of an object that is not data."""
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is int:
        return value if abs(value) < _LARGEST_INTEGER else {"$integer": f"{value:x}"}
    if kind is float:
        return value if isfinite(value) else {"$float": repr(value)}
    return {"$keyword": str(value)} if kind is Keyword else _compound(value, closed)


def is_small(value: Any) -> bool:
    """A scalar, or a short map of them: most arguments and outcomes. To store one needs no meter."""
    if type(value) is not dict:
        return type(value) in _SCALARS
    return len(value) <= _MOST_FIELDS and all(
        type(key) is str and key[:1] != "$" and type(item) in _SCALARS for key, item in value.items()
    )


def small_to_stored(value: Any) -> Any:
    return {key: to_stored(item) for key, item in value.items()} if type(value) is dict else to_stored(value)


@recursive
def _compound(value: Any, closed: Callable[[Any], Any]) -> Any:
    if type(value) is tuple:
        return {"$tuple": _each(value, closed)}
    if type(value) is Queue:
        return {"$queue": _each(adopt(value), closed)}
    if isinstance(value, Decimal):
        return {"$decimal": Decimal.__str__(value)}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": b64encode(value).decode()}
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    if (record := as_record(value)) is not value and type(adopt(value)) is list:
        return {"$row": [_each(list(record), closed), _each(adopt(value), closed)]}
    match adopt(value):
        case dict(entries) if all(type(key) is str and not key.startswith("$") for key in entries):
            return dict(zip(entries, _each(entries.values(), closed)))
        case dict(entries):
            pairs = zip(_each(list(map(from_key, entries)), closed), _each(entries.values(), closed))
            return {"$map": list(map(list, pairs))}
        case list(items):
            return _each(items, closed)
        case Set() as members:
            return {"$set": _each(sorted_members(members), closed)}
        case datetime() as moment if zone := getattr(moment.tzinfo, "key", None):
            return {"$zoned": [moment.isoformat(), zone]}
        case date() as day:
            return {"$datetime" if type(day) is datetime else "$date": day.isoformat()}
        case timedelta() as span:
            return {"$microseconds": span // timedelta.resolution}
        case HostObject(original=bytes() | bytearray() | PurePath() as original):
            return _compound(original, closed)
        case HostObject(original=original):
            return closed(original)
        case Symbol(name=name):
            return {"$symbol": name}
        case Stream(start=start):
            return [to_stored(item, closed) for item in paced(start(), ENTRY)]
        case Opaque() as other:
            return closed(other)
        case scalar:
            return to_stored(scalar, closed)


def _each(values: Any, closed: Callable[[Any], Any]) -> list[Any]:
    spend(ENTRY)
    return [to_stored(value, closed) for value in paced_if_many(values, ENTRY)]


def from_stored(stored: Any) -> Any:
    """Raises `ValueError`, `TypeError` or `ArithmeticError` for what `to_stored` does not give."""
    return _from_compound(stored) if type(stored) in (list, dict) else stored


@recursive
def _from_compound(stored: Any) -> Any:
    if type(stored) is list:
        return list(map(from_stored, stored))
    if len(stored) == 1 and (tag := next(iter(stored))).startswith("$"):
        if tag not in _READERS:
            raise ValueError(f"unknown tag {tag}")
        return _READERS[tag](stored[tag])
    return dict(zip(stored, map(from_stored, stored.values())))


def _zoned(parts: list[str]) -> datetime:
    from zoneinfo import ZoneInfo

    return datetime.fromisoformat(parts[0]).astimezone(ZoneInfo(parts[1]))


_READERS: Final[dict[str, Callable[[Any], Any]]] = {
    "$bytes": b64decode,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$decimal": Decimal,
    "$float": float,
    "$integer": lambda digits: int(digits, 16),
    "$keyword": Keyword,
    "$map": lambda pairs: {to_key(from_stored(key)): from_stored(item) for key, item in pairs},
    "$microseconds": lambda count: count * timedelta.resolution,
    "$object": lambda name: _unstored_class(name)(),
    "$path": Path,
    "$queue": lambda items: Queue(from_stored(items)),
    "$row": lambda parts: named_row(tuple(from_stored(parts[0])), tuple(from_stored(parts[1]))),
    "$set": lambda members: Set(map(to_key, from_stored(members))),
    "$symbol": Symbol,
    "$tuple": lambda items: tuple(from_stored(items)),
    "$zoned": _zoned,
}
