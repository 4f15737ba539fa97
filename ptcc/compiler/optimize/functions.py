"""Functions whose meaning is known at compile time, and so can be applied there.

((comp inc :n) row)   =>   (inc (get row :n))
"""

from collections.abc import Callable
from functools import partial
from typing import Final

from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.records import is_constant
from ptcc.compiler.optimize.rewriter import Env, Known, Rewriter
from ptcc.compiler.optimize.survey import is_pure_builtin

_MOST_PARTS: Final = 8


def _pure() -> bool:
    return True


def known_function(inliner: Rewriter, node: Node, scope: Env, depth: int = 0) -> Known | None:
    """For a node that is not yet rewritten. Evaluating such a node does nothing, so it can be left out."""
    if type(node) is ir.Fn:
        return inliner.literal_function(node, scope)
    if type(node) is ir.Local or type(node) is ir.Global:
        return inliner.named_function(node, scope)
    if type(node) is ir.Prim:
        if (
            node.builtin.name in _COMBINATORS
            and node.args
            and len(node.args) <= _MOST_PARTS
            and depth < _MOST_PARTS
        ):
            return _combined(inliner, node, scope, depth + 1)
        is_keyed = node.builtin.name == "hash-set" or (
            node.builtin.name == "hash-map" and not len(node.args) % 2
        )
        if is_keyed and all(type(arg) is Const for arg in node.args):
            return lookup_in(lambda: inliner.visit(node, scope))
        return None
    return constant_function(inliner, node)


def constant_function(inliner: Rewriter, node: Node) -> Known | None:
    if type(node) is Const and type(node.value) is Keyword:

        def look_up(args: list[Node], at: Span) -> Node:
            key = Const(node.at, node.value)
            return (
                prim(at, "get", args[0], key, *args[1:]) if 0 < len(args) < 3 else ir.Call(at, [key, *args])
            )

        return Known(look_up, _pure)
    if type(node) is ir.Ref and isinstance(builtin := node.record, Builtin):

        def call(args: list[Node], at: Span) -> Node:
            if builtin.arities >> len(args) & 1:
                return inliner.applied(ir.Prim(node.at, args, builtin))
            return ir.Call(at, [ir.Ref(node.at, builtin), *args])

        return Known(call, lambda: is_pure_builtin(builtin))
    return None


def lookup_in(collection: Callable[[], Node]) -> Known:
    """A map or a set as a function."""

    def look_up(args: list[Node], at: Span) -> Node:
        return prim(at, "get", collection(), *args) if len(args) == 1 else ir.Call(at, [collection(), *args])

    return Known(look_up, _pure)


def copy_atom(atom: Node) -> Node:
    if type(atom) is Local:
        return Local(atom.at, atom.var)
    assert type(atom) is Const
    return Const(atom.at, atom.value)


def shared(nodes: list[Node], bindings: list[Binding]) -> list[Callable[[], Node]]:
    """For each node, what gives a new node for its value. Those that are no atoms are added to `bindings`."""
    makers: list[Callable[[], Node]] = []
    for node in nodes:
        if type(node) is not Local and type(node) is not Const:
            bindings.append((var := Variable("x"), node))
            node = Local(node.at, var)
        makers.append(partial(copy_atom, node))
    return makers


def named(node: Node, body: Callable[[Callable[[], Node]], Node]) -> Node:
    """Evaluates `node`, and then `body`, which is made from what gives a new node for that value."""
    bindings: list[Binding] = []
    (value,) = shared([node], bindings)
    return ir.let(bindings, body(value))


def _combined(inliner: Rewriter, node: ir.Prim, scope: Env, depth: int) -> Known | None:
    combine, count = _COMBINATORS[node.builtin.name]
    data = node.args[count:] if count else []
    parts = [known_function(inliner, part, scope, depth) for part in node.args[:count]]
    functions = [part for part in parts if part is not None]
    if len(functions) < len(parts) or not all(type(value) is Local or is_constant(value) for value in data):
        return None
    return Known(
        lambda args, at: combine(functions, [inliner.visit(value, scope) for value in data], args, at),
        lambda: all(function.is_pure() for function in functions),
    )


def _comp(functions: list[Known], data: list[Node], args: list[Node], at: Span) -> Node:
    for function in reversed(functions):
        args = [function.apply(args, at)]
    return args[0]


def _juxt(functions: list[Known], data: list[Node], args: list[Node], at: Span) -> Node:
    bindings: list[Binding] = []
    values = shared(args, bindings)
    results = [function.apply([value() for value in values], at) for function in functions]
    return ir.let(bindings, prim(at, "vector", *results))


def _partial(functions: list[Known], data: list[Node], args: list[Node], at: Span) -> Node:
    return functions[0].apply([*data, *args], at)


def _complement(functions: list[Known], data: list[Node], args: list[Node], at: Span) -> Node:
    return prim(at, "not", functions[0].apply(args, at))


def _fnil(functions: list[Known], data: list[Node], args: list[Node], at: Span) -> Node:
    return functions[0].apply([*map(unless_nil, args, data), *args[len(data) :]], at)


def unless_nil(value: Node, default: Node) -> Node:
    at = value.at
    return named(value, lambda given: ir.If(at, prim(at, "nil?", given()), default, given()))


# How each is applied, and how many of its first operands are functions; None for all.
_COMBINATORS: Final[dict[str, tuple[Callable[..., Node], int | None]]] = {
    "comp": (_comp, None),
    "juxt": (_juxt, None),
    "partial": (_partial, 1),
    "complement": (_complement, 1),
    "fnil": (_fnil, 1),
}
