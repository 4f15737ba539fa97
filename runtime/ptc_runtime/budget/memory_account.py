"""Holds a run to `max_memory`, once its estimates say that it may be near."""

from collections.abc import Callable, Iterable, Mapping
from time import monotonic
from types import FrameType
from typing import Any, Final

from ptc_runtime.budget.census import Census
from ptc_runtime.budget.growth import Growth
from ptc_runtime.errors import LimitExceeded

_REST_PER_COUNT: Final = 20
"""After a census that another thread's growth caused, growth is ignored for this many times as long."""


class MemoryAccount:
    def __init__(self, budget: int, inputs: Mapping[str, Any], check_time: Callable[[], object]) -> None:
        self._budget, self._census = budget, Census(inputs, check_time)
        self._growth, self._growth_mark = Growth(), budget
        self._has_grown, self._rests_until = False, 0.0

    def process_grew(self) -> bool:
        """Whether by more than the room that there was. This catches what the estimates miss."""
        self._has_grown = self._growth.exceeds(self._growth_mark) and monotonic() > self._rests_until
        return self._has_grown

    def room_after(
        self,
        size: int,
        roots: Iterable[Any],
        stacks: dict[int, FrameType],
        give_way: Callable[[], bool],
    ) -> int:
        """Takes a census. Raises unless there is room for `size` more bytes."""
        budget, held, began = self._budget, 0, monotonic()
        if size <= budget:
            held = self._census.count(roots, stacks, budget - size, self._growth.so_far())
            if held + size > budget and give_way():
                held = self._census.count(roots, stacks, budget - size)
        if held + size > budget:
            raise LimitExceeded(
                "memory_exceeded",
                f"the program needs more than {budget:,} bytes of memory",
                hint="hold less data at once, or raise Limits(max_memory=...)",
            )
        if self._has_grown:  # by more than the room that there was, and yet this run fits
            self._rests_until = (now := monotonic()) + (now - began) * _REST_PER_COUNT
            self._has_grown = False
        # The floor keeps a program that lives near its budget from doing nothing but counting.
        room = max(budget - held - size, budget // 4)
        self._growth_mark = self._growth.so_far() + room
        return room
