"""The tool objects of agent frameworks, recognised without importing them.

One that needs its framework's run, for a context or a guardrail, is refused rather than called without it.
"""

import json
import sys
from collections.abc import Callable
from copy import copy
from typing import Any, Final, NamedTuple


class ForeignTool(NamedTuple):
    call: Callable[..., Any]
    parameters: dict[str, Any]
    description: str | None
    needs_approval: bool = False


def is_foreign(given: Any) -> bool:
    return _reader_for(given) is not None


def foreign_tool(given: Any) -> ForeignTool | None:
    if (read := _reader_for(given)) is None:
        return None
    found = read(given)
    found.call.__name__ = given.name
    return found


def _reader_for(given: Any) -> Callable[[Any], ForeignTool] | None:
    for kind in type(given).__mro__:
        if (read := _READERS.get((kind.__module__, kind.__name__))) is not None:
            return read
    return None


def _refuse(tool: Any, instead: str, **needs: Any) -> None:
    if needed := [name for name, is_needed in needs.items() if is_needed]:
        raise TypeError(
            f"the tool `{tool.name}` works only in its framework's run, because of its {', '.join(needed)}: "
            f"use ptcc.integrations.{instead}"
        )


def _pydantic_ai(tool: Any) -> ForeignTool:
    import asyncio

    instead, schema = "pydantic_ai.CodeModeCapability", tool.function_schema
    _refuse(tool, instead, context=tool.takes_ctx, prepare=tool.prepare, args_validator=tool.args_validator)

    async def call(args: dict[str, Any]) -> Any:
        result = await asyncio.wait_for(
            schema.call(schema.validator.validate_python(args), None), tool.timeout
        )
        return result.return_value if isinstance(result, sys.modules["pydantic_ai"].ToolReturn) else result

    return ForeignTool(call, schema.json_schema, tool.description, tool.requires_approval)


def _langchain(tool: Any) -> ForeignTool:
    schema, has_injected = tool.tool_call_schema, False
    if not isinstance(schema, dict):
        has_injected = tool.get_input_schema().model_fields.keys() > schema.model_fields.keys()
        schema = schema.model_json_schema()
    _refuse(tool, "langchain.CodeModeMiddleware", injection=has_injected)
    # With these, the text of an error would pass for a result.
    tool = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})

    async def call(args: dict[str, Any]) -> Any:
        return await tool.ainvoke(dict(args))

    return ForeignTool(call, schema, tool.description)


def _openai_agents(tool: Any) -> ForeignTool:
    from inspect import signature

    function = getattr(tool, "__wrapped__", None)
    parameters = signature(function).parameters.values() if function else ()
    _refuse(
        tool,
        "openai_agents.code_mode_tool",
        context=any(name in str(each.annotation) for each in parameters for name in _OPENAI_CONTEXTS),
        guardrails=tool.tool_input_guardrails or tool.tool_output_guardrails,
        is_enabled=tool.is_enabled is not True,
    )
    sdk, contexts = sys.modules["agents.tool"], sys.modules["agents.tool_context"]
    # Otherwise the text of an error would pass for a result.
    tool = sdk.set_function_tool_failure_error_function(copy(tool), None)
    tool.timeout_behavior = "raise_exception"

    async def call(args: dict[str, Any]) -> Any:
        from pydantic_core import to_jsonable_python

        text = json.dumps(to_jsonable_python(args))
        context = contexts.ToolContext(None, tool_name=tool.name, tool_call_id=tool.name, tool_arguments=text)
        return await sdk.invoke_function_tool(function_tool=tool, context=context, arguments=text)

    return ForeignTool(call, tool.params_json_schema, tool.description, tool.needs_approval is not False)


_OPENAI_CONTEXTS: Final = ("RunContextWrapper", "ToolContext")
_READERS: Final = {
    ("pydantic_ai.tools", "Tool"): _pydantic_ai,
    ("langchain_core.tools.base", "BaseTool"): _langchain,
    ("agents.tool", "FunctionTool"): _openai_agents,
}
