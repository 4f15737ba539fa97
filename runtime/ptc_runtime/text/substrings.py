"""Finding and cutting parts of a string. An *index* counts characters, an *offset* code points."""

from typing import Final

from ptc_runtime.budget.meter import SLOT, paced, spend, spend_on_text
from ptc_runtime.values.offsets import index_of, offset_of

SHORT: Final = 4096
"""Copying or scanning a string shorter than this needs no metering of its own."""
LINE: Final = 256
"""A string built from parts is not counted when it is made, if it is shorter than this."""

WHITESPACE: Final = (
    " \t\n\r\v\f\x1c\x1d\x1e\x1f\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a"
    "\u2028\u2029\u205f\u3000"
)
"""Java's, which leaves out the spaces that do not break a line."""

_STRING_HEADER: Final = 48
_SHORT_NEEDLE: Final = 16


def reserve_text(string: str, length: int | None = None) -> None:
    """Call before making a copy of `string`, or `length` code points like its own."""
    spend_on_text((len(string) if length is None else length) * (1 if string.isascii() else 2))


def substring(string: str, start: int, end: int | None = None) -> str:
    """Between two indexes that are not negative. Either may be past the end."""
    if len(string) >= SHORT:
        reserve_text(string, max(min(len(string), len(string) if end is None else end) - start, 0))
    return string[offset_of(string, start) : None if end is None else offset_of(string, end)]


def find(string: str, part: str, start: int = 0) -> int:
    """The index of the first `part` that starts at `start` or later, or -1."""
    if len(string) >= SHORT:
        spend()
    offset = string.find(part, offset_of(string, start) if start > 0 else 0)
    return offset if offset <= 0 else index_of(string, offset)


def find_last(string: str, part: str, start: int | None = None) -> int:
    """The index of the last `part` that starts at `start` or earlier, or -1."""
    if start is not None and start < 0:
        return -1
    if len(string) >= SHORT:
        reserve_text(string, 0 if len(part) <= _SHORT_NEEDLE else None)
    end = len(string) if start is None else min(offset_of(string, start) + len(part), len(string))
    if len(part) <= _SHORT_NEEDLE:
        offset = string.rfind(part, 0, end)
    else:  # searching backwards is quadratic at worst, and searching forwards is not
        from_end = string[:end][::-1].find(part[::-1])
        offset = from_end if from_end < 0 else end - from_end - len(part)
    return offset if offset <= 0 else index_of(string, offset)


def split_literal(string: str, separator: str, limit: int) -> list[str]:
    """As `regexes.operations.split` does, for a separator that is not empty."""
    cuts = min(limit - 1, len(string)) if limit > 0 else -1
    if len(string) >= SHORT:
        count = string.count(separator)
        reserve_text(string)
        spend((count if cuts < 0 else min(count, cuts)) * (SLOT + _STRING_HEADER))
    parts = string.split(separator, cuts)
    return parts if limit or parts[-1] else without_empty_end(parts)


def without_empty_end(parts: list[str]) -> list[str]:
    """Shortens `parts` in place. A string that had nothing to split at is kept even if it is empty."""
    if len(parts) > 1 and not parts[-1]:
        if parts[-2]:
            del parts[-1]
            return parts
        empty = next((count for count, part in enumerate(paced(reversed(parts))) if part), len(parts))
        del parts[len(parts) - empty :]
    return parts


def replace_literal(string: str, old: str, new: str, *, once: bool) -> str:
    if (len(string) + 1) * (len(new) + 1) >= SHORT:
        count = 1 if once else string.count(old)
        reserve_text(new if string.isascii() else string, len(string) + count * max(len(new) - len(old), 0))
    return string.replace(old, new, 1 if once else -1)
