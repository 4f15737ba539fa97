"""A tool call on its way through the gateway, as hooks see it.

A hook runs in the host, on the thread of the branch that calls, whether the run is inline, async or isolated.
It gives the result, usually that of `proceed()`. What it raises is the tool's failure, unless it is a `Stop`.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from functools import partial
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.budget.meter import Meter
from ptc_runtime.budget.stack import on_first_stack
from ptc_runtime.concurrency.scheduler import Branch, Mailbox, Scope, scheduler_of
from ptc_runtime.concurrency.tool_threads import outcome_of
from ptc_runtime.effects.approvals import suspends
from ptc_runtime.effects.codec import from_stored
from ptc_runtime.effects.log import SHARED, digest
from ptc_runtime.errors import Stop
from ptc_runtime.locks import cached_property

if TYPE_CHECKING:
    from random import Random

    from ptc_runtime.effects.log import Effect
    from ptc_runtime.effects.read_ahead import Read
    from ptc_runtime.effects.tools import Tool, Toolbox
    from ptc_runtime.values.sharing import Origin

Hook = Callable[["Invocation", Callable[[], Any]], Any]

LoggedCall = list[Any]
"""The fields of a `ToolCall`, which is too slow to make on every call, filled in as it ends. Then its path,
its number and its effect, and last "args" and "result" for each that is not there."""

_LONGEST_ERROR: Final = 2000
_MOST_HOLDS: Final = 32
"""Deeper in a recursion, work is logged as part of the work around it."""


class Escalation(Exception):
    """Raised by a tool that is an agent, for a `Stop` that is to end the calling branch too."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


def describe_error(error: Exception) -> str:
    kind = type(error).__name__
    try:
        text = str(error)[:_LONGEST_ERROR]
    except Exception:
        return kind
    # The text of a KeyError is the key alone.
    return f"{kind}: {text}" if text and isinstance(error, KeyError) else text or kind


class ToolCache:
    """The successes of tools with `cache=True`. `results` may outlast the run."""

    def __init__(self, results: MutableMapping[Any, Any]) -> None:
        self.results = results
        self.used: dict[Any, Any] = {}
        """Those that this run has asked for, which count toward its memory."""

    def hook(self, key: Any, _: "Invocation", proceed: Callable[[], Any]) -> Any:
        return self.results[key] if key in self.results else self.results.setdefault(key, proceed())


class Gateway:
    """What the calls of one run share. Most runs change none of it, so the defaults are the class's."""

    has_hooks = False
    log_hooks: tuple[Hook, ...] = ()
    hooks: tuple[Hook, ...] = ()
    cache: ToolCache | None = None
    replay: Any = None
    """The run's `Replay`, if it has one."""
    exceptions: Mapping[str, Exception] = {}
    """The latest of each tool."""
    patience = 0.0005
    """The seconds that a read must take for others to be made beside it."""
    seconds_lost, idle_items = 0.0, 0
    """What looking ahead has cost beyond its reads, and how many items it has seen since the last wait."""
    has_overrun = False
    """Whether looking ahead has ever run out of its own time."""

    def is_live(self, is_cached: bool) -> bool:
        """Whether the log will certainly not answer a call. A cached one has no fixed place there."""
        if (replay := self.replay) is None:
            return True
        is_behind = replay.unreplayed or replay.has_deferred or replay.is_final
        return not (is_behind or (is_cached and replay.log.loaded))

    def calls_left(self, meter: Meter) -> float:
        return inf if (most := meter.limits.max_tool_calls) is None else most - meter.tool_calls

    @cached_property
    def reads_under_way(self) -> dict[Mailbox, Scope | None]:
        """The sync reads that are being made ahead. Each mailbox hears when its read ends."""
        return {}

    @cached_property
    def evaluations(self) -> dict[str, int]:
        """How often each task or cached call has begun."""
        return {}

    @cached_property
    def suspended(self) -> dict[str, Stop]:
        """The tasks and cached calls that wait, or were rejected."""
        return {}

    @cached_property
    def large_calls(self) -> list[LoggedCall]:
        """Those whose arguments and results are worth letting go of."""
        return []


@dataclass(slots=True)
class Caller(Branch):
    """A branch of a run, as the gateway sees it."""

    gateway: Gateway
    tools: "Toolbox"
    calls: list[LoggedCall]
    direct: bool
    """Whether a sync tool may be called on the caller's thread, where nothing can cut the wait short."""
    _: KW_ONLY
    path: str = ""
    """With `count`, its place in the effect log."""
    count: int = 0
    random: "Random | None" = None
    origins: int = 0
    """How many lazy sequences and memoized functions it has made."""
    holds: tuple[str, ...] = ()
    """The paths that it, or a branch that it is part of, is alone in."""
    ahead: "deque[Read] | None" = None
    """Its next calls, if they have been made already."""

    def new_origin(self) -> "Origin":
        self.origins += 1
        return self.path, self.origins

    def shares(self, origin: "Origin") -> bool:
        is_parallel = self.scope is not None and origin[0] != self.path
        return is_parallel and bool(self.tools.tools) and len(self.holds) < _MOST_HOLDS

    def before_changing_shared(self) -> None:
        """For state that another branch made, such as a transducer's. A speculative branch ends here."""

    @contextmanager
    def filling(self, origin: "Origin", is_filled: Callable[[], bool], part: str = "") -> Iterator[bool]:
        """For the next item of a lazy sequence, or a memoized call. False if another branch has made it."""
        path = f"{SHARED}{digest(origin, part)[:16]}:"
        with self._claim(path):
            is_needed = not is_filled()
            with self._logged_under(path) if is_needed else nullcontext():
                yield is_needed

    @contextmanager
    def alone_in(self, path: str) -> Iterator[None]:
        """For work that any branch may do for all. It is logged under `path`, whichever of them does it."""
        with self._claim(path), self._logged_under(path):
            yield

    def _claim(self, path: str) -> AbstractContextManager[None]:
        if self.scope is None:
            return nullcontext()
        return scheduler_of(self.meter).claim(path, self.scope, self.holds)

    @contextmanager
    def _logged_under(self, path: str) -> Iterator[None]:
        gateway, before = self.gateway, (self.path, self.count, self.random, self.origins, self.holds)
        if (earlier := gateway.suspended.get(path)) is not None:
            raise Stop(earlier.reason, earlier.message, **earlier.details)
        number = gateway.evaluations[path] = gateway.evaluations.get(path, 0) + 1
        self.path, self.count, self.random, self.holds = f"{path}{number}/", 0, None, (*self.holds, path)
        self.origins = 0
        try:
            yield
        except Stop as stop:
            if suspends(stop):
                gateway.suspended[path] = stop
            raise
        finally:
            self.path, self.count, self.random, self.origins, self.holds = before


@dataclass(slots=True)
class Invocation:
    caller: Caller
    name: str
    tool: "Tool"
    args: dict[str, Any]
    """As the program gave them."""
    keywords: dict[str, Any]
    """As the function gets them."""
    position: str
    key: str = ""
    approved: bool = False
    has_begun: bool = False
    read: "Read | None" = None
    """If it is made ahead of the program, or was."""

    @property
    def target(self) -> "Tool":
        """The tool whose declarations count."""
        return self.tool._target(self.args)

    @property
    def effect(self) -> "Effect":
        return self.target._effect

    @property
    def shown(self) -> dict[str, Any]:
        """The arguments for a person or for `approve`, named and converted as the function takes them."""
        return self.tool._shown(self.args, self.keywords)

    def needs_approval(self, stored_args: Any) -> bool:
        if not callable(approve := self.target.approve):
            return approve
        try:
            return bool(self.wait_for(partial(approve, self.tool._defaults() | from_stored(stored_args)), {}))
        except Stop:
            raise
        except Exception as error:
            raise RuntimeError(f"it was not called, as `approve` failed: {describe_error(error)}") from error

    def through(self, hooks: Sequence[Hook], function: Callable[..., Any]) -> Any:
        if hooks:
            return hooks[0](self, partial(self.through, hooks[1:], function))
        if not self.caller.direct:
            scheduler_of(self.caller.meter).check(self.caller.scope)
        self.has_begun, token = True, INVOCATION.set(self)
        try:
            return self.wait_for(function, self.keywords, self.target._writes)
        finally:
            INVOCATION.reset(token)

    def wait_for(self, function: Callable[..., Any], keywords: dict[str, Any], writes: bool = False) -> Any:
        """Calls a function of the host's, sync or async, off the program's clock."""
        meter = self.caller.meter
        if self.caller.direct:
            began, call = monotonic(), partial(outcome_of, partial(function, **keywords))
            result, error = call() if meter.caller_queue is None else on_first_stack(meter.caller_queue, call)
            meter.waited += monotonic() - began
        else:
            result, error = scheduler_of(meter).call(self.caller.scope, function, keywords, writes)
        return self.settle(result, error, writes)

    def settle(self, result: Any, error: BaseException | None, writes: bool = False) -> Any:
        """Awaits `result` if it is awaitable, and raises what the function did."""
        if isinstance(result, Awaitable):
            result, error = scheduler_of(self.caller.meter).finish(self.caller.scope, result, writes)
        if isinstance(error, Escalation):
            raise error.stop
        if isinstance(error, Stop):  # of some other run, which does not end this one
            raise RuntimeError(error.message) from error
        if error is not None:
            raise error
        return result


INVOCATION: Final = ContextVar[Invocation | None]("ptc_invocation", default=None)
