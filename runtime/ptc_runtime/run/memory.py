"""Definitions between runs."""

import sys
from collections.abc import Iterator, Mapping
from contextvars import Context
from threading import get_ident
from typing import Any, Final

from ptc_runtime.budget.census import parts_of
from ptc_runtime.budget.limits import MIB, Limits
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.errors import Exit, Stop
from ptc_runtime.values import PLAIN_SCALARS, Deferred, Opaque, Stream
from ptc_runtime.values.adopt import HostObject, adopt
from ptc_runtime.values.export import as_result, export

_READING_LIMITS: Final = Limits(timeout=10, max_memory=512 * MIB)
"""A small value can describe a huge tree by sharing, and reading it must not take the host down."""


class Memory(Mapping[str, Any]):
    """A run's definitions, to give to the next run.

    Reading one gives a plain copy, in which functions stay as opaque objects that a later run can call.
    A value that has no such copy, such as an endless sequence, is opaque as a whole.
    """

    __slots__ = ("_progress", "_values")

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values: Mapping[str, Any] = values._values if isinstance(values, Memory) else dict(values or ())
        self._progress: Any = values._progress if isinstance(values, Memory) else None
        """What the runs so far have added to the lazy values of those before them."""

    def __getitem__(self, name: str) -> Any:
        return Context().run(_plain_copy, self._values[name])

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<Memory of {', '.join(self._values) or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._values:
            return Memory, ()
        from ptc_runtime.run.portable import Parcel

        return Memory, (Parcel(self._values),)


NO_MEMORY: Final = Memory()


class Uncopied(Deferred):
    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def realize(self) -> Any:
        return adopt(self._value)

    def __repr__(self) -> str:
        return "#value[with no plain copy]"


def _plain_copy(value: Any) -> Any:
    if type(value) in PLAIN_SCALARS or isinstance(value, Opaque | Uncopied):
        return value
    if _holds_a_stream(value):
        return Uncopied(value)
    METER.set(meter := Meter(_READING_LIMITS, {}))
    meter.stacks[get_ident()] = sys._getframe()
    try:
        return export(value, 0, _keeping_code)
    except (Stop, Exit, LookupError):  # the last: a sorted map's comparator looked for a run
        return Uncopied(value)
    finally:
        meter.leave()


def _keeping_code(part: Any) -> Any:
    return part if isinstance(part, Opaque) and type(part) is not HostObject else as_result(part)


def _holds_a_stream(value: Any) -> bool:
    """Reading one would run the program's code, with no run to give it tools or limits."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if type(value) is Stream:
            return True
        if id(value) not in seen and not isinstance(value, Opaque):
            seen.add(id(value))
            pending += [part for part in parts_of(value) or () if type(part) not in PLAIN_SCALARS]
    return False
