"""What takes the place of a builtin such as `count` or `set`, where its operand is a `Pipeline`.

    (count (Pipeline (Each x xs (if (p x) (Yield x)))))   =>   (let [n 0] (Each x xs (if (p x) (inc! n))) n)

On any other operand the builtin is quicker. A collector that returns None declines.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, do, nil, prim
from ptcc.compiler.optimize.functions import named
from ptcc.compiler.optimize.records import is_empty_literal

Consume = Callable[[Node], Node]
"""Makes the statement that takes one item, given the expression for it. Called at most once."""
Feed = Callable[[Consume], Node]
"""Makes the statement that gives each item to a consumer."""


class Collector(NamedTuple):
    write: Callable[[ir.Prim, Feed], Node]
    takes: Callable[[list[Node]], bool] = lambda others: not others
    """Whether it serves, given the operands before the sequence. None of those is evaluated."""
    is_total: bool = False
    """Whether taking an item cannot fail."""
    stops_early: bool = False


def fresh(at: Span, literal: str) -> Node:
    return prim(at, "#fresh", prim(at, literal))


def increment(var: Variable, at: Span) -> Node:
    return ir.Assign(at, prim(at, "inc", Local(at, var)), var)


def filled(at: Span, literal: str, name: str, loop: Callable[[Variable], Node]) -> Node:
    """A new collection, as a loop leaves it."""
    var = Variable(name, mutable=True)
    return ir.Let(at, [(var, fresh(at, literal)), (None, loop(var))], Local(at, var))


def collect(at: Span, feed: Feed) -> Node:
    return filled(at, "vector", "results", lambda to: feed(lambda x: prim(at, "#conj!", Local(at, to), x)))


def _count(node: ir.Prim, feed: Feed) -> Node:
    at, count = node.at, Variable("count", mutable=True)
    loop = feed(lambda item: increment(count, at) if type(item) is Local else do(item, increment(count, at)))
    return ir.Let(at, [(count, Const(at, 0)), (None, loop)], Local(at, count))


def _first(node: ir.Prim, feed: Feed) -> Node:
    at, found = node.at, Variable("found", mutable=True)
    loop = feed(lambda item: do(ir.Assign(at, item, found), ir.Break(at)))
    return ir.Let(at, [(found, nil(at)), (None, loop)], Local(at, found))


def _take(node: ir.Prim, feed: Feed) -> Node:
    at = node.at

    def add(results: Variable, item: Node) -> Node:
        is_full = prim(at, ">=", prim(at, "count", Local(at, results)), node.args[0])
        return do(prim(at, "#conj!", Local(at, results), item), ir.If(at, is_full, ir.Break(at), nil(at)))

    return filled(at, "vector", "results", lambda results: feed(lambda item: add(results, item)))


def count_in(operands: list[Node]) -> int | None:
    """The constant that is the only one of `operands`, if it is a number of items."""
    count = operands[0].value if len(operands) == 1 and type(operands[0]) is Const else None
    return count if type(count) is int and count > 0 else None


def _into(node: ir.Prim, feed: Feed) -> Node:
    at, literal = node.at, ir.prim_name(node.args[0]) or ""

    def add(target: Variable, item: Node) -> Node:
        if literal == "hash-map" and type(item) is ir.Prim and (item.builtin.name, len(item.args)) == _PAIR:
            return prim(at, "#assoc!", Local(at, target), *item.args)
        if literal == "hash-map" and type(item) is Const and item.value is None:
            return item
        return prim(at, "#conj!", Local(at, target), item)

    return filled(
        at, literal, "target", lambda to: feed(lambda x: ir.at_tails(x, lambda tail: add(to, tail)))
    )


_PAIR: Final = ("vector", 2)


def _is_empty_table(operands: list[Node]) -> bool:
    return len(operands) == 1 and is_empty_literal(operands[0]) and ir.prim_name(operands[0]) != "vector"


def _set_or_frequencies(node: ir.Prim, feed: Feed) -> Node:
    at, counts = node.at, node.builtin.name == "frequencies"

    def fill(target: Variable) -> Node:
        step = prim(at, "#tally!" if counts else "#add!", Local(at, target))

        def add(item: Node) -> Node:
            step.args += [item, Const(at, 1)] if counts else [item]
            return step

        loop = feed(add)
        if type(loop) is ir.Each and step.args[1:] and _walks_words(loop):
            # Words repeat, and the stages are pure, so each distinct one need go through them only once.
            loop.source = prim(at, "#tallied", loop.source)
            loop.items.append(times := Variable("times"))
            step.args[2:] = [Local(at, times)] if counts else []
        return loop

    return filled(at, *(("hash-map", "counts") if counts else ("hash-set", "members")), fill)


def _walks_words(loop: ir.Each) -> bool:
    """To the end, and each by itself, so that their order does not matter."""
    if ir.prim_name(loop.source) not in ("split", "re-split", "re-seq"):
        return False
    nodes = [*ir.walk(loop.body)]
    return not any(type(node) in (ir.Break, ir.Assign) or ir.prim_name(node) == "#first?" for node in nodes)


def with_first_sights(at: Span, loop: Callable[[Callable[[Node], Node]], Node]) -> Node:
    """`loop` gets what makes the test that a value is unlike all that were tested before it."""
    seen, others = Variable("seen", mutable=True), Variable("others", mutable=True)
    starts: list[Binding] = [(seen, prim(at, "#seen")), (others, fresh(at, "hash-map"))]
    return ir.Let(at, starts, loop(lambda x: prim(at, "#first?", Local(at, seen), Local(at, others), x)))


def _distinct(node: ir.Prim, feed: Feed) -> Node:
    at = node.at

    def loop(is_first: Callable[[Node], Node]) -> Node:
        return feed(lambda item: named(item, lambda x: ir.If(at, is_first(x()), ir.Yield(at, x()), nil(at))))

    return ir.Pipeline(at, with_first_sights(at, loop))


COLLECTORS: Final = {
    "count": Collector(_count, is_total=True),
    "first": Collector(_first, is_total=True, stops_early=True),
    "take": Collector(_take, lambda others: count_in(others) is not None, is_total=True, stops_early=True),
    "into": Collector(_into, _is_empty_table),
    "set": Collector(_set_or_frequencies),
    "frequencies": Collector(_set_or_frequencies),
    "distinct": Collector(_distinct),
}
DRAINING: Final = {"count": 1, "set": 1, "frequencies": 1, "vec": 1, "sort": 1, "into": 2}
"""Builtins that read all of their last operand first, each with its number of operands."""
