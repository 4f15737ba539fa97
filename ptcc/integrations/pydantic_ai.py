"""Code mode for a Pydantic AI agent.

A program's calls go through the run's `ToolManager`. One that is deferred is handed to the run in a response
that no model wrote, so that it is approved, edited or answered as any other. A second such response calls
`lisp_eval` again. The history keeps all of this, and the model is shown its own call and the last result.
"""

import asyncio
import json
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Final
from uuid import uuid4
from weakref import finalize

from pydantic import TypeAdapter, ValidationError

from ptc_runtime import Limits
from ptc_runtime.effects.current import current_call
from ptc_runtime.effects.hooks import Escalation
from ptc_runtime.errors import Stop
from ptcc.extras import needs_extra
from ptcc.integrations.conversation import (
    BUSY,
    CALL_PREFIX,
    KEY,
    UNFINISHED,
    Conversation,
    OpenProgram,
    ProgramReply,
)
from ptcc.integrations.definitions import compacted
from ptcc.integrations.wrapping import LISP_EVAL, ModeSettings, ToolSpec, as_data, checked_names, hand_over

with needs_extra("pydantic-ai", "CodeModeCapability"):
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed, ToolRetryError
    from pydantic_ai.messages import (
        ModelMessage,
        ModelRequest,
        ModelResponse,
        RetryInfo,
        ToolCallPart,
        ToolReturn,
        ToolReturnPart,
        UserContent,
        UserPromptPart,
        is_multi_modal_content,
    )
    from pydantic_ai.models import ModelRequestContext

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

_CONTENT: Final = TypeAdapter[UserContent](UserContent)
_DEFERRED: Final = "ptcc_deferred"
"""Beside `KEY` in a result's metadata: how each handed call that has begun raised `CallDeferred`."""
_EDITED: Final = "ptcc_edited"
"""In the metadata of a handed call's result: the arguments that a person gave it."""


class CodeModeCapability(AbstractCapability[Any]):
    """Shows the model `lisp_eval` in place of the agent's tools, but for those named in `direct`.

    The run ends, as it does for any tool, once more than `max_retries` programs in a row have failed.
    """

    def __init__(
        self,
        *,
        direct: Collection[str] = (),
        limits: Limits | None = None,
        prelude: "Preludes | None" = None,
        max_retries: int = 3,
    ) -> None:
        self._direct, self._settings = checked_names(direct), ModeSettings(limits, prelude)
        tool = Tool(self._lisp_eval, name=LISP_EVAL, description="", max_retries=max_retries, sequential=True)
        self._toolset = FunctionToolset[Any]([tool], id=KEY)
        self._unsaved: dict[int, list[Any]] = {}
        """By the id of a step's `ToolManager`: the metadata of results that are not in the history yet."""

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    def _specs(self, tools: Sequence[ToolDefinition]) -> list[ToolSpec]:
        """The framework's own tools stay direct, as do those that it loads late or swaps for a native one."""
        return [
            ToolSpec(
                tool.name,
                tool.description,
                tool.parameters_json_schema,
                tool.return_schema,
                bool(tool.annotations and tool.annotations.read_only),
                tool.sequential,
            )
            for tool in tools
            if tool.name not in (LISP_EVAL, *self._direct)
            and tool.kind != "output"
            and not (tool.tool_kind or tool.defer_loading or tool.unless_native or tool.with_native)
        ]

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        if (program := _conversation(request_context.messages).program) is None:
            return await handler(request_context)
        if program.outcomes:
            return ModelResponse(
                [ToolCallPart(LISP_EVAL, {"program": program.source}, CALL_PREFIX + uuid4().hex)]
            )
        return ModelResponse([ToolCallPart(call.name, call.args, call.id) for call in program.handed])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        if any(tool.name == LISP_EVAL for tool in parameters.function_tools):
            specs = self._specs(parameters.function_tools)
            hidden, description = {spec.name for spec in specs}, self._settings.mode(specs).description
            shown = [
                replace(tool, description=description) if tool.name == LISP_EVAL else tool
                for tool in parameters.function_tools
                if tool.name not in hidden
            ]
            parameters = replace(parameters, function_tools=shown)
        messages = _for_the_model(request_context.messages)
        return replace(request_context, messages=messages, model_request_parameters=parameters)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        """A tool that deferred its call may have started a job, and so is not called again."""
        for part in _results(ctx.messages[-2:]) if call.tool_call_id.startswith(CALL_PREFIX) else ():
            if _is_record(part) and (deferral := part.metadata[_DEFERRED].get(call.tool_call_id)):
                raise CallDeferred(**deferral)
        return args

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, result: Any
    ) -> Any:
        """The history does not show that a person edited a call, and the model must be told."""
        if not (ctx.tool_call_approved and _is_ours(call)) or call.tool_name == LISP_EVAL:
            return result
        asked = next(message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
        if any((each.tool_call_id, each.args) == (call.tool_call_id, call.args) for each in asked.tool_calls):
            return result
        result = result if isinstance(result, ToolReturn) else ToolReturn(result)
        own = result.metadata if isinstance(result.metadata, dict | None) else {"metadata": result.metadata}
        return replace(result, metadata={**(own or {}), _EDITED: call.args_as_json_str()})

    async def _lisp_eval(self, ctx: RunContext[Any], program: str) -> ToolReturn:
        manager, call_id = ctx.tool_manager, ctx.tool_call_id
        assert manager is not None and call_id is not None
        unsaved = self._unsaved_of(manager)
        conversation = _conversation(ctx.messages, unsaved)
        if conversation.program is None:
            conversation.program = OpenProgram(call_id, program)
        elif not call_id.startswith(CALL_PREFIX):
            return ToolReturn(BUSY)
        calls = _InnerCalls(ctx, conversation.program)
        mode = self._settings.mode(self._specs(manager.tool_defs), calls.make)
        reply = await calls.supervise(asyncio.ensure_future(conversation.aadvance(mode)))
        # Each result holds only what its program defined, so the history grows by no more than that.
        record = replace(conversation, definitions=[reply.change] if reply and reply.change else [])
        unsaved.append(metadata := {KEY: record.to_data(), _DEFERRED: calls.deferred})
        if reply is None:
            return ToolReturn(UNFINISHED, metadata=metadata)
        if reply.status == "failed":
            raise _retry(ctx, reply, metadata)
        files = list(map(_CONTENT.validate_json, reply.attachments))
        return ToolReturn([reply.text, *files] if files else reply.text, metadata=metadata)

    def _unsaved_of(self, manager: object) -> list[Any]:
        if id(manager) not in self._unsaved:
            self._unsaved[id(manager)] = []
            finalize(manager, self._unsaved.pop, id(manager))
        return self._unsaved[id(manager)]


class _InnerCalls:
    """The calls of one pass of a program."""

    def __init__(self, ctx: RunContext[Any], program: OpenProgram) -> None:
        self._ctx, self._program = ctx, program
        self._running: set[asyncio.Task[Any] | None] = set()
        self._fatal: Exception | None = None
        self._is_cancelled = False
        self.deferred: dict[str, Any] = {}

    async def supervise(self, run: "asyncio.Future[ProgramReply | None]") -> ProgramReply | None:
        """A run that is cancelled would wait for its writes, where Pydantic AI cancels a tool at once."""
        try:
            reply = await asyncio.shield(run)
        except asyncio.CancelledError:
            self._is_cancelled = True
            for task in filter(None, [run, *self._running]):
                task.cancel()
            await asyncio.wait([run])
            raise
        if self._fatal is not None:
            raise self._fatal
        return reply

    def make(self, name: str, args: dict[str, Any]) -> Any:
        return self._make(ToolCallPart(name, args, CALL_PREFIX + current_call().key))

    async def _make(self, call: ToolCallPart) -> Any:
        if self._fatal is None and not self._is_cancelled:
            self._running.add(task := asyncio.current_task())
            try:
                return _value(await self._execute(call), self._program)
            except ApprovalRequired:
                hand_over(call.tool_name, call.args_as_dict())
            except CallDeferred as deferral:
                self.deferred[call.tool_call_id] = {
                    "metadata": as_data(deferral.metadata),
                    "kind": deferral.kind,
                }
                hand_over(call.tool_name, call.args_as_dict())
            except (ModelRetry, ToolFailed, ValidationError):
                raise
            except Exception as error:  # it would end the run after a direct call, unseen by the model
                self._fatal = self._fatal or error
            finally:
                self._running.discard(task)
        raise Escalation(Stop("cancelled", "the agent's run has ended"))

    async def _execute(self, call: ToolCallPart) -> Any:
        ctx, manager = self._ctx, self._ctx.tool_manager
        assert manager is not None
        if (tool := manager.get_tool_def(call.tool_name)) is not None and tool.defer:  # external tools too
            raise ApprovalRequired
        if ctx.usage_limits is not None:
            projected = replace(ctx.usage, tool_calls=ctx.usage.tool_calls + len(self._running))
            ctx.usage_limits.check_before_tool_call(projected)
        validated = await manager.validate_tool_call(call, wrap_validation_errors=False)
        return await manager.execute_tool_call(validated, wrap_validation_errors=False)


def _value(result: Any, program: OpenProgram) -> Any:
    """Images and files go to the model, and the program gets the rest."""
    if isinstance(result, ToolReturn):
        for item in [result.content] if isinstance(result.content, str) else result.content or ():
            program.attach(_CONTENT.dump_json(item).decode())
        result = result.return_value
    if is_multi_modal_content(result):
        return program.attach(_CONTENT.dump_json(result).decode())
    if isinstance(result, list | tuple):
        return [_value(item, program) for item in result]
    if type(result) is dict:
        return as_data({key: _value(item, program) for key, item in result.items()})
    return as_data(result)


def _retry(ctx: RunContext[Any], reply: ProgramReply, metadata: Any) -> Exception:
    """What the run would make of a `ModelRetry`, which has no room for metadata."""
    assert ctx.tool_manager is not None and ctx.tool_call_id is not None
    if ctx.retry >= ctx.max_retries:
        return ModelRetry(reply.text)
    ctx.tool_manager.failed_tools.add(LISP_EVAL)
    retry = RetryInfo[Any](cause="model_retry", attempt=ctx.retry + 1, max_retries=ctx.max_retries)
    part = ToolReturnPart(
        LISP_EVAL, reply.text, ctx.tool_call_id, metadata=metadata, outcome="retried", retry=retry
    )
    return ToolRetryError(part)


def _results(messages: Sequence[ModelMessage]) -> Iterator[ToolReturnPart]:
    return (part for message in messages for part in message.parts if isinstance(part, ToolReturnPart))


def _is_record(part: ToolReturnPart) -> bool:
    return part.tool_name == LISP_EVAL and isinstance(part.metadata, dict) and KEY in part.metadata


def _is_ours(part: object) -> bool:
    return isinstance(part, ToolCallPart | ToolReturnPart) and part.tool_call_id.startswith(CALL_PREFIX)


def _conversation(messages: Sequence[ModelMessage], unsaved: Sequence[Any] = ()) -> Conversation:
    """As the history leaves it, with the outcomes of the calls that were handed over since."""
    definitions, latest = [], Conversation()
    for message in messages:
        results = list(_results([message]))
        if not results and any(isinstance(part, UserPromptPart) for part in message.parts):
            latest.writes = []
        for part in results:
            if _is_record(part):
                definitions += (latest := Conversation.from_data(part.metadata[KEY])).definitions
            elif _is_ours(part) and part.tool_name == LISP_EVAL:  # a hook kept the program from going on
                latest.program = None
            elif _is_ours(part) and latest.program is not None:
                _record(part, latest.program)
    for metadata in unsaved:
        definitions += (latest := Conversation.from_data(metadata[KEY])).definitions
    return replace(latest, definitions=compacted(definitions))


def _record(part: ToolReturnPart, program: OpenProgram) -> None:
    if isinstance(part.metadata, dict) and _EDITED in part.metadata:
        program.note_edit(part.tool_name, f"It was made with the arguments {part.metadata[_EDITED]}")
    if part.outcome == "success":
        program.record(part.tool_call_id, "done", _value(part.content, program))
    else:
        message = part.content if isinstance(part.content, str) else json.dumps(as_data(part.content))
        program.record(
            part.tool_call_id, "failed" if part.outcome in ("failed", "retried") else "rejected", message
        )


def _for_the_model(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Without the calls that no model made. The result of a program that went on stands where it waited."""
    shown: list[Any] = []
    waited: tuple[list[Any], int] | None = None
    for message in messages:
        parts: list[Any] = []
        for part in message.parts:
            is_result = isinstance(part, ToolReturnPart) and part.tool_name == LISP_EVAL
            if not isinstance(part, ToolReturnPart) or not is_result:
                parts += [] if _is_ours(part) else [part]
            elif not _is_ours(part):
                if _is_record(part) and part.metadata[KEY]["program"] is not None:
                    waited = parts, len(parts)
                parts.append(replace(part, metadata=None))
            elif waited is not None:
                earlier, index = waited
                earlier[index] = replace(part, tool_call_id=earlier[index].tool_call_id, metadata=None)
        if parts or not message.parts:
            shown.append(copy(message))
            shown[-1].parts = parts
        elif isinstance(message, ModelRequest) and shown and isinstance(shown[-1], ModelRequest):
            shown[-1] = replace(shown[-1], instructions=message.instructions)
    return shown
