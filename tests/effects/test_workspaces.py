import asyncio
import json
from importlib.util import find_spec

import pytest

import ptcc

javascript = pytest.mark.skipif(find_spec("quickjs_rs") is None, reason="needs the js extra")


def script(body):
    return f"export default async function run(ctx) {{ {body} }}"


def resumed(workspace, source, step, decision=True, calls=slice(None)):
    decisions = {call.id: decision for call in step.pending[calls]}
    return workspace.program(source, state=json.loads(json.dumps(step.state)), decisions=decisions)


@pytest.mark.parametrize("is_kept", [False, True])
def test_on_ask_can_pause_and_is_not_asked_again(tmp_path, is_kept):
    asked = []

    def on_ask(name, args):
        asked.append(args["command"])
        if "two" in args["command"]:
            raise ptcc.Pause("ask the owner")
        return "one" in args["command"]

    workspace = ptcc.Workspace(tmp_path, {"ask": ["bash"], "on_ask": on_ask})
    source = """(tool/bash {:command "echo one >> f"})
                (try (tool/bash {:command "echo no >> f"}) (catch Exception e 0))
                (tool/bash {:command "echo two >> f"}) (tool/read {:path "f"})"""
    kept = {"store": ptcc.Store(tmp_path / "runs.db"), "run_id": "r"} if is_kept else {}
    step = workspace.program(source, **kept)
    assert (step.status, step.pending[0].reason) == ("waiting", "ask the owner")
    options = (kept or {"state": step.state}) | {"decisions": {step.pending[0].id: True}}
    assert (asyncio.run(workspace.aprogram(source, **options)).value, len(asked)) == ("one\ntwo\n", 3)


def test_a_run_that_ends_while_on_ask_is_asked_has_nothing_in_doubt(tmp_path):
    def on_ask(name, args):
        raise KeyboardInterrupt

    workspace = ptcc.Workspace(tmp_path, {"ask": ["bash"], "on_ask": on_ask})
    kept = {"store": ptcc.Store(tmp_path / "runs.db"), "run_id": "r"}
    with pytest.raises(KeyboardInterrupt):
        workspace.tool("bash", {"command": "echo hi"}, **kept)
    [call] = kept["store"].waiting()["r"]
    step = workspace.tool("bash", {"command": "echo hi"}, **kept, decisions={call.id: True})
    assert (call.kind, step.value["stdout"]) == ("approval", "hi\n")


def test_on_ask_can_refuse_what_a_tools_own_approval_allowed(bank, tmp_path):
    workspace = ptcc.Workspace(tmp_path, {"ask": ["refund"], "on_ask": lambda *_: False}, tools=bank.tools)
    source = "(tool/refund {:order_id 2 :amount 250})"
    step = resumed(workspace, source, workspace.program(source))
    assert ("was not approved" in step.fail.message, bank.writes) == (True, [])


def test_a_mended_turn_runs_bash_again(bank, tmp_path):
    tools = ptcc.Workspace(tmp_path, {"allow": ["bash"]}, tools=bank.tools).tools
    append = '(tool/bash {:command "echo x >> f"})'
    llm = ptcc.ScriptedLLM(f"{append} (tool/broken {{}})", f'{append} (return (tool/read {{:path "f"}}))')
    assert ptcc.SubAgent.run("Go", tools=tools, llm=llm).value == "x\nx\n"


def test_bash_is_killed_at_the_limit_in_a_stored_run(tmp_path):
    kept = {"store": ptcc.Store(tmp_path / "runs.db"), "run_id": "r", "limits": {"timeoutMs": 200}}
    step = ptcc.Workspace(tmp_path, {"allow": ["bash"]}).tool(
        "bash", {"command": "sleep 20; touch f"}, **kept
    )
    assert (step.status, (tmp_path / "f").exists()) == ("error", False)


@javascript
def test_a_pause_passes_through_catch_and_siblings_go_on(bank, tmp_path):
    workspace = ptcc.Workspace(tmp_path, tools=bank.tools)
    source = script("""
        let turn = 0;
        return Promise.all((await ctx.tool("orders")).map(async ({id, total}) => {
          try { await ctx.tool("refund", {order_id: id, amount: total}); }
          catch { await ctx.tool("mail", {text: "caught"}); }
          return ctx.tool("mail", {text: `${id} is number ${++turn}`});
        }));""")
    step = workspace.program(source)
    assert ([call.args["order_id"] for call in step.pending], len(bank.writes)) == ([2, 3], 2)
    rejected = resumed(workspace, source, step, False)
    assert (rejected.fail.reason, len(bank.writes)) == ("rejected", 2)
    step = resumed(workspace, source, step, calls=slice(1, 2))
    step = resumed(workspace, source, step, calls=slice(0))
    step = resumed(workspace, source, step)
    assert step.value == resumed(workspace, source, step).value == [2, 6, 4]
    assert bank.writes == [(1, 40), "1 is number 1", (3, 900), "3 is number 2", (2, 250), "2 is number 3"]


@javascript
def test_a_call_that_nothing_awaits_still_makes_the_run_wait(bank, tmp_path):
    workspace = ptcc.Workspace(tmp_path, tools=bank.tools)
    source = script('ctx.tool("refund", {order_id: 2, amount: 250}); await ctx.tool("orders"); return 5;')
    assert (resumed(workspace, source, workspace.program(source)).value, bank.writes) == (5, [(2, 250)])


@javascript
def test_time_and_chance_are_replayed(bank, tmp_path):
    workspace = ptcc.Workspace(tmp_path, tools=bank.tools)
    source = script("""
        const seen = [Math.random(), Math.random(), Date.now(), +new Date(), Date(), performance.now()];
        await ctx.tool("mail", {text: JSON.stringify(seen)});
        await ctx.tool("refund", {order_id: 2, amount: 250});
        class Day extends Date {}
        return [seen, new Day(0).toISOString(), new Date() instanceof Date, Date.UTC(1970, 0, 2)];""")
    seen, *rest = resumed(workspace, source, workspace.program(source)).value
    assert (bank.writes[1:], json.loads(bank.writes[0])) == ([(2, 250)], seen)
    assert rest == ["1970-01-01T00:00:00.000Z", True, 86_400_000]
    assert 0 <= seen[0] < 1 and seen[0] not in (
        seen[1],
        workspace.program(script("return Math.random()")).value,
    )
