"""Deep recursion within the host's recursion limit.

The limit applies to each thread, so a chain of calls that nears it carries on in a new thread while
the old one waits. Anything recursive, compiled or written here, opens with:

    if next(BEAT) and strained():
        return on_new_stack(this_function, *arguments)

which also meters it. `BEAT` is true once in a while, so that the common call costs one `next`.
"""

import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from itertools import cycle
from typing import Any, Final, TypeVar

from ptc_runtime.errors import LimitExceeded, Stop
from ptc_runtime.meter import current_meter, spend

T = TypeVar("T")

_CALLS_PER_BEAT: Final = 31
BEAT: Final = cycle([False] * (_CALLS_PER_BEAT - 1) + [True])

_BYTES_PER_CALL: Final = 64
_FRAMES_BETWEEN_BEATS: Final = 400
_MOST_FRAMES: Final = 1000  # a host that raised its limit may not have the C stack for more
_MOST_STACKS: Final = 64
_stacks_below: Final = ContextVar("ptc_stacks_below", default=0)


def strained() -> bool:
    """Meter the calls since the last beat, and tell whether this thread's stack is nearly full."""
    spend(_CALLS_PER_BEAT * _BYTES_PER_CALL)
    limit = min(sys.getrecursionlimit(), _MOST_FRAMES)
    try:
        sys._getframe(max(limit - _FRAMES_BETWEEN_BEATS, limit // 2))
    except ValueError:
        return False
    return True


def too_deep() -> LimitExceeded:
    return LimitExceeded(
        "recursion_limit",
        "calls or values are nested too deeply",
        hint="this limit is fixed: check that the recursion ends, or use `loop` and `recur`",
    )


def on_new_stack(function: Callable[..., T], *arguments: Any) -> T:
    below = _stacks_below.get()
    if below >= _MOST_STACKS:
        raise too_deep()
    meter = current_meter()
    results: list[T] = []
    errors: list[BaseException] = []

    def carry_on() -> None:
        _stacks_below.set(below + 1)
        meter.stacks[threading.get_ident()] = sys._getframe()
        try:
            results.append(function(*arguments))
        except BaseException as error:
            errors.append(error)
        finally:
            del meter.stacks[threading.get_ident()]

    thread = threading.Thread(target=copy_context().run, args=(carry_on,), name="ptc-stack", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise too_deep() from None
    try:
        thread.join()
    except BaseException:
        meter.stop(Stop("cancelled", "the run was interrupted"))
        raise
    if errors:
        raise errors.pop()
    return results.pop()
