"""Decodes a code object for `verify`.

`dis` makes an object of each instruction, which takes longer than CPython takes to compile it.
Here the opcodes stay a byte string, so a search or a test of all of them is one call.
"""

import opcode
import re
from collections.abc import Iterator
from itertools import accumulate, compress
from types import CodeType
from typing import Final

from ptc_runtime.budget.meter import paced

_OPCODES: Final = {name: op for name, op in opcode.opmap.items() if op < 256}


def opcodes(*patterns: str) -> bytes:
    """Those of this Python whose whole names match one of the regexes."""
    matches = re.compile("|".join(patterns)).fullmatch
    return bytes(op for name, op in _OPCODES.items() if matches(name))


def _flags(ops: bytes) -> bytes:
    """A table for `bytes.translate`, which turns these opcodes to 1 and the rest to 0."""
    return bytes(op in ops for op in range(256))


_FILLERS: Final = opcodes(
    "CACHE", "COPY_FREE_VARS", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "RESUME", "TO_BOOL"
)
_IS_KEPT: Final = _flags(bytes(op for op in range(256) if op not in _FILLERS))
_IS_NAMED: Final = _flags(bytes(op for op in opcode.hasname if op < 256))
_BACKWARD: Final = opcodes(".*BACKWARD.*")
_EXTENSION: Final = re.compile(re.escape(opcodes("EXTENDED_ARG")))
_JUMP: Final = re.compile(b"[%b]\0*" % re.escape(bytes(op for op in opcode.hasjrel if op < 256)))
"""With the caches after it, since its distance counts from their end."""
_FLAGGED_NAMES: Final = opcodes("LOAD_GLOBAL", "" if "LOAD_METHOD" in _OPCODES else "LOAD_ATTR")
"""The lowest bit of their argument is a flag, and the rest is the name's index."""

Handler = tuple[int, int, int]
"""The first and the last of a range of instructions, and the one to which a fault in them goes."""


class Instructions:
    """Those of one code object, numbered without the ones that only fill space."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        raw = code.co_code
        self._word_ops, self._word_args = raw[::2], list(raw[1::2])
        for extension in _EXTENSION.finditer(self._word_ops):
            self._word_args[extension.end()] |= self._word_args[extension.start()] << 8
        self._kept = self._word_ops.translate(_IS_KEPT)
        self.ops = self._word_ops.translate(None, _FILLERS)
        self.args = list(compress(self._word_args, self._kept))
        pairs = compress(zip(self.ops, self.args, strict=True), self.ops.translate(_IS_NAMED))
        self.named = [(op, self.name(op, arg)) for op, arg in dict.fromkeys(pairs)]
        """Each opcode that takes a global's, an attribute's or a module's name, with that name."""

    def name(self, op: int, arg: int) -> str:
        return self.code.co_names[arg >> (op in _FLAGGED_NAMES)]

    def has_any(self, ops: bytes) -> bool:
        return len(self.ops.translate(None, ops)) < len(self.ops)

    def may_go_back(self) -> bool:
        return bool(self.code.co_exceptiontable) or self.has_any(_BACKWARD)

    def branches(self) -> tuple[dict[int, int], list[Handler]]:
        """The target of each jump, and the handlers."""
        ops, args = self._word_ops, self._word_args
        index_at = list(accumulate(self._kept, initial=0))  # for each word, the instruction that runs next
        jumps = {}
        for word, after in paced(list(map(re.Match.span, _JUMP.finditer(ops)))):
            jumps[index_at[word]] = index_at[
                after - args[word] if ops[word] in _BACKWARD else after + args[word]
            ]
        numbers = _varints(self.code.co_exceptiontable)
        handlers = [
            (index_at[start], max(index_at[start + length] - 1, index_at[start]), index_at[target])
            for start, length, target, _depth in zip(numbers, numbers, numbers, numbers, strict=True)
        ]
        return jumps, handlers


def _varints(table: bytes) -> Iterator[int]:
    """An exception table has six bits of a number in each byte, and sets the seventh if more follow."""
    number = 0
    for byte in table:
        number = number << 6 | byte & 63
        if not byte & 64:
            yield number
            number = 0
