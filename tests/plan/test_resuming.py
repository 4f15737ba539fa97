import asyncio
import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

import ptcc
from plan.cast import Ledger, direct, doing, plan_of, review, statuses, written

FIXTURE = Path(__file__).with_name("paused_1.json")


def guarded(**fields):
    return plan_of(doing("draft"), review("ok", "draft", **fields), doing("send", "ok"), doing("aside"))


def test_a_pause_and_a_resume():
    ledger, plan = Ledger(), guarded(input="Send draft {{results.draft}}?")
    paused = plan.run(tools=ledger.tools)
    [pending] = paused.pending
    assert (paused.status, paused.results) == ("waiting", {"draft": 1, "aside": 1})
    assert (pending.task_id, pending.prompt, pending.context["upstream_results"]) == (
        "ok",
        "Send draft 1?",
        {"draft": 1},
    )
    assert plan.run(state=paused.state, tools=ledger.tools).status == "waiting"

    done = ptcc.Plan.resume(json.dumps(paused.state), tools=ledger.tools, reviews={"ok": {"approved": True}})
    assert (done.status, done.results["ok"], sorted(ledger.calls)) == (
        "ok",
        {"approved": True},
        ["aside", "draft", "send"],
    )


def test_a_resume_from_initial_results():
    ledger = Ledger()
    paused = guarded().run(tools=ledger.tools)
    assert guarded().run(tools=ledger.tools, initial_results=paused.results, reviews={"ok": "Looks fine"}).ok
    assert sorted(ledger.calls) == ["aside", "draft", "send"]


@pytest.mark.parametrize(
    "decision",
    [
        False,
        "No.",
        "rejected",
        {"approved": False},
        {"approved": None},
        {"approved": "false"},
        {"decision": "reject"},
        {"Approved": False},
        {"ok": False},
        {"verdict": "No, too dear"},
        "No, don't send it",
        "not approved",
        "Rejected: too dear",
        "n",
        " ",
        0,
        {},
    ],
)
def test_a_rejection_halts_its_dependents_and_is_never_replanned(decision):
    planner = ptcc.ScriptedLLM()
    result = guarded(on_failure="replan").run(
        "Send it", llm=planner, tools=Ledger().tools, reviews={"ok": decision}
    )
    assert statuses(result) == {"draft": "ok", "ok": "rejected", "send": "skipped", "aside": "ok"}
    assert (result.fail.reason, planner.requests) == ("review_rejected", [])


@pytest.mark.parametrize(
    ("signature", "decision"),
    [
        (None, "Notify them"),
        (None, "Yes, and no later than noon"),
        (None, {"approved": "OK", "note": "no"}),
        (":int", 0),
        (":string", "No sugar"),
        ("[:int]", []),
    ],
)
def test_an_answer_that_only_looks_like_a_no(signature, decision):
    result = guarded(signature=signature).run(tools=Ledger().tools, reviews={"ok": decision})
    assert (result.results["ok"], result.results["send"]) == (decision, 1)


def test_a_resume_needs_only_what_the_unfinished_tasks_need():
    plan = plan_of(
        direct("a", "(tool/look {:at data/place})"),
        {"id": "b", "agent": "scout", "input": "Look"},
        review("ok", "a", "b"),
        doing("send", "ok"),
        scout={"tools": ["look"]},
    )
    tools = Ledger().tools
    paused = plan.run(llm=lambda _: "(return 1)", tools=tools | {"look": lambda at: at}, context={"place": 1})
    assert ptcc.Plan.resume(paused.state, tools=tools, reviews={"ok": True}).results["send"] == 1


@pytest.mark.parametrize(
    ("option", "tight", "ample", "reason"),
    [("token_limit", 60, 120, "budget_callback_exceeded"), ("turn_budget", 1, 2, "turn_budget_exhausted")],
)
def test_a_budget_outlasts_a_pause(tmp_path, option, tight, ample, reason):
    plan = plan_of({"id": "a", "input": "Say"}, review("ok", "a"), {"id": "b", "input": "Say", "after": "ok"})
    options = {"llm": lambda _: ptcc.LLMResponse("Hi", output_tokens=60), "checkpoint": tmp_path / "run.json"}
    assert plan.run(**options, **{option: tight}).status == "waiting"
    assert plan.run(**options, **{option: tight}, reviews={"ok": True}).fail.reason == reason
    done = plan.run(**options, **{option: ample})
    assert (done.status, done.usage.total_tokens, done.usage.llm_requests) == ("ok", 60, 1)
    assert done.state["spent"]["output_tokens"] == 120


def test_a_task_is_on_the_disk_before_its_dependent_starts(tmp_path, monkeypatch):
    path, synced, fsync = tmp_path / "run.json", [], os.fsync
    path.touch(0o600)
    mode = path.stat().st_mode
    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), synced.append(os.fstat(file).st_ino)))
    tools = {"look": lambda: [ptcc.Plan.resume(path.read_bytes()).results, path.stat().st_ino in synced]}
    result = plan_of(direct("a", "1"), direct("b", "(tool/look {})", "a")).run(tools=tools, checkpoint=path)
    assert (result.results["b"], path.stat().st_mode) == ([{"a": 1}, True], mode)


def test_a_plan_that_cannot_start_leaves_no_checkpoint(tmp_path):
    result = plan_of(doing("a")).run(checkpoint=tmp_path / "run.json")
    assert (result.fail.reason, list(tmp_path.iterdir())) == ("invalid_plan", [])


def test_a_cancelled_run_stops_its_tools_and_resumes(tmp_path):
    ledger, path = Ledger(), tmp_path / "run.json"
    plan = plan_of(doing("a"), direct("b", "(tool/wait {})", "a"), doing("c", "b"))

    async def interrupted():
        started, stopped = asyncio.Event(), asyncio.Event()

        async def wait():
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        run = asyncio.create_task(plan.arun(tools=ledger.tools | {"wait": wait}, checkpoint=path))
        await started.wait()
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run
        await stopped.wait()

    asyncio.run(asyncio.wait_for(interrupted(), 60))
    assert ledger.calls == ["a"]
    assert plan.run(tools=ledger.tools | {"wait": lambda: 1}, checkpoint=path).ok
    assert ledger.calls == ["a", "c"]


def test_a_rejection_stands_until_it_is_decided_anew():
    tools = Ledger().tools
    refused = guarded(critical=False).run(tools=tools, reviews={"ok": False})
    assert (refused.status, "which was rejected" in refused.skipped["send"].message) == ("ok", True)
    assert "send" not in ptcc.Plan.resume(refused.state, tools=tools).results
    approved = ptcc.Plan.resume(refused.state, tools=tools, reviews={"ok": True})
    assert approved.results["send"] == 1
    with pytest.raises(ValueError, match="cannot be decided now"):
        ptcc.Plan.resume(approved.state, tools=tools, reviews={"ok": False})


@pytest.mark.parametrize(
    ("decision", "status"), [({"most": 5}, "ok"), ({"most": 50}, "rejected"), ({"most": "five"}, "failed")]
)
def test_a_decision_is_held_to_the_signature_and_the_predicate(decision, status):
    plan = guarded(signature="{most :int}", verification="(< (:most data/result) 10)")
    result = plan.run(tools=Ledger().tools, reviews={"ok": decision})
    assert (result.tasks["ok"].status, "send" in result.results) == (status, status == "ok")


def test_the_first_version_of_the_format_resumes():
    ledger = Ledger()
    result = ptcc.Plan.resume(FIXTURE.read_bytes(), tools=ledger.tools, reviews={"prüfung": True})
    assert (result.status, ledger.calls) == ("ok", ["send"])
    assert result.results["due"] == {"on": date(2030, 1, 31), "by_shop": {7: "Zürich"}}
    assert result.results["later"] == date(2030, 2, 1)
    assert result.state["spent"]["turns"] == 1
    assert "extra is down" in result.skipped["extra"].message
    assert [(each.task_id, each.plan.tasks[0].id) for each in result.replan_history] == [("guess", "guess")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"ptcc_plan_state": 3}', "version 3 .* upgrade ptcc"),
        (FIXTURE.read_text("utf-8")[:200], "damaged"),
        ('{"tasks": ["a"]}', "not the state"),
        (FIXTURE.read_text("utf-8"), "another plan"),
    ],
    ids=["newer", "cut", "a plan", "another"],
)
def test_a_checkpoint_that_is_not_this_runs_is_left_alone(tmp_path, content, words):
    (path := tmp_path / "run.json").write_text(content, "utf-8")
    with pytest.raises(ValueError, match=words):
        plan_of(direct("a", "1")).run(checkpoint=path)
    assert path.read_text("utf-8") == content


def test_a_checkpoint_keeps_a_declared_decimal(tmp_path):
    plan = plan_of(direct("a", "(* 2 1.10M)", signature=":decimal"))
    for _ in ("run", "read back"):
        assert repr(plan.run(checkpoint=tmp_path / "run.json").results) == "{'a': Decimal('2.20')}"


def test_a_checkpoint_that_cannot_be_written_stops_the_plan_and_keeps_the_results(tmp_path):
    path = tmp_path / "run.json"

    def block():
        path.unlink()
        path.mkdir()

    result = plan_of(direct("a", "(tool/block {})"), direct("b", "1", "a")).run(
        tools={"block": block}, checkpoint=path
    )
    assert (result.fail.reason, result.results, list(tmp_path.iterdir())) == (
        "checkpoint_error",
        {"a": None},
        [path],
    )


def test_a_result_that_is_not_data_fails_its_own_task():
    result = plan_of(direct("a", "(tool/open {})")).run(tools={"open": lambda: object()})
    assert (result.tasks["a"].fail.reason, result.state["results"]) == ("invalid_result", {})


def test_no_finished_task_runs_again_after_a_crash(tmp_path):
    text, path = written(doing("a"), doing("b", "a"), doing("c", "b"), doing("d", "c")), tmp_path / "run.json"
    crashing = (
        "import os, sys, ptcc\n"
        "tools = {'do': lambda name: os._exit(9) if name == 'c' else 'before'}\n"
        "ptcc.Plan.parse(sys.argv[1]).run(tools=tools, checkpoint=sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", crashing, text, path], timeout=120).returncode == 9
    ledger = Ledger()
    for _ in range(2):
        result = ptcc.Plan.parse(text).run(tools=ledger.tools, checkpoint=path)
        assert (result.results, ledger.calls) == ({"a": "before", "b": "before", "c": 1, "d": 1}, ["c", "d"])


def test_after_an_error_a_resume_runs_the_failed_task_but_not_a_skipped_one():
    ledger = Ledger(b=1, x=1)
    plan = plan_of(doing("x", on_failure="skip"), doing("b"))
    failed = plan.run(tools=ledger.tools, max_concurrency=1)
    assert (ptcc.Plan.resume(failed.state, tools=ledger.tools).status, ledger.calls) == (
        "ok",
        ["x", "b", "b"],
    )
