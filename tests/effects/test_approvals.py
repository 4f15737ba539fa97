import pickle
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas
import pytest

import ptcc

REFUND = "(:receipt (tool/refund {:order-id (:id %) :amount (:total %)}))"
IN_TURN, AT_ONCE = f"(mapv #(do {REFUND}) (tool/orders))", f"(pmap #(do {REFUND}) (tool/orders))"
LARGE = "(tool/refund {:order-id 7 :amount 500})"


def approve_all(step):
    return {"state": step.state, "decisions": {call.id: True for call in step.pending}}


def test_a_run_waits_at_each_approval_and_repeats_nothing(run, bank):
    first = run(IN_TURN, tools=bank.tools)
    assert (first.ok, first.status, bank.writes) == (False, "waiting", [(1, 40)])
    [call] = first.pending
    assert (call.name, call.args, call.kind) == ("refund", {"order_id": 2, "amount": 250}, "approval")
    assert [call.name for call in first.tool_calls] == ["orders", "refund"]
    second = run(IN_TURN, tools=bank.tools, **approve_all(first))
    last = run(IN_TURN, tools=bank.tools, **approve_all(second))
    assert (last.status, last.value, last.pending) == ("ok", ["r1", "r2", "r3"], [])
    assert run(IN_TURN, tools=bank.tools, state=last.state).value == last.value
    assert (bank.writes, bank.reads) == ([(1, 40), (2, 250), (3, 900)], ["orders"])


def test_one_step_lists_the_approvals_of_all_branches(run, bank):
    first = run(AT_ONCE, tools=bank.tools, limits={"max_parallel": 1})
    assert [call.args["order_id"] for call in first.pending] == [2, 3]
    second = run(AT_ONCE, tools=bank.tools, state=first.state, decisions={first.pending[1].id: True})
    assert second.pending == first.pending[:1]
    assert run(AT_ONCE, tools=bank.tools, **approve_all(second)).value == ["r1", "r2", "r3"]
    assert bank.writes == [(1, 40), (3, 900), (2, 250)]


@pytest.mark.parametrize("decision", [None, False, ptcc.Reject("too much")])
def test_a_pause_and_a_rejection_pass_through_try(run, bank, decision):
    source = (
        f'(try {LARGE} (catch Exception e (tool/mail {{:text "a"}})) (finally (tool/mail {{:text "b"}})))'
    )
    step = run(source, tools=bank.tools)
    if decision is not None:
        step = run(source, tools=bank.tools, state=step.state, decisions={step.pending[0].id: decision})
        assert (step.status, step.fail.reason) == ("error", "rejected")
        assert ("too much" in step.fail.message) == (decision is not False)
        assert run(source, tools=bank.tools, state=step.state).fail.reason == "rejected"
    assert bank.writes == []


def test_an_answer_stands_for_the_call(run, bank):
    step = run(LARGE, tools=bank.tools)
    decisions = {step.pending[0].id: ptcc.Answer({"receipt": "by hand"})}
    assert run(LARGE, tools=bank.tools, state=step.state, decisions=decisions).value == {"receipt": "by hand"}
    assert bank.writes == []


def test_approve_sees_what_the_function_would_get(run, bank):
    step = run("(tool/refund data/args)", {"args": {"order-id": 7, "amount": "500"}}, bank.tools)
    assert bank.writes == []
    assert step.status == "error" or step.pending[0].args == {"order_id": 7, "amount": 500}


def test_a_fault_in_approve_makes_no_call(run, bank):
    tools = {"mail": ptcc.Tool(bank.mail, approve=lambda args: args["missing"])}
    assert "`approve` failed: KeyError" in run('(tool/mail {:text "a"})', tools=tools).fail.message
    assert bank.writes == []


@pytest.mark.parametrize("declared", [{}, {"effect": "write"}])
def test_a_tool_can_pause_itself(run, declared):
    calls = []

    def pay():
        calls.append(ptcc.current_call())
        if not calls[-1].approved:
            raise ptcc.Pause("needs a manager")
        return "paid"

    tools, source = {"pay": ptcc.Tool(pay, **declared), "n": lambda: len(calls)}, "[(tool/n) (tool/pay)]"
    step = run(source, tools=tools)
    assert (step.pending[0].kind, step.pending[0].reason) == ("approval", "needs a manager")
    assert run(source, tools=tools, state=step.state).pending == step.pending
    assert run(source, tools=tools, **approve_all(step)).value == [0, "paid"]
    assert len(calls) == 2 and calls[0].key == calls[1].key


def test_each_call_has_a_key_of_its_own(run):
    source, tools = "(concat [(tool/key) (tool/key)] (pmap (fn [_] (tool/key)) [1 2]))", {}
    tools["key"] = lambda: ptcc.current_call().key
    assert len({*run(source, tools=tools).value, *run(source, tools=tools).value}) == 8
    with pytest.raises(RuntimeError, match="only inside a tool"):
        ptcc.current_call()


def test_clocks_and_random_values_are_replayed(run, bank):
    drawn = "[(rand-int 1000000) (random-uuid) (shuffle (range 9)) (System/nanoTime) (str (Instant/now))]"
    source = (
        f"(let [a {drawn} b (pmap (fn [_] {drawn}) [1 2])] (tool/mail {{:text (str a b)}}) {LARGE} (str a b))"
    )
    done = run(source, tools=bank.tools, **approve_all(run(source, tools=bank.tools)))
    assert bank.writes == [done.value, (7, 500)]
    assert run(drawn).value[:2] != run(drawn).value[:2]


@pytest.mark.parametrize(
    "value",
    [
        {"$keyword": "x", 1: 2, (1, 2): {"a", "b"}, None: [float("inf"), 10**5000, "\ud83d\0"]},
        [Decimal("1.10"), date(2026, 1, 2), timedelta(days=-1, microseconds=1), 1.0, 1, True],
        [datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")), datetime.now(UTC)],
        [b"\xff\0", Path("a/b")],
        [namedtuple("Row", "id total")(1, 2.5), pandas.DataFrame({"n": [1, None]})],
    ],
    ids=["maps", "scalars", "times", "bytes", "rows"],
)
def test_a_result_is_replayed_as_it_was(run, bank, value):
    seen = []
    tools = bank.tools | {"give": lambda: value, "take": lambda x: seen.append(x)}
    look = "(tool/take {:x [(if (:total (first v)) (map count v) v) (pr-str v)]})"
    source = f"(let [v (tool/give)] {look} {LARGE} {look})"
    assert run(source, tools=tools, **approve_all(run(source, tools=tools))).ok
    assert len(seen) == 2 and seen[0] == seen[1]


@pytest.mark.parametrize(("effect", "reason"), [("read", None), ("write", "replay_diverged")])
def test_an_object_that_the_log_cannot_hold(run, bank, effect, reason):
    handle = object()
    tools = bank.tools | {"open": ptcc.Tool(lambda: handle, effect=effect), "use": lambda h: h is handle}
    source = f"(let [h (tool/open)] {LARGE} (tool/use {{:h h}}))"
    step = run(source, tools=tools, **approve_all(run(source, tools=tools)))
    assert step.value is True if reason is None else step.fail.reason == reason


@pytest.mark.parametrize("walk", ["mapv", "pmap"])
@pytest.mark.parametrize("changed", [[(2, 999)], [(2, 500), (1, 6)], [(2, 500)], []])
def test_a_replay_that_diverges_has_no_effect(run, bank, walk, changed):
    source = f"({walk} (fn [[id amount]] (tool/refund {{:order-id id :amount amount}})) data/refunds)"
    first = run(source, {"refunds": [(1, 5), (2, 500)] if walk == "mapv" else [(2, 500), (1, 5)]}, bank.tools)
    step = run(source, {"refunds": changed}, bank.tools, **approve_all(first))
    assert (step.fail.reason, bank.writes) == ("replay_diverged", [(1, 5)])


def without_a_call(state):
    return state | {"log": {key: text for key, text in state["log"].items() if key != "2"}}


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (without_a_call, "damaged"),
        (lambda state: state | {"log": None}, "damaged"),
        (lambda state: state | {"version": 2}, "newer"),
        (lambda state: {}, "not a state"),
        (str, "not a state"),
    ],
)
def test_a_bad_state_is_refused_before_any_effect(bank, spoil, says):
    step = ptcc.run(IN_TURN, tools=bank.tools, state=spoil(ptcc.run(IN_TURN, tools=bank.tools).state))
    assert (step.fail.reason, bank.writes) == ("invalid_state", [(1, 40)]) and says in step.fail.message


def test_the_state_of_another_program_is_refused(bank):
    step = ptcc.run(AT_ONCE, tools=bank.tools, **approve_all(ptcc.run(IN_TURN, tools=bank.tools)))
    assert "another program" in step.fail.message and bank.writes == [(1, 40)]


def test_a_decision_holds_for_its_own_run_alone(bank):
    mine, other = (ptcc.run(LARGE, tools=bank.tools) for _ in range(2))
    step = ptcc.run(LARGE, tools=bank.tools, state=mine.state, decisions={other.pending[0].id: True})
    assert (step.fail.reason, bank.writes) == ("unknown_decision", [])


@pytest.mark.parametrize("decision", ["yes", "no", 1, None, {"approved": True}])
def test_a_decision_is_a_typed_value(bank, decision):
    step = ptcc.run(LARGE, tools=bank.tools)
    with pytest.raises(TypeError, match="a decision must be"):
        ptcc.run(LARGE, tools=bank.tools, state=step.state, decisions={step.pending[0].id: decision})


def test_a_waiting_step_pickles(bank):
    step = pickle.loads(pickle.dumps(ptcc.run(LARGE, tools=bank.tools)))
    assert ptcc.compile(LARGE).run(tools=bank.tools, **approve_all(step)).value == {"receipt": "r7"}


def test_a_program_names_its_tools(bank):
    prelude = '(ns crm) (defn greet [] (tool/mail {:text "hi"})) (defn unused [] (tool/broken))'
    program = ptcc.compile(f"(crm/greet) (map tool/orders []) {LARGE}", None, bank.tools, prelude)
    assert program.tools == {"mail", "orders", "refund"}


def test_logging_a_call_does_not_use_up_a_generator_in_its_arguments():
    tools = {"save": ptcc.Tool(lambda rows: sum(rows), effect="write")}
    assert ptcc.run("(tool/save {:rows data/rows})", {"rows": (n for n in range(4))}, tools).value == 6


def test_approve_sees_the_defaults_of_the_function(run):
    tools = {"pay": ptcc.Tool(lambda amount=500: amount, approve=lambda args: args.get("amount", 0) > 100)}
    assert run("(tool/pay {})", tools=tools).status == "waiting"


def test_a_fault_in_approve_that_was_caught_is_replayed(run, bank):
    tools = bank.tools | {"mail": ptcc.Tool(bank.mail, approve=lambda args: args["absent"])}
    source = (
        '(do (try (tool/mail {:text "a"}) (catch Exception e 0)) (tool/refund {:order-id 1 :amount 500}))'
    )
    step = run(source, tools=tools)
    step = run(source, tools=tools, state=step.state, decisions={step.pending[0].id: True})
    assert step.ok and bank.writes == [(1, 500)]


@pytest.mark.parametrize("before", [{"approve": lambda args: args["absent"]}, {"effect": "read"}])
def test_a_failed_call_that_is_tried_again_needs_the_approval_of_its_mended_tool(run, bank, before):
    failed = run("(tool/send)", tools=bank.tools | {"send": ptcc.Tool(bank.broken, **before)})
    assert failed.fail.reason == "tool_error"
    mended = {"send": ptcc.Tool(bank.orders, approve=True)}
    assert run("(tool/send)", tools=mended, state=failed.state).status == "waiting" and not bank.reads
