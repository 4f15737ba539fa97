"""Delimited text as rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from typing import Final

from ptcc.cli.console import UsageError, quoted
from ptcc.cli.files import with_newlines

_DELIMITERS: Final = (",", ";", "\t", "|")
_SEP_LINE: Final = re.compile(r'"?sep=(.)"?\1*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARACTERS: Final = 200_000
_SAMPLE_ROWS: Final = 200
_LONGEST_CELL: Final = 2**31 - 1
_NO_TABLES: Final = [
    (re.compile(r"\s*```"), "has a Markdown fence around it: remove that"),
    (re.compile(r"\s*.*\|.*\n[ |:]*---[-|: ]*\n"), "is a Markdown table: save it as CSV"),
    (re.compile(r"\s*<(?:!doctype|html|\?xml)", re.IGNORECASE), "holds HTML or XML, not a table"),
    (re.compile(r'\s*(?:\[\s*)?\{\s*"'), "holds JSON, not a table: give --data-format json or jsonl"),
]


@dataclass(slots=True)
class Row:
    line: int
    """Where it starts, counting from 1."""
    cells: list[str]

    @property
    def end(self) -> int:
        return self.line + sum(with_newlines(cell).count("\n") for cell in self.cells)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def split_rows(text: str, origin: str, delimiter: str | None, usual: str) -> tuple[list[Row], str]:
    """The rows that are not blank, and their delimiter. `usual` is the one that the format stands for."""
    if stated := _SEP_LINE.match(text):
        text, delimiter = text[stated.end() :], delimiter or stated[1]
    if delimiter is None:
        sample = with_newlines(text[:_SAMPLE_CHARACTERS])
        for sign, complaint in _NO_TABLES:
            if sign.match(sample):
                raise UsageError(f"{origin} {complaint}")
        found = likely_delimiters(sample)
        if len(found) > 1 and "\t" not in found:
            either = " or at ".join(map(quoted, found))
            raise UsageError(f"{origin} could be split at {either}: say which with --delimiter")
        delimiter = "\t" if "\t" in found else found[0] if found else usual
    try:
        return list(_rows(text, delimiter, strict=True)), delimiter
    except _BadQuote as bad:
        if delimiter == "\t":  # most tools that write tabs quote nothing
            return list(_rows(text, delimiter, quotes=False)), delimiter
        raise UsageError(f"{origin}, {bad}") from None


def likely_delimiters(text: str) -> list[str]:
    """Those that split the most rows into one number of cells. None for text that has one column."""
    scores = {each: _score(text, each) for each in _DELIMITERS}
    best = max(scores.values())
    tied = [each for each, score in scores.items() if score == best > 0]
    if len(tied) < 2 or "\t" in tied:
        return tied
    # A wrong delimiter leaves the quotes of the true cells in the middle of its own.
    strays = {
        each: sum(cell.count('"') for row in _sample(text, each) for cell in row.cells) for each in tied
    }
    return [each for each in tied if strays[each] == min(strays.values())]


def _sample(text: str, delimiter: str) -> Iterator[Row]:
    return islice(_rows(text[:_SAMPLE_CHARACTERS], delimiter), _SAMPLE_ROWS)


def _score(text: str, delimiter: str) -> int:
    widths = [len(row.cells) for row in _sample(text, delimiter)]
    titles = next((index for index, width in enumerate(widths) if width > 1), len(widths))
    split = Counter(width for width in widths if width > 1)
    # A stray delimiter in a single column splits few rows, or only the last.
    if split.total() <= widths[titles:].count(1) or (titles and split.total() == 1):
        return 0
    return max(split.values())


class _BadQuote(Exception):
    pass


def _rows(text: str, delimiter: str, *, strict: bool = False, quotes: bool = True) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_CELL)
    lines = StringIO(text, newline="").readlines()
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            bare = [*map(str.strip, cells)]
            if bare != cells and quotes and '"' in lines[line - 1]:
                bare = _unpadded(cells, "".join(lines[line - 1 : reader.line_num]))
            if any(bare):
                yield Row(line, bare)
            line = reader.line_num + 1
    except csv.Error as error:
        if "end of data" in str(error):
            raise _BadQuote(f"line {line}, opens a quote that is never closed") from None
        raise _BadQuote(
            f'line {line}, has text after a closing quote: inside quotes, write a quote twice ("")'
        ) from None


def _unpadded(cells: list[str], source: str) -> list[str]:
    """Without the white space around those that `source` does not quote. `csv` does not say which."""
    kept, at = [], 0
    for cell in cells:
        while source.startswith(" ", at):
            at += 1
        if source.startswith('"', at):
            kept.append(cell)
            at += cell.count('"') + 2
        else:
            kept.append(cell.strip())
        at += len(cell) + 1
    return kept
