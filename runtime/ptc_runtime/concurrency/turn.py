"""The right to run a run's Lisp code."""

from collections import deque
from threading import Lock
from time import monotonic

from ptc_runtime.meter import Meter


class Turn:
    """A fair lock that its maker holds at first. Time in which nobody holds it is not the program's."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._guard = Lock()
        self._queue: deque[Lock] = deque()
        self._free_since: float | None = None
        self._abolished = False

    @property
    def is_wanted(self) -> bool:
        return bool(self._queue)

    def take(self) -> None:
        with self._guard:
            if self._abolished:
                return
            if self._free_since is not None:
                self._meter.waited += monotonic() - self._free_since
                self._free_since = None
                return
            ticket = Lock()
            ticket.acquire()
            self._queue.append(ticket)
        ticket.acquire()

    def give_up(self) -> None:
        with self._guard:
            if self._queue:
                self._queue.popleft().release()
            else:
                self._free_since = monotonic()

    def abolish(self) -> None:
        """Let every thread through from now on, so that a stopped run unwinds whoever had the turn."""
        with self._guard:
            self._abolished = True
            while self._queue:
                self._queue.popleft().release()
