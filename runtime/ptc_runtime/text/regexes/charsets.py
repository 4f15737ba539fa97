"""Sets of characters as ranges of code points, so that no flag of an engine changes what they mean."""

import sys
from collections.abc import Iterable
from typing import Final, NamedTuple

from ptc_runtime.text.regexes import engine

Ranges = tuple[tuple[int, int], ...]
"""Sorted, apart from one another, and inclusive."""


class Chars(NamedTuple):
    """Matches one character."""

    ranges: Ranges | None
    """None if the set rests on Unicode's tables, which only `regex` has."""
    text: str
    """The set in Python's syntax."""
    members: int
    """How many tests it takes, at worst, to try a character."""


def of_ranges(ranges: Iterable[tuple[int, int]]) -> Chars:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high))
        else:
            merged.append((low, high))
    members = tuple(merged)
    negated, listed = listing(members)
    if len(listed) == 1 and listed[0][0] == listed[0][1] and not negated:
        return Chars(members, _escaped(listed[0][0]), 1)
    written = "".join(_escaped(a) if a == b else f"{_escaped(a)}-{_escaped(b)}" for a, b in listed)
    return Chars(members, f"[{'^' if negated else ''}{written}]", len(listed))


def listing(ranges: Ranges) -> tuple[bool, Ranges]:
    """Whether the set is best written negated, and the ranges to write."""
    negated = not ranges or (ranges[-1][1] == sys.maxunicode and ranges != _EVERYTHING)
    return negated, _gaps(ranges) if negated else ranges


def single(code: int) -> Chars:
    return Chars(((code, code),), _escaped(code), 1)


def negate(chars: Chars) -> Chars:
    if chars.ranges is None:
        return Chars(None, f"[^{chars.text}]", chars.members)
    return of_ranges(_gaps(chars.ranges))


def union(parts: list[Chars]) -> Chars:
    if any(part.ranges is None for part in parts):
        return _combined(parts, "")
    return of_ranges(pair for part in parts for pair in part.ranges or ())


def intersection(parts: list[Chars]) -> Chars:
    if len(parts) == 1:
        return parts[0]
    if any(part.ranges is None for part in parts):
        return _combined(parts, "&&")
    return negate(union([negate(part) for part in parts]))


def in_either_case(chars: Chars) -> Chars:
    """With the other case of each ASCII letter."""
    if chars.ranges is None:
        return chars
    ranges = list(chars.ranges)
    for low, high in chars.ranges:
        for first, shift in ((ord("A"), 32), (ord("a"), -32)):
            if (start := max(low, first)) <= (stop := min(high, first + 25)):
                ranges.append((start + shift, stop + shift))
    return of_ranges(ranges)


def named(name: str) -> Chars | None:
    """What `\\p{name}` matches, or None if there is no such property."""
    if name in POSIX:
        return POSIX[name]
    name = _JAVA_PROPERTIES.get(name, name)
    if not (name.isascii() and name.translate(_NAME_PUNCTUATION).isalnum()):
        return None
    if name.startswith("Is") and len(name) <= 4:  # `regex` takes a general category only without the prefix
        name = name[2:]
    text = f"\\p{{{name}}}"
    return Chars(None, text, 1) if engine.is_valid(text) else None


def _combined(parts: list[Chars], operator: str) -> Chars:
    return Chars(None, f"[{operator.join(part.text for part in parts)}]", sum(part.members for part in parts))


def _gaps(ranges: Ranges) -> Ranges:
    starts = [0, *(high + 1 for _, high in ranges)]
    stops = [*(low - 1 for low, _ in ranges), sys.maxunicode]
    return tuple((start, stop) for start, stop in zip(starts, stops) if start <= stop)


def _escaped(code: int) -> str:
    return chr(code) if code > 127 or chr(code).isalnum() else f"\\x{code:02x}"


def _spans(ends: str) -> Chars:
    """From the first and last character of each range."""
    return of_ranges(zip(map(ord, ends[::2]), map(ord, ends[1::2])))


_EVERYTHING: Final = ((0, sys.maxunicode),)
_NAME_PUNCTUATION: Final = str.maketrans("", "", "_ =-")
_JAVA_PROPERTIES: Final = {
    "javaLowerCase": "Lowercase", "javaUpperCase": "Uppercase", "javaWhitespace": "White_Space",
    "javaLetter": "L", "javaDigit": "Nd",
}  # fmt: skip

ANYTHING: Final = of_ranges(_EVERYTHING)
NEWLINE: Final = single(ord("\n"))
LINE_ENDS: Final = _spans("\n\n\r\r\x85\x85\u2028\u2029")
POSIX: Final = {
    "Lower": _spans("az"), "Upper": _spans("AZ"), "Alpha": _spans("azAZ"), "Digit": _spans("09"),
    "Alnum": _spans("azAZ09"), "XDigit": _spans("09afAF"), "Punct": _spans("!/:@[`{~"), "Graph": _spans("!~"),
    "Print": _spans(" ~"), "Blank": _spans("  \t\t"), "Space": _spans("  \t\r"),
    "Cntrl": _spans("\0\x1f\x7f\x7f"), "ASCII": _spans("\0\x7f"),
}  # fmt: skip
SHORTHANDS: Final = {
    "d": POSIX["Digit"],
    "s": POSIX["Space"],
    "w": _spans("azAZ09__"),
    "h": _spans("  \t\t\xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000"),
    "v": _spans("\n\r\x85\x85\u2028\u2029"),
}
UNICODE_SHORTHANDS: Final = SHORTHANDS | {letter: Chars(None, f"\\{letter}", 1) for letter in "dsw"}
