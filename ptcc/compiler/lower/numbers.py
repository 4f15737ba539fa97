"""Inline forms for arithmetic."""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.kinds import FLOAT, INT, NIL, NUM
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.prims import guarded, inline

WORD: Final = 2**30 - 1
"""Multiplying or dividing by an integer below this takes time in line with the other operand."""
_MOST_TERMS: Final = 8


def _numbers(lowering: Lowering, node: ir.Prim, *, reads_once: bool = False) -> list[Value]:
    """Atoms, unless the caller `reads_once` and none needs a test."""
    operands = [*map(lowering.narrowed, (lowering.operands if reads_once else lowering.atoms)(node.args))]
    if not all(kinds.within(operand.kind, NUM) for operand in operands):
        operands = [lowering.atom(operand) for operand in operands]
    return [_number(lowering, lowering.narrowed(operand)) for operand in operands]


def _is_small_divisor(node: ir.Node) -> bool:
    return type(node) is ir.Const and type(node.value) is int and 0 < node.value < WORD


def _number(lowering: Lowering, value: Value) -> Value:
    """Fails unless `value` is a number. From here on its variable is known to be one."""
    if kinds.within(value.kind, NUM):
        return value
    py, name = lowering.py, lowering.assignable(value)
    adopt, is_number = py.assign(name, py.call("as_number", py.name(name))), lowering.is_kind(value, NUM)
    lowering.emit(adopt if type(is_number) is ast.Constant else py.if_(py.not_(is_number), [adopt]))
    if value.kind & ~(NUM | NIL):  # it may have been adopted
        lowering.forget(name)
        value = Value(value.expr)
    return lowering.narrow(Value(py.name(name), value.kind if value.kind & NUM else NUM), NUM)


def literal(value: Value) -> int | float | None:
    constant = value.expr.value if type(value.expr) is ast.Constant else None
    return constant if type(constant) is int or type(constant) is float else None


def is_small_integer(value: Value) -> bool:
    """Whether it is a literal one."""
    return type(constant := literal(value)) is int and abs(constant) < WORD


def _result(node: ir.Prim, expression: ast.expr, operands: list[Value]) -> Value:
    return Value(expression, kinds.of_result(node.builtin, [operand.kind for operand in operands]))


@inline("+ - inc dec")
def add(lowering: Lowering, node: ir.Prim) -> Value | None:
    if not 0 < len(node.args) <= _MOST_TERMS:
        return None
    py, operands, name = (
        lowering.py,
        _numbers(lowering, node, reads_once=len(node.args) < 3),
        node.builtin.name,
    )
    total = operands[0].expr
    if name == "-" and len(operands) == 1:
        return _result(node, py.negated(total), operands)
    for term in [py.const(1)] if name in ("inc", "dec") else [operand.expr for operand in operands[1:]]:
        total = py.binary(total, "+" if name in ("+", "inc") else "-", term)
    return _result(node, total, operands)


@inline("#add-unless-nil")
def add_unless_nil(lowering: Lowering, node: ir.Prim) -> Value:
    total, term = operands = lowering.atoms(node.args)
    py, is_number = lowering.py, lowering.is_kind(term, NUM)
    if kinds.within(term.kind, NUM | NIL):
        return _result(
            node, py.choose(is_number, py.binary(total.expr, "+", term.expr), total.expr), operands
        )
    return guarded(lowering, node, operands, is_number, py.binary(total.expr, "+", term.expr))


def is_small(lowering: Lowering, number: Value, least: int = -WORD) -> ast.expr:
    py = lowering.py
    if (constant := literal(number)) is not None:
        return py.const(least < constant < WORD)
    if number.kind == FLOAT:  # which is slow to compare with an integer
        return py.compare(py.const(float(least)), "<", number.expr, "<", py.const(float(WORD)))
    # A chain of comparisons would take longer.
    return py.all_(
        py.compare(number.expr, ">", py.const(least)), py.compare(number.expr, "<", py.const(WORD))
    )


@inline("*")
def multiply(lowering: Lowering, node: ir.Prim) -> Value | None:
    if not 1 < len(node.args) <= _MOST_TERMS:
        return None
    py = lowering.py
    product, *factors = _numbers(lowering, node)
    for factor in factors:
        operands = [product := lowering.atom(product), factor]
        # Only two huge integers make a product that needs metering.
        tested = product if literal(product) is not None else factor
        has_counter = not lowering.small.isdisjoint([product.expr, factor.expr])
        cheap = (
            py.const(True)
            if has_counter or not product.kind & factor.kind & INT
            else is_small(lowering, tested)
        )
        if type(cheap) is not ast.Constant:
            cheap = py.any_(*[lowering.is_kind(operand, FLOAT) for operand in operands], cheap)
        product = guarded(lowering, node, operands, cheap, py.binary(product.expr, "*", factor.expr))
    return product


@inline("/")
def divide(lowering: Lowering, node: ir.Prim) -> Value | None:
    if len(node.args) != 2:
        return None
    py, operands = lowering.py, _numbers(lowering, node)
    a, b = operands
    nonzero = py.compare(b.expr, "!=", py.const(0)) if literal(b) is None else py.const(literal(b) != 0)
    return guarded(lowering, node, operands, nonzero, py.binary(a.expr, "/", b.expr))


@inline("mod rem quot")
def modulo(lowering: Lowering, node: ir.Prim) -> Value:
    is_plain = node.builtin.name == "mod" and _is_small_divisor(node.args[1])
    py, operands = lowering.py, _numbers(lowering, node, reads_once=is_plain)
    a, b = operands
    guard = is_small(lowering, b, 0)
    if node.builtin.name != "mod":  # these round toward zero, as Python does only above zero
        integers = [lowering.is_kind(operand, INT) for operand in operands]
        guard = py.all_(*integers, py.compare(a.expr, ">=", py.const(0)), guard)
    return guarded(
        lowering,
        node,
        operands,
        guard,
        py.binary(a.expr, "//" if node.builtin.name == "quot" else "%", b.expr),
    )


@inline("abs")
def magnitude(lowering: Lowering, node: ir.Prim) -> Value:
    py, (number,) = lowering.py, _numbers(lowering, node)
    # Subtracting, unlike negating, makes 0.0 of both zeros.
    flipped = py.binary(py.const(0), "-", number.expr)
    return Value(py.choose(py.compare(number.expr, ">", py.const(0)), number.expr, flipped), number.kind)


@inline("double")
def to_float(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    is_exact = py.all_(lowering.is_kind(operands[0], INT), is_small(lowering, operands[0]))
    converted = guarded(lowering, node, operands, is_exact, py.call("float", operands[0].expr))
    return Value(
        py.choose(lowering.is_kind(operands[0], FLOAT), operands[0].expr, converted.expr), converted.kind
    )


@inline("int long floor")
def truncate(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    guard = py.all_(lowering.is_kind(operands[0], INT | FLOAT), is_small(lowering, operands[0]))
    whole = (
        py.binary(operands[0].expr, "//", py.const(1.0)) if node.builtin.name == "floor" else operands[0].expr
    )
    return guarded(lowering, node, operands, guard, py.call("int", whole))


@inline("even? odd?")
def parity(lowering: Lowering, node: ir.Prim) -> Value:
    py, value = lowering.py, lowering.value(node.args[0])
    value = value if kinds.within(value.kind, INT) else lowering.atom(value)
    test = py.compare(
        py.binary(value.expr, "%", py.const(2)), "==", py.const(int(node.builtin.name == "odd?"))
    )
    return guarded(lowering, node, [value], lowering.is_kind(value, INT), test)
