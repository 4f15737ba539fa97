"""From SubAgent to the wire and back."""

import asyncio
import json

import pytest

import ptcc
from llm.loopback import KEY, Refusal, Reply
from llm.wire import TOKENS_IN, TOKENS_OUT
from ptcc import SubAgent

pytestmark = pytest.mark.parametrize("llm", ["openai:gpt", "openai-compat:smol", "anthropic:haiku"])


def price(item: str) -> float:
    """The price of one item."""
    return {"tea": 2.5}[item]


def fenced(source):
    return f"```clojure\n{source}\n```"


def test_a_streamed_run_through_a_rate_limit_a_server_error_and_a_faulty_program(server, waits, llm):
    replies = [fenced("(tool/prise {})"), fenced('(return (* 2 (tool/price {:item "tea"})))')]
    server.will(Refusal(429, headers={"retry-after": 7}), replies[0], Refusal(500), replies[1])
    chunks = []
    step = SubAgent("Two teas?", signature=":float", tools={"price": price}).run(
        llm=llm, on_chunk=chunks.append
    )
    assert step.unwrap() == 5.0
    assert "".join(chunks) == "".join(replies) and len(chunks) > 2
    assert (step.usage.input_tokens, step.usage.output_tokens) == (2 * TOKENS_IN, 2 * TOKENS_OUT)
    assert len(waits) == 2 and waits[0] >= 7
    assert "did you mean" in json.dumps(server.requests[-1].last_message)


def test_programs_sent_as_tool_calls(server, llm):
    server.will(
        *(Reply(calls=[("lisp_eval", {"program": source})]) for source in ("(def n 20)", "(return (inc n))"))
    )
    step = asyncio.run(SubAgent("Count", ptc_transport="tool_call").arun(llm=llm))
    assert step.unwrap() == 21
    assert "lisp_eval" in json.dumps(server.requests[0].body["tools"])


def test_native_tools_and_then_json(server, llm):
    server.will(Reply(calls=[("price", {"item": "tea"})]), '{"total": 5}')
    agent = SubAgent("Two teas?", output="text", signature="{total :float}", tools={"price": price})
    assert agent.run(llm=llm).unwrap() == {"total": 5}
    last = server.requests[-1].body
    assert "2.5" in json.dumps(server.requests[-1].last_message) and "The price of one item." in json.dumps(
        last["tools"]
    )
    assert json.dumps(last).count("this schema") == 1


def test_child_agents_in_parallel_share_the_model(server, llm):
    server.will(
        fenced("(return (pmap #(tool/child {:n %}) [1 2 3]))"), *[fenced("(return (* 2 data/n))")] * 3
    )
    child = SubAgent("Double {{n}}", signature="(n :int) -> :int").as_tool("Doubles")
    step = SubAgent("Double each", tools={"child": child}).run(llm="main", llm_registry={"main": llm})
    assert (step.unwrap(), step.usage.llm_requests) == ([2, 4, 6], 4)


@pytest.mark.parametrize(
    ("reply", "reason", "mentions"),
    [
        (Reply("(return 1)", stop="length"), "llm_error", "cut off"),
        (Reply(), "empty_response", "empty"),
        (Refusal(500), "llm_error", "HTTP 500"),
    ],
)
def test_a_failure_is_a_value_that_names_its_cause(server, llm, reply, reason, mentions):
    server.will(reply)
    fail = SubAgent("One?", max_turns=1, llm_retry=1).run(llm=llm).fail
    assert fail.reason == reason and mentions in fail.message


def test_a_refused_key_ends_the_run_and_appears_nowhere(server, llm, tmp_path, capsys):
    server.will(Refusal(401, f"bad key {KEY}"))
    with ptcc.trace(tmp_path / "trace.jsonl"), ptcc.trace(full=True):
        step = SubAgent("One?").run(llm=llm)
    assert (step.fail.details["cause"], len(server.requests)) == ("key_refused", 1)
    for written in (repr(step), (tmp_path / "trace.jsonl").read_text(), capsys.readouterr().err):
        assert "bad key [REDACTED]" in written and KEY not in written
