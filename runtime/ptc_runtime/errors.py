"""Failures and warnings of running code. None reaches the host as such: `execute` puts them in the Step."""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, Final

UNIT_GLOBAL: Final = "__unit__"
"""The global by which compiled code is told from the host's."""

Warnings = dict[tuple[str, str, str | None], tuple[Any, CodeType, int] | None]
"""For each code, message and hint: the unit, code object and instruction that first drew it."""
CURRENT_BRANCH: Final = ContextVar[Any]("ptc_branch")
"""The branch of a run that is at work. Each layer above casts it to the part that it knows."""
_MOST_WARNINGS: Final = 20


class Stop(Exception):
    """A failure in Lisp terms. Its position comes from the traceback, so raising one needs none."""

    def __init__(self, reason: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.details = details


class Fault(Stop):
    """A mistake of the program or of a tool. The only kind that `try` can catch."""


class LimitExceeded(Stop):
    """A budget is spent."""


class Exit(Exception):
    """`(return value)` or `(fail value)` on its way out."""

    def __init__(self, value: Any, *, failed: bool) -> None:
        self.value = value
        self.failed = failed


def warn(code: str, message: str, hint: str | None = None) -> None:
    """Adds to `step.warnings`, once for each text. Outside a run it does nothing."""
    if (branch := CURRENT_BRANCH.get(None)) is None:
        return
    found: Warnings = branch.drawn
    if (code, message, hint) in found or len(found) >= _MOST_WARNINGS:
        return
    frame: FrameType | None = sys._getframe()
    while frame is not None and UNIT_GLOBAL not in frame.f_globals:
        frame = frame.f_back
    found[code, message, hint] = frame and (frame.f_globals[UNIT_GLOBAL], frame.f_code, frame.f_lasti)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest of `known`, if any is close."""
    from difflib import get_close_matches

    closest = get_close_matches(name[:100], sorted(known), n=1, cutoff=0.7)
    return f"did you mean `{closest[0]}`?" if closest else None
