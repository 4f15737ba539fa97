import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ptcc
from plan.cast import direct, plan_of, review, statuses, written

FIXTURE = Path(__file__).parents[1] / "plan" / "crashed_2.jsonl"
MAIL = '(tool/mail {:text "hello"})'
REFUND = "(tool/refund {:order_id 2 :amount 250})"


@pytest.fixture(params=["state", "checkpoint", "store"])
def resume(request, tmp_path):
    """Runs a plan, or a planner, and then carries on from wherever the last call left it."""
    kept = {}
    if request.param == "store":
        kept = {"store": ptcc.Store(tmp_path / "runs.db"), "run_id": "r"}
    elif request.param == "checkpoint":
        kept = {"checkpoint": tmp_path / "run.json"}

    def resume(plan, *mission, **options):
        result = plan.run(*mission, retry_delay=0, **kept, **options)
        if request.param == "state" and result.state:
            kept["state"] = json.dumps(result.state)
        return result

    return resume


def approving(result):
    return {call.id: True for call in result.pending}


def test_a_program_waits_for_an_approval_and_the_other_tasks_go_on(bank, resume):
    pay = direct("pay", f"(tool/mail {{:text (str (rand-int 1000000))}}) {REFUND}")
    plan = plan_of(pay, direct("after", "1", "pay"), direct("aside", "2"))
    paused = resume(plan, tools=bank.tools)
    assert statuses(paused) == {"pay": "waiting", "after": "not_run", "aside": "ok"}
    [call] = paused.pending
    assert (call.task_id, call.name, call.args["amount"], call.kind) == ("pay", "refund", 250, "approval")
    assert resume(plan, tools=bank.tools).pending[0].id == call.id
    assert resume(plan, tools=bank.tools, decisions={"0" * 16: True}).fail.reason == "unknown_decision"
    for _ in ("once", "again"):
        done = resume(plan, tools=bank.tools, decisions=approving(paused))
        assert (done.status, done.results["pay"], bank.writes[1:]) == ("ok", {"receipt": "r2"}, [(2, 250)])


def test_an_agent_waits_and_is_neither_asked_nor_charged_again(bank, resume):
    plan = plan_of({"id": "pay", "agent": "clerk", "input": "Pay"}, clerk={"tools": ["mail", "refund"]})
    replies = [ptcc.LLMResponse(program, output_tokens=10) for program in (MAIL, REFUND, "(return 7)")]
    options = {"tools": bank.tools, "llm": ptcc.ScriptedLLM(*replies), "turn_budget": 3}
    paused = resume(plan, **options)
    done = resume(plan, **options, decisions=approving(paused))
    assert (done.results, bank.writes) == ({"pay": 7}, ["hello", (2, 250)])
    assert (paused.usage.total_tokens, done.usage.total_tokens) == (20, 10)


def test_a_tool_that_declares_nothing_can_pause(resume):
    calls = []

    def send():
        if not ptcc.current_call().approved:
            raise ptcc.Pause("needs a manager")
        return "sent"

    plan, tools = plan_of(direct("a", "(tool/note {}) (tool/send {})")), {"note": lambda: calls.append(1)}
    paused = resume(plan, tools=tools | {"send": send})
    done = resume(plan, tools=tools | {"send": send}, decisions=approving(paused))
    assert (paused.pending[0].call.reason, done.results, calls) == ("needs a manager", {"a": "sent"}, [1])


def test_a_rejected_call_is_not_retried(bank, resume):
    plan = plan_of(direct("pay", REFUND, on_failure="retry"), direct("after", MAIL, "pay"))
    [call] = resume(plan, tools=bank.tools).pending
    for _ in ("once", "again"):
        result = resume(plan, tools=bank.tools, decisions={call.id: ptcc.Reject("too much")})
        assert (statuses(result), bank.writes) == ({"pay": "rejected", "after": "skipped"}, [])
        assert (result.fail.reason, "too much" in result.fail.message) == ("rejected", True)


def test_no_retry_or_resume_repeats_a_write(bank, resume):
    plan = plan_of(direct("a", f"[{MAIL} {MAIL} (tool/broken {{}})]", on_failure="retry"))
    assert resume(plan, tools=bank.tools).tasks["a"].attempts == 3
    done = resume(plan, tools=bank.tools | {"broken": lambda: "up"})
    assert (done.results, bank.writes) == ({"a": [1, 2, "up"]}, ["hello", "hello"])


def test_an_agents_second_attempt_is_told_of_the_writes(bank):
    task = {"id": "a", "agent": "clerk", "input": "Mail", "on_failure": "retry"}
    llm = ptcc.ScriptedLLM(f'{MAIL} (fail "lost")', f"(return {MAIL})")
    result = plan_of(task, clerk={"tools": ["mail"]}).run(tools=bank.tools, llm=llm, retry_delay=0)
    assert (result.results, bank.writes) == ({"a": 1}, ["hello"])
    assert "hello" in llm.requests[1].messages[0]["content"]


def test_a_repair_repeats_no_write_and_keeps_a_waiting_task(bank, resume):
    pay = direct("pay", "(tool/refund {:order_id (rand-int 1000000) :amount 250})")
    first = written(pay, direct("a", f'{MAIL} (fail "no")', on_failure="replan"))
    llm = ptcc.ScriptedLLM(first, written(pay, direct("b", MAIL), direct("c", MAIL, "pay")))
    planner = ptcc.Planner(llm, bank.tools)
    paused = resume(planner, "Chores")
    assert (paused.results, paused.replan_count, bank.writes) == ({"b": 1}, 1, ["hello"])
    done = resume(planner, "Chores", decisions=approving(paused))
    assert (done.results["c"], done.replan_count, len(bank.writes)) == (3, 1, 3)


@pytest.mark.parametrize(
    ("decision", "status", "value"),
    [
        (True, "ok", {"approved": True}),
        (ptcc.Answer({"most": 5}), "ok", {"most": 5}),
        (ptcc.Reject("later"), "error", None),
        (False, "error", None),
    ],
)
def test_a_store_lists_reviews_and_approvals(bank, tmp_path, decision, status, value):
    store = ptcc.Store(tmp_path / "runs.db")
    options = {"tools": bank.tools, "store": store, "run_id": "r"}
    plan_of(review("o>k"), direct("pay", REFUND)).run(**options)
    question, call = store.waiting()["r"]
    assert (question.name, question.args["prompt"], call.name) == ("human_review", "Go on?", "refund")
    store.decide("r", question.id, decision)
    store.decide("r", call.id, True)
    for _ in ("once", "again"):
        result = ptcc.Plan.resume(**options)
        assert (result.status, result.results.get("o>k"), bank.writes) == (status, value, [(2, 250)])
    assert (store.waiting(), store.get("r").status) == ({}, status)
    with pytest.raises(ValueError, match="another plan"):
        plan_of(direct("x", "1")).run(**options)


def test_a_second_runner_is_turned_away(tmp_path):
    options, plan = (
        {"store": ptcc.Store(tmp_path / "runs.db"), "run_id": "r"},
        plan_of(direct("a", "(tool/t {})")),
    )
    tools = {"t": lambda: plan.run(**options).fail.reason}
    assert plan.run(tools=tools, **options).results == {"a": "run_in_progress"}


CRASHING = written(
    direct("first", "{:n 1}"), direct("pay", f"[{MAIL} (tool/refund {{:order_id 1 :amount 40}})]", "first")
)


def settled(bank, **options):
    doubt = ptcc.Plan.resume(tools=bank.tools, **options)
    assert [(call.name, call.kind) for call in doubt.pending] == [("refund", "in_doubt")]
    done = ptcc.Plan.resume(tools=bank.tools, decisions={doubt.pending[0].id: ptcc.Answer("r1")}, **options)
    return (done.results, bank.writes) == ({"first": {"n": 1}, "pay": ["mailed", "r1"]}, [])


@pytest.mark.parametrize("kept", ["checkpoint=sys.argv[2]", "store=ptcc.Store(sys.argv[2]), run_id='r'"])
def test_a_crash_in_a_write_leaves_it_in_doubt(bank, tmp_path, kept):
    code = (
        "import os, sys, ptcc\n"
        "tools = {'mail': lambda text: 'mailed', 'refund': lambda **_: os.kill(os.getpid(), 9)}\n"
        "tools = {name: ptcc.Tool(fn, effect='write') for name, fn in tools.items()}\n"
        f"ptcc.Plan.parse(sys.argv[1]).run(tools=tools, {kept})"
    )
    path = tmp_path / "run"
    assert subprocess.run([sys.executable, "-c", code, CRASHING, path]).returncode == -9
    options = {"store": ptcc.Store(path), "run_id": "r"} if "store" in kept else {"checkpoint": path}
    assert settled(bank, **options)


@pytest.mark.parametrize("tail", [b"", b'{"state>@results:pay": "[1'], ids=["whole", "torn"])
def test_version_2_of_the_checkpoint(bank, tmp_path, tail):
    with Path(shutil.copy(FIXTURE, path := tmp_path / "run.json")).open("ab") as file:
        file.write(tail)
    assert settled(bank, checkpoint=path)
    assert json.loads(path.read_bytes())["results"]["pay"] == ["mailed", "r1"]


def test_a_state_has_no_results_of_reads_and_a_result_pickles(bank):
    result = plan_of(direct("a", "(count (tool/orders {}))"), review("ok")).run(tools=bank.tools)
    assert "total" not in json.dumps(result.state)
    assert pickle.loads(pickle.dumps(result)).state == result.state


def test_the_listener_hears_of_calls(bank):
    events = []
    plan_of(direct("a", MAIL)).run(tools=bank.tools, on_event=events.append)
    kinds = [event.kind for event in events if event.task_id == "a"]
    assert kinds == ["task_started", "call_started", "call_ended", "task_succeeded"]
    assert events[3].details["call"].result == 1
