"""A result as JSON Lines, as CSV, or as a table for the eye."""

import csv
import json
import re
from collections.abc import Iterator
from io import StringIO
from typing import Any, Final

from ptcc.json_text import any_integer, result_json

_FORMULA: Final = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_CONTROL: Final = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST_PADDED: Final = 60
"""A longer cell pushes the rest of its own row aside, and not every row."""


def json_lines(value: Any) -> Iterator[str]:
    return map(result_json, _items(value))


def csv_lines(value: Any) -> Iterator[str]:
    header, rows = _grid(value)
    for row in [header, *rows] if header else rows:
        # With its own line ending, the writer quotes a cell that holds either half of it.
        csv.writer(line := StringIO()).writerow(map(_csv_cell, row))
        yield line.getvalue().removesuffix("\r\n")


def table_lines(value: Any) -> Iterator[str]:
    from rich.cells import cell_len

    header, rows = _grid(value)
    to_right = [
        {type(cell) for cell in column} <= {int, float, type(None)} for column in zip(*rows, strict=True)
    ]
    lines = [[_visible(_text(cell)) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDED) for column in zip(*lines, strict=True)]
    if header:
        lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(line, gaps, to_right, strict=True)
        yield "  ".join(gap + cell if right else cell + gap for cell, gap, right in cells).rstrip()


def _items(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _grid(value: Any) -> tuple[list[str], list[list[Any]]]:
    """The header, if there is one, and rows of one length."""
    with any_integer():
        items = [] if value is None else _items(json.loads(result_json(value)))
    kinds = {type(item) for item in items}
    if kinds <= {list}:
        width = max(map(len, items), default=0)
        return [], [item + [None] * (width - len(item)) for item in items]
    if kinds - {type(None)} == {dict}:
        header = list({key: None for item in items for key in item or ()})
        return header, [[item.get(key) if item else None for key in header] for item in items]
    return ["value"], [[item] for item in items]


def _text(cell: Any) -> str:
    return cell if type(cell) is str else "" if cell is None else result_json(cell)


def _csv_cell(cell: Any) -> str:
    return f"'{cell}" if type(cell) is str and _FORMULA.match(cell) else _text(cell)


def _visible(text: str) -> str:
    """So that a cell stays on its line, and sends the terminal no commands."""
    return _CONTROL.sub(lambda control: control[0].encode("unicode_escape").decode(), text)
