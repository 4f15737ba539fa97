"""Awaiting async tools on behalf of threads that run Lisp code."""

import asyncio
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from contextvars import Context
from functools import cache
from threading import Event, Thread
from time import monotonic
from typing import Any

from ptc_runtime.concurrency.tool_threads import Cancel, Deliver, Outcome, no_thread


class ToolTasks:
    """Tasks on the caller's event loop, or without one on a loop that lasts as long as the run."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop or asyncio.new_event_loop()
        self._unfinished: dict[Event, Cancel] = {}
        self._closing = asyncio.Event()
        self._thread: Thread | None = None
        if loop is None:
            self._thread = Thread(target=self._run_own_loop, name="ptc-loop", daemon=True)
            try:
                self._thread.start()
            except RuntimeError:
                self._loop.close()
                raise no_thread() from None

    def start(self, awaitable: Awaitable[Any], context: Context, deliver: Deliver) -> Cancel:
        finished = Event()
        task: asyncio.Task[Outcome]

        def begin() -> None:
            nonlocal task
            task = self._loop.create_task(_outcome_of(awaitable), name="ptc-tool", context=context)
            task.add_done_callback(end)

        def end(task: asyncio.Task[Outcome]) -> None:
            if task.cancelled() and isinstance(awaitable, Coroutine):
                awaitable.close()  # it never began, and would warn that nobody awaited it
            del self._unfinished[finished]
            finished.set()
            deliver((None, _was_cancelled()) if task.cancelled() else task.result())

        @cache  # a second cancellation would interrupt the tool's clean-up
        def cancel() -> None:
            with suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(lambda: task.cancel())

        self._unfinished[finished] = cancel
        self._loop.call_soon_threadsafe(begin)
        return cancel

    def close(self, patience: float) -> None:
        """Waits for the tasks to end, for `patience` seconds at most."""
        end = monotonic() + patience
        for cancel in self._unfinished.copy().values():  # Ctrl-C may have come before anyone waited for one
            cancel()
        for finished in self._unfinished.copy():
            finished.wait(end - monotonic())
        if self._thread is not None:
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(end - monotonic())

    def _run_own_loop(self) -> None:
        # On its way out, a runner cancels the tasks that tools left behind.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())


async def _outcome_of(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return await awaitable, None
    except asyncio.CancelledError:
        return None, _was_cancelled()
    except BaseException as error:
        return None, error


def _was_cancelled() -> Exception:
    return RuntimeError("it was cancelled")
