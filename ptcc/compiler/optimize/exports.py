"""Builds the result as plain Python in the first place, where its shape is known, to save a walk over it.

(#export (map (fn [o] {:id (:id o)}) xs))   =>   (map (fn [o] {"id" (#export (:id o))}) xs)

Exporting can fail, or read a stream, so it is never moved ahead of an effect.
"""

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Node, Variable, prim
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.fusion import at_tails
from ptcc.compiler.optimize.records import names_of


@recursive
def push_export(node: Node, appends: dict[Variable, ir.Prim], facts: Facts | None) -> Node:
    """`appends` has the one place that adds to each vector that a fused loop collects.

    `facts` is None for code that is already known to have no effects.
    """
    if facts and facts.hides_effects:
        return prim(node.at, "#export", node)

    def export(tail: Node) -> Node:
        if type(tail) is ir.Local and (append := appends.pop(tail.var, None)) and _is_made(append.args[1]):
            append.args[1] = push_export(append.args[1], appends, None)
            return tail
        if type(tail) is ir.Prim and tail.builtin.name == "vector" and can_go_first(tail.args):
            tail.args = exported(tail.args)
            return prim(tail.at, "#fresh", tail)
        if type(tail) is ir.Prim and (keys := _names(tail)) and can_go_first(tail.args[1::2]):
            tail.args[::2] = [Const(tail.at, key) for key in keys]
            tail.args[1::2] = exported(tail.args[1::2])
            return prim(tail.at, "#fresh", tail)
        return prim(tail.at, "#export", tail)

    def can_go_first(parts: list[Node]) -> bool:
        return facts is None or all(map(facts.is_silent, parts[1:]))

    def exported(parts: list[Node]) -> list[Node]:
        return [push_export(part, appends, None if index else facts) for index, part in enumerate(parts)]

    return at_tails(node, export)


def _is_made(item: Node) -> bool:
    """Whether it may be a new collection. Other items are quicker to export all together."""
    while type(item) is ir.Let:
        item = item.body
    return type(item) is ir.If or ir.prim_name(item) in ("vector", "hash-map")


def _names(literal: ir.Prim) -> list[str] | None:
    """The keys of a map literal, if they are all keywords or strings."""
    keys = [str(name) for name in names_of(literal)]
    return keys if literal.builtin.name == "hash-map" and 2 * len(keys) == len(literal.args) else None
