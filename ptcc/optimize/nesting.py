"""CPython refuses more than 20 nested loops in one function, so deeper ones move to a function of their own.

This runs whether or not the optimiser does.
"""

from typing import Final

from ptc_runtime.stack import BEAT, on_new_stack, strained
from ptcc import ir

DEEPEST_LOOP: Final = 14


def limit_loop_nesting(node: ir.Node, depth: int = 0) -> ir.Node:
    if next(BEAT) and strained():
        return on_new_stack(limit_loop_nesting, node, depth)
    if type(node) is ir.Loop and depth >= DEEPEST_LOOP:
        return ir.Call(node.at, [limit_loop_nesting(ir.Fn(node.at, "loop", [], None, node, ""))])
    inner = 0 if type(node) is ir.Fn else depth + (type(node) is ir.Loop or type(node) is ir.Each)
    return node.rewrite(lambda child: limit_loop_nesting(child, inner))
