"""All the threads and tasks of one run."""

import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread, get_ident
from time import monotonic
from typing import TYPE_CHECKING, Any, Final, Protocol, cast

from ptc_runtime.budget.meter import METER, UNMETERED, Meter, out_of_wall_time
from ptc_runtime.budget.stack import is_interruptible
from ptc_runtime.concurrency.run_lock import RunLock
from ptc_runtime.concurrency.tool_threads import Cancel, Outcome, ToolThreads, outcome_of
from ptc_runtime.errors import CURRENT_BRANCH, Stop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ptc_runtime.concurrency.tool_tasks import ToolTasks

if TYPE_CHECKING:
    Mailbox = SimpleQueue[Any]
else:
    Mailbox = SimpleQueue  # to call a generic alias takes many times as long
"""Where one waiting thread gets its answer, or None if it is to stop waiting."""

WRITE_GRACE_SECONDS: Final = 10.0
"""How long a write in flight is waited for, once its run is cancelled or out of wall time."""
_CLEAN_UP_SECONDS: Final = 5.0
_LAST_CHANCE_SECONDS: Final = 0.25
"""How long a cancelled async tool gets to clean up: usually, and when the wall time is spent."""


def cancellation() -> Stop:
    return Stop("cancelled", "the run was cancelled")


class Scope:
    """Work that is cancelled together, along with the scopes inside it."""

    def __init__(self, parent: "Scope | None") -> None:
        self.parent = parent
        self.cancelled = False


def is_cancelled(scope: Scope | None) -> bool:
    while scope is not None and not scope.cancelled:
        scope = scope.parent
    return scope is not None


@dataclass(slots=True)
class Branch:
    """The program's own line of control, or that of one item of a `pmap`."""

    meter: Meter
    scope: Scope | None
    """What it is cancelled with."""


BRANCH: Final = cast(ContextVar[Branch], CURRENT_BRANCH)


class WorkQueue(Protocol):
    """Branches that have yet to begin."""

    @property
    def wants_help(self) -> bool: ...

    def add_helper(self) -> None: ...


class Scheduler:
    """Made only for a run that needs one. All but `wake_all` is for the thread that has the lock."""

    def __init__(self, meter: Meter, loop: "AbstractEventLoop | None" = None) -> None:
        self.meter = meter
        self.lock = RunLock(meter)
        self.groups: dict[WorkQueue, None] = {}
        """Those that have begun and not ended, outermost first."""
        self.in_flight = 1
        """The threads that run a branch or wait for its tool."""
        self.patience = 0.0
        """How long a wait must last before other branches begin. The first that does ends the rule."""
        self._holders = Counter[str]()
        self._claimants: dict[Mailbox, tuple[str, tuple[str, ...]]] = {}
        """The key that each waits for, and those that it holds."""
        self._loop = loop
        self._waiting: dict[Mailbox, Scope | None] = {}
        self._threads: list[Thread] = []
        self._tool_threads: ToolThreads | None = None
        self._tool_tasks: ToolTasks | None = None

    def call(
        self, scope: Scope | None, fn: Callable[..., Any], keywords: dict[str, Any], writes: bool = False
    ) -> Outcome:
        """Calls a tool in such a way that the wait can be cut short."""
        from inspect import iscoroutinefunction

        self.check(scope)
        if iscoroutinefunction(fn):
            return outcome_of(partial(fn, **keywords))
        # Beyond `max_parallel`, the threads stand in for those that are stuck in abandoned calls.
        self._tool_threads = self._tool_threads or ToolThreads(4 * self.meter.limits.max_parallel)
        mailbox = Mailbox()
        cancel = self._tool_threads.start(partial(_for_tool().run, partial(fn, **keywords)), mailbox.put)
        return self.outcome(mailbox, cancel, scope, writes)

    def finish(self, scope: Scope | None, awaitable: Awaitable[Any], writes: bool = False) -> Outcome:
        """Awaits what an async tool returned."""
        if self._tool_tasks is None:
            from ptc_runtime.concurrency.tool_tasks import ToolTasks

            self._tool_tasks = ToolTasks(self._loop)
        mailbox = Mailbox()
        return self.outcome(
            mailbox, self._tool_tasks.start(awaitable, _for_tool(), mailbox.put), scope, writes
        )

    def outcome(self, mailbox: Mailbox, cancel: Cancel, scope: Scope | None, writes: bool) -> Outcome:
        """Waits for a call, and cancels it if the wait ends first.

        One that `writes` is waited for whatever its siblings do, and for a while after the run has ended.
        """
        try:
            outcome: Outcome = self.wait(mailbox, None if writes else scope)
        except BaseException as cause:
            if writes and isinstance(cause, Stop) and (late := self._late_outcome(mailbox)) is not None:
                self.meter.stop(cause)
                return late
            cancel()
            raise
        return outcome

    def _late_outcome(self, mailbox: Mailbox) -> Outcome | None:
        end, outcome = monotonic() + WRITE_GRACE_SECONDS, None
        self.lock.release()
        with suppress(Empty):
            while outcome is None:
                outcome = mailbox.get(timeout=max(end - monotonic(), 0))
        self.lock.acquire()
        return outcome

    def wait(self, mailbox: Mailbox, scope: Scope | None) -> Any:
        """The answer in `mailbox`. Raises if the scope is cancelled or the wall time ends before it comes."""
        answer = self.sleep(mailbox, scope, min(self.meter.wall_time_left(), TIMEOUT_MAX))
        if answer is None:
            self.check(scope)
            raise out_of_wall_time(self.meter.limits)
        return answer

    def sleep(self, mailbox: Mailbox, scope: Scope | None, seconds: float | None = None) -> Any:
        """Lets others run until there is something in `mailbox`, and gives that, or else None."""
        self._waiting[mailbox] = scope
        try:
            self.check(scope)
            if self.patience:
                with suppress(Empty):
                    return self._unlocked_get(mailbox, self.patience)
                self.patience = 0
            self.recruit()
            return self._unlocked_get(mailbox, seconds)
        except Empty:
            return None
        finally:
            del self._waiting[mailbox]

    def _unlocked_get(self, mailbox: Mailbox, seconds: float | None) -> Any:
        self.lock.release()
        try:
            answer = mailbox.get(timeout=seconds)
        except Empty:
            self.lock.acquire()
            raise
        self.lock.acquire()  # not after Ctrl-C, which must not wait for another branch
        return answer

    @contextmanager
    def claim(
        self, key: str, scope: Scope | None, held: tuple[str, ...] = (), most: int = 1
    ) -> Iterator[None]:
        """Waits until fewer than `most` branches hold `key`, unless those wait for a key in `held`."""
        while self._holders[key] >= most and not self._leads_to(key, held):
            self._claimants[mailbox := Mailbox()] = key, held
            try:
                self.wait(mailbox, scope)
            finally:
                del self._claimants[mailbox]
        self._holders[key] += 1
        try:
            yield
        finally:
            self._holders[key] -= 1
            for mailbox, (wanted, _) in self._claimants.copy().items():
                if wanted == key:
                    mailbox.put(True)

    def _leads_to(self, key: str, held: tuple[str, ...]) -> bool:
        needed, more = set[str](), {key}
        while more:
            needed |= more
            more = {
                wanted for wanted, theirs in self._claimants.values() if needed.intersection(theirs)
            } - needed
        return not needed.isdisjoint(held)

    def check(self, scope: Scope | None) -> None:
        if self.meter.stopped is not None:
            raise self.meter.stopped
        if scope is not None and is_cancelled(scope):
            raise cancellation()

    def recruit(self) -> None:
        """Starts a thread for branches that have not begun, if there is room for one more in flight."""
        if self.in_flight < self.meter.limits.max_parallel:
            for group in reversed(self.groups):
                if group.wants_help:
                    group.add_helper()
                    return

    def spawn(self, work: Callable[[], None], context: Context) -> bool:
        """Runs `work` on a new thread, once it has the lock. False if there can be no more threads."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        # Threads that wait for branches of their own are not in flight, so they need a bound too.
        if len(self._threads) >= 16 * self.meter.limits.max_parallel:
            return False
        thread = Thread(target=context.run, args=(self._take_part, work), name="ptc-branch", daemon=True)
        self._threads.append(thread)  # first, since Ctrl-C may come while `start` waits
        try:
            thread.start()
        except RuntimeError:
            return False
        return True

    def _take_part(self, work: Callable[[], None]) -> None:
        self.lock.acquire()
        self.meter.stacks[get_ident()] = sys._getframe()
        try:
            work()
        finally:
            self.meter.stacks.pop(get_ident(), None)
            self.lock.release()

    def cancel(self, scope: Scope) -> None:
        scope.cancelled = True
        for mailbox, waiter in self._waiting.copy().items():
            if is_cancelled(waiter):
                mailbox.put(None)

    def pause(self) -> None:
        """Lets a branch whose tool has answered go on, so that a long computation cannot hide its failure."""
        scope = BRANCH.get().scope
        if scope is not None:
            if self.lock.is_wanted and is_interruptible():
                self.lock.release()
                self.lock.acquire()
            self.check(scope)

    def wake_all(self) -> None:
        """For a run that has been stopped."""
        self.lock.disable()
        for mailbox in self._waiting.copy():
            mailbox.put(None)

    def close(self) -> None:
        """Ends all that the run started, except sync tools that are still running."""
        if self._threads:
            self.meter.stop(cancellation())
            for thread in filter(Thread.is_alive, self._threads):
                thread.join()
        if self._tool_threads is not None:
            self._tool_threads.close()
        if self._tool_tasks is not None:
            self._tool_tasks.close(min(_CLEAN_UP_SECONDS, self.meter.wall_time_left() + _LAST_CHANCE_SECONDS))


def scheduler_of(meter: Meter) -> Scheduler:
    if meter.scheduler is None:
        meter.scheduler = Scheduler(meter)
    return cast(Scheduler, meter.scheduler)


def _for_tool() -> Context:
    """The caller's context variables, without the meter: a tool does not have the lock."""
    context = copy_context()
    context.run(METER.set, UNMETERED)
    return context
