"""Inline forms that read from a collection."""

import ast
from collections.abc import Callable

from ptcc.compiler import ir, kinds
from ptcc.compiler.kinds import DICT, INT, LIST, NIL, OWN_DICT, SET, STR
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.keys import Key, field_name, lower_key, other_spelling
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.prims import call, guarded, inline
from ptcc.compiler.lower.py import is_atom
from ptcc.compiler.lower.text import group_found


@inline("get #expected")
def get(lowering: Lowering, node: ir.Prim) -> Value:
    (target,) = lowering.atoms(node.args[:1])
    key, default = lower_key(lowering, node.args[1]), lowering.atoms(node.args[2:])
    if default:
        return look_up(lowering, node, target, key, default)
    return _once(lowering, node, target, lambda: look_up(lowering, node, target, key, default))


@inline("#field")
def field(lowering: Lowering, node: ir.Prim) -> Value:
    """A subscript. A key that is missing raises KeyError, which leaves the fast version of a loop."""
    lowering.last_guard = None
    py, (target, key, *default) = lowering.py, lowering.atoms(node.args)
    absent = default[0].expr if default else py.const(None)

    def read() -> Value:
        if not kinds.within(target.kind, DICT | LIST | NIL) or (target.kind & LIST and key.kind != INT):
            general = ir.prim(node.at, "get", *node.args)
            return look_up(lowering, general, target, lower_key(lowering, node.args[1]), default)
        found = py.item(target.expr, key.expr)
        if (other := other_spelling(node.args[1])) is not None and target.kind != OWN_DICT:
            name = py.const(field_name(node.args[1]))
            has_name = py.compare(name, "in", target.expr)
            found = py.choose(has_name, py.item(target.expr, name), py.item(target.expr, py.const(other)))
        if default:  # a field that may be nil is mostly there all the same
            is_absent = py.all_(py.not_(_is_complete(lowering)), py.compare(key.expr, "not in", target.expr))
            found = py.choose(is_absent, absent, found)
        return Value(lowering.unless_nil(target, found, absent))

    return read() if default and default[0].kind != NIL else _once(lowering, node, target, read)


def _is_complete(lowering: Lowering) -> ast.expr:
    loop = lowering.frame.loops[-1]
    loop.complete = loop.complete or lowering.at_start("complete", lowering.py.const(True))
    return lowering.py.name(loop.complete)


def read_expected(lowering: Lowering, table: ast.expr, key: ast.expr, default: list[ast.expr]) -> ast.expr:
    """A subscript takes half the time of `get`. A new key leaves the fast version, while those are few."""
    py = lowering.py
    return py.choose(
        py.not_(_is_complete(lowering)), py.method(table, "get", key, *default), py.item(table, key)
    )


def _once(lowering: Lowering, node: ir.Prim, target: Value, read: Callable[[], Value]) -> Value:
    """The same field of the same value, earlier on every path to here, need not be read again."""
    source, name, fields = node.args[0], field_name(node.args[1]), lowering.frame.known[-1].fields
    while ir.prim_name(source) in ("get", "#field") or type(source) is ir.Guard:
        source = ir.operand(source)
    if name is None or type(source) is not ir.Local or source.var.mutable:
        return read()
    required = (target.expr, name, other_spelling(node.args[1]), "#field")
    path = (
        *required[:-1],
        "get" if node.args[2:] else node.builtin.name,
    )  # a `get` does not show that the key is there
    if (known := fields.get(required) or fields.get(path)) is not None:
        return lowering.narrowed(known)
    if is_atom((value := read()).expr):
        fields[path] = value
    else:
        lowering.unnamed_fields[value.expr] = path, name
    return value


def look_up(lowering: Lowering, node: ir.Prim, target: Value, key: Key, rest: list[Value]) -> Value:
    py, operands = lowering.py, [target, key.value, *rest]
    default = [value.expr for value in rest if value.kind != NIL]
    absent = default[0] if default else py.const(None)
    if (name := field_name(node.args[1])) is not None and target.kind & DICT:
        return _field(lowering, node, operands, name, default)
    if kinds.within(target.kind, OWN_DICT | NIL) and target.kind & OWN_DICT:
        guard = py.all_(lowering.is_kind(target, DICT), key.is_direct)
        found = py.method(target.expr, "get", key.direct, *default)
        if node.builtin.name == "#expected":
            found = read_expected(lowering, target.expr, key.direct, default)
        return guarded(lowering, node, operands, guard, found)
    if target.kind & ~kinds.OTHER == SET and key.direct is key.value.expr:
        member = py.choose(py.compare(key.direct, "in", target.expr), key.direct, absent)
        found = guarded(
            lowering, node, operands, py.all_(lowering.is_kind(target, SET), key.is_direct), member
        ).expr
        if target.kind & kinds.OTHER:  # a sorted set gives its own member, which may be of another kind
            return Value(found)
        return Value(found, key.value.kind | (rest[0].kind if rest else NIL))
    if key.value.kind == kinds.KEYWORD:  # which reads as a constant name would
        guard = py.all_(lowering.is_kind(target, DICT), py.compare(py.const("-"), "not in", key.direct))
        return guarded(lowering, node, operands, guard, py.method(target.expr, "get", key.direct, *default))
    # The spelling as given comes first, so a keyword that is found needs no other test.
    is_own = key.is_direct
    if key.direct is key.value.expr:
        is_own = py.any_(is_own, lowering.is_kind(key.value, kinds.KEYWORD))
    is_there = py.all_(lowering.is_kind(target, DICT), is_own, py.compare(key.direct, "in", target.expr))
    if kinds.within(key.value.kind, kinds.NUM) or (target.kind == LIST and key.direct is key.value.expr):
        is_there = py.any_(_has_index(lowering, target, key.value), is_there)
    return guarded(lowering, node, operands, is_there, py.item(target.expr, key.direct))


def _field(
    lowering: Lowering, node: ir.Prim, operands: list[Value], name: str, default: list[ast.expr]
) -> Value:
    py, target = lowering.py, operands[0]
    is_row = (
        bool(target.kind & kinds.OTHER) and type(target.expr) is ast.Name and target.expr.id in lowering.rows
    )

    def read(spelling: str, *otherwise: ast.expr) -> ast.expr:
        if is_row:
            return py.call("field", target.expr, py.const(spelling), *otherwise)
        return py.method(target.expr, "get", py.const(spelling), *otherwise)

    other = other_spelling(node.args[1])
    fast = read(name, *default) if other is None else read(name, read(other, *default))
    if kinds.within(target.kind, DICT | NIL):
        return Value(
            py.choose(lowering.is_kind(target, DICT), fast, default[0] if default else py.const(None))
        )
    if not is_row:
        return guarded(lowering, node, operands, lowering.is_kind(target, DICT), fast)
    # A row is nearly always a dict, so it is cheaper to ask forgiveness than to test its type.
    result = lowering.local(name)
    slow = py.assign(result, call(lowering, node, operands).expr)
    lowering.emit(py.try_([py.assign(result, fast)], "TypeError", [slow]))
    return Value(py.name(result))


def _has_index(lowering: Lowering, vector: Value, index: Value) -> ast.expr:
    py, length = lowering.py, lowering.py.call("len", vector.expr)
    if type(index.expr) is ast.Constant and type(index.expr.value) is int and index.expr.value >= 0:
        in_range = py.compare(length, ">", index.expr)
    else:
        in_range = py.compare(py.const(0), "<=", index.expr, "<", length)
    return py.all_(lowering.is_kind(vector, LIST), lowering.is_kind(index, INT), in_range)


def _position(node: ir.Prim) -> int | None:
    """The constant index at which a call with no default reads."""
    if len(node.args) == 1:
        return int(node.builtin.name == "second")
    index = node.args[1]
    return (
        index.value if len(node.args) == 2 and type(index) is ir.Const and type(index.value) is int else None
    )


@inline("nth first second")
def nth(lowering: Lowering, node: ir.Prim) -> Value:
    position, source = _position(node), node.args[0]
    if position is not None and (group := group_found(lowering, source, position)):
        return group
    py, operands = lowering.py, lowering.atoms(node.args)
    vector = operands[0]
    index = operands[1] if len(operands) > 1 else lowering.constant(position)
    if position is not None and 0 <= position < lowering.widths.get(vector.expr, 0):
        return Value(py.all_(vector.expr, py.item(vector.expr, index.expr)))
    slow = call(lowering, node, operands).expr
    if index.kind == INT and kinds.within(vector.kind, LIST | NIL):
        slow = operands[2].expr if operands[2:] else py.const(None)
    elif len(operands) < 3 and index.kind == INT and vector.kind & NIL:
        slow = py.choose(py.compare(vector.expr, "is", py.const(None)), py.const(None), slow)
    return Value(py.choose(_has_index(lowering, vector, index), py.item(vector.expr, index.expr), slow))


@inline("key val")
def entry_part(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (entry,) = operands
    is_pair = py.all_(
        lowering.is_kind(entry, LIST), py.compare(py.call("len", entry.expr), "==", py.const(2))
    )
    return guarded(
        lowering, node, operands, is_pair, py.item(entry.expr, py.const(int(node.builtin.name == "val")))
    )


@inline("peek last")
def last(lowering: Lowering, node: ir.Prim) -> Value | None:
    source = node.args[0].value if type(node.args[0]) is ir.Guard else node.args[0]
    if ir.prim_name(ir.unwrapped(source)) in ("sort", "sort-by", "#sort-by"):
        return None  # the builtin warns if the sort has put nil there
    py, operands = lowering.py, lowering.atoms(node.args)
    vector = operands[0].expr
    is_plain = lowering.is_kind(operands[0], LIST if operands[0].kind & kinds.OTHER else LIST | NIL)
    return guarded(
        lowering, node, operands, is_plain, py.choose(vector, py.item(vector, py.const(-1)), py.const(None))
    )


@inline("#sequential #items #splice #rest-at #candidates")
def as_vector(lowering: Lowering, node: ir.Prim) -> Value:
    value, *_ = operands = lowering.atoms(node.args)
    if node.builtin.name in ("#sequential", "#splice") and kinds.within(value.kind, LIST | NIL):
        return value
    result = guarded(lowering, node, operands, lowering.is_kind(value, LIST), value.expr)
    return Value(result.expr, LIST if node.builtin.name == "#items" or value.kind == LIST else kinds.ANY)


@inline("count empty?")
def count(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (value,) = operands
    sized = lowering.is_kind(value, LIST if value.kind & kinds.OTHER else LIST | DICT | SET)
    if node.builtin.name == "empty?":
        is_plain = (
            sized if value.kind & kinds.OTHER else lowering.is_kind(value, LIST | DICT | SET | STR | NIL)
        )
        return guarded(lowering, node, operands, is_plain, py.not_(value.expr))
    simple_text = py.all_(lowering.is_kind(value, STR), py.method(value.expr, "isascii"))
    return guarded(lowering, node, operands, py.any_(sized, simple_text), py.call("len", value.expr))


@inline("contains?")
def contains(lowering: Lowering, node: ir.Prim) -> Value:
    py, (container,), key = lowering.py, lowering.atoms(node.args[:1]), lower_key(lowering, node.args[1])
    guard = py.all_(lowering.is_kind(container, DICT | SET), key.is_direct)
    return guarded(
        lowering, node, [container, key.value], guard, py.compare(key.direct, "in", container.expr)
    )


@inline("#expect-map")
def expect_map(lowering: Lowering, node: ir.Prim) -> Value:
    operands = lowering.atoms(node.args)
    return guarded(lowering, node, operands, lowering.is_kind(operands[0], DICT), lowering.py.const(None))
