"""A replay has no delays, so its branches run in another order than the run's did."""

import time

import pytest

import ptcc

LAST_IS_FIRST = "(pmap (fn [i] (tool/nap {:ticks (- 3 i)}) %s) [0 1 2])"
MAIL = "(tool/mail {:text (str %s)})"
ASK = "(tool/refund {:order-id %s :amount 500})"


@pytest.fixture
def tools(bank):
    def bounce(ticks: int):
        time.sleep(ticks / 50)
        raise OSError(f"bounced after {ticks}")

    nap = ptcc.Tool(lambda ticks: time.sleep(ticks / 50), effect="read")
    return bank.tools | {"nap": nap, "bounce": ptcc.Tool(bounce, effect="write")}


def approving(run, source, tools):
    step = run(source, tools=tools)
    while step.status == "waiting":
        step = run(source, tools=tools, state=step.state, decisions={call.id: True for call in step.pending})
    return step


@pytest.mark.parametrize(
    ("shared", "use", "writes"),
    [
        (f"(map #{MAIL % '%'} (range))", "(nth s i)", ["0", "1", "2"]),
        (f"(iterate #(do {MAIL % '%'} (inc %)) 0)", "(nth s i)", ["0", "1"]),
        (f"(lazy-seq [{MAIL % 7}])", "(first s)", ["7"]),
        (f"(memoize #{MAIL % '%'})", "(s 7)", ["7"]),
        (f"(map #{ASK % '%'} (range))", "(nth s i)", [(0, 500), (1, 500), (2, 500)]),
        (f"(lazy-seq [{ASK % 7}])", "(first s)", [(7, 500)]),
        (f"(memoize #{ASK % '%'})", "(s 7)", [(7, 500)]),
    ],
)
def test_a_shared_value_makes_its_writes_once(run, bank, tools, shared, use, writes):
    step = approving(run, f"(let [s {shared}] {LAST_IS_FIRST % use} {ASK % 9})", tools)
    assert step.ok, step.fail
    assert bank.writes == [*writes, (9, 500)]


@pytest.mark.parametrize(
    ("branches", "writes"),
    [
        (f"#(tool/bounce {{:ticks 5}}) #{MAIL % 1}", ["1", "bounced after 5"]),
        (f'#(tool/bounce {{:ticks 5}}) #(task "t" {MAIL % 1})', ["1", "bounced after 5"]),
        ("#(tool/bounce {:ticks 9}) #(tool/bounce {:ticks 1})", ["bounced after 1"]),
        (f"#(do (tool/nap {{:ticks 15}}) {MAIL % 1}) #(tool/bounce {{:ticks 1}})", ["bounced after 1"]),
        (f"#{ASK % 1} #(tool/bounce {{:ticks 1}})", ["bounced after 1"]),
    ],
)
def test_a_caught_failure_is_replayed_as_it_went(run, bank, tools, branches, writes):
    caught = f'(try (pcalls {branches}) (catch Exception e (re-find #"bounced.*" (ex-message e))))'
    source = f"(do {MAIL % caught} {ASK % 9})"
    waiting = run(source, tools=tools)
    [call] = waiting.pending
    step = run(source, tools=tools, state=waiting.state, decisions={call.id: True})
    assert step.ok, step.fail
    assert bank.writes == [*writes, (9, 500)] and step.journal == waiting.journal


def test_a_tool_may_change_what_it_returned(run, bank):
    account = {"owed": [500]}
    tools = bank.tools | {
        "account": ptcc.Tool(lambda: account, effect="read"),
        "settle": ptcc.Tool(lambda: account["owed"].insert(0, 900), effect="write"),
    }
    source = "(let [a (tool/account)] (tool/settle) (tool/refund {:order-id 1 :amount (first (:owed a))}))"
    assert approving(run, source, tools).ok and bank.writes == [(1, 500)]
