"""The public API as a caller's type checker sees it. CI runs pyright on this, and nothing executes it."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, assert_type

import agents as openai_agents
import pydantic_ai
from langchain.agents import create_agent
from pydantic import BaseModel
from pydantic_ai.models.test import TestModel

import ptcc
import ptcc.agent
from ptcc.integrations import temporal
from ptcc.integrations.langchain import CodeModeMiddleware
from ptcc.integrations.openai_agents import code_mode_tool
from ptcc.integrations.pydantic_ai import CodeModeCapability


class Order(BaseModel):
    id: int
    total: Decimal


class User(TypedDict):
    name: str


@dataclass
class Inputs:
    orders: list[Order]


def get_user(user_id: int) -> User:
    return {"name": str(user_id)}


async def refund(order_id: int, amount: Decimal) -> str:
    if not ptcc.current_call().approved:
        raise ptcc.Pause("needs a manager")
    return ptcc.current_call().key


LIMITS = ptcc.Limits(timeout=2, wall_timeout=30, max_memory=2**26, isolation="process")
REFUND = ptcc.Tool(refund, effect="write", idempotent=True, approve=lambda args: args["amount"] > 100)
TOOLS = {"get-user": get_user, "refund": REFUND, "search": "(text :string) -> [:string]"}


async def results_follow_the_signature(source: str) -> None:
    assert_type(ptcc.run(source).value, Any)
    assert_type(ptcc.run(source, signature="() -> :int").unwrap(), Any)
    assert_type(ptcc.run(source, signature=ptcc.Signature.parse(":int")).unwrap(), Any)
    assert_type(ptcc.run(source, signature=Order).value, Order)
    assert_type(ptcc.run(source, signature=User).unwrap(), User)
    assert_type((await ptcc.arun(source, signature=list[Order])).unwrap(), list[Order])
    ptcc.run(source, signature=Order | None)
    ptcc.run(source, signature=Literal["a", "b"])
    ptcc.run(source, signature=Annotated[int, "cents"])

    program = ptcc.compile(source, Order, TOOLS)
    assert_type(program, ptcc.Program[Order])
    assert_type(program(orders=[]), Order)
    assert_type((await program.arun(Inputs([]))).unwrap(), Order)
    with ThreadPoolExecutor() as pool:
        assert_type([step.value for step in program.map([{}], pool)], list[Order])
    assert_type(ptcc.CodeMode().run(source, signature=Order).unwrap(), Order)

    agent = ptcc.SubAgent("Find the order", signature=Order, tools=[get_user], max_turns=3)
    assert_type(agent.run(llm="haiku").value, Order)
    assert_type((await agent.arun({"id": 1}, signature=User)).unwrap(), User)
    assert_type(agent.run(signature=":int").value, Any)
    assert_type(agent.compile("haiku", sample={})(id=1), Order)
    assert_type(ptcc.SubAgent("Count", signature=":int").run().value, Any)
    assert_type(ptcc.SubAgent("Count").run().value, Any)
    assert_type(ptcc.SubAgent.run("Count", llm="haiku").value, Any)
    assert_type(ptcc.SubAgent.run("Find", signature=Order).value, Order)


def describe(step: ptcc.Step) -> str:
    if not step.ok:
        return f"{step.fail.reason}: {step.fail.message} {step.fail.details.get('line')} {step.exception}"
    calls = [(call.name, call.args, call.duration) for call in step.tool_calls]
    return f"{step.value} {step.prints} {calls} {step.usage.duration} {[each.code for each in step.warnings]}"


def programs(source: str) -> None:
    ptcc.expose(Path, fields=["name"])
    prelude = ptcc.Prelude.compile("(ns crm)")
    print(prelude.inventory(), prelude.exports, prelude.check(ptcc.AttachContext(tools=TOOLS)))
    step = ptcc.run(source, {"n": 1}, [get_user, REFUND, ("one", lambda: 1)], prelude=prelude, limits=LIMITS)
    describe(ptcc.run(source, memory=step.memory, journal=step.journal, signature=Order))
    for found in ptcc.check(source, tools=TOOLS, context=Inputs([])):
        print(found.severity, found.line, found.render(source))
    try:
        program = ptcc.compile(source)
        print(program.python, sorted(program.tools), program.run(tools=TOOLS).unwrap())
    except ptcc.CompileError as error:
        print([found.message for found in error.diagnostics])
    except ptcc.ProgramError as error:
        print(error.reason, error.step.prints)
    session = ptcc.Session(TOOLS, LIMITS, context={"n": 1}, memory=ptcc.Memory({"a": 1}))
    print(session.eval(source).value, session.memory["a"])
    print(ptcc.Signature.from_json_schema({"type": "integer"}).to_json_schema())
    with ptcc.Upstreams(Path("upstreams.json")) as runtime, ptcc.trace("runs.jsonl", full=True):
        ptcc.run(source, runtime=runtime)


def effects(program: ptcc.Program[Order]) -> None:
    def note(event: ptcc.CallEvent) -> None:
        print(event.type, event.name, event.duration)

    step = program.run({}, TOOLS, on_event=note)
    if step.status == "waiting":
        call: ptcc.PendingCall = step.pending[0]
        program.run({}, state=step.state, decisions={each.id: True for each in step.pending})
        program.run({}, state=step.state, decisions={call.id: ptcc.Reject("no"), "b": ptcc.Answer(1)})
    try:
        with ptcc.Store(Path("runs.db")) as store:
            program.run({}, store=store, run_id="order-7")
            for run_id, calls in store.waiting().items():
                store.decide(run_id, calls[0].id, True)
            stored: list[ptcc.StoredRun] = list(store.runs("ok"))
            print(stored[0].status, store.delete(before=datetime.now(UTC)))
    except ptcc.StoreError as error:
        print(error)


async def code_mode(source: str) -> None:
    mode = ptcc.CodeMode(TOOLS, limits=LIMITS)
    step = await mode.arun(source, {"n": 1}, memory={})
    print(mode.description, mode.describe({}), mode.grammar("lark"), step.feedback, describe(step))


async def agents() -> None:
    def model(request: ptcc.LLMRequest) -> ptcc.LLMResponse:
        calls = [ptcc.LLMToolCall("lisp_eval", {"program": request.messages[-1]["content"]})]
        return ptcc.LLMResponse(tool_calls=calls, input_tokens=9, cost=0.01)

    async def streaming(request: ptcc.LLMRequest) -> AsyncIterator[str]:
        yield (await ptcc.Model("anthropic:haiku", max_tokens=100)(request)).content

    budget = ptcc.Budget(tokens=10_000, cost=0.5)
    child = ptcc.SubAgent("Look up {{id}}", signature="(id :int) -> :string", llm_retry=ptcc.LLMRetry(3))
    agent = ptcc.SubAgent("Answer", tools={"child": child.as_tool("Looks up", llm=model)}, budget=budget)
    step = await agent.replace(max_turns=2).arun(
        llm=ptcc.ScriptedLLM("1", model, ptcc.LLMError("timeout", ""))
    )
    print(describe(step), step.usage.total_tokens, step.usage.cost, budget.usage.turns, agent.max_turns)
    print([(turn.program, turn.ok) for turn in step.turns], step.child_steps[0].name, step.trace_id)
    print(agent.preview_prompt().system, ptcc.LanguageSpec.get("single_shot"))
    reply, messages, memory = agent.chat("Hello", llm=streaming, journal=ptcc.agent.JournalFile("tasks.json"))
    again = await agent.achat(reply, messages, memory=memory)
    agent.chat("And then?", again.messages, memory=again.memory)
    compiled: ptcc.CompiledAgent = await agent.acompile(TestModel(), cache_dir=Path("cache"))
    print(compiled.run({}, llm=streaming).value, compiled.source, compiled.save("agent.py").name)


def plans() -> None:
    def note(event: ptcc.PlanEvent) -> None:
        print(event.kind, event.task_id)

    try:
        plan = ptcc.Plan.parse({"tasks": []})
        result: ptcc.PlanResult = plan.run(llm="haiku", tools=TOOLS, on_event=note)
        if result.status == "waiting":
            result = ptcc.Plan.resume(result.state, decisions={each.id: True for each in result.pending})
        print(
            result.results if result.ok else result.fail.message, result.usage.cost, result.tasks["a"].status
        )
        print(plan.to_mermaid(), ptcc.Planner("sonnet", TOOLS).plan("Report").tasks[0].id)
    except ptcc.PlanError as error:
        issues: list[ptcc.PlanIssue] = list(error.issues)
        print(issues[0].message)


def workspaces(source: str) -> None:
    policy = ptcc.WorkspacePolicy(allow=["read"], ask=["write"], on_ask=lambda *_: True)
    workspace = ptcc.Workspace(Path(), policy, llm=TestModel(), tools=[get_user])
    step: ptcc.WorkspaceStep = workspace.program(source, inputs={"n": 1}, limits=LIMITS)
    print(step.output, describe(workspace.tool("read", {"path": "README.md"})))
    ptcc.SubAgent("Tidy", tools=workspace.tools)


def frameworks(store: ptcc.Store, program: ptcc.Program[Order]) -> None:
    pydantic_ai.Agent("test", tools=[get_user], capabilities=[CodeModeCapability(limits=LIMITS)])
    create_agent("openai:gpt-4o", [get_user], middleware=[CodeModeMiddleware()])
    theirs = openai_agents.function_tool(get_user)
    openai_agents.Agent("shop", tools=[code_mode_tool([theirs])])
    ptcc.run("1", tools=[theirs, pydantic_ai.Tool(refund)])
    temporal.activities(store, {"orders": program})
