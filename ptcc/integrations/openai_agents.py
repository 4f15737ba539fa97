"""Code mode for the OpenAI Agents SDK.

`lisp_eval` is an agent used as a tool, and that agent's model is the program. So the SDK makes every call,
and carries a pause in its `RunState`.
"""

import asyncio
import sys
from collections.abc import MutableMapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Final
from weakref import WeakValueDictionary

from pydantic import BaseModel, TypeAdapter, ValidationError

from ptc_runtime import Limits
from ptcc.extras import needs_extra
from ptcc.integrations.conversation import BUSY, KEY, Conversation, OpenProgram
from ptcc.integrations.handles import RecentDefinitions, latest_definitions, with_handle
from ptcc.integrations.wrapping import LISP_EVAL, ModeSettings

with needs_extra("openai-agents", "code_mode_tool"):
    from agents import (
        Agent,
        FunctionTool,
        RunContextWrapper,
        RunHooks,
        ToolOutputFileContent,
        ToolOutputImage,
        ToolOutputText,
    )
    from agents.tool_context import ToolContext

    from ptcc.integrations.openai_program import (
        EVALUATION,
        Evaluation,
        ForwardingHooks,
        ProgramModel,
        giving_json,
        spec_of,
    )

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

_FILE: Final = TypeAdapter[Any](ToolOutputImage | ToolOutputFileContent)


class LispEvalArguments(BaseModel):
    program: str


def code_mode_tool(
    tools: Sequence[FunctionTool],
    *,
    limits: Limits | None = None,
    prelude: "Preludes | None" = None,
    hooks: RunHooks[Any] | None = None,
    definitions: MutableMapping[str, str] | None = None,
) -> FunctionTool:
    """One tool, `lisp_eval`, whose programs call `tools`. `hooks` see those calls, as do the agent's own.

    `definitions` holds what programs define from one run to the next. By default this process holds it.
    """
    settings, inner = ModeSettings(limits, prelude), list(map(_checked, tools))
    kept = RecentDefinitions() if definitions is None else definitions
    agent = Agent[Any](
        LISP_EVAL,
        model=ProgramModel(settings),
        tools=[*map(giving_json, inner)],
        hooks=ForwardingHooks(hooks),
    )
    tool = agent.as_tool(
        LISP_EVAL,
        settings.mode(map(spec_of, inner)).description,
        is_enabled=_make_room,
        max_turns=sys.maxsize,
        failure_error_function=None,
        parameters=LispEvalArguments,
        input_builder=lambda _: LISP_EVAL,
    )
    run_agent, locks = tool.on_invoke_tool, WeakValueDictionary[int, asyncio.Lock]()

    async def evaluate(context: ToolContext[Any], arguments: str) -> Any:
        try:
            source = LispEvalArguments.model_validate_json(arguments).program
        except ValidationError:
            return 'The arguments must be a JSON object whose "program" is a string.'
        room = {} if context.tool_input is None else context.tool_input
        async with locks.setdefault(id(room), asyncio.Lock()):  # those of one reply run in order
            data = room.get(KEY) or latest_definitions(context.turn_input, kept)
            conversation = Conversation.from_data(data)
            program = conversation.program = conversation.program or OpenProgram(context.tool_call_id, source)
            if program.id != context.tool_call_id:
                return BUSY
            EVALUATION.set(evaluation := Evaluation(conversation, context.agent))
            try:
                output = await run_agent(_for_inner_run(context), arguments)
            finally:
                conversation = evaluation.conversation
                # The inner agent's history has the rest of a program that waits.
                waiting = conversation.program and OpenProgram(program.id, source)
                room[KEY] = replace(conversation, program=waiting).to_data()
        if (reply := evaluation.reply) is None:
            return output
        text = reply.text if reply.change is None else with_handle(reply.text, conversation, kept)
        files = list(map(_FILE.validate_python, reply.attachments))
        return [ToolOutputText(text=text), *files] if files else text

    tool.on_invoke_tool = evaluate
    return tool


def _checked(tool: FunctionTool) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"code_mode_tool takes function tools, not {type(tool).__name__}: use @function_tool")
    if tool.defer_loading or tool.qualified_name != tool.name:
        raise ValueError(f"the tool `{tool.name}` is found by tool search: give it to the agent itself")
    return tool


def _make_room(context: RunContextWrapper[Any], agent: Any) -> bool:
    """`is_enabled` gets the run's own context, whose `tool_input` is saved in a `RunState` and never sent.

    Each turn has a copy, so a state that was taken earlier stays as it was.
    """
    # `context_override` drops it from a resumed run. The definitions of earlier runs may then be out of date.
    is_resumed = context.usage.requests > 0 and not context.turn_input
    first = Conversation().to_data() if is_resumed else None
    context.tool_input = {KEY: first, **(context.tool_input or {})}
    return True


def _for_inner_run(context: ToolContext[Any]) -> ToolContext[Any]:
    """Without the settings that would replace the program with a model, or take it for one."""
    inner = copy(context)
    inner.run_config = context.run_config and replace(
        context.run_config,
        model=None,
        input_guardrails=None,
        output_guardrails=None,
        call_model_input_filter=None,
    )
    return inner
