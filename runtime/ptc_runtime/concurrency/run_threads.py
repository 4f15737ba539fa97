"""The threads on which `arun` runs programs. An event loop has only so many, and further runs wait."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Final
from weakref import WeakValueDictionary

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import out_of_wall_time

MOST_RUNS: Final = 128

_places: Final = WeakValueDictionary[tuple[asyncio.AbstractEventLoop, int], asyncio.Semaphore]()
_depth: Final = ContextVar("ptc_run_depth", default=0)
"""Runs that tools start have places of their own, or they could wait for the runs that wait for them."""


@asynccontextmanager
async def place_to_run(limits: Limits) -> AsyncIterator[float]:
    """Gives the seconds that it waited. Raises if the wall time ends first."""
    depth, began = _depth.get(), monotonic()
    places = _places.setdefault((asyncio.get_running_loop(), depth), asyncio.Semaphore(MOST_RUNS))
    try:
        async with asyncio.timeout(limits.wall_timeout):
            await places.acquire()
    except TimeoutError:
        raise out_of_wall_time(limits) from None
    token = _depth.set(depth + 1)
    try:
        yield monotonic() - began
    finally:
        places.release()
        _depth.reset(token)
