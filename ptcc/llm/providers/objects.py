"""A request to a model object that the caller made with pydantic-ai."""

from dataclasses import replace

from pydantic_ai.models import Model

from ptcc.llm.catalog import Endpoint
from ptcc.llm.errors import LLMError
from ptcc.llm.functions import Emit
from ptcc.llm.messages import LLMRequest, LLMResponse
from ptcc.llm.providers import translation
from ptcc.llm.providers.exchange import reply_of
from ptcc.llm.providers.failures import explain
from ptcc.llm.providers.pricing import cost_of
from ptcc.tracing.spans import note_model


async def ask(model: Model, request: LLMRequest, emit: Emit | None) -> LLMResponse:
    """Its own settings, timeouts and retries apply."""
    note_model(model.system, model.model_name)
    # Each sync run has a new event loop. This is how pydantic-ai's own agents get a client for it, since
    # `async with model` would close the client under the caller's other requests.
    if (refresh := getattr(model, "_refresh_http_client", None)) is not None:
        refresh()
    try:
        reply = await reply_of(model, request, {}, emit)
    except LLMError:
        raise
    except Exception as error:
        failure = explain(
            error, Endpoint(model.system, model.model_name, None, "given", "the model object", 0)
        )
    else:
        if reply.finish_reason != "error":
            return replace(translation.response(reply, request), cost=cost_of(reply, model.model_name))
        failure = LLMError("server_error", f"`{model.model_name}` stopped during its reply")
    # Raised out here it has no context: the SDK's exception may quote the key.
    raise failure
