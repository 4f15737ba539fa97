"""Code mode for the OpenAI Agents SDK.

`lisp_eval` is an agent used as a tool, and that agent's model is the program: each response asks for the
calls that it waits for. So the SDK makes every call, and carries a pause in its `RunState`.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, MutableMapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from json import dumps
from typing import TYPE_CHECKING, Any, Final
from weakref import WeakValueDictionary

from pydantic import BaseModel, TypeAdapter, ValidationError

from ptc_runtime import Limits
from ptcc.extras import needs_extra
from ptcc.integrations.conversation import BUSY, KEY, Conversation, OpenProgram, ProgramReply
from ptcc.integrations.handles import RecentDefinitions, latest_definitions, with_handle
from ptcc.integrations.wrapping import LISP_EVAL, ModeSettings, ToolSpec, as_data, parsed

with needs_extra("openai-agents", "code_mode_tool"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        Model,
        ModelResponse,
        RunContextWrapper,
        RunHooks,
        ToolGuardrailFunctionOutput,
        ToolOutputFileContent,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
        ToolOutputImage,
        ToolOutputText,
        Usage,
    )
    from agents.tool import (
        ToolOriginType,
        get_function_tool_origin,
        resolve_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.tool_context import ToolContext
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

_FILE: Final = TypeAdapter[Any](ToolOutputImage | ToolOutputFileContent)
_LOST: Final = (
    "The program could not go on, since the run's state no longer has its log. Its calls are not undone."
)


class LispEvalArguments(BaseModel):
    program: str


@dataclass
class _Evaluation:
    """One invocation of `lisp_eval`."""

    conversation: Conversation
    program: OpenProgram
    agent: Any
    """The one whose model wrote the program."""
    results: dict[str, Any] = field(default_factory=dict)
    """By call: what the tool itself returned."""
    failed: set[str] = field(default_factory=set)
    reply: ProgramReply | None = None


_EVALUATION: Final = ContextVar[_Evaluation]("ptc_evaluation")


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
    settings, inner = ModeSettings(limits, prelude), list(map(_observed, tools))
    kept = RecentDefinitions() if definitions is None else definitions
    agent = Agent[Any](LISP_EVAL, model=_ProgramModel(settings), tools=[*inner], hooks=_ResultHooks())
    tool = agent.as_tool(
        LISP_EVAL,
        settings.mode(map(_spec, inner)).description,
        is_enabled=_make_room,
        max_turns=sys.maxsize,
        hooks=hooks,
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
            conversation = Conversation.from_data(
                room.get(KEY) or latest_definitions(context.turn_input, kept)
            )
            program = conversation.program = conversation.program or OpenProgram(context.tool_call_id, source)
            if program.id != context.tool_call_id:
                return BUSY
            _EVALUATION.set(evaluation := _Evaluation(conversation, program, context.agent))
            try:
                output = await run_agent(_for_inner_run(context), arguments)
            finally:
                room[KEY] = conversation.to_data()
        if (reply := evaluation.reply) is None:
            return output
        text = reply.text if reply.change is None else with_handle(reply.text, conversation, kept)
        files = list(map(_FILE.validate_python, reply.attachments))
        return [ToolOutputText(text=text), *files] if files else text

    tool.on_invoke_tool = evaluate
    return tool


def _make_room(context: RunContextWrapper[Any], agent: Any) -> bool:
    """`is_enabled` gets the run's own context, whose `tool_input` is saved in a `RunState` and never sent.

    Each turn has a copy, so a state that was taken earlier stays as it was.
    """
    context.tool_input = dict(context.tool_input or {})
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


def _spec(tool: FunctionTool) -> ToolSpec:
    only_reads = bool(tool.mcp_annotations and tool.mcp_annotations.read_only_hint)
    # A strict schema requires even the parameters that have defaults.
    schema, properties = tool.params_json_schema, tool.params_json_schema.get("properties", {})
    required = [name for name in schema.get("required", ()) if "default" not in properties.get(name, ())]
    return ToolSpec(
        tool.name, tool.description, schema | {"required": required}, tool.output_json_schema, only_reads
    )


def _observed(tool: FunctionTool) -> FunctionTool:
    """A copy that tells a result from the text that the SDK sends in its place, which is a failure."""
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"code_mode_tool takes function tools, not {type(tool).__name__}: use @function_tool")
    if tool.defer_loading or tool.qualified_name != tool.name:
        raise ValueError(f"the tool `{tool.name}` is found by tool search: give it to the agent itself")

    def noting_failure(describe: Any) -> Any:
        def noted(context: Any, error: Exception) -> Any:
            _EVALUATION.get().failed.add(context.tool_call_id)
            return describe(context, error)

        return describe and noted

    def note_result(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        _EVALUATION.get().results[data.context.tool_call_id] = data.output
        return ToolGuardrailFunctionOutput.allow()

    tool = copy(tool)
    tool.tool_output_guardrails = [ToolOutputGuardrail(note_result), *(tool.tool_output_guardrails or ())]
    if tool.timeout_seconds is not None:
        tool.timeout_error_function = noting_failure(
            tool.timeout_error_function or (lambda _, error: str(error))
        )
    on_failure = noting_failure(resolve_function_tool_failure_error_function(tool))
    return set_function_tool_failure_error_function(tool, on_failure)


class _ResultHooks(AgentHooks[Any]):
    """A model is sent `str(result)`, so the program's results are taken from here."""

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        if (outer := _EVALUATION.get().agent) is not None and outer.hooks is not None:
            await outer.hooks.on_tool_start(context, outer, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        evaluation, call_id = _EVALUATION.get(), context.tool_call_id
        if evaluation.results.pop(call_id) is result and call_id not in evaluation.failed:
            origin = get_function_tool_origin(tool)
            is_json = isinstance(result, str) and origin is not None and origin.type == ToolOriginType.MCP
            value = parsed(result) if is_json else _value(result, evaluation.program)
            evaluation.program.record(call_id, "done", value)
        else:
            evaluation.program.record(call_id, "failed", str(result))
        if (outer := evaluation.agent) is not None and outer.hooks is not None:
            await outer.hooks.on_tool_end(context, outer, tool, result)


def _value(result: Any, program: OpenProgram) -> Any:
    """Images and files go to the model, and the program gets the rest. An MCP tool gives blocks as dicts."""
    match result:
        case ToolOutputImage() | ToolOutputFileContent():
            return program.attach(result.model_dump())
        case {"type": "image" | "file"} if result.keys() & {"image_url", "file_data", "file_url", "file_id"}:
            fields = (
                ToolOutputImage.model_fields
                if result["type"] == "image"
                else ToolOutputFileContent.model_fields
            )
            return program.attach(dict(result)) if result.keys() <= fields.keys() else as_data(result)
        case ToolOutputText(text=text):
            return text
        case {"type": "text", "text": str(text), **rest} if not rest:
            return parsed(text)
        case list() | tuple():
            return [_value(item, program) for item in result]
    return as_data(result)


class _ProgramModel(Model):
    def __init__(self, settings: ModeSettings) -> None:
        self._settings = settings

    async def get_response(
        self, system_instructions: Any, input: Any, model_settings: Any, tools: Any, *_: Any, **__: Any
    ) -> ModelResponse:
        evaluation = _EVALUATION.get()
        program = evaluation.program
        outputs = {
            item["call_id"]: item["output"] for item in input if item.get("type") == "function_call_output"
        }
        if outputs and program.state is None:  # to begin again would repeat its calls
            evaluation.conversation.program, evaluation.reply = None, ProgramReply(_LOST, "failed", [], None)
        else:
            for call in program.handed:
                if call.id not in program.outcomes:  # a person or a guardrail kept it from the tool
                    program.record(call.id, "rejected", str(outputs.get(call.id, "")))
            evaluation.reply = await evaluation.conversation.aadvance(self._settings.mode(map(_spec, tools)))
        if evaluation.reply is None:
            calls = [
                ResponseFunctionToolCall(
                    type="function_call", call_id=call.id, name=call.name, arguments=dumps(call.args)
                )
                for call in program.handed
            ]
            return ModelResponse([*calls], Usage(), None)
        text = ResponseOutputText(type="output_text", text=evaluation.reply.text, annotations=[])
        message = ResponseOutputMessage(
            id=KEY, type="message", role="assistant", status="completed", content=[text]
        )
        return ModelResponse([message], Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise TypeError("the SDK streams an agent that is a tool only if it has `on_stream`")
