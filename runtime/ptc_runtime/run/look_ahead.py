"""Overlapping the reads of a form that is written to make them one after another.

Speculative branches evaluate a batch of the form's items side by side, only to make their reads. All else
that they do is thrown away. The program then evaluates the items itself, in order, and finds the reads made.
So its value, its failure, its prints, its list of calls and its log are those of a run that overlaps nothing.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from math import inf
from time import monotonic
from typing import Any, Final, NamedTuple, NoReturn

from ptc_runtime.budget.meter import Meter, spend
from ptc_runtime.concurrency.scheduler import Scope, is_cancelled, scheduler_of
from ptc_runtime.effects.approvals import WAITING
from ptc_runtime.effects.hooks import LoggedCall
from ptc_runtime.effects.read_ahead import Read, Reader, SpeculativeGateway, abandon, out_of_turn
from ptc_runtime.effects.tasks import Journal
from ptc_runtime.effects.tools import ToolSet
from ptc_runtime.errors import LimitExceeded, Stop
from ptc_runtime.run.branches import WorkGroup
from ptc_runtime.run.state import RUN, Definitions, Run, current_run
from ptc_runtime.values.sharing import Origin

_ROUNDS: Final = 16
"""A batch takes no more items once it has this many reads for each branch that may be in flight."""
_SHARE_OF_MEMORY: Final = 8
"""Nor once their results take this part of `max_memory`."""
_TRIAL_SHARE: Final = 4
"""A batch that is on trial stops at this part of those reads."""
_QUICK_READS: Final = 4
_IDLE_ITEMS: Final = 256
"""Speculating is not worth it after so many reads, or so many items, without a wait."""
_QUICK_SECONDS: Final = 0.0001
_SLOW_SECONDS: Final = 0.01
"""Reads quicker than the first gain nothing by overlapping. One slower than the second needs no trial."""
_REST_SECONDS: Final = 0.02
_REST_PER_SECOND_LOST: Final = 10
"""After a batch that did not pay, the program goes on by itself for the longer of these."""
_MOST_SECONDS: Final = 0.25
"""What speculating may cost a run beyond the time that its reads take."""


class Reach(NamedTuple):
    """What evaluating some code may call."""

    tools: str
    """As `Toolbox.select` takes them."""
    calls: float
    """The most that it makes."""


@lru_cache(maxsize=1024)
def reach(written: str) -> Reach:
    """From text such as `2 get-user get-orders`."""
    calls, _, tools = written.partition(" ")
    return Reach(tools, float(calls))


_NOTHING: Final = Reach("", 0)


class Items(NamedTuple):
    count_: int
    evaluate: Callable[[int], Any]
    reaches: Sequence[tuple[Reach, Reach]]
    """For each item, that of the code between the item before and it, and its own. Or one pair for all."""


def alike(count: int, evaluate: Callable[[int], Any], each: Reach) -> Items:
    return Items(count, evaluate, [(_NOTHING, each)])


def may_overlap(tools: str, now: bool) -> bool:
    """With `now`, also False for tools that have just been too quick to be worth it."""
    run = current_run()
    if not (run.tools.overlaps and (selected := run.tools.select(tools)).width):
        return False
    if now and selected.rests_until():
        return False
    if isinstance(run.gateway, SpeculativeGateway):
        # If this branch ends early, its later reads are wasted, and a limit would count them.
        real = run.gateway.reader.caller.gateway
        return selected.all_overlap and not real.has_overrun and real.calls_left(run.meter) == inf
    # A sibling in a `pmap` may write at any time.
    return run.scope is None and run.meter.limits.max_parallel > 1


class LookAhead:
    """One evaluation of a form. The program tells it when it comes to each item."""

    _items: Items | None = None
    _made: dict[int, "Made"]
    _end = _seen = 0
    """Where the latest batch ends, and how many of the branch's calls are known to be reads."""

    def __init__(self, tools: str, make_items: Callable[[], Items]) -> None:
        run = current_run()
        self._tools, self._make_items = run.tools.select(tools), make_items
        self._calls: list[LoggedCall] | None = run.calls
        """Those of the branch that evaluates the form, or None once nothing more is to be read ahead."""
        self._place = run.path, run.count
        self._index, self._rests_until, self._made = 0, self._tools.rests_until(), {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a lazy sequence may take it to another run

    def next_item(self) -> None:
        self._index += 1
        if monotonic() < self._rests_until or (run := current_run()).calls is not self._calls:
            return
        index = self._index - 1
        if index >= self._end:
            if not run.ahead:  # or else the form around this one has read for it
                self._read_from(run, index)
        elif any(call[7] != "read" for call in run.calls[self._seen :]):  # the compiler did not foresee it
            self._calls = None
            self._made.clear()
        self._seen = len(run.calls)
        if (made := self._made.pop(index, None)) is not None:
            made.hand_to(run)

    def _read_from(self, run: Run, first: int) -> None:
        self._end, self._rests_until = first + 1, self._tools.rests_until()
        if self._rests_until:
            return
        if type(run) is not SpeculativeRun and not (run.gateway.is_live(False) and _spare_seconds(run) > 0):
            return
        items = self._items = self._items or self._make_items()
        if (end := _end_of_batch(run, items, first)) < first + 2:
            return
        path = "{}{}~".format(*self._place)
        if isinstance(run.gateway, SpeculativeGateway):
            batch = _Batch(run, run.gateway.reader, self._tools, items, range(first, end), path)
            batch.complete()
        else:
            batch = _Batch(run, reader := Reader(run), self._tools, items, range(first, end), path)
            with _uncharged(run, reader), batch.on_trial(first > 0 and _has_just_waited(run)):
                batch.complete()
        self._made, self._end = batch.made, items.count_ if batch.stop < inf else max(batch.next, first + 1)


class Made(NamedTuple):
    """What a speculative branch leaves for the program."""

    reads: list[Read]
    calls: int
    """How many it has added to the run's count. Those that the program never claims stay there."""

    def hand_to(self, run: Run) -> None:
        run.meter.tool_calls -= self.calls
        cached = {} if run.gateway.cache is None else run.gateway.cache.results
        run.ahead = deque([read for read in self.reads if read.key not in cached])
        if isinstance(run.gateway, SpeculativeGateway):
            run.gateway.reads += run.ahead


def _has_just_waited(run: Run) -> bool:
    return bool(run.calls) and run.calls[-1][4] > _SLOW_SECONDS


def _end_of_batch(run: Run, items: Items, first: int) -> int:
    """It ends before what may write, and before what may pass the limit on calls."""
    left, select = run.gateway.calls_left(run.meter), run.tools.select
    if len(items.reaches) == 1:
        tools, calls = items.reaches[0][1]
        if not select(tools).only_read:
            return first
        return items.count_ if left == inf else min(items.count_, first + int(left // max(calls, 1)))
    for index in range(first, items.count_):
        for tools, calls in items.reaches[index][index == first :]:
            if not select(tools).only_read or (left < inf and (left := left - calls) < 0):
                return index
    return items.count_


def _spare_seconds(run: Run) -> float:
    return min(run.meter.limits.timeout, _MOST_SECONDS) - run.gateway.seconds_lost


@contextmanager
def _uncharged(run: Run, reader: Reader) -> Iterator[None]:
    """The program does this work again, so it is not charged for it. It has an allowance of its own."""
    meter, gateway = run.meter, run.gateway
    allowed, printed, began = meter.allowed, meter.printed, _own_time(meter)
    meter.allowed = began + _spare_seconds(run)
    try:
        yield
    finally:
        spent = _own_time(meter) - began
        gateway.has_overrun |= monotonic() > meter.deadline
        meter.allowed, meter.printed = allowed + spent, printed
        gateway.seconds_lost = max(gateway.seconds_lost + spent - reader.seconds, 0)
    if meter.stopped is not None:
        raise meter.stopped
    if not meter.wall_time_left():  # the program gets as far as the call that was cut short, and lists it
        meter.next_check = monotonic() + _SLOW_SECONDS


def _own_time(meter: Meter) -> float:
    return monotonic() - meter.started - meter.waited


@dataclass(slots=True)
class SpeculativeRun(Run):
    """It changes nothing that the program can see, such as a lazy sequence that it did not make itself."""

    @classmethod
    def beside(cls, run: Run, scope: Scope) -> "SpeculativeRun":
        branch = cls(**{field.name: getattr(run, field.name) for field in fields(Run)})
        branch.scope, branch.direct, branch.random, branch.ahead = scope, False, None, None
        branch.calls, branch.prints, branch.drawn, branch.summaries = [], [], {}, {}
        branch.definitions, branch.journal = Definitions(run.definitions), Journal(run.journal)
        return branch

    def shares(self, origin: Origin) -> bool:
        return origin[0] != self.path

    def filling(self, origin: Origin, is_filled: Callable[[], bool], part: str = "") -> NoReturn:
        raise out_of_turn()

    def before_changing_shared(self) -> NoReturn:
        raise out_of_turn()


class _Batch(WorkGroup):
    def __init__(
        self, run: Run, reader: Reader, tools: ToolSet, items: Items, span: range, path: str
    ) -> None:
        super().__init__(run.scope, scheduler_of(run.meter))
        self._run, self._reader, self._tools, self._path = run, reader, tools, path
        self._evaluate, self._end = items.evaluate, span.stop
        self.next = span.start
        self.stop: float = inf
        """The first item that the program will not get past."""
        self.made: dict[int, Made] = {}
        self._running: set[int] = set()
        limits = run.meter.limits
        self._reads_left = _ROUNDS * limits.max_parallel
        self._most_bytes = limits.max_memory // _SHARE_OF_MEMORY

    @contextmanager
    def on_trial(self, is_slow: bool) -> Iterator[None]:
        """No second branch begins until a read has kept the first waiting."""
        scheduler, gateway, reader, began = self._scheduler, self._run.gateway, self._reader, monotonic()
        if not is_slow:
            scheduler.patience, self._reads_left = gateway.patience, self._reads_left // _TRIAL_SHARE
        try:
            yield
        finally:
            has_waited, scheduler.patience = not scheduler.patience, 0
        # On a busy machine, a branch may wait although its tool takes no time.
        if reader.is_refused or (has_waited and reader.longest > _QUICK_SECONDS):
            gateway.idle_items = 0
        elif reader.count or gateway.idle_items >= _IDLE_ITEMS:
            gateway.idle_items = 0
            self._tools.rest(max(_REST_SECONDS, (monotonic() - began) * _REST_PER_SECOND_LOST))

    def _waiting_branches(self) -> float:
        left = min(self._end - self.next, self._tools.width - len(self._running))
        return left if left > 0 and self._has_next() else 0

    def _has_next(self) -> bool:
        reader = self._reader
        if self._scheduler.patience and (
            reader.is_refused
            or reader.count >= _QUICK_READS
            or reader.caller.gateway.idle_items >= _IDLE_ITEMS
        ):
            return False
        has_room = self._reads_left > 0 and reader.size < self._most_bytes
        return has_room and self.next < min(self._end, self.stop) and not is_cancelled(self)

    def complete(self) -> None:
        self._scheduler.groups[self] = None
        try:
            self.work()
            self.join()
        finally:
            del self._scheduler.groups[self]
        if self.errors:
            raise self.errors.pop()

    def work(self) -> None:
        branch = SpeculativeRun.beside(self._run, self)
        token = RUN.set(branch)
        try:
            while self._has_next():
                self._running.add(index := self.next)
                self.next += 1
                self._speculate(branch, index)
                self._running.remove(index)
                if self._running and min(self._running) > self.stop:
                    abandon(self._reader.caller, self)
        finally:
            RUN.reset(token)

    def _speculate(self, branch: Run, index: int) -> None:
        gateway = SpeculativeGateway(self._reader, self._run.gateway, self, partial(self._is_wanted, index))
        branch.gateway, branch.path, branch.count, branch.ahead = gateway, f"{self._path}{index}/", 0, None
        self._reader.caller.gateway.idle_items += 1
        try:
            spend()
            self._evaluate(index)
        except LimitExceeded:  # it may be a limit that the program itself stays within
            self._end = self.next
        except Exception as error:
            if not (isinstance(error, Stop) and error.reason == WAITING):
                self.stop = min(self.stop, index)
        self._reads_left -= len(branch.calls)
        if branch.calls and index <= self.stop:
            self.made[index] = Made(gateway.reads, len(branch.calls))
        branch.calls, gateway.hooks = [], ()  # which also ends a cycle

    def _is_wanted(self, index: int) -> bool:
        return index < self.stop
