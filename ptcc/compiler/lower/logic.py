"""Inline forms for truth, equality, order and type tests."""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.kinds import BOOL, KEYWORD, NIL, NUM, STR
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.numbers import is_small_integer, literal
from ptcc.compiler.lower.prims import call, guarded, inline

_SIGNS: Final = {"zero?": "==", "pos?": ">", "neg?": "<"}
_TYPE_TESTS: Final = {
    "string?": STR, "number?": NUM, "int?": kinds.INT, "keyword?": KEYWORD, "map?": kinds.DICT,
    "vector?": kinds.LIST,
}  # fmt: skip


@inline("not boolean")
def truth(lowering: Lowering, node: ir.Prim) -> Value:
    test = lowering.test(node.args[0])
    return Value(lowering.py.not_(test) if node.builtin.name == "not" else test, BOOL)


@inline("nil? some?")
def is_nil(lowering: Lowering, node: ir.Prim) -> Value:
    test = lowering.is_nil(lowering.atoms(node.args)[0])
    return Value(test if node.builtin.name == "nil?" else lowering.py.not_(test), BOOL)


@inline("reduced?")
def is_reduced(lowering: Lowering, node: ir.Prim) -> Value:
    py, (value,) = lowering.py, lowering.atoms(node.args)
    return Value(py.compare(py.type_of(value.expr), "is", py.name("Reduced")), BOOL)


@inline(" ".join(_TYPE_TESTS))
def has_type(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    # A value of another type may still be adopted as this one, so only a match is final.
    matches = lowering.is_kind(operands[0], _TYPE_TESTS[node.builtin.name])
    return guarded(lowering, node, operands, matches, py.const(True))


def _both(lowering: Lowering, operands: list[Value], kind: int) -> ast.expr:
    return lowering.py.all_(*[lowering.is_kind(operand, kind) for operand in operands])


def _evident_kind(operands: list[Value], choices: tuple[int, ...]) -> int | None:
    return next(
        (kind for kind in choices if any(kinds.within(operand.kind, kind) for operand in operands)), None
    )


@inline("= not=")
def equals(lowering: Lowering, node: ir.Prim) -> Value | None:
    if len(node.args) != 2:
        return None
    py, operands, differs = lowering.py, lowering.atoms(node.args), node.builtin.name == "not="
    a, b = operands
    if a.kind == NIL or b.kind == NIL:
        test = lowering.is_nil(b if a.kind == NIL else a)
        return Value(py.not_(test) if differs else test, BOOL)
    either = a.kind | b.kind
    if kinds.within(either, kinds.SCALAR) and (
        not either & BOOL or not either & NUM or STR in (a.kind, b.kind)
    ):
        guard = py.const(True)  # of scalars, Python confuses only true and false with numbers
    elif BOOL in (a.kind, b.kind) and not either & kinds.OTHER:
        return Value(py.compare(a.expr, "is not" if differs else "is", b.expr), BOOL)
    elif (kind := _evident_kind(operands, (STR, KEYWORD, NUM))) is not None:
        guard = _both(lowering, operands, kind)
    else:
        same_type = py.compare(py.type_of(a.expr), "is", py.type_of(b.expr))
        guard = py.all_(same_type, lowering.is_kind(a, kinds.SCALAR if a.kind == BOOL else STR | kinds.INT))
    return guarded(lowering, node, operands, guard, py.compare(a.expr, "!=" if differs else "==", b.expr))


@inline("< <= > >=")
def ordered(lowering: Lowering, node: ir.Prim) -> Value | None:
    if len(node.args) != 2:
        return None
    match node.args:
        case [ir.Prim() as order, ir.Const(value=zero)] if (
            order.builtin.name == "compare" and type(zero) is int and not zero
        ):
            lowering.py.at = order.at
            return three_way(lowering, order, node.builtin.name)
    py, operands = lowering.py, lowering.atoms(node.args)
    if any(operand.kind & kinds.OTHER or operand.kind == NIL for operand in operands):
        return _ordered(lowering, node, operands)
    given = [Value(operand.expr, operand.kind & ~NIL) for operand in operands]
    # A function may be a comparator, which has to know that it met nil.
    on_nil = py.call("met_nil")
    are_given = py.all_(*[lowering.is_kind(operand, ~NIL) for operand in operands])
    holds = _ordered(lowering, node, given).expr
    return Value(
        py.all_(are_given, holds) if lowering.frame.is_entry else py.choose(are_given, holds, on_nil), BOOL
    )


def _ordered(lowering: Lowering, node: ir.Prim, operands: list[Value]) -> Value:
    py = lowering.py

    def test(values: list[Value]) -> ast.expr:
        return py.compare(values[0].expr, node.builtin.name, values[1].expr)

    unknown = [operand for operand in operands if not is_small_integer(operand)]
    if len(unknown) == 1 and kinds.within(unknown[0].kind, NUM):
        return Value(
            test([value if value is unknown[0] else _like(lowering, value, *unknown) for value in operands]),
            BOOL,
        )
    if len(unknown) != 1 or not unknown[0].kind & kinds.FLOAT or not unknown[0].kind & kinds.OTHER:
        evident = _evident_kind(operands, (STR, NUM))
        guard = py.any_(*[_both(lowering, operands, kind) for kind in ([evident] if evident else [NUM, STR])])
        if not evident and all(kinds.within(operand.kind, NUM | STR | NIL) for operand in operands):
            are_alike = py.compare(lowering.type_of(operands[0]), "is", lowering.type_of(operands[1]))
            guard = py.any_(
                py.all_(*[lowering.is_kind(operand, ~NIL) for operand in operands], are_alike), guard
            )
        return guarded(lowering, node, operands, guard, test(operands))
    as_floats = [
        value if value is unknown[0] else lowering.constant(float(literal(value) or 0)) for value in operands
    ]
    is_float = lowering.is_kind(Value(unknown[0].expr, unknown[0].kind & ~kinds.INT), NUM & ~kinds.INT)
    otherwise = guarded(lowering, node, operands, is_float, test(as_floats)).expr
    return Value(py.choose(lowering.is_kind(unknown[0], kinds.INT), test(operands), otherwise), BOOL)


def _like(lowering: Lowering, integer: Value, number: Value) -> Value:
    """A literal, as a float if `number` is likely to be one.

    CPython compares two floats or two integers in a fraction of the time that it takes for one of each.
    """
    py, as_float = lowering.py, lowering.constant(float(literal(integer) or 0))
    if number.kind == kinds.FLOAT:
        return as_float
    last_type, loops = lowering.type_of(number), lowering.frame.loops
    if (
        type(last_type) is not ast.Name
        or not number.kind & kinds.FLOAT
        or not loops
        or loops[0].after_chunk is None
    ):
        return integer
    bound = lowering.at_start("bound", integer.expr)
    is_float = py.compare(last_type, "is", py.name("float"))
    loops[0].after_chunk.append(py.assign(bound, py.choose(is_float, as_float.expr, integer.expr)))
    return Value(py.name(bound), NUM)


@inline("compare")
def three_way(lowering: Lowering, node: ir.Prim, sign: str | None = None) -> Value:
    """With `sign`, whether the result stands in that order to zero."""
    py, operands = lowering.py, lowering.atoms(node.args)
    a, b = (operand.expr for operand in operands)
    guard, slow = (
        _both(lowering, operands, _evident_kind(operands, (kinds.INT,)) or STR),
        call(lowering, node, operands),
    )
    if sign is not None:
        return Value(py.choose(guard, py.compare(a, sign, b), py.compare(slow.expr, sign, py.const(0))), BOOL)
    order = py.choose(
        py.compare(a, "<", b), py.const(-1), py.choose(py.compare(a, ">", b), py.const(1), py.const(0))
    )
    return Value(py.choose(guard, order, slow.expr), slow.kind)


@inline("zero? pos? neg?")
def sign_test(lowering: Lowering, node: ir.Prim) -> Value:
    py, sign, operand = lowering.py, _SIGNS[node.builtin.name], node.args[0]
    if type(operand) is ir.Prim and operand.builtin.name == "compare":
        py.at = operand.at
        return three_way(lowering, operand, sign)
    value = lowering.value(operand)
    value, py.at = value if kinds.within(value.kind, NUM) else lowering.atom(value), node.at
    return guarded(
        lowering, node, [value], lowering.is_kind(value, NUM), py.compare(value.expr, sign, py.const(0))
    )


@inline("max min Math/max Math/min")
def extreme(lowering: Lowering, node: ir.Prim) -> Value | None:
    if len(node.args) != 2:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    a, b = (operand.expr for operand in operands)
    # Only NaN is unequal to itself. It wins, and as b it wins by failing the comparison.
    is_ordered = py.compare(a, "==", a) if operands[0].kind & ~kinds.INT else py.const(True)
    better = py.choose(py.compare(a, ">" if node.builtin.name.endswith("max") else "<", b), a, b)
    slow = call(lowering, node, operands)
    if kinds.within(operands[0].kind, NUM | NIL) and kinds.within(operands[1].kind, NUM | NIL):
        slow = Value(py.choose(lowering.is_kind(operands[1], NIL), a, slow.expr), slow.kind)
    return Value(py.choose(py.all_(_both(lowering, operands, NUM), is_ordered), better, slow.expr), slow.kind)


@inline("#beaten?")
def is_beaten(lowering: Lowering, node: ir.Prim) -> Value:
    py, (family, key, _, best) = lowering.py, lowering.atoms(node.args)
    loses = node.args[2]
    assert type(loses) is ir.Const
    is_kin = py.compare(py.type_of(key.expr), "in", family.expr)
    return Value(py.all_(is_kin, py.compare(key.expr, loses.value, best.expr)), BOOL)
