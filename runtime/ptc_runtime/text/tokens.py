"""What the text of a number, string or character means, in source and to `read-string`."""

import math
import re
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.values.coerce import characters
from ptc_runtime.values.decimals import BigDecimal, to_decimal

LONGEST_NUMBER: Final = 600
CONSTANTS: Final[dict[str, Any]] = {
    "nil": None, "true": True, "false": False, "##Inf": math.inf, "##-Inf": -math.inf, "##NaN": math.nan,
}  # fmt: skip
STARTS_NUMBER: Final = re.compile(r"[-+]?[0-9]")
_NUMBER: Final = re.compile(
    r"""(?P<sign>[-+]?) (?:
        0(?P<octal>[0-7]+)N? | (?P<decimal>[0-9]+)N? | 0[xX](?P<hex>[0-9a-fA-F]+)N?
        | (?P<radix>[0-9]{1,2})[rR](?P<digits>[0-9a-zA-Z]+) | (?P<above>[0-9]+)/(?P<below>[0-9]+)
        | (?P<float>[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)(?P<exact>M)?
    )""",
    re.VERBOSE,
)
_ESCAPE: Final = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)", re.DOTALL)
_ESCAPES: Final = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", '"': '"', "\\": "\\", "0": "\0"}
_CHARACTERS: Final = {
    "newline": "\n", "space": " ", "tab": "\t", "return": "\r", "backspace": "\b", "formfeed": "\f",
}  # fmt: skip


def number(text: str) -> int | float | BigDecimal | None:
    try:
        if len(text) <= LONGEST_NUMBER and (match := _NUMBER.fullmatch(text)):
            magnitude = _magnitude(match)
            return -magnitude if match["sign"] == "-" else magnitude
    except (ValueError, ArithmeticError, Fault):
        pass
    return None


def _magnitude(match: re.Match[str]) -> int | float | BigDecimal:
    if match["exact"]:
        return to_decimal(match["float"])
    for group, base in (("decimal", 10), ("octal", 8), ("hex", 16)):
        if match[group]:
            return int(match[group], base)
    if match["radix"]:
        return int(match["digits"], int(match["radix"]))
    return int(match["above"]) / int(match["below"]) if match["above"] else float(match["float"])


def string(text: str) -> str:
    """An unknown escape keeps its backslash, since it is nearly always meant for a regex."""
    if "\\" not in text:
        return text[1:-1]
    spend(4 * len(text))
    parts, start = list[str](), 1
    for match in paced(_ESCAPE.finditer(text, 1, len(text) - 1), 2 * ITEM):
        parts += text[start : match.start()], _unescape(match)
        start = match.end()
    unescaped = "".join(parts) + text[start:-1]
    # Java spells a character outside the first plane as two escapes.
    return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPES.get(code, match[0])
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))


def character(text: str) -> str | None:
    name = text[1:]
    if name in _CHARACTERS:
        return _CHARACTERS[name]
    if re.fullmatch(r"u[0-9a-fA-F]{4}|o[0-7]{1,3}", name):
        return chr(int(name[1:], 16 if name[0] == "u" else 8))
    return name if len(name) == 1 or len(characters(name)) == 1 else None
