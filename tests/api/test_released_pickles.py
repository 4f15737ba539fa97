"""Pickles made by the release at 5563fec. They name its modules, and are never made again."""

import pickle
import sys
from datetime import date
from pathlib import Path

import pytest

import ptcc
import released

FIXTURES = Path(__file__).parent / "fixtures" / "pickles_1"

same_python = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it holds Python 3.11's bytecode")


def load(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize(
    ("name", "context", "value"),
    [
        ("program_plain", {"xs": [1, 2]}, 5),
        ("program_typed", {"n": 2}, {"paid": 31.5, "by": "user 7"}),
        ("program_model", {}, released.Order(id=3, total=1.5)),
        ("program_prelude", {"id": 4}, ["USER 4", 0.2]),
    ],
)
def test_a_program_runs(name, context, value, isolation):
    assert load(name).run(context, limits=ptcc.Limits(isolation=isolation)).unwrap() == value


def test_a_step_is_whole():
    step = load("step_ok")
    user = {"id": 2, "name": "user 2"}
    assert (step.ok, step.value, step.prints) == (True, user, ["hello"])
    assert (dict(step.memory), step.journal, step.summaries) == ({"n": 2}, {"t": user}, {"a": "did"})
    assert [(call.name, call.args, call.result) for call in step.tool_calls] == [("lookup", {"id": 2}, user)]
    assert step.usage.tool_calls == 1


def test_failed_steps_keep_their_reasons():
    failed = load("step_failed")
    assert (failed.fail.reason, failed.prints) == ("tool_error", ["before"])
    assert failed.tool_calls[0].error == "no such account"
    assert load("step_refused").fail.reason == "parse_error"


def test_an_agents_step_is_whole():
    step = load("step_agent")
    assert (step.value, len(step.turns), step.usage.turns) == (3, 1, 1)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[(:a (:tags (first rows))) (map #(get (last rows) % 0) [[1 2] true])]", ["a", [None, 1.5]]),
        ("[(keys (assoc ranked :aa 0)) (peek waiting)]", [["a", "aa", "b"], 1]),
        ("(vec (conj members 2))", [1, 2, 3]),
        ('[(ex-data problem) (second (re-find pattern "abb")) (str sym)]', [{"code": 4}, "bb", "x"]),
        ("[(.plusDays day 1) (.format day fmt) (.toMinutes span)]", [date(2026, 3, 5), "04/03/2026", 90]),
        ("[(str month) (str clock) (.getHost link)]", ["2026-03", "09:30", "example.org"]),
        ("[(str moment) (count big) (plus 1 2)]", ["2026-03-04T05:06:07Z", 100, 3]),
    ],
)  # fmt: skip
def test_data_in_memory_is_read(source, value):
    assert ptcc.run(source, memory=load("memory_data")).unwrap() == value


@same_python
@pytest.mark.parametrize("isolation", ["inline", "process"])
@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[(scale 2) (area 3) (area 2 4) (depth 2000) (named 1)]", [6, 9, 8, 2000, "user 1"]),
        ("(totals [{:n 1} {:n 2} {:n 3}])", 5),
        ("[(seven) (both 2) (add2 1) (ends [1 2 3]) (odd 3) (safe nil)]", [7, 7, 3, [1, 3], True, 1]),
        ("[(fine 2) (either {:b 1}) (fast 2) (sort before [2 1])]", [True, 1, 6, [1, 2]]),
        ("[(vec (conj by-size 4)) (speak {:kind :dog})]", [[4, 3, 2, 1], "woof"]),
        ("[(transduce xf summing 0 (range 10)) (transduce halting + [1 -2 3])]", ["6", -2]),
        ("(map #(take 3 %) [naturals ones wheel])", [[0, 1, 2], [1, 1, 1], [1, 2, 1]]),
        ("(map #(take 2 %) [from-zero later])", [[0, 5], [1, 2]]),
        ("(count (map both (range 1000)))", 1000),
    ],
)
def test_functions_in_memory_are_called(source, value, isolation):
    limits, tools = ptcc.Limits(isolation=isolation), {"lookup": released.lookup}
    assert ptcc.run(source, tools=tools, memory=load("memory_code"), limits=limits).unwrap() == value


@same_python
def test_a_workers_functions_run_in_a_worker():
    step = ptcc.run("(both rate)", memory=load("memory_isolated"), limits=ptcc.Limits(isolation="process"))
    assert step.unwrap() == 10


@same_python
def test_a_memoized_function_keeps_each_runs_results_apart():
    memory = load("memory_memoized")
    for shared in (memory, pickle.loads(pickle.dumps(memory))):
        for user in ("alice", "bob"):
            step = ptcc.run(
                "[(who 1) (who 2) (who 2)]", tools={"user": lambda user=user: user}, memory=shared
            )
            assert (step.value, len(step.tool_calls)) == (["setup", user, user], 1)
