"""An MCP server, which is started or connected to again whenever it is found dead."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Final

import anyio
import httpx2
from mcp import Client, types
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from ptcc.upstream import http
from ptcc.upstream.connection import (
    Connection,
    Listing,
    Reply,
    SizeCap,
    UpstreamError,
    unavailable,
)
from ptcc.upstream.oauth import auth_for
from ptcc.upstream.results import tool_reply
from ptcc.upstream.secrets import Secrets
from ptcc.upstream.settings import McpHttp, Stdio
from ptcc.upstream.stdio import TOO_LARGE, child_transport
from ptcc.upstream.tool_list import ToolList

_PARTING_SECONDS: Final = 2.0
_REFUSALS: Final = (types.PARSE_ERROR, types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS)


class _McpSession:
    """One process, or one HTTP session. A single task enters and leaves it, as anyio demands."""

    client: Client

    def __init__(
        self,
        settings: Stdio | McpHttp,
        secrets: Secrets,
        auth: httpx2.Auth | None,
        publish: Callable[[list[Listing]], None],
    ) -> None:
        self._settings, self._secrets, self._auth = settings, secrets, auth
        self._cap = SizeCap(settings.schema_max_bytes)
        self.tools = ToolList(settings, self._cap, publish)
        self._token = ""
        self._scope = anyio.CancelScope()
        self._unwanted = asyncio.Event()
        self._calls = 0
        self.settled = asyncio.Event()
        """Set once it has listed its tools, or has a `fault`."""
        self._has_listed = False
        self.fault: UpstreamError | None = None
        """Why it takes no more calls."""

    async def run(self) -> None:
        try:
            with self._scope:
                # Old stdio servers ignore or die of the newer handshake, so that comes second.
                if isinstance(self._settings, McpHttp) or not await self._serve("legacy"):
                    await self._serve("auto")
        except Exception as error:
            self.retire(self.explain(error))
        finally:
            self.retire(unavailable("the connection was closed"))

    async def _serve(self, mode: str) -> bool:
        """False if the server turned down the older handshake."""
        async with self._transport() as streams, AsyncExitStack() as stack:
            transport = _watching(streams, self._secrets, self.tools)
            client = Client(transport, mode=mode, cache=None, validate_tool_results=False)
            try:
                self.client = await stack.enter_async_context(client)
                await stack.enter_async_context(self.tools.following(client))
                self._has_listed = True
            except Exception as error:
                if mode == "legacy" and type(_first(error)) is MCPError and not hasattr(self, "client"):
                    return False
                self.retire(self.explain(error))
            self.settled.set()
            await self._unwanted.wait()
        return True

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        settings = self._settings
        if isinstance(settings, Stdio):
            async with child_transport(settings, self._cap, self.retire) as streams:
                yield streams
            return
        async with http.client_for(settings.url, settings.headers, settings, self._cap) as client:
            client.event_hooks["response"] += [self._check_status, http.mend_json]
            if self._auth is not None:
                client.auth = self._auth
                client.event_hooks["request"].append(self._note_token)
            async with streamable_http_client(
                settings.url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams:
                yield streams

    async def _note_token(self, request: httpx2.Request) -> None:
        if (token := request.headers.get("authorization", "").partition(" ")[2]) not in ("", self._token):
            self._token = token
            self._secrets.add(token)

    async def _check_status(self, response: httpx2.Response) -> None:
        """The SDK would report these without their status."""
        request, status = response.request, response.status_code
        if request.method != "POST" or request.headers.get("mcp-method") == "server/discover":
            return
        if status == 400 and "mcp-session-id" in request.headers:  # how some servers disown a session
            self.retire(unavailable("the server no longer knows the session"))
        challenge = response.headers.get("www-authenticate", "")
        if self._auth is not None and (
            status == 401 or (status == 403 and "insufficient_scope" in challenge)
        ):
            return  # the SDK gets a token, and sends the refused request again
        if status == 403:
            raise http.Refused(UpstreamError("auth_failed", "HTTP 403", is_refusal=True))
        if status in (401, 429) or status >= 500:
            raise http.Refused(http.status_fault(status))

    def retire(self, fault: UpstreamError) -> None:
        """Closes it once the calls in flight have ended."""
        self.fault = self.fault or fault
        self.settled.set()
        if not self._calls:
            self.close()

    def close(self) -> None:
        self._unwanted.set()
        patience = _PARTING_SECONDS if self._has_listed else 0
        self._scope.deadline = min(self._scope.deadline, anyio.current_time() + patience)

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        self._calls += 1
        try:
            # `Client.call_tool` would send it again after some answers.
            return await self.client.session.call_tool(tool, arguments)
        finally:
            self._calls -= 1
            if self.fault is not None:
                self.retire(self.fault)

    def explain(self, error: BaseException) -> UpstreamError:
        match error := _first(error):
            case UpstreamError():
                return error
            case (OAuthError() as denial) | MCPError(__cause__=OAuthError() as denial):
                reason = (
                    "upstream_unavailable" if isinstance(denial, OAuthUnavailableError) else "auth_failed"
                )
                return UpstreamError(reason, f"OAuth failed: {denial}", is_refusal=True)
            case ConnectionClosedError(__cause__=httpx2.RequestError() as cause):
                return http.network_fault(cause)
            case ConnectionClosedError() | SessionNotFoundError():
                fault = self.fault or unavailable("the connection was closed before the reply came")
                unread = isinstance(error, SessionNotFoundError)
                return UpstreamError(fault.reason, fault.message, is_refusal=unread)
            case MCPError():
                reason = "response_too_large" if error.code == TOO_LARGE else "upstream_error"
                return UpstreamError(reason, error.message, is_refusal=error.code in _REFUSALS)
            case ValidationError():  # its text has pieces of the reply, cut where redaction would miss them
                return UpstreamError("upstream_error", "the reply does not have the form that MCP gives it")
        return UpstreamError("upstream_error", f"{type(error).__name__}: {error}")


class McpConnection(Connection):
    settings: Stdio | McpHttp

    def __init__(self, settings: Stdio | McpHttp, secrets: Secrets) -> None:
        super().__init__(settings)
        self._secrets = secrets
        self._auth = auth_for(settings) if isinstance(settings, McpHttp) else None
        self._current: _McpSession | None = None
        self._open: dict[asyncio.Task[None], _McpSession] = {}

    async def connect(self) -> _McpSession:
        if (session := self._current) is None or session.fault is not None:
            session = self._current = _McpSession(self.settings, self._secrets, self._auth, self._publish)
            self._open[task := self._start(session.run(), lasting=True)] = session
            task.add_done_callback(self._open.pop)
        if not session.settled.is_set():
            try:
                await self._in_time(session.settled.wait(), self.settings.handshake_timeout_ms)
            except UpstreamError as late:
                session.retire(unavailable(f"the handshake failed: {late.message}"))
        if session.fault is not None:
            raise UpstreamError(session.fault.reason, session.fault.message, is_refusal=True)
        return session

    def _publish(self, listings: list[Listing]) -> None:
        self.listings = listings

    async def call(self, tool: str, arguments: dict[str, Any], *, is_second_try: bool = False) -> Reply:
        session = await self.connect()
        try:
            result = await self._in_time(session.call(tool, arguments), self.settings.request_timeout_ms)
        except Exception as error:
            fault = session.explain(error)
            if fault.reason == "timeout":
                self._start(self._retire_if_stuck(session), lasting=True)
            elif fault.reason == "upstream_unavailable":
                session.retire(fault)
            # A server that has lost the session refuses the request unread, so nothing was written.
            if isinstance(error, SessionNotFoundError) and not is_second_try:
                return await self.call(tool, arguments, is_second_try=True)
            raise UpstreamError(fault.reason, fault.message, is_refusal=fault.is_refusal) from None
        await session.tools.refresh(session.client)  # if the call changed them, the next run must know
        return tool_reply(result)

    async def _retire_if_stuck(self, session: _McpSession) -> None:
        """Any answer will do, even an error."""
        try:
            await self._in_time(session.client.list_tools(), self.settings.handshake_timeout_ms)
        except UpstreamError as silence:
            session.retire(silence)

    async def close(self) -> None:
        for session in self._open.values():
            session.close()
        if self._open:
            await asyncio.wait(list(self._open))


@asynccontextmanager
async def _watching(streams: Any, secrets: Secrets, tools: ToolList) -> AsyncIterator[Any]:
    """Sees each message before the SDK does.

    That would put the text of an error in an OpenTelemetry span, and may hand on a notification only after
    the reply that follows it.
    """
    incoming, outgoing = streams
    cleaned, readable = anyio.create_memory_object_stream[Any]()

    async def relay() -> None:
        with cleaned, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for item in incoming:
                match item:
                    case SessionMessage(message=types.JSONRPCError(error=error)):
                        error.message = secrets.redact(error.message)
                    case SessionMessage(
                        message=types.JSONRPCNotification(method="notifications/tools/list_changed")
                    ):
                        tools.mark_stale()
                await cleaned.send(item)

    with readable:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(relay)
            yield readable, outgoing
            tasks.cancel_scope.cancel()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
