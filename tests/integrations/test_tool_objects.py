"""`tools=` takes the tool objects of the frameworks."""

from datetime import date

import agents
import pydantic_ai
import pytest
from langchain.tools import ToolRuntime
from langchain_core.tools import StructuredTool, ToolException, tool

import ptcc

agents.set_trace_processors([])


def weekday(day: date, offset: int = 0) -> dict:
    """The day of the week."""
    if offset < 0:
        raise ToolException("no negative offset")
    return {"number": day.isoweekday() + offset}


@pytest.mark.parametrize(
    "make",
    [
        pydantic_ai.Tool,
        lambda function: StructuredTool.from_function(function, handle_tool_error=True),
        lambda function: agents.function_tool(function, strict_mode=False),
    ],
)
def test_a_tool_object_is_described_checked_and_called(make):
    given, call = make(weekday), '(:number (tool/weekday {:day "%s" :offset %s}))'
    assert "The day of the week." in ptcc.CodeMode([given]).description
    for tools in ([given], {"weekday": given}, [ptcc.Tool(given, effect="read")]):
        assert ptcc.run('(:number (tool/weekday {:day "2026-01-05"}))', tools=tools).value == 1
    typo = ptcc.run("(tool/weekday {:offset 1})", tools=[given])
    assert not typo.ok and not typo.tool_calls
    assert ptcc.run(call % ("soon", 0), tools=[given]).fail.reason == "tool_error"
    assert "no negative offset" in ptcc.run(call % ("2026-01-05", -1), tools=[given]).fail.message


@pytest.mark.parametrize(
    "given",
    [pydantic_ai.Tool(weekday, requires_approval=True), agents.function_tool(weekday, needs_approval=True)],
)
def test_an_approval_is_kept(given):
    source = '(tool/weekday {:day "2026-01-05" :offset 1})'
    paused = ptcc.run(source, tools=[given])
    decisions = {paused.pending[0].id: True}
    assert ptcc.run(source, tools=[given], state=paused.state, decisions=decisions).value == {"number": 2}


def with_run_context(ctx: pydantic_ai.RunContext): ...
def with_runtime(runtime: ToolRuntime): ...
def with_wrapper(context: agents.RunContextWrapper): ...


@pytest.mark.parametrize(
    ("given", "instead"),
    [
        (pydantic_ai.Tool(with_run_context), "CodeModeCapability"),
        (tool(with_runtime, description="A tool."), "CodeModeMiddleware"),
        (agents.function_tool(with_wrapper), "code_mode_tool"),
        (
            agents.function_tool(weekday, tool_input_guardrails=[agents.ToolInputGuardrail(print)]),
            "code_mode_tool",
        ),
    ],
)
def test_one_that_needs_its_frameworks_run_is_refused(given, instead):
    with pytest.raises(TypeError, match=instead):
        ptcc.run("1", tools=[given])
