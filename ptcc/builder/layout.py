"""Lays text out in lines, and notes where each marked part of it lands."""

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from ptc_runtime.text.source import Position

WIDTH: Final = 110
INDENT: Final = "    "


class Gap(NamedTuple):
    """Is `joined` in a group that fits on its line. In one that does not, it is a line break."""

    joined: str
    ending: str = ""
    """Goes before the break."""
    depth: int = 1
    """How much deeper than the group the new line is."""
    starting: str = ""
    """Goes after the break."""


class Block:
    __slots__ = ("at", "parts", "width")

    def __init__(self, *parts: "Part", at: Position | None = None) -> None:
        """`at` is the Lisp position that this text stands for."""
        self.parts = parts
        self.at = at
        self.width: int = sum(map(_width, parts))


Part = str | Gap | Block


def _width(part: Part) -> int:
    return part.width if isinstance(part, Block) else len(part.joined if isinstance(part, Gap) else part)


def separated(items: Iterable[Part], *separator: Part) -> list[Part]:
    return [part for item in items for part in (*separator, item)][len(separator) :]


def bracketed(opening: str, items: Sequence[Part], closing: str) -> Block:
    if not items:
        return Block(opening + closing)
    return Block(opening, Gap(""), *separated(items, ",", Gap(" ")), Gap("", ",", 0), closing)


class Mark(NamedTuple):
    """Lines count from 0, and columns in bytes of UTF-8, as Python's do."""

    line: int
    column: int
    end_column: int
    width: int
    """What it would take on one line."""
    at: Position


class Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.marks: list[Mark] = []
        self._column = 0

    def add(self, depth: int, *parts: Part) -> None:
        """One logical line."""
        self._start_line(depth)
        self._place(Block(*parts), depth, fits=False)

    def separate(self) -> None:
        if self.lines and self.lines[-1] and not self.lines[-1].endswith(":"):
            self.lines.append("")

    def _start_line(self, depth: int) -> None:
        self.lines.append(INDENT * depth)
        self._column = len(INDENT) * depth

    def _write(self, text: str) -> None:
        self.lines[-1] += text
        self._column += len(text.encode())

    def _place(self, group: Block, depth: int, fits: bool) -> None:
        line, column, inner = len(self.lines) - 1, self._column, depth
        fits = fits or column + group.width < WIDTH
        for part in group.parts:
            if isinstance(part, Block):
                self._place(part, inner, fits or isinstance(part, Unbroken))
            elif not isinstance(part, Gap):
                self._write(part)
            elif fits:
                self._write(part.joined)
            else:
                self._write(part.ending)
                self._start_line(inner := depth + part.depth)
                self._write(part.starting)
        if group.at is not None:
            self.marks.append(Mark(line, column, self._column, group.width, group.at))


class Unbroken(Block):
    """Stays on one line, however long."""

    __slots__ = ()
