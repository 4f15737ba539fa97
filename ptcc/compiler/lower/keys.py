"""How a value becomes the key under which one of our dicts or sets has it."""

import ast
from typing import Final, NamedTuple

from ptc_runtime.values import Keyword
from ptcc.compiler import ir, kinds
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering

_LONGEST_TUPLE: Final = 7
_USUAL: Final = kinds.STR | kinds.INT | kinds.NIL


class Key(NamedTuple):
    is_direct: ast.expr
    """A test that `direct` is the key, and that it has no other spelling to try."""
    direct: ast.expr
    value: Value
    """The Lisp value, for a builtin. It may be a display, to be evaluated once."""


def field_name(node: ir.Node) -> str | None:
    return str(node.value) if type(node) is ir.Const and isinstance(node.value, str) else None


def other_spelling(node: ir.Node) -> str | None:
    is_hyphenated = type(node) is ir.Const and type(node.value) is Keyword and "-" in node.value
    return (field_name(node) or "").replace("-", "_") if is_hyphenated else None


def is_plain_key(node: ir.Node) -> bool:
    """Whether this is a constant that is its own key, and finds no other."""
    return field_name(node) is not None and other_spelling(node) is None


def lower_key(lowering: Lowering, node: ir.Node, allowed: int = kinds.PLAIN_KEY) -> Key:
    """`allowed` is `OWN_KEY` where a keyword is only ever itself."""
    py = lowering.py
    if type(node) is ir.Prim and node.builtin.name == "vector" and 1 < len(node.args) <= _LONGEST_TUPLE:
        parts = lowering.atoms(node.args)
        tests = [_is_among(lowering, part, allowed | kinds.KEYWORD * (allowed != _USUAL)) for part in parts]
        items = [part.expr for part in parts]
        return Key(
            py.all_(*tests), py.tuple(items), Value(py.placed(ast.List([*items], ast.Load())), kinds.LIST)
        )
    (value,) = lowering.atoms([node])
    is_direct = (
        py.const(True) if is_plain_key(node) and allowed != _USUAL else _is_among(lowering, value, allowed)
    )
    return Key(is_direct, value.expr, value)


def lower_usual_key(lowering: Lowering, node: ir.Node) -> Key:
    """Direct only for the types whose equality in Python is Lisp's."""
    return lower_key(lowering, node, _USUAL)


def _is_among(lowering: Lowering, value: Value, allowed: int) -> ast.expr:
    """Of a value that no guard has seen, only the likely types are worth a test of their own."""
    if not value.kind & kinds.OTHER:
        return lowering.is_kind(value, allowed)
    if allowed != kinds.OWN_KEY:
        return lowering.is_kind(value, _USUAL)
    return lowering.py.any_(lowering.is_kind(value, kinds.STR), lowering.is_kind(value, allowed))


def encoded(lowering: Lowering, key: Key, container: Value | None = None) -> ast.expr:
    """With `container`, the spelling that it already has."""
    py = lowering.py
    slow = (
        py.call("key_in", container.expr, key.value.expr) if container else py.call("to_key", key.value.expr)
    )
    return py.choose(key.is_direct, key.direct, slow)
