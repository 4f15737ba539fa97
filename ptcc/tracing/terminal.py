"""Spans as an outline for a person to read."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from threading import Lock
from typing import Any, Final, TextIO

from ptcc.tracing.spans import Record
from ptcc.tracing.tree import Forest, SpanNode

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""

_WIDTH: Final = 160
_LINES: Final = 6
_CALLS: Final = 20
_STYLES: Final = {"run": "bold", "turn": "bold blue", "model": "magenta", "tool": "cyan"}
_BEFORE: Final = ("prompt", "args", "system", "message", "reply", "tool_calls")
_AFTER: Final = ("prints", "value", "feedback")
_ONLY_IN_FULL: Final = frozenset({"system", "message", "reply", "tool_calls", "feedback"})
_TEXTS: Final = frozenset({"prompt", "system", "message", "reply", "program", "prints", "feedback", "error"})
# Models and tools write this text, and a terminal would obey their control characters.
_UNSAFE: Final = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Printer:
    """Prints each outermost span when it ends, so that parallel ones do not mingle."""

    def __init__(self, stream: TextIO, *, full: bool) -> None:
        self._stream, self._full = stream, full
        self._forest, self._lock = Forest(), Lock()

    def __call__(self, record: Record) -> None:
        with self._lock, suppress(OSError, ValueError):  # a closed stream should not end the run
            if (node := self._forest.add(record)) and node.depth == 0 and node.duration is not None:
                write(outline(node, full=self._full), self._stream)


def write(lines: Iterable[Line], stream: TextIO) -> None:
    safe = ([(escape_controls(text), style) for text, style in line] for line in lines)
    if not stream.isatty():
        stream.writelines("".join(text for text, _ in line).rstrip() + "\n" for line in safe)
        return
    from rich.console import Console
    from rich.text import Text

    Console(file=stream, soft_wrap=True).print(Text("\n").join(Text.assemble(*line) for line in safe))


def escape_controls(line: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], line)


def outline(node: SpanNode, *, full: bool, margin: str = "") -> Iterator[Line]:
    yield [
        (margin, ""),
        (f"{node.kind} {node.name}", _STYLES.get(node.kind, "bold")),
        (_summary(node), "dim"),
    ]
    margin += "  "
    # In a turn the model writes the program, and then the program calls the tools.
    asked = next((at for at, child in enumerate(node.children) if child.kind != "model"), len(node.children))
    yield from _details(node, _BEFORE, full, margin)
    yield from _children(node.children[:asked], full, margin)
    yield from _details(node, ("program",), full, margin)
    yield from _children(node.children[asked:], full, margin)
    if node.error is not None:
        explained = ": ".join(str(node.error[key]) for key in ("reason", "message") if node.error.get(key))
        yield from _labelled("error", explained, full, margin)
    yield from _details(node, _AFTER, full, margin)


def _children(children: list[SpanNode], full: bool, margin: str) -> Iterator[Line]:
    """Of a long list of tool calls, only the first ones and those that failed."""
    hidden = 0
    for at, child in enumerate(children):
        if full or at < _CALLS or child.kind != "tool" or child.error or child.duration is None:
            yield from outline(child, full=full, margin=margin)
        else:
            hidden += 1
    if hidden:
        yield [(f"{margin}... and {hidden} more tool calls", "dim")]


def _summary(node: SpanNode) -> str:
    if node.duration is None:
        return "  unfinished"
    parts = [f"{node.duration:.2f} s" if node.duration >= 1 else f"{node.duration * 1000:.0f} ms"]
    read, written = (_total(node, name) for name in ("input_tokens", "output_tokens"))
    if node.kind != "turn" and (read or written):
        parts.append(f"{read:,} tokens in, {written:,} out")
    if (attempt := node.fields.get("attempt", 1)) != 1:
        parts.append(f"attempt {attempt}")
    return "  " + ", ".join(parts)


def _total(node: SpanNode, name: str) -> int:
    counts = (each.fields.get(name) for each in node.walk() if each.kind == "model")
    return sum(count for count in counts if isinstance(count, int))


def _details(node: SpanNode, names: tuple[str, ...], full: bool, margin: str) -> Iterator[Line]:
    for name in names:
        given = node.fields.get(name) or (name == "value" and name in node.fields and node.error is None)
        if given and (full or name not in _ONLY_IN_FULL):
            yield from _labelled(name, node.fields[name], full, margin)


def _labelled(name: str, value: Any, full: bool, margin: str) -> Iterator[Line]:
    if name == "prints" and isinstance(value, list):
        value = "\n".join(map(str, value))
    text = value if name in _TEXTS and isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    lines = text.strip().replace("\r\n", "\n").split("\n")
    if not full and name != "program":
        kept = [line if len(line) <= _WIDTH else line[:_WIDTH] + "..." for line in lines[:_LINES]]
        lines = kept + (["..."] if len(lines) > _LINES else [])
    style = {"error": "red", "program": "green"}.get(name, "")
    for at, line in enumerate(lines):
        yield [(f"{margin}{name + ':' if at == 0 else '':{len(name) + 2}}", "dim"), (line, style)]
