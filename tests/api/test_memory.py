import asyncio
import pickle

import pytest

import ptcc

BOTH_WAYS = pytest.mark.parametrize("optimize", [False, True])


@BOTH_WAYS
def test_a_remembered_function_has_the_tools_inputs_and_definitions_of_its_caller(optimize):
    source = "(def unit 1) (defn f [] [(tool/who) data/x unit]) (f)"
    first = ptcc.run(source, {"x": 1}, {"who": lambda: "first"}, optimize=optimize)
    second = ptcc.run("(def unit 2) (f)", {"x": 2}, {"who": lambda: "second"}, memory=first.memory)
    assert (first.value, second.value) == (["first", 1, 1], ["second", 2, 2])
    assert (len(first.tool_calls), len(second.tool_calls)) == (1, 1)
    assert ptcc.run("(f)", memory=first.memory).fail.reason == "unknown_tool"


@pytest.mark.parametrize(
    ("body", "limits", "reason"),
    [
        ("(loop [] (recur))", ptcc.Limits(timeout=0.05), "timeout"),
        ("(count (vec (range 1000000)))", ptcc.Limits(max_memory=2**20), "memory_exceeded"),
        ("(tool/t)", ptcc.Limits(max_tool_calls=0), "tool_call_limit_exceeded"),
    ],
)
def test_a_remembered_function_has_the_limits_of_its_caller(body, limits, reason):
    tools = {"t": lambda: 1}
    memory = ptcc.run(f"(defn f [] {body})", tools=tools).memory
    assert ptcc.run("(f)", tools=tools, memory=memory, limits=limits).fail.reason == reason


@BOTH_WAYS
@pytest.mark.parametrize("ending", ["(fail :no)", "(inc data/absent)", "(frist [])", '"no integer"'])
def test_only_a_run_that_succeeds_commits(ending, optimize):
    step = ptcc.run(f"(def a 2) (def b 3) {ending}", signature=":int", memory={"a": 1}, optimize=optimize)
    assert (step.ok, dict(step.memory)) == (False, {"a": 1})


@BOTH_WAYS
def test_no_run_and_no_reader_changes_a_memory(optimize):
    first = ptcc.run("(def xs (mapv inc (range 3))) xs", optimize=optimize)
    first.value.clear()
    first.memory["xs"].clear()
    second = ptcc.run("(def xs (reduce conj xs [4 5]))", memory=first.memory, optimize=optimize)
    assert (first.memory["xs"], second.memory["xs"]) == ([1, 2, 3], [1, 2, 3, 4, 5])


def test_memory_keeps_lisp_values_and_survives_a_copy_or_a_pickle():
    memory = ptcc.run("(def k :a) (def s #{1}) (let [n 2] (defn f [x] (* n x)))").memory
    assert (memory["k"], memory["s"]) == ("a", [1])
    for kept in (memory, pickle.loads(pickle.dumps(memory))):
        assert ptcc.run("[(keyword? k) (set? s) (f 2)]", memory=kept).value == [True, True, 4]
    assert ptcc.run("(f 2)", memory=dict(memory)).value == 4


def test_a_session_keeps_the_last_three_results():
    session = ptcc.Session()
    assert session.eval("[*1 *2 *3]").value == [None] * 3
    for source in ("1", ":two", "(fail 0)", "(", "#(+ 3 %)"):
        session.eval(source)
    assert session.eval("[(*1 1) (keyword? *2) *3]").value == [4, True, 1]


def test_a_failed_entry_changes_no_definition_but_keeps_its_finished_tasks():
    calls = []
    session = ptcc.Session({"t": lambda: calls.append(1) or 5}, memory={"a": 1})
    assert not session.eval('(def a (task "once" (tool/t))) (fail :no)').ok
    assert not session.eval("(").ok
    assert dict(session.memory) == {"a": 1}
    assert (session.eval('(task "once" (tool/t))').value, calls) == (5, [1])


def test_the_context_of_an_entry_adds_to_the_sessions_for_that_entry():
    session = ptcc.Session(context={"a": 1, "b": 1})
    assert session.eval("[data/a data/b]", {"b": 2}).value == [1, 2]
    assert asyncio.run(session.aeval("(def c data/b) c")).value == session.memory["c"] == 1


def test_each_entry_has_the_whole_of_the_limits_and_sessions_share_nothing():
    one, other = (ptcc.Session({"t": lambda: 1}, ptcc.Limits(max_tool_calls=1)) for _ in range(2))
    assert [one.eval(source).ok for source in ("(def x (tool/t))", "(tool/t)", "(tool/t) (tool/t)")] == [
        True,
        True,
        False,
    ]
    assert other.eval("x").fail.reason == "unbound_var"
