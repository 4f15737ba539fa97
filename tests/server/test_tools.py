"""The server's tools and caps, with the SDK's client in this process."""

import asyncio
import json

import pytest
from mcp import Client

import ptcc
from ptcc.server.caps import Caps
from ptcc.server.handlers import Handlers
from server.clients import RUNAWAY, ask, value_of


def drive(scenario, limits=None, tools=None, **caps):
    async def main():
        async with Client(
            Handlers(limits or ptcc.Limits(timeout=60), Caps(**caps), tools).server()
        ) as client:
            return await scenario(client)

    return asyncio.run(main())


def reply_to(program, limits=None, tools=None, tool="lisp_eval", **arguments):
    """The text and the data."""
    call = {"program": program, **arguments}
    result = drive(lambda client: client.call_tool(tool, call), limits, tools, max_reply=1024)
    json.loads(result.model_dump_json())
    assert len(result.content[0].text.encode()) <= 1024
    return result.content[0].text, result.structured_content


async def start(client):
    return (await ask(client, "lisp_session_start"))["session_id"]


def test_a_result_is_text_and_data():
    text, data = reply_to('(println "seen" (count data/xs)) {:total (sum data/xs)}', context={"xs": [1, 2]})
    assert text == "<prints>\nseen 2\n</prints>\nuser=> {:total 3}"
    assert data == {
        "status": "ok",
        "result": "{:total 3}",
        "value": {"total": 3},
        "prints": "seen 2",
        "truncated": False,
    }


@pytest.mark.parametrize(
    ("program", "result"),
    [
        ("##NaN", "##NaN"),
        ('{1 :a "1" :b}', '{1 :a "1" :b}'),
        ("(reduce (fn [v _] [v]) 1 (range 300))", "[" * 300 + "1" + "]" * 300),
        ("(str (char 55296))", '"\\ud800"'),
    ],
    ids=["nan", "keys", "deep", "surrogate"],
)
def test_what_json_cannot_hold_is_only_text(program, result):
    _, data = reply_to(program)
    assert data["result"] == result and "value" not in data


@pytest.mark.parametrize(
    "program",
    [
        '(apply str (repeat 5000 "é😀"))',
        '(dotimes [n 3000] (println "é" n)) (range 9000)',
        '(println (range 900)) (fail (apply str (repeat 5000 "😀")))',
    ],
)
def test_a_reply_is_bounded(program):
    text, data = reply_to(program)
    assert data["truncated"] and text.endswith("(truncated)")


def test_a_failure_says_what_was_done_before_it():
    text, data = reply_to("(tool/send) (tool/send) (fail :no)", tools={"send": lambda: None})
    assert (data["status"], data["reason"]) == ("error", "failed")
    assert "made before the failure: send (2)" in text


def test_a_tool_of_the_host_s_is_listed_though_its_name_has_a_slash():
    listed = drive(lambda client: client.list_tools(), tools={"fs/read": lambda path: ""})
    assert "`tool/fs/read`: `(path" in listed.tools[0].description


def test_a_runaway_is_stopped_by_its_limits():
    text, data = reply_to(RUNAWAY, ptcc.Limits(timeout=0.1))
    assert data["reason"] == "timeout" and "Limits(" not in text
    assert reply_to("(vec (range 1e9))", ptcc.Limits(max_memory=2**22))[1]["reason"] == "memory_exceeded"


def test_an_output_schema_is_held_to():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    assert reply_to("{:n data/n}", output_schema=schema, context={"n": 1})[1]["value"] == {"n": 1}
    assert (
        reply_to("{:n data/n}", output_schema=schema, context={"n": "x"})[1]["reason"] == "validation_error"
    )
    assert not reply_to("{:m 1}", tool="lisp_check", output_schema=schema)[1]["valid"]


def test_checking_runs_nothing():
    sent = []
    tools = {"send": lambda: sent.append(1)}
    assert reply_to("(tool/send)", tools=tools, tool="lisp_check")[0] == "No faults found."
    text, data = reply_to("(tool/send)\n" + "(mapp inc [])" * 20, tools=tools, tool="lisp_check")
    assert "did you mean `map" in text
    assert (data["valid"], data["truncated"], data["diagnostics"][0]["line"]) == (False, True, 2)
    assert not reply_to("1 " * 100, ptcc.Limits(max_source=100), tool="lisp_check")[1]["valid"]
    assert sent == []


@pytest.mark.parametrize(
    ("tool", "arguments", "reason", "message"),
    [
        ("lisp_eval", {}, "args_error", "the argument `program` is missing"),
        ("lisp_eval", {"program": "1", "context": [1]}, "args_error", "`context`"),
        ("lisp_eval", {"program": "1", "signature": ":int"}, "args_error", "`signature`"),
        ("lisp_evl", {}, "unknown_tool", "did you mean `lisp_eval`?"),
        ("lisp_session_eval", {"session_id": "x", "program": "1"}, "unknown_session", "900 s"),
        ("lisp_session_close", {"session_id": "x"}, "unknown_session", "no such session"),
    ],
)
def test_a_bad_request_is_told_why(tool, arguments, reason, message):
    reply = drive(lambda client: ask(client, tool, **arguments))
    assert reply["reason"] == reason and message in reply["message"]


def test_a_session_from_start_to_close():
    async def scenario(client):
        session = await start(client)
        await value_of(client, "(def n 1) (def all (iterate inc 0)) (defn next-n [] (inc n)) 5", session)
        failed = await ask(client, "lisp_session_eval", session_id=session, program="(def n 9) (fail 1)")
        assert failed["reason"] == "failed"
        assert await value_of(client, "[(next-n) *1 (take 2 all)]", session) == [2, 5, [0, 1]]
        seen = await ask(client, "lisp_session_inspect", session_id=session)
        assert [each["name"] for each in seen["memory"]] == ["all", "n", "next-n"]
        assert (seen["evals"], seen["history"]) == (3, ["[2 5 [0 1]]", "5"])
        assert [each["session_id"] for each in (await ask(client, "lisp_session_list"))["sessions"]] == [
            session
        ]
        await ask(client, "lisp_session_close", session_id=session)
        assert (await ask(client, "lisp_session_list", session_ids=[session]))["sessions"] == []

    drive(scenario)


def test_programs_in_one_session_take_turns():
    async def scenario(client):
        session = await start(client)
        await value_of(client, "(def n 0) n", session)
        return await asyncio.gather(*(value_of(client, "(def n (inc n)) n", session) for _ in range(6)))

    assert sorted(drive(scenario)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "hoard",
    [
        "(def big (vec (range 50000)))",
        "(def big (let [xs (mapv str (range 50000))] (fn [i] (nth xs i))))",
        '(task "big" (vec (range 50000))) nil',
    ],
)
def test_a_session_s_memory_is_capped(hoard):
    async def scenario(client):
        session = await start(client)
        await value_of(client, "(def n 1) n", session)
        refused = await ask(client, "lisp_session_eval", session_id=session, program=f"(def n 2) {hoard}")
        assert refused["reason"] == "session_memory_exceeded"
        assert await value_of(client, "[n *1]", session) == [1, 1]
        assert (await ask(client, "lisp_session_eval", session_id=session, program="(range 50000)"))[
            "truncated"
        ]
        assert await value_of(client, "[n *1]", session) == [1, None]

    drive(scenario, session_memory=100_000)


def test_the_number_of_sessions_is_capped():
    async def scenario(client):
        first, _ = await start(client), await start(client)
        assert (await ask(client, "lisp_session_start"))["reason"] == "too_many_sessions"
        await ask(client, "lisp_session_close", session_id=first)
        assert await start(client) != first

    drive(scenario, max_sessions=2)


def test_a_session_ends_when_idle_but_not_while_at_work():
    async def nap():
        """Puts the loop's clock on by an hour."""
        loop = asyncio.get_running_loop()
        loop.time = lambda clock=loop.time: clock() + 3600
        await asyncio.sleep(0.001)

    async def scenario(client):
        session = await start(client)
        await value_of(client, "(def n 1) (tool/nap)", session)
        assert await value_of(client, "n", session) == 1
        await nap()
        assert (await ask(client, "lisp_session_inspect", session_id=session))["reason"] == "unknown_session"

    drive(scenario, tools={"nap": nap})


def test_beyond_the_queue_a_request_is_refused_and_cancelling_reaches_the_tool():
    async def scenario(client):
        session = await start(client)
        holding = asyncio.create_task(value_of(client, "(def n 1) (tool/hold)", session))
        await entered.wait()
        others = [asyncio.create_task(ask(client, "lisp_eval", program="1")) for _ in range(2)]
        [refused], [waiting] = await asyncio.wait(others, return_when=asyncio.FIRST_COMPLETED)
        assert refused.result()["reason"] == "busy"
        holding.cancel()
        assert (await waiting)["value"] == 1
        assert left.is_set()
        assert (await ask(client, "lisp_session_inspect", session_id=session))["memory"] == []

    async def hold():
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            left.set()

    entered, left = asyncio.Event(), asyncio.Event()
    drive(scenario, tools={"hold": hold}, max_running=1, max_waiting=1)


def test_a_reply_has_what_code_mode_tells_a_model():
    text, data = reply_to("(count (tool/rows)))", tools={"rows": lambda: [{"id": 1}]})
    assert data["value"] == 1 and "[{id :int}]" in data["shapes"] and "surplus" in data["warnings"]
    assert data["shapes"] in text and data["warnings"] in text
    assert "`(tool/rows {...})`" in reply_to("(rows)", tools={"rows": list})[1]["message"]
