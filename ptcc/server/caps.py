"""What all the clients together may ask of a server, and the queue that holds them to it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from ptc_runtime.budget.limits import KIB, MIB

_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class Caps:
    max_running: int = 8
    """Programs at once, each in a worker process."""
    max_waiting: int = 256
    """Requests that wait for their turn. Any more get `busy`."""
    max_reply: int = 32 * KIB
    """Bytes of text in a reply."""
    max_sessions: int = 64
    """Open REPL sessions."""
    session_idle: float = 900
    """Seconds for which an unused session is kept."""
    session_memory: int = 8 * MIB
    """Bytes that a session keeps between programs."""


class RequestRefused(Exception):
    """A request that the server does not carry out."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Admission:
    """Lets a few programs run at once, and a bounded number wait."""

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
