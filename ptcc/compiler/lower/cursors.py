"""Inline forms for a loop that walks a sequence: by an index, which is never negative, or by `for`."""

import ast
from collections.abc import Callable
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.kinds import BOOL, LIST, OTHER
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.prims import guarded, inline
from ptcc.compiler.lower.py import Py


def _within(py: Py, sequence: ast.expr, index: ast.expr) -> ast.expr:
    return py.compare(index, "<", py.call("len", sequence))


_FOR_A_LIST: Final[dict[str, Callable[..., ast.expr]]] = {
    "#next-at": lambda py, sequence, index, count: py.choose(
        _within(py, sequence, py.binary(index, "+", count)), sequence, py.const(None)
    ),
    "#index-after": lambda py, sequence, index, count: py.binary(index, "+", count),
    "#item-at": lambda py, sequence, index: py.choose(
        _within(py, sequence, index), py.item(sequence, index), py.const(None)
    ),
    "#exhausted?": lambda py, sequence, index: py.not_(_within(py, sequence, index)),
}


@inline(" ".join(_FOR_A_LIST))
def step(lowering: Lowering, node: ir.Prim) -> Value:
    operands = lowering.atoms(node.args)
    fast = _FOR_A_LIST[node.builtin.name](lowering.py, *[operand.expr for operand in operands])
    return guarded(lowering, node, operands, lowering.is_kind(operands[0], LIST), fast)


@inline("#end? #current")
def driven(lowering: Lowering, node: ir.Prim) -> Value:
    py, (item,) = lowering.py, lowering.atoms(node.args)
    is_over = py.compare(item.expr, "is", py.name("END")) if item.kind & OTHER else py.const(False)
    if node.builtin.name == "#end?":
        return Value(is_over, BOOL)
    return Value(py.choose(is_over, py.const(None), item.expr), item.kind)
