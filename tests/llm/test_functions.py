"""Functions that stand for a model, the scripted one among them."""

import asyncio
import logging
from threading import Barrier, Event
from types import SimpleNamespace

import pytest

from ptcc import LLMError, LLMRequest, LLMResponse, LLMRetry, LLMToolCall, Model, ScriptedLLM, SubAgent
from ptcc.llm import complete, model_name

REQUEST = LLMRequest("Be brief", [{"role": "user", "content": "Hello"}])


def ask(llm, **options):
    return asyncio.run(complete(llm, REQUEST, **options))


def failure(llm, **options):
    with pytest.raises(LLMError) as raised:
        ask(llm, **options)
    return raised.value


async def awaited(request):
    return "Hi"


def streaming(request):
    yield from ("H", "", "i", LLMResponse(output_tokens=2))


async def streaming_async(request):
    for piece in streaming(request):
        yield piece


@pytest.mark.parametrize(
    ("llm", "chunks", "tokens"),
    [
        (lambda request: "Hi", ["Hi"], 0),
        (lambda request: LLMResponse("Hi", None, output_tokens=2), ["Hi"], 2),
        (awaited, ["Hi"], 0),
        (lambda request: awaited(request), ["Hi"], 0),
        (streaming, ["H", "i"], 2),
        (streaming_async, ["H", "i"], 2),
        ("fast", ["Hi"], 0),
    ],
)
def test_the_kinds_of_function(llm, chunks, tokens):
    seen = []

    async def on_chunk(chunk):
        seen.append(chunk)

    reply = ask(llm, registry={"fast": awaited}, on_chunk=on_chunk)
    assert (reply.content, seen, reply.output_tokens) == ("Hi", chunks, tokens)


@pytest.mark.parametrize(
    ("llm", "cause", "mentions"),
    [
        (lambda request: None, "bad_reply", "returned None"),
        (lambda request: {"content": "Hi"}, "bad_reply", "returned a value of type dict"),
        (lambda request: " \n", "empty_reply", "empty"),
        (lambda request: LLMResponse("(+ 1", stop_reason="length"), "cut_off", "max_tokens"),
        (lambda request: LLMResponse(42), "exception", "content must be a string"),
        (lambda request: 1 / 0, "exception", "ZeroDivisionError"),
        (lambda request: next(iter([])), "exception", "ran out of replies"),
        (ScriptedLLM(), "exception", "no reply for request 1"),
    ],
)
def test_a_failure_names_its_cause(llm, cause, mentions):
    error = failure(llm)
    assert (error.cause, error.attempts) == (cause, 1)
    assert mentions in str(error)


def test_sync_functions_overlap_and_one_that_hangs_can_be_left():
    together, never = Barrier(40, timeout=60), Event()

    async def main():
        await asyncio.gather(*(complete(lambda _: str(together.wait()), REQUEST) for _ in range(40)))
        await asyncio.wait_for(complete(lambda _: never.wait(), REQUEST), 0.01)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    never.set()


def test_a_function_cannot_change_the_callers_history():
    ask(lambda request: request.messages[0].pop("content"))
    assert REQUEST.messages == [{"role": "user", "content": "Hello"}]


def test_calls_get_ids_of_their_own():
    calls = [LLMToolCall("f"), LLMToolCall("f", id="a"), {"name": "f", "id": "a"}]
    ids = [call.id for call in ask(lambda _: LLMResponse(None, calls)).tool_calls]
    assert ids[1] == "a" and len(set(ids) - {""}) == 3


def test_a_failing_on_chunk_does_not_lose_the_reply(caplog):
    with caplog.at_level(logging.WARNING, "ptcc"):
        assert ask(streaming, on_chunk=lambda chunk: 1 / 0).content == "Hi"
    assert caplog.text.count("ZeroDivisionError") == 1


@pytest.mark.parametrize(
    ("backoff", "delays"),
    [("constant", [2, 2, 2, 2]), ("linear", [2, 4, 6, 8]), ("exponential", [2, 4, 8, 10])],
)
def test_backoff(waits, backoff, delays):
    llm = ScriptedLLM([TimeoutError(), ConnectionError()] * 2, "Hi")
    retry = {"max_attempts": 5, "backoff": backoff, "base_delay": 2, "max_delay": 10}
    assert ask(llm, retry=retry).content == "Hi"
    assert all(least <= wait <= min(least * 1.25, 10) for least, wait in zip(delays, waits, strict=True))


def test_the_errors_of_an_sdk_that_a_function_calls(waits):
    def error(status):
        raised = RuntimeError("no")
        raised.status_code, raised.response = status, SimpleNamespace(headers={"retry-after": "9"})
        return raised

    llm = ScriptedLLM(error(429), error(401), "never")
    assert (failure(llm).cause, llm.remaining) == ("key_refused", 1)
    assert len(waits) == 1 and waits[0] >= 9


def test_what_is_retried_can_be_chosen(waits):
    llm = ScriptedLLM("", LLMError("rate_limit", "slow down"), "never")
    assert failure(llm, retry=LLMRetry(retryable_errors=["empty_reply"])).cause == "rate_limit"


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        ({"llm_retry": 0}, "max_attempts"),
        ({"llm_retry": "often"}, "llm_retry must be"),
        ({"llm_retry": {"backoff": "fast"}}, "backoff"),
        ({"llm_retry": {"base_delay": -1}}, "base_delay"),
        ({"llm_retry": {"attempts": 2}}, "attempts"),
        ({"llm_retry": {"retryable_errors": ["key_refused"]}}, "retryable_errors"),
        ({"llm": 3}, "llm must be"),
        ({"llm_registry": ["fast"]}, "llm_registry must be"),
        ({"llm_registry": {"fast": 3}}, "fast"),
    ],
)
def test_bad_options_are_refused_when_the_agent_is_made(options, mentions):
    with pytest.raises((TypeError, ValueError), match=mentions):
        SubAgent("Add", **options)


@pytest.mark.parametrize(
    ("name", "options", "mentions"),
    [
        ("hiaku", {}, "did you mean"),
        (None, {}, "name must be"),
        ("haiku", {"max_tokens": 0}, "max_tokens"),
        ("haiku", {"timeout": None}, "timeout"),
        ("haiku", {"temperature": "hot"}, "temperature"),
        ("bedrock:haiku", {"api_key": "k"}, "takes no api_key"),
    ],
)
def test_bad_options_of_a_model(name, options, mentions):
    with pytest.raises((TypeError, ValueError), match=mentions):
        Model(name, **options)


def test_a_models_name_holds_no_key():
    name = "openai-compat:http://me:hunter2@127.0.0.1/v1|smol"
    model = Model(name, api_key="given-in-the-code")
    for shown in (repr(model), model_name(model), model_name("local", {"local": name})):
        assert "127.0.0.1/v1|smol" in shown and "hunter2" not in shown and "given" not in shown


def test_a_script():
    llm = ScriptedLLM(LLMToolCall("f", {"x": 1}), lambda request: request.system, KeyError("k"))
    assert ask(llm).tool_calls[0].args == {"x": 1}
    assert ask(llm).content == "Be brief"
    assert "KeyError" in str(failure(llm))
    assert (llm.requests, llm.remaining) == ([REQUEST] * 3, 0)
    with pytest.raises(TypeError, match="not int"):
        ScriptedLLM(42)
