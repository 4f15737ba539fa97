"""Building, reading and changing any collection."""

from itertools import repeat
from typing import Any

from ptc_runtime.budget.meter import ENTRY, SLOT, SMALL, paced, paced_if_many, spend
from ptc_runtime.errors import Fault, warn
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values import MISSING, NATIVE, Keyword, Set, Stream, access, change, is_nil
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_count, as_index, each, items, mismatch
from ptc_runtime.values.keys import OWN_KEYS, key_in, to_key
from ptc_runtime.values.lazy_seqs import Link
from ptc_runtime.values.order import equal, warn_if_nil_is_last
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.queues import Queue
from ptc_runtime.values.versions import MapVersion, VectorVersion

_USUAL_KEYS = frozenset({Keyword, str, int})
_SPELT_ONE_WAY = OWN_KEYS - {Keyword}
"""The keys that `key_in` leaves as they are."""

constant("clojure.lang.PersistentQueue/EMPTY PersistentQueue/EMPTY", Queue([]), "The empty queue.")


def shape(collection: Any) -> type:
    """The native type that a value has or stands for, found without building it."""
    kind = type(collection)
    if kind in NATIVE:
        return kind
    if kind is VectorVersion or kind is Queue:
        return list
    if kind is MapVersion:
        return Set if collection.is_set else dict
    return shape(collection.contents) if kind is Sorted else type(adopt(collection))


def pairs(keyvals: tuple[Any, ...]) -> Any:
    if len(keyvals) % 2:
        raise Fault("arity_error", "expected a value for each key, but the last key has none")
    return zip(keyvals[::2] if len(keyvals) <= SMALL else paced(keyvals[::2], ENTRY), keyvals[1::2])


@builtin("vector list", "&xs:a -> vec(a)")
def vector(*xs: Any) -> Any:
    """A vector of the arguments."""
    return list(xs)


@builtin("hash-map array-map", "&keyvals -> map")
def hash_map(*keyvals: Any) -> Any:
    """A map of alternating keys and values. Of a repeated key, the last value wins."""
    if len(keyvals) == 2:
        return {to_key(keyvals[0]): keyvals[1]}
    mapping = {}
    for key, value in pairs(keyvals):
        mapping[key if type(key) in OWN_KEYS else to_key(key)] = value
    return mapping


@builtin("hash-set", "&xs:a -> set(a)")
def hash_set(*xs: Any) -> Any:
    """A set of the arguments."""
    return Set(map(to_key, paced(list(xs), ENTRY)))


@builtin("count", "coll:seq(a) -> int")
def count(coll: Any) -> int:
    """The number of items, or of characters in a string. Nil has none."""
    return access.size(coll)


@builtin("empty?", "coll:seq(a) -> bool")
def is_empty(coll: Any) -> bool:
    """Whether coll is nil or has no items."""
    return access.is_empty(coll)


@builtin("seq", "coll:seq(a) -> vec(a)?")
def seq(coll: Any) -> Any:
    """The items as a vector, or nil if there are none."""
    if type(coll) is list:
        return coll or None
    if access.is_empty(coll):
        return None
    coll = coll.contents if type(coll) is Queue else coll
    return coll if type(coll) is VectorVersion or type(coll) is Stream else items(coll)


@builtin("first", "coll:seq(a) -> a?")
def first(coll: Any) -> Any:
    """The first item, or nil."""
    return access.item_at(coll, 0)


@builtin("second", "coll:seq(a) -> a?")
def second(coll: Any) -> Any:
    """The second item, or nil."""
    return access.item_at(coll, 1)


@builtin("nth", "coll:seq(a) index:num -> a?", "coll:seq(a) index:num default:b -> a|b")
def nth(coll: Any, index: Any, default: Any = None) -> Any:
    """The item at an index from 0, or the default if there is none."""
    return access.item_at(coll, as_index(index), default)


@builtin("last", "coll:seq(a) -> a?")
def last(coll: Any) -> Any:
    """The last item, or nil."""
    warn_if_nil_is_last("last", coll)
    if type(coll) is list:
        return coll[-1] if coll else None
    sequence = coll if type(coll) is VectorVersion else items(coll)
    return access.item_at(sequence, access.size(sequence) - 1)


@builtin("rest", "coll:seq(a) -> vec(a)")
def rest(coll: Any) -> Any:
    """All items but the first."""
    return access.after(coll, 1)


@builtin("next", "coll:seq(a) -> vec(a)?")
def next_(coll: Any) -> Any:
    """All items but the first, or nil if that leaves none."""
    return seq(access.after(coll, 1))


@builtin("nthrest", "coll:seq(a) n:num -> vec(a)")
def nthrest(coll: Any, n: Any) -> Any:
    """All items but the first n."""
    return access.after(coll, as_count(n))


@builtin("nthnext", "coll:seq(a) n:num -> vec(a)?")
def nthnext(coll: Any, n: Any) -> Any:
    """All items but the first n, or nil if that leaves none."""
    return seq(nthrest(coll, n))


@builtin("peek", "coll:vec(a)? -> a?")
def peek(coll: Any) -> Any:
    """The last item of a vector, the first of a queue, or nil."""
    return first(coll) if type(coll) is Queue else last(_stack(coll))


@builtin("pop", "coll:vec(a)? -> vec(a)?")
def pop(coll: Any) -> Any:
    """A vector without its last item, or nil if it is empty. A queue without its first."""
    if type(coll) is Queue:
        return Queue(rest(coll.contents))
    if access.is_empty(_stack(coll)):
        return None
    stack = change.changeable(coll)
    return stack[:-1] if type(stack) is list else stack.window(0, stack.size - 1)


def _stack(coll: Any) -> Any:
    if not is_nil(coll) and shape(coll) not in (list, Stream):
        raise mismatch("a vector", coll)
    return coll


@builtin("cons", "x:a coll:seq(b) -> vec(a|b)")
def cons(x: Any, coll: Any) -> Any:
    """The items of coll with x in front."""
    if type(coll) is Stream:
        return Stream(Link(x, coll))
    sequence = change.changeable(coll if type(coll) is VectorVersion else items(coll))
    return [x, *sequence] if type(sequence) is list else sequence.put(-1, x)


@builtin("conj", "-> vec(never)", "coll:a -> a", "coll:vec|set|map? x &xs -> vec|set|map")
def conj(coll: Any = MISSING, *xs: Any) -> Any:
    """Adds items: to the end of a vector, the front of an endless sequence, to a set,
    or to a map as [key value] pairs."""
    if type(coll) is list and len(coll) + len(xs) <= SMALL:
        return [*coll, *xs] if xs else coll
    if coll is MISSING:
        return []
    for x in xs if len(xs) <= SMALL else paced(xs, ENTRY):
        coll = change.conj(coll, x)
    return coll


@builtin("get", "coll key -> any", "coll key default -> any")
def get(coll: Any, key: Any, default: Any = None) -> Any:
    """The value at a key or index, or the default if there is none."""
    if type(coll) is list and type(key) is int and 0 <= key < len(coll):
        return coll[key]
    return access.get(coll, key, default)


@builtin("get-in", "coll path:seq(a) -> any", "coll path:seq(a) default -> any")
def get_in(coll: Any, path: Any, default: Any = None) -> Any:
    """The value at the end of a path of keys, or the default if there is none."""
    for key in path if type(path) is list and len(path) <= 8 else each(path):
        if type(coll) is dict and type(key) in _USUAL_KEYS and key in coll:
            coll = coll[key]
        elif (coll := access.get(coll, key, MISSING)) is MISSING:
            return default
    return coll


@builtin("contains?", "coll:map|set|vec? key -> bool")
def contains(coll: Any, key: Any) -> bool:
    """Whether a map has this key, or a set or a vector has this item."""
    if type(key) is Keyword:
        coll = as_record(coll)
    kind = shape(coll)
    if kind is dict or kind is Set:
        return access.get(coll, key, MISSING) is not MISSING
    if kind is list or kind is Stream or is_nil(coll):
        found = has_item(coll, key)
        if kind is list and type(key) is int and found != (0 <= key < access.size(coll)):
            message = "`contains?` looked for an item of this vector, where Clojure looks for an index"
            warn("index_or_item", message, "for an item, use a set; for an index, `(< -1 i (count v))`")
        return found
    raise mismatch("a map, a set or a vector", coll, "for text, use `includes?`" if kind is str else None)


def has_item(sequence: Any, wanted: Any) -> bool:
    return any(map(equal, each(sequence), repeat(wanted)))


@builtin("assoc", "coll:map|vec? key value &keyvals -> map|vec")
def assoc(coll: Any, key: Any, value: Any, *keyvals: Any) -> Any:
    """A map or a vector with these keys set to these values."""
    coll = change.assoc(coll, key, value)
    for key, value in pairs(keyvals) if keyvals else ():
        coll = change.assoc(coll, key, value)
    return coll


@builtin("update", "coll:map|vec? key f:fn &args -> map|vec")
def update(coll: Any, key: Any, f: Any, *args: Any) -> Any:
    """Sets a key to `(f old-value args...)`."""
    return change.assoc(coll, key, callee(f, 1 + len(args))(access.get(coll, key), *args))


@builtin("assoc-in", "coll:map|vec? path:seq(a) value -> map|vec")
def assoc_in(coll: Any, path: Any, value: Any) -> Any:
    """Sets the value at the end of a path of keys, making maps on the way where there are none."""
    return _replace_in(coll, path, lambda _: value)


@builtin("update-in", "coll:map|vec? path:seq(a) f:fn &args -> map|vec")
def update_in(coll: Any, path: Any, f: Any, *args: Any) -> Any:
    """Sets the value at the end of a path of keys to `(f old-value args...)`."""
    return _replace_in(coll, path, lambda old: callee(f, 1 + len(args))(old, *args))


def _replace_in(coll: Any, path: Any, replace: Any) -> Any:
    levels = []
    for key in paced(items(path) or [None], ENTRY):
        levels.append((coll, key))
        coll = access.get(coll, key)
    value = replace(coll)
    for parent, key in paced(levels[::-1], 3 * ENTRY):
        value = change.assoc(parent, key, value)
    return value


@builtin("dissoc", "m:map(k,v)? &keys -> map(k,v)?")
def dissoc(m: Any, *keys: Any) -> Any:
    """A map without these keys."""
    if type(m) is dict and len(m) + len(keys) < SMALL:
        remaining = adopt(m).copy()
        for key in keys:
            if type(key) not in _USUAL_KEYS or remaining.pop(key, MISSING) is MISSING:
                remaining.pop(key_in(remaining, key), None)
        return remaining
    return _remove(as_record(m), dict, "a map", keys)


@builtin("disj", "s:set(a)? &xs -> set(a)?")
def disj(s: Any, *xs: Any) -> Any:
    """A set without these members."""
    return _remove(s, Set, "a set", xs)


def _remove(coll: Any, kind: type, expected: str, keys: tuple[Any, ...]) -> Any:
    if is_nil(coll):
        return None
    if shape(coll) is not kind:
        raise mismatch(expected, coll)
    for key in keys if len(keys) <= SMALL else paced(keys):
        coll = change.without(coll, key)
    return coll


def pour(to: Any, source: Any) -> Any:
    """`to` with each item of `source` added by `conj`."""
    new = items(source)
    if not new:
        return to
    if type(to) is list and len(to) <= SMALL:
        spend((len(to) + len(new)) * SLOT)
        return to + new
    if type(to) is Queue:
        return Queue(pour(to.contents, new))
    if type(to) is Sorted and to.comparator is None:
        return to.holding(pour(to.contents, new))
    if not is_nil(to) and shape(to) not in (list, dict, Set, Stream):
        raise mismatch("a collection", to)
    if type(to) in (Sorted, Stream) or change.prefers_versions(access.size(to), len(new)):
        for item in paced(new, ENTRY):
            to = change.conj(to, item)
        return to
    kind = shape(to)
    if kind is not dict and kind is not Set:
        spend((access.size(to) + len(new)) * SLOT)
        return items(to) + new
    poured: Any = Set(adopt(to)) if kind is Set else adopt(to).copy()
    if kind is Set and _SPELT_ONE_WAY.issuperset(map(type, paced_if_many(new, 0))):
        poured.update(paced(new, ENTRY))
        return poured
    for item in paced(new, ENTRY):
        if kind is dict and type(item) is list and len(item) == 2:
            key, value = item
            poured[key if type(key) in _SPELT_ONE_WAY else key_in(poured, key)] = value
        else:
            change.conj_in_place(poured, item)
    return poured
