"""`ptcc ask`, which is here because it needs the loopback server."""

import json
from pathlib import Path

import pytest

from cli.conftest import ptcc  # noqa: F401 (a fixture)
from llm.loopback import Refusal

ORDERS = {"orders.json": '[{"amount": 2}, {"amount": 3}]', "more.json": '[{"amount": 10}]'}
TOTAL = "(reduce + (map :amount data/orders))"


@pytest.fixture
def command(request):
    return request.getfixturevalue("ptcc")


@pytest.fixture
def ask(command, server):
    def ask(*options, question="What is the total?", files=ORDERS):
        return command("ask", question, "--data", "orders=orders.json", "--llm", "gpt", *options, files=files)

    return ask


def test_progress_and_programs_go_to_stderr_and_the_answer_to_stdout(ask, server, waits):
    server.will(Refusal(429), "(println (cont data/orders))", f"(return {{:total {TOTAL}}})")
    status, out, err = ask()
    assert (status, json.loads(out)) == (0, {"total": 5})
    shown = ["asking gpt...", "asking gpt again...", "turn 1", "rate_limit", "did you mean", "turn 2", TOTAL]
    assert sorted(shown, key=err.index) == shown


def test_the_question_is_text_and_not_a_template(ask, server):
    server.will("(return 1)")
    assert ask("--quiet", question="Is {{x}} in {{#y}}?") == (0, "1\n", "")
    assert "Is {{x}} in {{#y}}?" in str(server.requests[0].body)


@pytest.mark.parametrize(
    ("programs", "kept"),
    [
        (["(def peek (first data/orders))", f"(return {TOTAL})"], 1),
        ([f"(def total {TOTAL})", "(def broken (cont 1))", "(println total)", "(return total)"], 2),
    ],
)
def test_a_saved_program_runs_on_other_data(ask, command, server, programs, kept):
    server.will(*programs)
    question = "Total?\n(fail 1)\n;; signature: :string"
    assert ask("--save", "total.lisp", "--signature", ":int", "--quiet", question=question) == (0, "5\n", "")
    assert command("run", "total.lisp", "--data", "orders=more.json") == (0, "10\n", "")
    saved = Path("total.lisp").read_text()
    assert sum(program in saved for program in programs) == kept and "\n;; signature: :int\n" in saved


def test_a_saved_program_that_needs_an_earlier_result_draws_a_warning(ask, server):
    server.will(TOTAL, "(return *1)")
    status, out, err = ask("--save", "total.lisp", "--quiet")
    assert (status, out) == (0, "5\n") and "total.lisp does not give this answer" in err


def test_saving_replaces_its_own_file_and_calls_no_tool_twice(ask, server):
    files = ORDERS | {"shop.py": "TOOLS = {'send': lambda: print('sent')}"}
    server.will("(return 1)", "(tool/send {}) (return 2)")
    ask("--save", "out/p.lisp")
    assert ask("--save", "out/p.lisp", "--tools", "shop:TOOLS", "--quiet", files=files) == (
        0,
        "2\n",
        "sent\n",
    )
    assert Path("out/p.lisp").read_text().endswith("(return 2)\n")


def test_a_run_in_a_store_waits_and_resumes_without_the_model(ask, command, server):
    shop = "import ptcc\nTOOLS = {'pay': ptcc.Tool(lambda: 'paid', effect='write', approve=True)}"
    options = ["--tools", "shop:TOOLS", "--store", "runs.db", "--run-id", "q", "--quiet"]
    server.will("(return (tool/pay {}))")
    status, _, err = ask(*options, files=ORDERS | {"shop.py": shop})
    assert status == 3
    assert command(*err.splitlines()[-1].split()[1:], "--approve").status == 0
    assert (ask(*options), len(server.requests)) == ((0, '"paid"\n', ""), 1)


def test_a_workspace_gives_the_model_its_tools(ask, server):
    server.will('(return (tool/glob {:pattern "m*.json"}))')
    status, out, _ = ask("--workspace", ".")
    assert status == 0 and "more.json" in out and "tool/glob" in str(server.requests[0].body)


def test_a_failed_run_saves_nothing_and_leaves_a_trace(ask, command, server):
    server.will('(fail "no such column")')
    status, out, err = ask("--save", "p.lisp", "--trace", "t.jsonl", "--quiet")
    assert (status, out) == (1, "") and "no such column" in err and not Path("p.lisp").exists()
    assert '(fail "no such column")' in command("trace", "t.jsonl").out


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        (["--save", "orders.json"], "would replace orders.json"),
        (["--save", "."], "cannot write ."),
        (["--trace", "orders.json"], "is not a ptcc trace"),
        (["--trace", "."], "cannot write ."),
        (["--signature", "{total"], "signature"),
        (["--max-turns", "0"], "--max-turns"),
        (["--data", "x=missing.json"], "missing.json"),
    ],
)
def test_misuse_is_found_before_the_model_is_asked(ask, server, options, mentions):
    assert ask(*options).is_misuse(mentions)
    assert not server.requests and Path("orders.json").read_text() == ORDERS["orders.json"]


def test_the_model_is_named_by_a_flag_or_the_environment(command, monkeypatch):
    monkeypatch.delenv("PTCC_LLM", raising=False)
    assert command("ask", "One?").is_misuse("--llm")
    assert command("ask", "One?", "--llm", "hiaku").is_misuse("did you mean `haiku`")
    monkeypatch.setenv("PTCC_LLM", "gpt")
    status, _, err = command("ask", "One?")
    assert status == 1 and err.count("set OPENAI_API_KEY") == 1


def test_a_prelude_is_listed_and_serves_the_saved_program(ask, command, server):
    files = ORDERS | {"shop.lisp": '(ns shop) (defn total "Adds up." [rows] (sum-by :amount rows))'}
    server.will("(return (shop/total data/orders))")
    assert ask("--prelude", "shop.lisp", "--save", "p.lisp", "--quiet", files=files) == (0, "5\n", "")
    assert "Adds up." in str(server.requests[0].body)
    assert command("run", "p.lisp", "--prelude", "shop.lisp", "--data", "orders=more.json") == (0, "10\n", "")
