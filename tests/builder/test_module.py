import ast
import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ptcc
from ptc_runtime.abi import GRANTS

SAMPLE = Path(__file__).parent / "fixtures/format_1.lisp"
CONTEXT = {"n": 3, "s": "é", "none": None, "rows": [{"a": 1}, {"a": "x"}], "big": 10**400}
LONG = "a-name-so-long-that-the-lines-which-hold-it-wrap"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "",
        '(println data/s) [-1 (- -1.5 data/n) ##Inf :k \'s #{1} {"a" [nil]} (str data/s "{\\"}" data/n)]',
        "(let [main (inc data/n) _built (inc main) global (inc _built) type (inc global)] type)",
        "(defn deep [n] (if (zero? n) 0 (inc (deep (dec n))))) (deep 3000)",
        f"(- {'9' * 500} data/n)",
        f"(cond {' '.join(f'(= data/n {n}) (println {n})' for n in range(120, 0, -1))})",
        '[(str "éé李" (inc data/n)) (str "éé李" (inc data/s)) (dec data/n)]',
        "(->> data/rows\n  (map :a)\n  (filter some?)\n  (map #(* 2 (inc %))))",
        f"(let [{LONG} data/s]\n (vector {LONG} {LONG} (if data/none 1 (+ {LONG} {LONG} {LONG})) {LONG}))",
        "(* 1.5\n (+ 0.5 data/big))",
        "(doseq [x data/rows\n y data/n] (println y))",
        "(defn f [x]\n  (x 1 2))\n(f (if data/n inc vector))",
        "(declare later)\n [1 later]",
        "(defn f [] (f))\n(f)",
        "(when data/n\n (fail {:why 1}))",
    ],
    ids=lambda source: source[:30],
)
def test_a_module_gives_what_the_program_gives_in_memory(text_of, load, source, optimize):
    expected = ptcc.run(source, CONTEXT, optimize=optimize)
    step = load(text_of(source, optimize=optimize)).run(CONTEXT)
    assert (step.value, step.prints, str(step.fail)) == (expected.value, expected.prints, str(expected.fail))


def test_positions_survive_lines_added_above(text_of, load):
    fail = load("# A licence.\n\n" + text_of("[1\n (inc data/s)]")).run(CONTEXT).fail
    assert (fail.details["line"], fail.details["column"]) == (2, 2)


def test_main_run_and_arun(text_of, load):
    module = load(text_of("(if data/self (inc data/self) (tool/ask))"))
    assert module.main(self=1) == 2
    with pytest.raises(ptcc.ProgramError, match="type_error"):
        module.main(self="a")
    tools = {"ask": lambda: 5}
    assert module.run(tools=tools).value == asyncio.run(module.arun({}, tools)).value == 5
    assert module.run({}, tools, ptcc.Limits(max_tool_calls=0)).fail.reason == "tool_call_limit_exceeded"


def test_a_module_runs_in_a_worker_process(text_of, load):
    module, limits = load(text_of("(map #(inc %)\n data/xs)")), ptcc.Limits(isolation="process")
    assert module.run({"xs": [1]}, limits=limits).value == [2]
    assert module.run({"xs": ["a"]}, limits=limits).fail == module.run({"xs": ["a"]}).fail


def test_the_signature_is_kept_and_enforced(text_of, load):
    signature = '(from :int, rows [{"a b" :float, c [:keyword]?}!], ...) -> :int'
    module = load(text_of(f";; signature: {signature}\n(get data/extra data/from)"))
    good = {"from": 0, "rows": [{"a b": 1}], "extra": [7, "x"]}
    assert module.main(**good) == 7
    for change in (
        {"from": "0"},
        {"from": 1},
        {"rows": [{"a b": 1, "d": 2}]},
        {"rows": [{"a b": 1, "c": 2}]},
    ):
        assert module.run(good | change).fail.reason == "validation_error"


def test_declared_tools_are_held_to_their_signatures(text_of, load):
    source = ";; tool get-user: (id :int) -> :any\n(tool/get-user {:id data/id})"
    module, tools = load(text_of(source)), {"get_user": lambda id: [id]}
    assert module.run({"id": "7"}, tools).value == [7]
    assert module.run({"id": "x"}, tools).fail.reason == "validation_error"
    assert module.run({"id": 7}).fail.reason == "unknown_tool"


def test_compiled_functions_have_only_the_grants(text_of, load):
    entry = load(text_of("1"))._program._executable.unit.entry
    assert entry.__builtins__ is GRANTS
    assert "_built" not in entry.__globals__


def test_the_source_is_only_ever_text(text_of, load):
    source = '; coding: utf-7\n; """ \'\'\' \\\n"\n# mypy: strict\n)\rimport os\x0c\x00\u2028\ud800\\\\"'
    text = text_of(source)
    module = load(text)
    assert source == module._SOURCE
    assert module.main() == ptcc.run(source).value
    assert "\n# mypy: strict" not in text


def test_a_module_imports_only_the_runtime_and_no_parser(text_of, tmp_path):
    text = text_of(SAMPLE.read_text("utf-8"))
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [getattr(node, "module", node.names[0].name) for node in imports] == [
        "ptc_runtime.built",
        "typing",
    ]
    (tmp_path / "sample.py").write_text(text, "utf-8")
    loaded = python("-c", "import sample, sys; print(*sys.modules)", cwd=tmp_path).stdout.split()
    assert "sample" in loaded
    assert {"ptcc", "parsimonious", "pydantic", "pydantic_core", "RestrictedPython"}.isdisjoint(loaded)


def test_the_bytes_are_the_same_under_any_hash_seed(text_of, tmp_path):
    script = "import sys, ptcc.cli\nfor kind in 'py', 'pyc': ptcc.cli.main([*sys.argv[1:], '--emit', kind])"
    for seed in "12":
        python(
            "-c", script, "build", SAMPLE, "-o", tmp_path / seed, env=os.environ | {"PYTHONHASHSEED": seed}
        )
    for name in ("format_1.py", "format_1.pyc"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()
    assert (tmp_path / "1/format_1.py").read_text("utf-8") == text_of(SAMPLE.read_text("utf-8"))


TYPED = """\
;; signature: (orders [{amount :float, tags [:string]?}], user-id :int, any {if :map}?) -> {rows [{n :int}]}
{:rows [{:n (count data/orders)}]}"""
CALLER = """\
from typed import OrdersItem, main
orders: list[OrdersItem] = [{"amount": 1}]
n: int = main(orders=orders, user_id=1)["rows"][0]["n"]
main(orders=({"amount": 1.5, "tags": ["a"]},), user_id=1, any={"if": {}})
main(orders=orders)  # wrong
main(orders=orders, user_id="1")  # wrong
main(orders=orders, user_id=1, other=2)  # wrong
main(orders=[{"amont": 1}], user_id=1)  # wrong
main(orders=[{"amount": 1, "tags": "a"}], user_id=1)  # wrong
main(orders=orders, user_id=1)["row"]  # wrong
"""


def test_mypy_finds_the_wrong_calls_and_nothing_else(text_of, load, tmp_path):
    assert load(text_of(TYPED)).main(orders=[], user_id=1) == {"rows": [{"n": 0}]}
    (tmp_path / "typed.py").write_text(text_of(TYPED))
    (tmp_path / "caller.py").write_text(CALLER)
    report = python("-m", "mypy", "--strict", "--follow-imports=skip", "caller.py", "typed.py", cwd=tmp_path)
    blamed = {tuple(line.split(":")[:2]) for line in report.stdout.splitlines() if ": error:" in line}
    lines = enumerate(CALLER.splitlines(), 1)
    assert blamed == {("caller.py", str(number)) for number, line in lines if "# wrong" in line}


def test_choices_are_kept(text_of, load):
    module = load(text_of(';; signature: (x "all"|[1|2]) -> :any\ndata/x'))
    assert [module.run({"x": x}).ok for x in ("all", [2], "some", [3])] == [True, True, False, False]
