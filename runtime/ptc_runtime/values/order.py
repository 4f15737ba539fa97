"""Equality, and the total order over all values.

numbers < false < nil < true < keywords < dates and times < other values < sets < maps < vectors < strings
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cmp_to_key, partial
from itertools import compress, repeat
from math import inf
from operator import attrgetter, is_not, itemgetter, not_
from types import NoneType
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SLOT, SMALL, collect, paced, paced_if_many, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import warn
from ptc_runtime.values import MISSING, NUMBERS, PLAIN_SCALARS, Keyword, Set, Stream, is_nil
from ptc_runtime.values.adopt import HostObject, adopt
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.foreign.readers import has_equality
from ptc_runtime.values.keys import OWN_KEYS, from_key

_RANKS: Final[dict[type, int]] = {
    int: 0, float: 0, BigDecimal: 0, bool: 1, type(None): 1, Keyword: 2, date: 3, datetime: 3, timedelta: 5,
    Set: 7, dict: 8, list: 9, str: 10,
}  # fmt: skip
_OPAQUE_RANK: Final = 6
_ATOMS: Final = {False: 0, None: 1, True: 2}
PRIMITIVE_NUMBERS: Final = frozenset({int, float})
_NUMBERS_OR_NIL: Final = PRIMITIVE_NUMBERS | {Decimal, NoneType}
_NEED_NO_ADOPTING: Final = PLAIN_SCALARS | {Keyword, list}
_NAMES: Final = frozenset({str, Keyword})
_NUMERAL: Final = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_QUICK_TO_COMPARE: Final = frozenset({int, float, bool, Keyword, date})
_FEW: Final = 12
_LONG_TEXT: Final = 4096
_SORT_AT_ONCE: Final = 2**16
NIL_COMPARISONS: Final = ContextVar("ptc_nil_comparisons", default=0)
"""How often `<` or its kin met nil, by which a sort tells that from a comparator's tie."""
_ENDS_IN_NIL: Final = ContextVar[tuple[int, ...]]("ptc_ends_in_nil", default=())
"""Identifies the latest sort that put nil last, without keeping its result alive."""


def equal(a: Any, b: Any) -> bool:
    kind = type(a)
    if kind is type(b) and (len(a) < _LONG_TEXT if kind is str else kind in _QUICK_TO_COMPARE):
        same: bool = a == b
        return same
    if a is None or b is None:
        return is_nil(b if a is None else a)
    if kind in PRIMITIVE_NUMBERS and type(b) in PRIMITIVE_NUMBERS:
        return bool(a == b)
    return _equal_adopted(adopt(a), adopt(b))


@recursive
def _equal_adopted(a: Any, b: Any) -> bool:
    kind = type(a)
    if kind is Stream or type(b) is Stream:
        return a is b or _same_items(a, b)
    if kind is HostObject or type(b) is HostObject:
        return _same_object(a, b) if kind is HostObject else _same_object(b, a)
    if kind is not type(b):
        if (kind is date or type(b) is date) and (kind is str or type(b) is str) and str(a) == str(b):
            hint = "convert one side, with `str` or `LocalDate/parse`"
            warn("constant_comparison", "a date never equals text, even the text that spells it", hint)
        return kind in NUMBERS and type(b) in NUMBERS and bool(a == b)
    if kind is list:
        return a is b or (len(a) == len(b) and all(map(equal, a if len(a) <= SMALL else paced(a), b)))
    if kind is dict:
        if a is b or len(a) != len(b):
            return a is b
        for key, item in paced_if_many(list(a.items()), 0):
            if key not in b or not equal(item, b[key]):
                return False
        return True
    if kind is Set:
        return len(a) == len(b) and all(map(b.__contains__, paced(a)))
    if kind is datetime:
        return as_instant(a) == as_instant(b)
    if kind is str:
        spend()
    return bool(a == b)


def _same_object(closed: HostObject, other: Any) -> bool:
    if closed == other:
        return True
    kind = type(closed.original)
    if other is not None and (type(other) is not HostObject or (has_equality(kind) and kind is not bytes)):
        closed.warn("it equals only itself")
    return False


def _same_items(a: Any, b: Any) -> bool:
    if not {type(a), type(b)} <= {list, Stream}:
        return False
    left, right = (iter(side) if type(side) is list else side.start() for side in (a, b))
    for item in paced(left):
        if (other := next(right, MISSING)) is MISSING or not equal(item, other):
            return False
    return next(right, MISSING) is MISSING


@recursive
def compare(a: Any, b: Any) -> int:
    """-1, 0 or 1. NaN sorts above every other number, so that the order is total."""
    a, b = adopt(a), adopt(b)
    rank, other_rank = _RANKS.get(type(a), _OPAQUE_RANK), _RANKS.get(type(b), _OPAQUE_RANK)
    kind = type(a)
    if (kind is HostObject or type(b) is HostObject) and a != b:
        (a if kind is HostObject else b).warn("it has no order")
    if rank != other_rank:
        a, b = rank, other_rank
    elif kind in NUMBERS:
        if a != a or b != b:
            a, b = a != a, b != b
    elif kind is bool or a is None:
        a, b = _ATOMS[a], _ATOMS[b]
    elif kind is list:
        return _compare_items(a, b)
    elif kind is dict or kind is Set:
        if len(a) == len(b):
            walk = sorted_entries if kind is dict else sorted_members
            return _compare_items(walk(a), walk(b))
        a, b = len(a), len(b)
    elif kind is datetime or type(b) is datetime:
        a, b = (as_instant(a), kind is datetime), (as_instant(b), type(b) is datetime)
    elif rank == _OPAQUE_RANK:
        a, b = (a.kind, a.show()), (b.kind, b.show())
    return int(a > b) - int(a < b)


def _compare_items(a: list[Any], b: list[Any]) -> int:
    if a is not b:
        for left, right in zip(a if len(a) <= SMALL else paced(a), b):
            if order := compare(left, right):
                return order
    return (len(a) > len(b)) - (len(a) < len(b))


@recursive
def compare_nil_last(a: Any, b: Any, descending: bool) -> int:
    """`compare` in either direction, except that nil comes last, also as an item of a vector."""
    a, b = adopt(a), adopt(b)
    if a is None or b is None:
        return (a is None) - (b is None)
    if type(a) is list and type(b) is list:
        for left, right in zip(a if len(a) <= SMALL else paced(a), b):
            if order := compare_nil_last(left, right, descending):
                return order
        a, b = len(a), len(b)
    return compare(b, a) if descending else compare(a, b)


def as_instant(day: date) -> datetime:
    """A date counts as its midnight, and a time with no zone as UTC."""
    if not isinstance(day, datetime):
        return datetime.combine(day, time(), UTC)
    return day if day.tzinfo else day.replace(tzinfo=UTC)


def natively_ordered(values: list[Any], depth: int = 2) -> bool:
    """Whether Python's `<` orders `values` as `compare` does, and does so quickly."""
    if len(values) <= _FEW and _are_numbers_or_texts(values):
        return True
    read = iter if len(values) <= SMALL else _scanned
    kinds = set(map(type, read(values)))
    if kinds <= PRIMITIVE_NUMBERS:
        return (len(values) <= SMALL and float not in kinds) or _are_ordinary(read(values))
    if len(kinds) > 1:
        return False
    if (kind := kinds.pop()) is str or kind is Keyword:
        return len(values) < 2 or sum(map(len, read(values))) < len(values) * _LONG_TEXT
    if kind is list or kind is tuple:
        columns = _columns(values) if depth else None
        return columns is not None and all(natively_ordered(column, depth - 1) for column in columns)
    if kind is Decimal:
        return all(map(Decimal.is_finite, read(values)))
    if kind is datetime:
        return set(map(id, map(attrgetter("tzinfo"), read(values)))) in ({id(UTC)}, {id(None)})
    return kind is date or kind is timedelta or kind is bool


def _scanned(values: list[Any], weight: int = 0) -> Iterable[Any]:
    """`paced` for a pass in C, which needs no chunks where the sort itself has none."""
    if len(values) > _SORT_AT_ONCE:
        return paced(values, weight)
    spend(len(values) * weight)
    return values


def _are_numbers_or_texts(values: list[Any]) -> bool:
    """Whether all are ordinary numbers, or all short strings. On a few values a loop is quickest."""
    are_texts = values and type(values[0]) is str
    for value in values:
        if are_texts:
            if type(value) is not str or len(value) >= _LONG_TEXT:
                return False
        elif type(value) not in PRIMITIVE_NUMBERS or value != value:
            return False
    return True


def _columns(rows: list[Any]) -> Iterator[list[Any]] | None:
    """Each column in turn, if the rows are short and of one length."""
    widths = set(map(len, _scanned(rows)))
    if len(widths) > 1 or (width := widths.pop()) > SMALL:
        return None
    if len(rows) <= SMALL:
        return map(list, zip(*rows))
    return (list(map(itemgetter(index), _scanned(rows, SLOT))) for index in range(width))


def _are_ordinary(numbers: Iterable[Any]) -> bool:
    """Whether none is NaN, which has no place in Python's order, or so large that it is slow to compare."""
    try:
        total = sum(numbers, 0.0)
    except OverflowError:
        return False
    return bool(total == total)


def _ranked(keys: list[Any], nil_rank: float) -> list[Any] | None:
    """Tuples that Python orders as `compare` does `keys`, if those are scalars or vectors of them.

    A column of several kinds becomes two, the rank of each item's kind and then the item, so that only
    items of one kind meet: `[["a" nil] ["a" 5]]` gives `("a", 1, None)` and `("a", 0, 5)`.
    """
    columns = _columns(keys) if set(map(type, paced(keys))) == {list} else [keys]
    ranks = {**_RANKS, NoneType: nil_rank}
    parts: list[list[Any]] = []
    for column in columns or ():
        if not natively_ordered(column, 1):
            if not _ordered_within_ranks(column):
                return None
            parts.append(collect(map(ranks.__getitem__, map(type, paced(column, SLOT)))))
        parts.append(column)
    return collect(paced(zip(*parts), ITEM + len(parts) * SLOT)) if parts else None


def _ordered_within_ranks(column: list[Any]) -> bool:
    kinds = set(map(type, paced(column)))
    if not kinds <= _RANKS.keys() or {bool, NoneType} <= kinds:  # nil lies between false and true
        return False
    for rank in {_RANKS[kind] for kind in kinds - {NoneType}}:
        is_alike = {kind for kind in kinds if _RANKS[kind] == rank}.__contains__
        alike = collect(compress(paced(column, SLOT), map(is_alike, map(type, column))))
        if not natively_ordered(alike, 0):
            return False
    return True


def sort_by_keys(
    values: list[Any],
    keys: list[Any],
    *,
    descending: bool = False,
    nil_last: bool = False,
    comparator: Callable[[Any, Any], int] | None = None,
) -> list[Any]:
    """A stable sort of `values`, each by the item of `keys` at its index. Either direction is stable."""
    if comparator is None and not natively_ordered(keys):
        kinds = set(map(type, paced(keys)))
        if not (are_adopted := kinds <= _NEED_NO_ADOPTING):
            keys = collect(map(_plain_key, paced(keys, ITEM)))
            kinds = set(map(type, paced(keys)))
        # In the total order too, nil follows the numbers.
        if NoneType in kinds and (nil_last or (not descending and kinds <= _NUMBERS_OR_NIL)):
            return _sort_with_nil_last(values, keys, descending)
        if are_adopted or not natively_ordered(keys):
            nil_rank = _RANKS[NoneType] if not nil_last else -inf if descending else inf
            if ranked := _ranked(keys, nil_rank):
                keys = ranked
            else:
                if descending:
                    warn_if_nan(keys)
                comparator = partial(compare_nil_last, descending=descending) if nil_last else compare
                descending = descending and not nil_last
    if comparator is not None:
        keys = collect(map(cmp_to_key(comparator), paced(keys, 2 * ITEM)))
    return _sort_natively(values, keys, descending)


def _sort_natively(values: list[Any], keys: list[Any], descending: bool = False) -> list[Any]:
    if len(values) > _FEW:
        spend(len(values) * 2 * SLOT)
    if len(values) > _SORT_AT_ONCE:
        return collect(map(values.__getitem__, paced(_sort_in_pieces(keys, descending))))
    ordered = [*values]
    if len(values) > 1:  # `sort` asks for each key once, in order
        ordered.sort(key=None if keys is values else partial(next, iter(keys)), reverse=descending)
    return ordered


def _sort_with_nil_last(values: list[Any], keys: list[Any], descending: bool) -> list[Any]:
    given = collect(map(is_not, paced(keys, SLOT), repeat(None)))
    lacking = collect(compress(paced(values, SLOT), map(not_, given)))
    values, keys = (collect(compress(paced(column, SLOT), given)) for column in (values, keys))
    result = sort_by_keys(values, keys, descending=descending, nil_last=True) + lacking
    if values:
        _ENDS_IN_NIL.set(_identity(result))
    return result


def _identity(vector: list[Any]) -> tuple[int, ...]:
    return id(vector), len(vector), id(vector[0]), id(vector[-1])


def warn_if_nil_is_last(name: str, vector: Any) -> None:
    """For a builtin that reads from the end, where Clojure's sort has the greatest item and ours has nil."""
    if type(vector) is list and vector and _ENDS_IN_NIL.get() == _identity(vector):
        message = f"`{name}` starts with an item that was sorted by nil, since a sort puts those last"
        warn("nil_is_greatest", message, "sort with `>` and read from the front, or use `max-by`")


def warn_if_nan(keys: list[Any]) -> None:
    """For whoever wants the greatest of `keys`. Data frames leave NaN where a value is missing."""
    if any(isinstance(key, float) and key != key for key in paced(keys, SLOT)):
        hint = "leave out what has no value, as with `(remove #(NaN? (:x %)) rows)`"
        warn("nil_is_greatest", "NaN was taken for the greatest number", hint)


def warn_if_ranked_as_text(choose: Callable[..., Any], keys: list[Any]) -> None:
    """If `choose`, which is `min` or `max`, would pick another of `keys` were they read as numbers."""
    if not keys or not is_numeral(keys[0]) or not all(map(is_numeral, paced(keys, SLOT))):
        return
    if float(choose(paced(keys))) != choose(map(float, paced(keys, SLOT))):
        message = 'numbers were ranked as the text that spells them, in which "9" is above "10"'
        warn("number_as_text", message, "convert them with `parse-long` or `parse-double`")


def is_numeral(value: Any) -> bool:
    return type(value) is str and _NUMERAL.fullmatch(value) is not None


def _plain_key(key: Any) -> Any:
    """Plain decimals compare with one another in C, exactly and whatever the host's context."""
    return Decimal(key) if type(key := adopt(key)) is BigDecimal else key


def _sort_in_pieces(keys: list[Any], descending: bool) -> list[int]:
    """The sorted indexes. One call to `sort` cannot be metered, but merging sorted runs is quick."""
    order = collect(paced(range(len(keys)), ITEM))
    width = _SORT_AT_ONCE
    while True:
        for start in range(0, len(order), width):
            spend()
            piece = slice(start, start + width)
            order[piece] = sorted(order[piece], key=keys.__getitem__, reverse=descending)
        if width >= len(order):
            return order
        width *= 4


def sorted_keys(container: dict[Any, Any] | Set) -> list[Any]:
    """The encoded keys of a map or set, in the order in which it is walked."""
    keys = list(container)
    kinds = set(map(type, keys))
    if len(keys) <= SMALL and (kinds <= _NAMES or kinds == {int}):
        keys.sort()
        return keys
    if kinds <= _NAMES:
        # As keys these are one kind, so a key's place does not depend on how it was spelt.
        return sort_by_keys(keys, keys if len(kinds) == 1 else collect(map(str.__str__, paced(keys, ITEM))))
    if kinds <= NUMBERS:
        return sort_by_keys(keys, keys)
    if kinds == {tuple} and natively_ordered(keys):
        return _sort_natively(keys, keys)
    return sort_by_keys(keys, collect(map(from_key, paced(keys, ITEM))))


def sorted_members(container: dict[Any, Any] | Set) -> list[Any]:
    keys = sorted_keys(container)
    if OWN_KEYS.issuperset(map(type, paced_if_many(keys))):
        return keys
    return collect(map(from_key, paced(keys)))


def sorted_entries(mapping: dict[Any, Any]) -> list[Any]:
    entries = []
    for key in paced_if_many(sorted_keys(mapping), 2 * ITEM):
        entries.append([key if type(key) in OWN_KEYS else from_key(key), mapping[key]])
    return entries
