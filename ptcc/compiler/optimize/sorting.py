"""Works out the keys for `sort-by` and its kin in a loop of their own, with the key function inlined.

    (take 3 (sort-by f xs))   =>   (#sort-by xs (map f xs) nil 3)

Where only the first few items are wanted and the key is a vector, its first part picks the contenders,
and only those get a whole key.
"""

from typing import TYPE_CHECKING, Final

from ptc_runtime.builtins.sorting import DESCENDS
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.optimize.functions import Known, known_function
from ptcc.compiler.optimize.fusion import collected, sink
from ptcc.compiler.optimize.records import is_record

if TYPE_CHECKING:
    from ptcc.compiler.optimize.inliner import Env, Inliner

_DIRECTIONS: Final = {**DESCENDS, "compare": None, ":asc": False, ":desc": True}
"""For each plain comparator, whether it sorts downward. None is the total order."""


@sink("sort-by", "take")
def _sort_by(inliner: "Inliner", node: ir.Prim, scope: "Env") -> Node | None:
    most = None
    if node.builtin.name == "take":
        count, sorting = node.args[0], node.args[-1]
        if type(count) is not Const or type(count.value) is not int or count.value < 0:
            return None
        if type(sorting) is not ir.Prim or sorting.builtin.name != "sort-by":
            return None
        node, most = sorting, count.value
    order = _name_of(node.args[1]) if len(node.args) == 3 else "compare"
    if order not in _DIRECTIONS or (key := known_function(inliner, node.args[0], scope)) is None:
        return None
    at, values = node.at, Variable("values")
    bindings: list[Binding] = [(values, prim(at, "#items", inliner.visit(node.args[-1], scope)))]

    def choose(name: str, among: Variable, keys: Node) -> Node:
        return prim(at, name, Local(at, among), keys, Const(at, _DIRECTIONS[order]), Const(at, most))

    item, whole_key = _applied(inliner, key, at)
    if most and _is_a_simple_vector(whole_key) and key.is_pure() and not inliner.order_shows:
        leading = _for_each(inliner, item, values, prim(at, "first", whole_key))
        bindings.append((contenders := Variable("contenders"), choose("#contenders", values, leading)))
        values, (item, whole_key) = contenders, _applied(inliner, key, at)
    return ir.Let(at, bindings, choose("#sort-by", values, _for_each(inliner, item, values, whole_key)))


def _applied(inliner: "Inliner", key: Known, at: Span) -> tuple[Variable, Node]:
    with inliner.looping():
        return (item := Variable("item")), key.apply([Local(at, item)], at)


def _for_each(inliner: "Inliner", item: Variable, values: Variable, key: Node) -> Node:
    at = key.at
    return collected(inliner, at, lambda append: ir.Each(at, [item], Local(at, values), append(key)))


def _is_a_simple_vector(key: Node) -> bool:
    """Simple enough to be written twice, since it holds no loop or function."""
    if any(type(node) in (ir.Each, ir.Loop, ir.Fn) for node in ir.walk(key)):
        return False
    while type(key) is ir.Let:
        key = key.body
    return is_record(key) and key.builtin.name == "vector"


def _name_of(comparator: Node) -> str:
    if type(comparator) is Const and type(comparator.value) is Keyword:
        return f":{comparator.value}"
    return comparator.record.name if type(comparator) is ir.Ref else ""
