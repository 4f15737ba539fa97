"""Finding and cutting parts of a string. An *index* counts characters, an *offset* code points."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import Final

from ptc_runtime.budget.meter import SLOT, UNMETERED, current_meter, paced, spend, spend_on_text
from ptc_runtime.values.coerce import CHARACTER, is_simple

SHORT: Final = 4096
"""Copying or scanning a string shorter than this needs no metering of its own."""

WHITESPACE: Final = (
    " \t\n\r\v\f\x1c\x1d\x1e\x1f\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a"
    "\u2028\u2029\u205f\u3000"
)
"""Java's, which leaves out the spaces that do not break a line."""

_STRING_HEADER: Final = 48
_SHORT_NEEDLE: Final = 16
_BLOCK: Final = 256
_MOST_TABLES: Final = 8


def reserve_text(string: str, length: int | None = None) -> None:
    """Call before making a copy of `string`, or `length` code points like its own."""
    spend_on_text((len(string) if length is None else length) * (1 if string.isascii() else 2))


class OffsetTable:
    """Where each character of a string starts, found a block at a time and only as far as is asked."""

    __slots__ = ("_blocks", "_firsts", "_length", "_scanned", "string")

    def __init__(self, string: str) -> None:
        self.string = string
        self._blocks: list[Sequence[int]] = []
        self._firsts: list[int] = []
        """The index of each block's first character."""
        self._length = self._scanned = 0
        """The characters in the blocks, and the code points."""

    def offset_of(self, index: int) -> int:
        while self._length <= index and self._scanned < len(self.string):
            self._scan()
        if index >= self._length:
            return len(self.string)
        number = bisect_right(self._firsts, index) - 1
        return self._blocks[number][index - self._firsts[number]]

    def index_of(self, offset: int) -> int:
        while self._scanned < offset:
            self._scan()
        if offset == self._scanned:
            return self._length
        number = bisect_right(self._blocks, offset, key=lambda block: block[0]) - 1
        return self._firsts[number] + bisect_left(self._blocks[number], offset)

    def _scan(self) -> None:
        string, start = self.string, self._scanned
        # One more than a block is read, since it decides where the block's last character ends.
        starts: Sequence[int]
        if is_simple(ahead := string[start : start + _BLOCK + 1]):
            starts = range(start, start + len(ahead))
        else:
            import regex

            found = islice(regex.finditer(CHARACTER, string, pos=start), _BLOCK + 1)
            starts = array("L", [character.start() for character in found])
        self._scanned = starts[_BLOCK] if len(starts) > _BLOCK else len(string)
        self._blocks.append(block := starts[:_BLOCK])
        self._firsts.append(self._length)
        self._length += len(block)
        spend(_BLOCK * SLOT)  # last, since a parallel branch may take its turn here


def _table_of(string: str) -> OffsetTable:
    """A run keeps the tables of the long strings that it indexed last, so that a scan is not quadratic."""
    meter = current_meter()
    if len(string) <= _BLOCK or meter is UNMETERED:
        return OffsetTable(string)
    tables = meter.offset_tables
    table = tables[id(string)] = tables.pop(id(string), None) or OffsetTable(string)
    if len(tables) > _MOST_TABLES:
        del tables[next(iter(tables))]
    return table


def _needs_no_table(string: str) -> bool:
    return string.isascii() or (len(string) <= _BLOCK and is_simple(string))


def offset_of(string: str, index: int) -> int:
    """Where the character at `index` starts, or the end if there is none. `index` is not negative."""
    if index >= len(string):
        return len(string)
    return index if _needs_no_table(string) else _table_of(string).offset_of(index)


def index_of(string: str, offset: int) -> int:
    """How many characters come before `offset`."""
    return offset if _needs_no_table(string) else _table_of(string).index_of(offset)


def length_of(string: str) -> int:
    return len(string) if string.isascii() else index_of(string, len(string))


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
        empty = next((count for count, part in enumerate(paced(reversed(parts))) if part), len(parts))
        del parts[len(parts) - empty :]
    return parts


def replace_literal(string: str, old: str, new: str, *, once: bool) -> str:
    if (len(string) + 1) * (len(new) + 1) >= SHORT:
        count = 1 if once else string.count(old)
        reserve_text(new if string.isascii() else string, len(string) + count * max(len(new) - len(old), 0))
    return string.replace(old, new, 1 if once else -1)
