"""Lowers each node to statements, which go to the current block, and a `Value`.

Lisp has only expressions, so a node that needs statements is lowered *into* a `Destination`, which
says what each of its branches does with its result. Every loop is a `for` over an iterator of the
meter's. Calls to builtins are left to `prims`, and functions to `closures`.
"""

import ast
from collections.abc import Sequence
from typing import Final, NamedTuple

from ptc_runtime import values
from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable
from ptcc.compiler.lower import closures, kinds, prims, updates
from ptcc.compiler.lower.emitter import ENTRY, GUARD_NAMES, Emitter, Value
from ptcc.compiler.lower.flatten import DEEPEST_BLOCK, flatten
from ptcc.compiler.lower.py import Block, ends_in_jump, is_atom

_DEEPEST_EXPRESSION: Final = 12
_MOST_UNCHECKED: Final = 64
"""Operations between readings of the clock, where there is no loop to read it. One can compare megabytes."""


class Destination(NamedTuple):
    name: str | None = None
    """The local to assign. Without one, and without `returns`, the result is dropped."""
    returns: bool = False
    breaks: bool = False
    """Whether a result ends a `Loop`."""


RETURN: Final = Destination(returns=True)
DISCARD: Final = Destination()


def lower(program: Node, *, inline: bool) -> ast.Module:
    """With `inline`, the common builtins become guarded Python operations in place of calls."""
    lowering = Lowering(kinds.infer(program) if inline else {}, inline)
    body = lowering.function_body(program)
    lowering.py.at = program.at
    entry = lowering.py.function(ENTRY, [], None, body, bound=lowering.hot_names())
    return ast.Module([*lowering.links, *lowering.constants, *lowering.functions, entry], [])


class Lowering(Emitter):
    def __init__(self, reassigned: dict[Variable, int], inline: bool) -> None:
        super().__init__()
        self.inline = inline
        self.reassigned = reassigned
        self.variables: dict[Variable, Value] = {}
        self.known: dict[Variable, closures.DirectFunction] = {}
        self.rows: set[str] = set()
        """Locals that hold an item of a sequence or a parameter, and so are likely to be maps."""
        self.widths: dict[ast.expr, int] = {}
        """Locals that hold either nil or a vector of so many items."""
        self._looping: list[str] = []
        self._depth = 0
        self._deepest = 0
        self._has_loops = False

    def function_body(self, body: Node) -> Block:
        """For the current frame."""
        with self.nested() as block:
            self.unchecked = 0
            self.into(body, RETURN)
        if self.frame.definitions is not None:
            block.insert(0, self.py.assign(self.frame.definitions, self.py.call("definitions")))
        return flatten(block, self) if self._deepest > DEEPEST_BLOCK else block

    def hot_names(self) -> list[str]:
        """The granted names that guards read on each turn of a loop. As locals they are read sooner."""
        return [name for name in GUARD_NAMES if self.py.has_read(name)] if self._has_loops else []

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
        return self.atom(value) if self._depth % _DEEPEST_EXPRESSION == _DEEPEST_EXPRESSION - 1 else value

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
            case ir.Let():
                self._bind(node.bindings)
                return self.value(node.body)
            case ir.Call():
                return closures.lower_call(self, node)
            case ir.Fn():
                return closures.lower_fn(self, node)
            case ir.Update():
                return updates.lower_update(self, node)
            case ir.Ref():
                return prims.lower_reference(self, node.record)
            case ir.Global(fallback=None):
                return Value(py.item(self._definitions(), py.const(node.name)))
            case ir.Def():
                value = self.value(node.value)
                self.emit(py.store(self._definitions(), py.const(node.name), value.expr))
                return self.constant(values.Var(node.name))
        name = self.local()
        return Value(py.name(name), self.into(node, Destination(name)))

    def operands(self, nodes: Sequence[Node]) -> list[Value]:
        """Values for `nodes`, of which at most one is no atom.

        Naming the others keeps their order whatever statements follow, and lets a census see them.
        """
        at, lowered = self.py.at, list[Value]()
        pending: tuple[int, int] | None = None
        for node in nodes:
            statements = len(self.block)
            value = self.value(node)
            if pending is not None and (len(self.block) > statements or not is_atom(value.expr)):
                index, place = pending
                name = self.local()
                self.block.insert(place, self.py.assign(name, lowered[index].expr))
                lowered[index], pending = Value(self.py.name(name), lowered[index].kind), None
            if not is_atom(value.expr):
                pending = len(lowered), len(self.block)
            lowered.append(value)
        self.py.at = at
        return lowered

    def atoms(self, nodes: Sequence[Node]) -> list[Value]:
        at = self.py.at
        lowered = [self.narrowed(self.atom(self.value(node))) for node in nodes]
        self.py.at = at
        return lowered

    def narrowed(self, value: Value) -> Value:
        if type(value.expr) is ast.Name and (fact := self.frame.facts.get(value.expr.id)):
            return Value(value.expr, value.kind & fact.kind or fact.kind)
        return value

    @recursive
    def test(self, node: Node) -> ast.expr:
        """A Python boolean for the truth of `node`."""
        if type(node) is not ir.And and type(node) is not ir.Or:
            return self.is_true(self.value(node))
        py, is_and = self.py, type(node) is ir.And
        self._descend()
        result = self.test(node.args[0])
        for operand in node.args[1:]:
            with self.nested() as block:
                test = self.test(operand)
            if block or self._depth > _DEEPEST_EXPRESSION:
                self.emit(py.assign(flag := self.local("holds"), result))
                result = py.name(flag)
                self.emit(py.if_(result if is_and else py.not_(result), [*block, py.assign(flag, test)]))
            else:
                result = py.all_(result, test) if is_and else py.any_(result, test)
        self._depth -= 1
        return result

    @recursive
    def into(self, node: Node, destination: Destination) -> int:
        """Returns the kind of the result."""
        self.py.at = node.at
        self._descend()
        kind = self._statement(node, destination)
        self._depth -= 1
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
                return self._loop(node, destination)
            case ir.Recur():
                return self._recur(node)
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
                self.emit(self.py.placed(ast.Break()))
                return kinds.NEVER
            case ir.Each():
                self._each(node)
            case ir.Assign():
                name = self.assignable(self.variables[node.var])
                self.into(node.value, Destination(name))
                self.forget(name)
            case _:
                return self.deliver(self.value(node), destination)
        return self.deliver(self.constant(None), destination)

    def deliver(self, value: Value, destination: Destination) -> int:
        py = self.py
        if destination.returns:
            self.emit(py.return_(value.expr))
        elif destination.name is None:
            self.discard(value)
        elif value.expr is not py.name(destination.name):
            self.emit(py.assign(destination.name, value.expr))
        if destination.breaks:
            self.emit(py.placed(ast.Break()))
        return value.kind

    def _local(self, node: ir.Local) -> Value:
        if node.var in self.known:
            return closures.lower_known(self, node)
        value = self.variables[node.var]
        self.use(value.expr)
        return self.narrowed(value)

    def _definitions(self) -> ast.expr:
        self.frame.definitions = self.frame.definitions or self.local("defs")
        return self.py.name(self.frame.definitions)

    def declare(self, var: Variable, kind: int = kinds.ANY) -> str:
        name = self.local(var.name)
        self.variables[var] = Value(self.py.name(name), kind)
        return name

    def _bind(self, bindings: Sequence[ir.Binding]) -> None:
        for var, node in bindings:
            if var is None:
                self.into(node, DISCARD)
            elif var in self.reassigned:
                self.into(node, Destination(self.declare(var, self.reassigned[var])))
            elif type(node) in (ir.If, ir.And, ir.Or, ir.Loop):
                name = self.local(var.name)
                self.variables[var] = Value(self.py.name(name), self.into(node, Destination(name)))
            elif type(node) is ir.Local and node.var.mutable:  # a copy, which outlasts an assignment
                self.variables[var] = self.named(self.value(node), var.name)
            else:
                self.variables[var] = self.atom(self.value(node), var.name)

    def _if(self, node: ir.If, destination: Destination) -> int:
        py = self.py
        if type(node.test) is ir.And and type(node.otherwise) is ir.Const and destination == DISCARD:
            # With nothing to do otherwise, each operand can guard the next, and no flag is needed.
            nested = node.then
            for operand in reversed(node.test.args):
                nested = ir.If(node.at, operand, nested, node.otherwise)
            return self.into(nested, destination)
        test = self.test(node.test)
        if type(test) is ast.Constant:
            return self.into(node.then if test.value else node.otherwise, destination)
        with self.nested() as then:
            self._rule_out_nil(node.test, holds=True)
            kind = self.into(node.then, destination)
        with self.nested() as otherwise:
            self._rule_out_nil(node.test, holds=False)
            kind |= self.into(node.otherwise, destination)
        py.at = node.at
        if ends_in_jump(then):
            self.block += [py.if_(test, then), *otherwise]
        else:
            self.emit(py.if_(test, then, otherwise))
        return kind

    def _rule_out_nil(self, test: Node, *, holds: bool) -> None:
        """In the branch where `test` holds or does not, its variable may be known not to be nil."""
        if type(test) is ir.Prim and (name := test.builtin.name) in ("nil?", "some?"):
            test, holds = test.args[0], holds == (name == "some?")
        if not holds or type(test) is not ir.Local or test.var.mutable:
            return
        if (
            (value := self.variables.get(test.var))
            and type(value.expr) is ast.Name
            and value.kind != kinds.ANY
        ):
            self.learn(value.expr.id, Value(value.expr, value.kind & ~kinds.NIL))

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

    def _loop(self, node: ir.Loop, destination: Destination) -> int:
        py, names, self._has_loops = self.py, [], True
        for var, start in node.bindings:
            names.append(self.declare(var, self.reassigned.get(var, kinds.ANY)))
            self.into(start, Destination(names[-1]))
        outer, self._looping, weight = self._looping, names, self.weight
        with self.nested() as body:
            self.unchecked = 0
            kind = self.into(node.body, destination._replace(breaks=not destination.returns))
        if type(body[-1]) is ast.Continue:
            body.pop()
        py.at = node.at
        self.emit(py.for_(self.local("turn"), py.call("spin", py.const(self.weight - weight)), body))
        self._looping, self.weight = outer, weight
        if kind == kinds.NEVER:  # the loop has no end, but its result must still have a name
            self.deliver(self.constant(None), destination)
        elif destination.breaks:
            self.emit(py.placed(ast.Break()))
        return kind

    def _recur(self, node: ir.Recur) -> int:
        py = self.py
        changed = [
            (name, value.expr)
            for name, value in zip(self._looping, self.operands(node.args))
            if value.expr is not py.name(name)
        ]
        if changed:
            self.emit(py.assign([name for name, _ in changed], py.tuple([value for _, value in changed])))
        self.emit(py.placed(ast.Continue()))
        return kinds.NEVER

    def _each(self, node: ir.Each) -> None:
        py, start, self._has_loops = self.py, kinds.ANY, True
        if type(span := node.source) is ir.Prim and span.builtin.name == "#span":
            bounds = self.operands(span.args)
            source, start = prims.call(self, span, bounds), bounds[0].kind
        else:
            source = self.value(node.source)
        source = self.atom(source, "items")
        items = [self.declare(item, kinds.of_item(node.source, start)) for item in node.items]
        self.rows.update(items)
        weight = self.weight
        self._descend()
        with self.nested() as body:
            self.unchecked = 0
            self.into(node.body, DISCARD)
        self._depth -= 1
        py.at = node.at
        loop = py.for_(items, py.call("each", source.expr, py.const(self.weight - weight)), body)
        if type(node.source) is ir.Prim and node.source.builtin.name in ("get", "#splice"):
            # The parts of an item, such as a node's children, are often none, and then need no meter.
            loop = py.if_(py.any_(py.not_(self.is_kind(source, kinds.LIST)), source.expr), [loop])
        self.emit(loop)
        self.weight = weight
