"""Sets and relations: clojure.set."""

from collections.abc import Callable
from itertools import filterfalse
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, collect, paced, paced_if_many, spend
from ptc_runtime.builtins.collections import pour, shape
from ptc_runtime.builtins.maps import entries, keys, merge, select_keys
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, Keyword, Set, Stream, access, change, is_nil, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.change import prefers_versions
from ptc_runtime.values.coerce import as_map, each, items, mismatch
from ptc_runtime.values.keys import key_in, to_key, to_keys
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.versions import MapVersion

_ROW = 8 * ENTRY


def _members(coll: Any) -> Any:
    """A `Set` or a version of one, which must not be changed. A vector and nil pass for sets."""
    if type(coll) is Set or (type(coll) is MapVersion and coll.is_set):
        return coll
    if type(coll) is Sorted:
        return _members(coll.contents)
    kind = shape(coll)
    if kind is Set:
        return adopt(coll)
    if kind is list or kind is Stream or is_nil(coll):
        return Set(to_keys(items(coll), ENTRY))
    raise mismatch("a set", coll)


def _like(model: Any, members: Any) -> Any:
    if type(model) is not Sorted:
        return members
    if model.comparator is None:
        return model.holding(members)
    if model.is_set:  # of members that rank alike, the model's own stays
        members = [*items(intersection(model.contents, members)), *items(members)]
    return pour(model.holding(shape(model)()), members)


def _respellings(few: Set, many: Any) -> dict[Any, Any]:
    """Those of `few` that `many` has in the other spelling, `:user-id` for `user_id` or the reverse."""
    found: dict[Any, Any] = {}
    for member in paced_if_many(few):
        if type(member) is Keyword and "-" in member:
            if (theirs := key_in(many, member)) is not member:
                found[member] = theirs
        elif (type(member) is str or type(member) is Keyword) and "_" in member and member not in many:
            theirs = member.replace("_", "-")
            if theirs in many and any(
                type(key) is Keyword and key == theirs for key in paced_if_many(adopt(many))
            ):
                found[member] = theirs
    return found


def _only_in(few: Set, many: Any) -> Set:
    remaining = Set(filterfalse(many.__contains__, paced_if_many(few, ENTRY)))
    if remaining:
        remaining.difference_update(_respellings(remaining, many))
    return remaining


def _in_both(few: Set, many: Any) -> Set:
    shared = Set(filter(many.__contains__, paced_if_many(few, ENTRY)))
    if len(shared) < len(few):
        shared.update(_respellings(few, many))
    return shared


def _copy(members: Any) -> Set:
    spend(access.size(members) * ENTRY)
    return Set(adopt(members))


def _by_size(sets: tuple[Any, ...]) -> list[Any]:
    return sorted(collect(map(_members, paced_if_many(sets, ENTRY))), key=access.size)


@builtin("union clojure.set/union", "&sets:set(a)|vec(a)|nil -> set(a)?")
def union(*sets: Any) -> Any:
    """The members of any of the sets. Nil if all are nil."""
    if not sets or (is_nil(sets[0]) and all(is_nil(coll) for coll in sets)):
        return None if sets else Set()
    *smaller, united = _by_size(sets[::-1])
    if prefers_versions(access.size(united), sum(map(access.size, paced_if_many(smaller)))):
        united = change.changeable(united)
        for members in paced_if_many(smaller[::-1]):
            for member in paced_if_many(_only_in(adopt(members), united), 2 * ENTRY):
                united = united.put(member, None)
    else:
        united = _copy(united)
        for members in paced_if_many(smaller[::-1]):
            united |= _only_in(adopt(members), united)
    return _like(sets[0], united)


@builtin("intersection clojure.set/intersection", "s:set(a)|vec(a)|nil &sets:set(a)|vec(a)|nil -> set(a)?")
def intersection(*sets: Any) -> Any:
    """The members that all the sets have. Nil if any is nil."""
    if len(sets) == 2 and type(a := sets[0]) is type(b := sets[1]) is Set:
        return _in_both(a, b) if len(a) <= len(b) else _in_both(b, a)
    shared, *larger = _by_size(sets)
    if any(is_nil(coll) for coll in sets):
        return None
    for members in paced_if_many(larger):
        shared = _in_both(adopt(shared), members)
    return _like(sets[0], shared)


@builtin("difference clojure.set/difference", "s:set(a)|vec(a)|nil &sets:set|vec? -> set(a)?")
def difference(s: Any, *sets: Any) -> Any:
    """The members of the first set that none of the others has. Nil if the first is nil."""
    remaining = _members(s)
    for unwanted in map(_members, paced_if_many(sets)):
        remaining = _without(remaining, unwanted)
    return None if is_nil(s) else _like(s, remaining)


def _without(members: Any, unwanted: Any) -> Any:
    if access.size(members) <= access.size(unwanted):
        return _only_in(adopt(members), unwanted)
    unwanted = adopt(unwanted)
    doomed = Set(filter(members.__contains__, paced_if_many(unwanted, ENTRY)))
    doomed.update(_respellings(unwanted, members).values())
    if prefers_versions(access.size(members), len(doomed)):
        members = change.changeable(members)
        for member in paced_if_many(doomed, 2 * ENTRY):
            members = members.put(member, MISSING)
        return members
    remaining = _copy(members)
    remaining.difference_update(paced_if_many(doomed))
    return remaining


@builtin("clojure.set/subset?", "s:set|vec? other:set|vec? -> bool")
def is_subset(s: Any, other: Any) -> bool:
    """Whether the second set has every member of the first."""
    few, many = _members(s), _members(other)
    return access.size(few) <= access.size(many) and not _only_in(adopt(few), many)


@builtin("clojure.set/superset?", "s:set|vec? other:set|vec? -> bool")
def is_superset(s: Any, other: Any) -> bool:
    """Whether the first set has every member of the second."""
    return is_subset(other, s)


@builtin("clojure.set/select", "pred:fn(a)->b s:set(a)|vec(a)|nil -> set(a)?")
def select(pred: Any, s: Any) -> Any:
    """The members for which pred is truthy."""
    test, kept = callee(pred, 1), Set()
    for member in each(_like(s, _members(s)), ENTRY):
        if truthy(test(member)):
            kept.add(to_key(member))
    return None if is_nil(s) else _like(s, kept)


@builtin("clojure.set/map-invert", "m:map(k,v)? -> map(v,k)")
def map_invert(m: Any) -> Any:
    """A map from each value to its key. Of a repeated value, the last key wins."""
    inverted = {}
    for key, value in paced(entries(m), ENTRY):
        inverted[to_key(value)] = key
    return inverted


@builtin("clojure.set/rename-keys", "m:map? renames:map? -> map?")
def rename_keys(m: Any, renames: Any) -> Any:
    """A map whose keys are changed as `renames`, a map from old to new, says."""
    return _renamed(m, entries(renames))


def _renamed(m: Any, renames: list[Any]) -> Any:
    original = as_map(m)
    spend(len(original) * ENTRY)
    renamed, moved = original.copy(), []
    for old, new in paced_if_many(renames, ENTRY):
        if (key := key_in(original, old)) in original:
            renamed.pop(key, None)
            moved.append((new, original[key]))
    for new, value in paced_if_many(moved):
        renamed[key_in(renamed, new)] = value
    return None if is_nil(m) else _like(m, renamed)


def _relation(reshape: Callable[[Any], Any], rows: Any) -> Set:
    relation = Set()
    for row in each(rows, _ROW):
        relation.add(to_key(reshape(row)))
    return relation


@builtin("clojure.set/project", "rows:seq(a) keys:seq(b) -> set(map)")
def project(rows: Any, keys: Any) -> Any:
    """The set of the maps with only these keys."""
    kept = items(keys)
    return _relation(lambda row: select_keys(row, kept), rows)


@builtin("clojure.set/rename", "rows:seq(a) renames:map? -> set(map?)")
def rename(rows: Any, renames: Any) -> Any:
    """The set of the maps after `rename-keys`."""
    pairs = entries(renames)
    return _relation(lambda row: _renamed(row, pairs), rows)


def _grouped(rows: Any, columns: list[Any]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for row in each(rows, _ROW):
        groups.setdefault(to_key(select_keys(row, columns)), []).append(row)
    return groups


@builtin("clojure.set/index", "rows:seq(a) keys:seq(b) -> map(map,set(a))")
def index(rows: Any, keys: Any) -> Any:
    """A map from each combination of values at these keys, as a map, to the set of the rows with it."""
    indexed = {}
    for key, group in paced(_grouped(rows, items(keys)).items(), 3 * ENTRY):
        indexed[key] = Set(to_keys(group, _ROW))
    return indexed


@builtin(
    "clojure.set/join", "xs:seq(a) ys:seq(b) -> set(map?)", "xs:seq(a) ys:seq(b) keymap:map? -> set(map?)"
)
def join(xs: Any, ys: Any, keymap: Any = MISSING) -> Any:
    """The set of the merged pairs of maps that agree on their common keys, or on those in `keymap`."""
    left, right = items(xs), items(ys)
    if keymap is not MISSING:
        pairs = entries(keymap)
    elif left and right:
        common = (
            key for key in each(keys(left[0]), ITEM) if access.get(right[0], key, MISSING) is not MISSING
        )
        pairs = [[key, key] for key in common]
    else:
        pairs = []
    if len(left) > len(right):  # as in Clojure, the larger side's values win where both have a key
        left, right, pairs = right, left, [pair[::-1] for pair in paced(pairs, 2 * ITEM)]
    groups = _grouped(left, [ours for ours, _ in paced(pairs, SLOT)])
    joined = Set()
    for row in paced(right, _ROW):
        wanted = {}
        for ours, theirs in paced(pairs):
            if (value := access.get(row, theirs, MISSING)) is not MISSING:
                wanted[to_key(ours)] = value
        for match in paced(groups.get(to_key(wanted), []), _ROW):
            joined.add(to_key(merge(match, row)))
    return joined
