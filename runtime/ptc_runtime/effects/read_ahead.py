"""Reads that are made before the program asks for them, and kept until it does.

Such a read passes the run's hooks when it is made. It is listed, logged and cached only when the program
claims it, so all of those are as in a run that overlaps nothing.
"""

from collections import ChainMap
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, Final, NoReturn

from ptc_runtime.budget.census import estimate
from ptc_runtime.concurrency.scheduler import (
    BRANCH,
    WRITE_GRACE_SECONDS,
    Mailbox,
    Scope,
    cancellation,
    is_cancelled,
    scheduler_of,
)
from ptc_runtime.effects.approvals import WAITING, Pause
from ptc_runtime.effects.hooks import Caller, Gateway, Invocation, ToolCache
from ptc_runtime.effects.replay import Readings
from ptc_runtime.errors import LimitExceeded, Stop
from ptc_runtime.values.export import cache_key
from ptc_runtime.values.foreign.iterators import is_one_shot

BARRIER: Final = "barrier"
"""Ends a speculative branch at a call after which no read may be made yet."""
_BYTES_PER_READ: Final = 512
_SECONDS_PER_READ: Final = 0.005
"""The most that a read adds to the time allowed for speculating, which pays for its threads."""


def out_of_turn() -> Stop:
    """Ends a speculative branch at what only the program may do. Later branches go on."""
    return Stop(WAITING, "this cannot be done ahead of the program")


@dataclass(slots=True)
class Read:
    key: tuple[str, Any]
    """The tool's name and the arguments, as the cache has them."""
    result: Any = None
    error: Exception | None = None
    seconds: float = 0.0
    request: int | None = None
    """In a worker process: the number under which the host keeps it."""

    def outcome(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.result


def claim(call: Invocation, proceed: Callable[[], Any]) -> Any:
    """The hook of a branch that has reads made for it."""
    reads = call.caller.ahead
    assert reads is not None
    if (read := reads.popleft()).key != (call.name, cache_key(call.args)):
        reads.clear()
        return proceed()
    call.read = read
    is_remote = read.request is not None and not isinstance(read.error, LimitExceeded)
    if is_remote and type(call.caller.gateway) is not SpeculativeGateway:
        return proceed()  # the host has it, and lists and logs it
    call.has_begun = True
    return read.outcome()


class Reader:
    """Makes the reads of one batch, for a caller that waits meanwhile."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.count = self.size = 0
        """Of the reads that have been begun, and the bytes of their results."""
        self.seconds = self.longest = 0.0
        """Spent in the tools: in all, and in one call."""
        self.is_refused = False
        """Whether a read could not be made yet, which says nothing of its tool's speed."""
        self._cached: dict[tuple[str, Any], Read] = {}

    def read(self, call: Invocation) -> Read:
        key = call.name, cache_key(call.args)
        if key in self._cached:
            return self._cached[key]
        if not self.caller.gateway.is_live(call.tool.cache):
            self.is_refused = True
            raise out_of_turn()
        self.count += 1
        # The tool and the hooks see the real run, at a place that no other call has.
        caller = replace(self.caller, scope=call.caller.scope, direct=False, path=call.caller.path)
        caller.count, read = call.caller.count, Read(key)
        token, began = BRANCH.set(caller), monotonic()
        try:
            read.result = replace(call, caller=caller, read=read).through(
                caller.gateway.hooks, _watched(call, caller.gateway, read)
            )
        except Exception as error:
            if isinstance(error, Stop) and error.reason == "cancelled":
                raise
            read.error = error
            self.is_refused |= isinstance(error, Stop) and error.reason == WAITING  # by a worker's host
        finally:
            BRANCH.reset(token)
        read.seconds = read.seconds or monotonic() - began
        self.seconds, self.longest = self.seconds + read.seconds, max(self.longest, read.seconds)
        caller.meter.allowed += min(read.seconds, _SECONDS_PER_READ)
        self.size += (size := _BYTES_PER_READ + estimate(read.result))
        if self.size - size > caller.meter.limits.max_memory:
            raise out_of_turn()  # there is no room to keep it, so the program makes it again
        if call.tool.cache and read.error is None:
            self._cached[key] = read
        return read


class _NoReadings(Readings):
    def reading(self, key: str, read: Callable[[], int]) -> NoReturn:
        raise out_of_turn()

    def note_reading(self, key: str, value: int) -> None:
        pass


class SpeculativeGateway(Gateway):
    """That of one speculative branch. It lets through only reads that may overlap, and keeps them."""

    has_hooks = True
    replay = _NoReadings({})

    def __init__(self, reader: Reader, parent: Gateway, scope: Scope, is_wanted: Callable[[], bool]) -> None:
        self.reader, self._scope, self._is_wanted = reader, scope, is_wanted
        self.reads: list[Read] = []
        self.hooks, self.large_calls = (self._read,), parent.large_calls
        if parent.cache is not None:
            self.cache = ToolCache(ChainMap({}, parent.cache.results))

    def _read(self, call: Invocation, _: Callable[[], Any]) -> Any:
        if call.effect != "read":
            raise Stop(BARRIER, f"`{call.name}` may write")
        # In a `pmap`, which has a scope of its own, the order of the calls is left to chance.
        if not (call.tool._overlaps and call.caller.scope is self._scope and self._is_wanted()):
            raise out_of_turn()
        self.reads.append(read := self.reader.read(call))
        if isinstance(read.error, Pause):
            raise Stop(BARRIER, f"`{call.name}` has paused the run")
        if is_one_shot(type(read.result)):
            raise out_of_turn()
        return read.outcome()


def _watched(call: Invocation, gateway: Gateway, read: Read) -> Callable[..., Any]:
    """A sync tool goes on when its branch is cancelled, so the gateway must know when it ends."""
    from inspect import iscoroutinefunction

    function, under_way, scope = call.tool.fn, gateway.reads_under_way, call.caller.scope
    assert function is not None

    def watched(**keywords: Any) -> Any:
        under_way[ended := Mailbox()] = scope
        try:
            if is_cancelled(scope):
                raise cancellation()
            began = monotonic()
            if not isinstance(result := function(**keywords), Awaitable):
                read.seconds = monotonic() - began  # here, since the branch also waits for its turn
            return result
        finally:
            under_way.pop(ended, None)
            ended.put(True)

    return function if iscoroutinefunction(function) else watched


def abandon(caller: Caller, scope: Scope) -> None:
    """Cancels reads that the program will not ask for. No write overtakes one that has begun."""
    scheduler_of(caller.meter).cancel(scope)
    if _after_abandoned not in (gateway := caller.gateway).hooks:
        gateway.hooks, gateway.has_hooks = (_after_abandoned, *gateway.hooks), True


def _after_abandoned(call: Invocation, proceed: Callable[[], Any]) -> Any:
    """A hook, which also keeps a tool within its `max_parallel`. It gives up on a read that hangs."""
    caller, end = call.caller, monotonic() + WRITE_GRACE_SECONDS
    under_way = caller.gateway.reads_under_way
    if under_way and (call.effect != "read" or call.target.max_parallel is not None):
        scheduler = scheduler_of(caller.meter)
        with scheduler.claim("abandoned reads", caller.scope):  # a mailbox is for one branch at a time
            for ended in [ended for ended, scope in under_way.copy().items() if is_cancelled(scope)]:
                seconds = min(max(end - monotonic(), 0), caller.meter.wall_time_left())
                scheduler.sleep(ended, caller.scope, seconds)
                scheduler.check(caller.scope)
                under_way.pop(ended, None)
    return proceed()
