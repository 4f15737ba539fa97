"""How much a run has made its process grow. Other threads allocate too, and that is not the run's doing."""

import mmap
import sys
from threading import get_ident
from time import monotonic
from typing import Final

_NOTICEABLE: Final = 2**23
_REST_PER_READING: Final = 20
_LONGEST_REST: Final = 0.5
"""Seconds. A huge page counts as one small one, so touched pages alone cannot be relied on."""


def resident_bytes() -> int:
    """The size of this process, or where that is unknown its peak size, or else 0."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE
    except OSError:
        if sys.platform == "win32":
            return 0
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _faulted_bytes() -> tuple[int, int]:
    """The pages that this thread, and this process, have touched for the first time. Only Linux tells."""
    if sys.platform != "linux":
        return 0, 0
    from resource import RUSAGE_SELF, RUSAGE_THREAD, getrusage

    own, whole = getrusage(RUSAGE_THREAD), getrusage(RUSAGE_SELF)
    return own.ru_minflt * mmap.PAGESIZE, whole.ru_minflt * mmap.PAGESIZE


class Growth:
    def __init__(self) -> None:
        self._resident_at_first = resident_bytes()
        self._own_at_first, self._all_at_first = _faulted_bytes()
        self._by_thread = {get_ident(): self._own_at_first}
        self._latest, self._own_at_latest, self._rests_until = 0, 0, 0.0

    def exceeds(self, size: int) -> bool:
        """Call it on each of the run's threads from time to time.

        To read the process's size gives up the GIL, and beside busy threads that costs several turns. So
        after a slow reading the next one waits, unless the pages that the run has touched call for it.
        """
        touched = self._faulted()[0] - self._own_at_latest
        return (monotonic() > self._rests_until or self._latest + touched > size) and self.so_far() > size

    def so_far(self) -> int:
        began = monotonic()
        growth = max(resident_bytes() - self._resident_at_first, 0)
        self._rests_until = (now := monotonic()) + min((now - began) * _REST_PER_READING, _LONGEST_REST)
        own, others = self._faulted()
        self._latest, self._own_at_latest = min(growth, own) if others > _NOTICEABLE else growth, own
        return self._latest

    def _faulted(self) -> tuple[int, int]:
        """By the run's threads, and by the others."""
        thread = get_ident()
        faulted, by_all = _faulted_bytes()
        if faulted < self._by_thread.get(thread, 0):  # a new thread has the id of one that ended
            self._own_at_first -= self._by_thread[thread]
        self._by_thread[thread] = faulted
        own = sum(self._by_thread.values()) - self._own_at_first
        return own, by_all - self._all_at_first - own
