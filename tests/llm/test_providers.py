"""Each provider's SDK, over HTTP, against a server of our own."""

import asyncio
import json
import socket
import sys
import traceback
from threading import Event

import pytest

from llm.loopback import KEY, Page, Refusal, Reply, Silence
from llm.wire import TOKENS_IN, TOKENS_OUT
from ptcc import LLMError, LLMRequest, Model
from ptcc.llm import complete

OPENAI, ANTHROPIC, GOOGLE, BEDROCK = "openai:gpt", "anthropic:haiku", "google:gemini", "bedrock:haiku"
COMPATIBLE = "openai-compat:smol"
MAIN = [OPENAI, COMPATIBLE, ANTHROPIC]
FORMATS = [*MAIN, GOOGLE, BEDROCK]
HELLO = [{"role": "user", "content": "Hello"}]
LOOKUP = {
    "name": "in-stock?",
    "description": "Looks",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}},
}


def ask(llm, request=None, **options):
    return asyncio.run(complete(llm, request or LLMRequest("Be brief", HELLO), **options))


def failure(llm, request=None, **options):
    with pytest.raises(LLMError) as raised:
        ask(llm, request, **options)
    return raised.value


@pytest.mark.parametrize("llm", [*FORMATS, "openrouter:haiku", "ollama:smol:135m"])
def test_a_reply_with_its_tokens(server, llm):
    server.will("Hi ✓")
    reply = ask(llm)
    assert (reply.content, reply.input_tokens, reply.output_tokens) == ("Hi ✓", TOKENS_IN, TOKENS_OUT)
    [request] = server.requests
    assert KEY in str(request.headers)
    assert "Be brief" in str(request.body) and "Hello" in str(request.body)


@pytest.mark.parametrize("llm", MAIN)
def test_one_model_serves_one_event_loop_after_another(server, llm):
    server.will("one", "two")
    model = Model(llm)
    assert [ask(model).content, ask(model).content] == ["one", "two"]


@pytest.mark.parametrize("llm", FORMATS)
def test_chunks_arrive_while_the_server_is_still_writing(server, llm):
    seen, chunks = Event(), []
    server.will(Reply("a streamed reply", gate=seen))
    reply = ask(llm, on_chunk=lambda chunk: (chunks.append(chunk), seen.set()))
    assert chunks == ["a st", "ream", "ed r", "eply"]
    assert (reply.content, reply.total_tokens) == ("a streamed reply", TOKENS_IN + TOKENS_OUT)


@pytest.mark.parametrize(
    ("llm", "on_chunk"), [*((llm, None) for llm in FORMATS), *((llm, len) for llm in MAIN)]
)
def test_tool_calls_go_there_and_back_under_a_name_that_providers_take(server, llm, on_chunk):
    server.will("first")
    ask(llm, LLMRequest("", HELLO, [LOOKUP]))
    [name] = {word for word in json.dumps(server.requests[0].body).split('"') if "in-stock" in word}
    assert "?" not in name

    server.will(Reply(calls=[(name, {"id": 1}), (name, {"id": 2})]), "Both are")
    reply = ask(llm, LLMRequest("", HELLO, [LOOKUP]), on_chunk=on_chunk)
    assert [(call.name, call.args) for call in reply.tool_calls] == [
        ("in-stock?", {"id": 1}),
        ("in-stock?", {"id": 2}),
    ]
    history = [
        *HELLO,
        reply.as_message(),
        *(call.answer(f"result {call.args['id']}") for call in reply.tool_calls),
    ]
    assert ask(llm, LLMRequest("", json.loads(json.dumps(history)), [LOOKUP])).content == "Both are"
    sent = json.dumps(server.requests[-1].body)
    assert "result 1" in sent and "result 2" in sent and "in-stock?" not in sent
    assert [sent.count(f'"{call.id}"') for call in reply.tool_calls] == [2, 2]


@pytest.mark.parametrize("llm", [ANTHROPIC, GOOGLE])
def test_signed_reasoning_goes_back_with_its_call(server, llm):
    server.will(Reply(calls=[("f", {})], signature="c2lnbmVk"), "done")
    tools = [{"name": "f"}]
    reply = ask(llm, LLMRequest("", HELLO, tools))
    history = [*HELLO, reply.as_message(), reply.tool_calls[0].answer("1")]
    ask(llm, LLMRequest("", json.loads(json.dumps(history)), tools))
    assert 'ignature": "c2lnbmVk"' in json.dumps(server.requests[1].body)


@pytest.mark.parametrize("arguments", ['{"id": ', "[1]"])
def test_unreadable_arguments_are_reported_with_the_call(server, arguments):
    server.will(Reply(calls=[("f", arguments)]))
    [call] = ask(OPENAI, LLMRequest("", HELLO, [{"name": "f"}])).tool_calls
    assert call.args == {} and arguments in call.error


@pytest.mark.parametrize(("llm", "sent"), [(OPENAI, "none"), (ANTHROPIC, {"type": "none"})])
def test_tools_can_be_listed_and_forbidden(server, llm, sent):
    server.will("fine")
    ask(llm, LLMRequest("", HELLO, [LOOKUP], tool_choice="none"))
    assert server.requests[0].body["tool_choice"] == sent


@pytest.mark.parametrize("llm", MAIN)
@pytest.mark.parametrize(
    ("schema", "enforced"),
    [
        ({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}, True),
        ({"type": "object", "properties": {"n": {"type": "object"}}}, False),
        ({"type": "array", "items": {"type": "integer"}}, False),
    ],
)
def test_a_schema_is_enforced_where_it_can_be_and_is_otherwise_stated(server, llm, schema, enforced):
    server.will("{}")
    ask(llm, LLMRequest("Be brief", HELLO, schema=schema))
    body = server.requests[0].body
    assert (
        "json_schema" in str([body.get(key) for key in ("response_format", "text", "output_config")])
    ) == enforced
    assert ("fits this schema" in str(body)) != enforced


def test_options_reach_the_provider(server):
    server.will("a", "b")
    ask(Model(ANTHROPIC, max_tokens=50, cache=True, settings={"stop_sequences": ["END"]}))
    ask(Model("openai-compat:smol", max_tokens=50, temperature=0))
    anthropic, compatible = (request.body for request in server.requests)
    assert (anthropic["max_tokens"], anthropic["stop_sequences"]) == (50, ["END"])
    assert "cache_control" in anthropic["system"][-1]
    assert (compatible["max_tokens"], compatible["temperature"]) == (50, 0)


def test_text_that_utf8_cannot_hold_is_sent_escaped(server):
    server.will("fine")
    ask(COMPATIBLE, LLMRequest("", [{"role": "user", "content": "a\ud800"}]))
    assert server.requests[0].body["messages"][-1]["content"] == "a\\ud800"


@pytest.mark.parametrize("llm", FORMATS)
def test_a_rate_limit_is_waited_out_for_as_long_as_the_provider_asks(server, waits, llm):
    server.will(Refusal(429, headers={"retry-after": 20}), Refusal(500), "at last")
    assert ask(llm).content == "at last"
    assert len(waits) == 2 and 20 <= waits[0] <= 25 and 2 <= waits[1] <= 2.5


@pytest.mark.parametrize("llm", FORMATS)
def test_the_sdk_adds_no_attempts_of_its_own(server, waits, llm):
    server.will(*[Refusal(500, "it broke")] * 9)
    error = failure(llm, retry=2)
    assert (error.cause, error.status, len(server.requests)) == ("server_error", 500, 2)
    assert "HTTP 500): it broke (after 2 attempts)" in str(error)


@pytest.mark.parametrize("llm", FORMATS)
def test_a_refused_key_is_not_retried_and_not_shown(server, llm):
    server.will(Refusal(401, f"Incorrect API key provided: {KEY}"))
    error = failure(llm)
    assert (error.cause, len(server.requests)) == ("key_refused", 1)
    assert "refused the key in" in str(error)
    assert KEY not in "".join(traceback.format_exception(error)) + repr(error)
    assert error.__context__ is None


@pytest.mark.parametrize(
    ("reply", "cause", "mentions"),
    [
        (Refusal(400, "tools are not supported"), "bad_request", "tools are not supported"),
        (Refusal(404, "no such model"), "unknown_model", "no such model"),
        (Refusal(429, "pay up", code="insufficient_quota"), "quota", "pay up"),
        (Refusal(429, "later", {"retry-after": 3600}), "rate_limit", "later"),
        (Page("<html>Welcome</html>"), "bad_reply", "could not be read"),
    ],
)
def test_what_another_attempt_would_not_mend(server, reply, cause, mentions):
    server.will(reply)
    error = failure(OPENAI)
    assert (error.cause, len(server.requests)) == (cause, 1)
    assert mentions in str(error)


@pytest.mark.parametrize(
    ("llm", "on_chunk"), [*((llm, None) for llm in FORMATS), *((llm, len) for llm in MAIN)]
)
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("(return 1", stop="length"), "cut_off"),
        (Reply(), "empty_reply"),
        (Reply("I", stop="refused"), "refused"),
    ],
)
def test_an_unusable_reply_names_its_cause_and_keeps_its_tokens(server, llm, on_chunk, reply, cause):
    server.will(reply)
    error = failure(llm, on_chunk=on_chunk)
    assert (error.cause, error.response.output_tokens) == (cause, TOKENS_OUT)


@pytest.mark.parametrize(
    ("llm", "stop"), [*((llm, "drop") for llm in FORMATS), *((llm, "error") for llm in MAIN)]
)
def test_a_broken_stream_is_retried_only_until_text_has_been_shown(server, waits, llm, stop):
    server.will(Reply(stop=stop), Reply("(return 1)", stop=stop), "never")
    chunks = []
    error = failure(llm, on_chunk=chunks.append)
    assert error.cause == {"drop": "connection", "error": "server_error"}[stop]
    assert ("".join(chunks), len(server.requests)) == ("(return 1)", 2)


def test_half_a_reply_is_no_reply_where_the_sdk_streams_unasked(server, waits):
    server.will(Reply("(tool/delete-all)", stop="drop"), "whole")
    assert ask(ANTHROPIC).content == "whole"


def test_a_server_that_says_nothing(server):
    server.will(Silence())
    assert failure(Model(OPENAI, timeout=0.2), retry=1).cause == "timeout"


def test_a_server_that_is_not_listening():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        error = failure(f"openai-compat:{url}|smol", retry=1)
    assert error.cause == "connection" and url in str(error)


def test_openais_key_does_not_go_to_another_server(server, monkeypatch):
    monkeypatch.delenv("OPENAI_COMPAT_API_KEY")
    server.will("hi")
    ask(f"openai-compat:{server.url}/v1|org/model:q4")
    [request] = server.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "org/model:q4")
    assert KEY not in str(request.headers)


def test_bedrocks_bearer_token_is_chosen_but_not_sent_without_tls(server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-bearer-token")
    assert "Bearer authorization requires an HTTPS endpoint" in str(failure(BEDROCK))
    assert not server.requests


def test_an_alias_goes_to_the_first_provider_that_has_a_key(server, monkeypatch):
    server.will("a", "b")
    ask("haiku")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ask("haiku")
    assert [request.body["model"] for request in server.requests] == [
        "claude-haiku-4-5",
        "anthropic/claude-haiku-4.5",
    ]


@pytest.mark.parametrize(
    ("llm", "unset", "mentions"),
    [
        ("haiku", ["ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"], "set ANTHROPIC_API_KEY or OPENROUTER_API_KEY"),
        (OPENAI, ["OPENAI_API_KEY"], "set OPENAI_API_KEY"),
        (GOOGLE, ["GOOGLE_API_KEY"], "set GOOGLE_API_KEY or GEMINI_API_KEY"),
        (BEDROCK, ["AWS_REGION"], "set AWS_REGION"),
        (BEDROCK, ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "needs credentials"),
        (Model(OPENAI, api_key="first line\nsecond line"), [], "holds a line break"),
    ],
)
def test_a_missing_key_is_named_before_anything_is_sent(server, monkeypatch, llm, unset, mentions):
    for name in unset:
        monkeypatch.delenv(name)
    error = failure(llm)
    assert error.cause == "missing_key" and mentions in str(error)
    assert not server.requests


@pytest.mark.parametrize("module", ["ptcc.llm.providers.exchange", "pydantic_ai.models.anthropic"])
def test_a_missing_extra_is_named(server, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    error = failure(ANTHROPIC)
    assert error.cause == "missing_extra" and "`llm` extra" in str(error)


@pytest.mark.parametrize(
    ("llm", "mentions"),
    [
        ("hiaku", "did you mean `haiku`"),
        ("fastt", "did you mean `fast`"),
        ("", "write provider:model, or one of fast, haiku"),
        ("antropic:claude", "did you mean `anthropic`"),
        ("openai:", "names no model"),
        ("openai-compat:http://127.0.0.1/v1", "write openai-compat:URL|MODEL"),
        ("openai-compat:smol", "names no server"),
        ("openai-compat:ftp://127.0.0.1|smol", "is not a URL"),
    ],
)
def test_a_name_that_means_nothing(llm, mentions):
    error = failure(llm, registry={"fast": "haiku"})
    assert error.cause == "unknown_model" and mentions in str(error)
