"""Maps, and sorted maps and sets."""

from collections.abc import Callable, Sequence
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, SMALL, collect, paced, paced_if_many, spend
from ptc_runtime.builtins.collections import hash_map, hash_set, pairs, pour, shape
from ptc_runtime.builtins.sorting import as_comparator
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, Keyword, Set, Stream, access, change, is_nil, truthy
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.calling import callee
from ptc_runtime.values.change import prefers_versions
from ptc_runtime.values.coerce import as_map, each, items, mismatch
from ptc_runtime.values.keys import OWN_KEYS, from_key, key_in, to_key, to_keys
from ptc_runtime.values.order import compare, sorted_keys
from ptc_runtime.values.ordered import Sorted

_Combine = Callable[[Any, Any], Any] | None


def _keys_in_order(m: Any) -> tuple[dict[Any, Any], list[Any]]:
    """A native map, and its encoded keys as they are walked."""
    mapping = adopt(m) if type(m) is dict else as_map(m)
    return mapping, list(mapping) if type(m) is Sorted else sorted_keys(mapping)


def _entry(entry: Any) -> list[Any]:
    if type(pair := adopt(entry)) is not list or len(pair) != 2:
        raise mismatch("a [key value] entry", entry)
    return pair


def _of_entries(part: Callable[[Any], Any], entries: Any) -> Any:
    if not is_nil(entries) and shape(entries) not in (list, Set, Stream):
        raise mismatch("a map", entries)
    return collect(map(part, each(entries, SLOT))) or None


@builtin("keys .keySet", "m:map(k,v)|vec(vec(k))|set(vec(k))|nil -> vec(k)?")
def keys(m: Any) -> Any:
    """The keys of a map or of a sequence of entries, or nil if there are none."""
    if type(m) is not dict and shape(m := as_record(m)) is not dict:
        return _of_entries(key, m)
    _, encoded = _keys_in_order(m)
    if OWN_KEYS.issuperset(map(type, encoded)):
        return encoded or None
    return collect(map(from_key, paced(encoded, ITEM)))


@builtin("vals .values", "m:map(k,v)|vec(vec(v))|set(vec(v))|nil -> vec(v)?")
def vals(m: Any) -> Any:
    """The values of a map or of a sequence of entries, or nil if there are none."""
    if type(m) is not dict and shape(m := as_record(m)) is not dict:
        return _of_entries(val, m)
    mapping, encoded = _keys_in_order(m)
    return list(map(mapping.__getitem__, paced_if_many(encoded))) or None


@builtin("key .getKey", "entry:vec(a) -> a")
def key(entry: Any) -> Any:
    """The key of a [key value] entry."""
    return _entry(entry)[0]


@builtin("val", "entry:vec(a) -> a")
def val(entry: Any) -> Any:
    """The value of a [key value] entry."""
    return _entry(entry)[1]


@builtin("entries .entrySet", "m:map(k,v)? -> vec(vec(k|v))")
def entries(m: Any) -> Any:
    """The [key value] entries of a map."""
    return items(m if type(m) is Sorted and shape(m) is dict else as_map(m))


def _associative(coll: Any) -> Any:
    if type(coll) is not dict and not is_nil(coll) and shape(coll) not in (dict, list):
        raise mismatch("a map or a vector", coll)
    return coll


@builtin("find", "coll:map|vec? key -> vec?")
def find(coll: Any, key: Any) -> Any:
    """The [key value] entry at a key of a map or an index of a vector, or nil."""
    value = access.get(_associative(coll), key, MISSING)
    return None if value is MISSING else [key, value]


@builtin(".containsKey", "m:map? key -> bool")
def contains_key(m: Any, key: Any) -> bool:
    """Whether a map has this key."""
    return get_or_default(m, key, MISSING) is not MISSING


@builtin(".getOrDefault", "m:map? key default -> any")
def get_or_default(m: Any, key: Any, default: Any) -> Any:
    """As `get` on a map."""
    return access.get(m if shape(m) is dict else as_map(m), key, default)


@builtin("select-keys", "m:map(k,v)|vec(v)|nil keys:seq(a) -> map(a,v)")
def select_keys(m: Any, keys: Any) -> Any:
    """A map of those of these keys that m has, spelt as they are here."""
    m = adopt(m) if type(m) is dict else _associative(m)
    selected = {}
    for key in paced_if_many(items(keys), ENTRY):
        if type(m) is dict and type(key) in OWN_KEYS and key in m:
            selected[key] = m[key]
        elif (value := access.get(m, key, MISSING)) is not MISSING:
            selected[to_key(key)] = value
    return selected


@builtin("merge", "-> nil", "m:a -> a", "m:map? other:map|vec? &more:map|vec? -> map?")
def merge(m: Any = None, *others: Any) -> Any:
    """The entries of all the maps. Of a repeated key, the last value wins. Nil if all are nil."""
    return _merge(m, others, None)


@builtin("merge-with", "f:fn -> nil", "f:fn m:a -> a", "f:fn m:map? other:map|vec? &more:map|vec? -> map?")
def merge_with(f: Any, m: Any = None, *others: Any) -> Any:
    """Like `merge`, but a repeated key gets `(f earlier later)`."""
    return _merge(m, others, callee(f, 2))


def _merge(target: Any, others: Sequence[Any], combine: _Combine) -> Any:
    if type(target) is not dict:
        target = as_record(target)
    elif len(others) == 1 and type(other := others[0]) is dict and len(target) + len(other) <= SMALL:
        return _put_all(adopt(target).copy(), adopt(other), combine)
    if not others:
        return target
    if type(target) is Sorted and shape(target) is dict:
        return _merge_sorted(target, others, combine)
    if type(target) is not dict and not is_nil(target) and shape(target) is not dict:
        raise mismatch("a map", target)
    sources, incoming = [], 0
    for other in paced_if_many(others):
        if type(other) is dict or not is_nil(other):
            sources.append(source := adopt(other) if type(other) is dict else _source(other))
            incoming += len(source)
    if not sources:
        return target
    if (size := access.size(target)) > SMALL:
        if prefers_versions(size, incoming):
            return _merge_versions(change.changeable(target), sources, combine)
        spend(size * ENTRY)
    merged = as_map(target).copy()
    for source in paced_if_many(sources, ENTRY):
        _put_all(merged, source, combine)
    return merged


def _put_all(merged: dict[Any, Any], source: dict[Any, Any], combine: _Combine) -> Any:
    for key, value in source.items() if len(source) <= SMALL else paced(source.items(), ENTRY):
        if type(key) is Keyword and "-" in key:
            key = key_in(merged, key)
        merged[key] = value if combine is None or key not in merged else combine(merged[key], value)
    return merged


def _merge_sorted(merged: Any, others: Sequence[Any], combine: _Combine) -> Any:
    for other in paced_if_many(others):
        for key, value in each(None if is_nil(other) else _source(other), 2 * ENTRY):
            if combine is not None and (earlier := access.get(merged, key, MISSING)) is not MISSING:
                value = combine(earlier, value)
            merged = change.assoc(merged, key, value)
    return merged


def _source(other: Any) -> dict[Any, Any]:
    if type(other := adopt(as_record(other))) is dict:
        return other
    if type(other) is list and len(other) == 2:
        return {to_key(other[0]): other[1]}
    hint = "to merge a sequence of maps, use `(apply merge maps)`" if type(other) is list else None
    raise mismatch("a map", other, hint)


def _merge_versions(merged: Any, sources: list[Any], combine: _Combine) -> Any:
    for source in paced_if_many(sources):
        for key, value in paced_if_many(source.items(), 2 * ENTRY):
            if type(key) is Keyword:
                key = key_in(merged, key)
            if combine is not None and (earlier := merged.get(key, MISSING)) is not MISSING:
                value = combine(earlier, value)
            merged = merged.put(key, value)
    return merged


@builtin("update-vals", "m:map(k,v)? f:fn(v)->w -> map(k,w)")
def update_vals(m: Any, f: Any) -> Any:
    """A map with each value replaced by `(f value)`."""
    mapping, encoded = _keys_in_order(m)
    call, updated = callee(f, 1), {}
    for key in paced(encoded, ENTRY):
        updated[key] = call(mapping[key])
    return updated


@builtin("update-keys", "m:map(k,v)? f:fn(k)->j -> map(j,v)")
def update_keys(m: Any, f: Any) -> Any:
    """A map with each key replaced by `(f key)`. Of keys that become one, the last wins."""
    mapping, encoded = _keys_in_order(m)
    call, updated = callee(f, 1), {}
    for key in paced(encoded, ENTRY):
        new = call(key if type(key) in OWN_KEYS else from_key(key))
        updated[new if type(new) in OWN_KEYS else to_key(new)] = mapping[key]
    return updated


@builtin("zipmap", "keys:seq(k) vals:seq(v) -> map(k,v)")
def zipmap(keys: Any, vals: Any) -> Any:
    """A map of each key to the value at the same position, as far as both go."""
    encoded = to_keys(keys, ENTRY) if type(keys) is list else map(to_key, each(keys, ENTRY))
    zipped: dict[Any, Any] = {}
    zipped.update(zip(encoded, each(vals)))
    return zipped


@builtin("sorted-map", "&keyvals -> map")
def sorted_map(*keyvals: Any) -> Any:
    """A map of alternating keys and values that keeps its key order when it leaves the program."""
    return Sorted(hash_map(*keyvals))


@builtin("sorted-map-by", "comparator:fn &keyvals -> map")
def sorted_map_by(order: Any, *keyvals: Any) -> Any:
    """Like `sorted-map`, in the order of a comparator. Keys that it ranks alike are one key."""
    return pour(Sorted({}, as_comparator(order)), collect(map(list, pairs(keyvals))))


@builtin("sorted-set", "&xs:a -> set(a)")
def sorted_set(*xs: Any) -> Any:
    """A sorted set of the arguments."""
    return Sorted(hash_set(*xs))


@builtin("sorted-set-by", "comparator:fn &xs:a -> set(a)")
def sorted_set_by(order: Any, *xs: Any) -> Any:
    """Like `sorted-set`, in the order of a comparator. Of members that it ranks alike, the first stays."""
    return pour(Sorted(Set(), as_comparator(order)), list(xs))


_BOUNDED = (
    "coll:map|set test:fn key -> vec?",
    "coll:map|set start-test:fn start-key end-test:fn end-key -> vec?",
)


@builtin("subseq", *_BOUNDED)
def subseq(coll: Any, *bounds: Any) -> Any:
    """The entries or members whose keys pass tests such as `>= 10`, in order, or nil if none does."""
    if (kind := shape(coll)) not in (dict, Set):
        raise mismatch("a sorted map or set", coll)
    order = (coll.comparator if type(coll) is Sorted else None) or compare
    within = items(coll)
    for test, bound in zip(bounds[::2], bounds[1::2]):
        passes = callee(test, 2)
        within = [
            x for x in paced(within, SLOT) if truthy(passes(order(x[0] if kind is dict else x, bound), 0))
        ]
    return within or None


@builtin("rsubseq", *_BOUNDED)
def rsubseq(coll: Any, *bounds: Any) -> Any:
    """`subseq` in reverse order."""
    within = subseq(coll, *bounds)
    return within and within[::-1]
