"""What an agent adds around its tools: spans, a cache that spans turns, and a hook before each call."""

from collections.abc import Awaitable, Callable
from copy import copy
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from ptc_runtime.effects.tools import Tool, Toolbox
from ptc_runtime.values.export import export
from ptc_runtime.values.keys import to_key
from ptcc.tracing import traced


def instrumented(tools: Toolbox, cache: dict[Any, Any], before: Callable[[], None] | None) -> Toolbox:
    named = traced(tools).tools
    return Toolbox({name: _instrumented(name, tool, cache, before) for name, tool in named.items()})


def _instrumented(name: str, tool: Tool, cache: dict[Any, Any], before: Callable[[], None] | None) -> Tool:
    if (fn := tool.fn) is None or not (tool.cache or before):
        return tool

    def call(**keywords: Any) -> Any:
        if before is not None:
            before()
        if not tool.cache:
            return fn(**keywords)
        if (key := (name, to_key(export(keywords)))) in cache:
            return cache[key]
        result = fn(**keywords)
        return _kept(result, cache, key) if isawaitable(result) else cache.setdefault(key, result)

    async def call_async(**keywords: Any) -> Any:
        result = call(**keywords)
        return await result if isawaitable(result) else result

    wrapped = copy(tool)
    wrapped.fn = call_async if iscoroutinefunction(fn) else call
    return wrapped


async def _kept(pending: Awaitable[Any], cache: dict[Any, Any], key: Any) -> Any:
    return cache.setdefault(key, await pending)
