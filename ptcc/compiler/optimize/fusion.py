"""Turns a sequence function and the stages before it into one loop, with no vector in between.

    (count (filter p xs))   =>   (let [n 0] (Each x xs (if (p x) (Assign n (inc n)))) n)

Each function here is a *sink*: it says what the loop starts with, what it does with an item, and
what it gives. One that returns None declines, and the builtin is called.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.facts import declared_result
from ptcc.compiler.optimize.functions import Known, known_function, shared
from ptcc.compiler.optimize.stages import (
    DEEPEST_FUSED_LOOP,
    STAGE_NAMES,
    Consume,
    feed,
    may_be_endless,
    nothing,
    stage_function,
)

if TYPE_CHECKING:
    from ptcc.compiler.optimize.inliner import Env, Inliner

Tail = Callable[[Node, "Env"], Node]
Sink = Callable[["Inliner", ir.Prim, "Env"], Node | None]
SINKS: Final[dict[str, Sink]] = {}

_ANY_NUMBER: Final = 100
_IDENTITY: Final = Known(lambda args, at: args[0], lambda: True)


def sink(*names: str) -> Callable[[Sink], Sink]:
    def declare(fuse: Sink) -> Sink:
        def unless_too_deep(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
            return fuse(inliner, node, scope) if inliner.loop_depth < DEEPEST_FUSED_LOOP else None

        SINKS.update(dict.fromkeys(names, unless_too_deep))
        return fuse

    return declare


@recursive
def at_tails(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to each expression that can give the value of `node`."""
    if type(node) is ir.If:
        node.then, node.otherwise = at_tails(node.then, change), at_tails(node.otherwise, change)
    elif type(node) is ir.Let or type(node) is ir.LetFn:
        node.body = at_tails(node.body, change)
    else:
        return change(node)
    return node


def _then(*statements: Node) -> Node:
    return ir.let([(None, statement) for statement in statements[:-1]], statements[-1])


def _room(function: Known) -> int:
    return _ANY_NUMBER if function.is_pure() else 0


def _filling(at: Span, literal: Node, name: str, loop: Callable[[Variable], Node]) -> Node:
    """A new collection, as a loop leaves it."""
    var = Variable(name, mutable=True)
    return ir.Let(at, [(var, prim(at, "#fresh", literal)), (None, loop(var))], Local(at, var))


def collected(inliner: "Inliner", at: Span, loop: Callable[[Consume], Node]) -> Node:
    def appending(results: Variable) -> Node:
        def append(item: Node) -> Node:
            inliner.appends[results] = step = prim(at, "#conj!", Local(at, results), item)
            return step

        each = statement = loop(append)
        while type(each) is ir.Let:
            each = each.body
        if not inliner.facts.is_silent(each.body if type(each) is ir.Each else each):
            inliner.appends.pop(results, None)
        return statement

    return _filling(at, prim(at, "vector"), "results", appending)


@sink(*STAGE_NAMES, "vec", "doall")
def _collect(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    source = node if node.builtin.name in STAGE_NAMES else node.args[0] if len(node.args) == 1 else None
    if source is None or not stage_function(inliner, source, scope):
        return None
    if node.builtin.name != "vec" and may_be_endless(inliner, source):
        return None
    return collected(inliner, node.at, lambda add: feed(inliner, source, scope, add, _ANY_NUMBER, alone=True))


@sink("into")
def _into(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if len(node.args) != 2 or not stage_function(inliner, node.args[1], scope):
        return None
    (to, source), at = node.args, node.at
    if (kind := ir.prim_name(to)) not in ("vector", "hash-map", "hash-set") or to.children():
        return None
    if kind == "vector":
        return _collect(inliner, prim(at, "vec", source), scope)

    def fill(target: Variable) -> Node:
        def add(item: Node) -> Node:
            if (
                kind == "hash-map"
                and type(item) is ir.Prim
                and item.builtin.name == "vector"
                and len(item.args) == 2
            ):
                return prim(at, "#assoc!", Local(at, target), *item.args)
            if kind == "hash-map" and type(item) is Const and item.value is None:
                return item
            return prim(at, "#conj!", Local(at, target), item)

        return feed(inliner, source, scope, lambda item: at_tails(item, add), _ANY_NUMBER)

    inliner.keyed.add(filled := _filling(at, prim(at, kind), "target", fill))
    return filled


@sink("set", "frequencies")
def _keys(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if not stage_function(inliner, source := node.args[0], scope):
        return None
    at = node.at
    literal, step, name = (
        ("hash-set", "#add!", "members") if node.builtin.name == "set" else ("hash-map", "#tally!", "counts")
    )

    def fill(target: Variable) -> Node:
        def add(item: Node) -> Node:
            steps.append(
                prim(at, step, Local(at, target), item, *([Const(at, 1)] if step == "#tally!" else []))
            )
            return steps[0]

        steps: list[ir.Prim] = []
        loop = feed(inliner, source, scope, add, _ANY_NUMBER)
        if type(loop) is ir.Each and steps and loop.body is not steps[0] and _walks_words(loop):
            # Words repeat, and the stages are pure, so each distinct one need go through them only once.
            loop.source = prim(at, "#tallied", loop.source)
            loop.items.append(times := Variable("times"))
            steps[0].args[2:] = [Local(at, times)] if step == "#tally!" else []
        return loop

    inliner.keyed.add(filled := _filling(at, prim(at, literal), name, fill))
    return filled


def _walks_words(loop: ir.Each) -> bool:
    """To the end, so that their order does not matter."""
    is_words = ir.prim_name(loop.source) in ("split", "re-split", "re-seq")
    return is_words and not any(type(node) is ir.Break for node in ir.walk(loop.body))


@sink("group-by")
def _group_by(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if (key := known_function(inliner, node.args[0], scope)) is None:
        return None
    if may_be_endless(inliner, node.args[1]) and (inliner.facts.hides_effects or not key.is_pure()):
        return None  # the builtin reads a stream to its end before it takes any key
    at = node.at

    def fill(groups: Variable) -> Node:
        def add(item: Node) -> Node:
            bindings: list[Binding] = []
            (value,) = shared([item], bindings)
            return ir.let(bindings, prim(at, "#group!", Local(at, groups), key.apply([value()], at), value()))

        return feed(inliner, node.args[1], scope, add, _room(key))

    inliner.keyed.add(filled := _filling(at, prim(at, "hash-map"), "groups", fill))
    return filled


def _increment(var: Variable, at: Span) -> Node:
    return ir.Assign(at, prim(at, "inc", Local(at, var)), var)


@sink("count")
def _count(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if not stage_function(inliner, source := node.args[0], scope):
        return None
    at, count = node.at, Variable("count", mutable=True)
    loop = feed(
        inliner, source, scope, lambda item: _then(item, _increment(count, at)), _ANY_NUMBER, alone=True
    )
    return ir.Let(at, [(count, Const(at, 0)), (None, loop)], Local(at, count))


@sink("sum", "sum-by", "avg", "avg-by")
def _sum(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    key = known_function(inliner, node.args[0], scope) if len(node.args) == 2 else _IDENTITY
    if key is None:
        return None
    at, total, count = node.at, Variable("total", mutable=True), Variable("count", mutable=True)
    averages = node.builtin.name.startswith("avg")

    def add(item: Node) -> Node:
        bindings: list[Binding] = []
        (value,) = shared([key.apply([item], at)], bindings)
        step = ir.Assign(at, prim(at, "#add-unless-nil", Local(at, total), value()), total)
        counted = ir.If(at, prim(at, "some?", value()), _increment(count, at), nothing(at))
        return ir.let(bindings, _then(step, counted) if averages else step)

    loop = feed(inliner, node.args[-1], scope, add, _room(key))
    if not averages:
        return ir.Let(at, [(total, Const(at, 0)), (None, loop)], Local(at, total))
    mean = ir.If(
        at,
        prim(at, "zero?", Local(at, count)),
        nothing(at),
        prim(at, "/", Local(at, total), Local(at, count)),
    )
    return ir.Let(at, [(total, Const(at, 0)), (count, Const(at, 0)), (None, loop)], mean)


@sink("some", "every?", "not-any?", "not-every?")
def _search(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    if (predicate := known_function(inliner, node.args[0], scope)) is None:
        return None
    at, name, answer = node.at, node.builtin.name, Variable("answer", mutable=True)
    at_first = {"some": None, "not-every?": False}.get(name, True)

    def ask(item: Node) -> Node:
        bindings: list[Binding] = []
        (result,) = shared([predicate.apply([item], at)], bindings)
        stop = _then(
            ir.Assign(at, result() if name == "some" else Const(at, not at_first), answer), ir.Break(at)
        )
        branches = (nothing(at), stop) if name.endswith("every?") else (stop, nothing(at))
        return ir.let(bindings, ir.If(at, result(), *branches))

    loop = feed(inliner, node.args[1], scope, ask, 0)
    return ir.Let(at, [(answer, Const(at, at_first)), (None, loop)], Local(at, answer))


@sink("#doseq")
def _doseq(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    (step, source), at = node.args, node.at
    assert type(step) is ir.Fn

    def run(item: Node) -> Node:
        body = inliner.literal_function(step, scope).apply([item], at)
        return at_tails(
            body, lambda tail: ir.Break(at) if type(tail) is Const and tail.value is False else tail
        )

    return feed(inliner, source, scope, run, 0)


@sink("reduce")
def _reduce(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    at, seeded = node.at, len(node.args) == 3
    written = node.args[0]
    # With no seed it is also applied to no arguments, and inlining a body twice would double at each level.
    inlined_twice = type(written) is ir.Prim or (type(written) is ir.Fn and written.arities & 1)
    if (inlined_twice and not seeded) or (function := known_function(inliner, written, scope)) is None:
        return None
    if not seeded and type(written) is ir.Ref and written.record.name in ("+", "*"):
        return _reduce_numbers(inliner, node, function, scope)
    result, unset = Variable("acc", mutable=True), Variable("empty", mutable=True)
    start = inliner.visit(node.args[1], scope) if seeded else Const(at, 0)
    stops = inliner.may_meet_reduced and not _never_reduced(written)

    def assign(value: Node) -> Node:
        if type(value) is Local and value.var is result and seeded and not (stops and _may_be_reduced(start)):
            return nothing(at)
        if not (stops and _may_be_reduced(value)):
            return ir.Assign(at, value, result)
        if type(value) is ir.Prim and value.builtin.name == "reduced":
            return _then(ir.Assign(at, value.args[0], result), ir.Break(at))
        stop = _then(ir.Assign(at, prim(at, "unreduced", Local(at, result)), result), ir.Break(at))
        return _then(
            ir.Assign(at, value, result),
            ir.If(at, prim(at, "reduced?", Local(at, result)), stop, nothing(at)),
        )

    def step(item: Node) -> Node:
        bindings: list[Binding] = []
        (value,) = shared([item], bindings)
        combine = at_tails(function.apply([Local(at, result), value()], at), assign)
        if not seeded:
            first = _then(ir.Assign(at, value(), result), ir.Assign(at, Const(at, False), unset))
            combine = ir.If(at, Local(at, unset), first, combine)
        return ir.let(bindings, combine)

    loop = feed(inliner, node.args[-1], scope, step, 0 if stops else _room(function))
    if seeded:
        return ir.Let(at, [(result, start), (None, loop)], Local(at, result))
    final = ir.If(at, Local(at, unset), function.apply([], at), Local(at, result))
    return ir.Let(at, [(result, start), (unset, Const(at, True)), (None, loop)], final)


def _reduce_numbers(inliner: "Inliner", node: ir.Prim, function: Known, scope: "Env") -> Node:
    """With no seed, a lone item is the result whatever it is. Kept apart, it leaves the total a number."""
    at = node.at
    total, first, seen = (Variable(name, mutable=True) for name in ("total", "first", "seen"))

    def by_count(none: Node, one: Node, more: Node) -> Node:
        fewer = ir.If(at, prim(at, "zero?", Local(at, seen)), none, one)
        return ir.If(at, prim(at, "=", Local(at, seen), Const(at, 2)), more, fewer)

    def step(item: Node) -> Node:
        bindings: list[Binding] = []
        (value,) = shared([item], bindings)
        keep = _then(ir.Assign(at, value(), first), _increment(seen, at))
        begin, add = (
            ir.Assign(at, function.apply([Local(at, var), value()], at), total) for var in (first, total)
        )
        return ir.let(bindings, by_count(keep, _then(begin, _increment(seen, at)), add))

    loop = feed(inliner, node.args[-1], scope, step, _ANY_NUMBER)
    starts: list[Binding] = [
        (total, Const(at, 0)),
        (first, Const(at, None)),
        (seen, Const(at, 0)),
        (None, loop),
    ]
    return ir.Let(at, starts, by_count(function.apply([], at), Local(at, first), Local(at, total)))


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
