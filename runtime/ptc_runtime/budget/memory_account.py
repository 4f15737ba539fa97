"""Holds a run to `max_memory`, once its estimates say that it may be near."""

from collections.abc import Callable, Iterable, Mapping
from math import inf
from types import FrameType
from typing import Any

from ptc_runtime.budget.census import Census, resident_bytes
from ptc_runtime.errors import LimitExceeded


class MemoryAccount:
    def __init__(self, budget: int, inputs: Mapping[str, Any], check_time: Callable[[], object]) -> None:
        self._budget, self._census = budget, Census(inputs, check_time)
        self._resident_at_first = self._resident_mark = inf

    def process_grew(self) -> bool:
        """Whether by more than the room that there was. This catches what the estimates miss."""
        resident = resident_bytes()
        if self._resident_at_first == inf:
            self._resident_at_first = resident
        if self._resident_mark == inf:
            self._resident_mark = resident + self._budget
        return resident > self._resident_mark

    def room_after(
        self,
        size: int,
        roots: Iterable[Any],
        stacks: dict[int, FrameType],
        give_way: Callable[[], bool] | None,
    ) -> int:
        """Takes a census. Raises unless there is room for `size` more bytes."""
        budget, held = self._budget, 0
        if size <= budget:
            growth = int(max(resident_bytes() - self._resident_at_first, 0))
            held = self._census.count(roots, stacks, budget - size, growth)
            if held + size > budget and give_way is not None and give_way():
                held = self._census.count(roots, stacks, budget - size)
        if held + size > budget:
            raise LimitExceeded(
                "memory_exceeded",
                f"the program needs more than {budget:,} bytes of memory",
                hint="hold less data at once, or raise Limits(max_memory=...)",
            )
        # The floor keeps a program that lives near its budget from doing nothing but counting.
        room = max(budget - held - size, budget // 4)
        self._resident_mark = resident_bytes() + room
        return room
