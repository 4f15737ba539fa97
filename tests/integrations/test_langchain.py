import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from frameworks import LangChainHost, Shop
from ptcc.integrations.langchain import CodeModeMiddleware

THREAD = {"configurable": {"thread_id": "one"}}
GO = {"messages": [("user", "Go.")]}


def agent_for(program, functions, before=(), after=(), **options):
    def reply(names, sent, shown):
        return [] if shown else [("call", {"program": program})]

    tools = [tool(function, description="A tool.") for function in functions]
    middleware = [*before, CodeModeMiddleware(), *after]
    return create_agent(
        LangChainHost().model(reply), tools, middleware=middleware, checkpointer=InMemorySaver(), **options
    )


def test_the_history_has_only_the_models_call_and_the_stream_has_its_result():
    agent = agent_for('(count (tool/orders {:customer "ann"}))', Shop().tools)
    streamed = [
        message for message, _ in agent.stream(GO, THREAD, stream_mode="messages") if message.type == "tool"
    ]
    messages = agent.get_state(THREAD).values["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert [message.name for message in streamed] == ["lisp_eval", "orders", "lisp_eval"]
    assert streamed[-1].content == messages[2].content and "\n2\n" in messages[2].content


def test_a_failed_program_is_an_error_message():
    assert agent_for("(oops)", []).invoke(GO, THREAD)["messages"][2].status == "error"


def test_direct_tools_are_shown():
    last = tool("finish", description="Ends the run.", return_direct=True)(lambda: "bye")
    ran = Shop().host(LangChainHost, last, mode={"direct": ["notify"]}).run()
    assert ran.requests[0][0] == ["lisp_eval", "notify", "finish"]


def test_a_tool_that_earlier_middleware_hides_cannot_be_called():
    @wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[each for each in request.tools if each.name != "notify"]))

    shop = Shop()
    result = agent_for('(tool/notify {:text "x"})', shop.tools, [hide]).invoke(GO, THREAD)
    assert "refused" in result["messages"][2].content and not shop.calls


@pytest.mark.parametrize("side", ["before", "after"])
def test_other_middleware_sees_each_call_and_can_change_its_result(side):
    @wrap_tool_call
    def redact(request, handler):
        message = handler(request)
        return message.model_copy(update={"content": message.content.replace("ann", "***")})

    def user(runtime: ToolRuntime[dict]) -> dict:
        return {"name": runtime.context["user"]}

    agent = agent_for("(:name (tool/user {}))", [user], **{side: [redact]})
    assert '\n"***"\n' in agent.invoke(GO, THREAD, context={"user": "ann"})["messages"][2].content


def test_a_limit_on_tool_calls_counts_a_programs_calls():
    shop, limit = Shop(), ToolCallLimitMiddleware(tool_name="notify", run_limit=2)
    agent = agent_for("(doseq [n (range 9)] (tool/notify {:text (str n)}))", shop.tools, [limit])
    assert "limit" in agent.invoke(GO, THREAD)["messages"][2].content and len(shop.calls) == 2


def test_each_interrupt_in_a_tool_gets_its_own_answer():
    def ask(question: str) -> str:
        return interrupt(question)

    shop = Shop()
    program = """(tool/notify {:text "x"})
                 (conj (pmap #(tool/ask {:question %}) ["a" "b"]) (tool/ask {:question "c"}))"""
    agent = agent_for(program, [ask, *shop.tools])
    result = agent.invoke(GO, THREAD)
    while asked := result.get("__interrupt__"):
        result = agent.invoke(Command(resume={each.id: each.value.upper() for each in asked}), THREAD)
    assert '["A" "B" "C"]' in result["messages"][2].content and len(shop.calls) == 1


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_new_input_ends_a_program_that_waits(mode):
    shop, approval = Shop(), HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    agent = agent_for("(tool/refund {:order-id 1 :amount 1})", shop.tools, [approval])
    assert "refund" in str(agent.invoke(GO, THREAD)["__interrupt__"][0].value)
    messages = agent.invoke(GO, THREAD)["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "human", "ai"] and not shop.calls


def test_after_an_exception_the_thread_goes_on_from_that_call():
    failures = [OSError("the disk is full")]

    def flaky() -> int:
        if failures:
            raise failures.pop()
        return 41

    shop = Shop()
    agent = agent_for('(tool/notify {:text "x"}) (inc (tool/flaky {}))', [flaky, *shop.tools])
    with pytest.raises(OSError, match="disk is full"):
        agent.invoke(GO, THREAD)
    assert "\n42\n" in agent.invoke(None, THREAD)["messages"][2].content and len(shop.calls) == 1


def test_a_summary_in_the_middle_of_a_program_loses_nothing():
    shop = Shop()
    summary = SummarizationMiddleware(
        FakeListChatModel(responses=["So far."]), trigger=("messages", 6), keep=("messages", 2)
    )
    agent = agent_for("(count (pmap #(tool/notify {:text (str %)}) (range 5)))", shop.tools, [summary])
    *_, call, result, _ = agent.invoke(GO, THREAD)["messages"]
    assert (
        call.tool_calls[0]["id"] == result.tool_call_id and "\n5\n" in result.content and len(shop.calls) == 5
    )
