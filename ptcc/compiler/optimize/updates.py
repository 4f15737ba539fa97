"""Brings the ways to change a collection to a few shapes, in which `ownership` can follow a value.

(update-in m [a b] f x)               =>   (Update m a old (Update old b older (f older x)))
(assoc m k (inc (get m k 0)))         =>   (Update m k :or 0 old (inc old))
(conj v a b)                          =>   (conj (conj v a) b)
(merge m {:a x})                      =>   (assoc m :a x)
"""

from collections.abc import Callable
from typing import Final, TypeGuard

from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.functions import known_function, shared
from ptcc.compiler.optimize.records import is_empty_literal, is_record
from ptcc.compiler.optimize.rewriter import Env, Rewriter, Rule

IN_PLACE: Final = {
    ("conj", 2): "#conj!", ("assoc", 3): "#assoc!", ("into", 2): "#into!", ("dissoc", 2): "#dissoc!",
    ("disj", 2): "#disj!", ("pop", 1): "#pop!",
}  # fmt: skip
_LONGEST_PATH: Final = 8
_DEEPEST_SEARCH: Final = 3


def is_change(node: Node) -> bool:
    return type(node) is ir.Update or (
        type(node) is ir.Prim and (node.builtin.name, len(node.args)) in IN_PLACE
    )


def literal_path(node: Node) -> list[Node] | None:
    if type(node) is ir.Prim and node.builtin.name == "vector" and 0 < len(node.args) <= _LONGEST_PATH:
        return node.args
    return None


def _along(
    target: Node, path: list[Node], innermost: Callable[[Node], Node], node: Node, default: object = None
) -> Node:
    """`default` is for the last key."""
    if not path:
        return innermost(target)
    old = Variable("old")
    value = _along(Local(node.at, old), path[1:], innermost, node, default)
    return ir.Update(node.at, target, path[0], Const(node.at, None if path[1:] else default), old, value)


def _patch_of(function: Node) -> object:
    """The constant of an `fnil`. As the lookup's default, it often proves the test for nil needless."""
    operands = [*function.children()] if ir.prim_name(function) == "fnil" else []
    return patch.value if operands[1:] and type(patch := operands[1]) is Const else None


def _update(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    target, where, function, *args = node.args
    path = [where] if node.builtin.name == "update" else literal_path(where)
    if path is None or (known := known_function(inliner, function, scope)) is None:
        return None
    inliner.survey.has_changes = True
    target, *path = [inliner.visit(operand, scope) for operand in (target, *path)]

    def changed(old: Node) -> Node:
        return known.apply([old, *[inliner.visit(arg, scope) for arg in args]], node.at)

    return _along(target, path, changed, node, _patch_of(function))


def _assoc_in(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    if (path := literal_path(node.args[1])) is None:
        return None
    inliner.survey.has_changes = True
    target, *path, key, value = [inliner.visit(part, scope) for part in (node.args[0], *path, node.args[2])]
    return _along(target, path, lambda inner: prim(node.at, "assoc", inner, key, value), node)


def _one_at_a_time(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    width = 2 if node.builtin.name == "assoc" else 1
    steps = [node.args[start : start + width] for start in range(1, len(node.args), width)]
    if not 1 < len(steps) <= _LONGEST_PATH or len(steps[-1]) < width or inliner.order_shows:
        return None
    # The first change now comes before the later operands, and it can fail.
    if not all(inliner.is_pure(operand, scope) for step in steps[1:] for operand in step):
        return None
    result = inliner.visit(node.args[0], scope)
    for step in steps:
        result = as_update(
            inliner, ir.Prim(node.at, [result, *[inliner.visit(x, scope) for x in step]], node.builtin)
        )
    return result


def _merge(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    if len(node.args) != 2 or not is_record(literal := node.args[1]) or literal.builtin.name != "hash-map":
        return None
    return inliner.visit(prim(node.at, "assoc", node.args[0], *literal.args), scope)


def _merge_with(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    """With a literal, each entry is an `update` or an `assoc`."""
    at, literal = node.at, node.args[-1]
    if len(node.args) != 3 or not is_entries(literal) or inliner.order_shows:
        return None
    if (known := known_function(inliner, node.args[0], scope)) is None or not known.is_pure():
        return None
    inliner.survey.has_changes = True
    bindings: list[Binding] = []
    target, *parts = shared([inliner.visit(part, scope) for part in (node.args[1], *literal.args)], bindings)
    bindings.append((None, prim(at, "#expect-map", target())))
    for key, value in zip(parts[::2], parts[1::2]):
        combined = known.apply([Local(at, old := Variable("old")), value()], at)
        update = ir.Update(at, target(), key(), Const(at, None), old, combined)
        merged = ir.If(
            at, prim(at, "contains?", target(), key()), update, prim(at, "assoc", target(), key(), value())
        )
        (target,) = shared([merged], bindings)
    return ir.let(bindings[:-1], bindings[-1][1])


def is_entries(node: Node) -> TypeGuard[ir.Prim]:
    """A short map literal whose keys are certainly distinct."""
    if type(node) is not ir.Prim or node.builtin.name != "hash-map":
        return False
    return len(node.args) == 2 or (is_record(node) and len(node.args) <= _LONGEST_PATH)


RULES: Final[dict[str, Rule]] = {
    "merge-with": _merge_with,
    "merge": _merge,
    "update": _update,
    "update-in": _update,
    "assoc-in": _assoc_in,
    "assoc": _one_at_a_time,
    "conj": _one_at_a_time,
}


def as_update(inliner: Rewriter, node: ir.Prim) -> Node:
    """For a call in the new tree: an `assoc` that reads the key it sets becomes an `Update`."""
    if not is_change(node):
        return node
    inliner.survey.has_changes = True
    if node.builtin.name != "assoc" or (found := _read_of(node, node.args, 2, _DEEPEST_SEARCH)) is None:
        return node
    (operands, index, default), old = found, Variable("old")
    operands[index] = Local(node.at, old)
    return ir.Update(node.at, node.args[0], node.args[1], default, old, node.args[2])


def _read_of(
    assoc: ir.Prim, operands: list[Node], index: int, depth: int
) -> tuple[list[Node], int, Node] | None:
    """Where, at or under `operands[index]`, the old value is read, and with what default."""
    node = operands[index]
    if type(node) is ir.Prim and node.builtin.name == "get" and all(map(_same, node.args[:2], assoc.args)):
        default = node.args[2] if len(node.args) == 3 else Const(node.at, None)
        return (operands, index, default) if type(default) is Const or is_empty_literal(default) else None
    if depth and (type(node) is ir.Prim or type(node) is ir.Or):
        for inner in range(min(len(node.args), 3)):
            if found := _read_of(assoc, node.args, inner, depth - 1):
                return found
    return None


def _same(a: Node, b: Node, depth: int = _DEEPEST_SEARCH) -> bool:
    if type(a) is Local and type(b) is Local:
        return a.var is b.var
    if type(a) is Const and type(b) is Const:
        return type(a.value) is type(b.value) and bool(a.value == b.value)
    if depth and type(a) is ir.Prim and type(b) is ir.Prim and a.builtin.name == b.builtin.name == "get":
        return len(a.args) == len(b.args) and all(_same(x, y, depth - 1) for x, y in zip(a.args, b.args))
    return False


def recur(inliner: Rewriter, node: ir.Recur, scope: Env) -> Node:
    """Works out the other values before the changes, so that they do not read a collection too late."""
    args = [inliner.visit(arg, scope) for arg in node.args]
    first = next((index for index, arg in enumerate(args) if is_change(arg)), len(args))
    late = [
        index
        for index in range(first, len(args))
        if ir.prim_name(args[index]) not in (None, "inc") and not is_change(args[index])
    ]
    if not late or inliner.order_shows or not all(inliner.is_pure(arg, scope) for arg in node.args):
        return ir.Recur(node.at, args)
    bindings: list[Binding] = []
    for index in late:
        bindings.append((var := Variable("next"), args[index]))
        args[index] = Local(node.at, var)
    return ir.let(bindings, ir.Recur(node.at, args))
