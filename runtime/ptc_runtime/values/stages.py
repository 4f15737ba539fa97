"""One definition of a sequence function, from which come its vector, its stream and its transducer.

A stage turns a batch of items into outputs, and remembers what it needs from one batch to the next.
A vector or a stream is a single batch, so C can do the work for each item. A transducer feeds
batches of one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Final, NamedTuple

from ptc_runtime.budget.meter import ITEM, SLOT, collect, current_meter, paced, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.values import ANY_ARITY, MISSING, Function, Reduced, Stream
from ptc_runtime.values.cached_streams import Recipe, begun_stream, cached_stream
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import each, items
from ptc_runtime.values.progress import run_local

REDUCING_ARITIES: Final = 0b111
"""A reducing function starts a result, completes one, or adds an item to one."""


class Stage(NamedTuple):
    feed: Callable[..., Iterable[Any]]
    """The outputs for a batch. It reads no further than its reader does, and may be left unfinished."""
    flush: Callable[[], Iterable[Any]] = tuple
    """The outputs that were held back until the input ended."""
    finished: Callable[[], bool] = bool
    """Whether it wants no more input."""
    many_inputs: bool = False
    """Whether `feed` takes several batches side by side, as `map` does."""


def staged(make: Callable[[], Stage], coll: Any, *, lazy: bool = True, weight: int = ITEM) -> Any:
    """The outputs of a new stage for `coll`, or if that is MISSING, the stage as a transducer.

    `lazy`: a stream gives a stream. `weight` is as for `paced`.
    """
    if coll is MISSING:
        return transducer(make)
    if lazy and type(coll) is Stream:
        return cached_stream(lambda coll: _outputs(make(), each(coll, weight)), coll)
    stage = make()
    outputs = collect(stage.feed(each(coll, weight)))
    outputs.extend(stage.flush())
    return outputs


def _outputs(stage: Stage, batch: Iterable[Any]) -> Iterator[Any]:
    yield from stage.feed(batch)
    yield from stage.flush()


def transducer(make: Callable[[], Stage]) -> Function:
    return Function(lambda reducer: in_front_of(reducer, make), 0b10, "transducer", "rf")


def in_front_of(reducer: Any, stage: Stage | Callable[[], Stage]) -> Function:
    """A reducing function that passes a stage's outputs on to `reducer`. Give one with state as a maker."""
    state: Callable[[], tuple[Stage, list[Reduced]]] = run_local(
        lambda: (stage if isinstance(stage, Stage) else stage(), [])
    )
    add = callee(reducer, 2)

    @recursive
    def step(result: Any = MISSING, *inputs: Any) -> Any:
        (feed, flush, finished, _), refused = state()
        if not inputs:
            if result is MISSING:
                return callee(reducer, 0)()
            return callee(reducer, 1)(result if refused else fold(add, result, flush()))
        for output in feed(inputs) if len(inputs) == 1 else feed(*zip(inputs)):
            result = add(result, output)
            if type(result) is Reduced:
                refused[:] = [result]
                return result
        return Reduced(result) if finished() else result

    return reducing_function(step, ANY_ARITY if state()[0].many_inputs else REDUCING_ARITIES)


def reducing_function(step: Callable[..., Any], arities: int = REDUCING_ARITIES) -> Function:
    return Function(step, arities, "reducing function", "result item")


def fold(add: Callable[[Any, Any], Any], result: Any, batch: Iterable[Any]) -> Any:
    for item in batch:
        result = add(result, item)
        if type(result) is Reduced:
            return result.value
    return result


def side_by_side(colls: Sequence[Any]) -> list[Iterable[Any]]:
    """A batch from each of `colls`, to be read in step."""
    if len(colls) == 1:
        return [each(colls[0], ITEM)]
    return collect(each(coll, ITEM) for coll in paced(list(colls), 8 * ITEM))


def all_streams(colls: Sequence[Any]) -> bool:
    """Whether reading `colls` in step may never end."""
    return type(colls[0]) is Stream and set(map(type, colls)) == {Stream}


def sequence_of(make: Callable[..., Iterable[Any]], colls: Sequence[Any], *, itemwise: bool = False) -> Any:
    """What `make` gives for a batch from each of `colls`: a stream if they all are, or else a vector."""
    if all_streams(colls):
        return cached_stream(lambda *colls: make(*side_by_side(colls)), *colls, itemwise=itemwise)
    return collect(make(*side_by_side(colls)))


def spliced(parts: Iterable[Any]) -> Iterator[Any]:
    """The items of each of `parts` in turn, read on demand."""
    return chain.from_iterable(each(part, ITEM) for part in parts)


def joined(parts: Callable[..., Iterable[Any]], *inputs: Any) -> Any:
    """The items of each of `parts(*inputs)`: a vector, unless a part is a stream. Later parts then wait."""
    outputs: list[Any] = []
    remaining, calls = iter(parts(*inputs)), current_meter().tool_calls
    for part in remaining:
        if type(part) is not list:
            if type(part) is Stream:
                return begun_stream(
                    spliced(chain((outputs, part), remaining)),
                    Recipe(lambda *inputs: spliced(parts(*inputs)), inputs),
                    has_called_tools=current_meter().tool_calls != calls,
                )
            part = items(part)
        if len(part) > 8:
            spend(len(part) * SLOT)
        outputs += part
    return outputs


LAZY_FROM_HERE: Final = Stream(().__iter__)
"""A part for `joined` that adds no items, and makes the parts after it wait."""
