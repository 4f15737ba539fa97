"""The files in `fixtures` are states of version 1. They are never made again."""

import json
from pathlib import Path

import ptcc

PROGRAM = """
(let [ticket (str (rand-int 1000000) " " (System/currentTimeMillis))]
  (task "notice" (tool/mail {:text ticket}))
  (pmap #(:receipt (tool/refund {:order-id (:id %) :amount (:total %)})) (tool/orders)))"""


def stored(name):
    return json.loads((Path(__file__).parent / "fixtures" / name).read_text())


def refunder(bank, llm):
    clerk = ptcc.SubAgent("Refund order 2", description="Refunds", tools=bank.tools)
    return ptcc.SubAgent("Settle the returns", tools=bank.tools | {"clerk": clerk}, llm=llm)


def test_a_programs_state_of_version_1_resumes(run, bank):
    state = stored("program_state_1.json")
    second, third = run(PROGRAM, tools=bank.tools, state=state).pending
    assert second.args == {"order_id": 2, "amount": 250} and not bank.writes

    decisions = {second.id: True, third.id: ptcc.Answer({"receipt": "by hand"})}
    step = run(PROGRAM, tools=bank.tools, state=state, decisions=decisions)
    assert step.value == ["r1", "r2", "by hand"] and bank.writes == [(2, 250)] and not bank.reads


def test_an_agents_state_of_version_1_resumes(bank):
    agent, state = refunder(bank, ptcc.ScriptedLLM()), stored("agent_state_1.json")
    [call] = agent.run(state=state).pending
    step = agent.run(state=state, decisions={call.id: True})
    assert step.value == [1, {"receipt": "r2"}] and bank.writes == [(2, 250)]
