import threading

import pytest

import ptcc
from plan.cast import Cast, Ledger, direct, doing, plan_of, statuses

ALWAYS = 99
THIRD_TIME = '(or (= data/result 3) "too early")'


def run(ledger, **fields):
    plan = plan_of(doing("a", **fields), doing("b", "a"), doing("c", "b"))
    result = plan.run(tools=ledger.tools, retry_delay=0)
    return (
        result.fail.reason if result.fail else result.status,
        result.tasks["a"].status,
        "".join(ledger.calls),
    )


@pytest.mark.parametrize(
    ("fields", "failures", "expected"),
    [
        ({}, 1, ("task_failed", "failed", "a")),
        ({"critical": False}, 1, ("ok", "skipped", "a")),
        ({"on_failure": "skip"}, 1, ("ok", "skipped", "a")),
        ({"on_failure": "retry"}, 2, ("ok", "ok", "aaabc")),
        ({"on_failure": "retry"}, ALWAYS, ("task_failed", "failed", "aaa")),
        ({"on_failure": "retry", "max_retries": 2, "critical": False}, ALWAYS, ("ok", "skipped", "aa")),
        ({"on_verification_failure": "retry"}, 1, ("ok", "ok", "aabc")),
        ({"on_failure": "replan"}, 1, ("replan_required", "failed", "a")),
    ],
)
def test_on_failure(fields, failures, expected):
    assert run(Ledger(a=failures), **fields) == expected


@pytest.mark.parametrize(
    ("policy", "fields", "expected"),
    [
        ("stop", {}, ("task_failed", "failed", "a")),
        ("stop", {"on_failure": "retry"}, ("task_failed", "failed", "a")),
        ("stop", {"critical": False}, ("ok", "skipped", "a")),
        ("skip", {}, ("ok", "skipped", "a")),
        ("retry", {}, ("ok", "ok", "aaabc")),
        ("retry", {"max_retries": 2}, ("task_failed", "failed", "aa")),
        ("retry", {"max_retries": 2, "on_failure": "replan"}, ("replan_required", "failed", "aa")),
        ("replan", {}, ("replan_required", "failed", "a")),
    ],
)
def test_on_verification_failure(policy, fields, expected):
    assert run(Ledger(), verification=THIRD_TIME, on_verification_failure=policy, **fields) == expected


@pytest.mark.parametrize(
    ("predicate", "reason", "words"),
    [
        (
            '(str "got " data/result " after " (:a data/depends) " from " data/input)',
            "verification_failed",
            "got 2 after 1 from (+ 1 1)",
        ),
        ('(fail "no good")', "verification_failed", "no good"),
        ("(= data/result 3)", "verification_failed", "(= data/result 3), which gave false"),
        ("data/result", "verification_failed", "which gave 2 and not true"),
        ("(+ data/result (:x data/result))", "verification_error", "type_error"),
    ],
)
def test_only_true_passes(predicate, reason, words):
    result = plan_of(direct("a", "1"), direct("b", "(+ 1 1)", "a", verification=predicate)).run()
    fail = result.tasks["b"].fail
    assert (fail.reason, words in fail.message, result.results) == (reason, True, {"a": 1})


def test_a_predicate_that_crashes_is_not_retried():
    fields = {"on_failure": "retry", "on_verification_failure": "retry"}
    assert run(Ledger(), verification="(+ 1 (:x data/result))", **fields) == ("task_failed", "failed", "a")


def test_a_retry_is_told_the_diagnosis():
    llm = Cast(a=['{"n": -4}', '{"n": 4}'])
    check = '(or (pos? (:n data/result)) "n must be above zero")'
    task = {"id": "a", "input": "[a]", "signature": "{n :int}", "verification": check}
    result = plan_of(task | {"on_verification_failure": "retry"}).run(llm=llm, retry_delay=0)
    first, second = llm.asked("a")
    assert (result.results, result.tasks["a"].attempts) == ({"a": {"n": 4}}, 2)
    assert ("above zero" in first, "above zero" in second, "-4" in second) == (False, True, True)


def test_dependents_of_a_skipped_task_say_why():
    plan = plan_of(doing("a", on_failure="skip"), doing("b", "a"), doing("c", "b"), doing("d"))
    result = plan.run(tools=Ledger(a=1).tools)
    assert (result.status, result.results, list(result.skipped)) == ("ok", {"d": 1}, ["a", "b", "c"])
    assert result.skipped["c"].message.startswith(
        "it needs `b`, which was skipped because `a` was: tool_error"
    )
    assert "a is down" in result.skipped["c"].message


def test_stop_starts_nothing_and_asks_no_planner_but_keeps_what_was_under_way():
    began, failed, planner = threading.Event(), threading.Event(), ptcc.ScriptedLLM()

    def slow():
        began.set()
        return failed.wait(30)

    plan = plan_of(
        direct("bad", '(do (tool/wait {}) (fail "no"))'),
        direct("slow", "(tool/slow {})"),
        direct("next", "1", "slow"),
    )
    result = plan.run(
        "A mission",
        llm=planner,
        tools={"slow": slow, "wait": lambda: began.wait(30)},
        on_event=lambda event: event.kind == "task_failed" and failed.set(),
    )
    assert statuses(result) == {"bad": "failed", "slow": "ok", "next": "not_run"}
    assert (result.fail.details["task_id"], result.results, planner.requests) == ("bad", {"slow": True}, [])
