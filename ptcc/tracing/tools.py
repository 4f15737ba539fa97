"""A span around each call of a tool."""

from collections.abc import Awaitable, Callable
from copy import copy
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from ptc_runtime.effects.tools import Tool, Toolbox
from ptcc.tracing.spans import TraceSpan, is_observed


def traced(tools: Toolbox) -> Toolbox:
    """These tools, with a span around each call if anything is recording spans now."""
    if not is_observed():
        return tools
    return Toolbox({name: _traced(name, tool) for name, tool in tools.tools.items()})


def _traced(name: str, tool: Tool) -> Tool:
    if tool.fn is None:
        return tool
    wrapped = copy(tool)
    wrapped.fn = _in_span(name, tool.fn, takes_map=tool._binding.whole is not None)
    return wrapped


def _in_span(name: str, fn: Callable[..., Any], *, takes_map: bool) -> Callable[..., Any]:
    def call(**args: Any) -> Any:
        span = TraceSpan("tool", name, {"args": next(iter(args.values())) if takes_map else args})
        try:
            with span.current():
                result = fn(**args)
        except BaseException:
            span.end()
            raise
        if isawaitable(result):
            return _finish(span, result)
        span.set(value=result)
        span.end()
        return result

    async def call_async(**args: Any) -> Any:
        return await call(**args)

    return call_async if iscoroutinefunction(fn) else call


async def _finish(span: TraceSpan, pending: Awaitable[Any]) -> Any:
    try:
        with span.current():
            result = await pending
        span.set(value=result)
        return result
    finally:
        span.end()
