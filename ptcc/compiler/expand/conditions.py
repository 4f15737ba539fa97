"""`if` and all that expands to it."""

from ptcc.compiler import ir
from ptcc.compiler.expand.expander import Expander, Use, special
from ptcc.compiler.expand.interop import is_instance
from ptcc.compiler.expand.patterns import bind, single_binding
from ptcc.compiler.ir import Binding, Const, If, Local, Node, Variable, prim
from ptcc.compiler.syntax.forms import Form, List, Name, is_name, keyword_of


def _branches(use: Use) -> tuple[list[Form], list[Form]]:
    """The forms for a true and for a false test, of an `if` or a `when` of any kind."""
    return (use.args[1:], []) if use.name.startswith("when") else (use.args[1:2], use.args[2:])


@special("if if-not", 2, 3)
@special("when when-not", 1)
def if_(expander: Expander, use: Use) -> Node:
    test = expander.expand(use.args[0])
    then, otherwise = (expander.body(branch, use.at, use.tail) for branch in _branches(use))
    return (
        If(use.at, test, otherwise, then) if use.name.endswith("-not") else If(use.at, test, then, otherwise)
    )


@special("if-let if-some", 2, 3)
@special("when-let when-some when-first", 1)
def if_let(expander: Expander, use: Use) -> Node:
    (pattern, form), at = single_binding(use), use.at
    value, tested = expander.expand(form), Variable(pattern.name if type(pattern) is Name else "tested")
    test: Node = Local(at, tested)
    bound: Node = Local(at, tested)
    if use.name == "when-first":
        value, bound = prim(at, "seq", value), prim(at, "first", bound)
    elif use.name.endswith("-some"):
        test = prim(at, "some?", test)
    then_forms, else_forms = _branches(use)
    with expander.scope():
        then = ir.let(bind(expander, pattern, bound), expander.body(then_forms, at, use.tail))
    return ir.Let(at, [(tested, value)], If(at, test, then, expander.body(else_forms, at, use.tail)))


def _chain(clauses: list[tuple[list[Binding], Node, Node]], default: Node) -> Node:
    for bindings, test, result in reversed(clauses):
        default = ir.let(bindings, If(test.at, test, result, default))
    return default


@special("cond")
def cond(expander: Expander, use: Use) -> Node:
    if len(use.args) % 2:
        raise use.malformed("has a test with no result", use.args[-1].at)
    expander.deepen(len(use.args) // 2, use.at)
    pairs = zip(use.args[::2], use.args[1::2])
    return _chain(
        [([], expander.expand(test), expander.expand(then, use.tail)) for test, then in pairs],
        Const(use.at, None),
    )


def _default(expander: Expander, use: Use, forms: list[Form]) -> Node:
    return expander.body(forms, use.at, use.tail) if forms else prim(use.at, "#unmatched")


@special("case", 1)
def case(expander: Expander, use: Use) -> Node:
    expander.deepen(len(use.args) // 2, use.at)
    subject, value, rest = Variable("subject"), expander.expand(use.args[0]), use.args[1:]
    clauses: list[tuple[list[Binding], Node, Node]] = []
    for constants, then in zip(rest[::2], rest[1::2]):
        at = constants.at
        choices = constants.items if type(constants) is List and constants.items else [constants]
        tests: list[Node] = [prim(at, "=", Local(at, subject), expander.quoted(choice)) for choice in choices]
        clauses.append(
            ([], ir.Or(at, tests) if len(tests) > 1 else tests[0], expander.expand(then, use.tail))
        )
    default = _default(expander, use, rest[2 * len(clauses) :])
    return ir.Let(use.at, [(subject, value)], _chain(clauses, default))


@special("condp", 2)
def condp(expander: Expander, use: Use) -> Node:
    expander.deepen(len(use.args), use.at)
    predicate, subject, rest = Variable("predicate"), Variable("subject"), use.args[2:]
    by_class = is_name(use.args[0], "instance?") and not expander.names.is_taken("instance?")
    bindings: list[Binding] = [] if by_class else [(predicate, expander.expand(use.args[0]))]
    bindings.append((subject, expander.expand(use.args[1])))
    clauses: list[tuple[list[Binding], Node, Node]] = []
    while len(rest) > 1:
        at = rest[0].at
        if by_class:
            test = is_instance(rest[0], Local(at, subject))
        else:
            test = ir.Call(at, [Local(at, predicate), expander.expand(rest[0]), Local(at, subject)])
        if keyword_of(rest[1]) == ">>" and len(rest) > 2:
            found = Variable("found")
            clauses.append(
                ([(found, test)], Local(at, found), ir.Call(at, [expander.expand(rest[2]), Local(at, found)]))
            )
            rest = rest[3:]
        else:
            clauses.append(([], test, expander.expand(rest[1], use.tail)))
            rest = rest[2:]
    return ir.Let(use.at, bindings, _chain(clauses, _default(expander, use, rest)))


@special("and or")
def and_or(expander: Expander, use: Use) -> Node:
    expander.deepen(len(use.args), use.at)
    operands = [
        expander.names.resolve(arg, nil_if_unbound=use.name == "or")
        if type(arg) is Name
        else expander.expand(arg, use.tail if arg is use.args[-1] else None)
        for arg in use.args
    ]
    if len(operands) < 2:
        return operands[0] if operands else Const(use.at, True if use.name == "and" else None)
    return ir.And(use.at, operands) if use.name == "and" else ir.Or(use.at, operands)
