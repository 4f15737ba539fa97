"""Definitions between runs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from sys import getsizeof
from typing import Any, Final

from ptc_runtime.budget.census import parts_of
from ptc_runtime.budget.meter import Meter, metered, spin
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.budget.written_size import require_writable
from ptc_runtime.errors import Exit, Stop
from ptc_runtime.values import MISSING, PLAIN_SCALARS, Deferred, Opaque, Stream
from ptc_runtime.values.adopt import HostObject, adopt
from ptc_runtime.values.export import as_result, export

_LONG: Final = 1024
"""Bytes. A scalar of this size counts against the budget, under each of its names."""


class Memory(Mapping[str, Any]):
    """A run's definitions, to give to the next run.

    Reading one gives a plain copy, in which functions stay as opaque objects that a later run can call.
    A value that has no such copy, such as an endless sequence, is opaque as a whole.
    """

    __slots__ = ("_data", "_has_copy", "_progress", "_reading", "_spent", "_values")

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        given = values if isinstance(values, Memory) else None
        self._values: Mapping[str, Any] = dict(values or ()) if given is None else given._values
        self._data: frozenset[str] = frozenset() if given is None else given._data
        """The names that are known to hold no function, stream or comparator."""
        self._progress: Any = None if given is None else given._progress
        """What the runs so far have added to the lazy values of those before them."""
        self._spent: int = 0 if given is None else given._spent
        """Their estimate of what they hold. Without it, a session of modest runs would never be counted."""
        self._reading: ReadingBudget | None = None if given is None else given._reading
        self._has_copy: dict[str, bool] = {} if given is None else given._has_copy
        """For those that have been read. To read one again takes nothing from the budget."""

    @classmethod
    def _left_by(
        cls, meter: Meter, definitions: Mapping[str, Any], before: "Memory", data: frozenset[str]
    ) -> "Memory":
        """`data` are the names that hold nothing but data, if the run has set them."""
        memory, old = cls(definitions), before._values
        memory._data = frozenset(
            name
            for name in (data | before._data) & definitions.keys()
            if name in (before._data if old.get(name, MISSING) is definitions[name] else data)
        )
        memory._spent = meter.limits.max_memory - meter.room
        memory._reading = ReadingBudget(meter.limits, meter.seconds_used())
        memory._progress = None if meter.progress is None else meter.progress.handed_on()
        return memory

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        if isinstance(value, Opaque | Uncopied) or (
            type(value) in PLAIN_SCALARS and getsizeof(value) < _LONG
        ):
            return value
        budget = self._reading = self._reading or ReadingBudget()
        with suppress(Stop, Exit, LookupError):  # the last: a sorted map's comparator looked for a run
            if name not in self._has_copy:
                return self._first_copy(name, budget)
            if self._has_copy[name]:
                return metered(budget.whole, partial(_plain_copy, value))[0]
        self._has_copy[name] = False
        return Uncopied(value)

    def _first_copy(self, name: str, budget: ReadingBudget) -> Any:
        copy, size = budget.run(partial(_plain_copy, value := self._values[name]))
        if type(value) in PLAIN_SCALARS:  # one of the caller's may be larger than the whole budget
            size = min(size, budget.whole.max_memory // 4)
        self._has_copy[name] = fits = size <= budget.bytes_left
        budget.bytes_left -= size if fits else 0
        return copy if fits else Uncopied(value)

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

        return Memory, (Parcel(self._values, (self._reading or ReadingBudget()).whole.max_memory),)


NO_MEMORY: Final = Memory()


class Uncopied(Deferred):
    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def realize(self) -> Any:
        return adopt(self._value)

    def __repr__(self) -> str:
        return "#value[with no plain copy]"


def _plain_copy(value: Any) -> tuple[Any, int]:
    """With its size when written out."""
    if type(value) in PLAIN_SCALARS:
        return value, getsizeof(value)
    if _holds_a_stream(value):
        return Uncopied(value), 0
    plain = export(value, 0, _keeping_code)
    return plain, require_writable(plain, "a definition")


def _keeping_code(part: Any) -> Any:
    return part if isinstance(part, Opaque) and type(part) is not HostObject else as_result(part)


def _holds_a_stream(value: Any) -> bool:
    """Reading one would run the program's code, with no run to give it tools or limits."""
    pending, seen = [value], set()
    for _ in spin():
        if not pending:
            break
        value = pending.pop()
        if type(value) is Stream:
            return True
        if id(value) not in seen and not isinstance(value, Opaque):
            seen.add(id(value))
            pending += [part for part in parts_of(value) or () if type(part) not in PLAIN_SCALARS]
    return False
