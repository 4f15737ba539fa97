"""Giving each column of a table one type: the declared one, or else the one that all its cells have."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from typing import Any, Final

from ptc_runtime.locks import cached_property
from ptc_runtime.signatures.types import BOOL, DATETIME, DECIMAL, FLOAT, INT, KEYWORD, STRING, Type
from ptcc.cli.console import UsageError, quoted, warn
from ptcc.cli.data.numbers import NOTATIONS, has_identifier, has_quantity, is_shortened, unit_of
from ptcc.cli.data.settings import Settings

_EXACT: Final = 2**53
"""Floats hold every integer up to here."""
_BOOLEANS: Final = {"true": True, "false": False}
_DECLARED_BOOLEANS: Final = _BOOLEANS | {"yes": True, "no": False, "1": True, "0": False}
_NOT_FINITE: Final = {each: float(each) for each in ("nan", "inf", "-inf", "infinity", "-infinity")}
_LOCAL_DATE: Final = re.compile(r"[0-3]?\d([-/. ])(?:[0-3]?\d|[^\W\d]{3,9})\1(?:19|20)?\d\d\.?(?:,? \d.*)?")

_Meanings = dict[str, Any]
"""The value of each distinct cell."""


@dataclass
class Column:
    origin: str
    name: str
    texts: Sequence[str]
    """As written, except that those which stand for nil are empty."""
    lines: Sequence[int]
    declared: Type | None

    @cached_property
    def cells(self) -> list[str]:
        """Spaces inside quotes do not stop a number from being one."""
        return list(map(str.strip, self.texts))

    @cached_property
    def distinct(self) -> list[str]:
        return list(filter(None, dict.fromkeys(self.cells)))

    @cached_property
    def joined(self) -> str:
        """A line for each distinct cell."""
        text = "\n".join(self.distinct)
        if text.count("\n") >= len(self.distinct):
            text = "\n".join(cell.replace("\n", "\0") for cell in self.distinct)
        return f"\n{text}\n"

    @cached_property
    def may_be_numbers(self) -> bool:
        if self.declared in (INT, FLOAT, DECIMAL):
            return True
        textual = self.declared in (STRING, KEYWORD, DATETIME, BOOL)
        return not textual and not has_identifier(self.joined)

    @cached_property
    def readings(self) -> dict[str, _Meanings]:
        """By the name of each decimal mark under which all the cells are numbers."""
        if not (self.may_be_numbers and self.distinct):
            return {}
        if self.joined.isascii() and not self.first_with(".", ","):
            reading = self._reading("point")
            return dict.fromkeys(NOTATIONS, reading) if reading else {}
        found = {mark: self._reading(mark) for mark in NOTATIONS}
        return {mark: reading for mark, reading in found.items() if reading}

    def _reading(self, mark: str) -> _Meanings | None:
        if numbers := NOTATIONS[mark].parse_plain(self.joined):
            return dict(zip(self.distinct, numbers, strict=True))
        reading = {}
        for cell in self.distinct:
            if (number := self.number(cell, mark)) is None:
                return None
            reading[cell] = number
        return reading

    def number(self, cell: str, mark: str) -> int | float | None:
        number = NOTATIONS[mark].parse(cell)
        return _NOT_FINITE.get(cell.lower()) if number is None and self.declared == FLOAT else number

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark that its cells use, if they make sense under no other."""
        if len(self.readings) != 1:
            return None
        [mark] = self.readings
        return mark if NOTATIONS[mark].mark in self.joined else None

    def first_with(self, *characters: str) -> str | None:
        if not any(each in self.joined for each in characters):
            return None
        return next(cell for cell in self.distinct if any(each in cell for each in characters))

    def holding(self, cell: str) -> str:
        line = self.lines[self.cells.index(cell)]
        return f"{self.origin}, line {line}, has {quoted(cell)} in the column {quoted(self.name)}"


def typed(columns: list[Column], delimiter: str, settings: Settings) -> list[list[Any]]:
    """The values of each column."""
    shown = {column.shown_mark for column in columns if column.shown_mark}
    if delimiter == "," and "point" in shown:
        shown = {"point"}  # then "1,2" is a list
    values = []
    for column in columns:
        meanings = _booleans(column) or _numbers(
            column, settings.decimal or _mark(column, shown, delimiter), settled=bool(settings.decimal)
        )
        if meanings is None:
            _warn_if_local_dates(column)
            values.append([text or None for text in column.texts])
        else:
            values.append(list(map(meanings.get, column.cells)))
    return values


def _mark(column: Column, shown: set[str], delimiter: str) -> str:
    """`shown` has the decimal marks that the file's columns use beyond doubt."""
    if delimiter == "," and shown == {"point"}:
        return "point"
    if column.shown_mark:
        if delimiter == "," and column.declared not in (FLOAT, DECIMAL) and "." not in column.joined:
            raise _ambiguous(
                column, next(filter(lambda cell: "," in cell, column.distinct)), "a number or a list"
            )
        return column.shown_mark
    if len(column.readings) == 2:
        point, comma = column.readings.values()
        doubtful = column.first_with(".", ",")
        if doubtful is None:
            return "point"
        # `1.234` is what every program writes, and only semicolons hint at another convention.
        plain = not shown and delimiter != ";" and "," not in column.joined
        if len(shown) != 1 and not plain:
            whole = [mark for mark, read in column.readings.items() if None not in map(_whole, read.values())]
            if column.declared == INT and len(whole) == 1:
                return whole[0]
            raise _ambiguous(column, doubtful, f"{point[doubtful]} or {comma[doubtful]}")
    return "comma" if shown == {"comma"} else "point"


def _ambiguous(column: Column, cell: str, choices: str) -> UsageError:
    return UsageError(
        f"{column.holding(cell)}, which could be {choices}: give --decimal point or --decimal comma"
    )


def _booleans(column: Column) -> _Meanings | None:
    if column.declared == BOOL:
        return _as_declared(column, lambda cell: _DECLARED_BOOLEANS.get(cell.lower()))
    if column.declared is None and all(cell.lower() in _BOOLEANS for cell in column.distinct):
        return {cell: _BOOLEANS[cell.lower()] for cell in column.distinct}
    return None


def _numbers(column: Column, mark: str, *, settled: bool) -> _Meanings | None:
    if not column.may_be_numbers:
        return None
    if column.declared == DECIMAL:
        return _as_declared(column, lambda cell: NOTATIONS[mark].parse(cell, Decimal))
    reading = column.readings.get(mark)
    if column.declared in (INT, FLOAT):
        number = reading.get if reading else lambda cell: column.number(cell, mark)
        reading = _as_declared(
            column, number if column.declared == FLOAT else lambda cell: _whole(number(cell))
        )
    elif reading is None:
        _warn_if_nearly_numbers(column, mark)
        return None
    kinds = set(map(type, reading.values()))
    fractions = column.declared == FLOAT or float in kinds
    if not (fractions or settled or column.declared) and (spaced := column.first_with(" ")):
        warn(f"{column.holding(spaced)}, so it is text: give --decimal if it is numbers, or --text-column")
        return None
    if "E" in column.joined and (shortened := _first(column, is_shortened)):
        warn(f"{column.holding(shortened)}: if that is an identifier, a spreadsheet has dropped digits of it")
    if fractions and int in kinds:
        return {cell: float(n) if abs(n) <= _EXACT else n for cell, n in reading.items()}
    return reading


def _whole(number: int | float | None) -> int | None:
    if isinstance(number, float):
        return int(number) if number.is_integer() and abs(number) < _EXACT else None
    return number


def _as_declared(column: Column, meaning: Callable[[str], Any]) -> _Meanings:
    meanings = {cell: meaning(cell) for cell in column.distinct}
    if stranger := _first(column, lambda cell: meanings[cell] is None):
        raise UsageError(
            f"{column.holding(stranger)}, which the signature declares {column.declared}: "
            "mend it, or give --nil, --decimal or --skip-line"
        )
    return meanings


def _warn_if_nearly_numbers(column: Column, mark: str) -> None:
    """Text sorts and compares without complaint, so nobody might notice that it is not numbers."""
    if not has_quantity(column.joined) or _are_local_dates(column):
        return
    units = {cell: unit_of(cell) for cell in column.distinct}
    odd = {cell for cell in units if units[cell] != "" and column.number(cell, mark) is None}
    filled = [cell for cell in column.cells if cell]
    mostly = 2 * sum(cell in odd for cell in filled) <= len(filled)
    one_unit = len(kinds := {units[cell] for cell in odd}) == 1 and None not in kinds
    few_words = len(odd) <= 2 and len(odd) < len(units)  # such as "n/a", however often
    if (mostly or one_unit or few_words) and (
        stranger := _first(column, lambda cell: column.number(cell, mark) is None)
    ):
        warn(
            f"{column.holding(stranger)}, so all of the column is text: --text-column confirms that; "
            f"for numbers, mend it or give --nil, --decimal or --skip-line{_header_advice(column, odd)}"
        )


def _header_advice(column: Column, words: set[str]) -> str:
    """If numbers start under all the words, what was taken for the header may be an export's details."""
    above = list(takewhile(lambda cell: not cell or cell in words, column.cells))
    if not (above and above[-1]) or not words <= set(above) or len(above) == len(column.cells):
        return ""
    return f"; or --header-row {column.lines[len(above) - 1]} if that line is the header"


def _are_local_dates(column: Column) -> bool:
    return bool(column.distinct) and all(map(_LOCAL_DATE.fullmatch, column.distinct))


def _warn_if_local_dates(column: Column) -> None:
    if column.declared is None and _are_local_dates(column):
        warn(
            f"{column.holding(column.distinct[0])}, which is text and will not sort by date: "
            "--text-column confirms that; or save dates as 2025-03-31"
        )


def _first(column: Column, test: Callable[[str], bool]) -> str | None:
    return next(filter(test, column.distinct), None)
