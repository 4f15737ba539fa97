"""The operating system's cap on a worker's memory: the backstop for what the meter misses."""

import mmap
import os
import resource
from typing import Final

from ptc_runtime.budget.limits import MIB, Limits

_COPIES: Final = 4
"""What the program holds, its garbage, its exported result, and the message that carries that."""
_SLACK: Final = 192 * MIB
"""For the stacks of a deep recursion, and modules that are imported on first use."""
_PER_BRANCH: Final = 4 * MIB
_MOST_GROWTH: Final = 256 * MIB


class MemoryCap:
    """Does nothing where there is no /proc: such systems do not count mapped memory toward the cap."""

    def __init__(self) -> None:
        self._inherited = resource.getrlimit(resource.RLIMIT_DATA)
        try:
            self._statm: int | None = os.open("/proc/self/statm", os.O_RDONLY)
        except OSError:
            self._statm = None
        self._size_at_start = self._size()

    def impose(self, limits: Limits) -> None:
        """Counts from the present size, which has the caller's data in it."""
        if self._statm is not None:
            cap = self._size() + _COPIES * limits.max_memory + _SLACK + _PER_BRANCH * limits.max_parallel
            soft, hard = self._inherited
            if cap < (2**62 if soft == resource.RLIM_INFINITY else soft):
                resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))

    def lift(self) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, self._inherited)

    def has_grown_too_much(self) -> bool:
        return self._size() > self._size_at_start + _MOST_GROWTH

    def _size(self) -> int:
        return 0 if self._statm is None else int(os.pread(self._statm, 256, 0).split()[5]) * mmap.PAGESIZE
