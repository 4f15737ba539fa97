"""Inline forms that change a collection, and the `Update` node."""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.kinds import DICT, LIST, OWN_DICT, SET
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.keys import Key, encoded, is_plain_key, lower_key, lower_usual_key
from ptcc.compiler.lower.lookups import look_up, read_expected
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.prims import call, guarded, inline

_ITEM_BYTES: Final = 40
_ENTRY_BYTES: Final = 96
_MAP_BYTES: Final = 384
_MOST_COPIED: Final = 32


def _either(
    lowering: Lowering, node: ir.Prim, operands: list[Value], guard: ast.expr, fast: ast.stmt
) -> Value:
    """The statement `fast`, or else the builtin, whose result takes the collection's place."""
    py, target = lowering.py, operands[0]
    if type(guard) is ast.Constant and guard.value:
        lowering.emit(fast)
        return target
    name = lowering.assignable(target)
    slow = py.assign(name, call(lowering, node, operands).expr)
    lowering.emit(slow if type(guard) is ast.Constant else py.if_(guard, [fast], [slow]))
    if not kinds.within(target.kind, kinds.BUILT):
        lowering.forget(name)
    return Value(py.name(name), kinds.of_changed(target.kind))


@inline("#conj!")
def conj(lowering: Lowering, node: ir.Prim) -> Value:
    py, target = lowering.py, lowering.atom(lowering.value(node.args[0]))
    lowering.weight += _ITEM_BYTES if target.kind == LIST else _ENTRY_BYTES
    if target.kind == SET:
        member = encoded(lowering, lower_key(lowering, node.args[1]), target)
        lowering.emit(py.do(py.method(target.expr, "add", member)))
        return target
    item = lowering.value(node.args[1])
    py.at = node.at
    if target.kind != LIST:
        item = lowering.atom(item)
    append = py.do(py.method(target.expr, "append", item.expr))
    return _either(lowering, node, [target, item], lowering.is_kind(target, LIST), append)


@inline("#assoc!")
def assoc_in_place(lowering: Lowering, node: ir.Prim) -> Value:
    (target,), key = lowering.atoms(node.args[:1]), lower_key(lowering, node.args[1])
    return _assoc_in_place(lowering, node, target, key, *lowering.atoms(node.args[2:]))


def _assoc_in_place(lowering: Lowering, node: ir.Prim, target: Value, key: Key, value: Value) -> Value:
    py = lowering.py
    lowering.weight += _ENTRY_BYTES
    if target.kind == OWN_DICT:
        lowering.emit(py.store(target.expr, encoded(lowering, key, target), value.expr))
        return target
    guard = py.all_(lowering.is_kind(target, DICT), key.is_direct)
    if key.value.kind & kinds.INT and target.kind & LIST:
        in_range = py.compare(py.const(0), "<=", key.direct, "<", py.call("len", target.expr))
        guard = py.any_(
            guard, py.all_(lowering.is_kind(target, LIST), lowering.is_kind(key.value, kinds.INT), in_range)
        )
    return _either(
        lowering, node, [target, key.value, value], guard, py.store(target.expr, key.direct, value.expr)
    )


@inline("assoc")
def assoc(lowering: Lowering, node: ir.Prim) -> Value | None:
    is_simple = len(node.args) == 3 and is_plain_key(node.args[1])
    return _changed_copy(lowering, node, lowering.atoms(node.args)) if is_simple else None


def _changed_copy(lowering: Lowering, node: ir.Prim, operands: list[Value]) -> Value:
    """For a key that is a constant name."""
    py, result, (source, key, value) = lowering.py, lowering.local("changed"), operands
    quick = [
        py.assign(result, py.method(source.expr, "copy")),
        py.store(py.name(result), key.expr, value.expr),
    ]
    lowering.weight += _MAP_BYTES
    if node.kind == OWN_DICT:  # the analysis has seen all its keys
        lowering.block += quick
        return Value(py.name(result), OWN_DICT)
    is_small = py.compare(py.call("len", source.expr), "<", py.const(_MOST_COPIED))
    slow = call(lowering, node, operands)
    lowering.emit(
        py.if_(py.all_(lowering.is_kind(source, DICT), is_small), quick, [py.assign(result, slow.expr)])
    )
    return Value(py.name(result), slow.kind)


@inline("#add! #tally! #group!")
def gather(lowering: Lowering, node: ir.Prim) -> Value:
    py, target = lowering.py, lowering.value(node.args[0])
    table = target.expr
    label, items = lower_key(lowering, node.args[1], kinds.OWN_KEY), lowering.atoms(node.args[2:])
    key = encoded(lowering, label)
    lowering.weight += _ENTRY_BYTES
    if node.builtin.name == "#group!":
        lowering.emit(py.do(py.method(py.item(table, key), "append", items[0].expr)))
    elif not items and target.kind != SET:
        lowering.emit(py.store(table, key, py.const(True)))
    elif all(times.expr is py.const(1) for times in items) and (batch := _batch_for(lowering, table)):
        lowering.emit(py.do(py.method(batch, "append", key)))
    elif not items:
        lowering.emit(py.do(py.method(table, "add", key)))
    else:
        key = lowering.atom(Value(key), "key").expr
        lowering.emit(
            py.store(table, key, py.binary(py.method(table, "get", key, py.const(0)), "+", items[0].expr))
        )
    return lowering.constant(None)


def _batch_for(lowering: Lowering, table: ast.expr) -> ast.expr | None:
    """A list of keys that go into `table` after each chunk. Nothing reads that until its loop is over.

    Not for an inner loop, since the list would then be longer than the meter allows a chunk to be.
    """
    py, (loop, *inner) = lowering.py, lowering.frame.loops
    if loop.after_chunk is None or inner or table in loop.made:
        return None
    if table not in loop.batches:
        batch = loop.batches[table] = py.name(lowering.at_start("batch", py.placed(ast.List([], ast.Load()))))
        loop.after_chunk.append(py.do(py.call(lowering.builtin(ir.record_of("#flush!")), table, batch)))
    return loop.batches[table]


@inline("#put!")
def put(lowering: Lowering, node: ir.Prim) -> Value:
    lowering.weight += _ENTRY_BYTES
    lowering.emit(lowering.py.store(*[operand.expr for operand in lowering.atoms(node.args)]))
    return lowering.constant(None)


@inline("#first?")
def is_first_sight(lowering: Lowering, node: ir.Prim) -> Value:
    py, (seen, others), key = (
        lowering.py,
        lowering.atoms(node.args[:2]),
        lower_usual_key(lowering, node.args[2]),
    )
    lowering.weight += _ENTRY_BYTES
    is_new = py.all_(
        py.compare(key.direct, "not in", seen.expr), py.not_(py.method(seen.expr, "add", key.direct))
    )
    return guarded(lowering, node, [seen, others, key.value], key.is_direct, is_new)


def lower_update(lowering: Lowering, node: ir.Update) -> Value:
    py, (target,), key = lowering.py, lowering.atoms([node.target]), lower_key(lowering, node.key)
    (default,) = lowering.atoms([node.default])
    py.at = node.at
    if is_direct := target.kind == OWN_DICT and (node.in_place or node.has_key):
        slot = (
            key.direct if node.has_key else lowering.atom(Value(encoded(lowering, key, target)), "key").expr
        )
        otherwise = [] if default.kind == kinds.NIL else [default.expr]
        if node.has_key:
            held = py.item(target.expr, slot)
        elif node.expects_key:
            held = read_expected(lowering, target.expr, slot, otherwise)
        else:
            held = py.method(target.expr, "get", slot, *otherwise)
    else:
        held = look_up(
            lowering, ir.prim(node.at, "get", node.target, node.key, node.default), target, key, [default]
        ).expr
    old = lowering.variables[node.old] = lowering.named(Value(held, node.old.kind), "old")
    if node.drafts is not None:
        table = lowering.value(ir.Local(node.at, node.drafts)).expr
        claimed = py.call(lowering.builtin(ir.record_of("#claim")), table, old.expr)
        is_new = py.compare(py.call("id", old.expr), "not in", table)
        lowering.emit(py.if_(is_new, [py.assign(lowering.assignable(old), claimed)]))
    value = lowering.value(node.value)
    py.at = node.at
    if node.in_place and is_direct:
        lowering.weight += _ENTRY_BYTES
        store = py.store(target.expr, slot, value.expr)
        if (
            node.old.mutable
            and type(value.expr) is ast.Name
            and kinds.within(old.kind, kinds.BUILT | kinds.NIL)
        ):
            # Mostly it is the same collection, changed in place.
            is_other = py.compare(value.expr, "is not", old.expr)
            is_there = default.kind == kinds.NIL and kinds.within(value.kind, kinds.BUILT)
            if is_there and value.expr is old.expr:
                return target
            store = py.if_(is_other, [store]) if is_there else store
        lowering.emit(store)
        return target
    if node.in_place:
        return _assoc_in_place(lowering, ir.prim(node.at, "#assoc!"), target, key, lowering.atom(value))
    change = ir.Prim(node.at, [], ir.record_of("assoc"), node.kind)
    if is_plain_key(node.key):
        return _changed_copy(lowering, change, [target, key.value, lowering.atom(value)])
    return Value(call(lowering, change, [target, key.value, value]).expr, node.kind)
