"""The time limit of a tool that works in the host, where no run's meter reaches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from ptc_runtime import Limits
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.concurrency.scheduler import cancellation, is_cancelled
from ptc_runtime.run.state import RUN

_LONGEST_SEARCH: Final = 30
"""Seconds, in a run that has no `wall_timeout`."""
_MOST_MEMORY: Final = 2**30


def raise_if_cancelled() -> None:
    """Raises if the run that called this tool no longer waits for it."""
    if (run := RUN.get(None)) is not None:
        if not run.meter.wall_time_left():
            raise run.meter.out_of_wall_time()
        if run.meter.stopped is not None or is_cancelled(run.scope):
            raise cancellation()


class _SearchMeter(Meter):
    def check_time(self) -> float:
        raise_if_cancelled()
        try:
            return super().check_time()
        except Exception:
            raise TimeoutError(f"it took more than {self.limits.timeout:g} s: search fewer files") from None


@contextmanager
def metered() -> Iterator[None]:
    """Inside, `spend` and the language's regexes raise once the time is up."""
    run = RUN.get(None)
    seconds = (run and run.meter.limits.wall_timeout) or _LONGEST_SEARCH
    token = METER.set(_SearchMeter(Limits(timeout=seconds, max_memory=_MOST_MEMORY), {}))
    try:
        yield
    finally:
        METER.reset(token)
