import asyncio
import json
import sys
from contextlib import ExitStack

import pytest
from mcp import Client

import ptcc
from ptcc.server.caps import Caps
from ptcc.server.handlers import Handlers
from upstream.services import HERE, PATIENT

ALL = ["balance", "pay", "set_limit", "close_account", "silent"]
GO_ON = {"continuation_guard": lambda turn: "continue"}


@pytest.fixture
def made(tmp_path):
    (tmp_path / "calls").touch()
    return lambda: (tmp_path / "calls").read_text().split()


@pytest.fixture
def ledger(tmp_path):
    server = {"command": sys.executable, "args": ["-S", str(HERE / "ledger_server.py"), f"{tmp_path}/calls"]}
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            ptcc.Upstreams({"mcpServers": {"bank": server | PATIENT | settings}})
        )


def routed(tool, first="work"):
    return f'(tool/call {{:server "bank" :tool "{tool}" :args {{:first "{first}"}}}})'


def direct(tool, first="work"):
    return f'(tool/bank/{tool} {{:first "{first}"}})'


@pytest.mark.parametrize(
    ("effects", "waiting"),
    [
        (None, []),
        ({"approve": True}, ALL),
        ({"approve": "writes"}, ALL[1:]),
        ({"approve": "destructive"}, ["close_account", "silent"]),
        ({"approve": "writes", "tools": {"silent": {"effect": "read"}, "pay": {"approve": False}}}, ALL[2:4]),
        ({"approve": "writes", "effect": "write"}, ALL),
        ({"tools": {"set-limit": {"approve": True}}}, ["set_limit"]),
    ],
)
def test_the_configuration_says_what_waits(ledger, made, effects, waiting):
    source = f'(pmap #(tool/call {{:server "bank" :tool %}}) {json.dumps(ALL)})'
    step = ptcc.run(source, runtime=ledger(effects=effects))
    assert [call.args["tool"] for call in step.pending] == waiting
    assert sorted(made() + waiting) == sorted(ALL)


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_an_approved_call_is_made_once(ledger, made, isolation):
    options = {"runtime": ledger(effects={"approve": "writes"}), "limits": ptcc.Limits(isolation=isolation)}
    source = f"(map :value [{routed('balance')} {direct('pay')}])"
    first = ptcc.run(source, **options)
    [call] = first.pending
    assert (call.name, call.args, made()) == ("bank/pay", {"first": "work"}, ["balance"])
    done = ptcc.run(source, state=first.state, decisions={call.id: True}, **options)
    assert ptcc.run(source, state=done.state, **options).value == done.value == made() == ["balance", "pay"]


def test_a_server_that_was_down_does_not_escape_approval(ledger):
    runtime = ledger(command="no-such-command", effects={"approve": "destructive"})
    assert ptcc.run(routed("anything"), runtime=runtime).status == "waiting"


@pytest.mark.parametrize(
    ("effects", "said"),
    [({"aprove": True}, "aprove"), ({"tools": {"close_acount": {"approve": True}}}, "mean `close_account`")],
)
def test_a_misspelt_setting_is_refused(ledger, effects, said):
    with pytest.raises(ValueError, match=said):
        ledger(effects=effects)


@pytest.mark.parametrize(("fault", "milliseconds"), [("die", 120_000), ("hang", 1000)])
def test_a_write_with_no_reply_waits_in_doubt(ledger, made, fault, milliseconds):
    runtime, source = ledger(effects={}, request_timeout_ms=milliseconds), f"(:value {routed('pay', fault)})"
    first = ptcc.run(source, runtime=runtime)
    [call] = first.pending
    assert call.kind == "in_doubt" and "bank/pay" in call.reason
    assert ptcc.run(source, runtime=runtime, state=first.state).pending == [call]
    answer = ptcc.Answer({"ok": True, "value": "paid"})
    assert ptcc.run(source, runtime=runtime, state=first.state, decisions={call.id: answer}).value == "paid"
    assert made() == ["pay"]


def test_a_run_that_has_not_asked_to_wait_is_told_of_the_doubt(ledger):
    step = ptcc.run(f"((juxt :ok :in-doubt) {routed('pay', 'die')})", runtime=ledger())
    assert (step.value, [each.code for each in step.warnings]) == ([False, True], ["write_in_doubt"])


@pytest.mark.parametrize(
    ("tool", "first", "status", "times"),
    [
        ("pay", "work", "ok", 1),
        ("pay", "refuse", "ok", 2),
        ("pay", "die", "waiting", 1),
        ("set_limit", "die", "ok", 2),
        ("balance", "die", "ok", 2),
        ("silent", "work", "ok", 2),
    ],
)
def test_what_a_retried_turn_repeats(ledger, made, tool, first, status, times):
    llm = ptcc.ScriptedLLM(
        f"{routed(tool, first)} (quot 1 data/zero)", f"(return (:ok {direct(tool, first)}))"
    )
    step = ptcc.SubAgent.run("Go", {"zero": 0}, llm=llm, runtime=ledger(), **GO_ON)
    assert (step.status, step.value, made()) == (status, status == "ok" or None, [tool] * times)
    assert [call.kind for call in step.pending] == (["in_doubt"] if status == "waiting" else [])


@pytest.mark.parametrize(("effects", "reason"), [({}, "partial_side_effects"), ({"effect": "read"}, None)])
def test_an_agent_goes_on_only_after_reads(ledger, effects, reason):
    llm = ptcc.ScriptedLLM(f"{routed('pay')} (quot 1 data/zero)", "(return 1)")
    step = ptcc.SubAgent.run("Go", {"zero": 0}, llm=llm, runtime=ledger(effects=effects))
    assert (step.fail and step.fail.reason) == reason


@pytest.mark.parametrize(
    ("program", "reason", "said"),
    [
        (
            direct("close_account"),
            "approval_required",
            '`bank/close_account` with {"first" "work"} needs approval',
        ),
        (direct("pay", "die"), "write_in_doubt", "may or may not have been made"),
    ],
)
def test_the_mcp_server_says_that_it_cannot_wait(ledger, program, reason, said):
    handlers = Handlers(ptcc.Limits(timeout=60), Caps(), runtime=ledger(effects={"approve": "destructive"}))

    async def ask():
        async with Client(handlers.server()) as client:
            return (await client.call_tool("lisp_eval", {"program": program})).structured_content

    reply = asyncio.run(ask())
    assert reply["reason"] == reason and "cannot wait" in reply["message"]
    assert said in reply["message"]
