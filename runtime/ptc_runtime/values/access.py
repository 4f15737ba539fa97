"""Reading one item from a collection of any representation."""

from itertools import islice
from typing import Any

from ptc_runtime.budget.meter import SMALL, paced
from ptc_runtime.values import MISSING, NATIVE, Set, Stream
from ptc_runtime.values.adopt import HostObject, adopt, as_record
from ptc_runtime.values.cached_streams import Recipe, begun_stream
from ptc_runtime.values.coerce import items, mismatch, whole_number
from ptc_runtime.values.keys import key_in
from ptc_runtime.values.offsets import length_of, offset_of
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.queues import Queue
from ptc_runtime.values.versions import MapVersion, VectorVersion


def get(collection: Any, key: Any, default: Any = None) -> Any:
    """Never fails: what has no keys has none of this one."""
    kind = type(collection)
    if collection is None:
        return default
    if type(key) is str or type(key) is int:
        if kind is dict and key in collection:
            return collection[key]
        if kind is Set:
            return key if key in collection else default
        if kind is list and type(key) is int:
            return collection[key] if 0 <= key < len(collection) else default
    if kind is Sorted:
        return get(collection.contents, collection.held(key), default)
    if kind is not MapVersion and kind is not VectorVersion:
        collection = adopt(collection if kind in NATIVE else keyed_by(collection, key))
        kind = type(collection)
    if kind is dict or (kind is MapVersion and not collection.is_set):
        return collection.get(key_in(collection, key), default)
    if kind is Set or kind is MapVersion:
        return key if key_in(collection, key) in collection else default
    if kind is list or kind is VectorVersion or kind is str:
        return default if (index := whole_number(key)) is None else item_at(collection, index, default)
    if kind is HostObject:
        field = f"its field `{key[:60]}`" if isinstance(key, str) else "each of its parts"
        collection.warn(f"{field} reads as nil")
    return default


def keyed_by(collection: Any, key: Any) -> Any:
    """A named tuple as a map, unless `key` is a position. A series' labels may be numbers."""
    record = as_record(collection)
    if record is collection or isinstance(key, str) or whole_number(key) is None:
        return record
    return collection if isinstance(next(iter(record), ""), str) else record


def item_at(sequence: Any, index: int, default: Any = None) -> Any:
    """The item at a position in anything seqable."""
    kind = type(sequence)
    if kind is VectorVersion:
        return sequence.at(index) if 0 <= index < sequence.size else default
    if kind is Queue:
        return item_at(sequence.contents, index, default)
    if kind is Stream:
        found = (item for position, item in enumerate(paced(sequence.start())) if position == index)
        return next(found, default) if index >= 0 else default
    if kind is str and not sequence.isascii():
        return (
            index >= 0 and sequence[offset_of(sequence, index) : offset_of(sequence, index + 1)]
        ) or default
    if kind is not list and kind is not str:
        sequence = items(sequence)
    return sequence[index] if 0 <= index < len(sequence) else default


def size(collection: Any) -> int:
    kind = type(collection)
    if kind is list or kind is dict or kind is Set:
        return len(collection)
    if kind is str:
        return length_of(collection)
    if kind is VectorVersion or kind is MapVersion:
        return int(collection.size)
    if kind is Sorted or kind is Queue:
        return size(collection.contents)
    if kind is Stream:
        return sum(1 for _ in paced(collection.start()))
    if collection is None:
        return 0
    if (native := adopt(collection)) is collection:
        raise mismatch("a collection", collection)
    return size(native)


def is_empty(collection: Any) -> bool:
    if type(collection) is Stream:
        return item_at(collection, 0, MISSING) is MISSING
    return not (collection if type(collection) is str else size(collection))


def after(sequence: Any, count: int) -> Any:
    """Anything seqable without its first `count` items. Doing this again and again stays cheap."""
    count = max(count, 0)
    if type(sequence) is Stream:
        remaining = sequence.start()
        for _ in zip(paced(range(count)), remaining):
            pass
        return begun_stream(
            remaining, Recipe(lambda whole: islice(paced(whole.start()), count, None), [sequence])
        )
    if type(sequence) is not VectorVersion:
        sequence = items(sequence)
        if len(sequence) - count <= SMALL:
            return sequence[count:]
        sequence = VectorVersion.of(sequence)
    return sequence.window(min(count, sequence.size), sequence.size)
