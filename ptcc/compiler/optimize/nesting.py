"""CPython refuses more than 20 nested loops in one function, so deeper ones move to a function of their own.

This runs whether or not the optimiser does.
"""

from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir

DEEPEST_LOOP: Final = 14


@recursive
def limit_loop_nesting(node: ir.Node, depth: int = 0) -> ir.Node:
    if type(node) is ir.Loop and depth >= DEEPEST_LOOP:
        return ir.Call(node.at, [limit_loop_nesting(ir.Fn(node.at, "loop", [], None, node, ""))])
    inner = 0 if type(node) is ir.Fn else depth + (type(node) is ir.Loop or type(node) is ir.Each)
    return node.rewrite(lambda child: limit_loop_nesting(child, inner))
