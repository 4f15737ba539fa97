"""The form for the text of one token."""

from typing import Final

from ptc_runtime.text import tokens
from ptc_runtime.text.tokens import CONSTANTS, LONGEST_NUMBER, STARTS_NUMBER
from ptc_runtime.values import Keyword
from ptc_runtime.values.decimals import BigDecimal
from ptcc.compiler.diagnostics import Refusal, Span
from ptcc.compiler.syntax.forms import Form, Literal, Name

_LONGEST_NAME: Final = 1000
_QUOTE_IT: Final = "text needs double quotes around it"


def token(text: str, at: Span) -> Form:
    if text in CONSTANTS:
        return Literal(at, CONSTANTS[text])
    if STARTS_NUMBER.match(text):
        return Literal(at, _number(text, at))
    if len(text) > _LONGEST_NAME:
        message = f"a name can have at most {_LONGEST_NAME:,} characters"
        raise Refusal("source_limit_exceeded", message, at, _QUOTE_IT)
    if text[0] == ":" and text.strip(":"):
        return Literal(at, Keyword(text.lstrip(":")))
    if text[0] in ":#":
        raise Refusal("parse_error", f"`{text}` is neither a name nor a value", at, _QUOTE_IT)
    return Name(at, text)


def _number(text: str, at: Span) -> int | float | BigDecimal:
    if len(text) > LONGEST_NUMBER:
        message = f"a number can have at most {LONGEST_NUMBER} characters"
        raise Refusal("source_limit_exceeded", message, at, 'write it as `(bigint "...")`')
    if (number := tokens.number(text)) is None:
        raise Refusal("parse_error", f"`{text}` is not a number", at, _QUOTE_IT)
    return number


def character(text: str, at: Span) -> str:
    if (meant := tokens.character(text)) is None:
        raise Refusal("parse_error", f"`{text[:40]}` is not a character", at, _QUOTE_IT)
    return meant
