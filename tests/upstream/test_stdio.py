import asyncio
import json
import os
import pickle
import signal
import threading

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ptcc
from upstream.services import TOKEN, call, eventually, raw_server

PROCESS = ptcc.Limits(isolation="process")


def upstreams(**settings):
    return ptcc.Upstreams({"mcpServers": {"raw": raw_server(**settings)}})


@pytest.fixture(scope="module")
def runtime():
    with upstreams(env={"API_TOKEN": TOKEN}, max_response_bytes=100_000, description="Test data") as opened:
        yield opened


def state(runtime):
    return call(runtime, "raw", "state")["value"]


def text(*texts):
    return [{"type": "text", "text": each} for each in texts]


IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": text("plain")}, {"value": "plain", "value_kind": "text"}),
        ({"content": text('{"a": [1]}')}, {"value": {"a": [1]}, "value_kind": "json"}),
        ({"content": text("NaN")}, {"value": "NaN", "value_kind": "text"}),
        ({"content": []}, {"value": None, "value_kind": "json"}),
        ({"content": text("42")}, {"value": 42, "value_kind": "json"}),
        *(
            ({"content": text(each)}, {"value": each, "value_kind": "text"})
            for each in ("1.10", "123e456", "12e3", "007", "-0", "0.12345678901234567890123", "[1e999]")
        ),
        (
            {"content": text('{"n":1}'), "structuredContent": {"n": 1}},
            {"value": {"n": 1}, "value_kind": "json"},
        ),
        (
            {"content": text("1", "2"), "structuredContent": {"result": [1, 2]}},
            {"value": {"result": [1, 2]}, "value_kind": "json"},
        ),
        (
            {"content": text("1 of 9"), "structuredContent": {"n": 1}},
            {"value": {"n": 1}, "value_kind": "json", "content": text("1 of 9")},
        ),
        ({"content": text("1", "{}")}, {"value": [1, {}], "value_kind": "json", "content": text("1", "{}")}),
        (
            {"content": text("1.2", "1.10", "[]")},
            {"value": ["1.2", "1.10", []], "value_kind": "json", "content": text("1.2", "1.10", "[]")},
        ),
        ({"content": [IMAGE]}, {"value": None, "value_kind": "json", "content": [IMAGE]}),
    ],
)
def test_a_result_becomes_data(runtime, result, expected):
    assert call(runtime, "raw", "answer", {"result": result}) == {"ok": True, **expected}


@pytest.mark.parametrize(
    ("member", "reason", "message"),
    [
        ({"result": {"content": text("no stock"), "isError": True}}, "tool_error", "raw/answer: no stock"),
        ({"error": {"code": -32603, "message": "broke"}}, "upstream_error", "raw/answer: broke"),
        ({"result": {"content": 5}}, "upstream_error", "does not have the form"),
        ({"result": 5}, "upstream_error", "not valid JSON-RPC"),
    ],
)
def test_a_fault_of_the_world_is_data(runtime, member, reason, message):
    outcome = call(runtime, "raw", "answer", member)
    assert (outcome["ok"], outcome["reason"]) == (False, reason)
    assert message in outcome["message"]


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_a_reason_is_a_keyword(runtime, limits):
    source = (
        '(case (:reason (tool/call {:server "raw" :tool "answer" :args {:result 5}})) :upstream_error 1 2)'
    )
    assert ptcc.check(source, runtime=runtime) == []
    assert ptcc.run(source, runtime=runtime, limits=limits).unwrap() == 1


MISTAKES = [
    ('{:server "raww" :tool "state"}', "unknown_tool", "did you mean `raw`?"),
    ('{:server "raw" :tool "get_usr"}', "unknown_tool", "did you mean `get_user`?"),
    ('{:server "raw" :tool "get_user"}', "validation_error", "user_id"),
    ('{:server "raw" :tool "get_user" :args {:user-id "x"}}', "validation_error", ":int"),
    ('{:server "raw" :tool "get_user" :args {:user-id 1 :notes "x"}}', "validation_error", "note"),
    ('{:server "raw" :tool "state" :arguments {}}', "validation_error", "arguments"),
    ('{:server "raw" :tool "state" :args [1]}', "validation_error", "args"),
    ('{:server "raw"}', "validation_error", "tool"),
]


@pytest.mark.parametrize(("request_", "reason", "message"), MISTAKES)
def test_a_fault_of_the_program_fails_it_and_is_found_early_if_literal(runtime, request_, reason, message):
    first = '(tool/call {:server "raw" :tool "state"})'
    early = ptcc.run(f"{first} (tool/call {request_})", runtime=runtime)
    late = ptcc.run(f"{first} (tool/call data/call)", {"call": ptcc.run(request_).value}, runtime=runtime)
    assert (len(early.tool_calls), len(late.tool_calls)) == (0, 1)
    for step in (early, late):
        assert step.fail.reason == reason
        assert message in step.fail.message


@pytest.mark.parametrize("value", [float("inf"), "\ud800", {(1, 2): 3}, {1: "a", "1": "b"}, 10**400])
def test_arguments_must_be_json(runtime, value):
    with pytest.raises(ptcc.ProgramError, match="JSON cannot hold"):
        call(runtime, "raw", "a_b", {"x": [value]})


def test_the_output_schema_types_the_value(runtime):
    source = '(inc (:name (:value (tool/call {:server "raw" :tool "get_user" :args {:user-id 1}}))))'
    assert [found.severity for found in ptcc.check(source, runtime=runtime)] == ["error"]
    assert ptcc.check(source.replace("inc", "count"), runtime=runtime) == []


def test_arguments_go_as_they_were_written_under_the_declared_names(runtime):
    given = {"user-id": 7, "since": "2024-01-01T00:00:00Z", "weight": 2**53 + 1, "note": None}
    sent = json.loads(call(runtime, "raw", "get-user", given)["value"]["got"])
    assert sent == {"user_id": 7, "since": "2024-01-01T00:00:00Z", "weight": 2**53 + 1, "note": None}
    assert call(runtime, "raw", "get_user", {"user_id": 7, "since": None})["value"]["got"] == '{"user_id": 7}'
    assert call(runtime, "raw", "a-b", {"my-key": 1})["value"] == {"name": "a-b", "got": '{"my-key": 1}'}
    assert call(runtime, "raw", "a_b")["value"]["name"] == "a_b"


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_discovery_sees_every_page_of_tools(runtime, limits):
    source = '(doc "raw/get-user") [(tool/servers) (dir "raw") (apropos "customer")]'
    step = ptcc.run(source, runtime=runtime, limits=limits)
    servers, members, found = step.unwrap()
    about = {
        "name": "raw",
        "description": "Test data",
        "tool_count": 11,
        "catalog_loaded": True,
        "error": None,
    }
    assert servers == [about]
    assert any(line.startswith("get_user - Finds a customer") for line in members)
    assert "raw/get_user" in found[0]
    assert "user_id: The customer's number." in step.prints[0]
    assert '(tool/call {:server "raw" :tool "get_user"' in step.prints[0]


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_calls_overlap(runtime, limits):
    source = '(sort (pmap (fn [_] (:value (tool/call {:server "raw" :tool "meet"}))) (range 3)))'
    assert ptcc.run(source, runtime=runtime, limits=limits).unwrap() == [0, 1, 2]


@pytest.mark.parametrize("id_last", [False, True])
def test_an_oversized_reply_fails_only_its_own_call(runtime, id_last):
    before = state(runtime)["pid"]
    outcome = call(runtime, "raw", "big", {"size": 3_000_000, "id_last": id_last})
    assert outcome["reason"] == "response_too_large"
    assert len(call(runtime, "raw", "big", {"size": 99_000})["value"]) == 99_000
    assert state(runtime)["pid"] == before


def test_a_reply_with_no_end_is_cut_off(runtime):
    assert call(runtime, "raw", "endless")["reason"] == "response_too_large"
    assert call(runtime, "raw", "state")["ok"]


def test_a_dead_server_is_restarted_and_its_call_is_not_repeated(runtime, tmp_path):
    before = state(runtime)["pid"]
    assert call(runtime, "raw", "die", {"log": str(tmp_path / "log")})["reason"] == "upstream_unavailable"
    assert state(runtime)["pid"] != before
    assert (tmp_path / "log").read_text() == "written\n"


def test_a_late_call_is_cancelled_and_a_frozen_server_is_replaced():
    with upstreams() as runtime:
        settings, before = runtime._pool.connections["raw"].settings, state(runtime)["pid"]

        def time_out():
            """A loaded machine may not even send the call in time, so callers repeat this."""
            with pytest.MonkeyPatch.context() as hurried:
                hurried.setattr(settings, "request_timeout_ms", 50)
                assert call(runtime, "raw", "hang")["reason"] == "timeout"

        eventually(lambda: time_out() or state(runtime)["cancelled"])
        assert state(runtime)["pid"] == before
        os.kill(before, signal.SIGSTOP)
        with pytest.MonkeyPatch.context() as hurried:
            hurried.setattr(settings, "handshake_timeout_ms", 100)
            time_out()
            eventually(lambda: not is_alive(before))
        assert state(runtime)["pid"] != before


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_each_run_has_its_own_cap_on_calls(limits):
    source = """(defn ask [i] (if (odd? i) (tool/raw/state) (tool/call {:server "raw" :tool "state"})))
                (frequencies (map :reason (pmap ask (range 6))))"""
    with ptcc.Upstreams({"mcpServers": {"raw": raw_server()}, "max_calls_per_run": 4}) as runtime:
        for _ in range(2):
            assert ptcc.run(source, runtime=runtime, limits=limits).unwrap() == {None: 4, "cap_exhausted": 2}


@pytest.mark.parametrize("how", ["value", "failure", "error"])
def test_a_credential_that_comes_back_is_blanked_out(runtime, how):
    source = '(doc "raw/leak") (tool/call {:server "raw" :tool "leak" :args {:as data/how}})'
    step = ptcc.run(source, {"how": how}, runtime=runtime)
    assert "[REDACTED]" in repr(step.value) and "[REDACTED]" in step.prints[0]
    assert TOKEN not in repr([step.value, step.prints, step.tool_calls])


def test_a_server_gets_only_its_own_environment_and_ends_with_the_runtime(monkeypatch):
    monkeypatch.setenv("UNRELATED_SECRET", "x")
    with upstreams(env={"MODE": "${PTCC_UNSET:-test}"}) as runtime:
        seen = state(runtime)
        program = ptcc.compile('(:reason (tool/call {:server "raw" :tool "state"}))', runtime=runtime)
        assert program() is None
    assert "MODE" in seen["env"] and "UNRELATED_SECRET" not in seen["env"]
    assert not is_alive(seen["pid"])
    with pytest.raises(ValueError, match="not open"):
        ptcc.run("1", runtime=runtime)
    with pytest.raises(TypeError, match="cannot leave its process"):
        pickle.dumps(runtime)


def test_closing_ends_the_calls_in_flight():
    outcomes = []
    with upstreams() as runtime:
        caller = threading.Thread(target=lambda: outcomes.append(call(runtime, "raw", "hang")))
        caller.start()
        eventually(lambda: runtime._pool.connections["raw"]._current._calls)
    caller.join()
    assert outcomes[0]["reason"] in ("upstream_unavailable", "run_context_closed")


def test_it_is_an_async_context_manager_too():
    async def main():
        async with upstreams() as runtime:
            source = '(:ok (tool/call {:server "raw" :tool "meet"}))'
            return await asyncio.gather(*(ptcc.arun(source, runtime=runtime) for _ in range(3)))

    assert [step.value for step in asyncio.run(main())] == [True] * 3


def test_a_server_that_is_down_at_first_is_tried_again(tmp_path, caplog):
    servers = {"late": raw_server(cwd=str(tmp_path / "later")), "loop": raw_server("--circular")}
    with ptcc.Upstreams({"mcpServers": servers}) as runtime:
        late, loop = ptcc.run("(tool/servers)", runtime=runtime).unwrap()
        assert "could not be started" in late["error"] and "`late` is not available" in caplog.text
        assert (loop["catalog_loaded"], loop["error"]) == (False, "the list of tools does not end")
        assert call(runtime, "late", "state")["reason"] == "upstream_unavailable"
        (tmp_path / "later").mkdir()
        assert call(runtime, "late", "get-user", {"user-id": 1})["value"]["got"] == '{"user_id": 1}'
        assert ptcc.check('(tool/call {:server "late" :tool "nothing"})', runtime=runtime)


@pytest.mark.parametrize(
    ("written", "value"),
    [("a\ud83d", "a\ufffd"), ("\ude00😀", "\ufffd😀"), (r"\ud83d", r"\ud83d"), (r'["\ud83d"]', ["\ufffd"])],
    ids=ascii,
)
def test_half_a_surrogate_pair_costs_only_itself(runtime, written, value):
    assert call(runtime, "raw", "answer", {"line": json.dumps({"content": text(written)})})["value"] == value


def tool_names(runtime):
    return [line.split()[0] for line in ptcc.run('(dir "raw")', runtime=runtime).unwrap()]


@pytest.mark.parametrize(
    "pages",
    [
        {"first": ["a", ""], "": ["b", None]},
        {"first": ["a", "2"], "2": ["b", ""]},
        {"first": ["a", "2"], "2": ["b", ""], "": ["a", "2"]},
    ],
    ids=["as a cursor", "as an end that is refused", "as an end that starts again"],
)
def test_an_empty_cursor(pages):
    with ptcc.Upstreams({"mcpServers": {"raw": raw_server("--pages", json.dumps(pages))}}) as runtime:
        assert tool_names(runtime) == ["a", "b"]


def test_a_changed_list_is_followed_within_the_allowed_tools(caplog):
    with upstreams(allowed_tools=["answer", "get-user", "new"]) as runtime:
        assert tool_names(runtime) == ["answer", "get_user"]
        assert "`allowed_tools` names `new`" in caplog.text
        assert call(runtime, "raw", "answer", {"tools": ["new", "state"]})["ok"]
        assert tool_names(runtime) == ["answer", "new"]
        for tool in ("state", "get_user"):
            with pytest.raises(ptcc.ProgramError, match="unknown_tool"):
                call(runtime, "raw", tool)


def test_a_server_that_knows_only_the_newer_handshake():
    with ptcc.Upstreams({"mcpServers": {"raw": raw_server("--modern")}}) as runtime:
        assert call(runtime, "raw", "a_b")["value"]["name"] == "a_b"


def test_the_sdk_s_spans_hold_no_credential(runtime, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("mcp.shared._otel._tracer", provider.get_tracer("test"))
    call(runtime, "raw", "leak", {"as": "error"})
    spans = "".join(span.to_json() for span in exporter.get_finished_spans())
    assert "has expired" in spans and TOKEN not in spans


def test_an_agent_is_told_of_the_servers_and_can_call_them(runtime):
    prompts = []

    def model(request):
        prompts.append(str([request.system, request.messages]))
        return '```clojure\n(return (:name (:value (tool/call {:server "raw" :tool "a_b"}))))\n```'

    assert ptcc.SubAgent("Ask.", runtime=runtime).run(llm=model).unwrap() == "a_b"
    assert "raw (Test data)" in prompts[0] and TOKEN not in prompts[0]


WRITE = '(tool/call {:server "raw" :tool "a-b"})'


@pytest.mark.parametrize(
    ("program", "options", "stops"),
    [
        (f"{WRITE} (quot 1 data/zero)", {}, True),
        ("(tool/raw/state {}) (quot 1 data/zero)", {}, True),
        (WRITE, {}, False),
        ('(tool/call {:server "raw" :tool "get-user" :args {:user-id 1}}) (quot 1 data/zero)', {}, False),
        (f"{WRITE} (quot 1 data/zero)", {"continuation_guard": lambda turn: "continue"}, False),
    ],
)
def test_an_agent_stops_when_a_program_fails_after_a_call_that_may_write(runtime, program, options, stops):
    llm = ptcc.ScriptedLLM(program, "(return 1)")
    step = ptcc.SubAgent.run("Go", {"zero": 0}, llm=llm, runtime=runtime, **options)
    assert len(step.tool_calls) == 1
    assert (step.fail and step.fail.reason, llm.remaining) == (
        ("partial_side_effects", 1) if stops else (None, 0)
    )
    assert not stops or [call["server"] for call in step.fail.details["matched_calls"]] == ["raw"]
