"""The branches of one `pmap` or `pcalls`.

The thread that asks for them runs them one after another. Only when a branch waits for a tool does
a helper thread take up the next, so branches that call no tool cost no thread.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import replace
from operator import length_hint
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, paced, spend
from ptc_runtime.concurrency.scheduler import Mailbox, Scheduler, Scope, is_cancelled, scheduler_of
from ptc_runtime.effects.approvals import REJECTED, suspends
from ptc_runtime.effects.hooks import LoggedCall
from ptc_runtime.effects.replay import FAILED, FINISHED, replay_of
from ptc_runtime.errors import Fault, Stop
from ptc_runtime.run.state import RUN, Definitions, Run, current_run

_Effects = dict[int, tuple[list[str], list[LoggedCall]]]
"""The prints and tool calls of each branch that has any."""


def in_parallel(call: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    """The result of `call` for each item. Prints and tool calls are logged in the order of the items."""
    run = current_run()
    scheduler = scheduler_of(run.meter)
    spend(len(items) * SLOT)
    results: list[Any] = [None] * len(items)
    effects: _Effects = {}
    group = Group(run, scheduler, call, items, results, effects)
    scheduler.groups[group] = None
    try:
        group.complete()
    finally:
        del scheduler.groups[group]
    for index in sorted(effects):
        run.prints += effects[index][0]
        run.calls += effects[index][1]
    if group.errors:
        raise group.errors.pop()
    scheduler.check(group)
    if group.suspensions:
        raise min(group.suspensions, key=lambda stop: stop.reason != REJECTED)
    return results


class WorkGroup(Scope, ABC):
    """Branches that one thread runs in turn, with helpers that the scheduler adds while it waits."""

    def __init__(self, parent: Scope | None, scheduler: Scheduler) -> None:
        super().__init__(parent)
        self.errors: list[BaseException] = []
        """The first failure, if there is one."""
        self._scheduler, self._context = scheduler, copy_context()
        self._helpers = self._starting = 0
        """How many there are, and how many of them have yet to take a branch."""
        self._joining: Mailbox | None = None

    @property
    def wants_help(self) -> bool:
        return self._waiting_branches() > self._starting

    @abstractmethod
    def _waiting_branches(self) -> float:
        """How many more could begin now."""

    @abstractmethod
    def work(self) -> None:
        """Runs branches until none is left to begin."""

    def add_helper(self) -> None:
        if self._scheduler.spawn(self._help, self._context.copy()):
            self._helpers += 1
            self._starting += 1
            self._scheduler.in_flight += 1

    def join(self) -> None:
        """Waits for the helpers. The last of them leaves this thread its place among those in flight."""
        if self._helpers:
            self._joining = Mailbox()
            self._scheduler.in_flight -= 1
            self._scheduler.sleep(self._joining, None)

    def _help(self) -> None:
        self._starting -= 1
        try:
            if self._waiting_branches():
                self.work()
        except BaseException as error:  # such as SystemExit from a tool, which is for the caller's thread
            self.errors.clear()
            self._fail(error)
        self._helpers -= 1
        if self._joining is not None and not self._helpers:
            self._joining.put(None)
        else:
            self._scheduler.in_flight -= 1
            self._scheduler.recruit()

    def _fail(self, error: BaseException) -> None:
        if not self.errors:
            self.errors.append(error)
            self._scheduler.cancel(self)


class Group(WorkGroup):
    def __init__(
        self,
        run: Run,
        scheduler: Scheduler,
        call: Callable[[Any], Any],
        items: list[Any],
        results: list[Any],
        effects: _Effects,
    ) -> None:
        super().__init__(run.scope, scheduler)
        self._run, self._call, self._items = run, call, items
        self._results, self._effects = results, effects
        run.count += 1
        self._path = f"{run.path}{run.count}."
        self.suspensions: list[Stop] = []
        """Of the branches that wait for a decision, or were rejected. The others go on."""
        self._indexes = iter(range(len(items)))
        self._failed: int | None = None
        self._finished: list[int] = []
        """The branches that called a tool and gave a result."""

    def _waiting_branches(self) -> float:
        return 0 if not (left := length_hint(self._indexes)) or is_cancelled(self) else left

    def complete(self) -> None:
        """Timing decides which branch fails first, and which finish before that. So the log holds both."""
        for indexes in self._rounds():
            self._indexes, self._joining = iter(indexes), None
            self.work()
            self.join()
            if self.errors:
                break
        if self._failed is not None and any(calls for _, calls in self._effects.values()):
            replay = replay_of(self._run.gateway)
            for index in self._finished:
                replay.note_reading(f"{FINISHED}{self._path}{index}", 1)
            replay.note_reading(f"{FAILED}{self._path}", self._failed)

    def _rounds(self) -> list[Sequence[int]]:
        """In a replay, the branches that a failure cut short run only if it does not recur."""
        replay, indexes = self._run.gateway.replay, range(len(self._items))
        if replay is None or (failed := replay.readings.get(f"{FAILED}{self._path}")) not in indexes:
            return [indexes]
        finished = [i for i in indexes if i != failed and f"{FINISHED}{self._path}{i}" in replay.readings]
        return [finished, [failed], sorted(set(indexes) - {failed, *finished})]

    def work(self) -> None:
        parent, call, items, results = self._run, self._call, self._items, self._results
        definitions, lines = _BranchDefinitions(parent.definitions), type(parent.prints)()
        branch = replace(parent, definitions=definitions, prints=lines, calls=[], scope=self, direct=False)
        calls = branch.calls
        token, index = RUN.set(branch), None
        try:
            spend(len(definitions) * ENTRY)
            for index in paced(self._indexes, ITEM):
                branch.path, branch.count, branch.random = f"{self._path}{index}/", 0, None
                branch.origins = 0
                try:
                    results[index] = call(items[index])
                    if calls:
                        self._finished.append(index)
                except Stop as stop:
                    if not suspends(stop):
                        raise
                    self.suspensions.append(stop)
                finally:
                    if lines or calls:
                        self._effects[index] = lines.copy(), calls.copy()
                        del lines[:], calls[:]
                if self.errors:
                    break
                if definitions.changed:
                    definitions.start_from(parent.definitions)
        except Exception as error:
            if not self.errors and (isinstance(error, Fault) or not isinstance(error, Stop)):
                self._failed = index
            self._fail(error)
        finally:
            RUN.reset(token)


class _BranchDefinitions(Definitions):
    """A copy that knows whether it must be made afresh for the next branch."""

    __slots__ = ("changed",)

    def __init__(self, shared: Definitions) -> None:
        self.start_from(shared)

    def start_from(self, shared: Definitions) -> None:
        self.clear()
        self.update(shared)
        self.changed = False

    def __setitem__(self, name: str, value: Any) -> None:
        self.changed = True
        super().__setitem__(name, value)
