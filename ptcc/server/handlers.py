"""What the server's tools do, apart from any transport."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Final

from mcp import types
from mcp.server import Server, ServerRequestContext
from pydantic import ValidationError

from ptc_runtime import Limits, Signature, Step
from ptc_runtime.budget.limits import isolated
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.errors import did_you_mean
from ptcc import api
from ptcc.codemode import CodeMode
from ptcc.codemode.extraction import ModelSource
from ptcc.codemode.feedback import Attempt
from ptcc.compiler.diagnostics import CompileError, Diagnostic
from ptcc.compiler.pipeline import check_size
from ptcc.problems import problem
from ptcc.server import arguments, replies
from ptcc.server.caps import Admission, Caps, RequestRefused
from ptcc.server.sessions import BoundedSession, Repl, Repls

if TYPE_CHECKING:
    from ptcc.prelude import Prelude

_LONGEST_PREVIEW: Final = 200
_ONLY_CLIENT: Final = "stdio"

_Handler = Callable[[Any, str | None], Awaitable[types.CallToolResult]]
"""Takes a tool's arguments, and who the client is if that is known."""


class Handlers:
    def __init__(
        self,
        limits: Limits,
        caps: Caps,
        tools: Tools | None = None,
        prelude: "Prelude | None" = None,
        runtime: Runtime | None = None,
    ) -> None:
        self._limits, self._caps = isolated(limits), caps
        self._tools, self._runtime = Toolbox.of(tools), runtime
        self._granted: dict[str, Any] = {"tools": self._tools, "prelude": prelude, "runtime": runtime}
        self._mode = CodeMode(limits=self._limits, **self._granted)
        self._admission, self._repls = Admission(caps), Repls(caps)
        self._handlers: dict[type[arguments.Arguments], _Handler] = {
            arguments.Eval: self._eval,
            arguments.CheckArguments: self._check,
            arguments.SessionStart: self._start_session,
            arguments.SessionEval: self._eval_in_session,
            arguments.SessionInspect: self._inspect_session,
            arguments.SessionList: self._list_sessions,
            arguments.SessionClose: self._close_session,
        }
        self._kinds = {kind.tool: kind for kind in self._handlers}
        self._schemas = {name: _input_schema(kind) for name, kind in self._kinds.items()}

    def server(self) -> Server[Any]:
        return Server(
            "ptcc",
            version=version("ptcc"),
            get_tool_input_schema=self._schemas.get,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def _list_tools(self, *_: Any) -> types.ListToolsResult:
        about_eval = self._mode.description.encode(errors="replace").decode()
        listed = []
        for name, kind in self._kinds.items():
            reaches_out = kind.runs_code and (bool(self._tools.tools) or self._runtime is not None)
            hints = types.ToolAnnotations(
                read_only_hint=kind.read_only or (kind is arguments.Eval and not reaches_out),
                destructive_hint=reaches_out,
                open_world_hint=reaches_out,
            )
            about = about_eval if kind is arguments.Eval else " ".join(str(kind.__doc__).split())
            listed.append(
                types.Tool(name=name, description=about, input_schema=self._schemas[name], annotations=hints)
            )
        return types.ListToolsResult(tools=listed)

    async def _call_tool(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client = _ONLY_CLIENT if context.request is None else _mcp_session(context.request)
        try:
            given = self._parsed(call)
            return await self._handlers[type(given)](given, client)
        except RequestRefused as refusal:
            return replies.refusal(refusal.reason, refusal.message, self._caps.max_reply)

    def _parsed(self, call: types.CallToolRequestParams) -> arguments.Arguments:
        if (kind := self._kinds.get(call.name)) is None:
            hint = did_you_mean(call.name, self._kinds) or "call other tools from a program, in lisp_eval"
            raise RequestRefused("unknown_tool", f"there is no tool `{call.name[:100]}`: {hint}")
        try:
            return kind.model_validate(call.arguments or {})
        except ValidationError as error:
            problems = [problem(found, "argument", kind.model_fields) for found in error.errors()]
            raise RequestRefused("args_error", "; ".join(problems)) from None

    async def _reply_to(self, program: str, step: Step) -> types.CallToolResult:
        def reply() -> types.CallToolResult:
            return replies.outcome(Attempt.of(program, step, self._mode._all_tools()), self._caps.max_reply)

        return await asyncio.to_thread(reply)

    async def _eval(self, given: arguments.Eval, _: str | None) -> types.CallToolResult:
        async def evaluate() -> types.CallToolResult:
            signature = _signature(given.output_schema)
            step = await self._mode.arun(given.program, given.context, signature=signature)
            return await self._reply_to(step.program, step)

        return await self._admission.run(evaluate)

    async def _check(self, given: arguments.CheckArguments, _: str | None) -> types.CallToolResult:
        source, found = await self._admission.run(lambda: asyncio.to_thread(self._diagnose, given))
        return replies.diagnostics(found, source, self._caps.max_reply)

    def _diagnose(self, given: arguments.CheckArguments) -> tuple[str, list[Diagnostic]]:
        try:
            check_size(given.program, self._limits)
        except CompileError as refused:
            return given.program, refused.diagnostics
        text, dropped = ModelSource.of(given.program, self._limits)
        found = api.check(text, _signature(given.output_schema), limits=self._limits, **self._granted)
        return text, [*found, dropped] if dropped else found

    async def _start_session(self, given: arguments.SessionStart, client: str | None) -> types.CallToolResult:
        session = BoundedSession(self._caps.session_memory, limits=self._limits, **self._granted)
        self._repls.add(repl := Repl(session, given.title, client))
        return replies.record({"session_id": repl.id}, self._caps.max_reply)

    async def _eval_in_session(self, given: arguments.SessionEval, _: str | None) -> types.CallToolResult:
        async def evaluate() -> types.CallToolResult:
            source = await asyncio.to_thread(ModelSource.of, given.program, self._limits)
            session = self._repls.find(given.session_id).session  # it may have been closed during the wait
            step = await session.aeval(source.text, given.context)
            await asyncio.to_thread(source.annotate, step, self._tools, given.context or ())
            return await self._reply_to(source.text, step)

        with self._repls.using(given.session_id) as repl:
            return await self._admission.run(evaluate, after=repl.turn)

    async def _inspect_session(self, given: arguments.SessionInspect, _: str | None) -> types.CallToolResult:
        with self._repls.using(given.session_id) as repl:
            return await asyncio.to_thread(self._contents, repl)

    def _contents(self, repl: Repl) -> types.CallToolResult:
        return replies.record(
            repl.overview() | {"max_memory_bytes": self._caps.session_memory},
            self._caps.max_reply,
            history=[_preview(result) for result in repl.session.history],
            memory=[
                {"name": replies.clip(name, _LONGEST_PREVIEW), "value": _preview(value)}
                for name, value in sorted(repl.session.definitions.items())
            ],
        )

    async def _list_sessions(self, given: arguments.SessionList, client: str | None) -> types.CallToolResult:
        sessions = [repl.overview() for repl in self._repls.visible(client, given.session_ids)]
        note = {} if client else {"note": "on this connection, only sessions named in session_ids are listed"}
        return replies.record(note, self._caps.max_reply, sessions=sessions)

    async def _close_session(self, given: arguments.SessionClose, _: str | None) -> types.CallToolResult:
        self._repls.close(given.session_id)
        return replies.record({"session_id": given.session_id, "closed": True}, self._caps.max_reply)


def _mcp_session(request: Any) -> str | None:
    identifier = request.headers.get("mcp-session-id")
    return f"http {identifier}" if identifier else None


def _input_schema(kind: type[arguments.Arguments]) -> dict[str, Any]:
    """Without titles and unions with null, which cost a model tokens and which some clients refuse."""
    schema, properties = kind.model_json_schema(), {}
    for name, field in schema["properties"].items():
        merged = field.get("anyOf", [{}])[0] | field
        properties[name] = {key: merged[key] for key in merged if key not in ("anyOf", "title", "default")}
    required = schema.get("required", [])
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _signature(schema: dict[str, Any] | None) -> Signature | None:
    return None if schema is None else Signature.from_json_schema(schema)


def _preview(value: Any) -> str:
    return replies.preview(value, _LONGEST_PREVIEW) or "#value[lazy]"
