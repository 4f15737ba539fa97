"""Keeps runs apart that share a value which is filled in as it is used, such as a memoized function.

Only the run that made such a value writes to it. A later run writes to its own `Progress`, which goes
on with its `step.memory`. So a run sees what the runs before it made, and nothing of those beside it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from gc import get_referents
from types import FunctionType, MappingProxyType
from typing import Any, Generic, TypeVar
from weakref import ref

from ptc_runtime.budget.census import LEAVES, Holder, parts_of
from ptc_runtime.budget.meter import ENTRY, current_meter, spend
from ptc_runtime.errors import CURRENT_BRANCH

T = TypeVar("T")


class Author(Holder):
    """Stands for one run, in the values that it made."""

    __slots__ = ("has_ended",)

    def __init__(self) -> None:
        self.has_ended = False


class Progress(Holder):
    """What has been added to the values of earlier runs, for as long as those values live."""

    __slots__ = ("_given", "added", "author", "elsewhere")

    def __init__(self, earlier: Any = None, *given: Any) -> None:
        """Anything but a `Progress` as `earlier` is one that stayed in another process.

        `given` is all through which the run can reach the values of earlier ones.
        """
        # A census does not look into a `partial`.
        self._given: Callable[[], list[Any]] | None = partial(list, given) if given else None
        self.author = Author()
        known = earlier.added if type(earlier) is Progress else {}
        self.added: dict[ref[Any], Any] = {key: state for key, state in known.items() if key() is not None}

        self.elsewhere: Any = None
        """In the host of an isolated run: the worker's, sealed."""

    def has_streams(self) -> bool:
        """Of a worker's values only these outlast a run as themselves. The others are copied to each."""
        return any(isinstance(state, Iterator) for state in self.added.values())

    def handed_on(self) -> Any:
        return self if self.added else self.elsewhere

    def drop_unreachable(self) -> bool:
        """A value that the program has let go of lives on if the host keeps an old Step. Says if any did."""
        if self._given is None or not self.added:
            return False
        unreached = {id(owner): key for key in self.added if (owner := key()) is not None}
        pending, seen, self._given = self._given(), set(), None
        while pending and unreached:
            if id(value := pending.pop()) not in seen and (parts := _all_parts(value)) is not None:
                current_meter().check_time()
                seen.add(id(value))
                pending += [part for part in parts if type(part) not in LEAVES]
                if (key := unreached.pop(id(value), None)) is not None:
                    pending.append(self.added[key])
        for key in unreached.values():
            del self.added[key]
        return bool(unreached)

    def close(self) -> None:
        self.author.has_ended, self._given = True, None


def _all_parts(value: Any) -> Iterable[Any] | None:
    """More than a census looks at: to miss a value here could repeat its tool calls."""
    if type(value) is FunctionType:
        return value.__closure__, value.__defaults__, value.__kwdefaults__
    is_ours = type(value).__module__.startswith("ptc_runtime") or type(value) in (partial, MappingProxyType)
    return get_referents(value) if is_ours else parts_of(value)


def current_progress() -> Progress:
    meter = current_meter()
    if meter.progress is None:
        meter.progress = Progress()
    progress: Progress = meter.progress
    return progress


class RunLocal(Holder, Generic[T]):
    """State of which each run has its own. `inherit` gives a run's, from that of the run before it."""

    __slots__ = ("__weakref__", "author", "inherit", "state")

    def __init__(self, state: T, inherit: Callable[["RunLocal[T]"], T]) -> None:
        self.author, self.state, self.inherit = current_progress().author, state, inherit

    def get(self) -> T:
        progress = current_meter().progress or current_progress()
        if self.author is progress.author:
            return self.state
        latest: RunLocal[T] = progress.added.get(ref(self), self)
        if latest.author is not progress.author:
            latest = progress.added[ref(self)] = RunLocal(self.inherit(latest), self.inherit)
        return latest.state


def copied(earlier: RunLocal[dict[Any, Any]]) -> dict[Any, Any]:
    spend(len(earlier.state) * ENTRY)
    return earlier.state.copy()


def run_local(make: Callable[[], T]) -> Callable[[], T]:
    """For state that cannot be copied. One later run carries on with it, and any other starts afresh."""

    def inherit(earlier: RunLocal[list[T]]) -> list[T]:
        return [state if (state := taken(earlier.state, earlier.author)) is not None else make()]

    local = RunLocal([make()], inherit)
    path = "" if (maker := CURRENT_BRANCH.get(None)) is None else maker.path

    def state() -> T:
        if (branch := CURRENT_BRANCH.get(None)) is not None and branch.path != path:
            branch.before_changing_shared()
        return local.get()[0]

    return state


def taken(held: list[T], author: Author) -> T | None:
    """Empties `held`, if its author has no more use for it. Of the runs that try, one gets its item."""
    try:
        return held.pop() if author.has_ended else None
    except IndexError:
        return None
