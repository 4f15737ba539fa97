"""Time and memory accounting.

All work that can repeat calls `spend`: a loop once per chunk of items (`paced`), a chain of calls
every few calls (`stack.recursive`), a builtin before it handles or makes something large. `spend`
reads the clock and adds up *estimates* of what was allocated. Most of that is soon garbage, so
when the estimates reach the budget, a census counts what the program really holds.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context, ContextVar
from itertools import chain, islice, repeat
from math import inf
from operator import length_hint
from threading import get_ident
from time import monotonic
from types import FrameType
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeVar

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.memory_account import MemoryAccount
from ptc_runtime.errors import LimitExceeded, Stop

if TYPE_CHECKING:
    from queue import SimpleQueue

T = TypeVar("T")

SLOT: Final = 8
"""Bytes for one more reference in a vector."""
ITEM: Final = 40
"""Bytes for one more item in a vector, with a small new value in it."""
ENTRY: Final = 96
"""Bytes for one more entry in a map or set."""
SMALL: Final = 64
"""Work on this many items or fewer needs no metering of its own."""
AT_ONCE: Final = 256
"""A list this long is metered once, since cutting it into chunks would cost as much as its items."""

END: Final = object()

_CHECK_EVERY: Final = 0.01
_LARGEST_CHUNK: Final = 2048
_QUICK_CHUNK: Final = 0.002
_TEXT_PER_CHUNK: Final = 2**28
_DIGITS_PER_CHUNK: Final = 2**20


class Clock:
    """One run's time, shared by all its threads."""

    __slots__ = ("allowed", "limits", "started", "stopped", "waited")
    limits: Limits
    started: float
    allowed: float
    waited: float
    """Seconds in which the run did nothing but wait for tools."""
    stopped: Stop | None

    @property
    def deadline(self) -> float:
        return self.started + self.waited + self.allowed

    def seconds_used(self) -> float:
        return self.limits.timeout - self.deadline + monotonic()

    def wall_time_left(self) -> float:
        wall = self.limits.wall_timeout
        return inf if wall is None else max(self.started + wall - monotonic(), 0.0)

    def check_time(self) -> float:
        now, limits = monotonic(), self.limits
        if self.stopped is not None:
            raise self.stopped
        if now > self.deadline:
            raise LimitExceeded(
                "timeout",
                f"the program ran for more than {limits.timeout:g} s",
                hint="do less work, or raise Limits(timeout=...)",
            )
        if limits.wall_timeout is not None and now - self.started > limits.wall_timeout:
            raise out_of_wall_time(limits)
        return now


def out_of_wall_time(limits: Limits) -> LimitExceeded:
    return LimitExceeded(
        "wall_timeout",
        f"the program and its tools took more than {limits.wall_timeout:g} s",
        hint="make fewer or quicker tool calls, or raise Limits(wall_timeout=...)",
    )


class Threads(Protocol):
    """What a meter asks of its run's scheduler."""

    def pause(self) -> None: ...

    def wake_all(self) -> None: ...

    def close(self) -> None: ...


class Meter(Clock):
    """Decides when the clock is read and the memory is counted."""

    __slots__ = (
        "_account",
        "_inputs",
        "awaits_receiver",
        "caller_queue",
        "give_way",
        "has_huge_scalars",
        "longest_chunk",
        "next_check",
        "offset_tables",
        "printed",
        "progress",
        "room",
        "roots",
        "scheduler",
        "stacks",
        "tool_calls",
    )  # fmt: skip

    def __init__(self, limits: Limits, inputs: Mapping[str, Any]) -> None:
        self.limits, self._inputs = limits, inputs
        self.started = self.next_check = monotonic()
        self.allowed, self.waited, self.stopped = limits.timeout, 0.0, None
        self.longest_chunk, self.has_huge_scalars = _LARGEST_CHUNK, False
        self.awaits_receiver = False
        """Whether the run has met a decimal or a named tuple. If not, what leaves it needs no search."""
        self.room = limits.max_memory
        """Estimated bytes until the next census."""
        self.roots: tuple[Any, ...] = ()
        """What the program holds outside its stack frames."""
        self.stacks: dict[int, FrameType] = {}
        """For each thread that runs the program, the frame at which the host's part of its stack ends."""
        self.caller_queue: SimpleQueue[Callable[[], None] | None] | None = None
        """Work for the run's first thread, while that waits for a deeper stack."""
        self.give_way: Callable[[], bool] | None = None
        """Frees what the run keeps and the program does not need, and says whether there was any."""
        self.scheduler: Threads | None = None
        self.offset_tables: dict[int, Any] | None = None
        """For `values.offsets`, by the id of the string."""
        self.progress: Any = None
        """For `values.progress`."""
        self.tool_calls = 0
        self.printed = 0
        """Bytes."""
        self._account: MemoryAccount | None = None

    def stop(self, why: Stop) -> None:
        """End the run's waits now, and its work at the next `spend`. Any thread may call this."""
        self.stopped = why
        self.next_check = -inf
        if self.scheduler is not None:
            self.scheduler.wake_all()

    def leave(self) -> None:
        """The run is over. Ends all that it started, and lets go of what it held."""
        if self.scheduler is not None:
            self.scheduler.close()
            self.scheduler = None
        if self.progress is not None:
            self.progress.close()
        self.stacks.clear()
        self.offset_tables = self._account = None

    def shorten_chunks(self, most: int) -> None:
        """Compiled code compares strings and adds integers unmetered, so huge ones call for short chunks."""
        self.longest_chunk = max(min(self.longest_chunk, most), 1)
        self.has_huge_scalars = True

    def check(self, size: int) -> None:
        """The slow half of `spend`. `size` bytes are about to be allocated."""
        now = self.check_time()
        if self.room < 0 or now - self.started > _CHECK_EVERY:  # a short run cannot afford an account
            self._account = self._account or MemoryAccount(
                self.limits.max_memory, self._inputs, self.check_time
            )
            if self.room < 0 or self._account.process_grew():
                roots = (*self.roots, self.progress)
                self.room = self._account.room_after(size, roots, self.stacks, self._make_room)
        if self.scheduler is not None:
            self.scheduler.pause()
        self.next_check = min(now + _CHECK_EVERY, self.deadline)
        if self.stopped is not None:  # tested after the store, since `stop` may come at any moment
            self.next_check = -inf

    def _make_room(self) -> bool:
        has_freed = self.give_way is not None and self.give_way()
        return (self.progress is not None and self.progress.drop_unreachable()) or has_freed


class _Unmetered(Meter):
    """For work that the host asks for outside a run, such as reading `step.memory`."""

    def check(self, size: int) -> None:
        self.room, self.next_check = sys.maxsize, inf

    def shorten_chunks(self, most: int) -> None:
        pass


UNMETERED: Final = _Unmetered(Limits(timeout=inf), {})
METER: Final = ContextVar[Meter]("ptc_meter", default=UNMETERED)
current_meter: Final = METER.get


def spend(size: int = 0) -> None:
    """Check the time, and that there is room for `size` more bytes. Call it before allocating them."""
    meter = current_meter()
    meter.room = room = meter.room - size
    if room < 0 or monotonic() > meter.next_check:
        meter.check(size)


def metered(limits: Limits, work: Callable[[], T], context: Context | None = None) -> T:
    """Does `work` under a meter of its own. With no `context` it is apart from any run, and has no tools."""

    def under_meter() -> T:
        METER.set(meter := Meter(limits, {}))
        meter.stacks[get_ident()] = sys._getframe()
        try:
            return work()
        finally:
            meter.leave()

    return (Context() if context is None else context).run(under_meter)


@contextmanager
def untimed() -> Iterator[None]:
    """For work of ours that only the first run in a process does, such as a slow import."""
    meter, began = current_meter(), monotonic()
    try:
        yield
    finally:
        meter.allowed += monotonic() - began


def spend_on_text(size: int) -> None:
    """`spend`, for one string."""
    if size > _TEXT_PER_CHUNK // _LARGEST_CHUNK:
        current_meter().shorten_chunks(_TEXT_PER_CHUNK // size)
    spend(size)


def spend_on_integer(size: int) -> None:
    """`spend`, for one integer."""
    if size > _DIGITS_PER_CHUNK // _LARGEST_CHUNK:
        current_meter().shorten_chunks(_DIGITS_PER_CHUNK // size)
    spend(size)


def paced(items: Iterable[Any], weight: int = 0) -> Iterable[Any]:
    """`items`, metered as they are read. `weight` estimates the bytes that the reader keeps for each.

    Safe to hand to a C-level consumer such as `set`, `sum` or `Counter`.
    """
    if type(items) is list or type(items) is range:
        if items[AT_ONCE : AT_ONCE + 1]:  # `len` overflows on a huge range
            return chain.from_iterable(_slices(items, weight))
        spend(len(items) * weight)
        return items
    return chain.from_iterable(_runs(iter(items), weight))


def paced_if_many(values: Collection[Any], weight: int = SLOT) -> Iterable[Any]:
    """Starting `paced` costs more than the work on a few items."""
    return values if len(values) <= SMALL else paced(values, weight)


def in_chunks(items: Iterable[Any], weight: int) -> Iterator[Iterable[Any]]:
    """`paced`, for a reader with two loops. It may leave a chunk unfinished, and then gets the rest again."""
    if type(items) is not list:
        return _resumed(_slices(items, weight) if type(items) is range else _runs(iter(items), weight))
    return _stretches(iter(items), weight) if len(items) > AT_ONCE else _resumed([paced(items, weight)])


def spin(weight: int = 0, first: Iterable[Any] | None = None) -> Iterable[Any]:
    """Drives a loop that ends itself. With `first` it gives those items, and then `END` for ever."""
    return chain.from_iterable(spin_chunks(weight, first))


def spin_chunks(weight: int, first: Iterable[Any] | None = None) -> Iterable[Iterable[Any]]:
    ends = _resumed(repeat(None if first is None else END, size) for size in _chunk_sizes(weight))
    return chain(in_chunks(first, weight), ends) if first else ends


def collect(items: Iterable[Any]) -> list[Any]:
    """`list(items)`, where a census can see the items so far. Use it when making them may allocate."""
    collected: list[Any] = []
    collected.extend(items)
    return collected


def _chunk_sizes(weight: int) -> Iterator[int]:
    """Chunks grow while they are quick, so that slow items are metered closely and quick ones cheaply."""
    size = paid = 8
    while True:
        spend(paid * weight)
        began = monotonic()
        yield size
        paid = size
        took = monotonic() - began
        size = size * 16 if took < _QUICK_CHUNK / 4 else size * 4 if took < _QUICK_CHUNK else size // 4 or 1
        size = min(size, current_meter().longest_chunk)


def _slices(items: list[Any] | range, weight: int) -> Iterator[Iterable[Any]]:
    start = 0
    for size in _chunk_sizes(weight):
        if not items[start : start + 1]:
            return
        yield items[start : start + size]  # under no name, so that it is freed before the next is made
        start += size


def _stretches(items: Iterator[Any], weight: int) -> Iterator[Iterable[Any]]:
    """Of a list's iterator. To copy a slice would touch each item twice more."""
    sizes = _chunk_sizes(weight)
    while left := length_hint(items):
        after = max(left - next(sizes), 0)
        yield islice(items, left - after)
        while (unread := length_hint(items) - after) > 0:
            spend()
            yield islice(items, unread)


def _resumed(chunks: Iterable[Iterable[Any]]) -> Iterator[Iterable[Any]]:
    for chunk in map(iter, chunks):
        yield chunk
        while length_hint(chunk):
            spend()
            yield chunk


def _runs(items: Iterator[Any], weight: int) -> Iterator[Iterable[Any]]:
    # Reads nothing ahead: making an item of a stream can have effects.
    for size in _chunk_sizes(weight):
        for first in items:
            yield (first,)
            yield islice(items, size - 1)
            break
        else:
            return
