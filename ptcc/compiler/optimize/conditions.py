"""Where only the truth of a choice matters, it need not be given a value and then tested.

(if (when-let [e (:error row)] (big? e)) a b)   =>   (if (let [e (:error row)] (and e (big? e))) a b)
"""

from ptc_runtime.budget.stack import recursive
from ptc_runtime.values import truthy
from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Node, prim


@recursive
def as_condition(node: Node) -> Node:
    if type(node) is ir.Let:
        node.body = as_condition(node.body)
    elif type(node) is ir.And or type(node) is ir.Or or ir.prim_name(node) == "not":
        node.rewrite(as_condition)
    elif ir.prim_name(node) == "seq":
        return prim(node.at, "not", prim(node.at, "empty?", ir.operand(node)))
    elif type(node) is ir.If:
        for fixed, other, is_then in ((node.otherwise, node.then, False), (node.then, node.otherwise, True)):
            if type(fixed) is Const:
                holds = truthy(fixed.value)
                test = node.test if holds == is_then else prim(node.at, "not", node.test)
                return (ir.Or if holds else ir.And)(node.at, [test, as_condition(other)])
    return node
