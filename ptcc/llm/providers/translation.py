"""Our requests in pydantic-ai's terms, and its responses in ours."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, Final

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from ptcc.llm.errors import LLMError
from ptcc.llm.messages import LLMRequest, LLMResponse, LLMToolCall, Message, StopReason

_PORTABLE_NAME: Final = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_STOP_REASONS: Final[dict[str | None, StopReason]] = {"length": "length", "content_filter": "refused"}


def parameters(request: LLMRequest, *, enforces_schemas: bool) -> ModelRequestParameters:
    """A schema that the provider cannot enforce as it stands is put in the instructions instead."""
    instructions = [request.system] if request.system else []
    translated = ModelRequestParameters(function_tools=[_tool(tool) for tool in request.tools])
    if (schema := request.schema) is not None:
        if enforces_schemas and not request.tools and schema.get("type") == "object" and _is_closed(schema):
            translated.output_mode = "native"
            translated.output_object = OutputObjectDefinition(schema, name="answer")
        elif (written := json.dumps(schema)) not in request.system:
            instructions.append(f"Your final reply is JSON that fits this schema:\n{written}")
    translated.instruction_parts = [ai.InstructionPart(content=_encodable(text)) for text in instructions]
    return translated


def _is_closed(schema: Any) -> bool:
    """Providers take an object without properties for an empty one, and refuse a value without a type."""
    if not isinstance(schema, dict):
        return False
    if "anyOf" in schema:
        return all(map(_is_closed, schema["anyOf"]))
    kinds = schema.get("type", [])
    if "object" in kinds:
        properties = schema.get("properties")
        return (
            bool(properties)
            and not schema.get("additionalProperties")
            and all(map(_is_closed, schema["properties"].values()))
        )
    return _is_closed(schema.get("items")) if "array" in kinds else bool(kinds)


def _tool(tool: dict[str, Any]) -> ToolDefinition:
    schema = tool.get("parameters") or {"type": "object", "properties": {}}
    name = _portable(tool["name"])
    return ToolDefinition(
        name=name, description=tool.get("description"), parameters_json_schema=schema, strict=False
    )


def _portable(name: str) -> str:
    """A name that every provider takes. Lisp's may hold `?`, `!`, `.` or `/`."""
    if _PORTABLE_NAME.fullmatch(name):
        return name
    digest = sha256(_encodable(name).encode()).hexdigest()[:6]
    return f"t_{re.sub('[^A-Za-z0-9_-]', '_', name)[:54]}_{digest}"


def history(messages: list[Message]) -> list[ai.ModelMessage]:
    """Neighbours that are not the assistant's go in one request, as results of parallel calls must."""
    translated: list[ai.ModelMessage] = []
    for message in messages:
        if message.get("role") == "assistant":
            translated.append(ai.ModelResponse(parts=list(_response_parts(message))))
        elif translated and isinstance(last := translated[-1], ai.ModelRequest):
            last.parts = [*last.parts, _request_part(message)]
        else:
            translated.append(ai.ModelRequest(parts=[_request_part(message)]))
    return translated


def _request_part(message: Message) -> ai.ModelRequestPart:
    content = _content(message)
    match message.get("role"):
        case "user":
            return ai.UserPromptPart(content)
        case "system":
            return ai.SystemPromptPart(content)
        case "tool":
            return ai.ToolReturnPart(
                _portable(message["name"]), content, tool_call_id=message["tool_call_id"]
            )
        case role:
            raise LLMError(
                "bad_request", f"a message's role must be user, assistant, system or tool, not {role!r}"
            )


def _response_parts(message: Message) -> Iterator[ai.ModelResponsePart]:
    calls = message.get("tool_calls") or []
    for call in calls:
        yield from (ai.ThinkingPart(**part) for part in call.get("provider_data", {}).get("thinking", ()))
    if (content := _content(message)).strip():
        yield ai.TextPart(content)
    for call in calls:
        own = call.get("provider_data", {}).get("call", {})
        yield ai.ToolCallPart(_portable(call["name"]), call["args"], tool_call_id=call["id"], **own)


def _content(message: Message) -> str:
    if not isinstance(content := message.get("content") or "", str):
        raise LLMError("bad_request", f"a message's content must be a string, not {type(content).__name__}")
    return _encodable(content)


def _encodable(text: str) -> str:
    """JSON data can hold a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def response(reply: ai.ModelResponse, request: LLMRequest) -> LLMResponse:
    names = {_portable(tool["name"]): tool["name"] for tool in request.tools}
    thinking = [
        {
            name: getattr(part, name)
            for name in ("content", "id", "signature", "provider_name", "provider_details")
        }
        for part in reply.parts
        if isinstance(part, ai.ThinkingPart) and part.signature
    ]
    calls = [_call(part, names, [] if at else thinking) for at, part in enumerate(reply.tool_calls)]
    return LLMResponse(
        content="".join(part.content for part in reply.parts if isinstance(part, ai.TextPart)),
        tool_calls=calls,
        input_tokens=reply.usage.input_tokens,
        output_tokens=reply.usage.output_tokens,
        cached_tokens=reply.usage.cache_read_tokens,
        stop_reason=_STOP_REASONS.get(reply.finish_reason, "tool_calls" if calls else "stop"),
    )


def _call(part: ai.ToolCallPart, names: dict[str, str], thinking: list[dict[str, Any]]) -> LLMToolCall:
    """Providers refuse the result of a call that comes back without its signed reasoning."""
    kept: dict[str, Any] = {"thinking": thinking} if thinking else {}
    if part.provider_details:
        kept["call"] = {"provider_name": part.provider_name, "provider_details": part.provider_details}
    try:
        args, error = part.args_as_dict(raise_if_invalid=True), None
    except (ValueError, AssertionError):
        args, error = {}, f"the arguments are not a JSON object: {str(part.args)[:200]}"
    return LLMToolCall(
        names.get(part.tool_name, part.tool_name), args, part.tool_call_id, error, kept or None
    )
