"""Puts a trace's records together again as spans inside spans."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ptcc.tracing.spans import Record


@dataclass(slots=True)
class SpanNode:
    kind: str
    name: str
    fields: dict[str, Any]
    depth: int = 0
    duration: float | None = None
    """None until it ends."""
    error: dict[str, str] | None = None
    children: list["SpanNode"] = field(default_factory=list)

    def walk(self) -> Iterator["SpanNode"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children


class Forest:
    """A span whose parent was not recorded is a root, at depth 0. Only unfinished spans are held."""

    def __init__(self) -> None:
        self._open: dict[str, SpanNode] = {}

    def add(self, record: Record) -> SpanNode | None:
        """The span that `record` starts or ends. None for an end whose start is missing."""
        if record["event"] == "end":
            if (node := self._open.pop(record["span"], None)) is not None:
                node.duration, node.error = record["duration"], record["error"]
                node.fields |= record["fields"]
            return node
        node = SpanNode(record["kind"], record["name"], dict(record["fields"]))
        if (parent := self._open.get(record["parent"])) is not None:
            node.depth = parent.depth + 1
            parent.children.append(node)
        self._open[record["span"]] = node
        return node
