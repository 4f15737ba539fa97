"""Builds the result as plain Python in the first place, where its shape is known, to save a walk over it.

(#export (map (fn [o] {:id (:id o)}) xs))   =>   (map (fn [o] {"id" (#export (:id o))}) xs)

Exporting can fail, or read a stream, so it is never moved ahead of an effect.
"""

from typing import Final

from ptc_runtime.stack import BEAT, on_new_stack, strained
from ptcc import ir
from ptcc.ir import Const, Node, Var, prim
from ptcc.optimize.facts import Facts
from ptcc.optimize.fusion import at_tails
from ptcc.optimize.records import names_of

_LITERALS: Final = ("vector", "hash-map")


def push_export(node: Node, appends: dict[Var, ir.Prim], facts: Facts) -> Node:
    """`appends` has the one place that adds to each vector that a fused loop collects."""
    if next(BEAT) and strained():
        return on_new_stack(push_export, node, appends, facts)
    if facts.hides_effects:
        return prim(node.at, "#export", node)

    def export(tail: Node) -> Node:
        if type(tail) is ir.Local and (append := appends.pop(tail.var, None)) and _is_made(append.args[1]):
            append.args[1] = push_export(append.args[1], appends, facts)
            return tail
        if ir.prim_name(tail) in _LITERALS and not all(map(facts.is_silent, _after_first_part(tail))):
            return prim(tail.at, "#export", tail)
        if type(tail) is ir.Prim and tail.builtin.name == "vector":
            return prim(tail.at, "#fresh", tail.rewrite(lambda item: push_export(item, appends, facts)))
        if type(tail) is ir.Prim and tail.builtin.name == "hash-map" and (keys := _names(tail)):
            tail.args[::2] = [Const(tail.at, key) for key in keys]
            tail.args[1::2] = [push_export(value, appends, facts) for value in tail.args[1::2]]
            return prim(tail.at, "#fresh", tail)
        return prim(tail.at, "#export", tail)

    return at_tails(node, export)


def _after_first_part(literal: Node) -> list[Node]:
    return [*literal.children()][1 if ir.prim_name(literal) == "vector" else 2 :]


def _is_made(item: Node) -> bool:
    """Whether it may be a new collection. Other items are quicker to export all together."""
    while type(item) is ir.Let:
        item = item.body
    return type(item) is ir.If or ir.prim_name(item) in _LITERALS


def _names(literal: ir.Prim) -> list[str] | None:
    """The keys of a map literal, if they are all keywords or strings."""
    keys = [str(name) for name in names_of(literal)]
    return keys if 2 * len(keys) == len(literal.args) else None
