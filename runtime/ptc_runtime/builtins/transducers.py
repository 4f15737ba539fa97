"""Transducers: `map`, `filter`, `take` and their kin give one when called without a collection."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ptc_runtime.budget.meter import ENTRY, paced
from ptc_runtime.budget.stack import recursive
from ptc_runtime.builtins.collections import pour, shape
from ptc_runtime.builtins.sequences import as_sequence
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, Function, Opaque, Reduced, Set, Stream, is_nil, truthy
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import each, mismatch
from ptc_runtime.values.progress import run_local
from ptc_runtime.values.stages import (
    Stage,
    fold,
    in_front_of,
    reducing_function,
    sequence_of,
    spliced,
)


@builtin("transduce", "xform:fn f:fn coll:seq(a) -> any", "xform:fn f:fn init coll:seq(a) -> any")
def transduce(xform: Any, f: Any, *arguments: Any) -> Any:
    """Reduces the outputs of a transducer with f, from init or `(f)`, and completes with `(f result)`."""
    init = arguments[0] if len(arguments) == 2 else callee(f, 0)()
    reducer = callee(xform, 1)(f)
    return callee(reducer, 1)(fold(callee(reducer, 2), init, each(arguments[-1], ENTRY)))


@builtin(
    "into",
    "-> vec(never)",
    "to:a -> a",
    "to:vec|set|map? from:seq(a) -> vec|set|map?",
    "to:vec|set|map? xform:fn from:seq(a) -> any",
)
def into(to: Any = MISSING, *arguments: Any) -> Any:
    """Adds each item of from as `conj` does, or each output of a transducer for them."""
    if not arguments:
        return [] if to is MISSING else to
    if not is_nil(to) and shape(to) not in (list, dict, Set, Stream):
        raise mismatch("a vector, a set or a map to add to", to)
    if len(arguments) == 1:
        return pour(to, arguments[0])
    outputs = run_local(_no_items)  # the transducer may keep `step`

    def step(result: Any = to, output: Any = MISSING) -> Any:
        if output is MISSING:
            complete, outputs()[:] = outputs().copy(), []
            return pour(result, complete)
        outputs().append(output)
        return result

    return transduce(arguments[0], reducing_function(step), to, arguments[1])


@builtin("sequence", "coll:seq(a) -> vec(a)", "xform:fn coll:seq(a) &colls:seq(b) -> vec")
def sequence(*arguments: Any) -> Any:
    """The items as a sequence that is never nil, or the outputs of a transducer for them."""
    return as_sequence(arguments[0]) if len(arguments) == 1 else _transformed(arguments[:1], arguments[1:])


@builtin("eduction", "xform &more -> vec")
def eduction(*arguments: Any) -> Any:
    """The outputs of each transducer in turn, for the items of the last argument."""
    return _transformed(arguments[:-1], arguments[-1:])


def _transformed(xforms: Sequence[Any], colls: Sequence[Any]) -> Any:
    return sequence_of(lambda *batches: _outputs_of(xforms, batches), colls)


def _no_items() -> list[Any]:
    return []


def _outputs_of(xforms: Sequence[Any], batches: Sequence[Iterable[Any]]) -> Iterator[Any]:
    outputs = run_local(_no_items)

    def step(result: Any = None, output: Any = MISSING) -> Any:
        if output is not MISSING:
            outputs().append(output)
        return result

    reducer = reducing_function(step)
    for xform in paced(list(reversed(xforms)), 8 * ENTRY):
        reducer = callee(xform, 1)(reducer)

    def drain(rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        add = callee(reducer, 1 + len(batches))
        for row in rows:
            result = add(None, *row)
            yield from outputs()
            outputs().clear()
            if type(result) is Reduced:
                break
        callee(reducer, 1)(None)
        yield from outputs()

    return drain(zip(*batches))


@builtin("cat", "rf -> fn")
def cat(rf: Any) -> Any:
    """The transducer that gives the items of each input."""
    return in_front_of(rf, Stage(spliced))


@builtin("completing", "f -> fn", "f complete -> fn")
def completing(f: Any, complete: Any = MISSING) -> Any:
    """A reducing function for `transduce`: f, but with a last step that is complete or does nothing."""
    add = callee(f, 2)

    @recursive
    def step(result: Any = MISSING, item: Any = MISSING) -> Any:
        if item is not MISSING:
            return add(result, item)
        if result is MISSING:
            return callee(f, 0)()
        return result if complete is MISSING else callee(complete, 1)(result)

    return reducing_function(step)


class _Halted(Opaque):
    """The result of a reduction, on its way from `halt-when` back to that transducer's last step."""

    __slots__ = ("value",)
    kind = "halted"

    def __init__(self, value: Any) -> None:
        self.value = value


@builtin("halt-when", "pred -> fn", "pred retf -> fn")
def halt_when(pred: Any, retf: Any = None) -> Any:
    """A transducer that ends at an input for which pred is truthy, with it or `(retf result input)`."""
    test = callee(pred, 1)

    def transform(rf: Any) -> Function:
        add, complete = callee(rf, 2), callee(rf, 1)

        @recursive
        def step(result: Any = MISSING, item: Any = MISSING) -> Any:
            if result is MISSING:
                return callee(rf, 0)()
            if item is MISSING:
                return result.value if type(result) is _Halted else complete(result)
            if not truthy(test(item)):
                return add(result, item)
            return Reduced(_Halted(callee(retf, 2)(complete(result), item) if truthy(retf) else item))

        return reducing_function(step)

    return Function(transform, 0b10, "transducer", "rf")
