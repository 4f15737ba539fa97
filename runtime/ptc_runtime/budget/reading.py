"""The end of a request's budget: for validating, wording feedback, and reading what the run left."""

from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Final, TypeVar

from ptc_runtime.budget.limits import DEFAULT_LIMITS, MIB, Limits
from ptc_runtime.budget.meter import metered

T = TypeVar("T")

_RESERVE: Final = 1.0
"""Seconds, so that a run that timed out can still be read."""
_SHARE: Final = 0.75
"""Of the time that is left, so that one job with no end leaves some for the others."""


class ReadingBudget:
    """All who read one Step draw on it. Its memory is more than the run's, as the caller's data is copied."""

    def __init__(self, limits: Limits = DEFAULT_LIMITS, seconds_used: float = 0.0) -> None:
        self._seconds = self.seconds_left = max(limits.timeout - seconds_used, 0) + _RESERVE
        self._bytes = self.bytes_left = 4 * max(limits.max_memory, 4 * MIB)

    @property
    def whole(self) -> Limits:
        return Limits(timeout=self._seconds, max_memory=self._bytes)

    def share(self, least: float = 1e-9) -> Limits:
        return Limits(timeout=max(self.seconds_left * _SHARE, least), max_memory=max(self.bytes_left, MIB))

    def run(self, work: Callable[[], T], limits: Limits | None = None, context: Context | None = None) -> T:
        """As `metered`, by default under its `share`. The caller deducts the bytes that it keeps."""
        began = monotonic()
        try:
            return metered(limits or self.share(), work, context)
        finally:
            self.seconds_left -= monotonic() - began
