"""The one way from a program to a tool."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any, Final

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.meter import ENTRY, SMALL
from ptc_runtime.budget.stack import on_first_stack
from ptc_runtime.concurrency.scheduler import Mailbox, scheduler_of
from ptc_runtime.concurrency.tool_threads import Outcome, outcome_of
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.run.state import Run, current_run
from ptc_runtime.run.step import LoggedCall
from ptc_runtime.values import NATIVE, PLAIN_SCALARS, Keyword
from ptc_runtime.values.export import export
from ptc_runtime.values.keys import to_key

_NAMES: Final = frozenset({Keyword, str})
_LOG_ENTRY_BYTES: Final = 512
_LONGEST_ERROR: Final = 2000


def call_tool(name: str, arguments: dict[Any, Any], may_reuse: bool = True, trusted: bool = False) -> Any:
    """`arguments` is a Lisp map. Only a `trusted` call reaches a private tool.

    The usual call is written out in full here, because it must be quick.
    """
    run = current_run()
    meter = run.meter
    name, tool = run.tools.find(name)
    if tool.private and not trusted:
        raise private_tool(name)
    if tool.cache and may_reuse:
        return _call_or_reuse(run, name, arguments)
    if (fn := tool.fn) is None:
        message = f"the tool `{name}` is only declared: no function was given for it"
        hint = "pass one to `run`, in `tools`"
        raise Fault("unknown_tool", message, tool=name, hint=hint, blame=False)

    # A tool may change the collections that it is given, so the log has copies of its own.
    logged, count = {}, len(arguments)
    for key, item in arguments.items():
        if type(item) not in PLAIN_SCALARS or type(key) not in _NAMES or count > SMALL:
            logged = export(arguments)
            keywords = tool.keywords(export(logged))
            break
        logged[str(key)] = item
    else:
        keywords = tool.keywords(logged)

    if meter.tool_calls == meter.limits.max_tool_calls:
        raise _too_many(meter.tool_calls)
    meter.tool_calls += 1
    entry = [name, logged, None, None, 0.0]
    run.calls.append(entry)
    began = monotonic()
    if run.direct and meter.errands is None:
        try:
            result, error = fn(**keywords), None
        except Exception as raised:
            result, error = None, raised
        ended = monotonic()
        meter.waited += ended - began
        if type(result) not in NATIVE and isinstance(result, Awaitable):
            result, error = _wait(entry, began, partial(scheduler_of(meter).finish, run.scope, result))
            ended = monotonic()
    else:
        result, error = _wait(entry, began, partial(_call_elsewhere, run, fn, keywords))
        ended = monotonic()
    entry[2], entry[4] = result, ended - began

    # Unlike `spend`, this asks for no room to make the result, which exists already.
    meter.room -= _LOG_ENTRY_BYTES + count * ENTRY + estimate(result)
    if error is not None:
        entry[3] = _describe(error)
    if meter.room < 0 or ended > meter.next_check:
        meter.check(0)
    if error is not None:
        raise Fault("tool_error", f"the tool `{name}` failed: {entry[3]}", tool=name, blame=False)
    return result


def private_tool(name: str) -> Fault:
    message, hint = f"the tool `{name}` is private to the prelude", "call an export that uses it"
    return Fault("private_tool_unauthorized", message, tool=name, hint=hint, blame=False)


def _too_many(most: int) -> LimitExceeded:
    message = f"the program made more than {most} tool calls"
    hint = "make fewer calls, or raise Limits(max_tool_calls=...)"
    return LimitExceeded("tool_call_limit_exceeded", message, hint=hint)


def _describe(error: Exception) -> str:
    kind = type(error).__name__
    try:
        text = str(error)[:_LONGEST_ERROR]
    except Exception:
        return kind
    # The text of a KeyError is the key alone.
    return f"{kind}: {text}" if text and isinstance(error, KeyError) else text or kind


def _wait(entry: LoggedCall, began: float, call: Callable[[], Outcome]) -> tuple[Any, Exception | None]:
    """The outcome of a call that may be cut short, and then stays in the log with the reason as its error."""
    try:
        result, error = call()
    except Stop as stop:
        entry[3], entry[4] = stop.reason, monotonic() - began
        raise
    if error is None or isinstance(error, Exception):
        return result, error
    raise error


def _call_elsewhere(run: Run, fn: Callable[..., Any], keywords: dict[str, Any]) -> Outcome:
    meter = run.meter
    if run.direct and meter.errands is not None:
        began = monotonic()
        result, error = on_first_stack(meter.errands, partial(outcome_of, partial(fn, **keywords)))
        meter.waited += monotonic() - began
    else:
        result, error = scheduler_of(meter).call(run.scope, fn, keywords)
    return scheduler_of(meter).finish(run.scope, result) if isinstance(result, Awaitable) else (result, error)


def _call_or_reuse(run: Run, name: str, arguments: dict[Any, Any]) -> Any:
    """A branch that wants what another is fetching waits for that. Failures are not kept."""
    scheduler, key = scheduler_of(run.meter), (name, to_key(export(arguments)))
    while key in scheduler.fetching:
        scheduler.fetching[key].append(mailbox := Mailbox())
        scheduler.wait(mailbox, run.scope)
    if key not in scheduler.cached:
        scheduler.fetching[key] = []
        try:
            scheduler.cached[key] = call_tool(name, arguments, may_reuse=False, trusted=True)
        finally:
            for mailbox in scheduler.fetching.pop(key, ()):
                mailbox.put(True)
    return scheduler.cached[key]
