"""The mistakes of someone who is new to the command."""

import shlex

import pytest

FILES = {"one.lisp": "1", "orders.json": "[]", "shop.py": "TOOLS = {}"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("chek one.lisp", "`ptcc` has no command `chek`: did you mean `check`?"),
        ("one.lisp", "its commands are run, build, check, repl, explain, mcp, ask, plan, runs, trace"),
        ("plan shw", "`ptcc plan` has no command `shw`: did you mean `show`?"),
        ("-e 1", "`ptcc` has no option -e: see `ptcc --help`"),
        ("run one.lisp --dta a=b", "`ptcc run` has no option --dta: did you mean `--data`?"),
        ("run --dta=a one.lisp", "`ptcc run` has no option --dta: did you mean `--data`?"),
        ("ask why --model haiku", "`ptcc ask` has no option --model"),
        ("run one.lisp orders.json", "`ptcc run` did not expect `orders.json`"),
        ("build", "`ptcc build` needs FILE: see"),
        ("check", "give one program"),
        ("ask why", "`ptcc ask` needs --llm or $PTCC_LLM"),
        ("run -e", "--expr needs a value"),
        ("run -e 1 --timeout 1 --timeout 2", "--timeout is given twice"),
        ("run -e 1 --timeout 5s", "--timeout takes a number, not `5s`"),
        ("run -e 1 --max-tool-calls few", "--max-tool-calls takes a whole number, not `few`"),
        ("run -e 1 --format yaml", "--format takes table, json, jsonl, csv or lisp, not `yaml`"),
        ("run '(+ 1 2)'", "put -e before"),
        ("run orders.json", "orders.json is not a program"),
        ("run -e 1 --tools shop.py:TOOLS", "as in shop:TOOLS for ./shop.py"),
        ("run -e 1 --tools shop:TOOL", "did you mean `TOOLS`?"),
        ("build one.lisp -o out.py", "-o takes a directory"),
        ("build one.lisp -o orders.json", "-o takes a directory"),
        ("ask why --llm haiku --signature int", "expected a type, got `int`: did you mean `:int`?"),
    ],
)
def test_a_mistake_gets_one_line(ptcc, monkeypatch, command, message):
    monkeypatch.delenv("PTCC_LLM", raising=False)
    outcome = ptcc(*shlex.split(command), files=FILES)
    assert outcome.is_misuse(message), outcome


def test_help_is_a_word_too(ptcc):
    assert ptcc("help", "run") == ptcc("run", "--help")
    assert ptcc("help") == ptcc("--help")


@pytest.mark.parametrize(
    ("source", "option"),
    [
        ("(tool/find {})", "--tools module:attribute"),
        (";; signature: (n :int) -> :int\n1", "--data NAME=FILE"),
    ],
)
def test_a_failure_names_the_option_that_is_missing(ptcc, source, option):
    status, _, said = ptcc("run", "-e", source)
    assert status == 1 and option in said


def test_check_takes_an_expression_as_run_does(ptcc):
    status, said, _ = ptcc("check", "-e", '(+ 1 "a")')
    assert status == 1 and said.startswith("<expr>:1:1: error[type_mismatch]")
