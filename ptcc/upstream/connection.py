"""What MCP servers and OpenAPI services have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar

from ptcc.upstream.settings import Server, Unusable

_Result = TypeVar("_Result")


class UpstreamError(Exception):
    """A failure that is not the program's doing, so the program gets it as data."""

    def __init__(self, reason: str, message: str, *, is_refusal: bool = False) -> None:
        """`is_refusal` is for a request that was never sent, or that the server said it did not carry out."""
        super().__init__(message)
        self.reason, self.message, self.is_refusal = reason, message, is_refusal


def unavailable(message: str) -> UpstreamError:
    return UpstreamError("upstream_unavailable", message)


@dataclass(slots=True)
class SizeCap:
    """The longest reply that a connection may read at present."""

    bytes: int

    def fault(self) -> UpstreamError:
        return UpstreamError("response_too_large", f"the reply is longer than {self.bytes:,} bytes")


class Hints(NamedTuple):
    """What a server says of a tool's effect."""

    read_only: bool | None = None
    """None if it says nothing."""
    idempotent: bool = False
    destructive: bool = True


class Listing(NamedTuple):
    """One tool, as its server describes it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    hints: Hints


@dataclass(frozen=True, slots=True)
class Request:
    """A trace shows it as the arguments of the call."""

    server: str
    tool: str
    args: dict[str, Any]


class Reply(NamedTuple):
    value: Any
    content: list[Any] | None = None
    """All the blocks of an MCP result, if `value` leaves some out."""
    kind: str | None = None
    """For `:value-kind`, if the type of `value` does not tell it."""


class Connection(ABC):
    """The way to one server. Its coroutines run on the pool's event loop, and raise `UpstreamError`."""

    def __init__(self, settings: Server) -> None:
        self.settings = settings
        self.listings: list[Listing] | None = None
        """None until the server has listed its tools. A new list replaces it each time that it does."""
        self._tasks: set[asyncio.Task[Any]] = set()

    @abstractmethod
    async def connect(self) -> object:
        """Makes sure of `listings`."""

    @abstractmethod
    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply: ...

    @abstractmethod
    async def close(self) -> None: ...

    def check(self, tool: str, arguments: dict[str, Any]) -> None:  # noqa: B027 (any JSON will do by default)
        """Raises `Fault` for arguments that fit the schema, but cannot be sent."""

    async def _in_time(self, work: Coroutine[Any, Any, _Result], milliseconds: int) -> _Result:
        """Unlike `asyncio.timeout`, this does not wait for the work to wind down."""
        task = self._start(work)
        try:
            if (await asyncio.wait([task], timeout=milliseconds / 1000))[0]:
                return task.result()
            raise UpstreamError("timeout", f"there was no reply within {milliseconds:,} ms")
        finally:
            task.cancel()

    def _start(self, work: Coroutine[Any, Any, _Result], *, lasting: bool = False) -> asyncio.Task[_Result]:
        """A lasting task has no context variables, which would keep the run that began it alive."""
        task = asyncio.create_task(work, context=Context() if lasting else None)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log the failure of abandoned work, with no redaction


class NoConnection(Connection):
    """Stands for an entry that cannot be used, so that a program that calls it learns why."""

    settings: Unusable

    async def connect(self) -> NoReturn:
        message = f"its entry cannot be used: {self.settings.problem}"
        raise UpstreamError("upstream_unavailable", message, is_refusal=True)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        await self.connect()

    async def close(self) -> None:
        pass
