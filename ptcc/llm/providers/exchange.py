"""One request to a provider, and its reply."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelHTTPError, ModelRequestRejectedError, ModelSchemaTooComplexError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from ptcc.llm.catalog import COMPATIBLE, Endpoint
from ptcc.llm.errors import LLMError
from ptcc.llm.functions import Emit
from ptcc.llm.messages import LLMRequest, LLMResponse
from ptcc.llm.providers import translation
from ptcc.llm.providers.clients import CLIENTS, http_client
from ptcc.llm.providers.failures import explain
from ptcc.llm.providers.names import renamed
from ptcc.llm.providers.pricing import cost_of
from ptcc.llm.providers.think_tags import drop_opening_thought, keeping_tags


class Exchange:
    """It has its own HTTP client: a client is tied to an event loop, and each sync run has a new loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = http_client(endpoint)
        self._model = CLIENTS[endpoint.provider](endpoint, self._http)

    async def ask(self, request: LLMRequest, settings: dict[str, Any], emit: Emit | None) -> LLMResponse:
        try:
            async with self._http, asyncio.timeout(self._endpoint.timeout):
                reply = await reply_of(self._model, request, self._settings(settings), emit)
        except LLMError:
            raise
        except Exception as error:
            failure = explain(error, self._endpoint)
        else:
            cost = cost_of(reply, self._endpoint.model, by_url_alone=self._endpoint.provider == COMPATIBLE)
            return replace(translation.response(self._finished(reply), request), cost=cost)
        # Raised out here it has no context: the SDK's exception may quote the key.
        raise failure

    def _finished(self, reply: ai.ModelResponse) -> ai.ModelResponse:
        reason = (reply.provider_details or {}).get("finish_reason")
        if reply.finish_reason == "error":
            raise LLMError(
                "server_error", f"`{self._endpoint}` stopped during its reply: {reason or 'error'}"
            )
        if reply.finish_reason is None and reason is None:
            raise LLMError(
                "connection", f"the connection to `{self._endpoint}` closed before the reply ended"
            )
        return reply

    def _settings(self, given: dict[str, Any]) -> dict[str, Any]:
        settings = dict(given)
        if self._endpoint.provider != "bedrock":  # whose client is made without retries
            settings["max_retries"] = 0
        return settings


async def reply_of(
    model: Model, request: LLMRequest, settings: dict[str, Any], emit: Emit | None
) -> ai.ModelResponse:
    if request.tools and request.tool_choice != "auto":
        settings = settings | {"tool_choice": request.tool_choice}
    for_claude = model.system == "anthropic" or "claude" in model.model_name.lower()
    tools, stand_ins = translation.tools(request, for_claude=for_claude)
    messages = translation.history(request.messages, stand_ins)
    parameters = translation.parameters(request, tools, enforces_schemas=_enforces_schemas(model))
    if parameters.output_mode == "native":
        try:
            return await _send(model, messages, parameters, settings, emit)
        except Exception as error:
            if not _may_be_past_limits(error):
                raise
        parameters = translation.parameters(request, tools, enforces_schemas=False)
    reply = await _send(model, messages, parameters, settings, emit)
    own_names = {stand_in: name for name, stand_in in stand_ins.items()}
    for call in reply.tool_calls if own_names else ():
        with suppress(ValueError, AssertionError):  # unreadable arguments are reported with the call
            call.args = renamed(call.args_as_dict(raise_if_invalid=True), own_names)
    return reply


def _enforces_schemas(model: Model) -> bool:
    """A `FallbackModel` has no profile of its own."""
    if isinstance(model, WrapperModel):
        return _enforces_schemas(model.wrapped)
    if isinstance(model, FallbackModel):
        return all(map(_enforces_schemas, model.models))
    return model.profile.get("supports_json_schema_output", False)


def _may_be_past_limits(error: Exception) -> bool:
    """pydantic-ai refuses a schema past the documented limits unsent, and the provider one past others."""
    if isinstance(error, ExceptionGroup):
        return any(map(_may_be_past_limits, error.exceptions))
    unsent = isinstance(error, ModelRequestRejectedError) and not isinstance(error, ModelHTTPError)
    return unsent or isinstance(error, ModelSchemaTooComplexError)


async def _send(
    model: Model,
    messages: list[ai.ModelMessage],
    parameters: ModelRequestParameters,
    settings: dict[str, Any],
    emit: Emit | None,
) -> ai.ModelResponse:
    options: dict[str, Any] = {
        "model_settings": cast(ModelSettings, settings),
        "model_request_parameters": parameters,
        "instrument": False,
    }
    if emit is None:
        tags: list[tuple[str, str]] = []
        reply = await model_request(keeping_tags(model, tags), messages, **options)
        drop_opening_thought(reply, tags)
        return reply
    commentary = set()
    async with model_request_stream(model, messages, **options) as stream:
        async for event in stream:
            match event:
                case ai.PartStartEvent(part=ai.TextPart() as part) if translation.is_commentary(part):
                    commentary.add(event.index)
                case ai.PartStartEvent(part=ai.TextPart(content=chunk)):
                    await emit(chunk)
                case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=chunk)):
                    if event.index not in commentary:
                        await emit(chunk)
        return stream.get()
