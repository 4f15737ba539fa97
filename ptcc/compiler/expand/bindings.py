"""`let`, `loop`, `recur` and functions."""

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Refusal, Span
from ptcc.compiler.expand.expander import Expander, Target, Use, special
from ptcc.compiler.expand.patterns import bind, binding_pairs, parameter, plain_name
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable, prim
from ptcc.compiler.syntax.forms import (
    Collection,
    Form,
    List,
    Literal,
    Map,
    Name,
    Vector,
    is_name,
    keyword_of,
    write,
)

_MOST_PARAMS = 255


@special("let", 1)
def let(expander: Expander, use: Use) -> Node:
    bindings: list[Binding] = []
    with expander.scope():
        for pattern, value in binding_pairs(use, use.args[0]):
            bindings += bind(expander, pattern, expander.expand(value))
        return ir.let(bindings, expander.body(use.args[1:], use.at, use.tail))


def _names_nothing(form: Form) -> bool:
    return not form.items if isinstance(form, Collection) else isinstance(form, Literal)


@special("loop", 1)
def loop(expander: Expander, use: Use) -> Node:
    pairs = binding_pairs(use, use.args[0])
    first: list[Binding] = []
    starts: list[Node] = []
    with expander.scope():
        # Each initial value sees the names before it, so the patterns are bound once out here too.
        for index, (pattern, value) in enumerate(pairs):
            first.append((start := Variable("start"), expander.expand(value)))
            starts.append(Local(value.at, start))
            if not all(map(_names_nothing, [later for _, later in pairs[index + 1 :]])):
                first += bind(expander, pattern, Local(value.at, start))
        parts: list[Binding] = []
        variables = [parameter(expander, pattern, parts) for pattern, _ in pairs]
        body = ir.let(parts, expander.body(use.args[1:], use.at, Target(len(pairs))))
    return ir.let(first, ir.Loop(use.at, list(zip(variables, starts)), body))


@special("recur")
def recur(expander: Expander, use: Use) -> Node:
    if use.tail is None:
        hint = "it must be the last thing that a `loop` or function does, outside `try`, `for` and `doseq`"
        raise Refusal("invalid_form", "`recur` is not in tail position", use.at, hint)
    if len(use.args) != use.tail.count:
        values = "value" if use.tail.count == 1 else "values"
        message = f"`recur` needs {use.tail.count} {values} here, but has {len(use.args)}"
        raise Refusal("invalid_arity", message, use.at, "give one for each binding or parameter")
    use.tail.used = True
    return ir.Recur(use.at, [expander.expand(arg) for arg in use.args])


@special("fn fn*", 1)
def fn(expander: Expander, use: Use) -> Node:
    if type(use.args[0]) is not Name:
        return function(expander, use, "fn", use.args)
    with expander.scope():
        itself = expander.names.bind(plain_name(use.args[0]))
        recursive = ir.as_one_fn(function(expander, use, itself.name, use.args[1:]), itself.name)
        return ir.LetFn(use.at, [(itself, recursive)], Local(use.at, itself))


@special("letfn", 1)
def letfn(expander: Expander, use: Use) -> Node:
    if type(specs := use.args[0]) is not Vector:
        raise use.malformed("needs a vector of functions", specs.at)
    written = [spec.items for spec in specs.items if type(spec) is List and spec.items]
    if len(written) != len(specs.items):
        raise use.malformed("needs each function as a list", specs.at)
    with expander.scope():
        variables = [expander.names.bind(plain_name(items[0])) for items in written]
        functions = [
            (var, ir.as_one_fn(function(expander, use, var.name, items[1:]), var.name))
            for var, items in zip(variables, written)
        ]
        return ir.LetFn(use.at, functions, expander.body(use.args[1:], use.at, use.tail))


def function(expander: Expander, use: Use, name: str, parts: list[Form]) -> Node:
    """From `[params] body...`, or from several lists of that shape."""
    if parts and type(parts[0]) is Vector:
        return _arity(expander, use, name, parts[0], parts[1:])
    arities: list[ir.Fn] = []
    for part in parts or [use.args[0]]:
        if type(part) is not List or not part.items or type(params := part.items[0]) is not Vector:
            raise use.malformed("needs a vector of parameters", part.at if arities else None)
        arities.append(_arity(expander, use, name, params, part.items[1:]))
    if len({(len(arity.params) if arity.rest is None else None) for arity in arities}) < len(arities):
        raise use.malformed("has two arities that take the same number of arguments")
    arities.sort(key=lambda arity: arity.rest is not None)
    return arities[0] if len(arities) == 1 else prim(use.at, "#arities", *arities)


def _arity(expander: Expander, use: Use, name: str, params: Vector, body: list[Form]) -> ir.Fn:
    patterns = params.items
    if len(patterns) > _MOST_PARAMS:
        raise Refusal(
            "source_limit_exceeded",
            f"a function can have at most {_MOST_PARAMS} parameters",
            params.at,
            "pass a map or a vector, or collect the rest with `&`",
        )
    variadic = len(patterns) >= 2 and is_name(patterns[-2], "&")
    conditions: dict[str | None, Form] = {}
    if len(body) > 1 and type(first := body[0]) is Map:
        conditions = dict(zip(map(keyword_of, first.items[::2]), first.items[1::2]))
        body = body[1:] if "pre" in conditions or "post" in conditions else body

    def bound(parts: list[Binding]) -> list[Variable]:
        variables = [parameter(expander, each, parts) for each in (patterns[:-2] if variadic else patterns)]
        if variadic:
            variables.append(parameter(expander, patterns[-1], parts, rest=True))
            expander.spellings[variables[-1]] = "list"
        return variables

    def checks(key: str) -> list[Binding]:
        if type(tests := conditions.get(key, Vector(use.at, []))) is not Vector:
            raise use.malformed(f"needs a vector of conditions after `:{key}`", tests.at)
        return [(None, assertion(expander, test.at, test)) for test in tests.items]

    parts: list[Binding] = []
    with expander.scope():
        variables = bound(parts)
        parts += checks("pre")
        target = Target(len(variables))
        result = expander.body(body, use.at, target)
        if target.used:
            looping, result, parts = variables, ir.let(parts, result), []
            # `:post` sees the arguments of the call, and not those of the last `recur`.
            variables = bound(parts) if "post" in conditions else [Variable(var.name) for var in looping]
            starts: list[Node] = [Local(use.at, given) for given in variables]
            result = ir.Loop(use.at, list(zip(looping, starts)), result)
        if "post" in conditions:
            parts += [(returned := expander.names.bind("%"), result), *checks("post")]
            result = Local(use.at, returned)
    rest = variables.pop() if variadic else None
    return ir.Fn(use.at, name, variables, rest, ir.let(parts, result), write(params)[1:-1][:200])


def assertion(expander: Expander, at: Span, test: Form, note: Form | None = None) -> Node:
    holds = expander.expand(test)
    said = [] if note is None else [expander.expand(note), Const(at, "\n")]
    message = prim(at, "str", Const(at, "Assert failed: "), *said, Const(at, write(test)[:200]))
    return ir.If(at, holds, Const(at, None), prim(at, "throw", prim(at, "AssertionError.", message)))


def thunk(body: Node, at: Span) -> ir.Fn:
    return ir.Fn(at, "fn", [], None, body, "")
