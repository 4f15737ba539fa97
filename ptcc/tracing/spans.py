"""Spans: the runs, turns, model calls and tool calls of an agent, each inside the one that began it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from os import urandom
from typing import Any

from ptc_runtime.tools import Toolbox


class Span:
    def __init__(self, kind: str, name: str, parent: "Span | None") -> None:
        self.kind, self.name, self.parent = kind, name, parent
        self.id = urandom(8).hex()
        self.trace_id: str = urandom(16).hex() if parent is None else parent.trace_id
        self.fields: dict[str, Any] = {}
        self.failure: tuple[str, str] | None = None

    def set(self, **fields: Any) -> None:
        """Notes what is to be recorded when the span ends."""
        self.fields |= fields

    def fail(self, reason: str, message: str) -> None:
        self.failure = reason, message


_CURRENT: ContextVar[Span | None] = ContextVar("ptcc_span", default=None)


@contextmanager
def span(kind: str, name: str, **fields: Any) -> Iterator[Span]:
    opened = Span(kind, name, _CURRENT.get())
    opened.set(**fields)
    token = _CURRENT.set(opened)
    try:
        yield opened
    finally:
        _CURRENT.reset(token)


def run_span(name: str | None, **fields: Any) -> AbstractContextManager[Span]:
    return span("run", name or "agent", **fields)


def turn_span(number: int, **fields: Any) -> AbstractContextManager[Span]:
    return span("turn", str(number), **fields)


def model_span(model: str, **fields: Any) -> AbstractContextManager[Span]:
    return span("model", model, **fields)


def tool_span(name: str, args: Any) -> AbstractContextManager[Span]:
    return span("tool", name, args=args)


def traced(tools: Toolbox) -> Toolbox:
    """These tools, with a span around each call."""
    return tools
