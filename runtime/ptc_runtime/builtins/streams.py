"""Making sequences, some of them endless."""

import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ptc_runtime.budget.meter import ITEM, SLOT, collect, paced, spend, spin
from ptc_runtime.builtins.collections import shape
from ptc_runtime.builtins.forms import options
from ptc_runtime.builtins.sequences import as_sequence
from ptc_runtime.registry import builtin
from ptc_runtime.values import Stream, access, is_nil, truthy
from ptc_runtime.values.cached_streams import cached_stream
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_count, as_index, as_number, each, items


@builtin(
    "range",
    "-> vec(int)",
    "end:num -> vec(int)",
    "start:num end:num -> vec(num)",
    "start:num end:num step:num -> vec(num)",
    endless=True,
)
def range_(*bounds: Any) -> Any:
    """The numbers from start, or 0, up to but not including end. With no end, they go on for ever."""
    if not bounds:
        return Stream(itertools.count)
    start, end, step = (*map(as_number, bounds), 1)[:3] if len(bounds) > 1 else (0, as_number(bounds[0]), 1)
    if step == 0:
        return [] if start == end else repeat(start)
    if type(start) is int and type(end) is int and type(step) is int:
        weight = ITEM + max(abs(start), abs(end)).bit_length() // 32 * 4
        spend(max((end - start) // step, 0) * weight)
        return collect(paced(range(start, end, step)))
    # Each number is the one before plus the step, so rounding errors add up just as in Clojure.
    numbers = itertools.accumulate(itertools.repeat(step), initial=start)
    before = operator.lt if step > 0 else operator.gt
    return collect(itertools.takewhile(lambda number: before(number, end), paced(numbers, ITEM)))


@builtin("repeat", "x:a -> vec(a)", "n:num x:a -> vec(a)", endless=True)
def repeat(*arguments: Any) -> Any:
    """The value x, n times or for ever."""
    x = arguments[-1]
    if len(arguments) == 1:
        return Stream(lambda: itertools.repeat(x))
    times = max(as_index(arguments[0]), 0)
    spend(times * SLOT)
    return [x] * times


@builtin("repeatedly", "f:fn()->a -> vec(a)", "n:num f:fn()->a -> vec(a)", endless=True)
def repeatedly(*arguments: Any) -> Any:
    """The results of calling f, n times or for ever."""
    call = callee(arguments[-1], 0)
    if len(arguments) == 1:
        return cached_stream(lambda: (call() for _ in spin(ITEM)), itemwise=True)
    return collect(call() for _ in paced(range(as_count(arguments[0])), ITEM))


@builtin("iterate", "f:fn x -> vec", endless=True)
def iterate(f: Any, x: Any) -> Any:
    """The endless sequence of x, `(f x)`, `(f (f x))` and so on."""
    return cached_stream(_orbit, callee(f, 1), x)


def _orbit(call: Callable[[Any], Any], x: Any) -> Iterator[Any]:
    for _ in spin(ITEM):
        yield x
        x = call(x)


@builtin("cycle", "coll:seq(a) -> vec(a)", endless=True)
def cycle(coll: Any) -> Any:
    """The items, again and again for ever."""
    sequence = as_sequence(coll)
    return [] if access.is_empty(sequence) else Stream(lambda: itertools.cycle(each(sequence, SLOT)))


@builtin("iteration", "step:fn &options -> vec")
def iteration(step: Any, *named: Any) -> Any:
    """Pages through a source: calls step on `:initk`, then on the `:kf` of each result, until that is nil.

    Gives the `:vf` of each result. One for which `:somef` is not truthy ends it too.
    """
    given = options(list(named)) or {}

    def option(name: str, default: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return callee(given[name], 1) if name in given else default

    has_value = option("somef", lambda page: not is_nil(page))
    value_of, key_after = option("vf", lambda page: page), option("kf", lambda page: page)
    fetch, key = callee(step, 1), given.get("initk")
    values = []
    for _ in spin(ITEM):
        if not truthy(has_value(page := fetch(key))):
            break
        values.append(value_of(page))
        if is_nil(key := key_after(page)):
            break
    return values


@builtin("dorun", "coll:seq(a) -> nil", "n:num coll:seq(a) -> nil")
def dorun(*arguments: Any) -> None:
    """Reads all the items, or the first n, for the effects of making them."""
    wanted = as_count(arguments[0]) if len(arguments) == 2 else None
    if type(sequence := as_sequence(arguments[-1])) is Stream:
        for _ in itertools.islice(each(sequence), wanted):
            pass


@builtin("doall", "coll:a -> a", "n:num coll:a -> a")
def doall(*arguments: Any) -> Any:
    """As `dorun`, but returns coll."""
    coll = arguments[-1]
    if type(coll) is Stream and len(arguments) == 1:
        return items(coll)
    dorun(*arguments)
    return coll


@builtin("bounded-count", "n:num coll:seq(a) -> int")
def bounded_count(n: Any, coll: Any) -> int:
    """As `count`, but stops at n in a string or an endless sequence."""
    most = as_count(n)
    if shape(coll) in (str, Stream):
        return sum(1 for _ in itertools.islice(each(coll), most))
    return access.size(coll)
