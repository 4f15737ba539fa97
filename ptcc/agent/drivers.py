"""The two ways in which the one loop waits.

The loop is a coroutine. `Concurrent` suspends it. `Blocking` never does, so that `run` needs no event loop
around its programs, and calls sync tools on the caller's thread as `ptcc.run` does.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

from ptc_runtime import Step
from ptc_runtime.concurrency.tool_threads import Outcome, outcome_of
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.request import RunRequest

T = TypeVar("T")


class Concurrent:
    async def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await coroutine

    async def compute(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def execute(self, request: RunRequest) -> Step:
        return await execute_async(request)


class Blocking:
    def __init__(self) -> None:
        # One loop for all the turns, since a model's client may be tied to the loop that first used it.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    async def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return _clear_of_any_loop(partial(self._runner.run, coroutine, context=copy_context()))

    async def compute(self, work: Callable[[], T]) -> T:
        return work()

    async def execute(self, request: RunRequest) -> Step:
        return execute(request)

    def close(self) -> None:
        _clear_of_any_loop(self._runner.close)


Driver = Concurrent | Blocking


def block_on(start: Callable[[Driver], Coroutine[Any, Any, T]]) -> T:
    coroutine = start(driver := Blocking())
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast(T, finished.value)
    finally:
        coroutine.close()
        driver.close()
    raise AssertionError("the loop awaited something other than its driver")


def _clear_of_any_loop(work: Callable[[], T]) -> T:
    """A thread can run only one event loop at a time."""
    if asyncio._get_running_loop() is None:
        return work()
    outcomes = SimpleQueue[Outcome]()
    Thread(target=lambda: outcomes.put(outcome_of(work)), name="ptc-agent", daemon=True).start()
    result, error = outcomes.get()
    if error is not None:
        raise error
    return cast(T, result)
