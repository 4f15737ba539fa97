"""Writes a parsed pattern for each of the engines that may run it."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import count
from typing import Final

from ptc_runtime.text.regexes.charsets import ANYTHING, Chars, listing
from ptc_runtime.text.regexes.tree import BOUNDARY, Anchor, Node, Repeat, Special, Subpattern, walk

WINDOW: Final = 4096
"""How many starting positions one call of a stepwise pattern tries."""

_STRIDE: Final = 32
_LONGEST_LITERAL: Final = 64
"""`regex` prepares to search for a run of plain characters in cubic time, and cannot be stopped meanwhile."""
_BYTES_PER_CHOICE: Final = 96
_WIDEST_RANGES: Final = 2048  # `re` compiles a range one character at a time
_WORD: Final = r"[\p{L}\p{N}_]"  # as `re` and Java 17 have it; `regex` counts marks too
_NEVER: Final = "(?!)"


class Dialect(Enum):
    RE = auto()
    REGEX = auto()
    STEPWISE = auto()
    """For `regex` on long text. It looks at the clock once in 256 steps, and a scan for a starting point
    or a run of one class of characters is a single step, so this form has neither."""


def write(root: Subpattern, dialect: Dialect) -> str:
    places = count(1)
    pattern = "|".join(
        "".join(_written(node, dialect, places) for node in branch) for branch in root.branches
    )
    # The second branch keeps `regex` from scanning the whole text for a string that the pattern needs.
    return f"(?:{pattern}|{_NEVER})" if dialect is Dialect.STEPWISE else pattern


def searching(stepwise: str) -> str:
    """A pattern whose `match` is a search through the next `WINDOW` positions."""
    return rf"(?s:.){{0,{WINDOW - 1}}}?\K{stepwise}"


def _written(node: Node, dialect: Dialect, places: Iterator[int]) -> str:
    """`places` numbers the characters of the whole pattern, since `regex` joins runs across groups."""
    if isinstance(node, Subpattern):
        branches = ("".join(_written(part, dialect, places) for part in branch) for branch in node.branches)
        return f"{node.opening}{'|'.join(branches)})"
    if isinstance(node, Repeat):
        return _repeat(node, dialect, places)
    if isinstance(node, Anchor) and dialect is not Dialect.RE:
        return node.text.replace(BOUNDARY, f"(?(?<={_WORD})(?!{_WORD})|(?={_WORD}))")
    if isinstance(node, Chars) and dialect is not Dialect.RE and not next(places) % _LONGEST_LITERAL:
        return f"(?:{_text(node)}|{_NEVER})"
    return _text(node)


def _text(node: Chars | Anchor | Special) -> str:
    return "(?s:.)" if node == ANYTHING else node.text


def _repeat(node: Repeat, dialect: Dialect, places: Iterator[int]) -> str:
    least, most, manner = node.least, node.most, node.manner
    if isinstance(node.body, Chars) and (least, most) != (1, 1):  # this ends a run by itself
        body = _text(node.body)
    else:
        body = _written(node.body, dialect, places)
    if isinstance(node.body, Anchor | Special):
        body = f"(?:{body})"
    if dialect is Dialect.STEPWISE and (most is None or most - least > _STRIDE):
        if most is None and isinstance(node.body, Chars):
            lazy = "?" if manner == "?" else ""
            strides = f"(?:{body}{{{_STRIDE}}})*{lazy}{body}{{{least},{least + _STRIDE - 1}}}{lazy}"
            return f"(?>{strides})" if manner == "+" else strides
        body = f"(?:{body}|{_NEVER})"
    return f"{body}{{{least},{'' if most is None else most}}}{manner}"


def suits_re(root: Subpattern) -> bool:
    """Whether `re` compiles the pattern quickly and reads it as `regex` does."""
    for node in walk(root):
        if isinstance(node, Chars):
            if node.ranges is None:
                return False
            if node != ANYTHING and sum(b - a for a, b in listing(node.ranges)[1]) > _WIDEST_RANGES:
                return False
        elif (
            isinstance(node, Special)
            or (isinstance(node, Subpattern) and node.opening == "(?>")
            or (isinstance(node, Repeat) and node.manner == "+")
        ):
            return False
    return True


def compiled_size(node: Node) -> int:
    """In the largest dialect. `regex` makes a copy of a repeat's body for each time that it must match."""
    if isinstance(node, Subpattern):
        return 1 + sum(1 + sum(map(compiled_size, branch)) for branch in node.branches)
    if isinstance(node, Repeat):
        strided = node.most is None and isinstance(node.body, Chars)
        return compiled_size(node.body) * (node.least + (3 if strided else 1)) + _STRIDE * strided
    return node.members if isinstance(node, Chars) else 16


def backtracking_bytes(root: Subpattern) -> int:
    """At most what `regex` keeps for each character that it has matched, in order to go back."""
    loops = [node for node in walk(root) if isinstance(node, Repeat) and not isinstance(node.body, Chars)]
    choices = max((sum(1 for _ in walk(loop)) for loop in loops), default=0)
    return _BYTES_PER_CHOICE * choices + _BYTES_PER_CHOICE // _STRIDE
