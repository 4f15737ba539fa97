"""MCP over a child's standard streams. The SDK's own transport would hold a line of any length."""

import math
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Final

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage

from ptc_runtime.budget.limits import MIB
from ptcc.upstream.connection import SizeCap, UpstreamError, unavailable
from ptcc.upstream.results import without_half_pairs
from ptcc.upstream.settings import Stdio

TOO_LARGE: Final = -32_413
"""The code of the error that stands in for a reply over the cap."""

_GRACE: Final = 1.0
"""Seconds for a server to exit once its input is closed, and again once it is sent SIGTERM."""
_MOST_SKIPPED: Final = 64 * MIB
_EDGE: Final = 256
# A reply has three members, so its id is at one end or the other.
_ID_FIRST: Final = re.compile(
    rb'\s*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d{1,18})\s*,(?!\s*"(?:method|params)")'
)
_ID_LAST: Final = re.compile(rb',\s*"id"\s*:\s*(\d{1,18})\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*\Z')
_BROKEN: Final = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def child_transport(
    settings: Stdio, cap: SizeCap, on_end: Callable[[UpstreamError], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """`on_end` is told why, if the server can no longer be talked to."""
    process = await _spawn(settings)
    assert process.stdin and process.stdout
    arrived, incoming = anyio.create_memory_object_stream[SessionMessage]()
    # Unbounded, so that a server that has stopped reading cannot hold up a cancellation.
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](math.inf)
    try:
        with arrived, incoming, outgoing, to_send:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, process.stdout, arrived, cap, on_end)
                tasks.start_soon(_write, process.stdin, to_send, on_end)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(process)


async def _spawn(settings: Stdio) -> Process:
    environment = get_default_environment() | settings.env
    command = settings.command if os.name == "posix" else shutil.which(settings.command) or settings.command
    try:
        return await anyio.open_process(
            [command, *settings.args], env=environment, cwd=settings.cd, stderr=None, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise unavailable(f"the server could not be started: {error}") from None


async def _stop(process: Process) -> None:
    with anyio.move_on_after(_GRACE):
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(*_BROKEN):
                await pipe.aclose()
        await process.wait()
    if os.name == "posix":
        await terminate_posix_process_tree(process, _GRACE)
    with anyio.move_on_after(_GRACE), suppress(*_BROKEN):
        await process.aclose()  # kills it if time runs out


async def _write(
    stdin: ByteSendStream,
    messages: MemoryObjectReceiveStream[SessionMessage],
    on_end: Callable[[UpstreamError], None],
) -> None:
    try:
        async for item in messages:
            await stdin.send(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
    except _BROKEN:
        on_end(unavailable("the server's process has ended"))


async def _read(
    stdout: ByteReceiveStream,
    arrived: MemoryObjectSendStream[SessionMessage],
    cap: SizeCap,
    on_end: Callable[[UpstreamError], None],
) -> None:
    lines, why = _Lines(cap), unavailable("the server's process has ended")
    with arrived:
        with suppress(*_BROKEN):
            async for chunk in stdout:
                for message in lines.feed(chunk):
                    await arrived.send(SessionMessage(message))
                if lines.skipped > _MOST_SKIPPED:
                    why = cap.fault()
                    break
        on_end(why)


class _Lines:
    """Of a line over the cap, only the ends are kept: they say which call is to fail, and the rest go on."""

    def __init__(self, cap: SizeCap) -> None:
        self._cap = cap
        self._line = bytearray()
        self.skipped = 0

    def feed(self, chunk: bytes) -> list[types.JSONRPCMessage]:
        messages: list[types.JSONRPCMessage] = []
        for index, part in enumerate(chunk.split(b"\n")):
            if index:
                messages += self._end_line()
            self._line += part
            if self.skipped or len(self._line) > self._cap.bytes:
                if not self.skipped:
                    messages += _failure(_ID_FIRST.match(self._line), TOO_LARGE, self._cap.fault().message)
                self.skipped += len(part)
                del self._line[:-_EDGE]
        return messages

    def _end_line(self) -> list[types.JSONRPCMessage]:
        line, skipped = self._line, self.skipped
        self._line, self.skipped = bytearray(), 0
        if skipped:
            return _failure(_ID_LAST.search(line), TOO_LARGE, self._cap.fault().message)
        try:
            text = without_half_pairs(line.decode(errors="replace"))
            return [types.jsonrpc_message_adapter.validate_json(text, by_name=False)]
        except ValueError:  # without an id, it is something that the server printed by mistake
            found = _ID_FIRST.match(line) or _ID_LAST.search(line[-_EDGE:])
            return _failure(found, types.PARSE_ERROR, "the reply is not valid JSON-RPC")


def _failure(found_id: re.Match[bytes] | None, code: int, message: str) -> list[types.JSONRPCMessage]:
    if found_id is None:
        return []
    error = types.ErrorData(code=code, message=message)
    return [types.JSONRPCError(jsonrpc="2.0", id=int(found_id[1]), error=error)]
