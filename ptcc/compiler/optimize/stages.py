"""The loops of the functions that give a sequence."""

from collections.abc import Callable
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize import collectors
from ptcc.compiler.optimize.functions import named
from ptcc.compiler.optimize.loops import IDENTITY, RULES, STAGE_NAMES, Call, may_be_endless, rule
from ptcc.compiler.optimize.rewriter import Env, Rewriter

_MOST_IN_STEP: Final = 8
_WIDEST_WINDOW: Final = 4


def _stage(names: str, counts: range = range(2, 3)) -> Callable[[Callable[[Call], Node]], None]:
    def declare(loop: Callable[[Call], Node]) -> None:
        @rule(names, counts)
        def _(call: Call) -> Node | None:
            if call.may_be_endless() and not (call.node in call.inliner.drained and call.function.is_pure()):
                return None
            return ir.Pipeline(call.at, loop(call))

        STAGE_NAMES.update(names.split())

    return declare


def _yield(value: Node) -> Node:
    return ir.Yield(value.at, value)


@_stage("map mapv", range(2, 2 + _MOST_IN_STEP))
def _map(call: Call) -> Node:
    at, columns = call.at, call.node.args[1:]
    if len(columns) == 1:
        return call.each(lambda item: _yield(call.apply(Local(at, item))))
    source = prim(at, "#in-step", *[call.inliner.visit(column, call.scope) for column in columns])
    items = [Variable("item") for _ in columns]
    with call.inliner.looping():
        return ir.Each(at, items, source, _yield(call.apply(*[Local(at, item) for item in items])))


@_stage("filter filterv remove")
def _filter(call: Call) -> Node:
    def body(item: Variable) -> Node:
        branches = [_yield(Local(call.at, item)), nil(call.at)]
        return ir.If(
            call.at, call.apply(Local(call.at, item)), *branches[:: -1 if call.name == "remove" else 1]
        )

    return call.each(body)


@_stage("take-while")
def _take_while(call: Call) -> Node:
    at = call.at
    return call.each(
        lambda item: ir.If(at, call.apply(Local(at, item)), _yield(Local(at, item)), ir.Break(at)),
        call.source(stops_early=True),
    )


def _yield_unless_nil(result: Node) -> Node:
    def unless_nil(value: Node) -> Node:
        if _is_nil(value):
            return value
        if ir.prim_name(value) in ("vector", "hash-map"):
            return _yield(value)
        at = value.at
        return named(value, lambda given: ir.If(at, prim(at, "some?", given()), _yield(given()), nil(at)))

    has_one_result = sum(not _is_nil(tail) for tail in ir.tails(result)) < 2
    return ir.at_tails(result, unless_nil) if has_one_result else unless_nil(result)


def _is_nil(node: Node) -> bool:
    return type(node) is Const and node.value is None


@_stage("keep")
def _keep(call: Call) -> Node:
    return call.each(lambda item: _yield_unless_nil(call.apply(Local(call.at, item))))


@_stage("map-indexed keep-indexed")
def _indexed(call: Call) -> Node:
    at, index = call.at, Variable("index", mutable=True)
    give = _yield if call.name == "map-indexed" else _yield_unless_nil
    loop = call.each(
        lambda item: do(give(call.apply(Local(at, index), Local(at, item))), collectors.increment(index, at))
    )
    return ir.Let(at, [(index, Const(at, 0))], loop)


def _yield_all(sequence: Node) -> Node:
    return ir.Each(sequence.at, [item := Variable("item")], sequence, _yield(Local(sequence.at, item)))


@_stage("mapcat")
def _mapcat(call: Call) -> Node:
    return call.each(lambda item: _yield_all(prim(call.at, "#splice", call.apply(Local(call.at, item)))))


@_stage("#for")
def _comprehension(call: Call) -> Node:
    """The step gives one item, none, the results of the next binding, or nil to stop."""

    def results(tail: Node) -> Node:
        if type(tail) is ir.Prim and tail.builtin.name == "vector":
            return _yield(tail.args[0]) if tail.args else nil(tail.at)
        return ir.Break(tail.at) if _is_nil(tail) else _yield_all(tail)

    step = call.node.args[0]
    assert type(step) is ir.Fn
    if call.node in call.inliner.drained:
        call.inliner.drained.update(ir.tails(step.body))
    source = call.source(stops_early=any(map(_is_nil, ir.tails(step.body))))
    return call.each(lambda item: ir.at_tails(call.apply(Local(call.at, item)), results), source)


@_stage("distinct-by")
def _distinct_by(call: Call) -> Node:
    at = call.at
    return collectors.with_first_sights(
        at,
        lambda is_first: call.each(
            lambda item: ir.If(at, is_first(call.apply(Local(at, item))), _yield(Local(at, item)), nil(at))
        ),
    )


def _windows(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    """`(partition n 1 xs)` keeps the items before this one in variables."""
    *sizes, sequence = node.args
    at, width = node.at, collectors.count_in(sizes[:1]) or 0
    if (
        collectors.count_in(sizes[1:]) != 1
        or not 1 < width <= _WIDEST_WINDOW
        or may_be_endless(inliner, sequence, scope)
    ):
        return None
    lacking, *earlier = (Variable(name, mutable=True) for name in ["lacking", *["earlier"] * (width - 1)])

    def slide(item: Variable) -> Node:
        window = [*earlier, item]
        fill = ir.Assign(at, prim(at, "dec", Local(at, lacking)), lacking)
        give = _yield(prim(at, "vector", *[Local(at, var) for var in window]))
        shifts = [ir.Assign(at, Local(at, later), var) for var, later in zip(earlier, window[1:])]
        return do(ir.If(at, prim(at, "zero?", Local(at, lacking)), give, fill), *shifts)

    starts: list[Binding] = [(lacking, Const(at, width - 1)), *[(var, nil(at)) for var in earlier]]
    return ir.Pipeline(at, ir.Let(at, starts, Call(inliner, node, scope, IDENTITY).each(slide)))


RULES["partition"] = _windows


@rule("partition-by")
def _partition_by(call: Call) -> Node | None:
    at = call.at
    if may_be_endless(call.inliner, call.node.args[1], call.scope):
        return None
    runs, run, last = (Variable(name, mutable=True) for name in ("runs", "run", "last"))

    def step(item: Variable, key: Callable[[], Node]) -> Node:
        goes_on = ir.And(at, [Local(at, run), prim(at, "=", key(), Local(at, last))])
        begin = do(
            ir.Assign(at, prim(at, "#fresh", prim(at, "vector", Local(at, item))), run),
            prim(at, "#conj!", Local(at, runs), Local(at, run)),
            ir.Assign(at, key(), last),
        )
        return ir.If(at, goes_on, prim(at, "#conj!", Local(at, run), Local(at, item)), begin)

    loop = call.each(lambda item: named(call.apply(Local(at, item)), lambda key: step(item, key)))
    starts: list[Binding] = [(runs, collectors.fresh(at, "vector")), (run, nil(at)), (last, nil(at))]
    return ir.Let(at, [*starts, (None, loop)], Local(at, runs))
