"""Writes values as JSON, metered. A `Style` holds what its callers differ in."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from json.encoder import encode_basestring
from math import inf, isfinite
from typing import Any, Final, NamedTuple

from ptc_runtime.budget.meter import ITEM, SMALL, paced, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.text.substrings import SHORT, reserve_text
from ptc_runtime.values import PLAIN_SCALARS, Keyword, Set, Stream, Symbol
from ptc_runtime.values.adopt import HostObject, adopt
from ptc_runtime.values.coerce import each
from ptc_runtime.values.decimals import decimal_text
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import concatenate, describe, int_text, text

_NAMES: Final = frozenset({str, Keyword})
_COLLECTIONS: Final = frozenset({list, tuple, dict, Set, Stream})


class Unwritable(Exception):
    """Its text completes "JSON cannot hold ..."."""


def _refuse_repeat(name: str) -> None:
    raise Unwritable("a map with a number and its text as two keys")


class Style(NamedTuple):
    exported: bool = False
    """The value is plain Python, whose maps keep their order. Otherwise keys are sorted."""
    space: str = ""
    """After each comma and colon."""
    other: Callable[[Any], str] | None = None
    """Gives the JSON for a scalar that has none, or for a collection that is a key. None refuses them."""
    key: Callable[[Any], Any] = adopt
    """Gives what is written for a key that is no string."""
    on_repeated_key: Callable[[str], None] | None = None
    portable: bool = False
    """Refuses what other readers do: integers beyond a float's range, and halves of surrogate pairs."""
    deepest: float = inf


PORTABLE: Final = Style(on_repeated_key=_refuse_repeat, portable=True, deepest=64)
"""For an MCP peer."""


def json_parts(value: Any, *, pretty: bool) -> list[str] | None:
    """None if JSON cannot hold some part of the value."""
    parts: list[str] = []
    try:
        write_json(value, parts.append, Style(), "\n" if pretty else "")
    except Unwritable:
        return None
    return parts


def json_text(value: Any, style: Style, *, pretty: bool = False) -> str:
    parts: list[str] = []  # a local, where a census can see it
    write_json(value, parts.append, style, "\n" if pretty else "")
    return concatenate(parts)


@recursive
def write_json(value: Any, add: Callable[[str], Any], style: Style, margin: str = "", depth: int = 0) -> Any:
    """`margin` starts a line at this depth, and is empty if there are to be no lines."""
    native = value if style.exported else adopt(value)
    kind = dict if isinstance(native, dict) else type(native)
    if kind not in _COLLECTIONS:
        return add(_scalar(native, style))
    if depth >= style.deepest:
        raise Unwritable("data nested so deeply")
    inner = margin and margin + "  "
    if len(inner) > SMALL:
        spend(3 * len(inner))
    opening, closing = "{}" if kind is dict else "[]"
    separator, comma = opening + inner, "," + (inner or style.space)
    colon, names = ": " if margin or style.space else ":", set()
    for item in _members(value if type(value) is Sorted else native, kind, style):
        if kind is dict:
            key, item = item
            if type(key) is str and len(key) < SHORT and key.isascii():
                name = encode_basestring(key)
            elif (name := _scalar(key if type(key) is str else style.key(key), style))[0] != '"':
                name = encode_basestring(name)
            if style.on_repeated_key:
                if name in names:
                    style.on_repeated_key(name)
                names.add(name)
            separator = f"{separator}{name}{colon}"
        add(separator)
        separator = comma
        if type(item) in PLAIN_SCALARS:
            add(_scalar(item, style))
        else:
            write_json(item, add, style, inner, depth + 1)
    return add(margin + closing if separator is comma else opening + closing)


def _members(collection: Any, kind: type, style: Style) -> Iterable[Any]:
    if style.exported:
        members = collection.items() if kind is dict else collection
        return members if len(members) <= 8 else paced(members, 2 * ITEM)
    if type(collection) is dict and len(collection) <= SMALL and _NAMES.issuperset(map(type, collection)):
        spend(2 * ITEM * len(collection))
        return sorted(collection.items())
    return each(collection, 2 * ITEM)


def _scalar(value: Any, style: Style) -> str:
    kind = type(value)
    if kind is str or kind is Keyword:
        if len(value) >= SHORT:
            reserve_text(value, 2 * len(value))
        if not style.portable or value.isascii() or value.encode(errors="replace").decode() == value:
            return encode_basestring(value)
    elif kind is int:
        if not style.portable or value.bit_length() <= 1024:
            return int_text(value)
    elif kind is float and isfinite(value):
        return repr(value)
    elif isinstance(value, Decimal) and value.is_finite():
        # Most readers would make a float of a number, and the receiver has declared a decimal.
        return f'"{decimal_text(value)}"' if style.exported else decimal_text(value)
    elif kind is bool or value is None:
        return "null" if value is None else "true" if value else "false"
    elif kind in (date, datetime, Symbol):
        return encode_basestring(text(value))
    if style.other is None:
        if kind is HostObject:
            value.warn("it has no JSON")
        raise Unwritable(describe(value) if style.portable else "it")
    return style.other(value)
