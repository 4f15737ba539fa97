"""Pointing at a place in Lisp source."""

import re
from typing import Final

Position = tuple[int, int]
"""Line and column, both from 1."""

LINE_BREAK: Final = re.compile(r"\r\n?|\n")
_WIDTH: Final = 100


def line_at(source: str, line: int) -> str:
    lines = LINE_BREAK.split(source, maxsplit=line)
    return lines[line - 1] if line <= len(lines) else ""


def annotate(
    message: str, source: str, position: Position | None, hint: str | None, width: int = 1, of: str = ""
) -> str:
    """`message`, then the place with `width` carets under it, then the hint. `of` names the source."""
    parts = [message]
    if position is not None:
        line, column = position
        text = line_at(source, line)
        start = max(0, min(column - _WIDTH // 2, len(text) - _WIDTH))
        shown = "".join(c if c.isprintable() else " " for c in text[start : start + _WIDTH])
        before, after = "..." if start > 0 else "", "..." if start + _WIDTH < len(text) else ""
        indent = column - 1 - start
        parts += [
            f"  at line {line}, column {column}{of and f' of {of}'}",
            f"    {before}{shown}{after}",
            f"    {' ' * (len(before) + indent)}{'^' * max(1, min(width, len(shown) - indent))}",
        ]
    if hint:
        parts.append(f"  hint: {hint}")
    return "\n".join(parts)
