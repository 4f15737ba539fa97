"""A span around each call of a tool."""

from collections.abc import Callable
from typing import Any

from ptc_runtime.effects.hooks import Hook, Invocation
from ptcc.tracing.spans import is_observed, tool_span


def tracing_hooks() -> tuple[Hook, ...]:
    """None unless something is recording spans now."""
    return (_in_span,) if is_observed() else ()


def _in_span(call: Invocation, proceed: Callable[[], Any]) -> Any:
    takes_map = call.tool._binding.whole is not None
    with tool_span(call.name, next(iter(call.keywords.values())) if takes_map else call.keywords) as span:
        span.set(value=(result := proceed()))
    return result
