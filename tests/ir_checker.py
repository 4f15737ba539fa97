"""Checks the rules of the IR. `conftest` runs it after each pass, on every program that a test compiles."""

from typing import NamedTuple

from ptcc.compiler import ir


class InvalidIR(AssertionError):
    pass


class Context(NamedTuple):
    scope: frozenset = frozenset()
    own: frozenset = frozenset()
    """The variables of the current function, which alone can be assigned."""
    recur: int | None = None
    """How many values a `Recur` takes, where one may stand."""
    in_each: bool = False
    pipeline: ir.Node | None = None
    in_fast: bool = False
    is_body: bool = False

    def binding(self, variables):
        return self._replace(scope=self.scope | {*variables}, own=self.own | {*variables})


def check_ir(program, *, fused):
    nodes, bound, yields, pending = set(), set(), set(), [(program, Context())]

    def require(holds, problem):
        if not holds:
            raise InvalidIR(
                f"{type(node).__name__} at line {node.at.line}, column {node.at.column} {problem}"
            )

    while pending:
        node, context = pending.pop()
        require(node not in nodes, "stands in two places")
        nodes.add(node)
        for var in node.binds():
            require(var not in bound, f"binds `{var.name}` a second time")
            bound.add(var)
        match node:
            case ir.Local():
                require(node.var in context.scope, f"reads `{node.var.name}` outside its scope")
            case ir.Prim():
                require(node.builtin.arities >> len(node.args) & 1, f"miscounts for `{node.builtin.name}`")
            case ir.Assign():
                require(node.var in context.own and node.var.mutable, f"cannot set `{node.var.name}`")
            case ir.Recur():
                require(context.recur == len(node.args), "does not end a turn of a loop with as many values")
            case ir.Break():
                require(context.in_each, "is in no `Each`")
            case ir.Pipeline():
                require(not fused, "is left after fusion")
            case ir.Yield():
                require(context.pipeline and context.pipeline not in yields, "has no pipeline to itself")
                yields.add(context.pipeline)
            case ir.Guard() | ir.Leave():
                require(context.in_fast, "has no general version to leave for")
            case ir.Versions():
                require(context.is_body, "is not the body of a loop")
        if context.in_fast:
            is_effect = type(node) is ir.Prim and not node.builtin.pure and "#input" not in node.builtin.name
            require(not is_effect and type(node) is not ir.Def, "has an effect in a fast version")
        pending += children_in_context(node, context._replace(is_body=False))


def children_in_context(node, tail):
    inner = tail._replace(recur=None)
    match node:
        case ir.Let() | ir.Loop():
            found = [(node.driver[1], inner)] if getattr(node, "driver", None) else []
            for var, value in node.bindings:
                found.append((value, inner))
                inner = inner.binding([var])
            body = inner.binding(node.binds())
            if type(node) is ir.Let:
                return [*found, (node.body, body._replace(recur=tail.recur))]
            return [*found, (node.body, body._replace(recur=len(node.bindings), in_each=False, is_body=True))]
        case ir.LetFn():
            functions = [(fn, inner.binding(node.binds())) for _, fn in node.bindings]
            return [*functions, (node.body, tail.binding(node.binds()))]
        case ir.Fn():
            return [(node.body, Context(tail.scope).binding(node.binds()))]
        case ir.Each():
            return [
                (node.source, inner),
                (node.body, inner.binding(node.items)._replace(in_each=True, is_body=True)),
            ]
        case ir.Update():
            *operands, value = node.children()
            return [*[(operand, inner) for operand in operands], (value, inner.binding([node.old]))]
        case ir.If():
            return [(node.test, inner), (node.then, tail), (node.otherwise, tail)]
        case ir.And() | ir.Or():
            return [*[(operand, inner) for operand in node.args[:-1]], (node.args[-1], tail)]
        case ir.Pipeline():
            return [(node.value, inner._replace(pipeline=node, in_each=False))]
        case ir.Versions():
            return [(node.fast, tail._replace(in_fast=True)), (node.general, tail)]
    return [(child, inner) for child in node.children()]
