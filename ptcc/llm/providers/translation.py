"""Our requests in pydantic-ai's terms, and its responses in ours."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Final

from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_jsonable_python

from ptcc.llm.errors import LLMError
from ptcc.llm.messages import LLMRequest, LLMResponse, LLMToolCall, Message, StopReason
from ptcc.llm.providers.names import renamed, tool_name, with_plain_properties

_STOP_REASONS: Final[dict[str | None, StopReason]] = {"length": "length", "content_filter": "refused"}
_OF_TEXT: Final = ("content", "id", "provider_name", "provider_details")
_OF_THINKING: Final = (*_OF_TEXT, "signature")
_REASONING_FIELDS: Final = ("reasoning", "reasoning_content")
"""The ids that pydantic-ai gives to reasoning which came in a field of a chat message."""


def tools(request: LLMRequest, *, for_claude: bool) -> tuple[list[ToolDefinition], dict[str, str]]:
    """With the name that stands in for each property whose own the provider would refuse."""
    stand_ins: dict[str, str] = {}
    definitions = list(map(_tool, request.tools))
    for each in definitions if for_claude else ():
        each.parameters_json_schema = with_plain_properties(each.parameters_json_schema, stand_ins)
    return definitions, stand_ins


def parameters(
    request: LLMRequest, tools: list[ToolDefinition], *, enforces_schemas: bool
) -> ModelRequestParameters:
    """A schema that the provider cannot enforce as it stands is put in the instructions instead."""
    instructions = [request.system] if request.system else []
    translated = ModelRequestParameters(function_tools=tools)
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
    name = tool_name(tool["name"])
    return ToolDefinition(
        name=name, description=tool.get("description"), parameters_json_schema=schema, strict=False
    )


def history(messages: list[Message], stand_ins: dict[str, str]) -> list[ai.ModelMessage]:
    """Neighbours that are not the assistant's go in one request, as results of parallel calls must."""
    translated: list[ai.ModelMessage] = []
    for message in messages:
        if message.get("role") == "assistant":
            parts = list(_response_parts(message, stand_ins))
            # pydantic-ai sends an item's id only to the provider that the whole response is from.
            origin = next(filter(None, (part.provider_name for part in parts)), None)
            translated.append(ai.ModelResponse(parts=parts, provider_name=origin))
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
                tool_name(message["name"]), content, tool_call_id=message["tool_call_id"]
            )
        case role:
            raise LLMError(
                "bad_request", f"a message's role must be user, assistant, system or tool, not {role!r}"
            )


def _response_parts(message: Message, stand_ins: dict[str, str]) -> Iterator[ai.ModelResponsePart]:
    content = _content(message)
    text = [ai.TextPart(content)] if content.strip() else []
    for call in message.get("tool_calls") or []:
        kept = call.get("provider_data") or {}
        yield from (ai.ThinkingPart(**part) for part in kept.get("thinking", ()))
        as_given = [ai.TextPart(**part) for part in kept.get("text", ())]
        yield from as_given if as_given and _answer(as_given) == content else text
        text = []
        args = renamed(call["args"], stand_ins)
        yield ai.ToolCallPart(tool_name(call["name"]), args, tool_call_id=call["id"], **kept.get("call", {}))
    yield from text


def _content(message: Message) -> str:
    if not isinstance(content := message.get("content") or "", str):
        raise LLMError("bad_request", f"a message's content must be a string, not {type(content).__name__}")
    return _encodable(content)


def _encodable(text: str) -> str:
    """JSON data can hold a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def is_commentary(part: ai.TextPart) -> bool:
    """What OpenAI's models say about their work as they go."""
    return (part.provider_details or {}).get("phase") == "commentary"


def _answer(parts: Iterable[ai.ModelResponsePart]) -> str:
    return "".join(
        part.content for part in parts if isinstance(part, ai.TextPart) and not is_commentary(part)
    )


def response(reply: ai.ModelResponse, request: LLMRequest) -> LLMResponse:
    names = {tool_name(tool["name"]): tool["name"] for tool in request.tools}
    calls = [_call(*each, names) for each in zip(reply.tool_calls, _to_send_back(reply), strict=True)]
    return LLMResponse(
        content=_answer(reply.parts),
        tool_calls=calls,
        input_tokens=reply.usage.input_tokens,
        output_tokens=reply.usage.output_tokens,
        cached_tokens=reply.usage.cache_read_tokens,
        stop_reason=_STOP_REASONS.get(reply.finish_reason, "tool_calls" if calls else "stop"),
    )


def _to_send_back(reply: ai.ModelResponse) -> list[dict[str, Any]]:
    """What led up to each call. Providers refuse the result of a call that comes back without it."""
    kept: list[dict[str, Any]] = []
    thinking, text = [], []
    for part in reply.parts:
        if isinstance(part, ai.TextPart) and part.id:
            text.append(_fields(part, _OF_TEXT))
        elif isinstance(part, ai.ThinkingPart):
            if part.signature or part.provider_details or part.id in _REASONING_FIELDS:
                thinking.append(_fields(part, _OF_THINKING))
        elif isinstance(part, ai.ToolCallPart):
            own = _fields(part, _OF_TEXT[1:]) if part.id or part.provider_details else {}
            kept.append({"thinking": thinking, "call": own})
            thinking = []
    if kept:
        kept[0]["text"] = text
        kept[-1]["thinking"] += thinking
    return [{name: data for name, data in each.items() if data} for each in kept]


def _fields(part: ai.ModelResponsePart, names: tuple[str, ...]) -> dict[str, Any]:
    """As JSON's values, since the effect log and callers store them."""
    return {name: to_jsonable_python(getattr(part, name), bytes_mode="base64") for name in names}


def _call(part: ai.ToolCallPart, kept: dict[str, Any], names: dict[str, str]) -> LLMToolCall:
    try:
        args, error = part.args_as_dict(raise_if_invalid=True), None
    except (ValueError, AssertionError):
        args, error = {}, f"the arguments are not a JSON object: {str(part.args)[:200]}"
    return LLMToolCall(
        names.get(part.tool_name, part.tool_name), args, part.tool_call_id, error, kept or None
    )
