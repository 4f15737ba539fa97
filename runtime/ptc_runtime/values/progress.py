"""Keeps runs apart that share a value which is filled in as it is used, such as a memoized function.

Only the run that made such a value writes to it. A later run writes to its own `Progress`, which goes
on with its `step.memory`. So a run sees what the runs before it made, and nothing of those beside it.
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar
from weakref import ref

from ptc_runtime.budget.census import Holder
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

    __slots__ = ("added", "author", "elsewhere")

    def __init__(self, earlier: Any = None) -> None:
        """Anything but a `Progress` as `earlier` is one that stayed in another process."""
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

    def close(self) -> None:
        self.author.has_ended = True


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
