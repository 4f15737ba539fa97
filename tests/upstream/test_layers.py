"""Preludes, the checker and traces, against a real server."""

import json

import pytest

import ptcc
from ptcc.tracing.secrets import redact
from upstream.services import call, raw_server

PROCESS = ptcc.Limits(isolation="process", timeout=60)
USERS = """(ns users)
(defn- fetch [id] (:value (tool/call {:server "raw" :tool "get-user" :args {:user-id id}})))
(defn name-of [id] (:name (fetch id)))"""


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    down = raw_server(cwd=str(tmp_path_factory.mktemp("down") / "absent"))
    with ptcc.Upstreams({"mcpServers": {"raw": raw_server(), "down": down}}) as opened:
        yield opened


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_an_export_calls_an_upstream(runtime, limits):
    assert ptcc.run("(users/name-of 1)", prelude=USERS, runtime=runtime, limits=limits).unwrap() == "get_user"


@pytest.mark.parametrize(
    ("source", "mentions"),
    [("(users/name-of [1])", "`user_id` of the tool"), ("(inc (users/name-of 1))", "got a string")],
)
def test_its_schemas_type_the_export(runtime, source, mentions):
    step = ptcc.run(source, prelude=USERS, runtime=runtime)
    assert mentions in step.fail.message and step.tool_calls == []


@pytest.mark.parametrize(
    ("server", "tool", "granted"),
    [
        ("raw", "a-b", True),
        ("raw", "a_b", True),
        ("down", "any", True),
        ("raw", "nothing", False),
        ("other", "state", False),
    ],
)
def test_attaching_agrees_with_calling(runtime, server, tool, granted):
    prelude = ptcc.Prelude.compile(f'(ns a) (defn f [] (tool/call {{:server "{server}" :tool "{tool}"}}))')
    miss = prelude.check(ptcc.AttachContext(runtime))
    assert ptcc.run("(a/f)", prelude=prelude, runtime=runtime).fail == miss
    if granted:
        assert miss is None and call(runtime, server, tool)["ok"] == (server == "raw")
    else:
        assert miss.details["requirement"] == f"upstream:{server}/{tool}"
        with pytest.raises(ptcc.ProgramError, match="unknown_tool"):
            call(runtime, server, tool)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("raw/a-b", '(tool/call {:server "raw" :tool "a-b"'),
        ("down/any", '(tool/call {:server "down" :tool "any"'),
        ("raw/get_usr", "did you mean `get_user`?"),
        ("raww/state", "did you mean `raw`?"),
    ],
)
def test_the_short_form_calls_only_a_tool_that_it_is_sure_of(runtime, name, hint):
    step = ptcc.run(f"(tool/{name} {{}})", runtime=runtime)
    assert (step.fail.reason, step.tool_calls) == ("unknown_tool", [])
    assert hint in step.fail.message


def test_nil_leaves_out_a_parameter_whose_schema_is_a_reference(runtime):
    assert call(runtime, "raw", "get_user", {"user_id": 7, "tier": None})["value"]["got"] == '{"user_id": 7}'


def test_traces_and_prompts_know_of_a_credential():
    secret = "known to one upstream"
    assert redact(secret) == secret
    ptcc.Upstreams({"upstreams": {}, "credentials": {"key": {"source": "literal", "value": secret}}})
    assert secret not in redact(f"a file holds {secret}")


def test_a_trace_shows_a_call_as_a_program_writes_it(runtime, tmp_path):
    with ptcc.trace(tmp_path / "trace.jsonl"):
        ptcc.SubAgent("Ask.", runtime=runtime, prelude=USERS).run(llm=lambda _: "(return (users/name-of 1))")
    events = map(json.loads, (tmp_path / "trace.jsonl").read_text().splitlines())
    assert [event["fields"]["args"] for event in events if event.get("kind") == "tool"] == [
        {"server": "raw", "tool": "get_user", "args": {"user_id": 1}}
    ]
