"""Other ways to say what `loops` knows how to write. Each is put in those words and looked at again.

(apply + (map f xs))                   =>   (+ (reduce + (map f xs)))
(into [] (comp (filter p) (map f)) xs) =>   (into [] (map f (filter p xs)))
"""

from dataclasses import replace
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, prim
from ptcc.compiler.optimize.functions import known_function
from ptcc.compiler.optimize.records import is_record
from ptcc.compiler.optimize.rewriter import Env, Rewriter, Rule
from ptcc.compiler.optimize.survey import REDUCED
from ptcc.compiler.optimize.updates import is_entries

_MOST_TRANSDUCERS: Final = 12
_STAGES: Final = frozenset({"map", "map-indexed", "filter", "remove", "keep", "keep-indexed", "mapcat"})


def _name(function: Node) -> str:
    return function.record.name if type(function) is ir.Ref else ""


def _apply(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    name, is_seeded = _name(node.args[0]), len(node.args) == 3
    if name == "merge-with" and is_seeded:
        return _merge_all(inliner, node, scope)
    if len(node.args) > 3 or inliner.order_shows:
        return None
    reduction = prim(node.at, "reduce", *node.args)
    # With no seed, `max` and `min` are quicker than a loop.
    chooses = name in ("max", "min", "Math/max", "Math/min") and is_seeded
    if name in ("+", "*") or (chooses and not inliner.hazards_of(node, scope) & REDUCED):
        return inliner.visit(prim(node.at, name, reduction), scope)  # `reduce` makes no call on a lone item
    return None


def _merge_all(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    """The maps are literals, so each gives its parts to a step that `updates` can write."""
    at, (_, combine, maps), literals = node.at, node.args, list[ir.Prim]()
    if type(combine) is not ir.Ref or (parts := _as_parts(maps, literals)) is None or len(literals) != 1:
        return None
    if inliner.order_shows or inliner.hazards_of(node, scope) or not inliner.is_pure(maps, scope):
        return None
    total, item = ir.Variable("merged"), ir.Variable("parts")
    entries = [
        ir.Const(at, part.value)
        if type(part) is ir.Const
        else prim(at, "nth", ir.Local(at, item), ir.Const(at, n))
        for n, part in enumerate(literals[0].args)
    ]
    step = prim(at, "merge-with", combine, ir.Local(at, total), prim(at, "hash-map", *entries))
    merged = prim(at, "reduce", ir.Fn(at, "fn", [total, item], None, step, ""), prim(at, "hash-map"), parts)
    return inliner.visit(prim(at, "not-empty", merged), scope)


def _as_parts(maps: Node, literals: list[ir.Prim]) -> Node | None:
    """The same `map` or `for`, but with a vector for each map literal. The old tree is left as it was."""
    match maps:
        case ir.Prim(args=[ir.Fn() as step, source]) if maps.builtin.name in ("map", "mapv", "#for"):
            body = _in_tails(step.body, literals, is_spliced=maps.builtin.name == "#for")
            return body and ir.Prim(maps.at, [replace(step, body=body), source], maps.builtin)
    return None


@recursive
def _in_tails(node: Node, literals: list[ir.Prim], *, is_spliced: bool) -> Node | None:
    if type(node) is ir.Let:
        body = _in_tails(node.body, literals, is_spliced=is_spliced)
        return body and replace(node, body=body)
    if type(node) is ir.If:
        then, otherwise = (
            _in_tails(arm, literals, is_spliced=is_spliced) for arm in (node.then, node.otherwise)
        )
        return then and otherwise and replace(node, then=then, otherwise=otherwise)
    if not is_spliced:
        if not is_entries(node):
            return None
        literals.append(node)
        return prim(node.at, "vector", *node.args)
    if type(node) is not ir.Prim or node.builtin.name != "vector":
        return _as_parts(node, literals)
    if not node.args:
        return node
    item = _in_tails(node.args[0], literals, is_spliced=False)
    return item and prim(node.at, "vector", item)


def _reduce_kv(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    at, (function, start, source) = node.at, node.args
    if type(function) is not ir.Fn or len(function.params) != 3 or function.rest:
        return None
    (result, *parts), entry = function.params, ir.Variable("entry")
    bindings: list[ir.Binding] = [
        (var, prim(at, "nth", ir.Local(at, entry), ir.Const(at, n))) for n, var in enumerate(parts)
    ]
    step = ir.Fn(at, "fn", [result, entry], None, ir.Let(at, bindings, function.body), "")
    return inliner.visit(prim(at, "reduce", step, start, prim(at, "#keyed", source)), scope)


def _join(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    match node.args:
        case [ir.Const(value=str()) as separator, parts] if (
            is_record(parts) and parts.builtin.name == "vector"
        ):
            if type(separator.value) is str and not inliner.order_shows:
                pieces = [piece for part in parts.args for piece in (separator, part)]
                return inliner.visit(prim(node.at, "str", ir.Const(node.at, ""), *pieces[1:]), scope)
    return None


def _sort(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    """`#(compare %2 %1)` becomes a builtin, which a sort need not call."""
    match node.args[-2:-1] if len(node.args) == 2 + (node.builtin.name == "sort-by") else None:
        case [
            ir.Fn(params=[a, b], rest=None, body=ir.Prim(args=[ir.Local(var=x), ir.Local(var=y)]) as body)
        ] if body.builtin.name == "compare" and (x, y) == (b, a):
            order = ir.Ref(body.at, ir.record_of("#compare-reversed"))
            return inliner.visit(
                ir.Prim(node.at, [*node.args[:-2], order, node.args[-1]], node.builtin), scope
            )
    return None


def _staged(inliner: Rewriter, transducer: Node, source: Node, scope: Env) -> Node | None:
    """A transducer takes each item through all its stages, which is invisible if they are pure."""
    stages = list(transducer.children()) if ir.prim_name(transducer) == "comp" else [transducer]
    if inliner.order_shows or len(stages) > _MOST_TRANSDUCERS:
        return None
    for stage in stages:
        if type(stage) is not ir.Prim or stage.builtin.name not in _STAGES or len(stage.args) != 1:
            return None
        if (function := known_function(inliner, stage.args[0], scope)) is None or not function.is_pure():
            return None
        source = ir.Prim(stage.at, [stage.args[0], source], stage.builtin)
    return None if inliner.hazards_of(source, scope) & REDUCED else source


def _into(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    if len(node.args) != 3 or ir.prim_name(to := node.args[0]) not in ("vector", "hash-map", "hash-set"):
        return None
    staged = _staged(inliner, node.args[1], node.args[2], scope)
    return staged and inliner.visit(prim(node.at, "into", to, staged), scope)


def _transduce(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    transducer, function, *seed, source = node.args
    if _name(function) != "+" or (staged := _staged(inliner, transducer, source, scope)) is None:
        return None
    total = prim(node.at, "reduce", function, *(seed or [ir.Const(node.at, 0)]), staged)
    return inliner.visit(prim(node.at, "+", total), scope)


RULES: Final[dict[str, Rule]] = {
    "apply": _apply,
    "join": _join,
    "reduce-kv": _reduce_kv,
    "sort": _sort,
    "sort-by": _sort,
    "into": _into,
    "transduce": _transduce,
}
