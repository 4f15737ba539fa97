"""The one way to ask a model."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import isawaitable
from itertools import count
from typing import Any
from uuid import uuid4

from ptcc.llm.errors import LLMError
from ptcc.llm.functions import call_function
from ptcc.llm.messages import LLMRequest, LLMResponse
from ptcc.llm.retry import LLMRetry
from ptcc.tracing import model_span

LLM = str | Callable[[LLMRequest], Any]
OnChunk = Callable[[str], Any]


def check_llm(llm: object, registry: object = None) -> None:
    """Raises TypeError for options that cannot name a model. Either may be None."""
    if not (llm is None or isinstance(llm, str) or callable(llm)):
        raise TypeError(f"llm must be a model's name or a function, not {type(llm).__name__}")
    if registry is None:
        return
    if not isinstance(registry, Mapping):
        raise TypeError(f"llm_registry must be a mapping from names to models, not {type(registry).__name__}")
    for name, model in registry.items():
        if not (isinstance(model, str) or callable(model)):
            raise TypeError(f"llm_registry[{name!r}] must be a model's name or a function")


def model_name(llm: LLM, registry: Mapping[str, LLM] | None = None) -> str:
    """Names the model in the same way in every process, and holds no key."""
    model = (registry or {}).get(llm, llm) if isinstance(llm, str) else llm
    return model if isinstance(model, str) else getattr(model, "__qualname__", type(model).__qualname__)


async def complete(
    llm: LLM,
    request: LLMRequest,
    *,
    registry: Mapping[str, LLM] | None = None,
    retry: LLMRetry | Mapping[str, Any] | int | None = None,
    on_chunk: OnChunk | None = None,
) -> LLMResponse:
    """A whole reply that has content or tool calls. Otherwise it raises LLMError."""
    policy = LLMRetry.of(retry)
    model = (registry or {}).get(llm, llm) if isinstance(llm, str) else llm
    if isinstance(model, str):
        raise LLMError("unknown_model", f"there is no model `{model}`")
    for attempt in count(1):
        with model_span(model_name(model), attempt=attempt):
            try:
                response = await call_function(model, replace(request, messages=list(request.messages)), None)
                break
            except LLMError as error:
                failure = error
            except Exception as error:
                failure = LLMError("exception", f"the model failed: {type(error).__name__}: {error}")
        if (delay := policy.delay(failure, attempt)) is None:
            failure.attempts = attempt
            raise failure
        await asyncio.sleep(delay)
    if response.stop_reason == "length":
        raise LLMError("cut_off", "the reply was cut off at the limit on output tokens", response=response)
    if not (response.content.strip() or response.tool_calls):
        raise LLMError("empty_reply", "the model's reply was empty", response=response)
    if on_chunk is not None and response.content and isawaitable(pending := on_chunk(response.content)):
        await pending
    calls = [
        call if call.id else replace(call, id=f"call_{uuid4().hex[:12]}") for call in response.tool_calls
    ]
    return replace(response, tool_calls=calls)
