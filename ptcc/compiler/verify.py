"""The second check on the compiler's output, made on the bytecode that will really run.

It proves that the code imports nothing, names only what it defines or is granted, and cannot repeat
without passing the meter: every cycle in a function goes through a `for` over one of `_METERS`,
and every function that can be part of a cycle of calls opens with a beat. In place of `each(items, ...)`
a `for` may take `items` itself, straight after a test of its length; or the chunk that a `for` over
`each_chunk` or `spin_chunks` has just taken.
"""

from bisect import bisect_right
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_VARKEYWORDS
from itertools import chain
from opcode import opmap, opname
from types import CodeType
from typing import Final

from ptc_runtime.abi import GRANTS
from ptc_runtime.budget.meter import paced, spend
from ptcc.compiler.instructions import Handler, Instructions, opcodes
from ptcc.compiler.lower.emitter import ENTRY
from ptcc.compiler.policy import ATTRIBUTES, UnsafeCode

_CHUNK_METERS: Final = frozenset({"each_chunk", "spin_chunks"})
_METERS: Final = _CHUNK_METERS | {"each", "paced", "spin"}
_INNER_HEAD: Final = bytes(opmap[name] for name in ("GET_ITER", "FOR_ITER"))
_LOCAL_READS: Final = opcodes("LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK")
_STORE_AND_READ: Final = opcodes("STORE_FAST_LOAD_FAST")
_STACK_CHECK: Final = ["next", "BEAT", "CALL", "JUMP_IF_FALSE", "strained", "CALL"]
_LOOP_HEAD: Final = bytes(opmap[name] for name in ("CALL", "GET_ITER", "FOR_ITER"))
_LOAD_GLOBAL: Final = opmap["LOAD_GLOBAL"]
_STORE_FAST: Final = opmap["STORE_FAST"]
_STORE_NAME: Final = opmap["STORE_NAME"]
_GLOBAL_READS: Final = opcodes("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_READS: Final = opcodes("LOAD_ATTR", "LOAD_METHOD")
_UNNAMED_ACCESS: Final = opcodes("BEFORE_WITH", "LOAD_BUILD_CLASS", "LOAD_SPECIAL", "MATCH_CLASS")
"""These reach builtins or attributes that the code does not list among its names."""
_CALLS: Final = opcodes("CALL.*")
_JUMPS_IF_FALSE: Final = opcodes(".*JUMP.*IF_FALSE.*")
_NO_FALL_THROUGH: Final = opcodes("JUMP_FORWARD", "JUMP_BACKWARD.*", "RETURN_.*", "RERAISE", "RAISE_.*")
_LOADS: Final = opcodes("LOAD_FAST.*", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_DEREF", "LOAD_GLOBAL")
_SHORT_LIST: Final = (
    _CALLS, opcodes("LOAD_CONST", "LOAD_SMALL_INT"), opcodes("COMPARE_OP"), _JUMPS_IF_FALSE, _LOADS,
    opcodes("JUMP_FORWARD"),
)  # fmt: skip
_FORBIDDEN_FLAGS: Final = CO_VARKEYWORDS | CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def verify(module: CodeType) -> None:
    top = _Code(module)
    defined = {name for op, name in top.named if op == _STORE_NAME}
    if stolen := defined & GRANTS.keys():
        raise UnsafeCode(f"rebinds the granted name {min(stolen)}")
    readable = GRANTS.keys() | (defined - {ENTRY})
    pending = [top]
    while pending:
        spend()
        each = pending.pop()
        each.check_names(readable, may_define=each is top)
        each.check_loops()
        if each is not top and not (each.code.co_name == ENTRY and each.code in module.co_consts):
            each.check_beat()
        pending += [_Code(inner) for inner in each.code.co_consts if type(inner) is CodeType]


class _Code(Instructions):
    def refuse(self, problem: str) -> UnsafeCode:
        return UnsafeCode(f"{self.code.co_name} {problem}")

    def check_names(self, readable: set[str], *, may_define: bool) -> None:
        if self.code.co_flags & _FORBIDDEN_FLAGS:
            raise self.refuse("is a generator, a coroutine or takes keyword arguments")
        for op in _UNNAMED_ACCESS:
            if op in self.ops:
                raise self.refuse(f"has {opname[op]}")
        for op, name in self.named:
            if op in _GLOBAL_READS:
                allowed = name in readable
            else:
                allowed = name in ATTRIBUTES if op in _ATTRIBUTE_READS else op == _STORE_NAME and may_define
            if not allowed or name[0] == "_":
                raise self.refuse(f"has {opname[op]} {name}")

    def check_beat(self) -> None:
        if (
            self.has_any(_CALLS)
            and list(map(self._word_for, range(len(self.ops[: len(_STACK_CHECK)])))) != _STACK_CHECK
        ):
            raise self.refuse("makes calls, but does not open by passing the meter")

    def _word_for(self, index: int) -> str:
        if (op := self.ops[index]) == _LOAD_GLOBAL:
            return self.name(op, self.args[index])
        return "JUMP_IF_FALSE" if op in _JUMPS_IF_FALSE else opname[op]

    def check_loops(self) -> None:
        if not self.may_go_back():
            return
        jumps, handlers = self.branches()
        landings = {*jumps.values(), *[target for _, _, target in handlers]}
        backward = {target for index, target in jumps.items() if target <= index}
        backward.update([target for _, last, target in handlers if target <= last])
        meters = {index: self._meter_of(index, landings, jumps) for index in backward}
        metered = {index for index, meter in meters.items() if meter in _METERS}
        chunked = [index for index, meter in meters.items() if meter in _CHUNK_METERS]
        metered |= backward & {self._loop_over_chunk(index, landings) for index in chunked}
        # Newer Pythons move handlers to the end and jump back from there, which alone makes no cycle.
        if metered != backward and self._has_cycle_avoiding(metered, landings, jumps, handlers):
            raise self.refuse("has a loop that does not pass the meter")

    def _meter_of(self, index: int, landings: set[int], jumps: dict[int, int]) -> str | None:
        """The name of `meter`, if this is the head of `for _ in meter(name or constant, ...)`."""
        if self.ops[index - 2 : index + 1] != _LOOP_HEAD:
            return None
        start, loaded = index - 2, 0
        while loaded <= self.args[index - 2]:
            start -= 1
            if start < 0 or self.ops[start] not in _LOADS:
                return None
            loaded += opname[self.ops[start]].count("LOAD_")  # one instruction can load two locals
        meter = self._word_for(start)
        if index - 1 in landings and not (
            meter == "each" and self._is_short_list(start - 1, index - 1, landings, jumps)
        ):
            return None
        return meter if landings.isdisjoint(range(start + 1, index - 1)) else None

    def _loop_over_chunk(self, outer: int, landings: set[int]) -> int | None:
        """The head of `for _ in chunk`, if that is the first thing in the loop `for chunk in ...`."""
        ops, args, store = self.ops, self.args, outer + 1
        if ops[store] in _STORE_AND_READ:
            read, is_same = store, args[store] >> 4 == args[store] & 15
        else:
            read = store + 1
            is_same = ops[store] == _STORE_FAST and ops[read] in _LOCAL_READS and args[store] == args[read]
        is_direct = ops[read + 1 : read + 3] == _INNER_HEAD and landings.isdisjoint(range(store, read + 2))
        return read + 2 if is_same and is_direct else None

    def _is_short_list(self, jump: int, target: int, landings: set[int], jumps: dict[int, int]) -> bool:
        """Whether `jump`, the only one to `target`, ends `items if ... len(items) <= constant`."""
        first = jump + 1 - len(_SHORT_LIST)
        return (
            [index for index, to in jumps.items() if to == target] == [jump]
            and first >= 0
            and all(op in allowed for op, allowed in zip(self.ops[first : jump + 1], _SHORT_LIST))
            and landings.isdisjoint(range(first, jump + 1))
        )

    def _has_cycle_avoiding(
        self, metered: set[int], landings: set[int], jumps: dict[int, int], handlers: list[Handler]
    ) -> bool:
        """Only a landing can close a cycle, so the graph's nodes are the stretches between landings."""
        starts = sorted({0, *landings})
        sources: dict[int, list[int]] = {}
        for index, target in paced(chain(jumps.items(), self._other_edges(starts, handlers))):
            if target not in metered or index + 1 == target:
                sources.setdefault(target, []).append(starts[bisect_right(starts, index) - 1])
        try:
            TopologicalSorter(sources).prepare()
        except CycleError:
            return True
        return False

    def _other_edges(self, starts: list[int], handlers: list[Handler]) -> Iterator[tuple[int, int]]:
        for start in starts[1:]:
            if self.ops[start - 1] not in _NO_FALL_THROUGH:
                yield start - 1, start
        for first, last, target in handlers:
            for index in (first, *starts[bisect_right(starts, first) : bisect_right(starts, last)]):
                yield index, target
