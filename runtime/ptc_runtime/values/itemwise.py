"""Applying a Lisp function to each of many items, with no detour for the usual one: a keyword."""

from collections.abc import Callable, Iterable
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SMALL, collect, paced, paced_if_many
from ptc_runtime.values import Function, Keyword
from ptc_runtime.values.access import get
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee

KEY: Final = "key:str|vec|fn(a)->b"
"""The parameter that `as_key_function` takes, as a builtin's record declares it."""


def mapper(f: Any) -> Callable[[Iterable[Any]], Iterable[Any]]:
    """What gives the result of `f` for each item of a batch, on demand."""
    if type(f) is not Keyword:
        call = callee(f, 1)
        return lambda batch: map(call, batch)
    name = str.__str__(f)
    return lambda batch: (row[name] if type(row) is dict and name in row else get(row, f) for row in batch)


def keys_of(key: Any, values: list[Any]) -> list[Any]:
    """The result of a `KEY` for each of `values`."""
    if type(key) is not Keyword:
        return collect(mapper(as_key_function(key))(paced(values, ITEM)))
    name, rows = str.__str__(key), paced_if_many(values, ITEM)
    return [row[name] if type(row) is dict and name in row else get(row, key) for row in rows]


def as_key_function(key: Any) -> Any:
    """The function that `sort-by` and its kin mean by `key`, which may also be a field's name or a path."""
    key = adopt(key)
    if type(key) is str:
        return Keyword(key)
    if type(key) is list and key and all(type(adopt(step)) in (Keyword, str) for step in paced(key)):
        return Function(_follower(key), 0b10, "path")
    return key


def _follower(path: list[Any]) -> Callable[[Any], Any]:
    at_index = callee(path, 1)

    def follow(item: Any) -> Any:
        # An integer has no fields, and `(sort-by names (range n))` is Clojure for sorting indexes.
        if type(item) is int:
            return at_index(item)
        for step in path if len(path) <= SMALL else paced(path):
            item = get(item, step)
        return item

    return follow
