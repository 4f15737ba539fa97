"""The right to run a run's Lisp code."""

from collections import deque
from threading import Lock
from time import monotonic

from ptc_runtime.budget.meter import Clock


class RunLock:
    """A fair lock that its maker holds at first. Time in which nobody holds it is not the program's."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._guard = Lock()
        self._queue: deque[Lock] = deque()
        self._free_since: float | None = None
        self._disabled = False

    @property
    def is_wanted(self) -> bool:
        return bool(self._queue)

    def acquire(self) -> None:
        with self._guard:
            if self._disabled:
                return
            if self._free_since is not None:
                self._clock.waited += monotonic() - self._free_since
                self._free_since = None
                return
            ticket = Lock()
            ticket.acquire()
            self._queue.append(ticket)
        ticket.acquire()

    def release(self) -> None:
        with self._guard:
            if self._queue:
                self._queue.popleft().release()
            else:
                self._free_since = monotonic()

    def disable(self) -> None:
        """Let every thread through from now on, so that a stopped run unwinds whoever had the lock."""
        with self._guard:
            self._disabled = True
            while self._queue:
                self._queue.popleft().release()
