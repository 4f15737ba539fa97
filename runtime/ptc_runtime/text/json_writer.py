"""Writes values as JSON, with the keys of maps in order."""

from collections.abc import Iterable
from datetime import date, datetime
from json.encoder import encode_basestring
from math import isfinite
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SMALL, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.text.substrings import SHORT, make_room
from ptc_runtime.values import Keyword, Set, Stream, Symbol
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import each
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import int_text, text

_NAMES: Final = frozenset({str, Keyword})


class _Unwritable(Exception):
    pass


def json_parts(value: Any, *, pretty: bool) -> list[str] | None:
    """None if JSON cannot hold some part of the value."""
    parts: list[str] = []
    try:
        _write(value, parts, "\n" if pretty else "")
    except _Unwritable:
        return None
    return parts


@recursive
def _write(value: Any, parts: list[str], margin: str) -> None:
    """`margin` starts a line at this depth, and is empty if there are to be no lines."""
    native = adopt(value)
    kind = type(native)
    if kind is not list and kind is not dict and kind is not Set and kind is not Stream:
        return parts.append(_scalar(native))
    inner = margin and margin + "  "
    if len(inner) > SMALL:
        spend(3 * len(inner))
    opening, closing = "{}" if kind is dict else "[]"
    separator, comma = opening + inner, "," + inner
    for member in _members(value if type(value) is Sorted else native):
        parts.append(separator)
        separator = comma
        if kind is dict:
            parts += _name(member[0]), ": " if margin else ":"
        _write(member[1] if kind is dict else member, parts, inner)
    return parts.append(margin + closing if separator is comma else opening + closing)


def _members(collection: Any) -> Iterable[Any]:
    if type(collection) is list and len(collection) <= SMALL:
        return collection
    if type(collection) is dict and len(collection) <= SMALL and _NAMES.issuperset(map(type, collection)):
        return sorted(collection.items())
    return each(collection, 2 * ITEM)


def _scalar(value: Any) -> str:
    kind = type(value)
    if kind is str or kind is Keyword:
        if len(value) >= SHORT:
            make_room(value, 2 * len(value))
        return encode_basestring(value)
    if kind is int:
        return int_text(value)
    if kind is float and isfinite(value):
        return repr(value)
    if kind is bool or value is None:
        return "null" if value is None else text(value)
    if kind in (date, datetime, Symbol):
        return encode_basestring(text(value))
    raise _Unwritable


def _name(key: Any) -> str:
    written = _scalar(adopt(key))
    return written if written[0] == '"' else f'"{written}"'
