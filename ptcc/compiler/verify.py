"""The second check on the compiler's output, made on the bytecode that will really run.

It proves that the code imports nothing, names only what it defines or is granted, and cannot repeat
without passing the meter: every cycle in a function goes through a `for` over `each` or `spin`,
and every function that can be part of a cycle of calls opens with a beat.
"""

import opcode
from bisect import bisect_right
from collections.abc import Iterator
from copy import copy
from graphlib import CycleError, TopologicalSorter
from types import CodeType
from typing import Any, Final

from bytecode import CompilerFlags, ConcreteBytecode

from ptc_runtime.abi import GRANTS
from ptc_runtime.budget.meter import paced, spend
from ptcc.compiler.lower.emitter import ENTRY
from ptcc.compiler.policy import ATTRIBUTES, UnsafeCode

_METERS: Final = frozenset({"each", "spin"})
_STACK_CHECK: Final = ["next", "BEAT", "call", "jump", "strained", "call"]
_JUMPS: Final = frozenset(opcode.hasjrel)
_NAMED: Final = frozenset(opcode.hasname)
_ATTRIBUTE_READS: Final = frozenset({"LOAD_ATTR", "LOAD_METHOD"})
_UNNAMED_ACCESS: Final = frozenset({"BEFORE_WITH", "LOAD_BUILD_CLASS", "LOAD_SPECIAL", "MATCH_CLASS"})
"""These reach builtins or attributes that the code does not list among its names."""
_FILLERS: Final = frozenset(
    {
        "CACHE",
        "EXTENDED_ARG",
        "NOP",
        "NOT_TAKEN",
        "PRECALL",
        "PUSH_NULL",
        "RESUME",
        "TO_BOOL",
        "COPY_FREE_VARS",
    }
)
_NO_FALL_THROUGH: Final = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_", "RERAISE", "RAISE_")
_LOADS: Final = ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_DEREF", "LOAD_GLOBAL")
_SHIFTS: Final = {"LOAD_GLOBAL": 1, "LOAD_ATTR": 0 if "LOAD_METHOD" in opcode.opname[:256] else 1}
_FORBIDDEN_FLAGS: Final = (
    CompilerFlags.VARKEYWORDS
    | CompilerFlags.GENERATOR
    | CompilerFlags.COROUTINE
    | CompilerFlags.ASYNC_GENERATOR
)


def verify(module: CodeType) -> None:
    top = _Code(module)
    defined = {top.name_at(index) for index, op in enumerate(top.ops) if op == "STORE_NAME"}
    if stolen := defined & GRANTS.keys():
        raise UnsafeCode(f"rebinds the granted name {min(stolen)}")
    readable = GRANTS.keys() | (defined - {ENTRY})
    decoded: dict[tuple[bytes, bytes], _Code] = {}
    pending = [top]
    while pending:
        code = pending.pop()
        code.check_names(readable, may_define=code is top)
        code.check_loops()
        if code is not top and not (code.name == ENTRY and code.source in module.co_consts):
            code.check_beat()
        pending += [_read(inner, decoded) for inner in code.source.co_consts if type(inner) is CodeType]


def _read(source: CodeType, decoded: "dict[tuple[bytes, bytes], _Code]") -> "_Code":
    """Decoding is the slow part, and functions often differ only in their names and constants."""
    if (key := (source.co_code, source.co_exceptiontable)) not in decoded:
        decoded[key] = _Code(source)
    spend()
    code = copy(decoded[key])
    code.source, code.name = source, source.co_name
    return code


class _Code:
    """The instructions of one code object, without those that only fill space."""

    def __init__(self, source: CodeType) -> None:
        self.source, self.name = source, source.co_name
        # Positions are slow to decode, and of no use here.
        concrete = ConcreteBytecode.from_code(source.replace(co_linetable=b""), extended_arg=True)
        self.handlers = concrete.exception_table
        self.ops: list[str] = []
        self.args: list[int] = []
        self.index_at: list[int] = []
        """For each word of the code, the instruction that runs next from there."""
        self.named: list[int] = []
        jumps: list[tuple[int, int]] = []
        extended = 0
        instruction: Any
        for word, instruction in enumerate(paced(list(concrete))):
            self.index_at.append(len(self.ops))
            op = instruction.name
            if op in _FILLERS:
                extended = (extended | instruction.arg) << 8 if op == "EXTENDED_ARG" else 0
                continue
            arg = extended | instruction.arg if type(instruction.arg) is int else 0
            if instruction.opcode in _JUMPS:
                after = word + 1 + instruction.use_cache_opcodes()
                jumps.append((len(self.ops), after - arg if "BACKWARD" in op else after + arg))
            elif instruction.opcode in _NAMED:
                self.named.append(len(self.ops))
            self.ops.append(op)
            self.args.append(arg)
            extended = 0
        self.index_at.append(len(self.ops))
        self.jumps = {index: self.index_at[word] for index, word in jumps}

    def name_at(self, index: int) -> str:
        return self.source.co_names[self.args[index] >> _SHIFTS.get(self.ops[index], 0)]

    def refuse(self, problem: str) -> UnsafeCode:
        return UnsafeCode(f"{self.name} {problem}")

    def check_names(self, readable: set[str], *, may_define: bool) -> None:
        if self.source.co_flags & _FORBIDDEN_FLAGS:
            raise self.refuse("is a generator, a coroutine or takes keyword arguments")
        if unnamed := _UNNAMED_ACCESS.intersection(self.ops):
            raise self.refuse(f"has {min(unnamed)}")
        for index in self.named:
            op, name = self.ops[index], self.name_at(index)
            if op == "LOAD_GLOBAL" or op == "LOAD_NAME":
                allowed = name in readable
            else:
                allowed = name in ATTRIBUTES if op in _ATTRIBUTE_READS else op == "STORE_NAME" and may_define
            if not allowed or name.startswith("_"):
                raise self.refuse(f"has {op} {name}")

    def check_beat(self) -> None:
        if not any(op.startswith("CALL") for op in self.ops):
            return
        opening = [
            self.name_at(index)
            if op == "LOAD_GLOBAL"
            else "jump"
            if "JUMP" in op and "IF_FALSE" in op
            else op.lower()
            for index, op in enumerate(self.ops[: len(_STACK_CHECK)])
        ]
        if opening != _STACK_CHECK:
            raise self.refuse("makes calls, but does not open by passing the meter")

    def check_loops(self) -> None:
        landings = {*self.jumps.values(), *(self.index_at[entry.target] for entry in self.handlers)}
        metered = {index for index in self.jumps if self._is_metered_loop(index, landings)}
        backward = [target for index, target in self.jumps.items() if target <= index]
        backward += [
            self.index_at[entry.target] for entry in self.handlers if entry.target <= entry.stop_offset
        ]
        # Newer Pythons move handlers to the end and jump back from there, which alone makes no cycle.
        if not metered.issuperset(backward) and self._has_cycle_avoiding(metered, landings):
            raise self.refuse("has a loop that does not pass the meter")

    def _is_metered_loop(self, index: int, landings: set[int]) -> bool:
        """Whether this is the head of `for _ in meter(name or constant, ...)`."""
        if self.ops[index] != "FOR_ITER" or self.ops[index - 2 : index] != ["CALL", "GET_ITER"]:
            return False
        start, loaded = index - 2, 0
        while loaded <= self.args[index - 2]:
            start -= 1
            if start < 0 or not self.ops[start].startswith(_LOADS):
                return False
            loaded += self.ops[start].count("LOAD_")  # one instruction can load two locals
        straight = landings.isdisjoint(range(start + 1, index))
        return straight and self.ops[start] == "LOAD_GLOBAL" and self.name_at(start) in _METERS

    def _has_cycle_avoiding(self, metered: set[int], landings: set[int]) -> bool:
        """Only a landing can close a cycle, so the graph's nodes are the stretches between landings."""
        starts = sorted({0, *landings})
        sources: dict[int, list[int]] = {}
        for index, target in paced(self._edges(starts)):
            if target not in metered or index + 1 == target:
                sources.setdefault(target, []).append(starts[bisect_right(starts, index) - 1])
        try:
            TopologicalSorter(sources).prepare()
        except CycleError:
            return True
        return False

    def _edges(self, starts: list[int]) -> Iterator[tuple[int, int]]:
        yield from self.jumps.items()
        for start in starts[1:]:
            if not self.ops[start - 1].startswith(_NO_FALL_THROUGH):
                yield start - 1, start
        for entry in self.handlers:
            first, last = self.index_at[entry.start_offset], self.index_at[entry.stop_offset + 1] - 1
            for index in (first, *starts[bisect_right(starts, first) : bisect_right(starts, last)]):
                yield index, self.index_at[entry.target]
