"""A result that is empty or wrong by mistake goes back to the model."""

import pytest

import ptcc
from ptcc import LLMResponse, LLMToolCall, ScriptedLLM, SubAgent, Tool

ROWS = [{"status": "paid", "total": 5}, {"status": "open", "total": 7}]
SLIP, MENDED = "(return (sum-by :totl (tool/orders)))", "(return (sum-by :total (tool/orders)))"


class Orders:
    def __init__(self):
        self.calls = 0

    def agent(self, **options):
        def orders():
            self.calls += 1
            return ROWS

        return SubAgent("Add up the orders", tools={"orders": Tool(orders, expose="both")}, **options)


def lisp_eval(*programs):
    return LLMResponse(tool_calls=[LLMToolCall("lisp_eval", {"program": each}) for each in programs])


MODES = {
    "content": ({}, str),
    "tool_call": ({"ptc_transport": "tool_call"}, lisp_eval),
    "single_shot": ({"max_turns": 1, "retry_turns": 1}, lambda program: program[len("(return ") : -1]),
    "retry_turn": ({"max_turns": 1, "retry_turns": 1, "completion_mode": "explicit"}, str),
    "isolated": ({"limits": ptcc.Limits(isolation="process")}, str),
}


@pytest.mark.parametrize("mode", MODES)
def test_a_slip_is_mended(mode):
    options, reply = MODES[mode]
    step = Orders().agent(**options).run(llm=ScriptedLLM(reply(SLIP), reply(MENDED)))
    assert (step.value, step.warnings, step.turns[0].fail.reason) == (12, [], "suspect_result")
    assert "total" in step.turns[0].feedback
    assert "send the same program again to confirm" in step.turns[0].feedback


@pytest.mark.parametrize("mode", MODES)
def test_the_same_program_confirms_the_result_and_calls_no_tool_again(mode, run):
    options, reply = MODES[mode]
    orders, again = Orders(), SLIP.replace(":totl ", ":totl ; I mean it\n  ")
    step = run(orders.agent(**options), llm=ScriptedLLM(reply(SLIP), reply(again)))
    assert (step.value, orders.calls, len(step.tool_calls)) == (0, 1, 1)
    assert [warning.code for warning in step.warnings] == ["unknown_field"]


@pytest.mark.parametrize(
    ("slip", "options"),
    [
        ("(sum-by :totl data/orders)", {}),
        ("(sum-by :totl data/orders)", {"signature": "(orders [{status :string, total :int}]) -> :int"}),
        ("(count data/ordres)", {}),
        ('(count (filter pos? (str/split "1,2" #",")))', {}),
        ('(count (filter #(= (:country %) "BR") data/orders))', {}),
        ("(count (filter #(= (:status %) :paid) data/orders))", {}),
        ("(sum-by :totl (tool/typed))", {"tools": {"typed": Tool(lambda: ROWS, "() -> [{total :int}]")}}),
        ("(sum-by :totl kept)", {"memory": {"kept": ROWS}}),
    ],
)
def test_kinds_of_slip(slip, options):
    llm = ScriptedLLM(f"(return {slip})", "(return 12)")
    assert SubAgent.run("Go", {"orders": ROWS}, llm=llm, **options).value == 12


@pytest.mark.parametrize(("turns", "reason"), [(1, "suspect_result"), (2, "max_turns_exceeded")])
def test_with_no_turn_left_the_run_fails_and_says_why(turns, reason):
    llm = ScriptedLLM(*["(count (tool/orders))", SLIP][-turns:])
    step = Orders().agent(max_turns=turns, signature=":int").run(llm=llm)
    assert (step.value, step.fail.reason) == (None, reason)
    assert "totl" in step.fail.message


@pytest.mark.parametrize(
    "earlier",
    [
        ["(def total (sum-by :totl (tool/orders)))"],
        ["(defn amount [o] (:totl o)) (let [os (tool/orders)] (def total (sum-by amount os)))"],
        ["(def part (sum-by :totl (tool/orders)))", "(defn twice [] (* 2 part))", "(def total (twice))"],
        ["(sum-by :totl (tool/orders))", "(def total *1)"],
    ],
)
@pytest.mark.parametrize(("then", "value"), [(MENDED, 12), ("(return total)", 0)])
def test_a_slip_in_an_earlier_turn_holds_the_return_of_its_value(earlier, then, value):
    step = Orders().agent(max_turns=6).run(llm=ScriptedLLM(*earlier, "(return total)", then))
    assert (step.value, step.turns[-2].fail.reason) == (value, "suspect_result")
    assert "`total` comes from an earlier program" in step.turns[-2].fail.message


@pytest.mark.parametrize(
    "replies",
    [
        ["(def os (tool/orders)) (println (:totl (first os)))", "(return (sum-by :total os))"],
        ["(def n (sum-by :totl (tool/orders)))", "(def n (sum-by :total (tool/orders))) (return n)"],
        ["(def n (sum-by :totl (tool/orders)))", "(println n) (let [n 12] (return n))"],
        ["(sum-by :totl (tool/orders))", "(sum-by :total (tool/orders))", "(return *1)"],
    ],
)
def test_an_earlier_slip_that_the_value_does_not_come_from_costs_no_turn(replies):
    assert Orders().agent().run(llm=ScriptedLLM(*replies)).value == 12


def test_another_slip_is_no_confirmation():
    assert Orders().agent().run(llm=ScriptedLLM(SLIP, SLIP.replace("totl", "sum"), MENDED)).value == 12


def test_a_look_around_does_not_lose_the_held_result():
    orders, slip = Orders(), "(def rows (tool/orders)) (return (sum-by :totl rows))"
    step = orders.agent().run(llm=ScriptedLLM(slip, "(def rows (first rows))", slip))
    assert (step.value, orders.calls) == (0, 1)


@pytest.mark.parametrize("reads", ["rows", "(latest)", "*1"])
def test_the_same_program_runs_anew_once_what_it_reads_has_changed(reads):
    answer = f"(return (+ (sum-by :totl {reads}) (sum-by :totl data/orders)))"
    llm = ScriptedLLM(
        "(def rows data/orders) (defn latest [] rows) rows",
        answer,
        "(def rows [{:totl 3}]) rows",
        answer,
        answer,
    )
    assert SubAgent.run("Go", {"orders": ROWS}, llm=llm).value == 3


def test_text_mode_shows_a_suspect_value_only_once_it_is_confirmed():
    orders, slip = Orders(), "(+ 4321 (sum-by :totl (tool/orders)))"
    llm = ScriptedLLM(lisp_eval(slip, slip), lisp_eval(slip), "4321")
    step = orders.agent(output="text", ptc_transport="tool_call").run(llm=llm)
    assert ['source="result"' in turn.feedback for turn in step.turns[:2]] == [False, True]
    assert (step.value, orders.calls, len(step.warnings)) == ("4321", 1, 1)


@pytest.mark.parametrize(("second", "calls"), [(MENDED, 2), (SLIP, 1)])
def test_compile_has_a_slip_on_the_sample_mended_or_confirmed(second, calls):
    orders = Orders()
    compiled = orders.agent().compile(ScriptedLLM(SLIP, second))
    assert (compiled.source, compiled.metadata["turns"], orders.calls) == (second, 2, calls)


def test_compile_finds_no_slip_in_an_input_that_the_sample_lacks():
    agent = SubAgent("Go", signature="(rows [:map], config :map) -> :int")
    compiled = agent.compile(ScriptedLLM("(+ (sum-by :n data/rows) (or (:extra data/config) 0))"))
    assert compiled(rows=[{"n": 1}], config={"extra": 2}) == 3


@pytest.mark.parametrize(
    ("replies", "value"),
    [
        (["1", "(tool/nope)", "(tool/nope)"], None),
        (["1", "(/ 1 0 nil)", "(def x 2)"], None),
        (["1", "No program here.", "nil"], None),
        (["1", "2", "(sum-by :totl (tool/orders))"], None),
        (["(tool/nope)", "1", "(def x 2)"], 1),
    ],
)
@pytest.mark.parametrize(
    "options", [{"max_turns": 3}, {"turn_budget": 3, "on_budget_exceeded": "return_partial"}]
)
def test_an_earlier_value_is_the_answer_only_if_nothing_went_wrong_since(replies, value, options):
    programs = [reply if reply.endswith(".") else f"```clojure\n{reply}\n```" for reply in replies]
    step = Orders().agent(signature=":int", **options).run(llm=ScriptedLLM(*programs))
    assert (step.ok, step.value) == (value is not None, value)
