"""Overlapping tool calls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ptc_runtime.budget.meter import collect, current_meter
from ptc_runtime.errors import LimitExceeded
from ptc_runtime.registry import builtin
from ptc_runtime.run.branches import in_parallel
from ptc_runtime.run.look_ahead import Items, LookAhead, alike, may_overlap, reach
from ptc_runtime.values import Stream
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


@builtin("#overlaps?", "tools:str now:bool -> bool", hidden=True, pure=False)
def overlaps(tools: str, now: bool) -> bool:
    """Whether it may pay to look ahead in a form that calls these tools."""
    return may_overlap(tools, now)


@builtin("#look-over", "reach:str f:fn indexed:bool colls:fn -> any", hidden=True, pure=False)
def look_over(written: str, f: Any, indexed: bool, colls: Any) -> Any:
    """Looks ahead in a form that calls f on the items of the collections that `colls` gives."""

    def make_items() -> Items:
        columns: list[Sequence[Any]] = [()]
        with suppress(LimitExceeded):  # the form itself may walk a range that is too long to make
            if Stream not in map(type, given := items(callee(colls, 0)())):  # to read on may have effects
                columns = list(map(items, given))
        count = min(map(len, columns))
        columns = [range(count), *columns] if indexed else columns
        return alike(count, lambda i: callee(f, len(columns))(*[each[i] for each in columns]), reach(written))

    return LookAhead(reach(written).tools, make_items)


@builtin("#look-along", "tools:str reaches:str &thunks:fn -> any", hidden=True, pure=False)
def look_along(tools: str, written: str, *thunks: Any) -> Any:
    """Looks ahead in a row of expressions. Each has two reaches in `written`, with commas between all."""

    def make_items() -> Items:
        reaches = list(map(reach, written.split(",")))
        return Items(len(thunks), lambda i: callee(thunks[i], 0)(), list(zip(reaches[::2], reaches[1::2])))

    return LookAhead(tools, make_items)


@builtin("#next-item", "look-ahead -> nil", hidden=True, pure=False)
def next_item(look_ahead: LookAhead | None) -> None:
    """The form has come to its next item."""
    if look_ahead is not None:
        look_ahead.next_item()
