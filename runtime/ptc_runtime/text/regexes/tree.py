"""A parsed pattern. Flags are already worked into it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Final, NamedTuple

from ptc_runtime.text.regexes.charsets import Chars

START: Final = r"\A"
BOUNDARY: Final = r"\b"
LOOKAROUNDS: Final = ("(?=", "(?!", "(?<=", "(?<!")


class Anchor(NamedTuple):
    """Tests the characters next to a position."""

    text: str


class Special(NamedTuple):
    """Matches any length of text in a way that only `regex` is trusted with, as a backreference does."""

    text: str


class Subpattern(NamedTuple):
    opening: str
    branches: "list[list[Node]]"


class Repeat(NamedTuple):
    body: "Node"
    least: int
    most: int | None
    manner: str
    """Empty if greedy, `?` if lazy, `+` if possessive."""


Node = Chars | Anchor | Special | Subpattern | Repeat


def walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Repeat):
            pending.append(node.body)
        elif isinstance(node, Subpattern):
            for branch in node.branches:
                pending += branch


def may_be_empty(node: Node) -> bool:
    if isinstance(node, Repeat):
        return node.least == 0 or may_be_empty(node.body)
    if isinstance(node, Subpattern):
        return node.opening in LOOKAROUNDS or any(all(map(may_be_empty, branch)) for branch in node.branches)
    return not isinstance(node, Chars)


def _only_character(node: Node) -> str | None:
    ranges = node.ranges if isinstance(node, Chars) else None
    return chr(ranges[0][0]) if ranges and ranges[0][0] == ranges[-1][1] else None


def required_text(root: Subpattern) -> str:
    """The longest plain text that is part of every match, as far as the top level of the pattern shows."""
    if len(root.branches) > 1:
        return ""
    runs = groupby(map(_only_character, root.branches[0]), key=bool)
    return max(("".join(filter(None, run)) for _, run in runs), key=len, default="")


def literal_text(root: Subpattern) -> str | None:
    """The one string that the pattern matches, if it is nothing but that string."""
    text = required_text(root)
    return text if len(root.branches) == 1 and len(text) == len(root.branches[0]) else None
