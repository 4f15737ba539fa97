"""The loops of `max-by`, `min-by` and `(apply max xs)`.

A key is dropped if it certainly loses to the best so far. That is so while all the keys are of one *family*
of types, numbers or text, and then the last key that was kept is the answer. If they are not, the builtin
chooses among those kept, so nil, NaN, dates and mixed kinds need no rule here.
"""

from collections.abc import Callable

from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize.collectors import fresh
from ptcc.compiler.optimize.functions import named
from ptcc.compiler.optimize.loops import IDENTITY, RULES, Call, rule
from ptcc.compiler.optimize.rewriter import Env, Rewriter


def _contest(
    call: Call, source: Node, loses: str, values: Variable | None, otherwise: Callable[[Node], Node]
) -> Node:
    """`values` gets the item of each key that is kept. `otherwise` is given those keys."""
    at = call.at
    keys, family, best = (Variable(name, mutable=True) for name in ("keys", "family", "best"))

    def is_beaten(key: Node, comparison: str) -> Node:
        return prim(at, "#beaten?", Local(at, family), key, Const(at, comparison), Local(at, best))

    def contend(item: Variable, key: Callable[[], Node]) -> Node:
        keep = do(
            prim(at, "#conj!", Local(at, values), Local(at, item)) if values else nil(at),
            prim(at, "#conj!", Local(at, keys), key()),
            ir.Assign(at, prim(at, "#family", Local(at, family), key(), Local(at, best)), family),
            ir.Assign(at, key(), best),
        )
        is_needless = ir.And(at, [prim(at, "nil?", key()), prim(at, "some?", Local(at, best))])
        return ir.If(at, is_beaten(key(), loses), nil(at), ir.If(at, is_needless, nil(at), keep))

    loop = call.each(lambda item: named(call.apply(Local(at, item)), lambda key: contend(item, key)), source)
    starts: list[Binding] = [(var, fresh(at, "vector")) for var in (values, keys) if var]
    starts += [(family, prim(at, "vector")), (best, nil(at)), (None, loop)]
    answer = prim(at, "peek", Local(at, values)) if values else Local(at, best)
    return ir.Let(at, starts, ir.If(at, is_beaten(Local(at, best), "<="), answer, otherwise(Local(at, keys))))


@rule("max-by min-by")
def _extreme_by(call: Call) -> Node | None:
    if call.inliner.order_shows or not call.function.is_pure():
        return None
    at, greatest, values = call.at, call.name == "max-by", Variable("values", mutable=True)
    source, loses = prim(at, "#candidates", call.source()), "<=" if greatest else ">="
    return _contest(
        call,
        source,
        loses,
        values,
        lambda keys: prim(at, "#best", Local(at, values), keys, Const(at, greatest)),
    )


def _apply(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    at, function = node.at, node.args[0]
    if len(node.args) != 2 or type(function) is not ir.Ref or function.record.name not in ("max", "min"):
        return None
    call, loses = (
        Call(inliner, node, scope, IDENTITY),
        "<" if function.record.name == "max" else ">",
    )  # the last of equals wins
    return _contest(
        call, call.source(), loses, None, lambda keys: prim(at, "apply", inliner.visit(function, scope), keys)
    )


RULES["apply"] = _apply
