"""Sorts only the items that can come first, where no others are read.

    (take 3 (sort-by f xs))

A sample of the keys gives a cutoff that at least three items reach. One loop drops those that certainly
do not, and the rest are sorted. If the key is a vector, its first part decides. Of a map, only the entries
that are left are put in the order of their keys.
"""

from collections.abc import Callable
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, nil, prim
from ptcc.compiler.optimize.functions import named
from ptcc.compiler.optimize.records import is_record

_CHEAP: Final = frozenset({"get", "first", "second", "nth", "key", "val", "count", "-", "+", "*", "/", "abs"})
_LARGEST_KEY: Final = 80


def sort_only(most: int, sequence: Node, may_repeat: Callable[[Node], bool]) -> None:
    """Does nothing unless `sequence` ends in a `sort-by`, as `reductions` wrote it."""
    while type(sequence) is ir.Let and type(sequence.body) is ir.Let:
        sequence = sequence.body
    match sequence:
        case ir.Let(body=ir.Prim(args=[_, ir.Pipeline(value=ir.Each() as loop), _, _]) as sorting) if (
            sorting.builtin.name == "#sort-by"
        ):
            sorting.args[3] = Const(sorting.at, most)
            if _is_worth_repeating(loop.body) and may_repeat(loop.body):
                _drop_the_beaten(most, sequence.bindings, sorting, loop)


def _drop_the_beaten(most: int, bindings: list[Binding], sorting: ir.Prim, loop: ir.Each) -> None:
    at, direction, (values, items) = sorting.at, sorting.args[2], bindings.pop()
    whole = Variable("whole")
    cutoff, family, bound, drops_nil, contenders = map(
        Variable, ["cutoff", "family", "bound", "drops-nil", "contenders"]
    )
    sample, choice = _leading_keys(loop), _leading_keys(loop)
    sample.source = prim(at, "#sample", sample.source, Const(at, most))
    assert type(direction) is Const and type(choice.body) is ir.Yield
    loses = Const(at, "<" if direction.value else ">")

    def contend(key: Callable[[], Node]) -> Node:
        is_beaten = prim(at, "#beaten?", Local(at, family), key(), loses, Local(at, bound))
        is_last = ir.And(at, [prim(at, "nil?", key()), Local(at, drops_nil)])
        return ir.If(
            at, is_beaten, nil(at), ir.If(at, is_last, nil(at), ir.Yield(at, Local(at, choice.items[0])))
        )

    choice.body = named(choice.body.value, contend)
    bindings += [
        (whole, ir.operand(items)),
        (values, prim(at, "#any-order", Local(at, whole))),
        (cutoff, prim(at, "#cutoff", ir.Pipeline(at, sample), Const(at, direction.value), Const(at, most))),
        *[
            (var, prim(at, "nth", Local(at, cutoff), Const(at, n)))
            for n, var in enumerate([family, bound, drops_nil])
        ],
        (contenders, prim(at, "#in-order", ir.Pipeline(at, choice), Local(at, whole))),
    ]
    sorting.args[0], loop.source = Local(at, contenders), Local(at, contenders)


def _is_vector(key: Node) -> bool:
    return is_record(key := ir.unwrapped(key)) and key.builtin.name == "vector"


def _is_worth_repeating(step: Node) -> bool:
    """With no cutoff a key is worked out twice, so it must be cheap, or else a vector."""
    nodes = [*ir.walk(step)]
    if type(step) is not ir.Yield or len(nodes) > _LARGEST_KEY:
        return False
    if any(type(node) in (ir.Each, ir.Loop, ir.Fn, ir.Call) for node in nodes):
        return False
    return _is_vector(step.value) or all(
        ir.prim_name(node) in (None, "#sequential", *_CHEAP) for node in nodes
    )


def _leading_keys(loop: ir.Each) -> ir.Each:
    copy = ir.clone(loop)
    assert type(copy) is ir.Each and type(copy.body) is ir.Yield
    if _is_vector(key := copy.body.value):
        copy.body.value = prim(key.at, "first", key)
    return copy
