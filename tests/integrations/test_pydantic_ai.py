import asyncio
import json

import pydantic_ai as ai
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, Instrumentation, PrepareTools
from pydantic_ai.models.instrumented import InstrumentationSettings

from frameworks import PydanticHost, Shop
from ptcc.integrations.pydantic_ai import CodeModeCapability


def agent_for(program, tools, **options):
    def reply(names, sent, shown):
        return [] if shown else [("call", {"program": program})]

    return ai.Agent(PydanticHost().model(reply), tools=tools, capabilities=[CodeModeCapability()], **options)


def test_a_direct_tool_is_shown_and_no_program_can_call_it():
    shop = Shop()
    ran = shop.host(PydanticHost, mode={"direct": ["notify"]}).run('(tool/notify {:text "x"})')
    assert sorted(ran.requests[0][0]) == ["lisp_eval", "notify"]
    assert "refused" in ran.results[0] and not shop.calls
    with pytest.raises(TypeError, match="list of the names"):
        CodeModeCapability(direct="notify")


def test_a_tool_that_another_capability_hides_cannot_be_called():
    shop, hide = Shop(), PrepareTools(lambda ctx, tools: [tool for tool in tools if tool.name != "notify"])
    assert "refused" in shop.host(PydanticHost, others=[hide]).run('(tool/notify {:text "x"})').results[0]
    assert not shop.calls


def test_hooks_and_traces_see_a_programs_calls():
    seen, spans, provider = [], InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))

    def note(ctx, *, call, tool_def, args):
        seen.append(call.tool_name)
        return args

    others = [
        Hooks(before_tool_execute=note),
        Instrumentation(settings=InstrumentationSettings(tracer_provider=provider)),
    ]
    Shop().host(PydanticHost, others=others).run('(tool/notify {:text "x"})')
    by_tool = {span.attributes.get("gen_ai.tool.name"): span for span in spans.get_finished_spans()}
    assert seen == ["lisp_eval", "notify"]
    assert by_tool["notify"].parent.span_id == by_tool["lisp_eval"].context.span_id


def test_one_agent_serves_two_runs_each_with_its_own_dependencies():
    barrier = asyncio.Barrier(2)

    async def user(ctx: ai.RunContext[str]) -> str:
        await barrier.wait()
        return ctx.deps

    async def both():
        return await asyncio.gather(agent.run("Go.", deps="ann"), agent.run("Go.", deps="bob"))

    agent = agent_for("(def me (tool/user {}))", [user], deps_type=str)
    ann, bob = (result.all_messages_json().decode() for result in asyncio.run(both()))
    assert ('"ann"' in ann, '"bob"' in ann, '"ann"' in bob, '"bob"' in bob) == (True, False, False, True)


def test_failed_programs_are_retries_and_run_out():
    host = PydanticHost(mode={"max_retries": 2})
    history = json.loads(json.loads(host.run("(oops)", "(oops)", "1").stored)[0])
    outcomes = [part["outcome"] for message in history for part in message["parts"] if "outcome" in part]
    assert outcomes == ["retried", "retried", "success"]
    with pytest.raises(ai.UnexpectedModelBehavior, match="max retries count of 2"):
        host.run(*["(oops)"] * 3)


def test_an_unexpected_exception_ends_the_run_even_inside_try():
    def broken() -> int:
        raise OSError("the disk is full")

    shop = Shop()
    with pytest.raises(OSError, match="disk is full"):
        shop.host(PydanticHost, broken).run(
            '(try (tool/broken {}) (catch Exception e 1)) (tool/notify {:text "x"})'
        )
    assert not shop.calls


def test_the_limit_on_tool_calls_counts_a_programs_calls():
    shop = Shop()
    host = shop.host(PydanticHost, run={"usage_limits": ai.UsageLimits(tool_calls_limit=3)})
    with pytest.raises(ai.UsageLimitExceeded):
        host.run("(doseq [n (range 9)] (tool/notify {:text (str n)}))")
    assert len(shop.calls) == 3


def test_a_tool_asks_for_approval_of_some_calls():
    paid = []

    def pay(ctx: ai.RunContext, amount: int) -> None:
        if amount > 100 and not ctx.tool_call_approved:
            raise ai.ApprovalRequired
        paid.append(amount)

    host = PydanticHost([pay])
    first = host.run("(doseq [n [5 500 600]] (tool/pay {:amount n}))")
    second = host.run(stored=first.stored, decisions=[True])
    assert (first.pending, second.pending) == ([("pay", {"amount": 500})], [("pay", {"amount": 600})])
    assert paid == [5, 500]


def test_a_handler_decides_by_the_inner_calls_name():
    def decide(ctx, requests):
        return requests.build_results(
            approvals={call.tool_call_id: call.tool_name != "refund" for call in requests.approvals}
        )

    shop = Shop()
    host = shop.host(PydanticHost, others=[HandleDeferredToolCalls(handler=decide)])
    assert "rejected" in host.run("(tool/refund {:order-id 1 :amount 1})").results[0] and not shop.calls


def test_a_deferred_call_starts_its_job_once_and_is_answered_later():
    jobs = []

    def render(ctx: ai.RunContext) -> int:
        jobs.append(ctx.tool_call_id)
        raise ai.CallDeferred({"queue": "slow"})

    agent = agent_for("(inc (tool/render {}))", [render], output_type=[str, ai.DeferredToolRequests])
    paused = agent.run_sync("Go.")
    assert paused.output.metadata == {job: {"queue": "slow"} for job in jobs} and len(jobs) == 1
    answer = ai.DeferredToolResults(calls={jobs[0]: 41})
    done = agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=answer)
    assert "\n42\n" in done.all_messages()[-2].parts[0].content and len(jobs) == 1


def test_a_toolset_with_its_own_approval_and_an_external_one():
    shop, external = Shop(), ai.ExternalToolset([ai.ToolDefinition(name="locate")])
    guarded = ai.FunctionToolset([shop.refund]).approval_required().prefixed("shop")
    program = "(tool/shop-refund {:order-id (tool/locate {}) :amount 2})"
    agent = agent_for(program, [], toolsets=[guarded, external], output_type=[str, ai.DeferredToolRequests])
    first = agent.run_sync("Go.")
    answer = first.output.build_results(calls={first.output.calls[0].tool_call_id: 9})
    second = agent.run_sync(message_history=first.all_messages(), deferred_tool_results=answer)
    assert second.output.approvals[0].args == {"order_id": 9, "amount": 2} and not shop.calls
    approval = second.output.build_results(approve_all=True)
    done = agent.run_sync("And then?", message_history=second.all_messages(), deferred_tool_results=approval)
    assert done.output == "done" and shop.calls == [("refund", 9, 2)]
