"""Overlapping tool calls."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ptc_runtime.budget.meter import collect, current_meter
from ptc_runtime.registry import builtin
from ptc_runtime.run.branches import in_parallel
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import items
from ptc_runtime.values.stages import all_streams, sequence_of, side_by_side


@builtin(
    "pmap",
    "f:fn(a)->b coll:seq(a) -> vec(b)",
    "f:fn(a,b)->c c1:seq(a) c2:seq(b) -> vec(c)",
    "f:fn c1:seq(a) c2:seq(b) c3:seq(c) &colls:seq(d) -> vec",
    pure=False,
)
def pmap(f: Any, *colls: Any) -> Any:
    """As `map`, but the tool calls for several items overlap. The first failure cancels the rest."""
    call, lazy = callee(f, len(colls)), all_streams(colls)
    if len(colls) == 1 and not lazy:
        return in_parallel(call, items(colls[0]))
    if lazy:
        return sequence_of(lambda *batches: _in_batches(lambda row: call(*row), zip(*batches)), colls)
    return in_parallel(lambda row: call(*row), collect(zip(*side_by_side(colls))))


def _in_batches(call: Callable[[Any], Any], rows: Iterator[Any]) -> Iterator[Any]:
    while batch := collect(islice(rows, min(current_meter().limits.max_parallel, 1024))):
        yield from in_parallel(call, batch)


@builtin("pcalls", "&fs:fn()->a -> vec(a)", pure=False)
def pcalls(*fs: Any) -> Any:
    """The results of calling each function with no arguments. Their tool calls overlap, as in `pmap`."""
    return in_parallel(lambda f: callee(f, 0)(), list(fs))
