"""Each code has a file in `snapshots`, of programs and what is said about them, and a row in the manual.

To rewrite the messages after a change: `pytest tests/typecheck/test_diagnostics.py --refresh-snapshots`.
"""

import ast
import re
from pathlib import Path

import pytest

import ptcc

SNAPSHOTS = sorted((Path(__file__).parent / "snapshots").glob("*.txt"))
PAGE = Path(__file__).parents[2] / "docs" / "diagnostics.md"
BETWEEN_CASES, BELOW_SOURCE = "\n====\n", "\n----\n"
PRIVATE = {"vault": ptcc.Tool(":any", private=True)}  # which a header cannot declare
CONTEXT = {"orders": [{"status": "paid", "Unit Price": 2, "lines": [{"qty": 1}]}], "clients": [object()]}


def diagnostics_of(source):
    if source.startswith(";; prelude"):
        with pytest.raises(ptcc.CompileError) as refused:
            ptcc.Prelude.compile(source)
        return refused.value.diagnostics
    if source.startswith(";; with data"):
        return ptcc.check(source, context=CONTEXT)
    return ptcc.check(source, tools=PRIVATE if "tool/vault" in source else None)


def cases_in(snapshot):
    for case in snapshot.read_text(encoding="utf-8").split(BETWEEN_CASES):
        source = case.partition(BELOW_SOURCE)[0]
        yield source, diagnostics_of(source)


def rendered(source, diagnostics):
    said = [f"{found.severity}[{found.code}]: {found.render(source)}\n" for found in diagnostics]
    return source + BELOW_SOURCE + "".join(said)


def documented():
    """The severities of each code."""
    rows = re.findall(r"^\| `(\w+)` \| ([a-z, ]+) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return {code: set(severities.split(", ")) for code, severities in rows}


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_messages_are_as_recorded(snapshot, request):
    cases = list(cases_in(snapshot))
    for source, diagnostics in cases:
        assert {found.code for found in diagnostics} == {snapshot.stem}, source
        assert {found.severity for found in diagnostics} <= documented()[snapshot.stem], source
        assert all(found.hint for found in diagnostics), source
    now = BETWEEN_CASES.join(rendered(*case) for case in cases)
    if request.config.getoption("--refresh-snapshots", default=False):
        snapshot.write_text(now, encoding="utf-8")
    assert now == snapshot.read_text(encoding="utf-8")


def codes_given(node):
    """The expressions that `node` uses as the code of a diagnostic."""
    match node:
        case ast.Call(func=ast.Name("error" | "warning" | "Refusal" | "Problem"), args=[code, *_]):
            return [code]
        case ast.keyword("code", code) | ast.Assign([ast.Name("code" | "_CODE")], code):
            return [code]
        case ast.AnnAssign(target=ast.Name("_CODE"), value=code):
            return [code]
    return []


def literals(code):
    if isinstance(code, ast.IfExp):
        return literals(code.body) | literals(code.orelse)
    return {code.value} if isinstance(code, ast.Constant) else set()


def test_the_manual_the_snapshots_and_the_compiler_have_the_same_codes():
    written = set()
    package = Path(ptcc.__file__).parent
    # `check` never gives the codes of code mode, which have a page of their own.
    for path in set(package.rglob("*.py")) - set(package.glob("codemode/*.py")):
        text = path.read_text(encoding="utf-8")
        if re.search(r"\.(diagnostics|typecheck\.findings) import .*(error|warning|Refusal|Problem)", text):
            for node in ast.walk(ast.parse(text)):
                written.update(*map(literals, codes_given(node)))
    # The few that are missing from `written` are reasons of the runtime, which their snapshots bring out.
    assert {"parse_error", "invalid_signature", "wrong_argument"} <= written <= documented().keys()
    assert documented().keys() == {snapshot.stem for snapshot in SNAPSHOTS}
