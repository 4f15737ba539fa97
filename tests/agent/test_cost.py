import json
import pickle
from pathlib import Path

import pytest

import ptcc


def priced(*programs, cost=0.1):
    return ptcc.ScriptedLLM(*(ptcc.LLMResponse(program, input_tokens=5, cost=cost) for program in programs))


def test_the_cost_includes_children_and_is_exact():
    child = ptcc.SubAgent(
        "One", signature="() -> :int", description="One", llm=priced("(return 1)", cost=0.2)
    )
    step = ptcc.SubAgent("Ask", tools={"child": child}).run(llm=priced("(return (tool/child {}))"))
    assert (step.usage.cost, step.child_steps[0].usage.cost) == (0.3, 0.2)


def test_one_reply_without_a_price_leaves_the_cost_unknown():
    llm = ptcc.ScriptedLLM(ptcc.LLMResponse("1", cost=0.1), "(return 1)")
    assert ptcc.SubAgent("Go").run(llm=llm).usage.cost is None


def test_the_limit_stops_a_run_before_the_program_that_went_over():
    calls = []
    llm = priced(*["(tool/note {})"] * 5)
    step = ptcc.SubAgent("Go", tools={"note": lambda: calls.append(1)}, cost_limit=0.25).run(llm=llm)
    assert str(step.fail) == "budget_callback_exceeded: $0.3 is spent, and the limit is $0.25"
    assert len(calls) == 2


def test_a_limit_that_cannot_be_enforced_fails_the_run():
    llm = ptcc.ScriptedLLM(ptcc.LLMResponse("1", cost=0.1), "(return 1)")
    step = ptcc.SubAgent("Go", signature=":int", cost_limit=1, on_budget_exceeded="return_partial").run(
        llm=llm
    )
    assert step.fail.reason == "cost_unknown"


def test_a_resumed_run_still_counts_what_was_spent():
    agent = ptcc.SubAgent("Pay", tools={"pay": ptcc.Tool(lambda: 1, approve=True)})
    first = agent.run(llm=priced("(tool/pay {})"))
    resumed = {"state": json.loads(json.dumps(first.state)), "decisions": {first.pending[0].id: True}}
    assert agent.run(llm=priced("(return 1)"), **resumed).usage.cost == 0.2
    assert agent.run(llm=priced("(return 1)"), cost_limit=0.15, **resumed).fail.details == {"cost": 0.2}


def test_runs_share_a_budget():
    agent = ptcc.SubAgent("Go", budget=(budget := ptcc.Budget(cost=0.2)), llm=priced(*["(return 1)"] * 3))
    assert [agent.run().ok for _ in range(3)] == [True, True, False] and budget.usage.cost == 0.2


@pytest.mark.parametrize(
    ("cost", "limit", "reason"),
    [(0.1, 1, None), (0.1, 0.15, "budget_callback_exceeded"), (None, 1, "cost_unknown")],
)
def test_a_plan_has_a_cost_and_a_limit(cost, limit, reason):
    tasks = [{"id": "a", "input": "One"}, {"id": "b", "input": "Two", "depends_on": ["a"]}]
    llm = ptcc.ScriptedLLM(*[ptcc.LLMResponse("(return {:n 1})", cost=cost)] * 2)
    result = ptcc.Plan.parse({"tasks": tasks}).run(llm=llm, cost_limit=limit)
    assert (result.fail and result.fail.reason, result.usage.cost) == (reason, cost and 0.2)


def test_the_usage_and_the_responses_of_the_release_load():
    usage, response = pickle.loads((Path(__file__).parent / "fixtures" / "usage_1.pickle").read_bytes())
    assert (usage.total_tokens, usage.cost, response.content, response.cost) == (7, None, "(return 1)", None)
    assert pickle.loads(pickle.dumps([usage, response])) == [usage, response]


def test_a_plan_that_waits_inside_a_task_is_charged_once():
    options = {"tools": {"pay": ptcc.Tool(lambda: 1, approve=True)}, "cost_limit": 0.25}
    plan = {"agents": {"clerk": {"tools": ["pay"]}}, "tasks": [{"id": "a", "agent": "clerk", "input": "Pay"}]}
    first = ptcc.Plan.parse(plan).run(llm=priced("(tool/pay {})"), **options)
    decisions = {first.pending[0].call.id: True}
    rest = ptcc.Plan.resume(first.state, llm=priced("(return {:n 1})"), decisions=decisions, **options)
    assert (rest.status, first.usage.cost, rest.usage.cost) == ("ok", 0.1, 0.1)
