"""Lets a few programs run at once, and a bounded number wait."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, TypeVar

from ptcc.server.caps import Caps, RequestRefused

_Result = TypeVar("_Result")


class Admission:
    def __init__(self, caps: Caps) -> None:
        self._slots = asyncio.Semaphore(caps.max_running)
        self._most = caps.max_running + caps.max_waiting
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(
        self, work: Callable[[], Awaitable[_Result]], after: AbstractAsyncContextManager[Any] | None = None
    ) -> _Result:
        """`after` is entered first, so that waiting for it takes up no slot."""
        if len(self._tasks) >= self._most:
            raise RequestRefused("busy", "the server has too many requests in progress: try again soon")
        self._tasks.add(task := asyncio.create_task(self._in_turn(work, after or nullcontext())))
        task.add_done_callback(self._tasks.discard)
        try:
            return await asyncio.shield(task)
        finally:
            # The SDK cancels again at every await. Cancelled just once, the work ends its worker
            # before it gives up the slot.
            task.cancel()

    async def _in_turn(
        self, work: Callable[[], Awaitable[_Result]], after: AbstractAsyncContextManager[Any]
    ) -> _Result:
        async with after, self._slots:
            return await work()
