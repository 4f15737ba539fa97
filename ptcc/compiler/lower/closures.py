"""Functions and calls.

Every function is written at the top of the module. One that uses outer variables is wrapped in a
factory that takes them as arguments, so a closure keeps the values of its own turn of a loop, and
deep nesting in Lisp is none in Python.

    (fn [x] (+ x n))   =>   def make_fn(n):
                                def fn(x): ...
                                return fn
"""

import ast
from typing import Final

from ptcc.compiler import ir, kinds
from ptcc.compiler.lower.emitter import PyFunction, Value
from ptcc.compiler.lower.lowering import DirectFunction, Lowering

_CLOSURE_BYTES: Final = 400
_CALL_BYTES: Final = 32


def lower_fn(lowering: Lowering, fn: ir.Fn) -> Value:
    known = DirectFunction(fn, lowering.fresh(fn.name))
    _define(lowering, [known])
    return _wrapped(lowering, known)


def lower_group(lowering: Lowering, node: ir.LetFn) -> None:
    group = {var: DirectFunction(fn, lowering.fresh(var.name)) for var, fn in node.bindings}
    lowering.known.update(group)
    _define(lowering, list(group.values()))
    for var, known in group.items():
        if var.escapes:
            known.as_value = lowering.atom(_wrapped(lowering, known), f"{var.name}_value").expr


def lower_known(lowering: Lowering, node: ir.Local) -> Value:
    known = lowering.known[node.var]
    if known.as_value is None:
        return _wrapped(lowering, known)
    lowering.use(known.as_value)
    return Value(known.as_value, kinds.OTHER)


def lower_call(lowering: Lowering, node: ir.Call) -> Value:
    py, (function, *args) = lowering.py, node.args
    lowering.weight += _CALL_BYTES
    known = lowering.known.get(function.var) if type(function) is ir.Local else None
    if known is not None and known.fn.arities >> len(args) & 1:
        lowering.use(py.name(known.name))
        return Value(py.call(known.name, *[value.expr for value in lowering.operands(args)]))
    callee, *operands = [value.expr for value in lowering.operands(node.args)]
    return Value(py.call(py.call("callee", callee, py.const(len(args))), *operands))


def _wrapped(lowering: Lowering, known: DirectFunction) -> Value:
    py, fn = lowering.py, known.fn
    lowering.use(code := py.name(known.name))
    lowering.weight += _CLOSURE_BYTES
    return Value(
        py.call("Function", code, py.const(fn.arities), py.const(fn.name), py.const(fn.written)), kinds.OTHER
    )


def _define(lowering: Lowering, group: list[DirectFunction]) -> None:
    """Make the name of each function of `group` usable from here on."""
    if not group:
        return
    py, outer, weight = lowering.py, lowering.frame, lowering.weight
    captured: dict[str, None] = {}
    definitions = []
    for known in group:
        lowering.frame = PyFunction(captured=captured)
        definitions.append(_definition(lowering, known))
    lowering.frame, lowering.weight = outer, weight
    names = [known.name for known in group]
    free = [name for name in captured if name not in names]
    if not free:
        lowering.functions += definitions
        lowering.globals.update(names)
        return
    factory = lowering.fresh(f"make_{names[0]}")
    made = py.return_(py.tuple([py.name(name) for name in names]))
    lowering.functions.append(py.function(factory, free, None, [*definitions, made]))
    arguments = [py.name(name) for name in free]
    for argument in arguments:
        lowering.use(argument)
    outer.own.update(names)
    lowering.emit(py.assign(names, py.call(factory, *arguments)))


def _definition(lowering: Lowering, known: DirectFunction) -> ast.stmt:
    py, fn = lowering.py, known.fn
    params = [lowering.declare(param) for param in fn.params]
    rest = lowering.declare(fn.rest) if fn.rest else None
    lowering.rows.update(params)
    body = lowering.function_body(fn.body)
    py.at = fn.at
    again: list[ast.expr] = [py.name(name) for name in (known.name, *params)]
    if rest is not None:
        again.append(py.placed(ast.Starred(py.name(rest), ast.Load())))
        body.insert(0, py.assign(rest, py.call("rest_of", py.name(rest))))
    too_deep = py.all_(py.call("next", py.name("BEAT")), py.call("strained"))
    metering = py.if_(too_deep, [py.return_(py.call("on_new_stack", *again))])
    return py.function(known.name, params, rest, [metering, *body])
