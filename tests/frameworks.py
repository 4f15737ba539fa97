"""One way to drive an agent of each framework, with a scripted model.

A host builds its agent anew for each run. Only `stored`, which is text, passes from one run to the next.
"""

import asyncio
import base64
import json
import pickle
from dataclasses import dataclass, field
from itertools import count
from uuid import uuid4


@dataclass
class Ran:
    stored: str
    pending: list
    """The name and the arguments of each call that a person is asked about."""
    results: list
    """The text of each tool result that the model was last shown."""
    requests: list = field(repr=False)
    """For each request to the model: the names of its tools, and all that it was sent."""


class Host:
    """`script` has a program, or a list of them, for each reply. Then the model says "done"."""

    def __init__(self, tools=(), approved=(), **options):
        self.tools, self.approved, self.options = list(tools), approved, options

    def run(self, *script, **how):
        return asyncio.run(self.arun(*script, **how))

    async def arun(self, *script, stored=None, decisions=None, stream=False):
        replies, numbers, requests, results = iter(script), count(), [], []

        def reply(tools, sent, shown):
            requests.append((tools, sent))
            results[:] = shown
            programs = next(replies, [])
            programs = [programs] if isinstance(programs, str) else programs
            return [(f"call_{len(shown)}_{next(numbers)}", {"program": program}) for program in programs]

        stored, pending = await self.drive(reply, stored, decisions, stream)
        return Ran(stored, pending, results, requests)


class PydanticHost(Host):
    def image(self):
        from pydantic_ai import BinaryContent

        return BinaryContent(PNG, media_type="image/png")

    def refusal(self, message):
        from pydantic_ai import ModelRetry

        return ModelRetry(message)

    def model(self, reply):
        from pydantic_ai import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import DeltaToolCall, FunctionModel

        def calls(messages, info):
            parts = [part for message in messages for part in message.parts]
            shown = [
                part.model_response_str(wrap_if_error=False)
                for part in parts
                if part.part_kind == "tool-return"
            ]
            sent = ModelMessagesTypeAdapter.dump_json(messages).decode()
            return reply([tool.name for tool in info.function_tools], sent, shown)

        async def respond(messages, info):
            parts = [ToolCallPart("lisp_eval", args, id) for id, args in calls(messages, info)]
            return ModelResponse(parts or [TextPart("done")])

        async def streamed(messages, info):
            parts = [
                DeltaToolCall("lisp_eval", json.dumps(a), tool_call_id=id) for id, a in calls(messages, info)
            ]
            yield dict(enumerate(parts)) or "done"

        return FunctionModel(respond, stream_function=streamed)

    async def drive(self, reply, stored, decisions, stream):
        import pydantic_ai as ai

        from ptcc.integrations.pydantic_ai import CodeModeCapability

        agent = ai.Agent(
            self.model(reply),
            tools=[
                tool if isinstance(tool, ai.Tool) else ai.Tool(tool, requires_approval=tool in self.approved)
                for tool in self.tools
            ],
            output_type=[str, ai.DeferredToolRequests],
            capabilities=[
                *self.options.get("others", ()),
                CodeModeCapability(**self.options.get("mode", {})),
            ],
        )
        history, ids = json.loads(stored or '["[]", []]')
        how = {
            "message_history": ai.ModelMessagesTypeAdapter.validate_json(history),
            **self.options.get("run", {}),
        }
        if decisions is None:
            how["user_prompt"] = "Go."
        else:
            approvals = [
                ai.ToolDenied(d) if isinstance(d, str) else d is True or ai.ToolApproved(override_args=d)
                for d in decisions
            ]
            how["deferred_tool_results"] = ai.DeferredToolResults(approvals=dict(zip(ids, approvals)))
        if stream:
            async with agent.run_stream(**how) as result:
                output = await result.get_output()
        else:
            output = (result := await agent.run(**how)).output
        waiting = getattr(output, "approvals", [])
        # As an application does that appends to what it has stored.
        history = ai.ModelMessagesTypeAdapter.dump_json(
            how["message_history"] + result.new_messages()
        ).decode()
        pending = [(call.tool_name, call.args_as_dict()) for call in waiting]
        return json.dumps([history, [call.tool_call_id for call in waiting]]), pending


class LangChainHost(Host):
    def image(self):
        return [{"type": "image", "base64": PNG_TEXT, "mime_type": "image/png"}]

    def refusal(self, message):
        from langchain_core.tools import ToolException

        return ToolException(message)

    def model(self, reply):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        class Scripted(BaseChatModel):
            @property
            def _llm_type(self):
                return "scripted"

            def bind_tools(self, tools, **_):
                return self.bind(names=[tool.name for tool in tools])

            def _generate(self, messages, stop=None, run_manager=None, names=()):
                sent = json.dumps([message.model_dump() for message in messages])
                shown = [str(message.text) for message in messages if message.type == "tool"]
                calls = [
                    {"id": id, "name": "lisp_eval", "args": args} for id, args in reply(names, sent, shown)
                ]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("done", tool_calls=calls))])

        return Scripted()

    def middleware(self):
        from langchain.agents.middleware import HumanInTheLoopMiddleware

        from ptcc.integrations.langchain import CodeModeMiddleware

        approval = HumanInTheLoopMiddleware({tool.__name__: True for tool in self.approved})
        return [approval, *self.options.get("others", ()), CodeModeMiddleware(**self.options.get("mode", {}))]

    async def drive(self, reply, stored, decisions, stream):
        from langchain.agents import create_agent
        from langchain_core.tools import BaseTool, tool
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        saver, config = InMemorySaver(), {"configurable": {"thread_id": "one"}}
        if stored:
            checkpoints, writes, blobs, names = pickle.loads(base64.b64decode(stored))
            saver.storage["one"].update(checkpoints), saver.writes.update(writes), saver.blobs.update(blobs)
        tools = [f if isinstance(f, BaseTool) else tool(f, description="A tool.") for f in self.tools]
        for each in tools:
            each.handle_tool_error = True
        agent = create_agent(self.model(reply), tools, middleware=self.middleware(), checkpointer=saver)
        given = {"messages": [("user", "Go.")]}
        if decisions is not None:
            given = Command(resume={"decisions": list(map(self.decision, names, decisions))})
        if stream:
            async for _ in agent.astream(given, config, stream_mode=["messages", "updates"]):
                pass
        else:
            await self.invoke(agent, given, config)
        interrupts = agent.get_state(config).interrupts
        pending = [
            (call["name"], call["args"]) for each in interrupts for call in each.value["action_requests"]
        ]
        parts = (
            dict(saver.storage["one"]),
            dict(saver.writes),
            dict(saver.blobs),
            [name for name, _ in pending],
        )
        return base64.b64encode(pickle.dumps(parts)).decode(), pending

    async def invoke(self, agent, given, config):
        await agent.ainvoke(given, config)

    def decision(self, name, decision):
        if isinstance(decision, dict):
            return {"type": "edit", "edited_action": {"name": name, "args": decision}}
        return {"type": "approve"} if decision is True else {"type": "reject", "message": decision}


class SyncLangChainHost(LangChainHost):
    """With its middleware in the other order, too."""

    def middleware(self):
        return super().middleware()[::-1]

    async def invoke(self, agent, given, config):
        await asyncio.to_thread(agent.invoke, given, config)


class OpenAIHost(Host):
    def image(self):
        from agents import ToolOutputImage

        return ToolOutputImage(image_url=f"data:image/png;base64,{PNG_TEXT}")

    def refusal(self, message):
        return ValueError(message)

    def model(self, reply):
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def respond(call):
            outputs = [item["output"] for item in call.input if item.get("type") == "function_call_output"]
            shown = [output if isinstance(output, str) else output[0]["text"] for output in outputs]
            calls = reply([tool.name for tool in call.tools], json.dumps(call.input), shown)
            items = [function_call("lisp_eval", args, call_id=id) for id, args in calls]
            return items or [assistant_message("done", item_id=uuid4().hex)]

        return ScriptedModel([ModelStep.respond(respond)] * 20)

    async def drive(self, reply, stored, decisions, stream):
        import agents

        from ptcc.integrations.openai_agents import code_mode_tool

        agents.set_trace_processors([])
        history, definitions = json.loads(stored or "[[], {}]")
        tools = [
            f
            if isinstance(f, agents.FunctionTool)
            else agents.function_tool(
                f, needs_approval=f in self.approved, failure_error_function=lambda _, e: str(e)
            )
            for f in self.tools
        ]
        lisp_eval = code_mode_tool(tools, definitions=definitions, **self.options.get("mode", {}))
        agent = agents.Agent("Host", tools=[lisp_eval], **self.options.get("agent", {}))
        if decisions is None:
            given = [*history, {"role": "user", "content": "Go."}]
        else:
            given = await agents.RunState.from_string(agent, history, **self.options.get("load", {}))
            for item, decision in zip(given.get_interruptions(), decisions):
                given.approve(item) if decision is True else given.reject(item, rejection_message=decision)
        how = {"run_config": agents.RunConfig(model=self.model(reply)), **self.options.get("run", {})}
        if stream:
            async for _ in (result := agents.Runner.run_streamed(agent, given, **how)).stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, given, **how)
        history = result.to_state().to_string() if result.interruptions else result.to_input_list()
        pending = [(item.name, json.loads(item.arguments)) for item in result.interruptions]
        return json.dumps([history, definitions]), pending


PNG = b"\x89PNG\r\n\x1a\n000"
PNG_TEXT = base64.b64encode(PNG).decode()
HOSTS = [PydanticHost, LangChainHost, SyncLangChainHost, OpenAIHost]


class Shop:
    """Tools that list their calls."""

    def __init__(self):
        self.calls = calls = []

        def orders(customer: str) -> list[dict]:
            calls.append(("orders", customer))
            return [
                {"id": id, "total": total, "note": "x" * 300 + "secret"} for id, total in [(1, 30), (2, 70)]
            ]

        def notify(text: str) -> str:
            calls.append(("notify", text))
            return "7"

        def refund(order_id: int, amount: int) -> dict:
            calls.append(("refund", order_id, amount))
            return {"refunded": amount}

        self.tools, self.refund = [orders, notify, refund], refund

    def host(self, kind, *more, **options):
        return kind([*self.tools, *more], [self.refund], **options)
