"""The loops of `max-by`, `min-by` and `(apply max xs)`.

While all the keys are of one *family* of types, numbers or text, only the best so far is kept. From the first
that is not, all are kept and the builtin chooses, so nil, NaN, dates and mixed kinds need no rule here.
"""

from collections.abc import Callable
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize.collectors import fresh
from ptcc.compiler.optimize.functions import named
from ptcc.compiler.optimize.loops import IDENTITY, RULES, Call, rule
from ptcc.compiler.optimize.rewriter import Env, Rewriter

_WINS: Final = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def _contest(call: Call, source: Node, loses: str, otherwise: Callable[[Node, Node], Node]) -> Node:
    """`otherwise` is given the items that were kept, and their keys."""
    at = call.at
    keys, values, family, best, winner = (
        Variable(name, mutable=True) for name in ("keys", "values", "family", "best", "winner")
    )
    if call.function is IDENTITY:
        winner = best

    def compares(key: Node, comparison: str) -> Node:
        return prim(at, "#beaten?", Local(at, family), key, Const(at, comparison), Local(at, best))

    def contend(item: Variable, key: Callable[[], Node]) -> Node:
        def lead() -> Node:
            return do(
                *[ir.Assign(at, value, var) for var, value in {winner: Local(at, item), best: key()}.items()]
            )

        state = [Local(at, var) for var in (keys, values, family, best, winner)]
        keep = do(ir.Assign(at, prim(at, "#contend!", *state, key(), Local(at, item)), family), lead())
        is_needless = ir.And(at, [prim(at, "nil?", key()), prim(at, "some?", Local(at, best))])
        unlike = ir.If(at, is_needless, nil(at), keep)
        return ir.If(
            at, compares(key(), loses), nil(at), ir.If(at, compares(key(), _WINS[loses]), lead(), unlike)
        )

    loop = call.each(lambda item: named(call.apply(Local(at, item)), lambda key: contend(item, key)), source)
    starts: list[Binding] = [(var, fresh(at, "vector")) for var in (keys, values)]
    starts += [(family, prim(at, "vector")), *[(var, nil(at)) for var in dict.fromkeys([best, winner])]]
    chosen = otherwise(Local(at, values), Local(at, keys))
    return ir.Let(
        at, [*starts, (None, loop)], ir.If(at, compares(Local(at, best), "<="), Local(at, winner), chosen)
    )


@rule("max-by min-by")
def _extreme_by(call: Call) -> Node | None:
    if call.inliner.order_shows or not call.function.is_pure():
        return None
    at, greatest = call.at, call.name == "max-by"
    source, loses = prim(at, "#candidates", call.source()), "<=" if greatest else ">="
    return _contest(
        call, source, loses, lambda values, keys: prim(at, "#best", values, keys, Const(at, greatest))
    )


def _apply(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    at, function = node.at, node.args[0]
    if len(node.args) != 2 or type(function) is not ir.Ref or function.record.name not in ("max", "min"):
        return None
    call = Call(inliner, node, scope, IDENTITY)
    loses = "<" if function.record.name == "max" else ">"  # the last of equals wins
    return _contest(
        call, call.source(), loses, lambda _, keys: prim(at, "apply", inliner.visit(function, scope), keys)
    )


RULES["apply"] = _apply
