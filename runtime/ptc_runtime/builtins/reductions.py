"""Reducing a sequence to one value."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, collect, paced, spend
from ptc_runtime.builtins.collections import shape
from ptc_runtime.registry import REGISTRY, builtin
from ptc_runtime.values import MISSING, Reduced, Stream, is_nil, truthy
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import each, mismatch
from ptc_runtime.values.itemwise import mapper
from ptc_runtime.values.order import PRIMITIVE_NUMBERS
from ptc_runtime.values.stages import fold, sequence_of

_all_primitive = PRIMITIVE_NUMBERS.issuperset


@builtin("reduce", "f:fn(any,a)->b coll:seq(a) -> any", "f:fn(any,a)->b init coll:seq(a) -> any")
def reduce(f: Any, *arguments: Any) -> Any:
    """Combines init, or the first item, with each item in turn by `(f result item)`. Stops at `reduced`."""
    remaining = iter(each(arguments[-1], ENTRY))
    init = arguments[0] if len(arguments) == 2 else next(remaining, MISSING)
    return callee(f, 0)() if init is MISSING else fold(callee(f, 2), init, remaining)


@builtin("reduce-kv", "f:fn init coll:map|vec? -> any")
def reduce_kv(f: Any, init: Any, coll: Any) -> Any:
    """As `reduce`, by `(f result key value)`. The keys of a vector are its indexes."""
    kind = shape(coll)
    if kind not in (dict, list, Stream) and not is_nil(coll):
        raise mismatch("a map or a vector", coll)
    call, entries = callee(f, 3), each(coll, ENTRY)
    return fold(
        lambda result, entry: call(result, *entry), init, entries if kind is dict else enumerate(entries)
    )


@builtin("reductions", "f:fn(any,a)->b coll:seq(a) -> vec", "f:fn(any,a)->b init coll:seq(a) -> vec")
def reductions(f: Any, *arguments: Any) -> Any:
    """Each result on the way through `reduce`, such as a running total."""
    coll, init = arguments[-1], arguments[0] if len(arguments) == 2 else MISSING
    if f is REGISTRY["+"] and type(coll) is list:
        spend(len(coll) * SLOT)
        if (terms := coll if init is MISSING else [init, *coll]) and _all_primitive(map(type, paced(terms))):
            with suppress(OverflowError):  # reported below, as a failure of `+`
                return collect(accumulate(paced(terms, ITEM)))
    return sequence_of(lambda batch: _running(f, init, batch), [coll])


def _running(f: Any, result: Any, batch: Iterable[Any]) -> Iterator[Any]:
    add, remaining = callee(f, 2), iter(batch)
    if result is MISSING and (result := next(remaining, MISSING)) is MISSING:
        result = callee(f, 0)()
    while type(result) is not Reduced:
        yield result
        if (item := next(remaining, MISSING)) is MISSING:
            return
        result = add(result, item)
    yield result.value


@builtin("reduced", "x -> any")
def reduced(x: Any) -> Any:
    """Makes a reduction stop, with x as its result."""
    return Reduced(x)


@builtin("reduced?", "x -> bool")
def is_reduced(x: Any) -> bool:
    """Whether x came from `reduced`."""
    return type(x) is Reduced


@builtin("ensure-reduced", "x -> any")
def ensure_reduced(x: Any) -> Any:
    """`(reduced x)`, unless x is that already."""
    return x if type(x) is Reduced else Reduced(x)


@builtin("unreduced", "x -> any")
def unreduced(x: Any) -> Any:
    """The value that was given to `reduced`, or any other x as it is."""
    return x.value if type(x) is Reduced else x


@builtin("run!", "f:fn(a)->b coll:seq(a) -> nil")
def run(f: Any, coll: Any) -> None:
    """Calls f on each item, for its effects."""
    for result in mapper(f)(each(coll)):
        if type(result) is Reduced:
            break


@builtin("some", "pred:fn(a)->b coll:seq(a) -> b?")
def some(pred: Any, coll: Any) -> Any:
    """The first truthy result of pred, or nil."""
    for answer in mapper(pred)(each(coll)):
        if answer is not False and truthy(answer):
            return answer
    return None


@builtin("not-any?", "pred:fn(a)->b coll:seq(a) -> bool")
def not_any(pred: Any, coll: Any) -> bool:
    """Whether pred is truthy for no item."""
    return some(pred, coll) is None


@builtin("every?", "pred:fn(a)->b coll:seq(a) -> bool")
def every(pred: Any, coll: Any) -> bool:
    """Whether pred is truthy for each item. True if there are none."""
    return all(answer is True or truthy(answer) for answer in mapper(pred)(each(coll)))


@builtin("not-every?", "pred:fn(a)->b coll:seq(a) -> bool")
def not_every(pred: Any, coll: Any) -> bool:
    """Whether pred is nil or false for some item."""
    return not every(pred, coll)
