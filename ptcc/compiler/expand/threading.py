"""`->` and its kin."""

from ptcc.compiler import ir
from ptcc.compiler.expand.expander import Expanded, Expander, Use, special
from ptcc.compiler.expand.patterns import bind
from ptcc.compiler.ir import Binding, Const, If, Local, Node, Variable, prim
from ptcc.compiler.syntax.forms import Form, List


def _insert(value: Form, step: Form, *, last: bool) -> Form:
    if type(step) is not List or not step.items:
        return List(step.at, [step, value])
    return List(step.at, [*step.items, value] if last else [step.items[0], value, *step.items[1:]])


def _step(expander: Expander, use: Use, value: Variable, step: Form) -> Node:
    return expander.expand(_insert(Expanded(step.at, value), step, last=use.name.endswith(">>")))


@special("-> ->>", 1)
def thread(expander: Expander, use: Use) -> Node:
    form = use.args[0]
    for step in use.args[1:]:
        form = _insert(form, step, last=use.name == "->>")
    return expander.expand(form, use.tail)


@special("as->", 2)
def thread_as(expander: Expander, use: Use) -> Node:
    first, pattern, *steps = use.args
    *earlier, final = [first, *steps]
    bindings: list[Binding] = []
    with expander.scope():
        for form in earlier:
            bindings += bind(expander, pattern, expander.expand(form))
        return ir.let(bindings, expander.expand(final, use.tail))


@special("cond-> cond->>", 1)
def thread_if(expander: Expander, use: Use) -> Node:
    if len(use.args) % 2 == 0:
        raise use.malformed("has a test with no form", use.args[-1].at)
    value = Variable("threaded")
    bindings: list[Binding] = [(value, expander.expand(use.args[0]))]
    for test, step in zip(use.args[1::2], use.args[2::2]):
        chosen = If(step.at, expander.expand(test), _step(expander, use, value, step), Local(step.at, value))
        bindings.append((value := Variable("threaded"), chosen))
    return ir.let(bindings, Local(use.at, value))


@special("some-> some->>", 1)
def thread_some(expander: Expander, use: Use) -> Node:
    value = Variable("threaded")
    bindings: list[Binding] = [(value, expander.expand(use.args[0]))]
    for step in use.args[1:]:
        at = step.at
        chosen = If(
            at, prim(at, "nil?", Local(at, value)), Const(at, None), _step(expander, use, value, step)
        )
        bindings.append((value := Variable("threaded"), chosen))
    return ir.let(bindings, Local(use.at, value))


@special("doto", 1)
def doto(expander: Expander, use: Use) -> Node:
    value = Variable("subject")
    bindings: list[Binding] = [(value, expander.expand(use.args[0]))]
    bindings += [(None, _step(expander, use, value, step)) for step in use.args[1:]]
    return ir.let(bindings, Local(use.at, value))
