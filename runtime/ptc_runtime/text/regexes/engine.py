"""Runs the `regex` library within a run's limits."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

from ptc_runtime.budget.meter import current_meter, spend

_BYTES_PER_NODE: Final = 256
_SMALL_PATTERN: Final = 512
_FIRST_SLICE: Final = 0.02
_BYTES_PER_SECOND: Final = 2**29  # faster than the library can fill its backtracking stack


def _compile(pattern: str, size: int) -> Any:
    import regex

    spend(size * _BYTES_PER_NODE)
    return regex.compile(pattern, regex.V1, cache_pattern=False)


_small_patterns: Final = lru_cache(512)(_compile)
_large_patterns: Final = lru_cache(8)(_compile)


def compiled(pattern: str, size: int) -> Any:
    return (_small_patterns if size <= _SMALL_PATTERN else _large_patterns)(pattern, size)


def is_valid(small_pattern: str) -> bool:
    import regex

    try:
        compiled(small_pattern, 1)
    except regex.error:
        return False
    return True


def attempt(method: Callable[..., Any], string: str, start: int, bytes_per_character: int) -> Any:
    """`method(string, start)`, unless the run ends first.

    A match cannot be paused, so one that outlasts its slice of time starts again with a longer slice.
    Between slices the meter has its say, and makes room for what the next one could allocate.
    The first slice keeps the GIL: beside a busy thread, to get it back takes longer than most matches.
    """
    spend()
    seconds = _FIRST_SLICE
    while True:
        try:
            return method(string, start, timeout=seconds, concurrent=seconds > _FIRST_SLICE)
        except TimeoutError:
            seconds = min(seconds * 4, max(_seconds_left(), _FIRST_SLICE))
        spend(min((len(string) - start) * bytes_per_character, int(seconds * _BYTES_PER_SECOND)))


def _seconds_left() -> float:
    meter = current_meter()
    wall = meter.limits.wall_timeout
    end = meter.deadline if wall is None else min(meter.deadline, meter.started + wall)
    return end - meter.check_time()
