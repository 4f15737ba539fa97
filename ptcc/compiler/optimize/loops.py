"""Writes a sequence function as a loop, with the function that it is given inlined.

    (filter p xs)      =>   (Pipeline (Each x xs (if (p x) (Yield x))))
    (reduce f 0 xs)    =>   (let [acc 0] (Each x xs (Assign acc (f acc x))) acc)

Each loop stands alone and means what the builtin does. `fusion` joins them afterwards.
"""

from collections.abc import Callable
from typing import Final

from ptc_runtime.builtins.sorting import DESCENDS
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize import collectors
from ptcc.compiler.optimize.functions import known_function, named
from ptcc.compiler.optimize.rewriter import Env, Known, Rewriter, Rule
from ptcc.compiler.optimize.survey import REDUCED, STREAM, declared_result, is_finite

_MOST_IN_STEP: Final = 8
_WIDEST_WINDOW: Final = 4
_IDENTITY: Final = Known(lambda args, at: args[0], lambda: True)
_DIRECTIONS: Final = {**DESCENDS, "compare": None, ":asc": False, ":desc": True}
"""For each plain comparator, whether it sorts downward. None is the total order."""
_ALWAYS_EAGER: Final = frozenset({"mapv", "filterv"})
_SPLICING: Final = frozenset({"mapcat", "#for"})

RULES: Final[dict[str, Rule]] = {}


class _Call:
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
        return _may_be_endless(self.inliner, self.node, self.scope)


def _rule(names: str, counts: range = range(2, 3)) -> Callable[[Callable[[_Call], Node | None]], None]:
    def declare(write: Callable[[_Call], Node | None]) -> None:
        def rule(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
            function = known_function(inliner, node.args[0], scope) if len(node.args) in counts else None
            return function and write(_Call(inliner, node, scope, function))

        RULES.update(dict.fromkeys(names.split(), rule))

    return declare


# Stages give a sequence.

STAGE_NAMES: Final[set[str]] = set()


def _stage(names: str, counts: range = range(2, 3)) -> Callable[[Callable[[_Call], Node]], None]:
    def declare(loop: Callable[[_Call], Node]) -> None:
        @_rule(names, counts)
        def _(call: _Call) -> Node | None:
            if call.may_be_endless() and not (call.node in call.inliner.drained and call.function.is_pure()):
                return None
            return ir.Pipeline(call.at, loop(call))

        STAGE_NAMES.update(names.split())

    return declare


def _may_be_endless(inliner: Rewriter, node: Node, scope: Env) -> bool:
    """Whether it may give a stream, which no loop can collect."""
    if not inliner.hazards_of(node, scope) & STREAM:
        return False
    while type(node) is ir.Prim and node.builtin.name in STAGE_NAMES and len(node.args) > 1:
        if node.builtin.name in _ALWAYS_EAGER or node.builtin.name in _SPLICING:
            return node.builtin.name in _SPLICING
        node = node.args[1]  # of several, the shortest decides, so any will do
    return not is_finite(node) and bool(inliner.hazards_of(node, scope) & STREAM)


def _yield(value: Node) -> Node:
    return ir.Yield(value.at, value)


@_stage("map mapv", range(2, 2 + _MOST_IN_STEP))
def _map(call: _Call) -> Node:
    at, columns = call.at, call.node.args[1:]
    if len(columns) == 1:
        return call.each(lambda item: _yield(call.apply(Local(at, item))))
    source = prim(at, "#in-step", *[call.inliner.visit(column, call.scope) for column in columns])
    items = [Variable("item") for _ in columns]
    with call.inliner.looping():
        return ir.Each(at, items, source, _yield(call.apply(*[Local(at, item) for item in items])))


@_stage("filter filterv remove")
def _filter(call: _Call) -> Node:
    def body(item: Variable) -> Node:
        branches = [_yield(Local(call.at, item)), nil(call.at)]
        return ir.If(
            call.at, call.apply(Local(call.at, item)), *branches[:: -1 if call.name == "remove" else 1]
        )

    return call.each(body)


@_stage("take-while")
def _take_while(call: _Call) -> Node:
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
def _keep(call: _Call) -> Node:
    return call.each(lambda item: _yield_unless_nil(call.apply(Local(call.at, item))))


@_stage("map-indexed keep-indexed")
def _indexed(call: _Call) -> Node:
    at, index = call.at, Variable("index", mutable=True)
    give = _yield if call.name == "map-indexed" else _yield_unless_nil
    loop = call.each(
        lambda item: do(give(call.apply(Local(at, index), Local(at, item))), collectors.increment(index, at))
    )
    return ir.Let(at, [(index, Const(at, 0))], loop)


def _yield_all(sequence: Node) -> Node:
    return ir.Each(sequence.at, [item := Variable("item")], sequence, _yield(Local(sequence.at, item)))


@_stage("mapcat")
def _mapcat(call: _Call) -> Node:
    return call.each(lambda item: _yield_all(prim(call.at, "#splice", call.apply(Local(call.at, item)))))


@_stage("#for")
def _comprehension(call: _Call) -> Node:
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
def _distinct_by(call: _Call) -> Node:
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
        or _may_be_endless(inliner, sequence, scope)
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
    return ir.Pipeline(at, ir.Let(at, starts, _Call(inliner, node, scope, _IDENTITY).each(slide)))


RULES["partition"] = _windows


# The others give one value.


@_rule("group-by")
def _group_by(call: _Call) -> Node | None:
    is_ordered = call.inliner.survey.hides_effects or not call.function.is_pure()
    if is_ordered and _may_be_endless(call.inliner, call.node.args[1], call.scope):
        return None  # the builtin reads a stream to its end before it takes any key
    at, groups = call.at, Variable("groups", mutable=True)
    loop = call.each(
        lambda item: prim(at, "#group!", Local(at, groups), call.apply(Local(at, item)), Local(at, item))
    )
    return ir.Let(at, [(groups, prim(at, "#groups")), (None, loop)], prim(at, "#grouped", Local(at, groups)))


def _total(call: _Call) -> Node:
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


_rule("sum-by avg-by")(_total)
RULES["sum"] = RULES["avg"] = lambda inliner, node, scope: _total(_Call(inliner, node, scope, _IDENTITY))


@_rule("max-by min-by")
def _extreme_by(call: _Call) -> Node | None:
    if call.inliner.order_shows or not call.function.is_pure():
        return None
    at, greatest, values = call.at, call.name == "max-by", Variable("values", mutable=True)
    source = prim(at, "#candidates", call.source())

    def offer(item: Variable, contend: collectors.Contend) -> Node:
        keep = prim(at, "#conj!", Local(at, values), Local(at, item))
        return contend(call.apply(Local(at, item)), keep)

    keys = collectors.contenders(
        at, "<=" if greatest else ">=", lambda contend: call.each(lambda item: offer(item, contend), source)
    )
    best = prim(at, "#best", Local(at, values), keys, Const(at, greatest))
    return ir.Let(at, [(values, collectors.fresh(at, "vector"))], best)


def _update_vals(inliner: Rewriter, node: ir.Prim, scope: Env) -> Node | None:
    if (function := known_function(inliner, node.args[1], scope)) is None:
        return None
    call, at, updated = _Call(inliner, node, scope, function), node.at, Variable("updated", mutable=True)

    def put(entry: Variable) -> Node:
        key, value = (prim(at, "nth", Local(at, entry), Const(at, position)) for position in (0, 1))
        return prim(at, "#assoc!", Local(at, updated), key, call.apply(value))

    loop = call.each(put, prim(at, "entries", inliner.visit(node.args[0], scope)))
    return ir.Let(at, [(updated, collectors.fresh(at, "hash-map")), (None, loop)], Local(at, updated))


RULES["update-vals"] = _update_vals


@_rule("sort-by", range(2, 4))
def _sort_by(call: _Call) -> Node | None:
    at, values = call.at, Variable("values")
    order = _name_of(call.node.args[1]) if len(call.node.args) == 3 else "compare"
    if order not in _DIRECTIONS:
        return None
    bindings: list[Binding] = [(values, prim(at, "#items", call.source()))]
    keys = ir.Pipeline(at, call.each(lambda item: _yield(call.apply(Local(at, item))), Local(at, values)))
    ordered = prim(at, "#sort-by", Local(at, values), keys, Const(at, _DIRECTIONS[order]), nil(at))
    return ir.Let(at, bindings, ordered)


def _name_of(comparator: Node) -> str:
    if type(comparator) is Const and type(comparator.value) is Keyword:
        return f":{comparator.value}"
    return comparator.record.name if type(comparator) is ir.Ref else ""


@_rule("some every? not-any? not-every?")
def _search(call: _Call) -> Node:
    at, name, answer = call.at, call.name, Variable("answer", mutable=True)
    at_first = {"some": None, "not-every?": False}.get(name, True)

    def ask(result: Callable[[], Node]) -> Node:
        stop = do(
            ir.Assign(at, result() if name == "some" else Const(at, not at_first), answer), ir.Break(at)
        )
        return ir.If(at, result(), *((nil(at), stop) if name.endswith("every?") else (stop, nil(at))))

    loop = call.each(lambda item: named(call.apply(Local(at, item)), ask), call.source(stops_early=True))
    return ir.Let(at, [(answer, Const(at, at_first)), (None, loop)], Local(at, answer))


@_rule("#doseq")
def _doseq(call: _Call) -> Node:
    def stop_at_false(tail: Node) -> Node:
        return ir.Break(tail.at) if type(tail) is Const and tail.value is False else tail

    source = call.source(stops_early=True)
    return call.each(lambda item: ir.at_tails(call.apply(Local(call.at, item)), stop_at_false), source)


@_rule("reduce", range(2, 4))
def _reduce(call: _Call) -> Node | None:
    at, written, seeded = call.at, call.node.args[0], len(call.node.args) == 3
    # With no seed it is also applied to no arguments, and inlining a body twice would double at each level.
    if not seeded and (type(written) is ir.Prim or (type(written) is ir.Fn and written.arities & 1)):
        return None
    if not seeded and type(written) is ir.Ref and written.record.name in ("+", "*"):
        return _reduce_numbers(call)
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


def _reduce_numbers(call: _Call) -> Node:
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
