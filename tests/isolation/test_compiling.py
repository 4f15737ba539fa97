"""With isolation, a worker compiles the program."""

import enum
import json
import marshal
import os
import pickle
import time
from dataclasses import dataclass
from functools import partial
from itertools import count

import pytest

import ptcc
from ptc_runtime.isolation import host
from ptcc.compiler import pipeline, remote

pytestmark = pytest.mark.skipif(os.name != "posix", reason="workers need a POSIX system")

PROCESS = ptcc.Limits(isolation="process")
NUMBERS = count()


def unseen(source):
    return f"{source} ; {__name__} {next(NUMBERS)}"


@dataclass
class User:
    name: str


class Name(enum.StrEnum):
    USER = "user"


def user(id: int) -> User:
    return User("Ann")


TOOLS = {Name.USER: user, "secret": ptcc.Tool(lambda: 1, private=True)}
PRELUDE = '(ns crm "Users.") (def first-id 1) (defn user "One." [id] (tool/user {:id id}))'
ROWS = {"rows": [{"name": "Ann", "state": "open"}]}


@pytest.mark.parametrize(
    ("source", "options", "said"),
    [
        ("(+ 1", {}, "parse_error"),
        ("(nothing 1) (nor 2)", {}, "unbound_var"),
        ('(tool/user {:id "x"})', {}, "validation_error"),
        ("(tool/usr {:id 1})", {}, "unknown_tool"),
        ("(tool/secret)", {}, "private_tool_unauthorized"),
        ("{:name 1}", {"signature": User}, "validation_error"),
        (';; signature: () -> :int\n"a"', {}, "validation_error"),
        ("\n  (quot 1 (count data/none))", {"context": {"none": []}}, "arithmetic_error"),
        ("(:nme (tool/user {:id 1}))", {}, "unknown_field"),
        ("(map :nme data/rows)", {"context": ROWS}, "unknown_field"),
        ('(filter #(= (:state %) "Open") data/rows)', {"context": ROWS}, "constant_comparison"),
        ("(:nme (crm/user crm/first-id))", {"prelude": PRELUDE}, "unknown_field"),
        ("(crm/usr 1)", {"prelude": PRELUDE}, "invalid_form"),
    ],
)
def test_failures_and_warnings_are_those_of_an_inline_run(source, options, said):
    inline, isolated = (ptcc.run(source, tools=TOOLS, limits=each, **options) for each in (None, PROCESS))
    assert (isolated.value, isolated.fail, isolated.warnings) == (inline.value, inline.fail, inline.warnings)
    assert said == (isolated.fail.reason if isolated.fail else isolated.warnings[0].code)
    assert ptcc.check(source, tools=TOOLS, limits=PROCESS, **options) == ptcc.check(
        source, tools=TOOLS, **options
    )


def test_data_is_followed_through_a_function_of_an_earlier_turn():
    session = ptcc.Session(limits=PROCESS)
    session.eval("(defn names [rows] (map :nme rows))").unwrap()
    assert [found.code for found in session.eval("(names data/rows)", ROWS).warnings] == ["unknown_field"]


def by_an_agent(source, _):
    llm = ptcc.ScriptedLLM([f"```clojure\n{source}\n```"])
    return ptcc.SubAgent("Add.", signature=":int", limits=PROCESS).run(llm=llm)


@pytest.mark.parametrize(
    "run",
    [
        lambda source, _: ptcc.run(source, limits=PROCESS),
        lambda source, _: ptcc.Session(limits=PROCESS).eval(source),
        lambda source, _: ptcc.CodeMode({}, limits=PROCESS).run(source),
        lambda source, folder: ptcc.Workspace(folder).program(source, limits=PROCESS),
        by_an_agent,
        lambda source, _: ptcc.compile(source, limits=PROCESS).run(),
        lambda source, _: ptcc.compile(source, limits=PROCESS).run(limits=ptcc.Limits(timeout=9)),
        lambda source, _: pickle.loads(pickle.dumps(ptcc.compile(source, limits=PROCESS))).run(),
        lambda source, _: ptcc.check(source, limits=PROCESS) or ptcc.run(source, limits=PROCESS),
    ],
)
def test_the_host_neither_compiles_a_program_nor_loads_its_code(monkeypatch, tmp_path, run):
    monkeypatch.setattr(pipeline.Compilation, "__init__", lambda *_: pytest.fail("the host compiled"))
    monkeypatch.setattr(marshal, "loads", lambda *_, loads=marshal.loads: refuse_units(loads(*_)))
    assert run(unseen("(return (+ 1 2))"), tmp_path).value == 3


def refuse_units(loaded):
    assert type(loaded) is not tuple, "the host loaded a unit"
    return loaded


def test_a_repeated_program_is_compiled_once_and_still_runs_inline(monkeypatch):
    source, jobs, compile = unseen("(inc data/n)"), [], remote.compile_in_worker
    monkeypatch.setattr(remote, "compile_in_worker", lambda *given: jobs.append(1) or compile(*given))
    assert [ptcc.run(source, {"n": n}, limits=PROCESS).value for n in (1, 2)] == [2, 3]
    assert (len(jobs), ptcc.run(source, {"n": 3}).value) == (1, 4)


@pytest.fixture
def compiler_is(monkeypatch):
    """Has the worker call another function in the compiler's place."""
    return lambda *call: monkeypatch.setattr(remote, "partial", lambda *_: partial(*call))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ((time.sleep, 60), "timeout"),
        ((bytearray, 2**31), "source_limit_exceeded"),
        ((os._exit, 9), "worker_crashed"),
    ],
)
def test_a_compiler_that_is_stuck_greedy_or_dead_fails_its_run_alone(monkeypatch, compiler_is, call, reason):
    source = unseen("(+ 1 2)")
    monkeypatch.setattr(host, "_GRACE", 0)
    monkeypatch.setattr(remote, "allowance", lambda *_: 0.05 if reason == "timeout" else 60)
    compiler_is(*call)
    assert ptcc.run(source, limits=PROCESS).fail.reason == reason
    assert [found.severity for found in ptcc.check(source, limits=PROCESS)] == ["error"]
    with pytest.raises(ptcc.CompileError, match=f"^{reason}:"):
        ptcc.compile(source, limits=PROCESS)
    monkeypatch.undo()
    assert ptcc.run(source, limits=PROCESS).value == 3


@pytest.mark.parametrize(
    "answer",
    [
        None,
        ["refused", []],
        ["refused", [["error", "code", 1]]],
        ["compiled", "A", True, None, 0.0],
        ["compiled", "", True, None, -1.0],
        ["compiled", "", True, [[], [["field", ":a", [], [1, 1, 1, 2], True, []]]], 0.0],
        ["compiled", "", True, [[], [["field", ":a", [[{}]], [1, 1, 1, 2], True, []]]], 0.0],
    ],
)
def test_a_garbled_answer_is_a_failure(compiler_is, answer):
    compiler_is(str, json.dumps(answer))
    assert ptcc.run(unseen("1"), limits=PROCESS).fail.reason == "worker_crashed"
