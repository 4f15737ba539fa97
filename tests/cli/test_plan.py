import io
import json
import sys
from pathlib import Path

import pytest

from plan.cast import direct, review, written
from ptcc import ScriptedLLM
from ptcc.cli import main

DIAMOND = written(
    direct("größe", "20"),
    direct("half", '(/ (get data/results "größe") 2)', "größe"),
    review("ok", "größe"),
    direct("sum", "(inc (:half data/results))", "half", "ok"),
)
DONE = {"status": "ok", "results": {"größe": 20, "half": 10.0, "ok": {"approved": True}, "sum": 11.0}}


@pytest.fixture(autouse=True)
def no_model_from_the_environment(monkeypatch):
    monkeypatch.delenv("PTCC_LLM", raising=False)


def test_a_forgotten_tools_option_is_reported_once(ptcc):
    status, out, err = ptcc("plan", "run", "-", stdin=written(direct("a", "(tool/find {})")))
    assert (status, out, err.count("error[")) == (1, "", 1)
    assert "there is no tool `find`" in err


def test_check(ptcc):
    bad = written(direct("a", "(inc 1", "b"), {"input": "x", "on_failure": "\x1b[2J"})
    refused = ptcc("plan", "check", "p.json", files={"p.json": bad})
    assert (refused.status, refused.out.count("p.json: error["), "\x1b" in refused.out) == (1, 3, False)
    assert "valid, score" in ptcc("plan", "check", "-", stdin=DIAMOND).out
    odd = written({"input": "x", "priority": 1})
    assert [ptcc("plan", "check", "-", *flags, stdin=odd).status for flags in ([], ["--strict"])] == [0, 1]


def test_show(ptcc):
    lines = ptcc("plan", "show", "-", stdin=DIAMOND).out.splitlines()
    assert [line[:11].rstrip() for line in lines] == ["●    größe", "├─●  half", "? │  ok", "●─╯  sum"]
    chart = ptcc("plan", "show", "-", "--mermaid", stdin=DIAMOND).out
    assert chart.split()[:2] == ["flowchart", "TD"] and chart.count("-->") == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_pauses_and_resumes_from_its_checkpoint(ptcc, encoding):
    saved = (
        json.dumps(json.loads(DIAMOND), indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    )
    command = ("plan", "run", "plän.json", "--checkpoint", "run.json")
    paused = ptcc(*command, files={"plän.json": saved})
    assert (paused.status, json.loads(paused.out)["pending"][0]["task_id"]) == (3, "ok")
    assert {"half: running", "half: ok", "ok: waiting"} <= set(paused.err.splitlines())
    assert "ok 10.0" in ptcc("plan", "show", "run.json").out
    done = ptcc(*command, "--approve", "ok")
    assert (done.status, json.loads(done.out), "half" in done.err) == (0, DONE, False)


def test_a_run_resumes_from_its_output(ptcc):
    paused = ptcc("plan", "run", "-", stdin=DIAMOND).out
    done = ptcc("plan", "run", "-", "--review", 'ok={"approved": true}', "--quiet", stdin=paused)
    assert (json.loads(done.out), done.err) == (DONE, "")
    refused = ptcc("plan", "run", "-", "--reject", "ok", stdin=paused)
    assert (refused.status, list(json.loads(refused.out)["skipped"])) == (1, ["sum"])
    assert "error[review_rejected]" in refused.err


def test_a_run_reads_data(ptcc):
    files = {"p.json": written(direct("n", "(map :item data/orders)")), "o.csv": "item\ntea\njam\n"}
    done = ptcc("plan", "run", "p.json", "--data", "orders=o.csv", files=files)
    assert json.loads(done.out)["results"] == {"n": ["tea", "jam"]}
    assert ptcc("plan", "run", "p.json").err.startswith("p.json: error[missing_input]: task `n`")
    assert ptcc("plan", "run", "-", "--data", "orders=-").is_misuse("only once")


def test_progress_on_a_terminal(ptcc, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    Path("p.json").write_text(written(direct("[bold]a", "1"), direct("b", '(fail "no")', "[bold]a")))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    assert main(["plan", "run", "p.json"]) == 1
    assert all(words in screen.getvalue() for words in ["[bold]a", "\x1b[32mok", "\x1b[31mfailed"])


def test_new_writes_a_plan_that_run_can_repair(ptcc, monkeypatch):
    llm = ScriptedLLM(written(direct("a", "1", verification='"too few"')), written(direct("b", "2")))
    monkeypatch.setattr("ptcc.cli.plan.Model", lambda name: llm)
    command = ("plan", "new", "Count sheep", "--llm", "haiku", "--save", "p.json")
    assert ptcc(*command).status == 0
    assert ptcc(*command).is_misuse("would replace p.json")
    done = ptcc("plan", "run", "p.json", "--llm", "haiku")
    assert (json.loads(done.out)["results"], "a: replanning (too few)" in done.err) == ({"b": 2}, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.json"], "cannot read missing.json"),
        (["comma.json"], "a comma stands before"),
        (["newer.json"], "upgrade ptcc"),
        (["p.json", "--approve", "okay"], "no human_review `okay`"),
        (["p.json", "--approve", "ok", "--reject", "ok"], "decided twice"),
        (["p.json", "--review", "ok=yes"], "takes ID=JSON"),
        (["p.json", "--max-concurrency", "0"], "--max-concurrency must"),
        (["p.json", "--checkpoint", "p.json"], "not the state"),
    ],
)
def test_misuse(ptcc, arguments, words):
    files = {"p.json": DIAMOND, "comma.json": '{"tasks": ["a",]}', "newer.json": '{"ptcc_plan_state": 3}'}
    assert ptcc("plan", "run", *arguments, files=files).is_misuse(words)


@pytest.mark.parametrize("kept", [("--checkpoint", "run.json"), ("--store", "runs.db", "--run-id", "r")])
def test_a_run_waits_for_a_tools_approval(ptcc, kept):
    tools = "import ptcc\nTOOLS = {'pay': ptcc.Tool(lambda: 'paid', approve=True)}"
    files = {"p.json": written(direct("a", "(tool/pay {})")), "paying.py": tools}
    command = ("plan", "run", "p.json", "--tools", "paying:TOOLS", *kept)
    paused = ptcc(*command, files=files)
    call = json.loads(paused.out)["pending"][0]["call"]["id"]
    assert (paused.status, f"{call} (tool/pay {{}}) needs approval" in paused.err) == (3, True)
    assert json.loads(ptcc(*command, "--approve", call).out) == {"status": "ok", "results": {"a": "paid"}}
