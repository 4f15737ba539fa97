"""Finding the table among a file's rows: under titles, and above footers."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import isclose
from statistics import median_high
from typing import Final, NamedTuple

from ptcc.cli.console import UsageError, quoted, warn
from ptcc.cli.data.numbers import NOTATIONS, is_number
from ptcc.cli.data.rows import Row
from ptcc.cli.data.settings import Settings

_SAMPLE: Final = 100
_MOST_TITLES: Final = 15
_YEAR: Final = re.compile(r"(?:19|20)\d\d")
_DATE: Final = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?")
_TOTAL: Final = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal"
    r"|sum|summe|summa|suma|somme|gesamt(?:summe)?|итого|合[计計]):?",
    re.IGNORECASE,
)
_WHICH_HEADER: Final = "give --header-row with the header's line, or --header-row 0 if there is none"


class Table(NamedTuple):
    names: list[str] | None
    """None if there is no header. A column with no name has no values either."""
    rows: list[Row]
    """All of one length, which is that of `names`."""


def find_table(rows: list[Row], origin: str, settings: Settings) -> Table:
    if skipped := set(settings.skip_line):
        rows = [row for row in rows if row.line not in skipped]
    if not rows:
        raise UsageError(f"{origin} is empty")
    if settings.footer_rows:
        if settings.footer_rows >= len(rows):
            raise UsageError(f"--footer-rows {settings.footer_rows} leaves nothing of {origin}")
        rows = rows[: -settings.footer_rows]
    if settings.header_row == 0:
        header, body = None, rows
    else:
        at = _header_index(rows, origin, settings.header_row)
        header, body = rows[at], _without_repeats(rows[at], rows[at + 1 :], origin)
    if settings.footer_rows != 0 and (kind := _footer_kind(body)):
        finding = f"{origin}, line {body[-1].line}, looks like {kind} ({_shown(body[-1])})"
        if settings.footer_rows is None:
            raise UsageError(f"{finding}: leave it out with --footer-rows 1, or keep it with --footer-rows 0")
        warn(f"{finding}, and --footer-rows {settings.footer_rows} keeps it")
    body = _rectangular(header, body, origin, pad=settings.short_rows == "pad")
    return Table(None if header is None else _names(header, body, origin), body)


def _header_index(rows: list[Row], origin: str, line: int | None) -> int:
    if line is not None:
        if (at := next((index for index, row in enumerate(rows) if row.line == line), None)) is None:
            raise UsageError(f"--header-row {line}: no row of {origin} starts on that line")
        return at
    # A title, or a line of details about the export, fills fewer cells than the rows of data do.
    sample = rows[:_SAMPLE]
    usual = median_high(row.filled for row in sample[len(sample) // 2 :])
    at = next(index for index, row in enumerate(rows) if row.filled + (not row.cells[0]) >= usual)
    header, above = rows[at], rows[:at]
    if above and above[-1].filled > 1 and above[-1].end == header.line - 1:
        if len(rows[0].cells) < len(header.cells) and at == 1 and any(map(is_number, header.cells)):
            return 0  # the second row is too long, which has a message of its own
        raise UsageError(
            f"{origin}: the header could be line {above[-1].line} ({_shown(above[-1])}) or line "
            f"{header.line} ({_shown(header)}): say which with --header-row"
        )
    if wider := _wider_header(header, rows[at + 1 : _SAMPLE]):
        raise UsageError(
            f"{origin}, line {header.line}, is too short to be the header ({_shown(header)}): "
            f"if line {wider.line} is ({_shown(wider)}), give --header-row {wider.line}"
        )
    if datum := _data_cell_in(header, rows[at + 1 : at + 2]):
        raise UsageError(f"{origin}, line {header.line}, has {quoted(datum)} for a name: {_WHICH_HEADER}")
    if above:
        warn(
            f"{origin}: line {header.line} was taken for the header, and what is above it "
            f"({_shown(above[0])}) was left out: --header-row {header.line} confirms that"
        )
    if later := _later_header(rows[at : at + _MOST_TITLES]):
        warn(
            f"{origin}: line {header.line} was taken for the header, but line {later.line} "
            f"({_shown(later)}) could be: say which with --header-row"
        )
    return at


def _wider_header(first: Row, below: list[Row]) -> Row | None:
    """Export details can fill as many cells as most rows do, in a table that is short or has gaps."""
    width = max(index for index, cell in enumerate(first.cells, 1) if cell)
    for row, following in pairwise(below):
        if any(row.cells[width:]):
            is_names = row.filled > width and not any(is_number(c) or _DATE.fullmatch(c) for c in row.cells)
            return row if is_names and any(map(is_number, following.cells)) else None
    return None


def _later_header(rows: list[Row]) -> Row | None:
    """Titles that are as wide as the table give themselves away only by the blank line under them."""
    for index, (above, row, below) in enumerate(zip(rows, rows[1:], rows[2:], strict=False)):
        if above.end + 1 < row.line and row.end + 1 == below.line and not any(map(is_number, row.cells)):
            return row if index == 0 or any(map(is_number, below.cells)) else None
    return None


def _data_cell_in(header: Row, below: list[Row]) -> str | None:
    """A cell which suggests that the row is data. Several years can be names, as can dates over numbers."""
    numbers = [*filter(is_number, header.cells)]
    if numbers and not (len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers))):
        return numbers[0]
    pairs = (pair for row in below for pair in zip(header.cells, row.cells, strict=False))
    return next((name for name, cell in pairs if _DATE.fullmatch(name) and _DATE.fullmatch(cell)), None)


def _without_repeats(header: Row, body: list[Row], origin: str) -> list[Row]:
    """Files that were joined with `cat` have the header again, perhaps after a byte-order mark."""
    first, *rest = header.cells
    openings = (first, f"\ufeff{first}", f'\ufeff"{first}"')
    again = {row.line for row in body if rest and row.cells[0] in openings and row.cells[1:] == rest}
    if not again:
        return body
    warn(f"{origin}, line {min(again)}, repeats the header: each such line was left out")
    return [row for row in body if row.line not in again]


def _footer_kind(body: list[Row]) -> str | None:
    if len(body) < 2 or max(len(row.cells) for row in body[:_SAMPLE]) == 1:
        return None
    *others, last = body
    label = next(filter(None, last.cells))
    if _TOTAL.fullmatch(label) and not any(label in row.cells for row in others):
        return "a row of totals"
    if last.filled == 1 and (" " in label or len(last.cells) == 1):
        fuller = 1 if len(last.cells) == 1 or last.line > others[-1].end + 1 else 2
        return "a footer" if all(row.filled > fuller for row in others) else None
    if len(others) > 1 and "" in last.cells:
        gaps = [at for at, cell in enumerate(last.cells) if not cell]
        if any(all(_column(others, at)) for at in gaps) and any(
            _is_sum(cell, list(_column(others, at))) for at, cell in enumerate(last.cells)
        ):
            return "a row of totals"
    return None


def _column(rows: list[Row], at: int) -> Iterator[str]:
    return (row.cells[at] if at < len(row.cells) else "" for row in rows)


def _is_sum(cell: str, above: list[str]) -> bool:
    for notation in NOTATIONS.values():
        if (total := notation.parse(cell)) and abs(total) < 1e18:
            parts = [part for each in above if (part := notation.parse(each)) and abs(part) < 1e18]
            if len(parts) > 1 and isclose(sum(parts), total):
                return True
    return False


def _rectangular(header: Row | None, body: list[Row], origin: str, *, pad: bool) -> list[Row]:
    model = header or (max(body, key=lambda row: len(row.cells)) if pad else body[0])
    width = len(model.cells)
    needed = max(index for index, cell in enumerate(model.cells, 1) if cell) if header else width
    uneven = [row for row in body if len(row.cells) != width]
    # An empty cell too many is harmless if every row has it. In one row, the cells before it have shifted.
    alike = len(uneven) == len(body) and len({len(row.cells) for row in uneven}) == 1
    for row in uneven:
        line, cells = row.line, row.cells
        if len(cells) > width and (not alike or any(cells[width:])):
            advice = "put a cell that holds the delimiter in quotes, or give --delimiter or --header-row"
        elif len(cells) < needed and not pad:
            advice = f"give --short-rows pad if the rest are empty, or --skip-line {line}"
        else:
            cells[:] = cells[:width] + [""] * (width - len(cells))
            continue
        found = f"{len(cells)} cell{'s' if len(cells) > 1 else ''}"
        model_name = f"{'the header on ' if header else ''}line {model.line}"
        raise UsageError(f"{origin}, line {line}, has {found}, but {model_name} has {width}: {advice}")
    return body


def _names(header: Row, body: list[Row], origin: str) -> list[str]:
    names, seen = header.cells.copy(), set()
    place = f"{origin}, line {header.line},"
    for index, name in enumerate(names):
        if name in seen:
            raise UsageError(
                f"{place} names two columns {quoted(name)}: rename one, or give "
                f"--header-row 0 --skip-line {header.line} for rows as vectors"
            )
        if name:
            seen.add(name)
        elif used := next((row for row in body if row.cells[index]), None):
            if index or "index" in names:
                raise UsageError(
                    f"{place} has no name for column {index + 1}, which holds {quoted(used.cells[index])} "
                    f"on line {used.line}: name it, or give --header-row with the header's line, or "
                    f"--header-row 0 --skip-line {header.line} for rows as vectors"
                )
            names[0] = "index"  # as pandas and R write their row labels
            warn(f'{place} has no name for the first column, which is now "index"')
    return names


def _shown(row: Row) -> str:
    return quoted(" ".join(filter(None, row.cells)))
