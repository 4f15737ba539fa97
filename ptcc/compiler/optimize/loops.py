"""Writes a sequence function as a loop, with the function that it is given inlined.

    (filter p xs)      =>   (Pipeline (Each x xs (if (p x) (Yield x))))
    (reduce f 0 xs)    =>   (let [acc 0] (Each x xs (Assign acc (f acc x))) acc)

Each loop stands alone and means what the builtin does. `fusion` joins them afterwards.
The rules are in `stages`, `reductions` and `extremes`.
"""

from collections.abc import Callable
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable
from ptcc.compiler.optimize.functions import known_function
from ptcc.compiler.optimize.rewriter import Env, Known, Rewriter, Rule
from ptcc.compiler.optimize.survey import STREAM, is_finite

IDENTITY: Final = Known(lambda args, at: args[0], lambda: True)
_ALWAYS_EAGER: Final = frozenset({"mapv", "filterv"})
_SPLICING: Final = frozenset({"mapcat", "#for"})

RULES: Final[dict[str, Rule]] = {}
STAGE_NAMES: Final[set[str]] = set()


class Call:
    """A call whose first operand is a known function, and whose last is a sequence."""

    def __init__(self, inliner: Rewriter, node: ir.Prim, scope: Env, function: Known) -> None:
        self.inliner, self.node, self.scope, self.function = inliner, node, scope, function
        self.at, self.name = node.at, node.builtin.name

    def apply(self, *args: Node) -> Node:
        return self.function.apply([*args], self.at)

    def source(self, *, stops_early: bool = False) -> Node:
        inliner, sequence = self.inliner, self.node.args[-1]
        may_be_lazy = inliner.hazards_of(sequence, self.scope) & STREAM
        if may_be_lazy and not stops_early and not inliner.order_shows and self.function.is_pure():
            inliner.drained.add(sequence)
        return inliner.visit(sequence, self.scope)

    def each(self, body: Callable[[Variable], Node], source: Node | None = None) -> Node:
        source, item = source or self.source(), Variable("item")
        with self.inliner.looping():
            return ir.Each(self.at, [item], source, body(item))

    def may_be_endless(self) -> bool:
        return may_be_endless(self.inliner, self.node, self.scope)


def rule(names: str, counts: range = range(2, 3)) -> Callable[[Callable[[Call], Node | None]], None]:
    def declare(write: Callable[[Call], Node | None]) -> None:
        def rule(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
            function = known_function(inliner, node.args[0], scope) if len(node.args) in counts else None
            return function and write(Call(inliner, node, scope, function))

        RULES.update(dict.fromkeys(names.split(), rule))

    return declare


def may_be_endless(inliner: Rewriter, node: Node, scope: Env) -> bool:
    """Whether it may give a stream, which no loop can collect."""
    if not inliner.hazards_of(node, scope) & STREAM:
        return False
    while type(node) is ir.Prim and node.builtin.name in STAGE_NAMES and len(node.args) > 1:
        if node.builtin.name in _ALWAYS_EAGER or node.builtin.name in _SPLICING:
            return node.builtin.name in _SPLICING
        node = node.args[1]  # of several, the shortest decides, so any will do
    return not is_finite(node) and bool(inliner.hazards_of(node, scope) & STREAM)
