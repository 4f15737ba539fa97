"""A program as the model of an OpenAI agent: each response asks for the calls that the program waits for.

All that the program needs to go on is in that agent's history, which a `RunState` keeps and no real model
sees. A message before each round's calls has what is new in the log, and each result is JSON.
"""

import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Final

from agents import (
    AgentHooks,
    FunctionTool,
    Model,
    ModelResponse,
    RunHooks,
    ToolGuardrailFunctionOutput,
    ToolOutputFileContent,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolOutputImage,
    Usage,
)
from agents.tool import (
    ToolOriginType,
    get_function_tool_origin,
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from ptc_runtime.effects.log import digest
from ptcc.integrations.conversation import KEY, Conversation, OpenProgram, ProgramReply
from ptcc.integrations.wrapping import ModeSettings, ToolSpec, as_data, parsed

_FILE_FIELDS: Final = {"image": ToolOutputImage.model_fields, "file": ToolOutputFileContent.model_fields}
_FILE_CONTENT: Final = {"image_url", "file_data", "file_url", "file_id"}


@dataclass
class Evaluation:
    """One invocation of `lisp_eval`."""

    conversation: Conversation
    agent: Any
    """The one whose model wrote the program."""
    results: dict[str, Any] = field(default_factory=dict)
    """By call, for hooks: the result before it became JSON."""
    failed: set[str] = field(default_factory=set)
    reply: ProgramReply | None = None


EVALUATION: Final = ContextVar[Evaluation]("ptc_evaluation")


def spec_of(tool: FunctionTool) -> ToolSpec:
    only_reads = bool(tool.mcp_annotations and tool.mcp_annotations.read_only_hint)
    # A strict schema requires even the parameters that have defaults.
    schema, properties = tool.params_json_schema, tool.params_json_schema.get("properties", {})
    required = [name for name in schema.get("required", ()) if "default" not in properties.get(name, ())]
    return ToolSpec(
        tool.name, tool.description, schema | {"required": required}, tool.output_json_schema, only_reads
    )


def giving_json(tool: FunctionTool) -> FunctionTool:
    """A copy whose output is its outcome as JSON. The SDK would give `str(result)`, or an error's text."""
    origin = get_function_tool_origin(tool)
    is_mcp = origin is not None and origin.type == ToolOriginType.MCP

    def noting_failure(describe: Any) -> Any:
        def noted(context: Any, error: Exception) -> Any:
            EVALUATION.get().failed.add(context.tool_call_id)
            return describe(context, error)

        return describe and noted

    def encode(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        """Only a guardrail can replace an output after the tool's own guardrails have seen it."""
        evaluation, call_id, result = EVALUATION.get(), data.context.tool_call_id, data.output
        evaluation.results[call_id] = result
        value = parsed(result) if is_mcp and isinstance(result, str) else as_data(result)
        outcome = ["failed", str(result)] if call_id in evaluation.failed else ["done", value]
        return ToolGuardrailFunctionOutput.reject_content(json.dumps({KEY: outcome}))

    tool = copy(tool)
    tool.tool_output_guardrails = [*(tool.tool_output_guardrails or ()), ToolOutputGuardrail(encode)]
    if tool.timeout_seconds is not None:
        tool.timeout_error_function = noting_failure(
            tool.timeout_error_function or (lambda _, error: str(error))
        )
    on_failure = noting_failure(resolve_function_tool_failure_error_function(tool))
    return set_function_tool_failure_error_function(tool, on_failure)


class ForwardingHooks(AgentHooks[Any]):
    """Shows a program's calls to the user's hooks as those of the user's agent."""

    def __init__(self, hooks: RunHooks[Any] | None) -> None:
        self._hooks = hooks

    def _all(self, agent: Any) -> list[Any]:
        return [hooks for hooks in (self._hooks, agent and agent.hooks) if hooks is not None]

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        for hooks in self._all(outer := EVALUATION.get().agent):
            await hooks.on_tool_start(context, outer, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        result = EVALUATION.get().results.pop(context.tool_call_id, result)
        for hooks in self._all(outer := EVALUATION.get().agent):
            await hooks.on_tool_end(context, outer, tool, result)


class ProgramModel(Model):
    def __init__(self, settings: ModeSettings) -> None:
        self._settings = settings

    async def get_response(
        self, system_instructions: Any, input: Any, model_settings: Any, tools: Any, *_: Any, **__: Any
    ) -> ModelResponse:
        evaluation = EVALUATION.get()
        assert evaluation.conversation.program is not None
        if evaluation.conversation.program.state is None and (resumed := _resumed(input)) is not None:
            evaluation.conversation = resumed
        conversation, program = evaluation.conversation, evaluation.conversation.program
        assert program is not None
        earlier, attached = program.state, len(program.attachments)
        _record_outputs(input, program)
        evaluation.reply = await conversation.aadvance(self._settings.mode(map(spec_of, tools)))
        if evaluation.reply is not None:
            return ModelResponse([_message(evaluation.reply.text, KEY)], Usage(), None)
        assert program.state is not None
        note = conversation.to_data()
        if earlier is not None:
            log = dict(program.state["log"].items() - earlier["log"].items())
            note = {"log": log, "calls": program.calls, "attachments": program.attachments[attached:]}
        calls = [
            ResponseFunctionToolCall(type="function_call", call_id=id, name=name, arguments=json.dumps(args))
            for id, name, args in program.handed
        ]
        return ModelResponse([_message(json.dumps(note), f"{calls[0].call_id}_log"), *calls], Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise TypeError("the SDK streams an agent that is a tool only if it has `on_stream`")


def _message(text: str, message_id: str) -> ResponseOutputMessage:
    content = ResponseOutputText(type="output_text", text=text, annotations=[])
    return ResponseOutputMessage(
        id=message_id, type="message", role="assistant", status="completed", content=[content]
    )


def _resumed(history: list[Any]) -> Conversation | None:
    notes = [json.loads(item["content"][0]["text"]) for item in history if item.get("role") == "assistant"]
    if not notes:
        return None
    program = (conversation := Conversation.from_data(notes[0])).program
    assert program is not None and program.state is not None
    for note in notes[1:]:
        program.state["log"] |= note["log"]
        program.calls, program.attachments = note["calls"], program.attachments + note["attachments"]
    program.state["checksum"] = digest(program.state["log"])
    return conversation


def _record_outputs(history: list[Any], program: OpenProgram) -> None:
    outputs = {
        item["call_id"]: item["output"] for item in history if item.get("type") == "function_call_output"
    }
    for call in program.handed:
        match parsed(output := str(outputs.get(call.id, ""))):
            case {"ptcc": ["done", result]}:
                program.record(call.id, "done", _value(result, program))
            case {"ptcc": ["failed", message]}:
                program.record(call.id, "failed", message)
            case _:  # from a person or a guardrail
                program.record(call.id, "rejected", output)


def _value(result: Any, program: OpenProgram) -> Any:
    """Images and files go to the model, and the program gets the rest."""
    match result:
        case {"type": "image" | "file" as kind} if result.keys() & _FILE_CONTENT:
            return program.attach(result) if result.keys() <= _FILE_FIELDS[kind].keys() else result
        case {"type": "text", "text": str(text), **rest} if not rest:
            return parsed(text)
        case list():
            return [_value(item, program) for item in result]
    return result
