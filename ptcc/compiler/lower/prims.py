"""Calls to builtins.

An *inline form* does a builtin's common case in plain Python behind exact type tests, and leaves
every other case to the builtin itself, so the two cannot disagree for long. The forms are in sibling
modules, by topic. One that returns None declines, and the builtin is called.
"""

import ast
from collections.abc import Callable
from typing import Final, TypeVar

from ptc_runtime.errors import Fault
from ptc_runtime.registry import Builtin, Constant
from ptcc.compiler import ir, kinds
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering

InlineForm = Callable[[Lowering, ir.Prim], Value | None]
F = TypeVar("F", bound=InlineForm)
INLINE_FORMS: Final[dict[str, InlineForm]] = {}

_MOST_OPERANDS: Final = 64
_MOST_NODES: Final = 30_000
"""An inline form can be thirty times the size of a call, so a module this large gets no more of them."""
_LITERALS: Final = frozenset({"vector", "hash-map", "hash-set", "re-pattern"})
_RESULT_BYTES: Final = 160
"""A builtin does not meter a short string or a vector of a few items."""


def inline(names: str) -> Callable[[F], F]:
    def declare(form: F) -> F:
        INLINE_FORMS.update(dict.fromkeys(names.split(), form))
        return form

    return declare


def lower_prim(lowering: Lowering, node: ir.Prim) -> Value:
    if not lowering.inline:
        return call(lowering, node, lowering.operands(node.args))
    if node.args and is_constant(node):
        return _hoisted(lowering, node)
    value = lower_unhoisted(lowering, node)
    return value if kinds.within(value.kind, node.kind) else Value(value.expr, value.kind & node.kind)


def lower_unhoisted(lowering: Lowering, node: ir.Prim) -> Value:
    """Evaluated each time, even if it is constant."""
    form = INLINE_FORMS.get(node.builtin.name) if len(node.args) <= _MOST_OPERANDS else None
    if lowering.py.size > _MOST_NODES and not (node.builtin.hidden or node.builtin.name in _LITERALS):
        form = None
    return (form and form(lowering, node)) or call(lowering, node, lowering.operands(node.args))


def call(lowering: Lowering, node: ir.Prim, operands: list[Value]) -> Value:
    """The plain call, which is also the slow path of an inline form."""
    lowering.py.at = node.at
    kind = kinds.of_result(node.builtin, [operand.kind for operand in operands])
    if not kinds.within(kind, kinds.NIL | kinds.BOOL | kinds.NUM) and node.builtin.name not in INLINE_FORMS:
        lowering.weight += _RESULT_BYTES
    return Value(
        lowering.py.call(lowering.builtin(node.builtin), *[operand.expr for operand in operands]), kind
    )


def guarded(
    lowering: Lowering, node: ir.Prim, operands: list[Value], guard: ast.expr, fast: ast.expr
) -> Value:
    """`fast if guard else builtin(operands)`, for operands that are atoms."""
    if type(guard) is ast.Constant and guard.value:
        return Value(fast, kinds.of_result(node.builtin, [operand.kind for operand in operands]))
    slow = call(lowering, node, operands)
    return Value(lowering.py.choose(guard, fast, slow.expr), slow.kind)


def lower_reference(lowering: Lowering, record: Builtin | Constant) -> Value:
    py = lowering.py
    if isinstance(record, Constant) and kinds.of_constant(record.value) != kinds.OTHER:
        return lowering.constant(record.value)
    hint = f"{record.call.__name__ if isinstance(record, Builtin) else record.name}_value"
    linked = lowering.hoist(
        ("value", record.name), hint, lambda: py.call("builtin_value", py.const(record.name)), lowering.links
    )
    return Value(linked, kinds.OTHER if isinstance(record, Builtin) else kinds.ANY)


def is_constant(node: ir.Node, depth: int = 4) -> bool:
    """Whether it is a literal that can be built once, when the module loads, and cannot fail there."""
    if type(node) is ir.Const:
        return True
    if type(node) is not ir.Prim or node.builtin.name not in _LITERALS or not depth:
        return False
    if node.builtin.name == "re-pattern":
        return type(source := node.args[0]) is ir.Const and _is_regex(node, source.value)
    if node.builtin.name == "hash-map" and len(node.args) % 2:
        return False
    return all(is_constant(arg, depth - 1) for arg in node.args)


def _is_regex(node: ir.Prim, source: object) -> bool:
    try:
        node.builtin.call(source)
    except Fault:
        return False
    return True


def _hoisted(lowering: Lowering, node: ir.Prim) -> Value:
    block, lowering.block, weight = lowering.block, lowering.constants, lowering.weight
    value = lower_unhoisted(lowering, node)
    lowering.block, lowering.weight = block, weight
    hint = (
        "regex" if node.builtin.name == "re-pattern" else node.builtin.name.removeprefix("hash-") + "_literal"
    )
    return Value(lowering.hoist(node, hint, lambda: value.expr), value.kind)
