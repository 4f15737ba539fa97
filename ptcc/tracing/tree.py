"""Puts a trace's records together again as spans inside spans."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ptcc.tracing.spans import Record


@dataclass(slots=True)
class Node:
    kind: str
    name: str
    fields: dict[str, Any]
    depth: int = 0
    duration: float | None = None
    """None until it ends."""
    error: dict[str, str] | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children


class Forest:
    """A span whose parent was not recorded is a root, at depth 0. Only unfinished spans are held."""

    def __init__(self) -> None:
        self._open: dict[str, Node] = {}

    def add(self, record: Record) -> Node | None:
        """The span that `record` starts or ends. None for an end whose start is missing."""
        if record["event"] == "end":
            if (node := self._open.pop(record["span"], None)) is not None:
                node.duration, node.error = record["duration"], record["error"]
                node.fields |= record["fields"]
            return node
        node = Node(record["kind"], record["name"], dict(record["fields"]))
        if (parent := self._open.get(record["parent"])) is not None:
            node.depth = parent.depth + 1
            parent.children.append(node)
        self._open[record["span"]] = node
        return node
