"""Makes a value native, one level deep, at the moment that a program needs it to be.

This is the only place where the caller's objects are looked into, and it reads data alone.
"""

import sys
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, SMALL, collect, paced
from ptc_runtime.values import NATIVE, Deferred, Opaque, Set
from ptc_runtime.values.decimals import adopt_decimal
from ptc_runtime.values.key_encoding import encode, is_encoded

ADOPTED: Final = ContextVar[dict[int, tuple[Any, Any]] | None]("ptc_adopted", default=None)
"""This run's large adopted collections by the id of the original, so that each is converted once."""


class HostObject(Opaque):
    """An object that is not data. A program can pass it along, and nothing else."""

    __slots__ = ("original",)
    kind = "object"

    def __init__(self, original: object) -> None:
        self.original = original

    def show(self) -> str:
        return f"#object[{type(self.original).__name__}]"

    def __eq__(self, other: object) -> bool:
        return type(other) is HostObject and self.original is other.original

    def __hash__(self) -> int:
        return id(self.original)


def adopt(value: Any) -> Any:
    """`value` as one of the native types. Its parts may still need adopting."""
    if type(value) is dict:
        # One key stands for all: the caller's dicts are keyed by UUIDs, say, throughout or not at all.
        for key in value:
            if type(key) is not str and not is_encoded(key):
                break
            return value
        else:
            return value
    elif type(value) in NATIVE:
        return value
    elif type(value) is Decimal:
        return adopt_decimal(value)
    elif isinstance(value, Deferred):
        return value.realize()
    adopted = ADOPTED.get()
    if adopted and id(value) in adopted:
        return adopted[id(value)][1]
    native = _convert(value)
    if adopted is not None and type(native) in (list, dict, Set) and len(native) > SMALL:
        adopted[id(value)] = (value, native)
    return native


def _convert(value: Any) -> Any:
    if isinstance(value, Enum):
        return adopt(value.value)
    if isinstance(value, tuple | list | deque | range):
        return collect(paced(value, 8))
    if isinstance(value, Mapping):
        entries = dict.items(value) if isinstance(value, dict) else value.items()
        return {encode(key, adopt): item for key, item in paced(entries, ENTRY)}
    if isinstance(value, set | frozenset):
        return Set(encode(member, adopt) for member in paced(value, ENTRY))
    if (fields := _record_fields(value)) is not None:
        return fields
    return _scalar(value)


def _record_fields(value: Any) -> dict[str, Any] | None:
    if hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if _is_instance(value, "pydantic.main", "BaseModel"):
        declared = type(value).model_fields
        return {name: item for name, item in value if name not in declared or not declared[name].exclude}
    return None


def _scalar(value: Any) -> Any:
    # The base types' own methods are used, so that no code of a subclass runs.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, datetime):
        return datetime.combine(datetime.date(value), datetime.timetz(value))
    if isinstance(value, date):
        return date.fromordinal(date.toordinal(value))
    if isinstance(value, timedelta):
        return timedelta.__pos__(value)
    if isinstance(value, time):
        return time.isoformat(value)
    if isinstance(value, Decimal):
        return adopt_decimal(value)
    if _is_instance(value, "uuid", "UUID"):
        return str(value)
    return HostObject(value)


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing `module`: if nothing has, no instance exists."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
