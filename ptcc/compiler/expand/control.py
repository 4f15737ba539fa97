"""Sequencing, quoting, `try` and `task`."""

from ptc_runtime.registry import REGISTRY
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import warning
from ptcc.compiler.expand.bindings import assertion, thunk
from ptcc.compiler.expand.expander import Expander, Use, special
from ptcc.compiler.expand.patterns import plain_name
from ptcc.compiler.ir import Const, Node, prim
from ptcc.compiler.syntax.forms import List, Name, head_of, write


@special("do")
def do(expander: Expander, use: Use) -> Node:
    return expander.body(use.args, use.at, use.tail)


@special("comment")
def comment(expander: Expander, use: Use) -> Node:
    return Const(use.at, None)


@special("quote", 1, 1)
def quote(expander: Expander, use: Use) -> Node:
    if type(form := use.args[0]) is Name and form.name.endswith("'") and form.name not in REGISTRY:
        hint = f'text needs double quotes around it: `"{form.name[:-1]}"`'
        expander.diagnostics.append(warning("quoted_text", "this is a symbol, not text", use.at, hint))
    return expander.quoted(form)


@special("assert", 1, 2)
def assert_(expander: Expander, use: Use) -> Node:
    return assertion(expander, use.at, *use.args)


@special("task", 2, 2)
def task(expander: Expander, use: Use) -> Node:
    return prim(use.at, "#task", expander.expand(use.args[0]), thunk(expander.expand(use.args[1]), use.at))


@special("with-out-str")
def with_out_str(expander: Expander, use: Use) -> Node:
    return prim(use.at, "#with-out-str", thunk(expander.body(use.args, use.at), use.at))


@special("with-precision", 1)
def with_precision(expander: Expander, use: Use) -> Node:
    digits, *body = use.args
    settings = [expander.expand(digits)]
    if len(body) > 1 and write(body[0]) == ":rounding":
        mode, body = body[1], body[2:]
        is_bare = type(mode) is Name and mode.name.isupper() and not expander.names.is_taken(mode.name)
        settings.append(Const(mode.at, write(mode)) if is_bare else expander.expand(mode))
    precision = prim(use.at, "MathContext.", *settings)
    return prim(use.at, "#with-precision", precision, thunk(expander.body(body, use.at), use.at))


@special("try")
def try_(expander: Expander, use: Use) -> Node:
    at, body = use.at, list(use.args)
    cleanup = body.pop() if body and head_of(body[-1]) == "finally" else None
    catches: list[List] = []
    while body and head_of(last := body[-1]) == "catch" and type(last) is List:
        catches.append(last)
        body.pop()
    for form in body:
        if head_of(form) in ("catch", "finally"):
            raise use.malformed("needs its `catch` clauses, then its `finally`, at the end", form.at)
    expander.catching += bool(catches)
    result = expander.body(body, at)
    expander.catching -= bool(catches)
    if catches:
        handlers = [part for clause in reversed(catches) for part in _handler(expander, use, clause)]
        result = prim(at, "#catch", thunk(result, at), *handlers)
    if type(cleanup) is List:
        result = prim(at, "#finally", thunk(result, at), thunk(expander.body(cleanup.items[1:], at), at))
    return result


def _handler(expander: Expander, use: Use, clause: List) -> tuple[Node, Node]:
    if (
        len(clause.items) < 3
        or not (caught := write(clause.items[1]).rpartition(".")[2]).strip(":")[:1].isalpha()
    ):
        raise use.malformed("needs a class and a name after `catch`", clause.at)
    with expander.scope():
        exception = expander.names.bind(plain_name(clause.items[2]))
        body = expander.body(clause.items[3:], clause.at)
    return Const(clause.at, caught), ir.Fn(clause.at, "catch", [exception], None, body, exception.name)
