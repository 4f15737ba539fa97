import ast
import asyncio
import pickle
from functools import partial

import pytest

import ptcc

TYPED = ";; tool double: (n :int) -> :int\n(tool/double {:n data/n})"

MISUSE = [
    (lambda: ptcc.run(None), TypeError, "source must be a string"),
    (lambda: ptcc.compile(b"1"), TypeError, "source must be a string"),
    (lambda: ptcc.check(1), TypeError, "source must be a string"),
    (lambda: asyncio.run(ptcc.arun(["1"])), TypeError, "source must be a string"),
    (lambda: ptcc.run("1", [1]), TypeError, "context must be a mapping"),
    (lambda: ptcc.run("1", '{"a": 1}'), TypeError, "context must be .*, not str"),
    (lambda: ptcc.run("1", tools=[lambda: 1]), TypeError, "gives each a name"),
    (lambda: ptcc.run("1", tools={"t": ptcc.SubAgent("Go")}), TypeError, "pass its `as_tool"),
    (lambda: ptcc.Tool("size", len), TypeError, "takes the function first"),
    (lambda: ptcc.Program("1"), TypeError, "made by ptcc.compile"),
    (lambda: ptcc.run("1", tools=len), TypeError, "tools must be a mapping"),
    (lambda: ptcc.check("1", tools={"t": 1}), TypeError, "`t` must be a function"),
    (lambda: ptcc.run("1", signature=1), TypeError, "a signature must be"),
    (lambda: ptcc.compile("1", "(a :int"), ValueError, "bad signature"),
    (lambda: ptcc.check("1", ":integer"), ValueError, "bad signature"),
    (lambda: ptcc.run("1", memory=[1]), TypeError, "memory must be a mapping"),
    (lambda: ptcc.run("1", memory={1: 1}), TypeError, "strings as keys"),
    (lambda: ptcc.run("1", journal="x"), TypeError, "journal must be a mapping"),
    (lambda: ptcc.run("1", limits={"timeout": 1}), TypeError, "limits must be a ptcc.Limits"),
    (lambda: ptcc.run("1", runtime="upstreams.json"), TypeError, "runtime must be"),
    (lambda: ptcc.compile("1", runtime={}), TypeError, "runtime must be"),
    (lambda: ptcc.compile("1").run("x"), TypeError, "context must be a mapping"),
    (lambda: ptcc.compile("1").run({}, limits=5), TypeError, "limits must be"),
    (lambda: ptcc.compile(TYPED).run({}, {"double": lambda m: m}), ValueError, "not as the source declares"),
    (lambda: ptcc.Session(limits=5), TypeError, "limits must be"),
    (lambda: ptcc.Session(memory={1: 1}), TypeError, "strings as keys"),
    (lambda: ptcc.Session(runtime=1), TypeError, "runtime must be"),
    (lambda: ptcc.Session().eval(None), TypeError, "source must be a string"),
    (lambda: ptcc.Limits(timeout=0), ValueError, "above zero"),
    (lambda: ptcc.Limits(max_memory="1G"), TypeError, "must be an integer"),
    (lambda: ptcc.Limits(isolation="thread"), ValueError, "isolation must be"),
]


@pytest.mark.parametrize(("misuse", "error", "mentions"), MISUSE)
def test_misuse_raises(misuse, error, mentions):
    with pytest.raises(error, match=mentions):
        misuse()


@pytest.mark.parametrize(
    ("source", "arguments", "hint"),
    [
        ("(count data/xs)", {"context": {"xs": object()}}, "ptcc.expose(object"),
        ("(tool/t)", {"tools": {"t": ":int"}}, "pass one to `run`, in `tools`"),
        ("(tool/t)", {"tools": {"tool/t": list}}, "tool/t`"),
    ],
)
def test_a_slip_of_the_host_gets_a_hint(source, arguments, hint):
    assert hint in ptcc.run(source, **arguments).fail.message.partition("hint:")[2]


def test_records_print_as_the_manual_and_the_command_write_them():
    assert repr(ptcc.Signature.parse("(a :int) -> [:int]")) == "Signature.parse('(a :int) -> [:int]')"
    assert str(ptcc.check("(inc)")[0]).startswith("1:1: error[wrong_arity]: ")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("(+ 1", "parse_error"),
        ("(frist [])", "unbound_var"),
        ('(inc "a")', "type_error"),
        ("1" + " " * 2**18, "source_limit_exceeded"),
    ],
    ids=lambda text: text[:12],
)
def test_a_refused_program_is_a_step_an_exception_or_a_list(source, reason):
    step = ptcc.run(source, memory={"x": 1}, journal={"done": 2})
    assert (step.ok, step.value, step.fail.reason) == (False, None, reason)
    assert (dict(step.memory), step.journal) == ({"x": 1}, {"done": 2})
    with pytest.raises(ptcc.CompileError) as refused:
        ptcc.compile(source)
    assert (refused.value.reason, refused.value.message) == (reason, step.fail.message)
    assert ptcc.check(source) == refused.value.diagnostics


def test_check_runs_nothing_and_counts_from_one():
    calls = []
    (found,) = ptcc.check("(tool/t)\n  (frist [])", tools={"t": lambda: calls.append(1)})
    assert (found.severity, found.code, found.line, found.column, calls) == ("error", "unbound_var", 2, 4, [])
    assert found.hint == "did you mean `first`?"


def test_a_step_tells_all_that_happened():
    arguments = (
        '(println "hi") (def u (tool/t {:id data/id})) (return u) 0',
        {"id": 1},
        {"t": lambda id: id + 1},
        ":int",
    )
    for step in (ptcc.run(*arguments), asyncio.run(ptcc.arun(*arguments))):
        assert (step.ok, step.fail, step.unwrap(), step.prints, dict(step.memory)) == (
            True,
            None,
            2,
            ["hi"],
            {"u": 2},
        )
        assert [(call.name, call.args, call.result) for call in step.tool_calls] == [("t", {"id": 1}, 2)]
        assert step.usage.tool_calls == 1


def test_a_failure_is_a_value_until_it_is_unwrapped():
    program = ptcc.compile("(fail {:why data/why})")
    assert program.run({"why": 1}).fail.details["value"] == {"why": 1}
    with pytest.raises(ptcc.ProgramError) as failed:
        program(why=2)
    assert (failed.value.reason, failed.value.details["value"]) == ("failed", {"why": 2})


def test_the_tools_of_a_program_default_to_those_it_was_compiled_with():
    program = ptcc.compile("(tool/t)", tools={"t": lambda: 1})
    assert [program.run({}, {"t": lambda: 2}).value, program(), program.run({}, {}).fail.reason] == [
        2,
        1,
        "unknown_tool",
    ]


def test_a_header_types_the_tools_that_come_with_a_run():
    program, tools = ptcc.compile(TYPED), {"double": lambda n: n * 2}
    for n, expected in (("4", 8), ("four", "validation_error")):
        steps = [
            ptcc.run(TYPED, {"n": n}, tools),
            program.run({"n": n}, tools),
            asyncio.run(program.arun({"n": n}, tools)),
            *program.map([{"n": n}], tools=tools),
        ]
        assert [step.value or step.fail.reason for step in steps] == [expected] * 4


def test_a_given_signature_takes_the_place_of_a_faulty_one():
    assert ptcc.compile(";; signature: (oops\n1", ":int")() == 1


def test_a_program_pickles_with_its_signature():
    program = pickle.loads(pickle.dumps(ptcc.compile("(inc data/n)", "(n :int) -> :int")))
    assert (program(n=1), program.run({"n": 1.5}).fail.reason) == (2, "validation_error")


def test_the_generated_code_is_python_in_lines_that_can_be_read():
    python = ptcc.compile(
        "(->> data/rows (filter #(< 1 (:quantity-in-stock %) (:limit %))) (map :id))"
    ).python
    assert "program" in [node.name for node in ast.parse(python).body if isinstance(node, ast.FunctionDef)]
    assert max(map(len, python.splitlines())) <= 120


def scale(n: int, by: int = 2) -> int:
    return n * by


@pytest.mark.parametrize("tool", [scale, ptcc.Tool(scale, effect="read"), partial(scale, by=2)])
def test_a_listed_tool_has_the_name_of_its_function(tool):
    tools, source = [tool, ("one", lambda: 1)], "(return (tool/scale {:n (tool/one)}))"
    assert ptcc.run(source, tools=tools).value == 2
    assert ptcc.SubAgent("Go", tools=tools).run(llm=ptcc.ScriptedLLM(source)).value == 2


@pytest.mark.parametrize(
    ("tools", "error", "said"),
    [
        ([lambda: 1], TypeError, "no name of its own"),
        (["() -> :int"], TypeError, "no name of its own"),
        ([scale, partial(scale, by=3)], ValueError, "two tools are named `scale`"),
    ],
)
def test_a_listed_tool_needs_a_name_to_itself(tools, error, said):
    with pytest.raises(error, match=said):
        ptcc.run("1", tools=tools)
