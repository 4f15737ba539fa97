"""How builtins take their arguments. Each function returns a native value of one kind, or raises."""

import math
import re
import sys
from collections.abc import Iterable
from itertools import cycle
from typing import Any

from ptc_runtime.budget.meter import (
    AT_ONCE,
    ITEM,
    SLOT,
    SMALL,
    collect,
    current_meter,
    in_chunks,
    paced,
    spend,
)
from ptc_runtime.errors import Fault
from ptc_runtime.values import NUMBERS, Set, Stream
from ptc_runtime.values.adopt import HostObject, adopt, as_record, peek
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.order import sorted_entries, sorted_members
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import describe

_FEW = 8
_TURN = cycle([False] * (_FEW - 1) + [True])
_MAY_JOIN = (
    r"[^\x00-\u02ff\u0370-\u0482\u048a-\u052f\u1e00-\u1fff\u2010-\u20cf\u2100-\u2bff"
    r"\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uff01-\uff9d]"
)
"""All but the letters and signs of Latin, Greek, Cyrillic, Chinese and Japanese, which stand alone."""
CHARACTER = r"\r|\X"
"""For the `regex` module: a grapheme cluster, except that CR LF is two."""


def mismatch(expected: str, value: Any, hint: str | None = None) -> Fault:
    if type(closed := peek(value)) is HostObject:
        hint = closed.advice()
    return Fault("type_error", f"expected {expected}, got {describe(value)}", hint=hint)


def as_number(value: Any) -> Any:
    if type(value) is int or type(value) is float:
        return value
    value = adopt(value)
    if type(value) is int or type(value) is float:
        return value
    if type(value) is BigDecimal:
        current_meter().awaits_receiver = True  # compiled code may put a number in its result as it is
        return value
    if value is None:
        raise mismatch("a number", value, "a missing field is nil; give it a default, as in `(or x 0)`")
    hint = "convert text with `parse-long` or `parse-double`" if type(value) is str else None
    raise mismatch("a number", value, hint)


def as_int(value: Any) -> int:
    value = adopt(value)
    if type(value) is not int:
        raise mismatch("an integer", value)
    return value


def whole_number(value: Any) -> int | None:
    """An integer, or another number that equals one, because `/` gives floats. None for any other value."""
    if type(value := adopt(value)) is int:
        return value
    return int(value) if type(value) in NUMBERS and value.is_integer() else None


def as_index(value: Any) -> int:
    """A count or a position. A float is truncated, because `/` gives floats."""
    if type(value) is int:
        return value
    try:
        return int(as_number(value))
    except (OverflowError, ValueError):
        raise mismatch("a finite number", value) from None


def as_count(n: Any) -> int:
    """How many items `n` asks for. Clojure counts down while it is positive, so a fraction rounds up."""
    if type(n) is int and 0 <= n <= sys.maxsize:
        return n
    n = as_number(n)
    wanted: int = math.ceil(min(n, sys.maxsize)) if n > 0 else 0
    return wanted


def as_string(value: Any) -> str:
    if type(value) is not str:
        value = adopt(value)
        if type(value) is not str:
            raise mismatch("a string", value)
    return value


def as_map(value: Any) -> dict[Any, Any]:
    """A map with encoded keys, which must not be changed. Nil is an empty one."""
    value = adopt(value if type(value) is dict else as_record(value))
    if type(value) is dict:
        return value
    if value is None:
        return {}
    raise mismatch("a map", value)


def items(collection: Any) -> list[Any]:
    """All the items of anything seqable, in a list that must not be changed."""
    if type(collection) is list:
        return collection
    if type(collection) is Sorted:
        return collection.walk()
    collection = adopt(collection)
    kind = type(collection)
    if kind is list:
        return items(collection)
    if collection is None:
        return []
    if kind is dict:
        return sorted_entries(collection)
    if kind is Set:
        return sorted_members(collection)
    if kind is str:
        return characters(collection)
    if kind is Stream:
        return collect(paced(collection.start(), ITEM))
    raise mismatch("a collection", collection)


def each(collection: Any, weight: int = 0) -> Iterable[Any]:
    """The items of anything seqable, metered as they are read. A stream is not read ahead."""
    if type(collection) is list:
        if len(collection) > AT_ONCE:
            return paced(collection, weight)
        if len(collection) > _FEW:
            spend(len(collection) * weight)
        elif len(collection) and next(_TURN):  # short loops share a meter reading
            spend(_FEW * _FEW * weight)
        return collection
    if collection is None:
        return ()
    if (kind := type(collection)) is range:
        return paced(collection, weight)
    return paced(collection.start() if kind is Stream else items(collection), weight)


def each_chunk(collection: Any, weight: int) -> Iterable[Iterable[Any]]:
    """`each`, as `in_chunks` gives it."""
    if type(collection) is Stream:
        return in_chunks(collection.start(), weight)
    return in_chunks(collection if type(collection) is range else items(collection), weight)


def is_simple(string: str) -> bool:
    """Whether each code point is a character, so that Python's indexes are Lisp's."""
    if len(string) > SMALL * SMALL:
        spend()
    return string.isascii() or not re.search(_MAY_JOIN, string)


def characters(string: str) -> list[str]:
    """What a reader takes for characters: grapheme clusters."""
    if is_simple(string):
        spend(len(string) * (SLOT if string.isascii() else 2 * ITEM))
        return list(string)
    import regex

    return collect(match[0] for match in paced(regex.finditer(CHARACTER, string), 2 * ITEM))
