"""Inline forms that build a collection, or hand a value out."""

import ast
from typing import TYPE_CHECKING, Final

from ptcc.compiler import ir
from ptcc.compiler.lower import kinds
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lookups import is_plain_key
from ptcc.compiler.lower.prims import call, inline, lower_unhoisted
from ptcc.compiler.lower.py import Block

if TYPE_CHECKING:
    from ptcc.compiler.lower.lowering import Lowering

_VECTOR_BYTES: Final = 64
_MAP_BYTES: Final = 192
_VALUE_BYTES: Final = 32
_MOST_NAMES: Final = 32


@inline("#fresh")
def fresh(lowering: "Lowering", node: ir.Prim) -> Value:
    literal = node.args[0]
    return lower_unhoisted(lowering, literal) if type(literal) is ir.Prim else lowering.value(literal)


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


@inline("select-keys")
def select_keys(lowering: "Lowering", node: ir.Prim) -> Value | None:
    names = [*node.args[1].children()]
    if (
        ir.prim_name(node.args[1]) != "vector"
        or len(names) > _MOST_NAMES
        or not all(map(is_plain_key, names))
    ):
        return None
    py, operands, result = lowering.py, lowering.atoms(node.args), lowering.local("selected")
    source, quick = operands[0].expr, [py.assign(result, py.placed(ast.Dict([], [])))]
    for key in lowering.atoms(names):
        store = py.store(py.name(result), key.expr, py.item(source, key.expr))
        quick.append(py.if_(py.compare(key.expr, "in", source), [store]))
    return _new_map(lowering, node, operands, lowering.is_kind(operands[0], kinds.DICT), quick, result)


@inline("assoc")
def assoc(lowering: "Lowering", node: ir.Prim) -> Value | None:
    if len(node.args) != 3 or not is_plain_key(node.args[1]):
        return None
    py, operands, result = lowering.py, lowering.atoms(node.args), lowering.local("changed")
    source, key, value = operands
    is_small = py.compare(py.call("len", source.expr), "<", py.const(_MOST_NAMES))
    quick = [py.assign(result, py.call("dict", source.expr)), py.store(py.name(result), key.expr, value.expr)]
    return _new_map(
        lowering, node, operands, py.all_(lowering.is_kind(source, kinds.DICT), is_small), quick, result
    )


def _new_map(
    lowering: "Lowering", node: ir.Prim, operands: list[Value], guard: ast.expr, quick: Block, result: str
) -> Value:
    py, slow = lowering.py, call(lowering, node, operands)
    lowering.weight += 2 * _MAP_BYTES
    lowering.emit(py.if_(guard, quick, [py.assign(result, slow.expr)]))
    return Value(py.name(result), slow.kind)


@inline("#export")
def export(lowering: "Lowering", node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (value,) = operands
    if kinds.within(value.kind, kinds.SCALAR):
        return value
    return Value(py.choose(lowering.is_kind(value, kinds.SCALAR), value.expr, py.call("export", value.expr)))
