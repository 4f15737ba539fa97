"""What is left of a sequence that a loop walks, as the sequence and an index. A program cannot name these.

Only an index into a list moves. Any other sequence is itself replaced at each step, and its index stays 0.
"""

from collections.abc import Iterator
from typing import Any

from ptc_runtime.budget.meter import END, SLOT, spend
from ptc_runtime.registry import builtin
from ptc_runtime.values import Stream, access
from ptc_runtime.values.coerce import items
from ptc_runtime.values.versions import VectorVersion


def _skipped(sequence: Any, count: int) -> Any:
    if type(sequence) is Stream or type(sequence) is VectorVersion:
        return access.after(sequence, count) if count else sequence
    spend(len(values := items(sequence)) * SLOT)
    return values[count:]


@builtin("#rest-at", "sequence -> any", hidden=True)
def rest_at(sequence: Any) -> Any:
    """The sequence after `rest`."""
    return sequence if type(sequence) is list else _skipped(sequence, 1)


@builtin("#next-at", "sequence index:int count:int -> any", hidden=True)
def next_at(sequence: Any, index: int, count: int) -> Any:
    """The sequence after `nthnext`."""
    if type(sequence) is list:
        return sequence if index + count < len(sequence) else None
    return None if access.is_empty(remaining := _skipped(sequence, count)) else remaining


@builtin("#index-after", "sequence index:int count:int -> int", hidden=True)
def index_after(sequence: Any, index: int, count: int) -> int:
    """The index after either."""
    return index + count if type(sequence) is list else 0


@builtin("#item-at", "sequence index:int -> any", hidden=True)
def item_at(sequence: Any, index: int) -> Any:
    """`first`, `second` or `nth`."""
    return access.item_at(sequence, index)


@builtin("#exhausted?", "sequence index:int -> bool", hidden=True)
def is_exhausted(sequence: Any, index: int) -> bool:
    """`empty?`."""
    return index >= len(sequence) if type(sequence) is list else access.is_empty(sequence)


@builtin("#remaining", "sequence index:int -> int", hidden=True)
def remaining(sequence: Any, index: int) -> int:
    """`count`."""
    return max(len(sequence) - index, 0) if type(sequence) is list else access.size(sequence)


@builtin("#from", "sequence index:int -> any", hidden=True)
def from_index(sequence: Any, index: int) -> Any:
    """What the two stand for."""
    return access.after(sequence, index) if index and type(sequence) is list else sequence


@builtin("#end?", "item -> bool", hidden=True)
def is_end(item: Any) -> bool:
    """For a loop that `for` drives: `empty?`, given what `spin` gave."""
    return item is END


@builtin("#current", "item -> any", hidden=True)
def current(item: Any) -> Any:
    """Its `first`."""
    return None if item is END else item


@builtin("#walked", "sequence -> any", hidden=True)
def walked(sequence: Any) -> Any:
    """For `spin`. Any but a list is read as the loop would read it, since that may stop at the first item."""
    if type(sequence) is list:
        return sequence
    return [] if access.is_empty(sequence) else _items_of(sequence)


def _items_of(sequence: Any) -> Iterator[Any]:
    while type(sequence) is not list and not access.is_empty(sequence):
        yield access.item_at(sequence, 0)
        sequence = _skipped(sequence, 1)
    if type(sequence) is list:
        yield from sequence
