"""Inline forms that read from a collection."""

import ast
from typing import TYPE_CHECKING

from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.lower import kinds
from ptcc.compiler.lower.emitter import KEYED, PLAIN_KEY, Value
from ptcc.compiler.lower.kinds import DICT, INT, LIST, NIL, SET, STR
from ptcc.compiler.lower.prims import call, guarded, inline
from ptcc.compiler.lower.text import group_found

if TYPE_CHECKING:
    from ptcc.compiler.lower.lowering import Lowering


def _field_name(node: ir.Node) -> str | None:
    return str(node.value) if type(node) is ir.Const and isinstance(node.value, str) else None


def _other_spelling(node: ir.Node) -> str | None:
    is_hyphenated = type(node) is ir.Const and type(node.value) is Keyword and "-" in node.value
    return (_field_name(node) or "").replace("-", "_") if is_hyphenated else None


def is_plain_key(node: ir.Node) -> bool:
    """Whether this is a constant that is its own key, and finds no other."""
    return _field_name(node) is not None and _other_spelling(node) is None


@inline("get")
def get(lowering: "Lowering", node: ir.Prim) -> Value:
    operands = lowering.atoms(node.args)
    target = node.args[0]
    if (
        _field_name(node.args[1]) is None
        or len(operands) > 2
        or type(target) is not ir.Local
        or target.var.mutable
    ):
        return look_up(lowering, node, operands)
    # The same field of the same value, earlier on every path to here, need not be read again.
    fact = (operands[0].expr, _field_name(node.args[1]), _other_spelling(node.args[1]))
    if (known := lowering.frame.facts.get(fact)) is None:
        known = lowering.atom(look_up(lowering, node, operands), fact[1] or "field")
        lowering.learn(fact, known)
    return lowering.narrowed(known)


def look_up(lowering: "Lowering", node: ir.Prim, operands: list[Value]) -> Value:
    py, (target, key, *rest) = lowering.py, operands
    default = [value.expr for value in rest if value.kind != NIL]
    if (name := _field_name(node.args[1])) is not None and target.kind & DICT:
        return _field(lowering, node, operands, name, default)
    plain = lowering.is_kind(key, PLAIN_KEY)
    if target.kind == DICT:
        return guarded(lowering, node, operands, plain, py.method(target.expr, "get", key.expr, *default))
    if target.kind == SET:
        member = py.choose(
            py.compare(key.expr, "in", target.expr), key.expr, (default or [py.const(None)])[0]
        )
        return guarded(lowering, node, operands, plain, member)
    found = py.all_(lowering.is_kind(target, DICT), plain, py.compare(key.expr, "in", target.expr))
    if key.kind == INT or target.kind == LIST:
        found = py.any_(_has_index(lowering, target, key), found)
    return guarded(lowering, node, operands, found, py.item(target.expr, key.expr))


def _field(
    lowering: "Lowering", node: ir.Prim, operands: list[Value], name: str, default: list[ast.expr]
) -> Value:
    py, target = lowering.py, operands[0]
    is_row = target.kind != DICT and type(target.expr) is ast.Name and target.expr.id in lowering.rows

    def read(spelling: str, *otherwise: ast.expr) -> ast.expr:
        if is_row:
            return py.call("field", target.expr, py.const(spelling), *otherwise)
        return py.method(target.expr, "get", py.const(spelling), *otherwise)

    other = _other_spelling(node.args[1])
    fast = read(name, *default) if other is None else read(name, read(other, *default))
    if not is_row:
        return guarded(lowering, node, operands, lowering.is_kind(target, DICT), fast)
    # A row is nearly always a dict, so it is cheaper to ask forgiveness than to test its type.
    result = lowering.local(name)
    lowering.emit(
        py.try_(py.assign(result, fast), "TypeError", py.assign(result, call(lowering, node, operands).expr))
    )
    return Value(py.name(result))


def _has_index(lowering: "Lowering", vector: Value, index: Value) -> ast.expr:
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
def nth(lowering: "Lowering", node: ir.Prim) -> Value:
    position, source = _position(node), node.args[0]
    if position is not None and (group := group_found(lowering, source, position)):
        return group
    py, operands = lowering.py, lowering.atoms(node.args)
    vector = operands[0]
    index = operands[1] if len(operands) > 1 else lowering.constant(position)
    if position is not None and 0 <= position < lowering.widths.get(vector.expr, 0):
        return Value(py.all_(vector.expr, py.item(vector.expr, index.expr)))
    slow = call(lowering, node, operands).expr
    if len(operands) < 3 and index.kind == INT and vector.kind & NIL:
        slow = py.choose(py.compare(vector.expr, "is", py.const(None)), py.const(None), slow)
    return Value(py.choose(_has_index(lowering, vector, index), py.item(vector.expr, index.expr), slow))


@inline("key val")
def entry_part(lowering: "Lowering", node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (entry,) = operands
    is_pair = py.all_(
        lowering.is_kind(entry, LIST), py.compare(py.call("len", entry.expr), "==", py.const(2))
    )
    return guarded(
        lowering, node, operands, is_pair, py.item(entry.expr, py.const(int(node.builtin.name == "val")))
    )


@inline("peek last")
def last(lowering: "Lowering", node: ir.Prim) -> Value | None:
    source = node.args[0]
    while type(source) is ir.Let:
        source = source.body
    if ir.prim_name(source) in ("sort", "sort-by", "#sort-by"):
        return None  # the builtin warns if the sort has put nil there
    py, operands = lowering.py, lowering.atoms(node.args)
    has_items = _has_index(lowering, operands[0], lowering.constant(0))
    return guarded(lowering, node, operands, has_items, py.item(operands[0].expr, py.const(-1)))


@inline("#sequential #items #splice #rest-at")
def as_vector(lowering: "Lowering", node: ir.Prim) -> Value:
    value, *_ = operands = lowering.atoms(node.args)
    if node.builtin.name == "#sequential" and kinds.within(value.kind, LIST | NIL):
        return value
    result = guarded(lowering, node, operands, lowering.is_kind(value, LIST), value.expr)
    return Value(result.expr, LIST if node.builtin.name == "#items" or value.kind == LIST else kinds.ANY)


@inline("count empty?")
def count(lowering: "Lowering", node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    (value,) = operands
    sized = py.const(True) if kinds.within(value.kind, LIST | KEYED) else lowering.is_kind(value, LIST)
    if node.builtin.name == "empty?":
        return guarded(lowering, node, operands, sized, py.not_(value.expr))
    simple_text = py.all_(lowering.is_kind(value, STR), py.method(value.expr, "isascii"))
    return guarded(lowering, node, operands, py.any_(sized, simple_text), py.call("len", value.expr))


@inline("contains?")
def contains(lowering: "Lowering", node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    container, key = operands
    plain = py.const(True) if is_plain_key(node.args[1]) else lowering.is_kind(key, PLAIN_KEY)
    guard = py.all_(lowering.is_kind(container, KEYED), plain)
    return guarded(lowering, node, operands, guard, py.compare(key.expr, "in", container.expr))
