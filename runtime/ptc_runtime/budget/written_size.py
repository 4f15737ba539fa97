"""What plain data takes once it is written out, as JSON or by `repr`.

A vector can hold one string a million times for a few bytes each, and whoever writes it pays for all.
"""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any, Final

from ptc_runtime.budget.census import by_type
from ptc_runtime.budget.meter import SLOT, current_meter, spend
from ptc_runtime.errors import LimitExceeded

_BATCH: Final = 4096
_SHORT: Final = 24
"""To repeat a scalar of this length costs little more than its place in a vector."""
_SHALLOW: Final = 8
"""Deeper than this, the indentation of each item counts."""
_LONG_INTEGER: Final = 1024
_LENGTHS: Final[dict[type, Any]] = {str: len, bytes: len, int: int.__sizeof__, Decimal: Decimal.__sizeof__}
_EMPTY: Final[dict[type, int]] = {int: (0).__sizeof__(), Decimal: Decimal().__sizeof__()}


def require_writable(value: Any, what: str) -> int:
    """Its size. Raises if writing it takes `max_memory` more than holding it does."""
    budget, size = current_meter().limits.max_memory, 0
    for kind, values, depth in _parts(value):
        size += len(values) * (SLOT + _indentation(depth) - _EMPTY.get(kind, 0))
        if kind in _LENGTHS:
            size += sum(map(_LENGTHS[kind], values))
        size += _conversions(values) if kind is int else 0
    if size > budget and _repeats_exceed(value, budget):
        raise too_large_to_write(what)
    return size


def too_large_to_write(what: str) -> LimitExceeded:
    budget = current_meter().limits.max_memory
    return LimitExceeded(
        "memory_exceeded",
        f"{what} would take more than {budget:,} bytes when written out",
        hint="a value counts each time that it occurs: repeat less, or raise Limits(max_memory=...)",
    )


def _repeats_exceed(value: Any, budget: int) -> bool:
    """The first use of a scalar has been paid for, or is the caller's own."""
    seen = set[int]()
    for kind, values, depth in _parts(value):
        budget -= len(values) * _indentation(depth)
        budget -= _conversions(values) if kind is int else 0
        if kind in _LENGTHS:
            empty = _EMPTY.get(kind, 0)
            for identity, length in zip(map(id, values), map(_LENGTHS[kind], values)):
                if length - empty > _SHORT:
                    budget -= length - empty if identity in seen else 0
                    seen.add(identity)
        if budget < 0:
            return True
    return False


def _conversions(integers: list[int]) -> int:
    """To write an integer takes quadratic time. This is as much text as could be written meanwhile."""
    if max(max(integers), -min(integers)).__sizeof__() < _LONG_INTEGER:
        return 0
    return sum(size * (size // _LONG_INTEGER) for size in map(int.__sizeof__, integers))


def _indentation(depth: int) -> int:
    return 2 * depth if depth > _SHALLOW else 0


def _parts(value: Any) -> Iterator[tuple[type, list[Any], int]]:
    """All that it holds, keys included, in batches of one type and depth."""
    pending: list[tuple[Iterator[Any], int]] = [(iter([value]), 0)]
    while pending:
        spend()
        parts, depth = pending[-1]
        if len(batch := list(islice(parts, _BATCH))) < _BATCH:
            pending.pop()
        for kind, values in by_type(batch):
            yield kind, values, depth
            if kind is dict or kind is list or issubclass(kind, tuple):
                pending.append((chain.from_iterable(values), depth + 1))
            if kind is dict:
                pending.append((chain.from_iterable(map(dict.values, values)), depth + 1))
