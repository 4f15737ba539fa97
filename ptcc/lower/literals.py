"""Inline forms that build a collection, or hand a value out."""

import ast
from typing import TYPE_CHECKING, Final

from ptcc import ir
from ptcc.lower import kinds
from ptcc.lower.emitter import Value
from ptcc.lower.prims import afresh, inline

if TYPE_CHECKING:
    from ptcc.lower.lowering import Lowering

_VECTOR_BYTES: Final = 64
_MAP_BYTES: Final = 192
_VALUE_BYTES: Final = 32


@inline("#fresh")
def fresh(lowering: "Lowering", node: ir.Prim) -> Value:
    literal = node.args[0]
    return afresh(lowering, literal) if type(literal) is ir.Prim else lowering.value(literal)


@inline("vector")
def vector(lowering: "Lowering", node: ir.Prim) -> Value:
    items = [item.expr for item in lowering.operands(node.args)]
    lowering.weight += _VECTOR_BYTES + _VALUE_BYTES * len(items)
    return Value(lowering.py.placed(ast.List(items, ast.Load())), kinds.LIST)


@inline("hash-map")
def hash_map(lowering: "Lowering", node: ir.Prim) -> Value | None:
    is_own_key = (type(key) is ir.Const and type(key.value) is not bool for key in node.args[::2])
    if len(node.args) % 2 or not all(is_own_key):
        return None
    parts = [part.expr for part in lowering.operands(node.args)]
    lowering.weight += _MAP_BYTES + _VALUE_BYTES * len(parts)
    return Value(lowering.py.placed(ast.Dict([*parts[::2]], parts[1::2])), kinds.DICT)


@inline("#export")
def export(lowering: "Lowering", node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (value,) = operands
    if kinds.within(value.kind, kinds.SCALAR):
        return value
    return Value(py.choose(lowering.is_kind(value, kinds.SCALAR), value.expr, py.call("export", value.expr)))
