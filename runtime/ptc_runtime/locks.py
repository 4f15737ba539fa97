"""Locks that a forked child finds free, and a `cached_property` that needs none."""

import functools
import os
import sys
from contextlib import nullcontext
from threading import RLock, get_ident
from time import monotonic, sleep
from types import FrameType
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    cached_property = functools.cached_property  # noqa: TID251
else:

    def cached_property(function):
        """In Python 3.11 the standard one holds a lock for all instances while it works for one."""
        descriptor = functools.cached_property(function)  # noqa: TID251
        descriptor.lock = nullcontext()
        return descriptor


_LONGEST_IMPORT: Final = 10.0
_locks: Final[list[RLock]] = []
_held: Final[dict[int, list[RLock]]] = {}
"""By the thread that is forking."""


def process_lock() -> RLock:
    """One that lasts as long as the process. A fork waits for it, so take no other lock under it."""
    _locks.append(lock := RLock())
    return lock


def _is_importing_for_us(frame: FrameType | None) -> bool:
    importing = False
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if importing and package in ("ptcc", "ptc_runtime"):
            return True
        importing = importing or frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        frame = frame.f_back
    return False


def _before_fork() -> None:
    """A module that another thread is importing stays locked and half made in the child."""
    me, end = get_ident(), monotonic() + _LONGEST_IMPORT
    while monotonic() < end and any(
        thread != me and _is_importing_for_us(frame) for thread, frame in sys._current_frames().items()
    ):
        sleep(0.005)
    held = _held[me] = []
    for lock in _locks:
        lock.acquire()
        held.append(lock)


def _after_fork() -> None:
    for lock in _held.pop(get_ident(), ()):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
