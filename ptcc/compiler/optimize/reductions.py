"""The loops of the functions that make one value of a sequence."""

from collections.abc import Callable
from typing import Final

from ptc_runtime.builtins.sorting import DESCENDS
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize import collectors
from ptcc.compiler.optimize.functions import known_function, named
from ptcc.compiler.optimize.loops import IDENTITY, RULES, Call, may_be_endless, rule
from ptcc.compiler.optimize.rewriter import Env, Rewriter
from ptcc.compiler.optimize.survey import REDUCED, declared_result

_DIRECTIONS: Final = {**DESCENDS, "compare": None, ":asc": False, ":desc": True}
"""For each plain comparator, whether it sorts downward. None is the total order."""


@rule("group-by")
def _group_by(call: Call) -> Node | None:
    is_ordered = call.inliner.survey.hides_effects or not call.function.is_pure()
    if is_ordered and may_be_endless(call.inliner, call.node.args[1], call.scope):
        return None  # the builtin reads a stream to its end before it takes any key
    call.inliner.survey.has_groups = True
    at, groups = call.at, Variable("groups", mutable=True)
    loop = call.each(
        lambda item: prim(at, "#group!", Local(at, groups), call.apply(Local(at, item)), Local(at, item))
    )
    return ir.Let(at, [(groups, prim(at, "#groups")), (None, loop)], prim(at, "#grouped", Local(at, groups)))


def _total(call: Call) -> Node:
    at, total, count = call.at, Variable("total", mutable=True), Variable("count", mutable=True)
    averages = call.name.startswith("avg")

    def add(value: Callable[[], Node]) -> Node:
        step = ir.Assign(at, prim(at, "#add-unless-nil", Local(at, total), value()), total)
        if not averages:
            return step
        return ir.If(at, prim(at, "some?", value()), do(step, collectors.increment(count, at)), nil(at))

    loop = call.each(lambda item: named(call.apply(Local(at, item)), add))
    if not averages:
        return ir.Let(at, [(total, Const(at, 0)), (None, loop)], Local(at, total))
    mean = prim(at, "/", Local(at, total), Local(at, count))
    result = ir.If(at, prim(at, "zero?", Local(at, count)), nil(at), mean)
    return ir.Let(at, [(total, Const(at, 0)), (count, Const(at, 0)), (None, loop)], result)


rule("sum-by avg-by")(_total)
RULES["sum"] = RULES["avg"] = lambda inliner, node, scope: _total(Call(inliner, node, scope, IDENTITY))


def _update_vals(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    if (function := known_function(inliner, node.args[1], scope)) is None:
        return None
    call, at, updated = Call(inliner, node, scope, function), node.at, Variable("updated", mutable=True)

    def put(entry: Variable) -> Node:
        key, value = (prim(at, "nth", Local(at, entry), Const(at, position)) for position in (0, 1))
        return prim(at, "#assoc!", Local(at, updated), key, call.apply(value))

    loop = call.each(put, prim(at, "entries", inliner.visit(node.args[0], scope)))
    return ir.Let(at, [(updated, collectors.fresh(at, "hash-map")), (None, loop)], Local(at, updated))


RULES["update-vals"] = _update_vals


@rule("sort-by", range(2, 4))
def _sort_by(call: Call) -> Node | None:
    at, values = call.at, Variable("values")
    order = _name_of(call.node.args[1]) if len(call.node.args) == 3 else "compare"
    if order not in _DIRECTIONS:
        return None
    bindings: list[Binding] = [(values, prim(at, "#items", call.source()))]
    keys = ir.Pipeline(
        at, call.each(lambda item: ir.Yield(at, call.apply(Local(at, item))), Local(at, values))
    )
    ordered = prim(at, "#sort-by", Local(at, values), keys, Const(at, _DIRECTIONS[order]), nil(at))
    return ir.Let(at, bindings, ordered)


def _name_of(comparator: Node) -> str:
    if type(comparator) is Const and type(comparator.value) is Keyword:
        return f":{comparator.value}"
    return comparator.record.name if type(comparator) is ir.Ref else ""


@rule("some every? not-any? not-every?")
def _search(call: Call) -> Node:
    at, name, answer = call.at, call.name, Variable("answer", mutable=True)
    at_first = {"some": None, "not-every?": False}.get(name, True)

    def ask(result: Callable[[], Node]) -> Node:
        stop = do(
            ir.Assign(at, result() if name == "some" else Const(at, not at_first), answer), ir.Break(at)
        )
        return ir.If(at, result(), *((nil(at), stop) if name.endswith("every?") else (stop, nil(at))))

    loop = call.each(lambda item: named(call.apply(Local(at, item)), ask), call.source(stops_early=True))
    return ir.Let(at, [(answer, Const(at, at_first)), (None, loop)], Local(at, answer))


@rule("#doseq")
def _doseq(call: Call) -> Node:
    def stop_at_false(tail: Node) -> Node:
        return ir.Break(tail.at) if type(tail) is Const and tail.value is False else tail

    source = call.source(stops_early=True)
    return call.each(lambda item: ir.at_tails(call.apply(Local(call.at, item)), stop_at_false), source)


@rule("reduce", range(2, 4))
def _reduce(call: Call) -> Node | None:
    at, written, seeded = call.at, call.node.args[0], len(call.node.args) == 3
    # With no seed it is also applied to no arguments, and inlining a body twice would double at each level.
    if not seeded and (type(written) is ir.Prim or (type(written) is ir.Fn and written.arities & 1)):
        return None
    if not seeded and type(written) is ir.Ref and written.record.name in ("+", "*"):
        return _reduce_numbers(call)
    call.inliner.survey.has_reduce = True
    result, unset = Variable("acc", mutable=True), Variable("empty", mutable=True)
    start = call.inliner.visit(call.node.args[1], call.scope) if seeded else Const(at, 0)
    stops = not _never_reduced(written) and bool(call.inliner.hazards_of(call.node, call.scope) & REDUCED)

    def assign(value: Node) -> Node:
        if type(value) is Local and value.var is result and seeded and not (stops and _may_be_reduced(start)):
            return nil(at)
        if not (stops and _may_be_reduced(value)):
            return ir.Assign(at, value, result)
        if type(value) is ir.Prim and value.builtin.name == "reduced":
            return do(ir.Assign(at, value.args[0], result), ir.Break(at))
        stop = do(ir.Assign(at, prim(at, "unreduced", Local(at, result)), result), ir.Break(at))
        return do(
            ir.Assign(at, value, result), ir.If(at, prim(at, "reduced?", Local(at, result)), stop, nil(at))
        )

    def step(item: Variable) -> Node:
        combine = ir.at_tails(call.apply(Local(at, result), Local(at, item)), assign)
        if seeded:
            return combine
        first = do(ir.Assign(at, Local(at, item), result), ir.Assign(at, Const(at, False), unset))
        return ir.If(at, Local(at, unset), first, combine)

    loop = call.each(step, call.source(stops_early=stops))
    if seeded:
        return ir.Let(at, [(result, start), (None, loop)], Local(at, result))
    final = ir.If(at, Local(at, unset), call.apply(), Local(at, result))
    return ir.Let(at, [(result, start), (unset, Const(at, True)), (None, loop)], final)


def _reduce_numbers(call: Call) -> Node:
    """With no seed, a lone item is the result whatever it is. Kept apart, it leaves the total a number."""
    at = call.at
    total, first, one, several = (
        Variable(name, mutable=True) for name in ("total", "first", "one", "several")
    )

    def by_count(if_none: Node, if_one: Node, if_several: Node) -> Node:
        return ir.If(at, Local(at, several), if_several, ir.If(at, Local(at, one), if_one, if_none))

    def step(item: Variable) -> Node:
        keep = do(ir.Assign(at, Local(at, item), first), ir.Assign(at, Const(at, True), one))
        begin, add = (
            ir.Assign(at, call.apply(Local(at, var), Local(at, item)), total) for var in (first, total)
        )
        return by_count(keep, do(begin, ir.Assign(at, Const(at, True), several)), add)

    starts: list[Binding] = [(total, Const(at, 0)), (first, nil(at))]
    starts += [(one, Const(at, False)), (several, Const(at, False)), (None, call.each(step))]
    return ir.Let(at, starts, by_count(call.apply(), Local(at, first), Local(at, total)))


def _may_be_reduced(node: Node) -> bool:
    if type(node) is ir.Prim:
        return not declared_result(node).startswith(
            ("num", "int", "float", "decimal", "str", "bool", "vec", "map", "set")
        )
    return type(node) is not Const and type(node) is not ir.Update


def _never_reduced(function: Node) -> bool:
    """For a node of the old tree."""
    if type(function) is ir.Ref:
        return function.record.name in ("+", "-", "*", "str", "conj", "into", "merge", "concat")
    return type(function) is ir.Fn and type(function.body) is ir.Prim and not _may_be_reduced(function.body)
