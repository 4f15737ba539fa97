"""The exceptions that end a piece of Lisp code. None reaches the host: `execute` turns them into a Step."""

from collections.abc import Iterable
from typing import Any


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


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest of `known`, if any is close."""
    from difflib import get_close_matches

    closest = get_close_matches(name[:100], sorted(known), n=1, cutoff=0.7)
    return f"did you mean `{closest[0]}`?" if closest else None
