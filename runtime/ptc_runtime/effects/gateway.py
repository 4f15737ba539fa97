"""The one way from a program to a tool: arguments, limits, hooks, and then the function."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any, Final, cast

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.meter import ENTRY, SMALL
from ptc_runtime.concurrency.scheduler import BRANCH, scheduler_of
from ptc_runtime.effects.hooks import Caller, Hook, Invocation, LoggedCall, ToolCache
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.values import NATIVE, PLAIN_SCALARS, Keyword
from ptc_runtime.values.adopt import received
from ptc_runtime.values.export import cache_key, for_tool

_current_caller: Final = cast(Callable[[], Caller], BRANCH.get)
_NAMES: Final = frozenset({Keyword, str})
_LOG_ENTRY_BYTES: Final = 512
_LONGEST_ERROR: Final = 2000


def call_tool(name: str, arguments: dict[Any, Any], trusted: bool = False, cache: Hook | None = None) -> Any:
    """`arguments` is a Lisp map. Only a `trusted` call reaches a private tool.

    The usual call is written out in full here, because it must be quick.
    """
    caller = _current_caller()
    meter, gateway = caller.meter, caller.gateway
    name, tool = caller.tools.find(name)
    if tool.private and not trusted:
        raise private_tool(name)
    if tool.cache and cache is None:
        return _call_or_reuse(caller, name, arguments)
    if (fn := tool.fn) is None:
        message = f"the tool `{name}` is only declared: no function was given for it"
        hint = "pass one to `run`, in `tools`"
        raise Fault("unknown_tool", message, tool=name, hint=hint, blame=False)

    # A tool may change the collections that it is given, so the log has copies of its own.
    logged: dict[Any, Any] = {}
    count = len(arguments)
    for key, item in arguments.items():
        if type(item) not in PLAIN_SCALARS or type(key) not in _NAMES or count > SMALL:
            logged, keywords = for_tool(arguments, tool._received, tool.keywords)
            break
        logged[str(key)] = item
    else:
        keywords = tool.keywords(logged)

    if gateway.count == meter.limits.max_tool_calls:
        raise _too_many(gateway.count)
    gateway.count += 1
    entry = [name, logged, None, None, 0.0]
    caller.calls.append(entry)
    began = monotonic()
    if caller.direct and meter.caller_queue is None and not (gateway.hooks or tool._hooks or cache):
        try:
            result, error = fn(**keywords), None
        except Exception as raised:
            result, error = None, raised
        ended = monotonic()
        meter.waited += ended - began
        if type(result) not in NATIVE and isinstance(result, Awaitable):
            call = Invocation(caller, name, tool, logged, keywords)
            result, error = _outcome(entry, began, partial(call.settle, result, None))
            ended = monotonic()
    else:
        call = Invocation(caller, name, tool, logged, keywords)
        hooks = [*([cache] if cache else []), *gateway.hooks, *tool._hooks]
        result, error = _outcome(entry, began, partial(call.through, hooks, tool._unhooked or fn))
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
    return result if type(result) in PLAIN_SCALARS else received(result)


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


def _outcome(entry: LoggedCall, began: float, call: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """A call that is cut short stays in the log, with the reason as its error."""
    try:
        return call(), None
    except Stop as stop:
        entry[3], entry[4] = stop.reason, monotonic() - began
        raise
    except Exception as error:
        return None, error


def _call_or_reuse(caller: Caller, name: str, arguments: dict[Any, Any]) -> Any:
    """A branch that wants what another is fetching waits for that. Only a run's first use is listed."""
    gateway, key = caller.gateway, (name, cache_key(arguments))
    cache = gateway.cache = gateway.cache or ToolCache({})
    with scheduler_of(caller.meter).exclusive(key, caller.scope):
        if key not in cache.used:
            call_tool(name, arguments, trusted=True, cache=partial(cache.hook, key))
            cache.used.add(key)
        return cache.results[key]
