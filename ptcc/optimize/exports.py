"""Builds the result as plain Python in the first place, where its shape is known, to save a walk over it.

(#export (map (fn [o] {:id (:id o)}) xs))   =>   (map (fn [o] {"id" (#export (:id o))}) xs)
"""

from ptc_runtime.stack import BEAT, on_new_stack, strained
from ptcc import ir
from ptcc.ir import Const, Node, Var, prim
from ptcc.optimize.fusion import at_tails


def push_export(node: Node, appends: dict[Var, ir.Prim]) -> Node:
    """`appends` has the one place that adds to each vector that a fused loop collects."""
    if next(BEAT) and strained():
        return on_new_stack(push_export, node, appends)

    def export(tail: Node) -> Node:
        if type(tail) is ir.Local and (append := appends.pop(tail.var, None)) is not None:
            append.args[1] = push_export(append.args[1], appends)
            return tail
        if type(tail) is ir.Prim and tail.builtin.name == "vector":
            return prim(tail.at, "#fresh", tail.rewrite(lambda item: push_export(item, appends)))
        if type(tail) is ir.Prim and tail.builtin.name == "hash-map" and (keys := _names(tail)):
            tail.args[::2] = [Const(tail.at, key) for key in keys]
            tail.args[1::2] = [push_export(value, appends) for value in tail.args[1::2]]
            return prim(tail.at, "#fresh", tail)
        return prim(tail.at, "#export", tail)

    return at_tails(node, export)


def _names(literal: ir.Prim) -> list[str] | None:
    """The keys of a map literal, if they are all keywords or strings."""
    keys = [str(key.value) for key in literal.args[::2] if type(key) is Const and isinstance(key.value, str)]
    return keys if 2 * len(keys) == len(literal.args) else None
