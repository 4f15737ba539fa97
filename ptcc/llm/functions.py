"""Calls a function that stands for a model."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from inspect import isawaitable, iscoroutinefunction
from threading import Thread
from typing import Any

from ptcc.llm.errors import LLMError
from ptcc.llm.messages import LLMRequest, LLMResponse

Emit = Callable[[str], Awaitable[None]]


async def call_function(function: Callable[..., Any], request: LLMRequest, emit: Emit | None) -> LLMResponse:
    reply = function(request) if iscoroutinefunction(function) else await in_thread(lambda: function(request))
    if isawaitable(reply):
        reply = await reply
    if isinstance(reply, Iterator):
        reply = _as_async(reply)
    return await _joined(reply, emit) if isinstance(reply, AsyncIterator) else _as_response(reply)


async def in_thread(work: Callable[[], Any]) -> Any:
    """Unlike `asyncio.to_thread`, this has no queue, and a call that hangs lets the loop close."""
    outcome: Future[Any] = Future()

    def perform() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(work())
        except StopIteration:  # asyncio's futures cannot carry it.
            outcome.set_exception(RuntimeError("it ran out of replies (StopIteration)"))
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=(perform,), name="ptc-model", daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def _as_async(pieces: Iterator[Any]) -> AsyncIterator[Any]:
    while (piece := await in_thread(lambda: next(pieces, pieces))) is not pieces:
        yield piece


async def _joined(pieces: AsyncIterator[Any], emit: Emit | None) -> LLMResponse:
    """Strings are chunks of the content. A response among them has the tokens and the tool calls."""
    chunks, last = [], LLMResponse()
    async for piece in pieces:
        if not isinstance(piece, str):
            last = _as_response(piece)
            continue
        chunks.append(piece)
        if emit is not None:
            await emit(piece)
    return replace(last, content="".join(chunks) or last.content)


def _as_response(reply: Any) -> LLMResponse:
    if isinstance(reply, str):
        return LLMResponse(reply)
    if isinstance(reply, LLMResponse):
        return reply
    kind = "None" if reply is None else f"a value of type {type(reply).__name__}"
    raise LLMError("bad_reply", f"the model's function returned {kind}, not a string or a ptcc.LLMResponse")
