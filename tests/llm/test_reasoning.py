"""What providers want back, what is no part of an answer, and the names and schemas that they refuse."""

import json
import re

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel

import ptcc
from llm.loopback import Refusal, Reply
from llm.test_providers import ANTHROPIC, COMPATIBLE, HELLO, OPENAI, ask

STREAMED_OR_NOT = pytest.mark.parametrize("on_chunk", [None, len], ids=["whole", "streamed"])


def answered(server, llm, reply, tools=({"name": "f"},), **options):
    """The reply, and the request that answers its calls from a history that has been stored."""
    server.will(reply, "done")
    got = ask(llm, ptcc.LLMRequest("", HELLO, list(tools)), **options)
    history = [*HELLO, got.as_message(), *(call.answer("1") for call in got.tool_calls)]
    ask(llm, ptcc.LLMRequest("", json.loads(json.dumps(history)), list(tools)))
    return got, server.requests[1].body


@STREAMED_OR_NOT
def test_reasoning_content_goes_back(server, on_chunk):
    _, body = answered(server, COMPATIBLE, Reply(calls=[("f", {})] * 2, reasoning="hm"), on_chunk=on_chunk)
    assert (body["messages"][1]["reasoning_content"], body["messages"][1]["content"]) == ("hm", None)


@STREAMED_OR_NOT
def test_openais_items_go_back_in_order_with_their_ids(server, on_chunk):
    reply = Reply(calls=[("f", {})], signature="sealed", commentary="Looking")
    got, body = answered(server, OPENAI, reply, on_chunk=on_chunk)
    _, reasoning, said, call, _ = body["input"]
    assert [item["id"] for item in (reasoning, said, call)] == ["rs", "note", "fc0"]
    assert (got.content, reasoning["encrypted_content"], said["phase"]) == ("", "sealed", "commentary")
    assert body["store"] is False and "reasoning.encrypted_content" in body["include"]


def test_reasoning_lasts_through_the_effect_log(server, tmp_path):
    server.will(Reply(calls=[("pay", {})], signature="sealed"), "paid")
    tools = {"pay": ptcc.Tool(lambda: 1, effect="write", approve=True)}
    agent = ptcc.SubAgent("Pay", output="text", tools=tools)
    waiting = agent.run(llm=OPENAI)
    decisions = {call.id: True for call in waiting.pending}
    assert agent.run(llm=OPENAI, state=waiting.state, decisions=decisions).value == "paid"
    assert len(server.requests) == 2 and "sealed" in json.dumps(server.requests[1].body)


def test_commentary_is_no_part_of_the_answer(server):
    server.will(*[Reply("42", commentary="Let me see")] * 2)
    chunks = []
    assert (ask(OPENAI).content, ask(OPENAI, on_chunk=chunks.append).content, chunks) == ("42", "42", ["42"])


@STREAMED_OR_NOT
@pytest.mark.parametrize("thought", ["", "<think>hm</think>"])
@pytest.mark.parametrize("text", ['(str "a<think>b</think>c")', '(str "<think>")', "It opens with <think>"])
def test_only_an_opening_thought_is_cut(server, thought, text, on_chunk):
    server.will(thought + text)
    assert ask(COMPATIBLE, on_chunk=on_chunk).content == text


def test_a_model_object_keeps_tags_too_and_is_not_changed(server):
    server.will('<think>hm</think>(str "<think>b</think>")')
    model = OpenAIChatModel("smol")
    before = dict(model.profile)
    assert (ask(FallbackModel(model)).content, model.profile) == ('(str "<think>b</think>")', before)


def test_claude_gets_names_of_properties_that_it_allows(server):
    inner = {"type": "object", "properties": {"größe": {}, "x" * 65: {}}}
    properties = {"on?": {}, "on!": {}, "properties": {"type": "array", "items": inner}}
    tools = [{"name": "f", "parameters": {"type": "object", "properties": properties, "required": ["on?"]}}]
    server.will("fine")
    ask(ANTHROPIC, ptcc.LLMRequest("", HELLO, tools))
    sent = server.requests.pop().body["tools"][0]["input_schema"]
    (asks, shouts, _), (size, long) = (
        sent["properties"],
        sent["properties"]["properties"]["items"]["properties"],
    )
    assert all(re.fullmatch("[a-zA-Z0-9_.-]{1,64}", name) for name in (asks, shouts, size, long))
    assert sent["required"] == [asks]
    args = {asks: True, shouts: False, "properties": [{size: 1}]}
    got, body = answered(server, ANTHROPIC, Reply(calls=[("f", args)]), tools)
    assert got.tool_calls[0].args == {"on?": True, "on!": False, "properties": [{"größe": 1}]}
    assert body["messages"][1]["content"][0]["input"] == args


@pytest.mark.parametrize(("fields", "refusals"), [(17, []), (2, [Refusal(400, "Schema is too complex.")])])
def test_a_schema_past_anthropics_limits_is_stated_instead(server, fields, refusals):
    server.will(*refusals, '{"f0": "x"}')
    signature = "{" + ", ".join(f"f{at} :string?" for at in range(fields)) + "}"
    assert ptcc.SubAgent("Fill", output="text", signature=signature).run(llm=ANTHROPIC).unwrap()["f0"] == "x"
    assert "json_schema" not in str(server.requests[-1].body.get("output_config"))


def test_spans_name_the_provider_and_its_model(server, monkeypatch):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("ptcc.tracing.telemetry._TRACER", provider.get_tracer("ptcc"))
    server.will("(return 1)")
    ptcc.SubAgent("One?").run(llm="haiku")
    spans = {span.name: span.attributes for span in exporter.get_finished_spans()}
    chat, run = spans["chat claude-haiku-4-5"], spans["invoke_agent agent"]
    assert chat["gen_ai.provider.name"] == run["gen_ai.provider.name"] == "anthropic"
    assert (chat["gen_ai.request.model"], chat["server.address"]) == ("claude-haiku-4-5", "127.0.0.1")
