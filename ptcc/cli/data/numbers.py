"""Numbers as people write them, under either decimal mark.

`lines` are a column's cells with a line break around each, for one regex to test them all.
"""

import re
from collections.abc import Callable
from math import isinf
from typing import Any, Final, NamedTuple

_PLAIN: Final = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_TO_ASCII: Final = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_OWED: Final = re.compile(r"\((.+)\)|(.+)-")
_IDENTIFIER: Final = re.compile(r"\n(?:[-+]?[0０]\d|\+[0-9][0-9 ]{6,}\n)")
_QUANTITY: Final = re.compile(r"[-+(]?([$€£¥₹]?) ?[-+]?[0-9][0-9.,]*(\s?[$€£¥₹%]|\s[^\W\d]{1,3})?[-)]?")
_ANY_QUANTITY: Final = re.compile(rf"\n{_QUANTITY.pattern}\n")
_SHORTENED: Final = re.compile(r"[1-9][.,][0-9]{2,5}E\+(?:1[1-9]|2[0-9])")


class Notation(NamedTuple):
    mark: str
    pattern: re.Pattern[str]
    to_python: dict[int, str | None]
    plain_lines: re.Pattern[str]

    def parse_plain(self, lines: str) -> list[int | float] | None:
        """All of them at once, if each has at most a sign, grouping and a fraction. None for any other."""
        if not self.plain_lines.fullmatch(lines):
            return None
        digits = lines.translate(self.to_python).split()
        if self.mark not in lines:
            return list(map(int, digits))
        return [float(each) if "." in each else int(each) for each in digits]

    def parse(self, cell: str, fraction: Callable[[str], Any] = float) -> Any:
        if plain := _PLAIN.fullmatch(cell):
            if plain[1] is None:
                return int(cell)
            if self.mark == ".":
                return fraction(cell)
        if not cell.isascii():
            cell = cell.translate(_TO_ASCII)
        # Accountants' negatives. With no fraction, `(1)` is likelier a note and `5-` a range.
        if self.mark in cell and (owed := _OWED.fullmatch(cell)):
            cell = f"-{owed[1] or owed[2]}"
        if not self.pattern.fullmatch(cell):
            return None
        digits = cell.translate(self.to_python)
        if digits.lstrip("+-").isdecimal():
            return int(digits)
        return None if isinf(float(digits)) else fraction(digits)


def _notation(mark: str, separator: str) -> Notation:
    separators = f"{separator}'’ \u00a0\u202f\u2009"
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{separators}])\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{separator}]\d\d)+[{separator}]\d{{3}}"
    whole = rf"\d+|{grouped}" + (f"|{lakhs}" if separator == "," else "")
    # `12E3` and `7e12345` are likelier to be codes, so an exponent needs one digit before the mark.
    scientific = rf"\d(?:[{mark}]\d+)?[eE][-+]?\d{{1,3}}"
    pattern = rf"[-+]?(?:(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+|{scientific})"
    to_python = str.maketrans({**dict.fromkeys(separators), mark: "."})
    plain = rf"[-+]?+(?:\d{{1,18}}+|[1-9]\d{{0,2}}+(?:[{separator}]\d{{3}}){{1,5}}+)(?:[{mark}]\d++)?\n"
    return Notation(mark, re.compile(pattern, re.ASCII), to_python, re.compile(rf"\n(?:{plain})*+", re.ASCII))


NOTATIONS: Final = {"point": _notation(".", ","), "comma": _notation(",", ".")}


def is_number(cell: str) -> bool:
    return any(notation.parse(cell.strip()) is not None for notation in NOTATIONS.values())


def has_identifier(lines: str) -> bool:
    """Whether one starts in a way that no quantity does, as `007` and `+4930123456` do."""
    return bool(_IDENTIFIER.search(lines))


def has_quantity(lines: str) -> bool:
    return bool(_ANY_QUANTITY.search(lines))


def unit_of(cell: str) -> str | None:
    """For `$5`, `5 kg` or `5%`, what stands beside the number. Empty for `5` or `(5)`, and None for words."""
    return (match := _QUANTITY.fullmatch(cell)) and match[1] + (match[2] or "").strip()


def is_shortened(cell: str) -> bool:
    """Whether it is what a spreadsheet makes of a long identifier, such as `4.00638E+12`."""
    return bool(_SHORTENED.fullmatch(cell))
