"""The one way from a program to a tool: arguments, limits, the log, approval, hooks, the function."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any, Final, cast

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.meter import ENTRY, SMALL
from ptc_runtime.budget.written_size import require_writable
from ptc_runtime.concurrency.scheduler import BRANCH, scheduler_of
from ptc_runtime.effects.approvals import Pause, suspends
from ptc_runtime.effects.arguments import cache_path
from ptc_runtime.effects.hooks import Caller, Hook, Invocation, LoggedCall, ToolCache, describe_error
from ptc_runtime.effects.read_ahead import SpeculativeGateway, claim
from ptc_runtime.effects.replay import replay_of
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.values import NATIVE, PLAIN_SCALARS, Keyword, Opaque
from ptc_runtime.values.adopt import ADOPTED, received
from ptc_runtime.values.export import cache_key, for_tool
from ptc_runtime.values.keys import from_key

_current_caller: Final = cast(Callable[[], Caller], BRANCH.get)
_adopted: Final = ADOPTED.get
_NAMES: Final = frozenset({Keyword, str})
_LOG_ENTRY_BYTES: Final = 512
_LARGE_BYTES: Final = 2048
_LARGE_COPIES: Final = 2 * _LARGE_BYTES
_FEW_ARGUMENTS: Final = 8


class Omitted(Opaque):
    """In `step.tool_calls`, for a result that was let go of so that the program had room."""

    __slots__ = ()
    kind = "omitted"


OMITTED: Final = Omitted()


def call_tool(name: str, arguments: dict[Any, Any], trusted: bool = False, cache: Hook | None = None) -> Any:
    """`arguments` is a Lisp map. Only a `trusted` call reaches a private tool.

    The usual call is written out in full here, because it must be quick.
    """
    caller = _current_caller()
    meter, gateway = caller.meter, caller.gateway
    name, tool = caller.tools._found.get(name) or caller.tools.find(name)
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
    binding, count, size = tool._binding, len(arguments), 0
    is_bound = count == binding.full
    for key in arguments:
        if (
            (kind := type(item := arguments[key])) not in PLAIN_SCALARS
            or type(key) not in _NAMES
            or (count > _FEW_ARGUMENTS and (count > SMALL or meter.has_huge_scalars))
        ):
            room = meter.room
            logged, keywords = for_tool(arguments, tool._received, tool.keywords)
            size = estimate(logged)
            # What the copies spent shows a large part that the sample missed. A census may have added room.
            if size > _LARGE_BYTES or meter.has_huge_scalars or not 0 <= room - meter.room <= _LARGE_COPIES:
                require_writable(logged, f"the arguments of `{name}`")
            break
        keyword, kinds = binding.as_given.get(key) or (str(key), ())
        logged[keyword] = item
        is_bound = is_bound and kind in kinds
    else:
        keywords = logged if is_bound else tool.keywords(logged)

    if meter.tool_calls == meter.limits.max_tool_calls:
        raise _too_many(meter.tool_calls)
    meter.tool_calls += 1
    caller.count = number = caller.count + 1
    entry = [name, logged, None, None, 0.0, caller.path, number, tool._effect]
    caller.calls.append(entry)
    began = monotonic()
    if caller.direct and not (
        meter.caller_queue or gateway.has_hooks or tool._hooks or cache or caller.ahead
    ):
        try:
            result, error = fn(**keywords), None
        except Exception as raised:
            result, error = None, raised
        ended = monotonic()
        meter.waited += ended - began
        if error is not None or (type(result) not in NATIVE and isinstance(result, Awaitable)):
            call = Invocation(caller, name, tool, logged, keywords, f"{caller.path}{number}")
            result, error = _outcome(call, entry, began, partial(call.settle, result, error))
            ended = monotonic()
    else:
        call = Invocation(caller, name, tool, logged, keywords, f"{caller.path}{number}")
        answering = [hook for hook in (cache, claim if caller.ahead else None) if hook is not None]
        hooks = [*gateway.log_hooks, *answering, *gateway.hooks, *tool._hooks]
        if caller.scope is not None and call.target.max_parallel is not None:
            hooks.insert(hooks.index(claim) + 1 if caller.ahead else 0, _in_turn)  # a claim needs no turn
        result, error = _outcome(call, entry, began, partial(call.through, hooks, tool._unhooked or fn))
        ended = monotonic()
        began -= 0 if call.read is None else call.read.seconds
    entry[2], entry[4] = result, ended - began

    # Unlike `spend`, this asks for no room to make the result, which exists already.
    size += estimate(result)
    meter.room -= _LOG_ENTRY_BYTES + count * ENTRY + size
    if size > _LARGE_BYTES:
        gateway.large_calls.append(entry)
        meter.give_way = partial(_let_go, gateway.large_calls)
    if error is not None:
        entry[3], gateway.exceptions = describe_error(error), {**gateway.exceptions, name: error}
    if meter.room < 0 or (ended > meter.next_check and not caller.holds):
        meter.check(0)
    if error is not None:
        raise Fault("tool_error", f"the tool `{name}` failed: {entry[3]}", tool=name, blame=False)
    return result if type(result) in NATIVE and not _adopted() else received(result)


def private_tool(name: str) -> Fault:
    message, hint = f"the tool `{name}` is private to the prelude", "call an export that uses it"
    return Fault("private_tool_unauthorized", message, tool=name, hint=hint, blame=False)


def _too_many(most: int) -> LimitExceeded:
    message = f"the program made more than {most} tool calls"
    hint = "make fewer calls, or raise Limits(max_tool_calls=...)"
    return LimitExceeded("tool_call_limit_exceeded", message, hint=hint)


def _outcome(
    call: Invocation, entry: LoggedCall, began: float, perform: Callable[[], Any]
) -> tuple[Any, Exception | None]:
    """A call that is cut short stays listed, with the reason as its error. One that waits was not made."""
    try:
        try:
            return perform(), None
        except Pause as pause:
            raise replay_of(call.caller.gateway).paused(call, pause) from None
    except Stop as stop:
        if suspends(stop) or stop.reason == "replay_diverged":
            call.caller.calls.pop()
            call.caller.meter.tool_calls -= 1
        entry[3], entry[4] = stop.reason, monotonic() - began
        entry.append("result")
        raise
    except Exception as error:
        return None, error


def _in_turn(call: Invocation, proceed: Callable[[], Any]) -> Any:
    """The hook for `max_parallel`."""
    caller, target = call.caller, call.target
    with scheduler_of(caller.meter).claim(
        f"tool:{target._name}", caller.scope, most=target.max_parallel or 1
    ):
        return proceed()


def _let_go(calls: list[LoggedCall]) -> bool:
    """Frees what only the list of calls may hold. False if there was nothing."""
    for entry in calls:
        if estimate(entry[1]) > _LARGE_BYTES:
            entry[1] = dict.fromkeys(entry[1], OMITTED)
            entry.append("args")
        if estimate(entry[2]) > _LARGE_BYTES:
            entry[2] = OMITTED
            entry.append("result")
    freed = bool(calls)
    calls.clear()
    return freed


def _call_or_reuse(caller: Caller, name: str, arguments: dict[Any, Any]) -> Any:
    """A branch that wants what another is fetching waits for that. Only a run's first use is listed."""
    gateway, key = caller.gateway, (name, cache_key(arguments))
    cache = gateway.cache = gateway.cache or ToolCache({})
    caller.count += 1
    if key not in cache.used:
        with caller.alone_in(cache_path(name, from_key(key[1]), caller.meter.limits)):
            if key not in cache.used:
                result = call_tool(name, arguments, trusted=True, cache=partial(cache.hook, key))
                cache.results.setdefault(key, result)  # the log may have given it
                if not cache.used and type(gateway) is not SpeculativeGateway:
                    caller.meter.roots += (cache.used,)
                cache.used[key] = cache.results[key]
    return cache.results[key]
