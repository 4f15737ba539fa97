import json
import re
from importlib.resources import files

import pytest

import ptcc
from plan.cast import Ledger, direct, doing, review, statuses, written


def asked(llm, number):
    return llm.requests[number].messages[-1]["content"]


def test_faults_go_back_to_the_model():
    ledger, events = Ledger(), []
    llm = ptcc.ScriptedLLM(
        "I need to think.", written(direct("a", "(tool/doo {})", "z")), written(doing("a"))
    )
    planner = ptcc.Planner(
        llm=llm, tools=ledger.tools, available_tools={"do": "Does a chore."}, constraints=["Be brief"]
    )
    result = planner.run("Tidy {{the}} shed", on_event=events.append)
    assert (result.status, result.results, result.plan.mission) == ("ok", {"a": 1}, "Tidy {{the}} shed")
    assert all(
        words in asked(llm, 0) for words in ["Tidy {{the}} shed", "name :string", "Does a chore.", "Be brief"]
    )
    assert "cannot be read as JSON" in asked(llm, 1)
    assert "did you mean `do`?" in asked(llm, 2) and "`z`, which is no task" in asked(llm, 2)
    assert [event.kind for event in events] == [
        "planning_started", "planning_retry", "planning_retry", "planning_finished",
        "execution_started", "task_started", "task_succeeded", "execution_finished",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("replies", "reason", "words"),
    [
        (["{}"] * 3, "invalid_plan", "no tasks"),
        ([RuntimeError("no credit")], "planning_failed", "no credit"),
        (
            [written({"id": "mission_impossible", "input": "No tool can fly."})],
            "mission_impossible",
            "can fly",
        ),
    ],
)
def test_when_there_is_no_plan(replies, reason, words):
    result = ptcc.Planner(ptcc.ScriptedLLM(replies)).run("Fly")
    assert (result.fail.reason, words in result.fail.message, result.plan) == (reason, True, None)
    with pytest.raises(ptcc.PlanError, match=words):
        ptcc.Planner(ptcc.ScriptedLLM(replies)).plan("Fly")


def test_a_description_is_enough_to_plan_with():
    llm = ptcc.ScriptedLLM(written({"agent": "w", "input": "Look"}, w={"tools": ["search"]}))
    assert ptcc.Planner(llm, available_tools={"search": "Finds pages."}).plan("Look").agents["w"].tools == (
        "search",
    )


@pytest.mark.parametrize("relisted", [[], [doing("a")], [direct("a", '"changed"')]])
def test_a_replan_keeps_what_has_finished(relisted):
    ledger = Ledger()
    first = written(doing("a"), doing("b", "a", verification='"b is stale"'), doing("c", "b"))
    llm = ptcc.ScriptedLLM(
        first, written(*relisted, direct("b2", "(inc (:a data/results))", "a"), doing("c", "b2"))
    )
    result = ptcc.Planner(llm=llm, base_tools=ledger.tools).run("Count")
    assert (result.results, ledger.calls, result.usage.tool_calls) == ({"a": 1, "b2": 2, "c": 1}, [*"abc"], 3)
    assert result.plan.to_dict()["tasks"][0]["input"] == doing("a")["input"]
    [replan] = result.replan_history
    assert (replan.task_id, replan.diagnosis, replan.output, replan.new_task_count) == (
        "b",
        "b is stale",
        "1",
        2,
    )
    assert [task.id for task in replan.plan.tasks] == [*"abc"]
    assert all(words in asked(llm, 1) for words in ["Count", 'The result of "a"', "`b` failed", "b is stale"])


@pytest.mark.parametrize(
    ("ids", "limits", "count", "words"),
    [
        ("aaaa", {}, 3, "max_replan_attempts"),
        ("abc", {"max_total_replans": 2}, 2, "max_total_replans"),
        ("a", {"max_total_replans": 0}, 0, "max_total_replans"),
    ],
)
def test_replans_are_limited(ids, limits, count, words):
    llm = ptcc.ScriptedLLM([written(direct(name, '(fail "stuck")', on_failure="replan")) for name in ids])
    result = ptcc.Planner(llm, **limits).run("Try")
    assert (result.fail.reason, result.replan_count, llm.remaining) == ("max_replans_exceeded", count, 0)
    assert words in result.fail.message
    assert ("What failed before that" in asked(llm, -1)) == (count > 1)


def test_a_repair_cannot_drop_a_review():
    ledger, failing = Ledger(), direct("a", '(fail "stuck")', on_failure="replan")
    llm = ptcc.ScriptedLLM(
        written(failing, review("ok", "a"), doing("send", "ok")),
        written(doing("send")),
        written(review("ok"), doing("send")),
        written(review("ok"), doing("send", "ok")),
    )
    result = ptcc.Planner(llm, ledger.tools).run("Send")
    assert (statuses(result), ledger.calls) == ({"ok": "waiting", "send": "not_run"}, [])
    assert "must keep this `human_review`" in asked(llm, 2) and "must still wait for `ok`" in asked(llm, 3)


STUCK = direct("a", '(fail "stuck")', on_failure="replan")
SEND = "(tool/send-mail {})"
GUARDED = [STUCK, review("ok", "a"), direct("send", SEND, "ok")]


@pytest.mark.parametrize(
    "plans",
    [
        [GUARDED, [review("ok"), direct("other", SEND)]],
        [GUARDED, [review("ok"), direct("other", "(map tool/send_mail [{}])")]],
        [GUARDED, [review("ok"), {"id": "other", "agent": "mailer", "input": "Send"}]],
        [GUARDED, [review("ok"), review("yes"), direct("other", SEND, "yes")]],
        [GUARDED, [review("ok"), STUCK], [review("ok"), direct("other", SEND)]],
        [
            [review("yes"), direct("first", SEND, "yes"), STUCK | {"depends_on": "first"}, *GUARDED[1:]],
            [review("ok"), direct("other", SEND, "yes")],
        ],
        [
            [review("no", critical=False), STUCK, direct("send", SEND, "no")],
            [review("no", critical=False), direct("other", SEND)],
        ],
    ],
    ids=["new id", "as a value", "an agent", "another review", "in two steps", "used approval", "rejected"],
)
def test_a_repair_cannot_call_a_tool_that_waited_for_a_review(plans):
    llm = ptcc.ScriptedLLM([written(*tasks, mailer={"tools": ["send_mail"]}) for tasks in plans])
    result = ptcc.Planner(llm, {"send-mail": lambda: 1}, max_plan_attempts=1).run(
        "Send", reviews={"yes": True, "no": False}
    )
    assert "other" not in result.results
    assert re.search("it can call `send_mail`, so it must wait for `(ok|no)`", result.fail.message)


def test_a_repair_can_use_a_tool_that_needed_no_review_and_try_an_approved_action_again():
    ledger = Ledger(send=1)
    llm = ptcc.ScriptedLLM(
        written(doing("look"), STUCK, review("ok", "a"), doing("send", "ok")),
        written(doing("again"), review("ok", "again"), doing("send", "ok", on_failure="replan")),
        written(doing("resend", "ok")),
    )
    result = ptcc.Planner(llm, ledger.tools).run("Send", reviews={"ok": True})
    assert (result.status, ledger.calls[-3:]) == ("ok", ["again", "send", "resend"])


def test_the_planner_is_shown_the_context_and_held_to_it():
    llm = ptcc.ScriptedLLM([written(direct("n", f"(count data/{name})")) for name in ("ordres", "orders")])
    assert ptcc.Planner(llm, context={"orders": [{"amount": 2}]}).run("Count").results == {"n": 1}
    assert "data/orders [{amount :int}]" in asked(llm, 0) and "did you mean `orders`?" in asked(llm, 1)


def test_a_run_that_asked_for_a_new_plan_resumes_with_a_mission():
    ledger = Ledger()
    stuck = ptcc.Plan.parse([doing("first"), STUCK | {"depends_on": "first"}]).run(tools=ledger.tools)
    llm = ptcc.ScriptedLLM(f"As in [1]:\n```json\n{json.dumps([doing('b')])}\n```")
    done = ptcc.Plan.resume(stuck.state, mission="Chores", llm=llm, tools=ledger.tools)
    assert (stuck.fail.reason, done.status, ledger.calls) == ("replan_required", "ok", ["first", "b"])
    with pytest.raises(ValueError, match="nothing to resume"):
        ptcc.Plan.resume(mission="Chores", llm=llm)


def test_a_repair_that_stays_invalid_keeps_the_results():
    llm = ptcc.ScriptedLLM([written(direct("a", "1"))] * 3)
    plan = ptcc.Plan.parse([direct("a", "1"), direct("b", "2", "a", verification="false")])
    result = plan.run("Count", llm=llm)
    assert (result.fail.reason, result.results, result.plan.tasks) == (
        "repair_plan_invalid",
        {"a": 1},
        plan.tasks,
    )


def test_a_checkpoint_spares_the_planning_too(tmp_path):
    ledger = Ledger()
    llm = ptcc.ScriptedLLM(written(doing("a"), review("ok", "a"), doing("b", "ok")))
    planner = ptcc.Planner(llm, ledger.tools, checkpoint=tmp_path / "run.json")
    assert planner.run("Chores").status == "waiting"
    with pytest.raises(ValueError, match="another mission"):
        planner.run("Other chores")
    assert (planner.run("Chores", reviews={"ok": True}).status, ledger.calls) == ("ok", ["a", "b"])


def test_planning_draws_on_the_same_budget():
    llm = ptcc.ScriptedLLM(
        ptcc.LLMResponse(written("Say"), output_tokens=90), ptcc.LLMResponse("Hi", output_tokens=20)
    )
    result = ptcc.Planner(llm, token_limit=100).run("Greet")
    assert (result.fail.reason, result.usage.total_tokens) == ("budget_callback_exceeded", 110)


def test_the_example_in_the_prompt_is_a_good_plan():
    prompt = (files("ptcc.plan") / "prompts/planner.md").read_text("utf-8")
    plan = ptcc.Plan.parse(
        re.search(r"```json(.*?)```", prompt, re.DOTALL)[1], {"stock": ":any", "sales": ":any"}
    )
    assert (plan.warnings, plan.critique().issues) == ((), [])
