import pytest

import ptcc
from ptcc.compiler.header import declared_in


@pytest.mark.parametrize(
    ("source", "signature", "tools"),
    [
        ("1", None, {}),
        ("1\n;; signature: :int", None, {}),
        (";; tool calls: keep them few\n;; tool notes:\n;; none\n1", None, {}),
        (";; Sums.\n\n; signature: :int\n;; (roughly)\n1", ":int", {}),
        ("\ufeff;; signature: (a :int)\r\n;;   -> :int\r\n1", "(a :int) -> :int", {}),
        (
            "#!/bin/ptcc\n;;signature:\n;; (a :int,\n;;  signature :string) ->\n;; {b\n;; :int}",
            "(a :int, signature :string) -> {b :int}",
            {},
        ),
        (
            ";; tool get-user: (id :int) -> :map\n;; tool n:\n;;  :int",
            None,
            {"get-user": "(id :int) -> :map", "n": ":int"},
        ),
    ],
)
def test_reads_leading_comments(source, signature, tools):
    declared = declared_in(source)
    assert (declared.signature and str(declared.signature)) == signature
    assert {name: str(tool) for name, tool in declared.tools.items()} == tools


@pytest.mark.parametrize(
    ("source", "line", "column", "mentions"),
    [
        (";; signature: (a :nope) -> :int\n1", 1, 18, "no type `:nope`"),
        (";; about\r\n;; tool t: (a :int,\r\n  ;;   b int) -> :int\r\n1", 3, 10, "expected a type"),
        (";; signature: {a :int\n;; tool t: :int\n1", 1, 22, "got the end"),
        (";; signature: :int\n;; signature: :int\n1", 2, 4, "twice"),
        (";; tool a-b: :int\n;; tool a_b: :int\n1", 2, 4, "twice"),
    ],
)
def test_a_bad_header_is_the_programs_fault(source, line, column, mentions):
    [found] = ptcc.check(source)
    assert (found.code, found.line, found.column) == ("invalid_signature", line, column)
    assert mentions in found.message
    assert ptcc.run(source).fail.reason == "invalid_signature"


def test_the_header_is_enforced_unless_the_caller_gives_a_signature():
    source = ";; signature: (n :int) -> :any\ndata/n"
    assert ptcc.run(source, {"n": "a"}).fail.reason == "validation_error"
    assert ptcc.run(source, {"n": "a"}, signature=":string").value == "a"
    assert ptcc.run(";; signature: nonsense\n1", signature=":int").value == 1


def test_the_header_types_a_bare_function_only():
    def typed(id: str):
        return id

    source = ";; tool get-user: (id :int) -> :any\n(tool/get-user {:id data/id})"
    assert ptcc.compile(source, tools={"get_user": lambda id: id})(id="7") == 7
    assert ptcc.compile(source, tools={"get_user": typed})(id="7") == "7"
    [found] = ptcc.check(source, tools={"get_user": lambda name: name})
    assert (found.code, found.line) == ("invalid_signature", 1)


def test_declared_tools_stand_in_until_the_program_runs():
    program = ptcc.compile(";; tool t: () -> :int\n(tool/t)")
    assert program.run(tools={"t": lambda: 1}).value == 1
    assert "no function" in program.run().fail.message
    assert [found.code for found in ptcc.check(";; tool t: () -> :int\n(tool/u)")] == ["unknown_tool"]
