"""Cutting a sequence into pieces."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, SMALL, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, access
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_count, each
from ptc_runtime.values.order import equal
from ptc_runtime.values.printing import describe
from ptc_runtime.values.stages import Stage, staged


def _stride(n: Any, coll: Any) -> int:
    """A size or a step. Zero would never get through `coll`, unless that is empty."""
    stride = as_count(n)
    if not stride and (coll is MISSING or not access.is_empty(coll)):
        raise Fault("runtime_error", f"expected a size or step above zero, got {describe(n)}")
    return stride


def _windows(size: int, step: int) -> Stage:
    """Feeding gives the full windows, and flushing the short ones at the end."""
    window: list[Any] = []
    gap = 0

    def slide() -> list[Any]:
        nonlocal window, gap
        if size - step > 8:
            spend(len(window) * SLOT)
        done, window, gap = window, window[step:], step - size
        return done

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal gap
        for item in batch:
            if gap > 0:
                gap -= 1
                continue
            window.append(item)
            if len(window) == size:
                yield slide()

    def flush() -> Iterator[Any]:
        while window:
            yield slide()

    return Stage(feed, flush)


def _slices(vector: list[Any], size: int, starts: range) -> list[Any]:
    windows = []
    for start in paced(starts, ENTRY + min(size, SMALL) * SLOT):
        if size > SMALL:
            spend(min(size, len(vector) - start) * SLOT)
        windows.append(vector[start : start + size])
    return windows


def _full_windows(size: int, step: int, pad: Any) -> Stage:
    """With a `pad`, the first short window is kept too, and filled up from it."""
    windows = _windows(size, step)
    if pad is MISSING:
        return Stage(windows.feed)
    padding = each(pad, ITEM)

    def flush() -> Iterator[Any]:
        for short in islice(windows.flush(), 1):
            short.extend(islice(padding, size - len(short)))
            yield short

    return Stage(windows.feed, flush)


@builtin(
    "partition partitionv",
    "n:num coll:seq(a) -> vec(vec(a))",
    "n:num step:num coll:seq(a) -> vec(vec(a))",
    "n:num step:num pad:seq(b) coll:seq(a) -> vec(vec(a|b))",
)
def partition(n: Any, *more: Any) -> Any:
    """Vectors of n items, starting step apart. A short last one is dropped, or filled up from pad."""
    coll = more[-1]
    size, step = _stride(n, coll), _stride(more[0] if len(more) > 1 else n, coll)
    pad = more[1] if len(more) == 3 else MISSING
    if type(coll) is list and coll and pad is MISSING:
        return _slices(coll, size, range(0, len(coll) - size + 1, step))
    return staged(lambda: _full_windows(size, step, pad), coll, weight=ENTRY)


@builtin(
    "partition-all partitionv-all",
    "n:num -> fn",
    "n:num coll:seq(a) -> vec(vec(a))",
    "n:num step:num coll:seq(a) -> vec(vec(a))",
)
def partition_all(n: Any, *more: Any) -> Any:
    """As `partition`, but keeps the short vectors at the end."""
    coll = more[-1] if more else MISSING
    size, step = _stride(n, coll), _stride(more[0] if len(more) > 1 else n, coll)
    if type(coll) is list and coll:
        return _slices(coll, size, range(0, len(coll), step))
    return staged(lambda: _windows(size, step), coll, weight=ENTRY)


def _runs(f: Any) -> Stage:
    call = callee(f, 1)
    run: list[Any] = []
    previous = None

    def flush() -> list[Any]:
        nonlocal run
        done, run = run, []
        return [done] if done else []

    def feed(batch: Iterable[Any]) -> Iterator[Any]:
        nonlocal previous
        for item in batch:
            result = call(item)
            done = flush() if run and not equal(result, previous) else ()
            previous = result
            run.append(item)
            yield from done

    return Stage(feed, flush)


@builtin("partition-by", "f:fn -> fn", "f:fn(a)->b coll:seq(a) -> vec(vec(a))")
def partition_by(f: Any, coll: Any = MISSING) -> Any:
    """Vectors of neighbouring items, with a new one each time that the result of f changes."""
    return staged(lambda: _runs(f), coll, weight=ENTRY)


def _sampling(step: int) -> Stage:
    indexes = count()
    return Stage(lambda batch: (item for item, index in zip(batch, indexes) if not index % step))


@builtin("take-nth", "n:num -> fn", "n:num coll:seq(a) -> vec(a)")
def take_nth(n: Any, coll: Any = MISSING) -> Any:
    """The first item, and every nth after it."""
    step = _stride(n, coll)
    return staged(lambda: _sampling(step), coll)
