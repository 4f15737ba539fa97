"""The middle of a fused loop: each `map`, `filter` or `for` hands its items straight to the next.

    (map f (filter p xs))   =>   (Each x xs (if (p x) <consume (f x)>))

Stages are eager, so the first is done with every item before the second starts. Interleaving them
is invisible only if they are pure, and a stage that stops early must come first.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.facts import is_finite
from ptcc.compiler.optimize.functions import Known, known_function, shared

if TYPE_CHECKING:
    from ptcc.compiler.optimize.inliner import Env, Inliner

Consume = Callable[[Node], Node]
"""Makes the statement that takes one item, given the expression for it. Called once."""

DEEPEST_FUSED_LOOP: Final = 6
_MOST_STAGES: Final = 12
_MOST_IN_STEP: Final = 8
_WIDEST_WINDOW: Final = 16


def nothing(at: Span) -> Node:
    return Const(at, None)


def _map(function: Known, item: Node, consume: Consume, at: Span) -> Node:
    return consume(function.apply([item], at))


def _filter(function: Known, item: Node, consume: Consume, at: Span) -> Node:
    bindings: list[Binding] = []
    (value,) = shared([item], bindings)
    return ir.let(bindings, ir.If(at, function.apply([value()], at), consume(value()), nothing(at)))


def _remove(function: Known, item: Node, consume: Consume, at: Span) -> Node:
    bindings: list[Binding] = []
    (value,) = shared([item], bindings)
    return ir.let(bindings, ir.If(at, function.apply([value()], at), nothing(at), consume(value())))


def _keep(function: Known, item: Node, consume: Consume, at: Span) -> Node:
    bindings: list[Binding] = []
    (value,) = shared([function.apply([item], at)], bindings)
    return ir.let(bindings, ir.If(at, prim(at, "some?", value()), consume(value()), nothing(at)))


def _mapcat(function: Known, item: Node, consume: Consume, at: Span) -> Node:
    inner = Variable("item")
    return ir.Each(at, [inner], prim(at, "#splice", function.apply([item], at)), consume(Local(at, inner)))


_STAGES: Final = {
    "map": _map, "mapv": _map, "map-indexed": _map, "filter": _filter, "filterv": _filter, "remove": _remove,
    "keep": _keep, "keep-indexed": _keep, "mapcat": _mapcat, "#for": None,
}  # fmt: skip
STAGE_NAMES: Final = tuple(_STAGES)


def stage_function(inliner: "Inliner", node: Node, scope: "Env") -> Known | None:
    """The function of `node`, if it is a stage that can be fused."""
    if type(node) is not ir.Prim or node.builtin.name not in _STAGES:
        return None
    if not 1 < len(node.args) <= (_MOST_IN_STEP + 1 if node.builtin.name in ("map", "mapv") else 2):
        return None
    return known_function(inliner, node.args[0], scope) if inliner.loop_depth < DEEPEST_FUSED_LOOP else None


def may_be_endless(inliner: "Inliner", node: Node) -> bool:
    """Whether a chain of stages may give a stream, which no loop can collect."""
    if inliner.closed and not inliner.facts.makes_streams:
        return False
    while type(node) is ir.Prim and node.builtin.name in _STAGES and len(node.args) == 2:
        if node.builtin.name in ("mapv", "filterv"):
            return False
        if node.builtin.name in ("mapcat", "#for"):
            return True
        node = node.args[1]
    return not is_finite(node)


def feed(
    inliner: "Inliner", node: Node, scope: "Env", consume: Consume, room: int, *, alone: bool = False
) -> Node:
    """A statement that gives each item of `node` to `consume`, fusing at most `room` stages.

    `alone` says that `consume` cannot fail and has no effect, so that even an impure stage may join it.
    """
    function = stage_function(inliner, node, scope) if room else None
    if function is None or not (alone or (not inliner.order_shows and function.is_pure())):
        return _loop(inliner, node, scope, consume)
    assert type(node) is ir.Prim
    if len(node.args) > 2:
        columns = prim(node.at, "#in-step", *[inliner.visit(column, scope) for column in node.args[1:]])
        return _over_tuples(
            inliner, columns, len(node.args) - 1, lambda row: consume(function.apply(row, node.at))
        )
    (written, source), name, at = node.args, node.builtin.name, node.at
    room = 0 if inliner.order_shows or (alone and not function.is_pure()) else min(room, _MOST_STAGES) - 1
    if (stage := _STAGES[name]) is None:
        assert type(written) is ir.Fn
        return _comprehension(inliner, written, source, scope, consume, room)
    if name.endswith("-indexed"):
        index = Variable("index", mutable=True)
        numbered = Known(lambda args, at: function.apply([Local(at, index), *args], at), function.is_pure)

        def counted(item: Node) -> Node:
            step = ir.Assign(at, prim(at, "inc", Local(at, index)), index)
            return ir.Let(at, [(None, step)], stage(numbered, item, consume, at))

        return ir.Let(at, [(index, Const(at, -1))], feed(inliner, source, scope, counted, room))
    inliner.loop_depth += name == "mapcat"
    loop = feed(inliner, source, scope, lambda item: stage(function, item, consume, at), room)
    inliner.loop_depth -= name == "mapcat"
    return loop


def _loop(inliner: "Inliner", node: Node, scope: "Env", consume: Consume) -> Node:
    source, item = inliner.visit(node, scope), Variable("item")
    at, name, operands = source.at, ir.prim_name(source), [*source.children()]
    if name == "range" and is_finite(source):
        source = prim(at, "#span", *operands)
    elif name == "partition" and 1 < len(operands) < 4 and (sizes := _window_sizes(operands[:-1])):
        windows = prim(at, "#windows", Const(at, sizes[0]), Const(at, sizes[-1]), operands[-1])
        return _over_tuples(inliner, windows, sizes[0], lambda row: consume(prim(at, "vector", *row)))
    with inliner.looping():
        return ir.Each(node.at, [item], source, consume(Local(node.at, item)))


def _window_sizes(operands: list[Node]) -> list[int] | None:
    sizes = [size.value for size in operands if type(size) is Const and type(size.value) is int]
    fits = len(sizes) == len(operands) and 1 < sizes[0] <= _WIDEST_WINDOW and 0 < sizes[-1] <= _WIDEST_WINDOW
    return sizes if fits else None


def _over_tuples(inliner: "Inliner", source: Node, width: int, body: Callable[[list[Node]], Node]) -> Node:
    items = [Variable("item") for _ in range(width)]
    with inliner.looping():
        return ir.Each(source.at, items, source, body([Local(source.at, item) for item in items]))


def _stops_early(step: ir.Fn) -> bool:
    """Whether the step of a `for` has a `:while`, whose other branch is nil."""
    node = step.body
    while type(node) is ir.Let or type(node) is ir.If:
        if type(node) is ir.If and type(node.otherwise) is Const:
            return True
        node = node.then if isinstance(node, ir.If) else node.body
    return False


def _comprehension(
    inliner: "Inliner", step: ir.Fn, source: Node, scope: "Env", consume: Consume, room: int
) -> Node:
    @recursive
    def results(node: Node, scope: "Env") -> Node:
        if type(node) is ir.Let:
            return inliner.let(node, scope, results)
        if type(node) is ir.If:
            return inliner.if_(node, scope, results)
        if type(node) is Const:
            return ir.Break(node.at)
        assert type(node) is ir.Prim
        if node.builtin.name == "vector":
            return consume(inliner.visit(node.args[0], scope)) if node.args else nothing(node.at)
        return feed(inliner, node, scope, consume, _MOST_STAGES, alone=True)

    def one_item(item: Node) -> Node:
        return ir.let(inliner.bind_value(step.params[0], item, scope), results(step.body, scope))

    inliner.loop_depth += 1  # for the bindings after this one, which nest inside any `mapcat` before it
    loop = feed(inliner, source, scope, one_item, 0 if _stops_early(step) else room)
    inliner.loop_depth -= 1
    return loop
