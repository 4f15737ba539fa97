"""Where a string's characters are. An *index* counts characters, an *offset* code points."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import Final

from ptc_runtime.budget.meter import SLOT, UNMETERED, current_meter, spend
from ptc_runtime.values.coerce import CHARACTER, is_simple

_BLOCK: Final = 256
_MOST_TABLES: Final = 8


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
    tables = meter.offset_tables = meter.offset_tables or {}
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
