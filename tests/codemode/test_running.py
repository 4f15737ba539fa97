import asyncio
import pickle

import pytest

import ptcc

ROWS = [{"id": n, "status": "paid" if n % 2 else "open"} for n in range(300)]


def typed() -> list[int]:
    return [1]


MODE = ptcc.CodeMode({"rows": lambda: ROWS, "typed": typed, "vault": ptcc.Tool(lambda: 1, private=True)})


def test_a_step_has_feedback_and_pickles():
    step = pickle.loads(pickle.dumps(MODE.run("(println :hi) (/ data/n 3)", {"n": 1})))
    assert isinstance(step, ptcc.Step) and step.value == 1 / 3
    assert ":hi" in step.feedback and repr(1 / 3) in step.feedback
    assert "vault" not in MODE.description


def test_definitions_are_listed_only_for_a_host_that_keeps_them():
    first = MODE.run("(def n 2)", memory={})
    assert "n = 2" in first.feedback
    assert asyncio.run(MODE.arun("(inc n)", memory=first.memory)).value == 3
    assert "nothing to show" in MODE.run("(def n 2)").feedback


def test_the_shape_of_an_untyped_tool_s_result_is_shown():
    feedback = MODE.run("(tool/typed) (count (tool/rows))").feedback
    assert "tool/rows: [{id :int, status :string}], 300 items" in feedback
    assert 'values of status: "open" "paid"' in feedback and "tool/typed" not in feedback


def test_printing_has_room_and_says_how_to_see_the_rest():
    some, many = (
        MODE.run(f"(run! println (take {n} data/rows))", {"rows": ROWS}).feedback for n in (100, 300)
    )
    assert '"id" 99' in some and "To see the rest" not in some
    assert '"id" 299' not in many and "To see the rest" in many
    assert "/13891 chars)" in MODE.run("(println (range 3000))").feedback


def test_advice_for_the_host_is_left_out():
    step = ptcc.CodeMode(limits=ptcc.Limits(max_output=10)).run("(println (range 99))")
    assert "Limits(" in step.fail.message and "print less" in step.feedback and "Limits(" not in step.feedback


@pytest.mark.parametrize(
    "program",
    [
        "(inc 1))",
        "(def n 1) (inc n)))\n",
        "(let [n 1]\n  (inc n))\n)]} ; done",
        "(:n {:n (inc 1))})",
        '```clojure\n(count "))"))\n```',
    ],
)
def test_surplus_closers_at_the_end_are_dropped_for_a_model_only(program):
    step = MODE.run(program)
    assert (step.value, [each.code for each in step.warnings]) == (2, ["surplus_bracket"])
    assert "surplus" in step.feedback and ptcc.run(step.program).value == 2
    assert ptcc.run(program).fail.reason == "parse_error"


@pytest.mark.parametrize(
    "program",
    [
        "(when false\n  (println 1))\n  (tool/rows))",
        "(if false (println 1)) (tool/rows))",
        "{:top (->> (tool/rows)\n           (map :id))\n           (take 3))}",
        "(def n 1))\n(tool/rows)",
        "(count (tool/rows)",
        ")",
    ],
)
def test_no_closer_is_dropped_where_the_fault_may_lie_earlier(program):
    step = MODE.run(program)
    assert (step.fail.reason, step.tool_calls) == ("parse_error", [])


def test_an_agent_loses_no_turn_to_a_closer_and_compiles_the_mended_program():
    step = ptcc.SubAgent("Go").run(llm=ptcc.ScriptedLLM("(return 1))"))
    assert (step.value, step.usage.turns, step.warnings[0].code) == (1, 1, "surplus_bracket")
    assert ptcc.SubAgent("Go").compile(llm=ptcc.ScriptedLLM("(inc 1))")).source == "(inc 1)"


PROGRAM = """\
(defn total [rows]
  (->> rows
       (filter #(= (:status %) "paid)"))
       (map :id)
       (reduce + 0)))
(let [rows (tool/rows)
      top (->> rows
               (sort-by :id >)
               (take 3))]
  (if (empty? top)
    (fail "none")
    {:top (map :id top)
     :total (total rows)}))
"""
LINES = PROGRAM.splitlines()


@pytest.mark.parametrize("line", [n for n, text in enumerate(LINES[:-1], 1) if text[-1] in ")]"])
def test_the_hint_names_the_line_that_lacks_a_closer_or_has_one_too_many(line):
    def feedback(changed):
        return MODE.run("\n".join([*LINES[: line - 1], changed, *LINES[line:]])).feedback

    text = LINES[line - 1]
    assert f"add a `{text[-1]}` by the end of line {line}:" in feedback(text[:-1])
    surplus = feedback(text + ")")
    assert f"\n  at line {line}, " in surplus and "hint: remove" in surplus


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: MODE.run(None), "program must be a string"),
        (lambda: MODE.run("1", [1]), "context must be"),
        (lambda: ptcc.CodeMode(runtime="servers.json"), "runtime must be"),
        (lambda: ptcc.CodeMode(tools_max_chars=0), "tools_max_chars"),
    ],
)
def test_misuse_raises(misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse()


class Bank:
    def __init__(self):
        self.paid = []
        tools = {
            "look": ptcc.Tool(lambda n: n, effect="read"),
            "pay": ptcc.Tool(self.pay, approve=lambda args: args["amount"] > 100),
        }
        self.mode = ptcc.CodeMode(tools)

    def pay(self, amount: int) -> int:
        self.paid.append(amount)
        return len(self.paid)


PAYING = "(tool/pay {:amount 5}) (tool/pay {:amount 500}))"


def test_a_waiting_step_says_what_waits_and_resumes():
    bank, events = Bank(), []
    waiting = bank.mode.run(PAYING)
    assert waiting.status == "waiting" and "(tool/pay {:amount 500}) waits for approval" in waiting.feedback
    assert "decisions=" not in waiting.feedback and "[writes]" in bank.mode.description
    decisions = {waiting.pending[0].id: True}
    done = asyncio.run(
        bank.mode.arun(PAYING, state=waiting.state, decisions=decisions, on_event=events.append)
    )
    assert (done.value, bank.paid, len(events)) == (2, [5, 500], 2)


def test_a_rejected_step_says_why_and_what_was_written():
    bank = Bank()
    waiting = bank.mode.run(PAYING)
    step = bank.mode.run(
        PAYING, state=waiting.state, decisions={waiting.pending[0].id: ptcc.Reject("too much")}
    )
    assert "was rejected: too much" in step.feedback
    assert step.feedback.count('source="writes">\n(tool/pay {:amount 5}) => 1\n</') == 1


def test_a_failed_step_names_its_writes_among_many_reads():
    step = Bank().mode.run("(mapv #(tool/look {:n %}) (range 40)) (tool/pay {:amount 7}) (fail :no)")
    assert "(tool/pay {:amount 7}) => 1" in step.feedback and "and 30 more, to look" in step.feedback


@pytest.mark.parametrize(
    ("program", "hint"),
    [
        ('(tool/watch :string "Zeta")', "`{:stock value}`"),
        ("(current-time)", "`(tool/get_current_time {...})`"),
    ],
)
def test_a_hint_shows_the_call_to_write(program, hint):
    tools = {"watch": ptcc.Tool(lambda stock: 1, "(stock :string) -> :int"), "get_current_time": lambda: 1}
    assert hint in ptcc.CodeMode(tools).run(program).feedback
