import asyncio
import json
import sys

import agents
import pytest
from agents import ToolGuardrailFunctionOutput as Verdict
from agents.mcp import MCPServerStdio, MCPUtil
from agents.testing import ScriptedModel, assistant_message, function_call

from frameworks import PNG_TEXT, OpenAIHost, Shop
from ptcc.integrations.openai_agents import code_mode_tool

agents.set_trace_processors([])


def script(*programs):
    calls = [[function_call("lisp_eval", {"program": p}, call_id=f"call_{hash(p)}")] for p in programs]
    return ScriptedModel([*calls, [assistant_message("done")]])


def run(tool, *programs, **how):
    result = asyncio.run(
        agents.Runner.run(agents.Agent("Host", tools=[tool], model=script(*programs)), "Go.", **how)
    )
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


def test_tools_get_the_context_and_hooks_see_them():
    seen = []

    class AgentHooks(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append((agent.name, tool.name))

    class RunHooks(agents.RunHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(tool.name)

    def user(context: agents.RunContextWrapper) -> str:
        return context.context["user"]

    options = {
        "agent": {"hooks": AgentHooks()},
        "mode": {"hooks": RunHooks()},
        "run": {"context": {"user": "ann"}},
    }
    assert '\n"ann"\n' in OpenAIHost([user], **options).run("(tool/user {})").results[0]
    assert seen == ["user", ("Host", "user"), ("Host", "lisp_eval")]


def test_what_the_sdk_sends_in_place_of_a_result_is_no_value():
    made, refuse = [], lambda data: Verdict.reject_content("not allowed")

    async def act(seconds: float) -> int:
        await asyncio.sleep(1 / seconds)
        made.append(seconds)
        return 1

    for options, seconds, expected in [
        ({"tool_input_guardrails": [agents.ToolInputGuardrail(refuse)]}, 1000, "was rejected: not allowed"),
        ({"tool_output_guardrails": [agents.ToolOutputGuardrail(refuse)]}, 2000, "was rejected: not allowed"),
        ({"timeout": 0.01}, 0.01, "timed out"),
        ({}, 0, "failed: An error occurred"),
        ({"is_enabled": lambda context, agent: False}, 3000, "refused"),
    ]:
        assert (
            expected
            in run(
                code_mode_tool([agents.function_tool(act, **options)]), f"(tool/act {{:seconds {seconds}}})"
            )[0]
        )
    assert made == [2000]


def test_a_tripwire_ends_the_run():
    guardrail = agents.ToolInputGuardrail(lambda data: Verdict.raise_exception())
    tool = agents.function_tool(Shop().tools[1], tool_input_guardrails=[guardrail])
    with pytest.raises(agents.ToolInputGuardrailTripwireTriggered):
        run(code_mode_tool([tool]), '(try (tool/notify {:text "x"}) (catch Exception e 1))')


def test_one_tool_serves_two_sessions():
    tool, ann, bob = code_mode_tool([]), agents.SQLiteSession("ann"), agents.SQLiteSession("bob")
    run(tool, "(defn mine [] 1)", session=ann)
    assert "refused" in run(tool, "(mine)", session=bob)[0]
    assert "\n1\n" in run(tool, "(mine)", session=ann)[0]
    assert "refused" in run(code_mode_tool([]), "(inc (mine))", session=ann)[0]


def test_an_agent_that_a_program_calls_has_a_conversation_of_its_own():
    model = script("mine")
    helper = agents.Agent("Helper", tools=[code_mode_tool([])], model=model).as_tool("helper", "Helps.")
    assert '"done"' in run(code_mode_tool([helper]), "(def mine 1)", '(tool/helper {:input "Go."})')[1]
    assert "refused" in model.last_call.input[-1]["output"]


def test_a_state_in_memory_resumes_after_some_of_its_calls_are_decided():
    async def large(context, args, call_id):
        return args["amount"] > 10

    async def pay():
        tool = code_mode_tool([agents.function_tool(shop.refund, needs_approval=large)])
        model = script("(map :refunded (pmap #(tool/refund {:order-id 1 :amount %}) [5 50 60]))")
        result = await agents.Runner.run(agent := agents.Agent("Host", tools=[tool], model=model), "Go.")
        while result.interruptions:
            asked.append([json.loads(item.arguments)["amount"] for item in result.interruptions])
            state = result.to_state()
            state.approve(result.interruptions[0])
            result = await agents.Runner.run(agent, state)
        return model.last_call.input[-1]["output"]

    shop, asked = Shop(), []
    assert "[5 50 60]" in asyncio.run(pay())
    assert asked == [[50, 60], [60]] and [call[2] for call in shop.calls] == [5, 50, 60]


def test_a_program_goes_on_when_the_context_is_overridden():
    def photo():
        return host.image()

    shop = Shop()
    host = shop.host(OpenAIHost, photo, load={"context_override": {"user": "ann"}})
    program = """(tool/notify {:text "a"}) (tool/photo {}) (tool/notify {:text "b"})
                 (pcalls #(tool/notify {:text "c"}) #(tool/refund {:order-id (twice 1) :amount 1}))"""
    paused = host.run("(defn twice [n] (* 2 n))", program)
    ran = host.run("(twice 2)", stored=paused.stored, decisions=[True])
    assert '["7" {:refunded 1}]' in ran.results[1] and "\n4\n" in ran.results[2]
    assert len(shop.calls) == 4 and ran.requests[-1][1].count(PNG_TEXT) == 1


def test_an_overridden_context_does_not_bring_back_older_definitions():
    async def talk():
        first = await agents.Runner.run(agent, "Go.")
        paused = await agents.Runner.run(agent, first.to_input_list())
        state = await agents.RunState.from_json(agent, paused.to_state().to_json(), context_override={})
        state.approve(state.get_interruptions()[0])
        await agents.Runner.run(agent, state)

    def call(program):
        return [function_call("lisp_eval", {"program": program}, call_id=program)]

    done, direct = [assistant_message("done")], [function_call("notify", {"text": "x"}, call_id="direct")]
    model = ScriptedModel([call("(def n 1)"), done, call("(def n 2)"), direct, call("n"), done])
    notify = agents.function_tool(Shop().tools[1], needs_approval=True)
    agent = agents.Agent("Host", tools=[code_mode_tool([]), notify], model=model)
    asyncio.run(talk())
    assert "refused" in model.last_call.input[-1]["output"]


SERVER = """
from mcp.server import MCPServer
server = MCPServer("stock")
@server.tool()
def stock(sku: str) -> dict:
    return {"left": {"lamp": 4}[sku]}
server.run()
"""


def test_the_tools_of_an_mcp_server():
    async def ask():
        params = {"command": sys.executable, "args": ["-c", SERVER]}
        async with MCPServerStdio(
            params, client_session_timeout_seconds=60, require_approval="always"
        ) as server:
            tools = await MCPUtil.get_function_tools(
                server, False, agents.RunContextWrapper(None), agents.Agent("Host")
            )
            host = OpenAIHost(tools)
            for sku in ("lamp", "desk"):
                paused = await host.arun(f'(inc (:left (tool/stock {{:sku "{sku}"}})))')
                assert paused.pending == [("stock", {"sku": sku})]
                results.extend((await host.arun(stored=paused.stored, decisions=[True])).results)

    results = []
    asyncio.run(ask())
    assert "\n5\n" in results[0] and "The program failed" in results[1]


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="takes function tools, not WebSearchTool"):
        code_mode_tool([agents.WebSearchTool()])
    model = ScriptedModel([[function_call("lisp_eval", "{", call_id="call")], [assistant_message("done")]])
    agents.Runner.run_sync(agents.Agent("Host", tools=[code_mode_tool([])], model=model), "Go.")
    assert "must be a JSON object" in model.last_call.input[-1]["output"]


def test_definitions_last_for_an_agent_that_is_reached_by_a_handoff():
    tool, session = code_mode_tool([]), agents.SQLiteSession("ann")
    run(tool, "(def n 41)", session=session)
    host = agents.Agent("Host", tools=[tool], model=(model := script("(inc n)")))
    triage = ScriptedModel([[function_call("transfer_to_host", {}, call_id="handoff")]])
    asyncio.run(
        agents.Runner.run(agents.Agent("Triage", handoffs=[host], model=triage), "Go.", session=session)
    )
    assert "\n42\n" in model.last_call.input[-1]["output"]
