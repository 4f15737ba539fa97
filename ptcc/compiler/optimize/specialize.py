"""Uses the facts on the program's own maps.

A keyword key becomes its name, where nothing can tell: a dict with only `str` keys is quicker to build
and to read, the garbage collector need not track it, and it is already as the caller gets it.
A lookup of a key that is certainly there becomes a subscript.
"""

from ptc_runtime.values import Keyword
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Const, Node
from ptcc.compiler.optimize.exports import export_result
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.projection import project_groups
from ptcc.compiler.optimize.records import keys_set_by, position_read
from ptcc.compiler.optimize.sites import FOREIGN, Fact, Site, has_key
from ptcc.compiler.optimize.survey import Survey


def specialize(program: Node, survey: Survey) -> Node:
    if survey.exporting:
        program = ir.at_tails(program, _without_a_return)
    facts = Facts(program, exporting=survey.exporting)
    with_keywords: set[Site] = set()
    for node, target in facts.targets.items():
        for key in keys_set_by(node):
            if type(key) is Const and type(key.value) is Keyword:
                if all(_hides(site, key.value, survey.may_show_keys) for site in target.sites):
                    key.value = str(key.value)
                else:
                    with_keywords |= target.sites
    if survey.exporting:
        program = export_result(program, facts)
    for node, target in facts.targets.items():
        if type(node) is ir.Update:
            name = node.key.value if type(node.key) is Const else None
            node.has_key = isinstance(name, str) and _is_there(name, target)
        elif type(node) is ir.Prim and target.sites and _is_there(place := position_read(node), target):
            is_spelt_plainly = isinstance(place, str) and with_keywords.isdisjoint(target.sites)
            node.builtin = ir.record_of("#field")
            node.args[1:] = [Const(node.at, str(place) if is_spelt_plainly else place)]
    project_groups(facts)
    for node in facts.targets:
        if type(node) is ir.Each:
            _walk_pairs(node, facts)
    return program


def _walk_pairs(loop: ir.Each, facts: Facts) -> None:
    """Entries that are only taken apart can be tuples, which are made in C."""
    mapping = (
        loop.source.args[0]
        if type(loop.source) is ir.Prim and loop.source.builtin.name == "entries"
        else loop.source
    )
    if facts.of_value(ir.unwrapped(mapping)).kind != kinds.OWN_DICT or len(loop.items) > 1:
        return
    nodes = [*ir.walk(loop.body)]
    reads = {node.args[0] for node in nodes if type(node) is ir.Prim and node.builtin.name == "#field"}
    if all(node in reads for node in nodes if type(node) is ir.Local and node.var is loop.items[0]):
        loop.source = ir.prim(mapping.at, "#pairs", mapping)


def _without_a_return(tail: Node) -> Node:
    """At the end of the program, the value of a `return` can leave as any other result."""
    if type(tail) is not ir.Prim or tail.builtin.name != "return":
        return tail
    at, result = tail.at, ir.Variable("result")
    return ir.Let(at, [(result, tail.args[0]), (None, ir.prim(at, "#returning"))], ir.Local(at, result))


def _is_there(key: object, whole: Fact) -> bool:
    return (isinstance(key, str) or type(key) is int) and bool(whole.sites) and has_key(whole, key)


def _hides(site: Site, key: str, foreign_may_show: bool) -> bool:
    """Whether it makes no difference there that the key is a keyword."""
    if site is FOREIGN or site.escapes or site.shows_keys or site.kind == kinds.LIST:
        return False
    if site.kind == kinds.ANY:
        return "-" not in key and not foreign_may_show
    # `:user-id` would find a `user_id`.
    return "-" not in key or not (site.unnamed.fact.kind or key.replace("-", "_") in site.spellings)
