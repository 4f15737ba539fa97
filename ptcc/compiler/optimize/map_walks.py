"""Makes a loop over one of the program's own maps cheaper.

A map is walked in the order of its keys, which takes a sort. A loop that only counts needs none,
and a loop that keeps some of its results can sort just those:

    (Each e m (if (p e) (#conj! v x)))
    =>   (let [kept {}] (Each [k e] (#unordered m) (if (p e) (#put! kept k x))) (#into! v (vals kept)))

Entries that are only taken apart can be tuples, which are made in C.
"""

from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.collectors import fresh
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.sites import Fact
from ptcc.compiler.optimize.survey import Survey

_SUMS: Final = frozenset({"inc", "+", "#add-unless-nil"})


class _NeedsOrder(Exception):
    pass


def walk_maps(program: Node, facts: Facts, survey: Survey) -> Node:
    afterwards: dict[Node, tuple[Variable, Node]] = {}
    for node in facts.targets:
        if type(node) is ir.Each and len(node.items) == 1 and (source := _map_walked(node, facts)):
            mapping, part = source
            part = "pairs" if part == "entries" and _takes_apart(node) else part
            try:
                if added := _in_any_order(node, mapping, part, survey):
                    afterwards[node] = added
            except _NeedsOrder:
                if part == "pairs":
                    node.source = prim(mapping.at, "#pairs", mapping)
    for node, items in facts.of.items():
        if type(node) is ir.Prim and node.builtin.name == "#any-order":
            are_pairs = _is_own_map(node.args[0], facts) and _are_taken_apart(items, facts)
            node.builtin = ir.record_of("#any-pairs") if are_pairs else node.builtin

    @recursive
    def visit(node: Node) -> Node:
        node.rewrite(lambda child: child if type(child) in (Local, Const) else visit(child))
        if node not in afterwards:
            return node
        at, (kept, results) = node.at, afterwards[node]
        add = prim(at, "#into!", results, prim(at, "vals", Local(at, kept)))
        return ir.Let(at, [(kept, fresh(at, "hash-map")), (None, node), (None, add)], ir.nil(at))

    return visit(program) if afterwards else program


def _is_own_map(node: Node, facts: Facts) -> bool:
    return facts.of_value(ir.unwrapped(node)).kind == kinds.OWN_DICT


def _map_walked(loop: ir.Each, facts: Facts) -> tuple[Node, str] | None:
    """With the part of it that the loop takes."""
    name = ir.prim_name(loop.source)
    mapping = ir.operand(loop.source) if name in ("entries", "#keyed", "vals") else loop.source
    return (mapping, "vals" if name == "vals" else "entries") if _is_own_map(mapping, facts) else None


def _takes_apart(loop: ir.Each, *, may_keep: bool = False) -> bool:
    names, nodes = {*loop.items}, [*ir.walk(loop.body)]
    reads = {ir.operand(node) for node in nodes if ir.prim_name(node) == "#field"}
    for node in nodes:
        if may_keep and type(node) is ir.Prim and node.builtin.name == "#conj!":
            reads.add(node.args[1])
        for var, value in node.bindings if type(node) is ir.Let else ():
            whole = ir.operand(value) if ir.prim_name(value) == "#sequential" else None
            if var is not None and not var.mutable and type(whole) is Local and whole.var in names:
                names.add(var)
                reads.add(whole)
    return all(node in reads for node in nodes if type(node) is Local and node.var in names)


def _are_taken_apart(entries: Fact, facts: Facts) -> bool:
    """In the loops of `ranking`, which keep an entry only for `#cutoff` or `#in-order`."""
    return all(
        _takes_apart(reader, may_keep=True)
        if type(reader) is ir.Each
        else ir.prim_name(reader) == "#sample" and _are_taken_apart(facts.of[reader], facts)
        for site in entries.sites
        for reader in site.readers
    ) and not any(site.escapes for site in entries.sites)


def _in_any_order(loop: ir.Each, mapping: Node, part: str, survey: Survey) -> tuple[Variable, Node] | None:
    """Gives the map that now takes the loop's results, and the vector that did."""
    if survey.order_shows(in_function=True) or survey.meets_earlier_code or not survey.is_silent(loop.body):
        raise _NeedsOrder
    at, key, kept = loop.at, Variable("key"), Variable("kept", mutable=True, kind=kinds.OWN_DICT)
    addition = _only_addition(loop)
    loop.source, loop.items = prim(at, "#unordered", mapping, Const(at, part)), [key, *loop.items]
    if addition is None:
        return None
    results, item = addition.args
    addition.builtin, addition.kind = ir.record_of("#put!"), kinds.NIL
    addition.args = [Local(at, kept), Local(at, key), item]
    return kept, results


def _only_addition(loop: ir.Each) -> ir.Prim | None:
    """The `#conj!` that some turns end in. All else that outlasts a turn must be a sum of integers."""
    nodes, tails = [*ir.walk(loop.body)], [*ir.tails(loop.body)]
    own = {var for node in nodes for var in node.binds()}
    additions = [node for node in tails if type(node) is ir.Prim and node.builtin.name == "#conj!"]
    allowed = {ir.operand(node) for node in nodes if ir.prim_name(node) in ("#note", "#note-key")}
    if len(additions) == 1 < len(tails) and type(results := additions[0].args[0]) is Local:
        if results.var.kind != kinds.LIST or results.var in own:
            raise _NeedsOrder
        allowed.add(results)
    elif additions:
        raise _NeedsOrder
    for node in nodes:
        if type(node) is ir.Assign and node.var not in own:
            total = ir.operand(node.value) if ir.prim_name(node.value) in _SUMS else None
            if type(total) is not Local or total.var is not node.var or node.var.kind != kinds.INT:
                raise _NeedsOrder
            allowed.add(total)
    if _breaks(loop.body) or any(
        type(node) is Local and node.var.mutable and node.var not in own and node not in allowed
        for node in nodes
    ):
        raise _NeedsOrder
    return additions[0] if additions else None


@recursive
def _breaks(node: Node) -> bool:
    return type(node) is ir.Break or (type(node) is not ir.Each and any(map(_breaks, node.children())))
