"""A tool call on its way through the gateway, as hooks see it.

A hook runs in the host, on the thread of the branch that calls, whether the run is inline, async or isolated.
It gives the result, usually that of `proceed()`. What it raises is the tool's failure, unless it is a `Stop`.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from ptc_runtime.budget.stack import on_first_stack
from ptc_runtime.concurrency.scheduler import Branch, scheduler_of
from ptc_runtime.concurrency.tool_threads import outcome_of
from ptc_runtime.errors import Stop

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Tool, Toolbox

Hook = Callable[["Invocation", Callable[[], Any]], Any]

LoggedCall = list[Any]
"""The fields of a `ToolCall`, which is too slow to make on every call. They are filled in as it ends."""


class ToolCache:
    """The successes of tools with `cache=True`. `results` may outlast the run."""

    def __init__(self, results: dict[Any, Any]) -> None:
        self.results, self.used = results, set[Any]()

    def hook(self, key: Any, _: "Invocation", proceed: Callable[[], Any]) -> Any:
        return self.results[key] if key in self.results else self.results.setdefault(key, proceed())


class Gateway:
    """What the calls of one run share. Most runs change none of it, so the defaults are the class's."""

    count = 0
    hooks: tuple[Hook, ...] = ()
    cache: ToolCache | None = None


@dataclass(slots=True)
class Caller(Branch):
    """A branch of a run, as the gateway sees it."""

    gateway: Gateway
    tools: "Toolbox"
    calls: list[LoggedCall]
    direct: bool
    """Whether a sync tool may be called on the caller's thread, where nothing can cut the wait short."""


@dataclass(slots=True)
class Invocation:
    caller: Caller
    name: str
    tool: "Tool"
    args: dict[str, Any]
    """As the program gave them."""
    keywords: dict[str, Any]
    """As the function gets them."""

    def through(self, hooks: Sequence[Hook], function: Callable[..., Any]) -> Any:
        if not hooks:
            return self.wait_for(function, self.keywords)
        return hooks[0](self, partial(self.through, hooks[1:], function))

    def wait_for(self, function: Callable[..., Any], keywords: dict[str, Any]) -> Any:
        """Calls a function of the host's, sync or async, off the program's clock."""
        meter = self.caller.meter
        if self.caller.direct:
            began, call = monotonic(), partial(outcome_of, partial(function, **keywords))
            result, error = call() if meter.caller_queue is None else on_first_stack(meter.caller_queue, call)
            meter.waited += monotonic() - began
        else:
            result, error = scheduler_of(meter).call(self.caller.scope, function, keywords)
        return self.settle(result, error)

    def settle(self, result: Any, error: BaseException | None) -> Any:
        """Awaits `result` if it is awaitable, and raises what the function did."""
        if isinstance(result, Awaitable):
            result, error = scheduler_of(self.caller.meter).finish(self.caller.scope, result)
        if isinstance(error, Stop):  # of some other run, which does not end this one
            raise RuntimeError(error.message) from error
        if error is not None:
            raise error
        return result
