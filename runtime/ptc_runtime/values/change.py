"""Making a collection that differs from another by one item, at near-constant cost whatever its size."""

from typing import Any

from ptc_runtime.budget.meter import SMALL, paced
from ptc_runtime.errors import Fault
from ptc_runtime.values import MISSING, Set, Stream, is_nil
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.coerce import items, mismatch, whole_number
from ptc_runtime.values.keys import from_key, key_in
from ptc_runtime.values.lazy_seqs import Link
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import describe
from ptc_runtime.values.queues import Queue
from ptc_runtime.values.versions import MapVersion, VectorVersion

_AS_THEY_ARE = frozenset({MapVersion, VectorVersion, Sorted, Queue})

_COPIES_PER_PUT = 32


def prefers_versions(size: int, changes: int) -> bool:
    """Whether making `changes` versions of a collection is quicker than copying it once."""
    return size > SMALL + changes * _COPIES_PER_PUT


def changeable(collection: Any) -> Any:
    """A small native collection, to be copied, or a version of a large one."""
    if type(collection) in _AS_THEY_ARE:
        return collection
    collection = adopt(collection)
    kind = type(collection)
    if kind is Stream:
        collection, kind = items(collection), list
    if kind is list:
        return collection if len(collection) < SMALL else VectorVersion.of(collection)
    if kind is dict or kind is Set:
        return collection if len(collection) < SMALL else MapVersion.of(collection)
    return collection


def assoc(collection: Any, key: Any, value: Any) -> Any:
    if type(collection) is not dict and type(key) is not int:
        collection = as_record(collection)
    collection = changeable(collection)
    kind = type(collection)
    if kind is dict or collection is None:
        changed = collection.copy() if collection else {}
        changed[key_in(changed, key)] = value
        return changed
    if kind is MapVersion and not collection.is_set:
        return collection.put(key_in(collection, key), value)
    if kind is VectorVersion:
        return collection.put(_position(key, collection.size), value)
    if kind is list:
        return assoc_in_place(collection.copy(), key, value)
    if kind is Sorted:
        return collection.holding(assoc(collection.contents, collection.admit(key), value))
    raise mismatch("a map or a vector", collection)


def conj(collection: Any, item: Any) -> Any:
    if type(collection) is VectorVersion:
        return collection.put(collection.size, item)
    if type(collection) is Stream:  # it may have no end to add to
        return Stream(Link(item, collection))
    collection = changeable(collection)
    kind = type(collection)
    if kind is list or collection is None:
        return [*(collection or ()), item]
    if kind is VectorVersion:
        return conj(collection, item)
    if kind is Queue:
        return Queue(conj(collection.contents, item))
    if kind is Set:
        return conj_in_place(Set(collection), item)
    if kind is MapVersion and collection.is_set:
        return collection if (key := key_in(collection, item)) in collection else collection.put(key, None)
    if kind is Sorted and collection.is_set:
        return collection.holding(conj(collection.contents, collection.admit(item)))
    if kind is dict or kind is MapVersion or kind is Sorted:
        for key, value in _entries(item):
            collection = assoc(collection, key, value)
        return collection
    raise mismatch("a collection", collection)


def without(collection: Any, key: Any) -> Any:
    """A map without a key, or a set without a member. The caller has checked which it is."""
    collection = changeable(collection)
    kind = type(collection)
    if kind is Sorted:
        return collection.holding(without(collection.contents, collection.held(key)))
    if (key := key_in(collection, key)) not in collection:
        return collection
    if kind is MapVersion:
        return collection.put(key, MISSING)
    if kind is Set:
        return Set(collection - {key})
    changed = collection.copy()
    del changed[key]
    return changed


def is_respelling(new: Any, old: Any) -> bool:
    """Whether two keys that differ in Clojure are one here, so that setting `new` sets an existing `old`."""
    if not isinstance(new, str) or not isinstance(old, str):
        return False
    return type(new) is not type(old) if new == old else key_in((old,), new) == old


def assoc_in_place(collection: Any, key: Any, value: Any) -> Any:
    """For a native collection that nothing else holds."""
    if type(collection) is dict:
        collection[key_in(collection, key)] = value
    elif type(collection) is list:
        position = _position(key, len(collection))
        collection[position : position + 1] = [value]
    else:
        raise mismatch("a map or a vector", collection)
    return collection


def conj_in_place(collection: Any, item: Any) -> Any:
    """For a native collection that nothing else holds."""
    if type(collection) is list:
        collection.append(item)
    elif type(collection) is Set:
        collection.add(key_in(collection, item))
    else:
        for key, value in _entries(item):
            collection[key_in(collection, key)] = value
    return collection


def _entries(item: Any) -> Any:
    """What `conj` adds to a map: a pair, or all of another map."""
    item = adopt(item)
    if type(item) is list and len(item) == 2:
        return (item,)
    if type(item) is dict:
        return ((from_key(key), value) for key, value in paced(list(item.items()), 64))
    if is_nil(item):
        return ()
    raise mismatch("a [key value] pair or a map", item)


def _position(key: Any, size: int) -> int:
    if (index := whole_number(key)) is None:
        raise mismatch("an integer as the index into a vector", key)
    if not 0 <= index <= size:
        raise Fault("runtime_error", f"{describe(index)} is no index into a vector of {size} items")
    return index
