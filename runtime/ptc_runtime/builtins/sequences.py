"""Mapping, filtering and joining sequences."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from types import NoneType
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, ITEM, SMALL, collect, paced
from ptc_runtime.builtins.collections import cons, shape
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, Set, Stream, access, change, is_nil, truthy
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import items
from ptc_runtime.values.itemwise import mapper
from ptc_runtime.values.stages import (
    Stage,
    all_streams,
    joined,
    sequence_of,
    side_by_side,
    spliced,
    staged,
    transducer,
)
from ptc_runtime.values.versions import VectorVersion

_SEQABLE: Final = frozenset({list, dict, Set, str, Stream, NoneType})


def _mapping(f: Any) -> Stage:
    over_one = mapper(f)

    def feed(batch: Iterable[Any], *others: Iterable[Any]) -> Iterable[Any]:
        return map(callee(f, 1 + len(others)), batch, *others) if others else over_one(batch)

    return Stage(feed, many_inputs=True)


_MAP_ARITIES: Final = (
    "f:fn(a)->b coll:seq(a) -> vec(b)",
    "f:fn(a,b)->c c1:seq(a) c2:seq(b) -> vec(c)",
    "f:fn c1:seq(a) c2:seq(b) c3:seq(c) &colls:seq(d) -> vec",
)


@builtin("map", "f:fn -> fn", *_MAP_ARITIES)
def map_(f: Any, *colls: Any) -> Any:
    """The result of f for each item. Several collections are read in step, until the shortest ends."""
    if not colls:
        return transducer(lambda: _mapping(f))
    return sequence_of(_mapping(f).feed, colls, itemwise=True)


@builtin("mapv", *_MAP_ARITIES)
def mapv(f: Any, *colls: Any) -> Any:
    """As `map`, but always makes the whole vector."""
    return collect(_mapping(f).feed(*side_by_side(colls)))


def _indexing(f: Any) -> Stage:
    call, indexes = callee(f, 2), count()
    return Stage(lambda batch: (call(index, item) for item, index in zip(batch, indexes)))


@builtin("map-indexed", "f:fn -> fn", "f:fn(int,a)->b coll:seq(a) -> vec(b)")
def map_indexed(f: Any, coll: Any = MISSING) -> Any:
    """The result of `(f index item)` for each item."""
    return staged(lambda: _indexing(f), coll)


def _without_nil(stage: Stage) -> Stage:
    return Stage(lambda batch: (output for output in stage.feed(batch) if not is_nil(output)))


@builtin("keep", "f:fn -> fn", "f:fn(a)->b coll:seq(a) -> vec(b)")
def keep(f: Any, coll: Any = MISSING) -> Any:
    """The results of f that are not nil. False is kept."""
    return staged(lambda: _without_nil(_mapping(f)), coll)


@builtin("keep-indexed", "f:fn -> fn", "f:fn(int,a)->b coll:seq(a) -> vec(b)")
def keep_indexed(f: Any, coll: Any = MISSING) -> Any:
    """The results of `(f index item)` that are not nil."""
    return staged(lambda: _without_nil(_indexing(f)), coll)


def _filtering(pred: Any, wanted: bool) -> Stage:
    test = callee(pred, 1)

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        for item in batch:
            answer = test(item)
            if (answer if type(answer) is bool else truthy(answer)) is wanted:
                yield item

    return Stage(feed)


@builtin("filter", "pred:fn -> fn", "pred:fn(a)->b coll:seq(a) -> vec(a)")
def filter_(pred: Any, coll: Any = MISSING) -> Any:
    """The items for which pred is truthy."""
    return staged(lambda: _filtering(pred, True), coll)


@builtin("filterv", "pred:fn(a)->b coll:seq(a) -> vec(a)")
def filterv(pred: Any, coll: Any) -> Any:
    """As `filter`, but always makes the whole vector."""
    return staged(lambda: _filtering(pred, True), coll, lazy=False)


@builtin("remove", "pred:fn -> fn", "pred:fn(a)->b coll:seq(a) -> vec(a)")
def remove(pred: Any, coll: Any = MISSING) -> Any:
    """The items for which pred is nil or false."""
    return staged(lambda: _filtering(pred, False), coll)


def splice(value: Any) -> list[Any]:
    """What one result of its function adds to `mapcat`, in a list that must not be changed."""
    if type(value) is list:
        return value
    return items(value) if shape(value) in _SEQABLE else [value]


@builtin(
    "mapcat",
    "f:fn -> fn",
    "f:fn(a)->b coll:seq(a) -> vec",
    "f:fn c1:seq(a) c2:seq(b) &colls:seq(c) -> vec",
)
def mapcat(f: Any, *colls: Any) -> Any:
    """The results of `map`, joined. A result that is no collection counts as one item."""
    results = _mapping(f).feed

    def parts(*batches: Iterable[Any]) -> Iterator[Any]:
        for result in results(*batches):
            yield result if type(result) is list or type(result) is Stream else splice(result)

    if not colls:
        return transducer(lambda: Stage(lambda *batches: spliced(parts(*batches)), many_inputs=True))
    if all_streams(colls):
        return sequence_of(lambda *batches: spliced(parts(*batches)), colls)
    return joined(lambda *colls: parts(*side_by_side(colls)), *colls)


@builtin("concat", "&colls:seq(a) -> vec(a)")
def concat(*colls: Any) -> Any:
    """The items of each collection in turn."""
    if len(colls) == 2 and type(a := colls[0]) is type(b := colls[1]) is list and len(a) + len(b) <= SMALL:
        return a + b
    parts, sizes = [], []
    for coll in colls if len(colls) <= SMALL else paced(colls, ITEM):
        parts.append(part := as_sequence(coll))
        if type(part) is not Stream:
            sizes.append(len(part) if type(part) is list else access.size(part))
    # Adding an item to a version costs as much as copying dozens.
    if 0 < len(sizes) == len(parts) <= SMALL and (longest := max(sizes)) > SMALL * (1 + sum(sizes) - longest):
        return _grown_around(parts, sizes.index(longest))
    return joined(paced, parts)


def as_sequence(coll: Any) -> Any:
    """Anything seqable as a list, a version of one or a stream, whichever takes the least work."""
    return coll if type(coll) is VectorVersion or type(coll) is Stream else items(coll)


def _grown_around(parts: list[Any], index: int) -> Any:
    """Joins `parts` without copying the one at `index`, so that a queue or a stack in a loop stays cheap."""
    sequence = parts[index]
    for part in reversed(parts[:index]):
        for item in paced(items(part)[::-1], ENTRY):
            sequence = cons(item, sequence)
    for part in parts[index + 1 :]:
        for item in paced(items(part), ENTRY):
            sequence = change.conj(sequence, item)
    return sequence


@builtin("interleave", "&colls:seq(a) -> vec(a)")
def interleave(*colls: Any) -> Any:
    """The first item of each collection, then the second of each, until the shortest ends."""
    if not colls:
        return []
    return sequence_of(lambda *batches: chain.from_iterable(zip(*batches)), colls)


def _interposing(separator: Any) -> Stage:
    indexes = count()

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        for item, index in zip(batch, indexes):
            if index:
                yield separator
            yield item

    return Stage(feed)


@builtin("interpose", "separator -> fn", "separator:b coll:seq(a) -> vec(a|b)")
def interpose(separator: Any, coll: Any = MISSING) -> Any:
    """The items with the separator between each two."""
    return staged(lambda: _interposing(separator), coll)


@builtin("zip", "c1:seq(a) c2:seq(b) &colls:seq(c) -> vec(vec(a|b|c))")
def zip_(*colls: Any) -> Any:
    """A vector of the first item of each collection, one of the second, and so on until the shortest ends."""
    return collect(map(list, zip(*side_by_side(colls))))
