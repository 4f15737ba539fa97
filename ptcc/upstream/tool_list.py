"""The tools of an MCP session: every page of them, read again whenever the server says that they changed."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Final

import anyio
from mcp import Client, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import MCPError

from ptc_runtime.signatures.types import canonical
from ptcc.upstream.connection import Hints, Listing, SizeCap, UpstreamError
from ptcc.upstream.settings import Mcp

_MOST_TOOLS: Final = 10_000
_PAUSE_SECONDS: Final = 1.0
_LOG: Final = logging.getLogger("ptcc.upstream")


class ToolList:
    def __init__(self, settings: Mcp, cap: SizeCap, publish: Callable[[list[Listing]], None]) -> None:
        self._settings, self._cap, self._publish = settings, cap, publish
        self._stale, self._reading = asyncio.Event(), asyncio.Lock()
        self._last: list[Listing] | None = None

    def mark_stale(self) -> None:
        self._stale.set()

    async def refresh(self, client: Client) -> None:
        """If the list cannot be read, the last one stands."""
        async with self._reading:
            if not self._stale.is_set():
                return
            try:
                with anyio.fail_after(self._settings.handshake_timeout_ms / 1000):
                    await self._read(client)
            except asyncio.CancelledError:
                self.mark_stale()
                raise
            except Exception as error:  # its text could hold a secret
                _LOG.warning("an upstream's changed tools could not be listed (%s)", type(error).__name__)

    @asynccontextmanager
    async def following(self, client: Client) -> AsyncIterator[None]:
        """Entering reads the list for the first time."""
        async with anyio.create_task_group() as tasks:
            if (offered := client.server_capabilities.tools) is not None and offered.list_changed:
                tasks.start_soon(self._listen, client)
            await self._read(client)
            tasks.start_soon(self._keep_fresh, client)
            yield
            tasks.cancel_scope.cancel()

    async def _listen(self, client: Client) -> None:
        """Since the protocol of 2026, a server tells only a client that asks."""
        with suppress(Exception):  # an older or a failing subscription must not end the session
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self.mark_stale()  # what changed before the stream opened is not told
                        async for _ in changes:
                            pass  # the session has seen it, and has called `mark_stale`
                await anyio.sleep(_PAUSE_SECONDS)

    async def _keep_fresh(self, client: Client) -> None:
        while True:
            await self._stale.wait()
            await self.refresh(client)
            await anyio.sleep(_PAUSE_SECONDS)  # some servers announce a change each time that they are listed

    async def _read(self, client: Client) -> None:
        settings = self._settings
        self._stale.clear()
        if self._last is not None:  # calls are under way too
            self._cap.bytes = max(settings.schema_max_bytes, settings.max_response_bytes)
        try:
            tools = await _all_pages(client)
        finally:
            self._cap.bytes = settings.max_response_bytes
        if (allowed := settings.allowed_tools) is not None:
            alike = {canonical(name) for name in allowed if name not in tools}
            if self._last is None and (strays := alike - set(map(canonical, tools))):
                _LOG.warning("`allowed_tools` names `%s`, which its server does not list", min(strays))
            tools = {
                name: tool for name, tool in tools.items() if name in allowed or canonical(name) in alike
            }
        if (listings := list(map(_listing, tools.values()))) != self._last:
            self._last = listings
            self._publish(listings)


async def _all_pages(client: Client) -> dict[str, types.Tool]:
    """An empty cursor is a valid one. But some servers end with it, and then refuse it or start again."""
    tools: dict[str, types.Tool] = {}
    cursor, cursors = None, set[str]()
    while True:
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            has_none = client.server_capabilities.tools is None and error.code == types.METHOD_NOT_FOUND
            if has_none or (cursor == "" and error.code == types.INVALID_PARAMS):
                return tools
            raise
        tools |= {tool.name: tool for tool in page.tools}
        if (cursor := page.next_cursor) is None or (cursor in cursors and "" in cursors):
            return tools
        if cursor in cursors or len(tools) > _MOST_TOOLS:
            raise UpstreamError("upstream_error", "the list of tools does not end")
        cursors.add(cursor)


def _listing(tool: types.Tool) -> Listing:
    said = tool.annotations or types.ToolAnnotations()
    read_only = said.read_only_hint
    if read_only is None and (said.idempotent_hint, said.destructive_hint) != (None, None):
        read_only = False  # MCP gives those two a meaning only for a write
    hints = Hints(read_only, bool(said.idempotent_hint), said.destructive_hint is not False)
    return Listing(tool.name, tool.description or "", tool.input_schema, tool.output_schema, hints)
