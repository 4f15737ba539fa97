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
from itertools import cycle, islice
from queue import SimpleQueue
from typing import Any, Final, Generic, TypeVar

from ptc_runtime.errors import LimitExceeded, Stop
from ptc_runtime.meter import UNMETERED, current_meter, spend

T = TypeVar("T")

_CALLS_PER_BEAT: Final = 31
BEAT: Final = cycle([False] * (_CALLS_PER_BEAT - 1) + [True])

_BYTES_PER_CALL: Final = 64
_NEARLY_FULL: Final = 0.4  # in Python 3.11 a call that goes through C counts twice toward the limit
_TOO_FULL: Final = 0.6
_MOST_FRAMES: Final = 1000  # a host that raised its limit may not have the C stack for more
_MOST_STACKS: Final = 80
_LOOK_UP_EVERY: Final = 0.05
_stacks_below: Final = ContextVar("ptc_stacks_below", default=0)


def strained() -> bool:
    """Meter the calls since the last beat, and tell whether this thread's stack is nearly full."""
    spend(_CALLS_PER_BEAT * _BYTES_PER_CALL)
    return _stack_is_over(_NEARLY_FULL)


def _stack_is_over(share: float) -> bool:
    try:
        sys._getframe(int(share * min(sys.getrecursionlimit(), _MOST_FRAMES)))
    except ValueError:
        return False
    return True


def _beat_next() -> None:
    """Beats can keep falling on shallow side calls while the chain itself grows. This catches the chain."""
    any(BEAT)
    any(islice(BEAT, _CALLS_PER_BEAT - 1))


def too_deep() -> LimitExceeded:
    return LimitExceeded(
        "recursion_limit",
        "calls or values are nested too deeply",
        hint="this limit is fixed: check that the recursion ends, or use `loop` and `recur`",
    )


def _no_thread() -> LimitExceeded:
    return LimitExceeded(
        "recursion_limit",
        "calls or values are nested deeply enough to need another thread, and the system refused one",
        hint="use `loop` and `recur`, or raise the process's limits on threads and address space",
    )


def on_new_stack(function: Callable[..., T], *arguments: Any) -> T:
    below = _stacks_below.get()
    if below >= _MOST_STACKS:
        raise too_deep()
    meter = current_meter()
    call = _Call(function, arguments)
    errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def carry_on() -> None:
        _stacks_below.set(below + 1)
        meter.stacks[threading.get_ident()] = sys._getframe()
        call.make()
        meter.stacks.pop(threading.get_ident(), None)
        errands.put(None)

    thread = threading.Thread(target=copy_context().run, args=(carry_on,), name="ptc-stack", daemon=True)
    if is_first := meter.errands is None and meter is not UNMETERED:
        meter.errands = errands
    try:
        try:
            thread.start()
        except RuntimeError:
            raise _no_thread() from None
        while (errand := errands.get()) is not None:
            errand()
        thread.join()
    except KeyboardInterrupt:
        if meter is not UNMETERED:
            meter.stop(Stop("cancelled", "the run was interrupted"))
            thread.join()
        raise
    finally:
        if is_first:
            meter.errands = None
    if _stack_is_over(_TOO_FULL):
        _beat_next()
    return call.result()


def on_first_stack(errands: "SimpleQueue[Callable[[], None] | None]", function: Callable[[], T]) -> T:
    """Has the thread that began the run call `function`, which may use things that belong to that thread."""
    meter, call, done = current_meter(), _Call(function, ()), threading.Event()

    def errand() -> None:
        call.make()
        done.set()

    errands.put(errand)
    while not done.wait(_LOOK_UP_EVERY):
        if meter.stopped is not None:
            raise meter.stopped
    return call.result()


class _Call(Generic[T]):
    """A call that one thread makes for another."""

    def __init__(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self._results: list[T] = []
        self._errors: list[BaseException] = []

    def make(self) -> None:
        try:
            self._results.append(self._function(*self._arguments))
        except BaseException as error:
            self._errors.append(error)

    def result(self) -> T:
        if self._errors:
            raise self._errors.pop()
        return self._results.pop()
