"""Making functions from functions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import CellType
from typing import Any

from ptc_runtime.budget.meter import ENTRY, SLOT, SMALL, collect, paced, paced_if_many, spend, spin
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault
from ptc_runtime.registry import REGISTRY, builtin
from ptc_runtime.values import Function, Stream, arity_mask, is_nil, truthy
from ptc_runtime.values.calling import as_function, callee
from ptc_runtime.values.coerce import items
from ptc_runtime.values.keys import OWN_KEYS, to_key
from ptc_runtime.values.order import equal
from ptc_runtime.values.printing import describe, show
from ptc_runtime.values.progress import RunLocal, copied
from ptc_runtime.values.sharing import branch_sharing, new_origin

_CLOSURE = 4 * ENTRY


def _function(value: Any) -> Function:
    if (function := as_function(value)) is None:
        raise Fault("not_callable", f"{describe(value)} is not a function")
    return function


def _functions(values: Sequence[Any]) -> list[Function]:
    return collect(map(_function, paced(list(values), _CLOSURE)))


def _unary(functions: list[Function]) -> list[Callable[[Any], Any]]:
    return collect(callee(function, 1) for function in paced(functions, _CLOSURE))


def _spread(function: Any, args: Sequence[Any]) -> Any:
    if len(args) > SMALL:
        spend(len(args) * 3 * SLOT)  # Python copies the arguments on their way in
    return callee(function, len(args))(*args)


@builtin("identity", "x:a -> a")
def identity(x: Any) -> Any:
    """Its argument."""
    return x


@builtin("constantly", "x -> fn")
def constantly(x: Any) -> Function:
    """A function that takes any arguments and returns x."""
    return Function(lambda *_: x)


@builtin("apply", "f:fn arg &args -> any")
@recursive
def apply(f: Any, *args: Any) -> Any:
    """Calls f with the arguments, of which the last is a collection of further ones."""
    last = items(args[-1])
    return _spread(f, last if len(args) == 1 else [*args[:-1], *last])


@builtin("comp", "-> fn", "f:a -> a", "f:fn g:fn &fs:fn -> fn")
def comp(*fs: Any) -> Any:
    """A function that applies the last of fs to its arguments, and each earlier one to the result."""
    if not fs:
        return REGISTRY["identity"]
    innermost, *others = _functions(fs[::-1])
    if not others:
        return fs[0]
    first, steps = callee(innermost, 1), _unary(others)

    @recursive
    def composed(*args: Any) -> Any:
        value = first(args[0]) if len(args) == 1 else _spread(innermost, args)
        for step in paced_if_many(steps):
            value = step(value)
        return value

    return Function(composed)


@builtin("partial", "f:fn &args -> fn")
def partial(f: Any, *leading: Any) -> Function:
    """A function that calls f with these arguments and then its own."""
    function = _function(f)

    @recursive
    def filled(*args: Any) -> Any:
        return _spread(function, leading + args)

    return Function(filled)


@builtin("juxt", "f:fn &fs:fn -> fn")
def juxt(*fs: Any) -> Function:
    """A function that gives a vector of what each of these returns for its arguments."""
    functions = _functions(fs)
    unary = _unary(functions)

    @recursive
    def side_by_side(*args: Any) -> Any:
        results = []
        if len(args) == 1:
            for call in paced_if_many(unary):
                results.append(call(args[0]))
        else:
            for function in paced_if_many(functions):
                results.append(_spread(function, args))
        return results

    return Function(side_by_side)


@builtin("complement", "f:fn -> fn")
def complement(f: Any) -> Function:
    """A function that is true where f is nil or false, and otherwise false."""
    function = _function(f)
    unary = callee(function, 1)

    @recursive
    def opposite(*args: Any) -> bool:
        result = unary(args[0]) if len(args) == 1 else _spread(function, args)
        return not truthy(result)

    return Function(opposite)


@builtin("fnil", "f:fn x -> fn", "f:fn x y -> fn", "f:fn x y z -> fn")
def fnil(f: Any, *defaults: Any) -> Function:
    """A function that calls f, with these defaults for those of its first arguments that are nil."""
    function = _function(f)

    @recursive
    def patched(*args: Any) -> Any:
        filled = list(args)
        for index, default in enumerate(defaults[: len(args)]):
            if is_nil(filled[index]):
                filled[index] = default
        return _spread(function, filled)

    return Function(patched)


@builtin("every-pred", "pred:fn &preds:fn -> fn")
def every_pred(*preds: Any) -> Function:
    """A function that tells whether all the predicates hold for all its arguments."""
    tests = _unary(_functions(preds))

    @recursive
    def all_hold(*args: Any) -> bool:
        for test in paced_if_many(tests):
            for arg in paced_if_many(args):
                if not truthy(test(arg)):
                    return False
        return True

    return Function(all_hold)


@builtin("some-fn", "f:fn &fs:fn -> fn")
def some_fn(*fs: Any) -> Function:
    """A function that gives the first truthy result of any of these for any of its arguments."""
    tests = _unary(_functions(fs))

    @recursive
    def first_truthy(*args: Any) -> Any:
        result = None
        for test in paced_if_many(tests):
            for arg in paced_if_many(args):
                if truthy(result := test(arg)):
                    return result
        return result if len(tests) <= 3 and len(args) <= 3 else None  # beyond three, Clojure uses `some`

    return Function(first_truthy)


@builtin("memoize", "f:fn -> fn", pure=False)
def memoize(f: Any) -> Function:
    """A function that calls f once for any given arguments, and remembers the result."""
    return Function(_memoized(_function(f), {}))


def _memoized_by_release(function: CellType, calls: CellType, **_: CellType) -> Callable[..., Any]:
    """Its own code kept one table for all runs. In a cycle of the pickle, the cells are still empty."""
    known = {}
    with suppress(ValueError):
        known = calls.cell_contents
    return _memoized(Function(lambda *args: _spread(function.cell_contents, args)), known)


def _memoized(function: Function, known: dict[Any, Any]) -> Callable[..., Any]:
    remembered, origin = RunLocal(known, copied), new_origin()

    @recursive
    def memoized(*args: Any) -> Any:
        # As keys, `:a` is "a" and 1 is 1.0. The types tell those apart, and `equal` does inside collections.
        given, kinds = list(args), tuple(map(type, args))
        scalars = OWN_KEYS.issuperset(kinds)
        key = (
            args
            if scalars
            else tuple(arg if type(arg) is Stream else to_key(arg) for arg in paced_if_many(args))
        )
        calls = remembered.get()
        for earlier, result in paced_if_many(calls.get((kinds, key), ())):
            if scalars or equal(earlier, given):
                return result
        if (branch := branch_sharing(origin)) is None:
            return _remember(calls, (kinds, key), given, _spread(function, args))
        known = len(calls.get((kinds, key), ()))
        with branch.filling(
            origin, lambda: len(calls.get((kinds, key), ())) > known, show(given, 500)
        ) as new:
            if new:
                return _remember(calls, (kinds, key), given, _spread(function, args))
        return memoized(*args)

    return memoized


def _remember(calls: dict[Any, Any], key: Any, given: list[Any], result: Any) -> Any:
    spend(_CLOSURE + len(given) * 3 * SLOT)
    calls[key] = (*calls.get(key, ()), (given, result))
    return result


@builtin("trampoline", "f:fn &args -> any")
@recursive
def trampoline(f: Any, *args: Any) -> Any:
    """Calls f with the arguments, and then each result for as long as that is a function."""
    result = _spread(f, args)
    for _ in spin():
        if not isinstance(result, Function):
            break
        result = callee(result, 0)()
    return result


@builtin("comparator", "pred:fn -> fn")
def comparator(pred: Any) -> Function:
    """A function that gives -1, 0 or 1, from a predicate such as `<`."""
    precedes = callee(_function(pred), 2)

    @recursive
    def three_way(a: Any, b: Any) -> int:
        return -1 if truthy(precedes(a, b)) else int(truthy(precedes(b, a)))

    return Function(three_way, arity_mask(2), params="x y")
