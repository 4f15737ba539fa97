"""Other ways to say what `fusion` knows how to fuse. Each is put in those words and looked at again.

(apply + (map f xs))                   =>   (+ (reduce + (map f xs)))
(into [] (comp (filter p) (map f)) xs) =>   (into [] (map f (filter p xs)))
"""

from typing import TYPE_CHECKING, Final

from ptcc.compiler import ir
from ptcc.compiler.ir import Node, prim
from ptcc.compiler.optimize.functions import known_function
from ptcc.compiler.optimize.stages import STAGE_NAMES

if TYPE_CHECKING:
    from ptcc.compiler.optimize.inliner import Env, Inliner

_MOST_TRANSDUCERS: Final = 12


def _name(function: Node) -> str | None:
    return function.record.name if type(function) is ir.Ref else None


def _apply(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    name, is_seeded = _name(node.args[0]), len(node.args) == 3
    if len(node.args) > 3 or inliner.order_shows:
        return None
    reduction = prim(node.at, "reduce", *node.args)
    # With no seed, `max` and `min` are quicker than a loop.
    if name in ("+", "*") or (
        name in ("max", "min", "Math/max", "Math/min") and is_seeded and not inliner.may_meet_reduced
    ):
        return inliner.visit(prim(node.at, name, reduction), scope)  # `reduce` makes no call on a lone item
    return None


def _staged(inliner: "Inliner", transducer: Node, source: Node, scope: "Env") -> Node | None:
    """A transducer takes each item through all its stages, which is invisible if they are pure."""
    stages = list(transducer.children()) if ir.prim_name(transducer) == "comp" else [transducer]
    if inliner.order_shows or inliner.may_meet_reduced or len(stages) > _MOST_TRANSDUCERS:
        return None
    for stage in stages:
        if type(stage) is not ir.Prim or stage.builtin.name not in STAGE_NAMES or len(stage.args) != 1:
            return None
        if (function := known_function(inliner, stage.args[0], scope)) is None or not function.is_pure():
            return None
        source = ir.Prim(stage.at, [stage.args[0], source], stage.builtin)
    return source


def _into(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if len(node.args) != 3 or ir.prim_name(to := node.args[0]) not in ("vector", "hash-map", "hash-set"):
        return None
    staged = _staged(inliner, node.args[1], node.args[2], scope)
    return staged and inliner.visit(prim(node.at, "into", to, staged), scope)


def _transduce(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    transducer, function, *seed, source = node.args
    if _name(function) != "+" or (staged := _staged(inliner, transducer, source, scope)) is None:
        return None
    total = prim(node.at, "reduce", function, *(seed or [ir.Const(node.at, 0)]), staged)
    return inliner.visit(prim(node.at, "+", total), scope)


REWRITES: Final = {"apply": _apply, "into": _into, "transduce": _transduce}
