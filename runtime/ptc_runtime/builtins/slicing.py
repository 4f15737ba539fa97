"""Taking a part of a sequence."""

import sys
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any

from ptc_runtime.budget.meter import ITEM, SLOT, SMALL, spend
from ptc_runtime.builtins.collections import first, next_, seq, shape
from ptc_runtime.builtins.reshaping import vec
from ptc_runtime.builtins.sequences import as_sequence
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, Stream, access, truthy
from ptc_runtime.values.cached_streams import cached_stream
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_count, as_index, each, items, mismatch
from ptc_runtime.values.order import warn_if_nil_is_last
from ptc_runtime.values.stages import Stage, staged, transducer
from ptc_runtime.values.versions import VectorVersion


def _between(vector: Any, start: int, stop: int) -> Any:
    """A part of what `vec` gives, clamped to its bounds. Trimming one again and again stays cheap."""
    if type(vector) is list and len(vector) <= SMALL and start >= 0 and stop >= 0:
        return vector[start:stop]
    size = access.size(vector)
    stop = max(min(stop, size), 0)
    start = max(min(start, stop), 0)
    if type(vector) is list:
        if stop - start <= max(SMALL, size // 2):
            spend((stop - start) * SLOT)
            return vector[start:stop]
        vector = VectorVersion.of(vector)
    return vector.window(start, stop)


def _taking(wanted: int) -> Stage:
    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal wanted
        for item in islice(batch, wanted):
            wanted -= 1
            yield item

    return Stage(feed, finished=lambda: not wanted)


@builtin("take", "n:num -> fn", "n:num coll:seq(a) -> vec(a)")
def take(n: Any, coll: Any = MISSING) -> Any:
    """The first n items, or all if there are fewer."""
    wanted = as_count(n)
    if coll is MISSING or type(coll) is Stream:
        return staged(lambda: _taking(wanted), coll, lazy=False)
    return items(_between(vec(coll), 0, wanted))


def _dropping(unwanted: int) -> Stage:
    indexes = count()
    return Stage(lambda batch: (item for item, index in zip(batch, indexes) if index >= unwanted))


@builtin("drop", "n:num -> fn", "n:num coll:seq(a) -> vec(a)")
def drop(n: Any, coll: Any = MISSING) -> Any:
    """All items but the first n."""
    unwanted = as_count(n)
    return transducer(lambda: _dropping(unwanted)) if coll is MISSING else access.after(coll, unwanted)


def _taking_while(pred: Any) -> Stage:
    test, failed = callee(pred, 1), False

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal failed
        for item in batch:
            if failed := not truthy(test(item)):
                return
            yield item

    return Stage(feed, finished=lambda: failed)


@builtin("take-while", "pred:fn -> fn", "pred:fn(a)->b coll:seq(a) -> vec(a)")
def take_while(pred: Any, coll: Any = MISSING) -> Any:
    """The items before the first for which pred is nil or false."""
    return staged(lambda: _taking_while(pred), coll, lazy=False)


def _dropping_while(pred: Any) -> Stage:
    test, dropping = callee(pred, 1), True

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal dropping
        for item in batch:
            if not (dropping := dropping and truthy(test(item))):
                yield item

    return Stage(feed)


@builtin("drop-while", "pred:fn -> fn", "pred:fn(a)->b coll:seq(a) -> vec(a)")
def drop_while(pred: Any, coll: Any = MISSING) -> Any:
    """The items from the first for which pred is nil or false."""
    return staged(lambda: _dropping_while(pred), coll)


@builtin("take-last", "n:num coll:seq(a) -> vec(a)?")
def take_last(n: Any, coll: Any) -> Any:
    """The last n items, or nil if there are none."""
    warn_if_nil_is_last("take-last", coll)
    wanted, vector = as_count(n), vec(coll)
    size = access.size(vector)
    return items(_between(vector, max(size - wanted, 0), size)) or None


def _lagging(stream: Stream, lag: int) -> Iterable[Any]:
    return (item for _, item in zip(islice(each(stream, ITEM), lag, None), stream.start()))


@builtin("drop-last", "coll:seq(a) -> vec(a)", "n:num coll:seq(a) -> vec(a)")
def drop_last(*arguments: Any) -> Any:
    """All items but the last n, or the last one."""
    unwanted, coll = as_count(arguments[0]) if len(arguments) == 2 else 1, arguments[-1]
    if type(coll) is Stream:
        return cached_stream(_lagging, coll, unwanted)
    vector = vec(coll)
    return _between(vector, 0, access.size(vector) - unwanted)


@builtin("butlast", "coll:seq(a) -> vec(a)?")
def butlast(coll: Any) -> Any:
    """All items but the last, or nil if that leaves none."""
    return seq(drop_last(vec(coll)))


@builtin("split-at splitv-at", "n:num coll:seq(a) -> vec(vec(a))")
def split_at(n: Any, coll: Any) -> Any:
    """`[(take n coll) (drop n coll)]`."""
    sequence = as_sequence(coll)
    return [take(n, sequence), drop(n, sequence)]


@builtin("split-with", "pred:fn(a)->b coll:seq(a) -> vec(vec(a))")
def split_with(pred: Any, coll: Any) -> Any:
    """`[(take-while pred coll) (drop-while pred coll)]`."""
    sequence = as_sequence(coll)
    taken = take_while(pred, sequence)
    return [taken, access.after(sequence, len(taken))]


@builtin("subvec", "v:vec(a) start:num -> vec(a)", "v:vec(a) start:num end:num -> vec(a)")
def subvec(v: Any, start: Any, end: Any = sys.maxsize) -> Any:
    """The items from start up to end. An index out of bounds means the nearer bound."""
    if shape(v) not in (list, Stream):
        raise mismatch("a vector", v, "for text, use `subs`" if shape(v) is str else None)
    return _between(vec(v), as_index(start), as_index(end))


@builtin("ffirst", "coll:seq(a) -> any")
def ffirst(coll: Any) -> Any:
    """`(first (first coll))`."""
    return first(first(coll))


@builtin("fnext", "coll:seq(a) -> a?")
def fnext(coll: Any) -> Any:
    """`(first (next coll))`."""
    return access.item_at(coll, 1)


@builtin("nfirst", "coll:seq(a) -> vec?")
def nfirst(coll: Any) -> Any:
    """`(next (first coll))`."""
    return next_(first(coll))


@builtin("nnext", "coll:seq(a) -> vec(a)?")
def nnext(coll: Any) -> Any:
    """`(next (next coll))`."""
    return seq(access.after(coll, 2))
