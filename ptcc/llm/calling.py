"""The one way to ask a model."""

import logging
from asyncio import sleep
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any, Protocol, TypeGuard
from uuid import uuid4

from ptc_runtime.values.foreign import is_subclass
from ptcc.llm.catalog import parse
from ptcc.llm.errors import LLMError, from_exception
from ptcc.llm.functions import call_function
from ptcc.llm.messages import LLMRequest, LLMResponse, LLMToolCall
from ptcc.llm.model import Model
from ptcc.llm.retry import LLMRetry
from ptcc.tracing.secrets import redact
from ptcc.tracing.spans import TraceSpan, model_span


class ModelObject(Protocol):
    """One of pydantic-ai's models, described so that type checkers need not have it."""

    @property
    def model_name(self) -> str: ...

    @property
    def system(self) -> str: ...


LLM = str | Callable[[LLMRequest], Any] | ModelObject
OnChunk = Callable[[str], Any]


def _is_object(llm: object) -> TypeGuard[ModelObject]:
    return is_subclass(type(llm), "pydantic_ai.models.Model")


def _is_model(llm: object) -> bool:
    return isinstance(llm, str) or callable(llm) or _is_object(llm)


def check_llm(llm: object, registry: object = None) -> None:
    """Raises TypeError for options that cannot name a model. Either may be None."""
    if not (llm is None or _is_model(llm)):
        raise TypeError(
            f"llm must be a model's name or a function, or a Pydantic AI model, not {type(llm).__name__}"
        )
    if registry is None:
        return
    if not isinstance(registry, Mapping):
        raise TypeError(f"llm_registry must be a mapping from names to models, not {type(registry).__name__}")
    for name, model in registry.items():
        if not _is_model(model):
            raise TypeError(
                f"llm_registry[{name!r}] must be a model's name or a function, or a Pydantic AI model"
            )


def model_name(llm: LLM, registry: Mapping[str, LLM] | None = None) -> str:
    """Names the model in the same way in every process, and holds no key."""
    model = _looked_up(llm, registry)
    if isinstance(model, Model):
        return model.name
    if _is_object(model):
        return redact(f"{model.system}:{model.model_name}")
    if isinstance(llm, str):
        return redact(model if isinstance(model, str) else llm)
    while isinstance(model, partial):
        model = model.func
    return getattr(model, "__qualname__", type(model).__qualname__)


def _looked_up(llm: LLM, registry: Mapping[str, LLM] | None) -> LLM:
    return registry.get(llm, llm) if registry and isinstance(llm, str) else llm


async def complete(
    llm: LLM,
    request: LLMRequest,
    *,
    registry: Mapping[str, LLM] | None = None,
    retry: LLMRetry | Mapping[str, Any] | int | None = None,
    on_chunk: OnChunk | None = None,
    cache: bool = False,
) -> LLMResponse:
    """A whole reply that has content or tool calls. Otherwise it raises LLMError."""
    policy, name, attempt = LLMRetry.of(retry), model_name(llm, registry), 1
    if isinstance(model := _looked_up(llm, registry), str):
        parse(model, tuple(registry or ()))
        model = Model(model, cache=cache)
    chunks = None if on_chunk is None else _Chunks(on_chunk)
    while True:
        with model_span(name, attempt=attempt, **_untraced_part(request, attempt)) as span:
            outcome = await _attempt(model, request, chunks)
            _record(span, outcome)
        if isinstance(outcome, LLMResponse):
            return outcome
        # What has been streamed cannot be taken back.
        if (chunks and chunks.begun) or (delay := policy.delay(outcome, attempt)) is None:
            outcome.attempts = attempt
            raise outcome
        await sleep(delay)
        attempt += 1


class _Chunks:
    """Hands text to `on_chunk`. If that fails, as when its socket has closed, the reply is still wanted."""

    def __init__(self, on_chunk: OnChunk) -> None:
        self._on_chunk: OnChunk | None = on_chunk
        self.begun = False

    async def __call__(self, chunk: str) -> None:
        if not chunk or self._on_chunk is None:
            return
        self.begun = True
        try:
            if isawaitable(pending := self._on_chunk(chunk)):
                await pending
        except Exception as error:
            self._on_chunk = None
            logging.getLogger("ptcc").warning(
                "on_chunk raised %s, and gets no more of this reply", redact(repr(error))
            )


async def _attempt(model: Any, request: LLMRequest, chunks: _Chunks | None) -> LLMResponse | LLMError:
    # A function may keep the request or change it, while the caller goes on with its own history.
    request = replace(request, messages=[dict(message) for message in request.messages])
    try:
        response = await _ask(model, request, chunks)
    except LLMError as error:
        return error
    except Exception as error:
        return from_exception(error)
    if chunks and not chunks.begun:
        await chunks(response.content)
    return _unusable(response) or replace(response, tool_calls=list(_identified(response.tool_calls)))


async def _ask(model: Any, request: LLMRequest, chunks: _Chunks | None) -> LLMResponse:
    if isinstance(model, Model):
        return await model(request, chunks)
    if callable(model):
        return await call_function(model, request, chunks)
    from ptcc.llm.providers.objects import ask

    return await ask(model, request, chunks)


def _unusable(response: LLMResponse) -> LLMError | None:
    if response.stop_reason == "length":
        message = "the model's reply was cut off at its limit on output tokens (max_tokens) or on context"
        return LLMError("cut_off", message, response=response)
    if response.stop_reason == "refused":
        message = "the model declined to answer, or the provider's content filter stopped the reply"
        return LLMError("refused", message, response=response)
    if not (response.content.strip() or response.tool_calls):
        return LLMError("empty_reply", "the model's reply was empty", response=response)
    return None


def _identified(calls: Iterable[LLMToolCall]) -> Iterator[LLMToolCall]:
    """Some servers give no ids, or one id to every call."""
    taken = {""}
    for call in calls:
        yield replace(call, id=f"call_{uuid4().hex[:12]}") if call.id in taken else call
        taken.add(call.id)


def _untraced_part(request: LLMRequest, attempt: int) -> dict[str, Any]:
    """The part of a request that a trace does not hold yet."""
    if attempt > 1 or not request.messages:
        return {}
    return ({"system": request.system} if request.turn == 1 else {}) | {
        "message": request.messages[-1].get("content")
    }


def _record(span: TraceSpan, outcome: LLMResponse | LLMError) -> None:
    if isinstance(outcome, LLMError):
        span.fail(outcome.cause, outcome.message)
    if (response := outcome.response if isinstance(outcome, LLMError) else outcome) is not None:
        span.set(
            reply=response.content,
            tool_calls=[{"name": call.name, "args": call.args} for call in response.tool_calls],
            input_tokens=response.input_tokens,
            output_tokens=response.output_tokens,
            cached_tokens=response.cached_tokens,
            cost=response.cost,
            stop_reason=response.stop_reason,
        )
