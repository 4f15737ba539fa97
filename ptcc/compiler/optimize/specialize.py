"""Uses the facts on the program's own maps.

A keyword key becomes its name, where nothing can tell: a dict with only `str` keys is quicker to build
and to read, the garbage collector need not track it, and it is already as the caller gets it.
A lookup of a key that is certainly there becomes a subscript. A field is not read for a vector
that is only counted.
"""

from ptc_runtime.values import Keyword
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Const, Node
from ptcc.compiler.optimize.exports import export_result
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.map_walks import walk_maps
from ptcc.compiler.optimize.records import is_constant, keys_set_by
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
                if all(_hides(site, key.value, survey) for site in target.sites):
                    key.value = str(key.value)
                else:
                    with_keywords |= target.sites
    if survey.exporting:
        program = export_result(program, facts)
    for node, target in facts.targets.items():
        if type(node) is ir.Update:
            name = node.key.value if type(node.key) is Const else None
            node.has_key = isinstance(name, str) and _is_there(name, target)
        elif type(node) is ir.Prim and target.sites and _is_there(place := _place_read(node, target), target):
            is_spelt_plainly = isinstance(place, str) and with_keywords.isdisjoint(target.sites)
            node.builtin = ir.record_of("#field")
            node.args[1:] = [Const(node.at, str(place) if is_spelt_plainly else place)]
        elif type(node) is ir.Prim and _adds_in_vain(node, target) and not survey.hides_effects:
            node.args[1] = ir.nil(node.at)
    return walk_maps(program, facts, survey)


def _adds_in_vain(node: ir.Prim, target: Fact) -> bool:
    if node.builtin.name != "#conj!" or target.kind != kinds.LIST or ir.prim_name(node.args[1]) != "get":
        return False
    is_read = any(
        site is FOREIGN or site.readers or site.escapes or site.is_returned for site in target.sites
    )
    row, *constants = node.args[1].children()
    return not is_read and type(row) is ir.Local and all(type(atom) is Const for atom in constants)


def _without_a_return(tail: Node) -> Node:
    """At the end of the program, the value of a `return` can leave as any other result."""
    if type(tail) is not ir.Prim or tail.builtin.name != "return":
        return tail
    at, result = tail.at, ir.Variable("result")
    return ir.Let(at, [(result, tail.args[0]), (None, ir.prim(at, "#returning"))], ir.Local(at, result))


def _place_read(read: ir.Prim, whole: Fact) -> object:
    """The constant key or position, if there is no default that could have an effect."""
    if (name := read.builtin.name) in ("get", "nth"):
        return (
            read.args[1].value
            if type(read.args[1]) is Const and all(map(is_constant, read.args[2:]))
            else None
        )
    is_pair = all(site.is_entry for site in whole.sites)
    return {"first": 0, "second": 1, **({"key": 0, "val": 1} if is_pair else {})}.get(name)


def _is_there(key: object, whole: Fact) -> bool:
    return (isinstance(key, str) or type(key) is int) and bool(whole.sites) and has_key(whole, key)


def _hides(site: Site, key: str, survey: Survey) -> bool:
    """Whether it makes no difference there that the key is a keyword."""
    if site is FOREIGN or site.escapes or site.shows_keys or site.kind == kinds.LIST:
        return False
    if site.kind == kinds.ANY:
        return "-" not in key and not survey.may_show_keys(site.function)
    # `:user-id` would find a `user_id`.
    return "-" not in key or not (site.unnamed.fact.kind or key.replace("-", "_") in site.spellings)
