"""Sorting and reversing."""

from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, SLOT, paced, spend
from ptc_runtime.errors import warn
from ptc_runtime.registry import Builtin, builtin
from ptc_runtime.values import NUMBERS, Function, Keyword, is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import comparator
from ptc_runtime.values.coerce import items, mismatch
from ptc_runtime.values.itemwise import KEY, keys_of
from ptc_runtime.values.order import (
    compare,
    compare_nil_last,
    sort_by_keys,
    warn_if_nil_is_last,
    warn_if_ranked_as_text,
)

DESCENDS: Final = {"<": False, "<=": False, ">": True, ">=": True}
"""The builtins that, as comparators, stand for the total order with nil last."""


def as_comparator(order: Any) -> Callable[[Any, Any], int]:
    """For a sorted map or set."""
    if type(order) is Builtin and order.name in DESCENDS:
        return partial(compare_nil_last, descending=DESCENDS[order.name])
    return comparator(order)


def _ordering(order: Any) -> dict[str, Any]:
    """The options of `sort_by_keys` that a Lisp comparator stands for."""
    if is_nil(order) or (type(order) is Builtin and order.name == "compare"):
        return {}
    if type(order) is Builtin and order.name in DESCENDS:
        return {"descending": DESCENDS[order.name], "nil_last": True}
    if type(order) is Builtin and order.call is compare_reversed:
        return {"comparator": compare_reversed}
    if not isinstance(order, Function):
        hint = "the comparator comes before the collection; `>` gives descending order"
        raise mismatch("a function as the comparator", order, hint)
    return {"comparator": comparator(order)}


@builtin("#compare-reversed", "x y -> int", hidden=True)
def compare_reversed(x: Any, y: Any) -> int:
    """What the optimiser makes of `#(compare %2 %1)`."""
    return compare(y, x)


def _sorted(values: list[Any], keys: list[Any], ordering: dict[str, Any]) -> list[Any]:
    if ordering.get("descending"):
        warn_if_ranked_as_text(max, keys)
    if ordering.get("comparator") is compare_reversed:
        result = sort_by_keys(values[::-1], keys[::-1])[::-1]  # which keeps equal items in their order
    else:
        result = sort_by_keys(values, keys, **ordering)
    if "comparator" in ordering and NoneType in set(map(type, paced(keys))):
        key_of = dict(zip(map(id, paced(values, ENTRY)), keys))
        first, last = key_of[id(result[0])], key_of[id(result[-1])]
        if first is None and type(adopt(last)) in NUMBERS:
            message = "this comparator put nil first, since `compare` ranks it above every number"
            warn("nil_is_greatest", message, "sort with `>`, which puts nil last")
    return result


@builtin("sort", "coll:seq(a) -> vec(a)", "comparator:nil|fn(a,a)->b coll:seq(a) -> vec(a)")
def sort(*arguments: Any) -> Any:
    """The items in ascending order, or in that of a comparator such as `>`. Equal ones keep their order.
    With `<` or `>`, nil comes last."""
    if len(arguments) == 1:
        return sort_by_keys(values := items(arguments[0]), values)
    ordering, values = _ordering(arguments[0]), items(arguments[1])
    return _sorted(values, values, ordering)


@builtin("sort-by", f"{KEY} coll:seq(a) -> vec(a)", f"{KEY} comparator:nil|kw|fn coll:seq(a) -> vec(a)")
def sort_by(key: Any, *arguments: Any) -> Any:
    """As `sort`, by the result of key: a function, or a field's name or path. `:desc` stands for `>`."""
    order = arguments[0] if len(arguments) == 2 else None
    if type(order) is Keyword and order in ("asc", "desc"):
        ordering: dict[str, Any] = {"descending": order == "desc", "nil_last": True}
    else:
        ordering = _ordering(order)
    values = items(arguments[-1])
    return _sorted(values, keys_of(key, values), ordering)


@builtin("reverse", "coll:seq(a) -> vec(a)")
def reverse(coll: Any) -> Any:
    """The items from last to first."""
    warn_if_nil_is_last("reverse", values := items(coll))
    spend(len(values) * SLOT)
    return values[::-1]


@builtin("rseq", "coll:seq(a) -> vec(a)?")
def rseq(coll: Any) -> Any:
    """The items from last to first, or nil if there are none."""
    return reverse(coll) or None
