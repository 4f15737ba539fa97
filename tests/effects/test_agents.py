import asyncio
import json

import pytest

import ptcc
from ptcc import LLMResponse, LLMToolCall, ScriptedLLM, SubAgent

SMALL, LARGE = "(tool/refund {:order-id 1 :amount 40})", "(tool/refund {:order-id 7 :amount 500})"


@pytest.fixture(params=["sync", "async", "process"])
def run(request):
    def run(agent, *replies, after=None, decision=True, **options):
        """The model gives `replies` and no more, so one that is asked again fails the run."""
        if after is not None:
            decisions = {call.id: decision for call in after.pending}
            options |= {"state": json.loads(json.dumps(after.state)), "decisions": decisions}
        if request.param == "process":
            options["limits"] = ptcc.Limits(isolation="process")
        options["llm"] = ScriptedLLM(*replies)
        return asyncio.run(agent.arun(**options)) if request.param == "async" else agent.run(**options)

    return run


def test_an_agent_waits_and_goes_on_without_asking_the_model_again(run, bank):
    agent = SubAgent("Refund", tools=bank.tools)
    step = run(agent, f"(def first-one {SMALL})", f"(return (map :receipt [first-one {LARGE}]))")
    assert (step.status, step.pending[0].args) == ("waiting", {"order_id": 7, "amount": 500})
    step = run(agent, after=step)
    assert (step.value, step.usage.turns, bank.writes) == (["r1", "r7"], 2, [(1, 40), (7, 500)])


def test_the_model_is_told_of_a_rejection_and_goes_on(run, bank):
    agent = SubAgent("Refund", tools=bank.tools)
    step = run(
        agent, '(return "no")', after=run(agent, f"(return {LARGE})"), decision=ptcc.Reject("over budget")
    )
    assert (step.value, bank.writes) == ("no", []) and "over budget" in step.turns[0].feedback
    assert run(agent, after=step).value == "no"


@pytest.mark.parametrize("fault", ["(tool/broken)", "(return (first (tool/orders)))"])
def test_a_retried_turn_gets_the_outcomes_of_its_writes(run, bank, fault):
    agent, mail = SubAgent("Mail", tools=bank.tools, signature=":int", max_turns=6), '(tool/mail {:text "a"})'
    again = f"(do {mail} {mail} {fault})"
    step = run(
        agent, f"(do {mail} {fault})", "(count (tool/orders))", again, f"(return (+ {mail} {mail} {mail}))"
    )
    assert (step.value, bank.writes) == (1 + 2 + 3, ["a"] * 3)
    assert [turn.feedback.partition("These writes")[2].count(mail) for turn in step.turns[:3]] == [1, 1, 2]
    assert (run(agent, after=step).value, len(bank.writes)) == (6, 3)


def test_an_approved_write_is_not_asked_for_again_by_a_mended_program(run, bank):
    agent = SubAgent("Refund", tools=bank.tools)
    step = run(agent, f"(return (:receipt {LARGE}))", after=run(agent, f"(do {LARGE} (tool/broken))"))
    assert (step.value, bank.writes) == ("r7", [(7, 500)])


def test_a_write_after_a_turn_that_succeeded_is_a_new_one(run, bank):
    assert run(SubAgent("Twice", tools=bank.tools), SMALL, f"(return {SMALL})").ok
    assert bank.writes == [(1, 40)] * 2


def test_a_tool_that_declares_nothing_is_called_again(run, bank):
    agent = SubAgent("Mail", tools={"mail": bank.mail, "broken": bank.broken})
    assert (
        run(agent, '(do (tool/mail {:text "a"}) (tool/broken))', '(return (tool/mail {:text "a"}))').value
        == 2
    )


def child_of(bank, kind):
    program = "(return (:receipt (tool/refund {:order-id data/id :amount (* data/id 500)})))"
    child = SubAgent("Refund", tools=bank.tools, signature="(id :int) -> :string", description="Refunds.")
    if kind == "agent":
        return child.replace(llm=lambda _: program)
    compiled = child.compile(llm=lambda _: program, sample={"id": 0})
    bank.writes.clear()
    return compiled


@pytest.mark.parametrize("kind", ["agent", "compiled"])
def test_children_wait_inside_their_parents_branches(run, bank, kind):
    parent = SubAgent("Delegate", tools={"child": child_of(bank, kind), "broken": bank.tools["broken"]})
    calls = "(pmap #(tool/child {:id %}) [1 2])"
    step = run(parent, f"(do {calls} (tool/broken))")
    assert [call.args["order_id"] for call in step.pending] == [1, 2]
    step = run(parent, f"(return {calls})", after=step)
    assert (step.value, sorted(bank.writes)) == (["r1", "r2"], [(1, 500), (2, 1000)])


def test_a_native_call_waits_too(run, bank):
    agent = SubAgent("Refund", tools=bank.tools, output="text")
    calls = [LLMToolCall("mail", {"text": "a"}), LLMToolCall("refund", {"order_id": 7, "amount": 500})]
    step = run(agent, "Done.", after=run(agent, LLMResponse(tool_calls=calls)))
    assert (step.value, bank.writes) == ("Done.", ["a", (7, 500)])


def test_the_state_of_another_mission_is_refused(run, bank):
    step = run(SubAgent("Cancel", tools=bank.tools), after=run(SubAgent("Refund", tools=bank.tools), LARGE))
    assert (step.fail.reason, bank.writes) == ("replay_diverged", [])


@pytest.mark.parametrize(
    ("again", "count"),
    [
        (":amount 5.0", 1),
        (':amount 5 :currency "EUR"', 1),
        (':amount 5 :currency "USD"', 2),
        (":amount 5.5", 2),
    ],
)
def test_a_mended_program_may_spell_its_write_another_way(bank, again, count):
    pay = ptcc.Tool(lambda amount, currency="EUR": bank.mail(currency), effect="write")
    llm = ptcc.ScriptedLLM("(tool/pay {:amount 5}) (tool/broken)", f"(return (tool/pay {{{again}}}))")
    assert ptcc.SubAgent.run("Pay", tools=bank.tools | {"pay": pay}, llm=llm).ok
    assert len(bank.writes) == count


def test_usage_counts_the_children_that_had_finished(bank):
    def saying(text):
        return lambda request: ptcc.LLMResponse(text, input_tokens=10)

    child = ptcc.SubAgent("Count", description="Counts", llm=saying("(return 1)"))
    program = "(tool/child {}) (return (tool/refund {:order-id 1 :amount 500}))"
    agent = ptcc.SubAgent("Refund", tools=bank.tools | {"child": child}, llm=saying(program))
    step = agent.run()
    step = agent.run(state=step.state, decisions={step.pending[0].id: True})
    assert step.ok and (step.usage.input_tokens, step.usage.llm_requests) == (20, 2)
