"""Keeps `if` statements from nesting deeper than CPython compiles or reads, by turning depth into flags.

if a:                       on = a;  off = not on
    if b: x()         =>    on2 = on and b
else: y()                   if on2: x()
                            if off: y()
"""

import ast
from typing import Final

from ptcc.compiler.lower.emitter import Emitter
from ptcc.compiler.lower.py import Block

DEEPEST_BLOCK: Final = 30


def flatten(block: Block, emitter: Emitter, depth: int = 0) -> Block:
    if depth >= DEEPEST_BLOCK:
        return _guarded(block, emitter)
    for statement in block:
        if type(statement) is ast.If or type(statement) is ast.For:
            statement.body = flatten(statement.body, emitter, depth + 1)
            statement.orelse = flatten(statement.orelse, emitter, depth + 1)
        elif type(statement) is ast.Try:
            statement.body = flatten(statement.body, emitter, depth + 1)
    return block


def _guarded(block: Block, emitter: Emitter) -> Block:
    py, flat = emitter.py, Block()
    pending = [(py.const(True), statement) for statement in reversed(block)]
    while pending:
        guard, statement = pending.pop()
        if type(statement) is ast.If:
            on, off = emitter.local("on"), emitter.local("off")
            flat.append(py.assign(on, py.all_(guard, statement.test)))
            flat.append(py.assign(off, py.all_(guard, py.not_(py.name(on)))))
            pending += [(py.name(off), inner) for inner in reversed(statement.orelse)]
            pending += [(py.name(on), inner) for inner in reversed(statement.body)]
            continue
        if type(statement) is ast.For or type(statement) is ast.Try:
            statement.body = _guarded(statement.body, emitter)
        flat.append(statement if type(guard) is ast.Constant else py.if_(guard, [statement]))
    return flat
