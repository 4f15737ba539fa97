"""Code mode for a LangChain agent.

Each call of a program is a step of the graph: a message that no model wrote asks for it, so every other
middleware, an `interrupt` and the checkpointer treat it as a model's call. No node both calls a tool and runs
a program, so one that runs again repeats nothing. Those messages are removed once the program has read them.
"""

import json
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import wraps
from inspect import iscoroutinefunction
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Any, Final, NotRequired

from ptc_runtime import Limits
from ptcc.codemode import CodeMode
from ptcc.extras import needs_extra
from ptcc.integrations.conversation import (
    CALL_PREFIX,
    KEY,
    UNFINISHED,
    Conversation,
    HandedCall,
    OpenProgram,
    ProgramReply,
)
from ptcc.integrations.wrapping import LISP_EVAL, ModeSettings, ToolSpec, as_data, checked_names, parsed

with needs_extra("langchain", "CodeModeMiddleware"):
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        PrivateStateAttr,
        ToolCallRequest,
    )
    from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolMessage
    from langchain_core.messages.tool import ToolOutputMixin
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.types import Command

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

_MEDIA: Final = ("image", "image_url", "file", "audio", "video", "input_audio", "document")
_MEDIA_CONTENT: Final = {
    "url",
    "base64",
    "file_id",
    "source",
    "source_type",
    "image_url",
    "input_audio",
    "file",
}
_MEDIA_DETAILS: Final = {
    "type",
    "id",
    "index",
    "data",
    "mime_type",
    "filename",
    "extras",
    "metadata",
    "cache_control",
}
_AFTER_EDIT: Final = "\n\nTool response:\n"
"""What `HumanInTheLoopMiddleware` puts between its notice of an edit and the result."""


class CodeModeState(AgentState[Any]):
    ptcc: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    ptcc_tools: NotRequired[Annotated[list[Any], PrivateStateAttr]]
    """What the model was offered when it wrote its latest programs."""


def _queue(program: str) -> tuple[str, dict[str, str]]:
    return UNFINISHED, {KEY: program}


class CodeModeMiddleware(AgentMiddleware[CodeModeState, Any, Any]):
    """Shows the model `lisp_eval` in place of the agent's tools, but for those named in `direct`."""

    state_schema = CodeModeState

    def __init__(
        self, *, direct: Collection[str] = (), limits: Limits | None = None, prelude: "Preludes | None" = None
    ) -> None:
        self._direct, self._settings = checked_names(direct), ModeSettings(limits, prelude)
        self.tools = [
            StructuredTool.from_function(
                _queue, name=LISP_EVAL, description="Runs a program.", response_format="content_and_artifact"
            )
        ]

    def before_agent(self, state: CodeModeState, runtime: Any) -> dict[str, Any] | None:
        """New input ends a program that still waits."""
        conversation = Conversation.from_data(state.get("ptcc"))
        ended = [_ended(message, UNFINISHED, "error") for message in _queued(state["messages"])]
        if not (conversation.writes or conversation.program or ended):
            return None
        messages = [*_removals(filter(_is_ours, state["messages"])), *ended]
        return {KEY: Conversation(conversation.definitions).to_data(), "messages": messages}

    def before_model(self, state: CodeModeState, runtime: Any) -> dict[str, Any] | None:
        turn = _ProgramRound(state)
        while turn.has_program():
            turn.take(turn.conversation.advance(self._mode(state)))
        return turn.update()

    async def abefore_model(self, state: CodeModeState, runtime: Any) -> dict[str, Any] | None:
        turn = _ProgramRound(state)
        while turn.has_program():
            turn.take(await turn.conversation.aadvance(self._mode(state)))
        return turn.update()

    def _mode(self, state: CodeModeState) -> CodeMode:
        return self._settings.mode(ToolSpec(*spec) for spec in state.get("ptcc_tools", ()))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if (handed := _handed(request)) is not None:
            return handed
        specs, shown = self._for_the_model(request)
        return _with_specs(handler(shown), specs, request)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if (handed := _handed(request)) is not None:
            return handed
        specs, shown = self._for_the_model(request)
        return _with_specs(await handler(shown), specs, request)

    def _for_the_model(self, request: ModelRequest[Any]) -> tuple[list[ToolSpec], ModelRequest[Any]]:
        """A provider's own tools stay direct, as do those that end the run."""
        specs, direct = [], []
        for tool in request.tools:
            if not isinstance(tool, BaseTool) or tool.return_direct or tool.name in self._direct:
                direct.append(tool)
            elif tool.name != LISP_EVAL:
                parameters = convert_to_openai_tool(tool)["function"]["parameters"]
                only_reads = (tool.metadata or {}).get("readOnlyHint") is True
                specs.append(ToolSpec(tool.name, tool.description, parameters, None, only_reads))
        lisp_eval = self.tools[0].model_copy(update={"description": self._settings.mode(specs).description})
        return specs, request.override(tools=[lisp_eval, *direct])

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]]
    ) -> ToolMessage | Command[Any]:
        encoder = _ResultEncoder()
        return encoder.marked(handler(encoder.request(request)))

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        encoder = _ResultEncoder()
        return encoder.marked(await handler(encoder.request(request)))


class _ProgramRound:
    """Gives the open program the results of its calls, and runs the queued ones in order until one waits."""

    def __init__(self, state: CodeModeState) -> None:
        self.conversation = Conversation.from_data(state.get("ptcc"))
        self._queue = _queued(messages := state["messages"])
        self._is_idle = not (self._queue or self.conversation.program)
        self._is_waiting = False
        latest = takewhile(lambda each: isinstance(each, ToolMessage) or _is_ours(each), reversed(messages))
        self._movable = {message.id for message in latest}
        self._changes: list[Any] = _removals(ours := list(filter(_is_ours, messages)))
        if (program := self.conversation.program) is not None:
            results = {message.tool_call_id: message for message in ours if isinstance(message, ToolMessage)}
            for call in program.handed:
                _record(call, results.get(call.id), program)

    def has_program(self) -> bool:
        if self.conversation.program is None and self._queue:
            self.conversation.program = OpenProgram(self._queue[0].tool_call_id, self._queue[0].artifact[KEY])
        if (program := self.conversation.program) is not None:
            self._program = program
        return program is not None and not self._is_waiting

    def take(self, reply: ProgramReply | None) -> None:
        if reply is None:
            self._is_waiting = True
            return
        blocks = [{"type": "text", "text": reply.text}, *reply.attachments]
        if self._queue and self._queue[0].tool_call_id == self._program.id:
            message = self._queue.pop(0)
            if message.id in self._movable:  # a stream of messages has none twice, so the result is a new one
                self._changes += _removals([message])
                message = message.model_copy(update={"id": None})
        else:  # a summary has taken the place of the model's call
            message = ToolMessage("", name=LISP_EVAL, tool_call_id=self._program.id)
            call = {"id": self._program.id, "name": LISP_EVAL, "args": {"program": self._program.source}}
            self._changes.append(AIMessage("", tool_calls=[call]))
        status = "success" if reply.status == "ok" else "error"
        self._changes.append(_ended(message, blocks if reply.attachments else reply.text, status))

    def update(self) -> dict[str, Any] | None:
        return None if self._is_idle else {KEY: self.conversation.to_data(), "messages": self._changes}


class _ResultEncoder:
    """LangChain sends `str(result)` for what `json` cannot write, and a string bare. A program needs data."""

    is_text = False

    def request(self, request: ToolCallRequest) -> ToolCallRequest:
        if request.tool is None or not (request.tool_call["id"] or "").startswith(CALL_PREFIX):
            return request
        functions = {name: getattr(request.tool, name, None) for name in ("func", "coroutine")}
        has_artifact = request.tool.response_format == "content_and_artifact"
        wrapped = {name: self._wrapped(each, has_artifact) for name, each in functions.items() if each}
        return request.override(tool=request.tool.model_copy(update=wrapped))

    def _wrapped(self, function: Callable[..., Any], has_artifact: bool) -> Callable[..., Any]:
        def encoded(result: Any) -> Any:
            is_pair = has_artifact and isinstance(result, tuple) and len(result) == 2
            return (self._encoded(result[0]), result[1]) if is_pair else self._encoded(result)

        async def awaited(*args: Any, **keywords: Any) -> Any:
            return encoded(await function(*args, **keywords))

        def called(*args: Any, **keywords: Any) -> Any:
            return encoded(function(*args, **keywords))

        return wraps(function)(awaited if iscoroutinefunction(function) else called)

    def _encoded(self, result: Any) -> Any:
        self.is_text = isinstance(result, str)
        items = result if isinstance(result, list) else [result]
        if self.is_text or any(isinstance(item, ToolOutputMixin) or _is_media(item) for item in items):
            return result
        if items and all(_is_text_block(item) for item in items):
            return result
        return json.dumps(as_data(result), ensure_ascii=False)

    def marked(self, result: ToolMessage | Command[Any]) -> ToolMessage | Command[Any]:
        if self.is_text and isinstance(result, ToolMessage):
            result.response_metadata[KEY] = "text"
        return result


def _is_media(block: Any) -> bool:
    """A row of data may have a `type` too."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA:
        return False
    return bool(block.keys() & _MEDIA_CONTENT) and block.keys() <= _MEDIA_CONTENT | _MEDIA_DETAILS


def _is_text_block(block: Any) -> bool:
    is_block = isinstance(block, dict) and block.keys() <= {"type", "text", "id", "annotations", "extras"}
    return is_block and block.get("type") == "text" and isinstance(block.get("text"), str)


def _record(call: HandedCall, message: ToolMessage | None, program: OpenProgram) -> None:
    if message is None:
        program.record(call.id, "rejected", "a middleware dropped it, or its result")
        return
    text = str(message.text)
    notice, mark, rest = text.partition(_AFTER_EDIT if isinstance(message.content, str) else _AFTER_EDIT[:-1])
    if mark and f" Executed instead: {message.name} with arguments " in notice:
        program.note_edit(call.name, notice)
        text = rest
    if message.status == "error":
        is_rejected = message.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"
        program.record(call.id, "rejected" if is_rejected else "failed", text)
        return
    blocks = [] if isinstance(message.content, str) else message.content
    files = [program.attach(block) for block in blocks if _is_media(block)]
    value = text if message.response_metadata.get(KEY) == "text" else parsed(text)
    parts = [value, *files] if text or not files else files
    program.record(call.id, "done", parts[0] if len(parts) == 1 else parts)


def _is_ours(message: AnyMessage) -> bool:
    call_id = message.tool_call_id if isinstance(message, ToolMessage) else message.id
    return (call_id or "").startswith(CALL_PREFIX)


def _removals(messages: Iterable[AnyMessage]) -> list[RemoveMessage]:
    return [RemoveMessage(message.id) for message in messages if message.id]


def _queued(messages: list[AnyMessage]) -> list[ToolMessage]:
    results = (
        message for message in messages if isinstance(message, ToolMessage) and message.name == LISP_EVAL
    )
    return [message for message in results if isinstance(message.artifact, dict) and KEY in message.artifact]


def _ended(message: ToolMessage, content: Any, status: str) -> ToolMessage:
    return message.model_copy(update={"content": content, "artifact": None, "status": status})


def _handed(request: ModelRequest[Any]) -> ModelResponse[Any] | None:
    if (program := Conversation.from_data(request.state.get(KEY)).program) is None:
        return None
    calls = [call._asdict() for call in program.handed]
    return ModelResponse([AIMessage("", tool_calls=calls, id=calls[0]["id"])])


def _with_specs(
    response: ModelResponse[Any], specs: list[ToolSpec], request: ModelRequest[Any]
) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
    if (offered := list(map(list, specs))) == request.state.get("ptcc_tools"):
        return response
    return ExtendedModelResponse(response, Command(update={"ptcc_tools": offered}))
