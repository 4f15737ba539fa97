"""The one way from a program to a tool."""

from time import monotonic
from typing import Any

from ptc_runtime.errors import Fault, LimitExceeded
from ptc_runtime.export import export
from ptc_runtime.meter import spend
from ptc_runtime.state import current_run

_LOG_ENTRY_BYTES = 512


def call_tool(name: str, arguments: dict[Any, Any]) -> Any:
    """`arguments` is a Lisp map."""
    run = current_run()
    name, tool = run.tools.find(name)
    most = run.meter.limits.max_tool_calls
    if most is not None and len(run.calls) >= most:
        hint = "make fewer calls, or raise Limits(max_tool_calls=...)"
        raise LimitExceeded(
            "tool_call_limit_exceeded", f"the program made more than {most} tool calls", hint=hint
        )
    spend(_LOG_ENTRY_BYTES)
    plain = export(arguments)
    keywords = tool.keywords(plain)
    began = monotonic()
    try:
        result = tool.fn(**keywords)
    except Exception as error:
        run.calls.append((name, plain, None, str(error), monotonic() - began))
        raise Fault("tool_error", f"the tool `{name}` failed: {error}", tool=name, blame=False) from None
    finally:
        run.meter.deadline += monotonic() - began
    run.calls.append((name, plain, result, None, monotonic() - began))
    return result
