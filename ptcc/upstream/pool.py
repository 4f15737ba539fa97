"""The event loop on which all the connections live, and the one path that every call takes to it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from threading import Lock, Thread
from typing import Any, Final, TypeVar
from weakref import WeakKeyDictionary

from ptc_runtime.concurrency.scheduler import Scheduler, scheduler_of
from ptc_runtime.run.state import current_run
from ptc_runtime.values import Keyword
from ptcc.upstream.config import Config
from ptcc.upstream.connection import Connection, NoConnection, Reply, Request, UpstreamError
from ptcc.upstream.effects import stray_setting
from ptcc.upstream.mcp_connection import McpConnection
from ptcc.upstream.openapi.connection import OpenApiConnection
from ptcc.upstream.settings import OpenApi, Unusable

_LONGEST_MESSAGE: Final = 2000
_LOG: Final = logging.getLogger("ptcc.upstream")

_Result = TypeVar("_Result")
_LateCheck = Callable[[Request], Request] | None
"""Checks a request that was made before its server had listed its tools."""


class ConnectionPool:
    """With a thread of its own it serves sync code and any number of event loops alike."""

    def __init__(self, config: Config) -> None:
        self.secrets, self.max_calls = config.secrets, config.max_calls
        self.connections = {name: _connection(name, config) for name in config.servers}
        unusable = {
            name: each.settings.problem
            for name, each in self.connections.items()
            if isinstance(each, NoConnection)
        }
        if unusable and len(unusable) == len(self.connections):
            raise ValueError("; ".join(f"the upstream `{name}`: {why}" for name, why in unusable.items()))
        self._calls_made = WeakKeyDictionary[Scheduler, int]()
        self._lock = Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closing = asyncio.Event()
        self._thread = Thread(target=Context().run, args=(self._run,), name="ptc-upstreams", daemon=True)

    @property
    def is_open(self) -> bool:
        return self._loop is not None

    def open(self) -> Future[None]:
        """The future ends once every server has answered or failed."""
        if self._thread.ident is not None:
            raise ValueError("a ptcc.Upstreams can be entered only once")
        self._loop = self._own_loop = asyncio.new_event_loop()
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(self._connect_all(), self._loop)

    def close(self) -> None:
        with self._lock:
            loop, self._loop = self._loop, None
        if loop is not None:
            loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._own_loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._closing.wait()
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    async def _connect_all(self) -> None:
        for server in await self._statuses():
            if server["error"] is not None:
                _LOG.warning("the upstream `%s` is not available: %s", server["name"], server["error"])
        for name, connection in self.connections.items():
            tools = [listing.name for listing in connection.listings or ()]
            if connection.listings is not None and (
                stray := stray_setting(connection.settings.effects, tools)
            ):
                raise ValueError(f"the upstream `{name}`: {stray}")

    async def _on_loop(self, work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
        """Does the work on the connections' loop. Cancelling this cancels that."""
        with self._lock:
            loop = self._loop
            started = None if loop is None else asyncio.run_coroutine_threadsafe(self._while_open(work), loop)
        if started is not None:
            with suppress(_Closed):
                return await asyncio.wrap_future(started)
        raise UpstreamError(
            "run_context_closed", "the upstreams have been closed", is_refusal=started is None
        )

    async def _while_open(self, work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
        try:
            return await work()
        except asyncio.CancelledError:
            if self._closing.is_set():
                raise _Closed from None
            raise

    def admit(self, request: Request, *, is_checked: bool, writes: bool) -> dict[str, Any]:
        """A tool's keywords. The caller has the run's turn, so branches cannot race for the cap.

        A request is not checked if the server's tools were not known when the program made it.
        """
        scheduler = scheduler_of(current_run().meter)
        count = self._calls_made[scheduler] = self._calls_made.get(scheduler, 0) + 1
        within_cap = count <= self.max_calls
        return {"request": request, "is_checked": is_checked, "within_cap": within_cap, "writes": writes}

    async def send(
        self, request: Request, check: _LateCheck, within_cap: bool, writes: bool
    ) -> dict[str, Any]:
        try:
            if not within_cap:
                message = f"a run can make only {self.max_calls} upstream calls"
                raise UpstreamError("cap_exhausted", message, is_refusal=True)
            value, content, kind = await self._on_loop(lambda: self._call(request, check))
        except UpstreamError as fault:
            message = f"{request.server}/{request.tool[:100]}: {self._redacted_message(fault)}"
            failed = {"ok": False, "reason": Keyword(fault.reason), "message": message}
            return failed | {"in_doubt": True} if writes and not fault.is_refusal else failed
        outcome = {
            "ok": True,
            "value": value,
            "value_kind": Keyword(kind or ("text" if type(value) is str else "json")),
        }
        return outcome if content is None else outcome | {"content": content}

    async def _call(self, request: Request, check: _LateCheck) -> Reply:
        connection = self.connections[request.server]
        if check is not None:
            await connection.connect()
            request = check(request)
        return Reply(*map(self.secrets.redact, await connection.call(request.tool, request.args)))

    async def servers(self) -> list[dict[str, Any]]:
        return await self._on_loop(self._statuses)

    async def _statuses(self) -> list[dict[str, Any]]:
        return await asyncio.gather(*map(self._status, self.connections))

    async def _status(self, name: str) -> dict[str, Any]:
        connection, error = self.connections[name], None
        try:
            if connection.listings is None:
                await connection.connect()
        except UpstreamError as fault:
            error = self._redacted_message(fault)
        return {
            "name": name,
            "description": connection.settings.description,
            "tool_count": len(connection.listings or ()),
            "catalog_loaded": connection.listings is not None,
            "error": error,
        }

    def _redacted_message(self, fault: UpstreamError) -> str:
        """Cut only after redaction, or the start of a secret could be left."""
        return str(self.secrets.redact(fault.message))[:_LONGEST_MESSAGE]


def _connection(name: str, config: Config) -> Connection:
    try:
        match settings := config.servers[name]:
            case Unusable():
                return NoConnection(settings)
            case OpenApi():
                return OpenApiConnection(settings)
        return McpConnection(settings, config.secrets)
    except ValueError as error:
        if name not in config.optional:
            raise ValueError(f"the upstream `{name}`: {error}") from None
        return NoConnection(Unusable(problem=str(error)))


class _Closed(Exception):
    pass
