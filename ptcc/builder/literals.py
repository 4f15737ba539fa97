"""Python literals that are the same text on every Python, which those of `repr` are not."""

import re
from math import isinf
from typing import Any, Final
from unicodedata import ucd_3_2_0

from ptcc.builder.layout import Block, Part, bracketed

_NOT_PLAIN: Final = re.compile(r"[^ -\[\]-~]")
_ESCAPES: Final = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_MOST_DECIMAL_BITS: Final = 2000  # a host can lower Python's limit on decimal literals to 640 digits


def literal(value: Any) -> Part:
    """Of a scalar, or of lists, tuples and dicts of them."""
    if isinstance(value, dict):
        return bracketed("{", [Block(literal(key), ": ", literal(item)) for key, item in value.items()], "}")
    if isinstance(value, list):
        return bracketed("[", [literal(item) for item in value], "]")
    if isinstance(value, tuple):
        return bracketed("(", [literal(item) for item in value], ")")
    return scalar(value)


def scalar(value: Any) -> str:
    if isinstance(value, str):
        quote = "'" if '"' in value and "'" not in value else '"'
        return quote + escaped(value, quote) + quote
    if type(value) is float and isinf(value):
        return "1e999" if value > 0 else "-1e999"
    return hex(value) if type(value) is int and value.bit_length() > _MOST_DECIMAL_BITS else repr(value)


def escaped(text: str, quote: str) -> str:
    """What stands between the quotes. It has no line break, control character or lone surrogate."""
    return _NOT_PLAIN.sub(_escape, text).replace(quote, "\\" + quote)


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    # Of Python's Unicode tables, only that of version 3.2 never changes.
    if character not in _ESCAPES and ucd_3_2_0.category(character)[0] in "LMNPS":
        return character
    code = ord(character)
    return _ESCAPES.get(character) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")
