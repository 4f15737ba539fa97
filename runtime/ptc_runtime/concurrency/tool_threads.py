"""Threads for sync tools that a run must be able to walk away from."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread, current_thread
from typing import Any

from ptc_runtime.errors import LimitExceeded

Outcome = tuple[Any, BaseException | None]
"""What a call returned, or else what it raised."""
Deliver = Callable[[Outcome], None]
Cancel = Callable[[], object]


def no_thread() -> LimitExceeded:
    hint = "run fewer programs at once, or raise the process's limits on threads and address space"
    return LimitExceeded("memory_exceeded", "the system refused a thread", hint=hint)


def outcome_of(function: Callable[[], Any]) -> Outcome:
    try:
        return function(), None
    except BaseException as error:
        return None, error


class ToolThreads:
    """Unlike a `ThreadPoolExecutor`'s, these threads do not keep Python from exiting when a tool hangs."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = Lock()
        self._queue: SimpleQueue[tuple[list[Callable[[], Any]], Deliver] | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._in_a_tool: set[Thread] = set()
        self._unfinished = 0

    def start(self, function: Callable[[], Any], deliver: Deliver) -> Cancel:
        """Cancelling keeps a call from beginning. One that has begun runs to its end."""
        with self._lock:
            if len(self._threads) < min(self._unfinished + 1, self._most):
                self._add_thread()
            self._unfinished += 1
        wanted = [function]
        self._queue.put((wanted, deliver))
        return wanted.clear

    def close(self) -> None:
        """Ends all the threads, and waits for those that are not in a tool."""
        with self._lock:
            idle = set(self._threads) - self._in_a_tool
        for _ in self._threads:
            self._queue.put(None)
        for thread in filter(Thread.is_alive, idle):
            thread.join()

    def _add_thread(self) -> None:
        thread = Thread(target=self._serve, name="ptc-tool", daemon=True)
        self._threads.append(thread)  # first, since Ctrl-C may come while `start` waits
        try:
            thread.start()
        except RuntimeError:
            self._threads.pop()
            if not self._threads:
                raise no_thread() from None

    def _serve(self) -> None:
        while (call := self._queue.get()) is not None:
            wanted, deliver = call
            with self._lock:
                if functions := wanted.copy():
                    self._in_a_tool.add(current_thread())
            outcome = outcome_of(functions[0]) if functions else (None, None)
            with self._lock:
                self._in_a_tool.discard(current_thread())
                self._unfinished -= 1
            deliver(outcome)
