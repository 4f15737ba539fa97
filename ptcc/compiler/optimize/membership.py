"""Makes a map of a set that is only added to, asked about its members and counted.

    (let [s #{"a" "b"}] (s x))   =>   (let [s {"a" true "b" true}] (if (contains? s x) x nil))

Our sets are of a subclass of `set`, and CPython takes twice as long to look in one of those as in a dict.
"""

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Binding, Const, Local, Node, nil, prim
from ptcc.compiler.optimize.conditions import as_condition
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.functions import shared
from ptcc.compiler.optimize.sites import Site
from ptcc.compiler.optimize.survey import Survey


def sets_as_maps(program: Node, survey: Survey) -> Node:
    if not survey.has_sets:
        return program
    facts = Facts(program, exporting=survey.exporting)
    if not (chosen := _private_sets(facts)):
        return program

    @recursive
    def visit(node: Node) -> Node:
        node.rewrite(lambda child: child if type(child) in (Local, Const) else visit(child))
        if type(node) is ir.If:
            node.test = as_condition(node.test)
        if type(node) is not ir.Prim:
            return node
        whole = facts.of[node] if node.builtin.name == "hash-set" else facts.targets.get(node)
        return _on_a_map(node) if whole and whole.sites & chosen else node

    return visit(program)


def _private_sets(facts: Facts) -> set[Site]:
    chosen = {
        site
        for node, fact in facts.of.items()
        if ir.prim_name(node) == "hash-set" and all(type(member) is Const for member in node.children())
        for site in fact.sites
        if not (site.escapes or site.is_returned or site.shows_keys)
        and all(ir.prim_name(reader) == "get" for reader in site.readers)
    }
    while refused := [
        target.sites
        for node, target in facts.targets.items()
        if target.sites & chosen and not (target.sites <= chosen and _has_a_map_form(node, target.kind))
    ]:
        chosen = chosen.difference(*refused)
    return chosen


def _has_a_map_form(node: Node, kind: int) -> bool:
    allowed = kinds.SET | kinds.NIL if ir.prim_name(node) == "get" else kinds.SET
    return ir.prim_name(node) in ("get", "#conj!", "#add!") and kinds.within(kind, allowed)


def _on_a_map(node: ir.Prim) -> Node:
    at, name = node.at, node.builtin.name
    if name == "hash-set":
        return prim(at, "hash-map", *[part for member in node.args for part in (member, Const(at, True))])
    if name == "#conj!":
        return prim(at, "#assoc!", *node.args, Const(at, True))
    if name == "#add!":
        return node
    bindings: list[Binding] = []
    members, member, *default = shared(node.args, bindings)
    is_member = prim(at, "contains?", members(), member())
    return ir.let(bindings, ir.If(at, is_member, member(), default[0]() if default else nil(at)))
