"""Grouping items, and finding equal ones."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from types import NoneType
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, SLOT, SMALL, collect, paced, paced_if_many, spend
from ptc_runtime.builtins.collections import shape
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_index, items, mismatch
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.itemwise import KEY, as_key_function, mapper
from ptc_runtime.values.keys import OWN_KEYS, to_key, to_keys
from ptc_runtime.values.order import equal
from ptc_runtime.values.stages import Stage, staged

_EXACT_KEYS: Final = frozenset({str, int, float, BigDecimal, NoneType})


@builtin("group-by", f"{KEY} coll:seq(a) -> map(any,vec(a))")
def group_by(key: Any, coll: Any) -> Any:
    """A map from each result of key to the items that gave it, in their order."""
    values = items(coll)
    groups: dict[Any, list[Any]] = {}
    for item, label in zip(values, mapper(as_key_function(key))(paced(values, ENTRY))):
        if type(label) not in OWN_KEYS:
            label = to_key(label)
        if (group := groups.get(label)) is None:
            groups[label] = [item]
        else:
            group.append(item)
    return groups


@builtin("frequencies", "coll:seq(a) -> map(a,int)")
def frequencies(coll: Any) -> Any:
    """A map from each item to how often it occurs."""
    counts: Counter[Any] = Counter()
    counts.update(to_keys(items(coll), ENTRY))
    spend(len(counts) * ENTRY // 2)
    return dict(counts)


def is_first_sight(seen: set[Any], others: dict[Any, list[Any]], value: Any) -> bool:
    """Whether no equal value was given before. `seen` has those for which Python's equality is Lisp's."""
    if type(value) not in _EXACT_KEYS:
        value = adopt(value)
    parts = [*map(adopt, value)] if type(value) is list and len(value) < SMALL else None
    if type(value) in _EXACT_KEYS or (parts is not None and _EXACT_KEYS.issuperset(map(type, parts))):
        if any(part != part for part in parts) if parts else value != value:
            return True
        size = len(seen)
        seen.add(value if parts is None else tuple(parts))
        return len(seen) > size
    alike = others.setdefault(to_key(value), [])
    for other in alike:
        if equal(value, other):
            return False
    alike.append(value)
    return True


def _first_sights(key: Any = MISSING) -> Stage:
    """Keeps each item unless an earlier one was equal, or with `key`, gave an equal result."""
    call = None if key is MISSING else callee(key, 1)
    seen: set[Any] = set()
    others: dict[Any, list[Any]] = {}

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        for item in batch:
            value = item if call is None else call(item)
            if type(value) is str or type(value) is int:
                if value not in seen:
                    seen.add(value)
                    yield item
            elif is_first_sight(seen, others, value):
                yield item

    return Stage(feed)


@builtin("distinct", "-> fn", "coll:seq(a) -> vec(a)")
def distinct(coll: Any = MISSING) -> Any:
    """The items without those that equal an earlier one."""
    if coll is not MISSING and shape(coll) is dict:
        raise mismatch("a sequence", coll, "a map's entries are distinct already; did you mean its `vals`?")
    if type(coll) is list and {str, int}.issuperset(map(type, paced_if_many(coll, 0))):
        firsts: dict[Any, None] = {}
        firsts.update(zip(paced(coll, ENTRY), itertools.repeat(None)))
        return list(firsts)
    return staged(_first_sights, coll, weight=ENTRY)


@builtin("distinct-by", f"{KEY} -> fn", f"{KEY} coll:seq(a) -> vec(a)")
def distinct_by(key: Any, coll: Any = MISSING) -> Any:
    """The first item for each result of key."""
    return staged(lambda: _first_sights(as_key_function(key)), coll, weight=ENTRY)


@builtin("distinct?", "x &more -> bool")
def are_distinct(*xs: Any) -> bool:
    """Whether no two are equal."""
    return len(distinct(list(xs))) == len(xs)


def _changes() -> Stage:
    previous = MISSING

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal previous
        for item in batch:
            if previous is MISSING or not equal(item, previous):
                previous = item
                yield item

    return Stage(feed)


@builtin("dedupe", "-> fn", "coll:seq(a) -> vec(a)")
def dedupe(coll: Any = MISSING) -> Any:
    """The items without those that equal the one before."""
    return staged(_changes, coll)


@builtin("combinations", "coll:seq(a) n:num -> vec(vec(a))")
def combinations(coll: Any, n: Any) -> Any:
    """Every way to choose n of the items, each in their order."""
    values, size = items(coll), as_index(n)
    if not 0 <= size <= len(values):
        return []
    spend(len(values) * SLOT)
    return collect(map(list, paced(itertools.combinations(values, size), ENTRY + size * SLOT)))
