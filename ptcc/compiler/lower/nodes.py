"""The walk that lowers each node to statements, which go to the current block, and a `Value`.

Calls to builtins are left to `prims`, functions to `closures`, and loops to `loops`.
"""

import ast
from collections.abc import Sequence
from typing import Final

from ptc_runtime import values
from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Node
from ptcc.compiler.lower import closures, loops, prims, updates
from ptcc.compiler.lower.emitter import ENTRY, GUARD_NAMES, Value
from ptcc.compiler.lower.flatten import DEEPEST_BLOCK, flatten
from ptcc.compiler.lower.lowering import DISCARD, RETURN, Destination, Lowering
from ptcc.compiler.lower.py import Block, ends_in_jump

_DEEPEST_EXPRESSION: Final = 12
_MOST_UNCHECKED: Final = 64
"""Operations between readings of the clock, where there is no loop to read it. One can compare megabytes."""


def lower(program: Node, *, inline: bool) -> ast.Module:
    """With `inline`, the common builtins become guarded Python operations in place of calls."""
    walk = _Walk(inline)
    walk.frame.is_entry = True
    body = walk.function_body(program)
    walk.py.at = program.at
    # Guards read these on each turn of a loop. As locals they are read sooner.
    hot_names = [name for name in GUARD_NAMES if walk.py.has_read(name)] if walk.has_loops else []
    entry = walk.py.function(ENTRY, [], None, body, bound=hot_names)
    return ast.Module([*walk.links, *walk.constants, *walk.functions, entry], [])


class _Walk(Lowering):
    def __init__(self, inline: bool) -> None:
        super().__init__(inline)
        self._depth = self._deepest = 0
        self._statement_depth = 0
        """That of the statement at hand. The rest of `_depth` is inside one expression."""

    def function_body(self, body: Node) -> Block:
        with self.nested() as block:
            self.unchecked = 0
            self.into(body, RETURN)
        block[:0] = self.frame.start
        return flatten(block, self) if self._deepest > DEEPEST_BLOCK else block

    @recursive
    def value(self, node: Node) -> Value:
        if type(node) is ir.Local:
            return self._local(node)
        self.py.at = node.at
        if type(node) is ir.Const:
            return self.constant(node.value)
        self._descend()
        self._count_operation()
        value = self._compound(node)
        self._depth -= 1
        # CPython's compiler recurses on expressions, so a deep one is cut into statements.
        return value if (self._depth - self._statement_depth + 1) % _DEEPEST_EXPRESSION else self.atom(value)

    def _count_operation(self) -> None:
        self.unchecked += 1
        if self.unchecked > _MOST_UNCHECKED:
            self.emit(self.py.placed(ast.Expr(self.py.call("spend"))))
            self.unchecked = 0

    def _descend(self) -> None:
        self._depth += 1
        self._deepest = max(self._deepest, self._depth)

    def _compound(self, node: Node) -> Value:
        py = self.py
        match node:
            case ir.Prim():
                return prims.lower_prim(self, node)
            case ir.Guard():
                return loops.lower_guard(self, node)
            case ir.Let():
                self._bind(node.bindings)
                return self.value(node.body)
            case ir.Call():
                return closures.lower_call(self, node)
            case ir.Fn():
                return closures.lower_fn(self, node)
            case ir.Update():
                return updates.lower_update(self, node)
            case ir.Memo():
                return loops.lower_memo(self, node)
            case ir.Ref():
                return prims.lower_reference(self, node.record)
            case ir.Global(fallback=None):
                return Value(py.item(self._definitions(), py.const(node.name)))
            case ir.Def():
                value = self.value(node.value)
                self.emit(py.store(self._definitions(), py.const(node.name), value.expr))
                return self.constant(values.Var(node.name))
        return self._through_a_local(node, "t")

    def _through_a_local(self, node: Node, hint: str) -> Value:
        start, name = len(self.block), self.local(hint)
        kind = self.into(node, Destination(name))
        match self.block[start:]:
            case [ast.Assign(value=ast.Name(other) as atom)] if other not in self.frame.assigned:
                self.block.pop()  # the kinds have decided all its tests
                return Value(atom, kind)
        return Value(self.py.name(name), kind)

    @recursive
    def test(self, node: Node) -> ast.expr:
        while type(node) is ir.Let:
            self._bind(node.bindings)
            node = node.body
        if type(node) is not ir.And and type(node) is not ir.Or:
            return self.is_true(self.value(node))
        py, is_and = self.py, type(node) is ir.And
        self._descend()
        result = self.test(node.args[0])
        for before, operand in zip(node.args, node.args[1:]):
            if type(result) is ast.Constant and result.value is not is_and:
                break
            with self.nested() as block:
                self.rule_out_nil(before, holds=is_and)
                test = self.test(operand)
            if type(result) is ast.Constant:
                self.block += block
                result = test
            elif block or self._depth - self._statement_depth > _DEEPEST_EXPRESSION:
                self.emit(py.assign(flag := self.local("holds"), result))
                result = py.name(flag)
                self.emit(py.if_(result if is_and else py.not_(result), [*block, py.assign(flag, test)]))
            else:
                result = py.all_(result, test) if is_and else py.any_(result, test)
        self._depth -= 1
        return result

    @recursive
    def into(self, node: Node, destination: Destination) -> int:
        self.py.at = node.at
        self._descend()
        outer, self._statement_depth = self._statement_depth, self._depth
        kind = self._statement(node, destination)
        self._depth, self._statement_depth = self._depth - 1, outer
        return kind

    def _statement(self, node: Node, destination: Destination) -> int:
        match node:
            case ir.Let():
                self._bind(node.bindings)
                return self.into(node.body, destination)
            case ir.If():
                return self._if(node, destination)
            case ir.And() | ir.Or():
                return self._short_circuit(node, destination)
            case ir.Loop():
                return loops.lower_loop(self, node, destination)
            case ir.Recur():
                return loops.lower_recur(self, node)
            case ir.Versions():
                return loops.lower_versions(self, node, destination)
            case ir.Leave():
                self.emit(loops.leave(self))
                self.deliver(self.constant(None), destination)  # never reached, but it ends the branch
                return kinds.NEVER
            case ir.LetFn():
                closures.lower_group(self, node)
                return self.into(node.body, destination)
            case ir.Global(fallback=ir.Node() as fallback):
                py, definitions = self.py, self._definitions()
                with self.nested() as defined:
                    self.deliver(Value(py.item(definitions, py.const(node.name))), destination)
                with self.nested() as undefined:
                    self.into(fallback, destination)
                self.emit(py.if_(py.compare(py.const(node.name), "in", definitions), defined, undefined))
                return kinds.ANY
            case ir.Def() if destination == DISCARD:
                value = self.value(node.value)
                self.emit(self.py.store(self._definitions(), self.py.const(node.name), value.expr))
                return kinds.ANY
            case ir.Break():
                self.frame.loops[-1].breaks = True
                self.emit(self.py.placed(ast.Break()))
                return kinds.NEVER
            case ir.Each():
                loops.lower_each(self, node)
            case ir.Assign():
                name = self.assignable(self.variables[node.var])
                self.into(node.value, Destination(name))
                self.forget(name)
            case _:
                return self.deliver(self.value(node), destination)
        return self.deliver(self.constant(None), destination)

    def _local(self, node: ir.Local) -> Value:
        if node.var in self.known:
            return closures.lower_known(self, node)
        value = self.variables[node.var]
        self.use(value.expr)
        return self.narrowed(value)

    def _definitions(self) -> ast.expr:
        self.frame.definitions = self.frame.definitions or self.at_start("defs", self.py.call("definitions"))
        return self.py.name(self.frame.definitions)

    def _bind(self, bindings: Sequence[ir.Binding]) -> None:
        for var, node in bindings:
            if var is None:
                self.into(node, DISCARD)
            elif var.assigned:
                self.frame.assigned.append(name := self.declare(var))
                self.into(node, Destination(name))
            elif type(node) in (ir.If, ir.And, ir.Or, ir.Loop):
                value = self._through_a_local(node, var.name)
                self.variables[var] = Value(value.expr, value.kind & var.kind)
            else:
                value = self.value(node)
                is_changing = type(value.expr) is ast.Name and value.expr.id in self.frame.assigned
                value = self.variables[var] = (self.named if is_changing else self.atom)(value, var.name)
                if var.mutable and self.frame.loops:
                    self.frame.loops[0].made.add(value.expr)

    def _if(self, node: ir.If, destination: Destination) -> int:
        py, condition, self.last_guard = self.py, node.test, None
        while type(condition) is ir.Let:
            self._bind(condition.bindings)
            condition = condition.body
        if ir.prim_name(condition) == "not":
            return self.into(ir.If(node.at, ir.operand(condition), node.otherwise, node.then), destination)
        # With so little to do in one branch, each operand can guard the next, and no flag is needed.
        if type(condition) is ir.And and type(node.otherwise) is ir.Const:
            nested = node.then
            for operand in reversed(condition.args):
                nested = ir.If(node.at, operand, nested, node.otherwise)
            return self.into(nested, destination)
        if type(condition) is ir.Or and type(node.then) is ir.Const:
            nested = node.otherwise
            for operand in reversed(condition.args):
                nested = ir.If(node.at, operand, node.then, nested)
            return self.into(nested, destination)
        test = self.test(condition)
        if type(test) is ast.Constant:
            return self.into(node.then if test.value else node.otherwise, destination)
        test = self.with_last_guard(test)
        with self.nested() as then:
            self.rule_out_nil(condition, holds=True)
            kind = self.into(node.then, destination)
        with self.nested() as otherwise:
            self.rule_out_nil(condition, holds=False)
            kind |= self.into(node.otherwise, destination)
        py.at = node.at
        if ends_in_jump(then):
            self.block += [py.if_(test, then), *otherwise]
        else:
            self.emit(py.if_(test, then, otherwise))
        return kind

    def _short_circuit(self, node: ir.And | ir.Or, destination: Destination) -> int:
        first = self.atom(self.value(node.args[0]))
        is_and = type(node) is ir.And
        with self.nested() as decided:
            result = first.kind & (kinds.MAY_BE_FALSE if is_and else ~kinds.NIL)
            kind = self.deliver(Value(first.expr, result), destination)
        with self.nested() as undecided:
            kind |= self.into(
                type(node)(node.at, node.args[1:]) if node.args[2:] else node.args[1], destination
            )
        self.emit(
            self.py.if_(self.is_true(first), *((undecided, decided) if is_and else (decided, undecided)))
        )
        return kind
