"""Totals, averages and extremes."""

from collections.abc import Callable, Iterable
from itertools import compress, repeat
from operator import is_not
from types import NoneType
from typing import Any

from ptc_runtime.budget.meter import ITEM, SLOT, collect, paced, paced_if_many
from ptc_runtime.builtins.collections import shape
from ptc_runtime.builtins.comparison import order_or_rank
from ptc_runtime.errors import warn
from ptc_runtime.registry import builtin
from ptc_runtime.values import PLAIN_SCALARS, Set, Stream, is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_number, each, items
from ptc_runtime.values.itemwise import KEY, as_key_function, keys_of, mapper
from ptc_runtime.values.order import compare_nil_last, natively_ordered, warn_if_nan, warn_if_ranked_as_text

_COLLECTIONS = (list, dict, Set, Stream)


def _tally(values: Iterable[Any]) -> tuple[Any, int]:
    """The total and the count of the values that are not nil."""
    # Not `sum`, which rounds floats differently from one Python to the next.
    total: Any = 0
    count = 0
    for value in values:
        if type(value) is not int and type(value) is not float:
            if is_nil(value):
                continue
            value = as_number(value)
        total += value
        count += 1
    return total, count


def _mean(values: Iterable[Any]) -> Any:
    total, count = _tally(values)
    return total / count if count else None


@builtin("sum", "coll:seq(a) -> num")
def sum_(coll: Any) -> Any:
    """The total of the numbers, or 0. Nil is skipped."""
    return _tally(each(coll))[0]


@builtin("sum-by", f"{KEY} coll:seq(a) -> num")
def sum_by(key: Any, coll: Any) -> Any:
    """The total of the results of key, or 0. Nil is skipped."""
    return _tally(mapper(as_key_function(key))(each(coll)))[0]


@builtin("avg", "coll:seq(a) -> float|decimal|nil")
def avg(coll: Any) -> Any:
    """The mean of the numbers, or nil if there are none. Nil is skipped."""
    return _mean(each(coll))


@builtin("avg-by", f"{KEY} coll:seq(a) -> float|decimal|nil")
def avg_by(key: Any, coll: Any) -> Any:
    """The mean of the results of key, or nil if there are none. Nil is skipped."""
    return _mean(mapper(as_key_function(key))(each(coll)))


def _first_extreme(choose: Callable[..., Any], values: list[Any], keys: list[Any]) -> Any:
    """The first of `values` whose key is the one that `choose`, which is `min` or `max`, picks."""
    if natively_ordered(keys):
        return _first_native(choose, values, keys)
    if choose is max:
        warn_if_nan(keys)
    best, direction = 0, 1 if choose is max else -1
    for index in paced(range(1, len(keys))):
        if (order := order_or_rank(keys[index], keys[best])) != order:
            # A nil inside a vector loses either way, and NaN is the greatest number.
            order = -direction * compare_nil_last(keys[index], keys[best], choose is max)
        if order == direction:
            best = index
    return values[best]


def _first_native(choose: Callable[..., Any], values: list[Any], keys: list[Any]) -> Any:
    warn_if_ranked_as_text(choose, keys)
    return values[keys.index(choose(paced_if_many(keys, 0)))]


def candidates_in(*xs: Any) -> list[Any]:
    """What `max-by` chooses among: its arguments, or the items of a lone collection."""
    is_collection = len(xs) == 1 and (type(xs[0]) is list or is_nil(xs[0]) or shape(xs[0]) in _COLLECTIONS)
    return items(xs[0]) if is_collection else list(xs)


def _extreme_by(choose: Callable[..., Any], key: Any, xs: tuple[Any, ...]) -> Any:
    return best_by_keys(choose, candidates := candidates_in(*xs), keys_of(key, candidates))


def best_by_keys(choose: Callable[..., Any], values: list[Any], keys: list[Any]) -> Any:
    if keys and natively_ordered(keys):
        return _first_native(choose, values, keys)
    if not PLAIN_SCALARS.issuperset(map(type, paced(keys))):
        keys = collect(map(adopt, paced(keys, ITEM)))
    given = collect(map(is_not, paced(keys, SLOT), repeat(None)))
    values, keys = (collect(compress(paced(column, SLOT), given)) for column in (values, keys))
    return _first_extreme(choose, values, keys) if values else None


@builtin("min-by", f"{KEY} coll -> any", f"{KEY} x:a y:a &more:a -> a?")
def min_by(key: Any, *xs: Any) -> Any:
    """The first item with the least result of key, or nil. Items that give nil are skipped."""
    return _extreme_by(min, key, xs)


@builtin("max-by", f"{KEY} coll -> any", f"{KEY} x:a y:a &more:a -> a?")
def max_by(key: Any, *xs: Any) -> Any:
    """The first item with the greatest result of key, or nil. Items that give nil are skipped."""
    return _extreme_by(max, key, xs)


def _last_extreme(choose: Callable[..., Any], f: Any, values: list[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    keys = collect(mapper(f)(paced(values, ITEM)))
    values, keys = values[::-1], keys[::-1]
    if choose is max and NoneType in (kinds := collect(map(type, paced(keys, SLOT)))):
        hint = "`max-by` skips the items that give nil"
        warn("nil_is_greatest", "`max-key` chose an item for which its function gave nil", hint)
        return values[kinds.index(NoneType)]
    return _first_extreme(choose, values, keys)


@builtin("min-key", "f x:a -> a", "f:fn(a)->b x:a y:a &more:a -> a")
def min_key(f: Any, *xs: Any) -> Any:
    """The last argument with the least result of f. Nil counts as the greatest."""
    return _last_extreme(min, f, list(xs))


@builtin("max-key", "f x:a -> a", "f:fn(a)->b x:a y:a &more:a -> a")
def max_key(f: Any, *xs: Any) -> Any:
    """The last argument with the greatest result of f. Nil counts as the greatest, and draws a warning."""
    return _last_extreme(max, f, list(xs))
