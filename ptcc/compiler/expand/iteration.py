"""`for`, `doseq` and the other loops.

(for [x xs :when (odd? x) :while (< x 9)] (f x))
=>  (#for (fn [x] (if (odd? x) (if (< x 9) [(f x)] nil) [])) xs)
"""

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.expand.bindings import thunk
from ptcc.compiler.expand.expander import Expander, Use, special
from ptcc.compiler.expand.patterns import bind, binding_pairs, parameter, single_binding
from ptcc.compiler.ir import Binding, Const, If, Node, prim
from ptcc.compiler.syntax.forms import Form, keyword_of


@special("for", 2)
@special("doseq", 1)
def comprehension(expander: Expander, use: Use) -> Node:
    clauses = binding_pairs(use, use.args[0])
    if not clauses or keyword_of(clauses[0][0]):
        raise use.malformed("must begin with a binding", use.args[0].at)
    expander.deepen(3 * len(clauses), use.at)
    with expander.scope():
        return _clauses(expander, use, clauses)


@recursive
def _clauses(expander: Expander, use: Use, clauses: list[tuple[Form, Form]]) -> Node:
    at, collects = use.at, use.name == "for"
    if not clauses:
        body = expander.body(use.args[1:], at)
        return prim(at, "vector", body) if collects else ir.let([expander.for_effect(body)], Const(at, None))
    (left, right), later = clauses[0], clauses[1:]
    bindings: list[Binding] = []
    match keyword_of(left):
        case None:
            source = expander.expand(right)
            item = parameter(expander, left, bindings)
            step = ir.Fn(at, use.name, [item], None, ir.let(bindings, _clauses(expander, use, later)), "item")
            return prim(at, f"#{use.name}", step, source)
        case "let":
            for pattern, value in binding_pairs(use, right):
                bindings += bind(expander, pattern, expander.expand(value))
            return ir.let(bindings, _clauses(expander, use, later))
        case "when":
            skip = prim(at, "vector") if collects else Const(at, None)
            return If(right.at, expander.expand(right), _clauses(expander, use, later), skip)
        case "while":
            stop = Const(at, None if collects else False)
            return If(right.at, expander.expand(right), _clauses(expander, use, later), stop)
    raise use.malformed("takes only `:let`, `:when` and `:while` as modifiers", left.at)


@special("dotimes", 1)
def dotimes(expander: Expander, use: Use) -> Node:
    (pattern, form), at = single_binding(use), use.at
    times, turn = ir.Variable("times"), ir.Variable("turn")
    count = prim(form.at, "long", expander.expand(form))
    with expander.scope():
        steps = bind(expander, pattern, ir.Local(at, turn))
        steps.append(expander.for_effect(expander.body(use.args[1:], at)))
    again = ir.let(steps, ir.Recur(at, [prim(at, "inc", ir.Local(at, turn))]))
    body = If(at, prim(at, "<", ir.Local(at, turn), ir.Local(at, times)), again, Const(at, None))
    return ir.Let(at, [(times, count)], ir.Loop(at, [(turn, Const(at, 0))], body))


@special("while", 1)
def while_(expander: Expander, use: Use) -> Node:
    at, test = use.at, expander.expand(use.args[0])
    again = ir.let([expander.for_effect(expander.body(use.args[1:], at))], ir.Recur(at, []))
    return ir.Loop(at, [], If(at, test, again, Const(at, None)))


@special("lazy-seq")
def lazy_seq(expander: Expander, use: Use) -> Node:
    return prim(use.at, "#lazy", thunk(expander.body(use.args, use.at), use.at))


@special("lazy-cat")
def lazy_cat(expander: Expander, use: Use) -> Node:
    parts = [prim(arg.at, "#lazy", thunk(expander.expand(arg), arg.at)) for arg in use.args]
    return prim(use.at, "concat", *parts)
