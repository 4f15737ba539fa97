"""Values that are filled in as they are used, such as a memoized function, among parallel branches.

Timing decides which branch fills one in. Its tool calls are logged under the value, so a replay finds them.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Final, Protocol

from ptc_runtime.errors import CURRENT_BRANCH

Origin = tuple[str, int]
"""Names such a value in the effect log: the path of the branch that made it, and its number there."""
NO_ORIGIN: Final[Origin] = ("", 0)


class SharingBranch(Protocol):
    """A branch of a run, as such a value sees it."""

    def new_origin(self) -> Origin: ...

    def shares(self, origin: Origin) -> bool: ...

    def filling(
        self, origin: Origin, is_filled: Callable[[], bool], part: str = ""
    ) -> AbstractContextManager[bool]: ...


_BRANCH: Final[ContextVar[SharingBranch]] = CURRENT_BRANCH


def new_origin() -> Origin:
    branch = _BRANCH.get(None)
    return NO_ORIGIN if branch is None else branch.new_origin()


def branch_sharing(origin: Origin) -> SharingBranch | None:
    """The current branch, if a parallel one could be the first to fill in this value."""
    branch = _BRANCH.get(None)
    return branch if branch is not None and branch.shares(origin) else None
