"""Deep recursion within the host's recursion limit.

The limit applies to each thread, so a chain of calls that nears it carries on in a new thread while
the old one waits. A function written here that can recurse without bound is marked `@recursive`, which
also meters it. Compiled code has the same check written out.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from inspect import CO_VARARGS, CO_VARKEYWORDS
from itertools import cycle, islice
from queue import SimpleQueue
from types import CodeType, FrameType
from typing import Any, Final, Generic, ParamSpec, TypeVar

from ptc_runtime.budget.meter import UNMETERED, current_meter, spend
from ptc_runtime.errors import LimitExceeded, Stop

P = ParamSpec("P")
T = TypeVar("T")

_CALLS_PER_CHECK: Final = 31
CHECK_DUE: Final = cycle([False] * (_CALLS_PER_CHECK - 1) + [True])
"""True once in a while, so that the common call costs one `next`."""

_VARIADIC: Final = CO_VARARGS | CO_VARKEYWORDS
_BYTES_PER_CALL: Final = 64
_NEARLY_FULL: Final = 0.4  # in Python 3.11 a call that goes through C counts twice toward the limit
_TOO_FULL: Final = 0.6
_MOST_FRAMES: Final = 1000  # a host that raised its limit may not have the C stack for more
_MOST_STACKS: Final = 80
_LOOK_UP_EVERY: Final = 0.05
_stacks_below: Final = ContextVar("ptc_stacks_below", default=0)
_uninterruptible: Final[set[CodeType]] = set()


def recursive(function: Callable[P, T]) -> Callable[P, T]:
    code = function.__code__
    if code.co_flags & _VARIADIC or code.co_kwonlyargcount or not 0 < code.co_argcount <= len(_FIXED):
        checked: Any = _checked(function)
    else:
        checked = _FIXED[code.co_argcount - 1](function)
        checked.__code__, checked.__defaults__ = _named_as(checked.__code__, code), function.__defaults__
    return wraps(function)(checked)


def _checked(function: Callable[..., T]) -> Callable[..., T]:
    def checked(*arguments: Any, **keywords: Any) -> T:
        if next(CHECK_DUE) and needs_new_stack():
            return on_new_stack(partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)

    return checked


# The same, for one to five parameters. To pass on `*arguments` takes three times as long.
_FIXED: Final[Sequence[Callable[[Any], Any]]] = (
    lambda _f: lambda a: on_new_stack(_f, a) if next(CHECK_DUE) and needs_new_stack() else _f(a),
    lambda _f: lambda a, b: on_new_stack(_f, a, b) if next(CHECK_DUE) and needs_new_stack() else _f(a, b),
    lambda _f: (
        lambda a, b, c: on_new_stack(_f, a, b, c) if next(CHECK_DUE) and needs_new_stack() else _f(a, b, c)
    ),
    lambda _f: (
        lambda a, b, c, d: (
            on_new_stack(_f, a, b, c, d) if next(CHECK_DUE) and needs_new_stack() else _f(a, b, c, d)
        )
    ),
    lambda _f: (
        lambda a, b, c, d, e: (
            on_new_stack(_f, a, b, c, d, e) if next(CHECK_DUE) and needs_new_stack() else _f(a, b, c, d, e)
        )
    ),
)


@cache
def _named_as(wrapper: CodeType, wrapped: CodeType) -> CodeType:
    """So that keywords reach it. Python also specializes each copy for the one function that it calls."""
    return wrapper.replace(co_name="checked", co_varnames=wrapped.co_varnames[: wrapped.co_argcount])


def uninterruptible(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function under which a value is half made or locked, so no other branch may run."""
    _uninterruptible.add(function.__code__)
    return function


def is_interruptible() -> bool:
    if _stacks_below.get():  # the frames of the thread that waits for this one cannot be seen
        return False
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code not in _uninterruptible:
        frame = frame.f_back
    return frame is None


def needs_new_stack() -> bool:
    """Meter the calls since the last check, and tell whether this thread's stack is nearly full."""
    spend(_CALLS_PER_CHECK * _BYTES_PER_CALL)
    return _stack_is_over(_NEARLY_FULL)


def _stack_is_over(share: float) -> bool:
    try:
        sys._getframe(int(share * min(sys.getrecursionlimit(), _MOST_FRAMES)))
    except ValueError:
        return False
    return True


def _check_next_call() -> None:
    """Checks can keep falling on shallow side calls while the chain itself grows. This catches the chain."""
    any(CHECK_DUE)
    any(islice(CHECK_DUE, _CALLS_PER_CHECK - 1))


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
    requests: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def carry_on() -> None:
        _stacks_below.set(below + 1)
        meter.stacks[threading.get_ident()] = sys._getframe()
        call.make()
        meter.stacks.pop(threading.get_ident(), None)
        requests.put(None)

    thread = threading.Thread(target=copy_context().run, args=(carry_on,), name="ptc-stack", daemon=True)
    if is_first := meter.caller_queue is None and meter is not UNMETERED:
        meter.caller_queue = requests
    try:
        try:
            thread.start()
        except RuntimeError:
            raise _no_thread() from None
        while (request := requests.get()) is not None:
            request()
        thread.join()
    except KeyboardInterrupt:
        if meter is not UNMETERED:
            meter.stop(Stop("cancelled", "the run was interrupted"))
            thread.join()
        raise
    finally:
        if is_first:
            meter.caller_queue = None
    if _stack_is_over(_TOO_FULL):
        _check_next_call()
    return call.result()


def on_first_stack(requests: "SimpleQueue[Callable[[], None] | None]", function: Callable[[], T]) -> T:
    """Has the thread that began the run call `function`, which may use things that belong to that thread."""
    meter, call, done = current_meter(), _Call(function, ()), threading.Event()

    def request() -> None:
        call.make()
        done.set()

    requests.put(request)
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
