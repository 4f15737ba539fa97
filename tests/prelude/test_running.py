import asyncio
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ptcc
from support import check_failure, check_value

PROCESS = ptcc.Limits(isolation="process", timeout=30)

VALUES = [
    ('(crm/name-of " 1 ")', "Ada"),
    ("[crm/page-size (crm/page-size) (util/scaled 2)]", [50, 50, 100]),
    ("(map util/twice [1 2])", [2, 4]),
    ("(pmap crm/name-of [1 2])", ["Ada", None]),
    ("[(util/total 1) (util/total 1 2 3) (util/span 5) (util/span 2 5)]", [1, 6, 5, 3]),
    ("[(util/even-steps? 10) (util/even-steps? 7)]", [True, False]),
    ("((util/adder 2) 1)", 5),
    ("(util/plus-one 1)", 2),
    ('(re-find (:pattern util/table) "abbc")', "bb"),
    ("(take 2 (map inc (util/naturals)))", [1, 2]),
    ("(first (filter odd? (map inc (util/naturals))))", 1),
    ("(reduce (fn [sum x] (if (> x 2) (util/stop sum) (+ sum x))) 0 [1 2 3 4])", 3),
    ("(util/finish 1) 2", 1),
    ("(util/rate)", 3),
    ("[(util/count [1]) (count [1])]", ["1 items", 1]),
    ("(defn tagged [x] x) (def twice 0) [(crm/name-of 1) ((util/adder 1) 0)]", ["Ada", 2]),
    ("(require '[util :as u :refer [twice]] '[clojure.set :as s]) [(u/span 1) (twice 2)]", [1, 4]),
    ("(ns mine (:require [util :refer :all])) (let [total 1] [(twice total) (count [])])", [2, "0 items"]),
]
FAILURES = [
    ("(crm/tagged 1)", "invalid_form", "`crm` has no export `tagged`"),
    ("(declare crm/base) crm/base", "invalid_form", "has no export `base`"),
    ("(require '[crm :refer [tagged]])", "invalid_form", "has no export `tagged`"),
    ("(map crm/get-usr [1])", "invalid_form", "did you mean `crm/get-user`?"),
    ("(get-user 1)", "unbound_var", "did you mean `crm/get-user`?"),
    ("(defn crm/get-user [id] 1)", "invalid_form", "`crm` is protected"),
    ("(def crm/other 1)", "invalid_form", "`crm` is protected"),
    ("(let [crm/page-size 1] 2)", "invalid_form", "cannot be bound"),
    ("(crm/name-of! 2)", "failed", "{:missing 2}"),
    ("(util/twice data/text)", "type_error", "(defn twice [x] (* 2 x))"),
]
CONTEXT = {"rate": 3, "text": "a"}


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected, crm, tools):
    check_value(source, expected, context=CONTEXT, tools=tools, prelude=crm)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions, crm, tools):
    check_failure(source, reason, mentions, context=CONTEXT, tools=tools, prelude=crm)


def test_a_worker_gives_the_same_answers(crm, tools):
    for source, expected in VALUES:
        assert ptcc.run(source, CONTEXT, tools, None, None, crm, PROCESS).unwrap() == expected
    for source, reason, _ in FAILURES:
        assert ptcc.run(source, CONTEXT, tools, prelude=crm, limits=PROCESS).fail.reason == reason


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_a_failure_says_whose_line_it_shows(limits):
    prelude = "(ns a)\n(defn f [g x]\n  (inc (g x)))"
    inside, outside = (
        ptcc.run(f"(a/f #({g} %) data/s)", {"s": "a"}, prelude=prelude, limits=limits).fail
        for g in ("identity", "dec")
    )
    assert "at line 3, column 3 of the prelude" in inside.message
    assert (inside.details["prelude_line"], inside.details.get("line")) == (3, None)
    assert "prelude" not in outside.message and outside.details["line"] == 1


def test_every_entry_point_takes_a_prelude(crm, crm_source, tools):
    source, program = "(crm/name-of 1)", ptcc.compile("(crm/name-of 1)", None, tools, crm)
    steps = [
        ptcc.run(source, tools=tools, prelude=crm_source),
        asyncio.run(ptcc.arun(source, tools=tools, prelude=[crm])),
        program.run({}),
        asyncio.run(program.arun()),
        *program.map([{}]),
        ptcc.compile(source, prelude=crm).run(tools=tools),
        ptcc.Session(tools, prelude=crm).eval(source),
    ]
    assert [(step.value, [call.name for call in step.tool_calls]) for step in steps] == [
        ("Ada", ["fetch_user"])
    ] * 7
    assert program() == "Ada"
    assert ptcc.check(source, prelude=crm) == []


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_a_session_remembers_its_own_definitions_alone(crm, tools, limits):
    session = ptcc.Session(tools, limits, prelude=crm)
    session.eval("(def add (util/adder 1)) (def name-of crm/name-of) (defn f [x] (util/twice x))").unwrap()
    assert session.eval("[(add 1) (name-of 1) (f 4)]").unwrap() == [3, "Ada", 8]
    assert set(session.memory) == {"add", "name-of", "f"}


def test_a_remembered_function_uses_the_prelude_of_the_run_that_calls_it():
    memory = ptcc.run("(defn f [] (a/version))", prelude="(ns a) (defn version [] 1)").memory
    assert ptcc.run("(f)", memory=memory, prelude="(ns a) (defn version [] 2)").value == 2
    assert "attach the prelude" in ptcc.run("(f)", memory=memory).fail.message


def test_memory_cannot_replace_an_export(crm, tools):
    assert ptcc.run("crm/page-size", None, tools, memory={"crm/page-size": 1}, prelude=crm).value == 50


def test_exports_run_under_the_limits_of_the_run():
    prelude = "(ns a) (defn spin [] (loop [] (recur))) (defn chat [] (tool/t) (tool/t))"
    limits, tools = ptcc.Limits(timeout=0.05, max_tool_calls=1), {"t": lambda: 1}
    reasons = [
        ptcc.run(f"(a/{f})", None, tools, prelude=prelude, limits=limits).fail.reason
        for f in ("spin", "chat")
    ]
    assert reasons == ["timeout", "tool_call_limit_exceeded"]


def test_constants_are_evaluated_once_and_no_run_changes_them():
    prelude = ptcc.Prelude.compile("(ns a) (def luck (rand)) (def xs (vec (range 100)))")
    program = ptcc.compile("[a/luck (count (reduce conj a/xs (range 100))) a/xs]", prelude=prelude)
    first = program()
    program()[2].clear()
    with ThreadPoolExecutor(4) as threads:
        assert [step.value for step in program.map([{}] * 8, threads)] == [first] * 8
    assert program.run(limits=PROCESS).value == first == [first[0], 200, list(range(100))]


def test_a_program_pickles_with_its_prelude(crm, tools):
    program = pickle.loads(pickle.dumps(ptcc.compile("(crm/name-of data/id)", prelude=crm)))
    assert program.run({"id": 1}, tools).value == "Ada"
    assert program.run({"id": 1}).fail.reason == "prelude_attach_failed"


def test_a_pickled_program_runs_in_a_new_process():
    program = pickle.dumps(ptcc.compile("(a/f data/n)", prelude="(ns a) (def k 2) (defn f [n] (* k n))"))
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(n=4), end='')"
    assert subprocess.run([sys.executable, "-c", code], input=program, capture_output=True).stdout == b"8"


def test_an_export_hides_a_builtin_of_its_name_and_no_other():
    prelude = "(ns math) (defn floor [x] :mine)"
    assert ptcc.run("[(math/floor 1.5) (math/sqrt 4)]", prelude=prelude).unwrap() == ["mine", 2.0]


def test_nothing_of_preludes_is_loaded_without_one():
    code = (
        "import sys, ptcc; ptcc.run('(doc map)'); ptcc.compile('1')(); print('ptcc.prelude' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
