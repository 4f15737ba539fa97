import json
import shlex
from pathlib import Path

import pytest

SHOP = """
import ptcc

def refund(amount, note=""):
    with open("ledger", "a") as file:
        file.write(f"{amount} ")
    return amount

TOOLS = {"refund": ptcc.Tool(refund, effect="write", approve=lambda args: args["amount"] > 100)}
"""
SOURCE = '[(tool/refund {:amount 5}) (tool/refund {:amount 500 :note "a\\u001b[2Kb"})]'
RUN = ["run", "-e", SOURCE, "--tools", "shop:TOOLS"]
STORE = ["--store", "my runs.db"]
KEPT = [*RUN, *STORE, "--run-id", "order's 7"]


@pytest.fixture
def decide(ptcc, monkeypatch):
    """The command that a waiting run tells its user to give."""
    monkeypatch.delenv("PTCC_STORE", raising=False)
    status, out, err = ptcc(*KEPT, files={"shop.py": SHOP})
    assert (status, out) == (3, "")
    assert "500" in err and "needs approval" in err and "\x1b" not in err
    return shlex.split(err.splitlines()[-1])[1:]


@pytest.mark.parametrize(
    ("decision", "status", "mentions", "ledger"),
    [
        (["--approve"], 0, "[5, 500]", "5 500 "),
        (["--answer", "-1"], 0, "[5, -1]", "5 "),
        (["--reject", "--reason", "too much"], 1, "too much", "5 "),
    ],
)
def test_the_same_command_resumes_a_decided_run(ptcc, decide, decision, status, mentions, ledger):
    assert ptcc(*KEPT).status == 3
    assert "decided" in ptcc(*decide, *decision).out
    outcome = ptcc(*KEPT)
    assert (outcome.status, Path("ledger").read_text()) == (status, ledger)
    assert mentions in outcome.out + outcome.err


def test_listing_showing_and_deleting(ptcc, decide, monkeypatch):
    monkeypatch.setenv("PTCC_STORE", "my runs.db")
    assert ptcc("run", "-e", "1").status == ptcc("run", "-e", "1", "--run-id", "done").status == 0
    assert ptcc("runs", "list").out.startswith("order's 7  waiting  20")
    listed = json.loads(ptcc("runs", "list", "--all", "--json").out)
    assert [(run["status"], len(run["pending"])) for run in listed] == [("waiting", 1), ("ok", 0)]
    shown = ptcc("runs", "show", "order's 7").out
    assert listed[0]["pending"][0]["id"] in shown and "=> 5\n" in shown
    calls = json.loads(ptcc("runs", "show", "order's 7", "--json").out)["calls"]
    assert [call["status"] for call in calls] == ["done", "waiting"]
    assert ptcc("runs", "delete", "--before", "2001-01-01").out == "deleted 0 runs\n"
    assert ptcc("runs", "delete", "done").out == "deleted 1 run\n"


def test_misuse(ptcc, decide):
    for arguments, mentions in [
        ([*RUN, *STORE], "needs --run-id"),
        ([*RUN, "--run-id", "a"], "needs --store"),
        ([*RUN, "--run-id", "a", "--store", "shop.py"], "not a store"),
        (["runs", "list"], "needs --store or $PTCC_STORE"),
        (["runs", "list", "--store", "typo.db"], "no store at typo.db"),
        (["runs", "show", "other", *STORE], "no run 'other'"),
        (["runs", "delete", "order's 7", *STORE], "is waiting"),
        (["runs", "delete", *STORE], "either"),
        (["runs", "delete", "--before", "May", *STORE], "--before"),
        (["runs", "decide", "order's 7", "x", "--approve", *STORE], "no call 'x'"),
        (decide, "one of"),
        ([*decide, "--approve", "--reject"], "one of"),
        ([*decide, "--approve", "--reason", "fine"], "goes with --reject"),
        ([*decide, "--answer", "yes"], "takes JSON"),
    ]:
        assert ptcc(*arguments).is_misuse(mentions), arguments
    assert ptcc(*decide, "--reject").status == 0
    assert ptcc(*decide, "--approve").is_misuse("decided already")


def test_an_id_may_look_like_an_option(ptcc):
    err = ptcc(*RUN, *STORE, "--run-id=-x7", files={"shop.py": SHOP}).err
    assert ptcc(*shlex.split(err.splitlines()[-1])[1:], "--approve").out.startswith("-x7  decided")


def test_a_run_that_waits_without_a_store_says_so(ptcc):
    status, _, err = ptcc(*RUN, files={"shop.py": SHOP})
    assert status == 3 and "Give --store" in err
