import asyncio
import threading

import pytest

from ptcc import Budget, LLMResponse, ScriptedLLM, SubAgent


def costing(tokens, program):
    return LLMResponse(program, input_tokens=tokens)


def test_tokens_are_checked_before_the_replys_program_runs():
    llm = ScriptedLLM(costing(60, "(+ 1 2)"), costing(60, "(return (tool/t))"))
    step = SubAgent.run("Go", token_limit=100, tools={"t": lambda: 1}, llm=llm)
    assert (step.fail.reason, step.tool_calls, step.usage.total_tokens) == (
        "budget_callback_exceeded",
        [],
        120,
    )


def test_a_partial_result():
    llm = ScriptedLLM(costing(60, "(+ 1 2)"), costing(60, "(return 9)"))
    step = SubAgent.run("Go", token_limit=100, on_budget_exceeded="return_partial", llm=llm)
    assert (step.value, step.usage.fallback_used) == (3, True)


def test_a_budget_function():
    def budget(usage):
        return "stop" if usage.llm_requests == 2 else "continue"

    step = SubAgent.run("Go", budget=budget, llm=lambda _: "(+ 1 2)")
    assert (step.fail.reason, step.usage.turns) == ("budget_callback_exceeded", 2)


def test_children_spend_the_parents_tokens(run):
    child = SubAgent("Child", description="d", llm=lambda _: costing(40, "(return 1)"))
    llm = ScriptedLLM(costing(10, "(return (mapv (fn [_] (tool/child)) (range 9)))"))
    step = run(SubAgent("Go", token_limit=100, tools={"child": child}), llm=llm)
    assert (step.fail.reason, step.usage.total_tokens) == ("budget_callback_exceeded", 130)
    assert [each.ok for each in step.child_steps] == [True, True, False]


def test_parallel_children_share_the_turns_and_do_not_copy_them(run):
    asked = []
    child = SubAgent("Child", description="d", llm=lambda request: asked.append(request) or "(+ 1 1)")
    llm = ScriptedLLM("(pmap (fn [_] (try (tool/child) (catch Exception e nil))) (range 4))")
    step = run(SubAgent("Go", turn_budget=6, tools={"child": child}), llm=llm)
    assert (step.fail.reason, len(asked), step.usage.llm_requests) == ("turn_budget_exhausted", 5, 6)


def test_the_usual_turn_budget_does_not_undercut_max_turns():
    assert SubAgent.run("Go", max_turns=25, llm=lambda _: "(+ 1 1)").usage.turns == 25


def test_an_agent_that_a_tool_runs_by_hand_is_a_child_too():
    def again():
        return agent.run().unwrap()

    agent = SubAgent("Go", max_turns=1, max_depth=2, tools={"again": again}, llm=lambda _: "(tool/again)")
    step = agent.run()
    assert "max_depth_exceeded" in step.fail.message
    assert step.usage.llm_requests == 2


def test_one_budget_for_several_runs():
    async def main(budget):
        agent = SubAgent("Go", llm=lambda _: costing(5, "(return 1)"), budget=budget)
        return await asyncio.gather(*(agent.arun() for _ in range(5)))

    steps = asyncio.run(main(budget := Budget(turns=3)))
    assert sum(step.ok for step in steps) == 3
    assert (budget.usage.total_tokens, budget.exhausted.reason) == (15, "turn_budget_exhausted")
    with pytest.raises(ValueError, match="tokens"):
        Budget(tokens=-1)


@pytest.mark.parametrize("stuck", ["model", "tool", "program", "child", "native tool"])
def test_the_mission_timeout_cuts_a_turn_short(run, stuck):
    released = threading.Event()

    def hang(_):
        released.wait(60)

    options = {
        "model": {"llm": hang},
        "tool": {"llm": lambda _: "(return (tool/t))", "tools": {"t": hang}},
        "program": {"llm": lambda _: "(loop [] (recur))", "timeout": 60},
        "child": {"llm": lambda _: "(tool/t)", "tools": {"t": SubAgent("c", description="d", llm=hang)}},
        "native tool": {
            "llm": lambda _: LLMResponse(tool_calls=[{"name": "t"}]),
            "tools": {"t": hang},
            "output": "text",
        },
    }[stuck]
    try:
        step = run(SubAgent("Go", mission_timeout=0.05, **options))
    finally:
        released.set()
    assert step.fail.reason == "mission_timeout"
    assert step.usage.turns <= 1
