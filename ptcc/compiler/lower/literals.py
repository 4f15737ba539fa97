"""Inline forms that build a collection, or hand a value out."""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.keys import is_plain_key
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.prims import call, inline, lower_unhoisted

_VECTOR_BYTES: Final = 64
_MAP_BYTES: Final = 192
_VALUE_BYTES: Final = 32
_MOST_NAMES: Final = 32


@inline("#fresh")
def fresh(lowering: Lowering, node: ir.Prim) -> Value:
    literal = node.args[0]
    return lower_unhoisted(lowering, literal) if type(literal) is ir.Prim else lowering.value(literal)


@inline("vector")
def vector(lowering: Lowering, node: ir.Prim) -> Value:
    items = [item.expr for item in lowering.operands(node.args)]
    lowering.weight += _VECTOR_BYTES + _VALUE_BYTES * len(items)
    return Value(lowering.py.placed(ast.List(items, ast.Load())), kinds.LIST)


@inline("hash-map")
def hash_map(lowering: Lowering, node: ir.Prim) -> Value | None:
    is_own_key = (type(key) is ir.Const and type(key.value) is not bool for key in node.args[::2])
    if len(node.args) % 2 or not all(is_own_key):
        return None
    parts = [part.expr for part in lowering.operands(node.args)]
    lowering.weight += _MAP_BYTES + _VALUE_BYTES * len(parts)
    return Value(lowering.py.placed(ast.Dict([*parts[::2]], parts[1::2])), kinds.OWN_DICT)


@inline("hash-set")
def hash_set(lowering: Lowering, node: ir.Prim) -> Value | None:
    if node.args:
        return None
    lowering.weight += _MAP_BYTES
    return Value(lowering.py.call("Set"), kinds.SET)


@inline("select-keys")
def select_keys(lowering: Lowering, node: ir.Prim) -> Value | None:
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
    slow = call(lowering, node, operands)
    lowering.weight += 2 * _MAP_BYTES
    lowering.emit(py.if_(lowering.is_kind(operands[0], kinds.DICT), quick, [py.assign(result, slow.expr)]))
    return Value(py.name(result), slow.kind)


@inline("#export")
def export(lowering: Lowering, node: ir.Prim) -> Value:
    py, (value,) = lowering.py, lowering.atoms(node.args)
    return Value(py.choose(lowering.is_kind(value, kinds.SCALAR), value.expr, py.call("export", value.expr)))


@inline("#note #note-key")
def note(lowering: Lowering, node: ir.Prim) -> Value:
    py, (types, value) = lowering.py, lowering.atoms(node.args)
    plain = kinds.SCALAR if node.builtin.name == "#note" else kinds.PLAIN_KEY & ~kinds.DECIMAL
    if not kinds.within(value.kind, plain):
        last = lowering.at_start("noted", py.name("str"))
        record = [
            py.assign(last, py.type_of(value.expr)),
            py.do(py.method(types.expr, "add", py.name(last))),
        ]
        is_new = py.compare(lowering.type_of(value), "is not", py.name(last))
        lowering.emit(py.if_(py.all_(is_new, py.compare(value.expr, "is not", py.const(None))), record))
        if type(value.expr) is ast.Name:
            lowering.frame.known[-1].types.setdefault(value.expr.id, py.name(last))
    return value
