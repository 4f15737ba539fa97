"""Inline forms that change a collection, and the `Update` node."""

import ast
from typing import TYPE_CHECKING, Final

from ptcc.compiler import ir
from ptcc.compiler.lower import kinds
from ptcc.compiler.lower.emitter import OWN_KEY, PLAIN_KEY, Value
from ptcc.compiler.lower.kinds import DICT, LIST, SET
from ptcc.compiler.lower.lookups import is_plain_key, look_up
from ptcc.compiler.lower.prims import call, inline

if TYPE_CHECKING:
    from ptcc.compiler.lower.lowering import Lowering

_ITEM_BYTES: Final = 40
_ENTRY_BYTES: Final = 96


def _stored_key(lowering: "Lowering", container: Value, key: Value, node: ir.Node) -> ast.expr:
    """The key under which a dict or set of ours has this value."""
    py = lowering.py
    if is_plain_key(node):
        return key.expr
    return py.choose(lowering.is_kind(key, PLAIN_KEY), key.expr, py.call("key_in", container.expr, key.expr))


def _either(
    lowering: "Lowering", node: ir.Prim, operands: list[Value], guard: ast.expr, fast: ast.stmt
) -> Value:
    """The statement `fast`, or else the builtin, whose result takes the collection's place."""
    py, target = lowering.py, operands[0]
    if type(guard) is ast.Constant and guard.value:
        lowering.emit(fast)
        return target
    name = lowering.assignable(target)
    slow = py.assign(name, call(lowering, node, operands).expr)
    lowering.emit(slow if type(guard) is ast.Constant else py.if_(guard, [fast], [slow]))
    return Value(py.name(name), kinds.of_changed(target.kind))


@inline("#conj!")
def conj(lowering: "Lowering", node: ir.Prim) -> Value:
    py, target = lowering.py, lowering.atom(lowering.value(node.args[0]))
    item = lowering.value(node.args[1])
    py.at = node.at
    if target.kind != LIST:
        item = lowering.atom(item)
    lowering.weight += _ITEM_BYTES if target.kind == LIST else _ENTRY_BYTES
    if target.kind == SET:
        lowering.emit(py.do(py.method(target.expr, "add", _stored_key(lowering, target, item, node.args[1]))))
        return target
    append = py.do(py.method(target.expr, "append", item.expr))
    return _either(lowering, node, [target, item], lowering.is_kind(target, LIST), append)


@inline("#assoc!")
def assoc(lowering: "Lowering", node: ir.Prim) -> Value:
    return _assoc(lowering, node, lowering.atoms(node.args), node.args[1])


def _assoc(lowering: "Lowering", node: ir.Prim, operands: list[Value], written_key: ir.Node) -> Value:
    py, (target, key, value) = lowering.py, operands
    lowering.weight += _ENTRY_BYTES
    if target.kind == DICT:
        lowering.emit(py.store(target.expr, _stored_key(lowering, target, key, written_key), value.expr))
        return target
    plain = py.const(True) if is_plain_key(written_key) else lowering.is_kind(key, PLAIN_KEY)
    guard = py.all_(lowering.is_kind(target, DICT), plain)
    if key.kind & kinds.INT:
        in_range = py.compare(py.const(0), "<=", key.expr, "<", py.call("len", target.expr))
        guard = py.any_(
            guard, py.all_(lowering.is_kind(target, LIST), lowering.is_kind(key, kinds.INT), in_range)
        )
    return _either(lowering, node, operands, guard, py.store(target.expr, key.expr, value.expr))


def _exact_key(lowering: "Lowering", value: Value) -> ast.expr:
    py = lowering.py
    likely = lowering.is_kind(value, kinds.STR) if value.kind == kinds.ANY else py.const(False)
    is_own = py.any_(likely, lowering.is_kind(value, OWN_KEY))
    return py.choose(is_own, value.expr, py.call("to_key", value.expr))


@inline("#add! #tally! #group!")
def gather(lowering: "Lowering", node: ir.Prim) -> Value:
    py, (target, label, *items) = lowering.py, lowering.atoms(node.args)
    key, table = lowering.atom(Value(_exact_key(lowering, label)), "key").expr, target.expr
    lowering.weight += _ENTRY_BYTES
    if node.builtin.name == "#add!":
        lowering.emit(py.do(py.method(table, "add", key)))
    elif node.builtin.name == "#tally!":
        lowering.emit(
            py.store(table, key, py.binary(py.method(table, "get", key, py.const(0)), "+", items[0].expr))
        )
    else:
        append = py.do(py.method(py.item(table, key), "append", items[0].expr))
        start = py.store(table, key, py.placed(ast.List([items[0].expr], ast.Load())))
        lowering.emit(py.if_(py.compare(key, "in", table), [append], [start]))
    return lowering.constant(None)


def lower_update(lowering: "Lowering", node: ir.Update) -> Value:
    py, (target, key) = lowering.py, lowering.atoms([node.target, node.key])
    default = lowering.atom(lowering.value(node.default))
    py.at = node.at
    if direct := node.in_place and target.kind == DICT:
        key = lowering.atom(Value(_stored_key(lowering, target, key, node.key), key.kind), "key")
        old = Value(
            py.method(target.expr, "get", key.expr, *([] if default.kind == kinds.NIL else [default.expr]))
        )
    else:
        old = look_up(
            lowering, ir.prim(node.at, "get", node.target, node.key, node.default), [target, key, default]
        )
    old = lowering.variables[node.old] = lowering.named(
        Value(old.expr, lowering.reassigned.get(node.old, kinds.ANY)), "old"
    )
    if node.drafts is not None:
        table = lowering.value(ir.Local(node.at, node.drafts)).expr
        claimed = py.call(lowering.builtin(ir.record_of("#claim")), table, old.expr)
        is_new = py.compare(py.call("id", old.expr), "not in", table)
        lowering.emit(py.if_(is_new, [py.assign(lowering.assignable(old), claimed)]))
    value = lowering.value(node.value)
    py.at = node.at
    if direct:
        lowering.weight += _ENTRY_BYTES
        lowering.emit(py.store(target.expr, key.expr, value.expr))
        return target
    if node.in_place:
        return _assoc(lowering, ir.prim(node.at, "#assoc!"), [target, key, lowering.atom(value)], node.key)
    return call(lowering, ir.prim(node.at, "assoc"), [target, key, value])
