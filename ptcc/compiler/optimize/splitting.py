"""Replaces a loop's variable with several, where the loop never needs its value whole.

    (loop [m {:n 0 :v []}]                           (loop [n 0  v []]
      (if p (recur (update m :n inc)) m))       =>     (if p (recur (inc n) v) {:n n :v v}))

`layouts` has the ways to do it. The loop is rewritten as a copy, so that it can be left as it was.
"""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable
from ptcc.compiler.optimize.layouts import Layout, Parts, layout_for
from ptcc.compiler.optimize.survey import Survey

_MOST_CANDIDATES: Final = 32  # each costs a copy of its loop


class _NeededWhole(Exception):
    pass


def split_variables(program: Node, survey: Survey) -> Node:
    if not (survey.has_recur or survey.has_reduce) or survey.hides_effects:  # it moves reads, or drops them
        return program
    outcomes: list[bool] = []

    @recursive
    def visit(node: Node) -> Node:
        if type(node) is ir.Loop or type(node) is ir.Let:
            # Backwards, so that new variables move none that is still to come.
            for index, (var, start) in reversed([*enumerate(node.bindings)]):
                changes = var is not None and (var.mutable or type(node) is ir.Loop)
                if changes and len(outcomes) < _MOST_CANDIDATES and (layout := layout_for(start)):
                    before = node
                    with suppress(_NeededWhole):
                        node = _Splitter(layout, node, index).split()
                    outcomes.append(node is not before)
        return node.rewrite(lambda child: child if type(child) in (Local, Const) else visit(child))

    program = visit(program)
    survey.has_changes |= any(outcomes)
    return program


class _Splitter:
    def __init__(self, layout: Layout, loop: ir.Loop | ir.Let, index: int) -> None:
        self._layout, self._loop, self._index = layout, loop, index
        var, start = loop.bindings[index]
        assert var is not None
        self._var = var
        self._starts = self._of_value(start)
        self._variables = [Variable(self._var.name, mutable=self._var.mutable) for _ in self._starts]
        self._parts: dict[Variable, Parts] = {self._var: [Local(start.at, var) for var in self._variables]}
        """For the variable, and for each that holds a later value of it."""
        self._aliases: dict[Variable, Node] = {}
        self._changes = False

    def split(self) -> ir.Loop | ir.Let:
        loop, index = copy(self._loop), self._index
        later: list[Binding] = [*loop.bindings[index + 1 :]]
        if type(loop) is ir.Loop:
            loop.body = self._tail(loop.body)
        else:
            later, loop.body = self._bindings(later), self._exit(loop.body)
        if not self._changes:
            raise _NeededWhole
        loop.bindings = [*loop.bindings[:index], *zip(self._variables, self._starts), *later]
        return loop

    def _of_value(self, value: Node) -> list[Node]:
        if (parts := self._layout.of_value(value)) is None:
            raise _NeededWhole
        return parts

    @recursive
    def _tail(self, node: Node) -> Node:
        """For the body of a `Loop`."""
        if type(node) is ir.Recur:
            bindings: list[Binding] = []
            args: list[Node] = []
            for position, arg in enumerate(node.args):
                is_mine = position == self._index
                args += self._next(arg, bindings) if is_mine else self._named([self._code(arg)], bindings)
            return ir.let(bindings, ir.Recur(node.at, args))
        if not ir.recurs(node):
            return self._exit(node)
        if type(node) is ir.If:
            return ir.If(node.at, self._test(node.test), self._tail(node.then), self._tail(node.otherwise))
        if type(node) is ir.Let:
            return ir.let(self._bindings(node.bindings), self._tail(node.body))
        raise _NeededWhole

    def _exit(self, node: Node) -> Node:
        """For code that runs once, after the loop. A value that it needs whole is put together first."""
        used = dict.fromkeys(
            use.var for use in ir.walk(node) if type(use) is Local and use.var in self._parts
        )
        bindings: list[Binding] = []
        for var in used:
            self._aliases[var] = self._bound(
                self._layout.whole([*map(copy, self._parts[var])], node.at), bindings
            )
        parts, self._parts = self._parts, {}
        body = self._code(node)
        self._parts = parts
        return ir.let(bindings, body)

    @recursive
    def _code(self, node: Node) -> Node:
        """A copy of `node` that reads parts."""
        bindings: list[Binding] = []
        if type(node) is Local:
            if node.var in self._parts:
                raise _NeededWhole
            return copy(self._aliases.get(node.var, node))
        if type(node) is ir.Let:
            return ir.let(self._bindings(node.bindings), self._code(node.body))
        if type(node) is ir.If:
            return ir.If(node.at, self._test(node.test), self._code(node.then), self._code(node.otherwise))
        if type(node) is ir.Assign and node.var is self._var:
            return self._assign(node)
        if type(node) is ir.Prim and node.args and self._is_version(node.args[0]):
            if (read := self._layout.read(node, self._version(node.args[0], bindings))) is None:
                raise _NeededWhole
            return ir.let(bindings, read)
        return copy(node).rewrite(self._code)

    def _test(self, node: Node) -> Node:
        """For a node of which only the truth matters."""
        if type(node) is ir.And or type(node) is ir.Or:
            return type(node)(node.at, [self._test(arg) for arg in node.args])
        bindings: list[Binding] = []
        if self._is_version(node) and (truth := self._layout.truth(self._version(node, bindings))):
            return ir.let(bindings, truth)
        return self._code(node)

    def _bindings(self, written: Sequence[Binding]) -> list[Binding]:
        bindings: list[Binding] = []
        for var, value in written:
            if var is not None and not var.mutable and self._is_version(value):
                self._parts[var] = self._version(value, bindings)
                continue
            value = self._code(value)
            if var is not None and not var.mutable and type(value) is Local and self._may_alias(value.var):
                self._aliases[var] = value
            else:
                bindings.append((var, value))
        return bindings

    def _may_alias(self, var: Variable) -> bool:
        """A copy of another loop's variable may be there to outlast an assignment."""
        return not var.mutable or var in self._variables

    def _assign(self, node: ir.Assign) -> Node:
        bindings: list[Binding] = []
        changed = [
            (var, part)
            for var, part in zip(self._variables, self._next(node.value, bindings))
            if type(part) is not Local or part.var is not var
        ]
        # All are read before any is set, since one part may take the place of another.
        values = [
            self._bound(part, bindings) if type(part) is Local and part.var.mutable else part
            for _, part in changed
        ]
        bindings += [(None, ir.Assign(node.at, value, var)) for (var, _), value in zip(changed, values)]
        return ir.let(bindings, Const(node.at, None))

    def _next(self, node: Node, bindings: list[Binding]) -> Parts:
        """The parts of the variable's next value."""
        if self._is_version(node):
            self._changes |= type(node) is not Local or node.var is not self._var
            return self._version(node, bindings)
        self._changes |= self._layout.is_literal
        return self._named([self._code(part) for part in self._of_value(node)], bindings)

    def _is_version(self, node: Node) -> bool:
        while self._layout.steps(node):
            node = ir.operand(node)
        return type(node) is Local and node.var in self._parts

    def _version(self, node: Node, bindings: list[Binding]) -> Parts:
        steps = []
        while type(node) is not Local:
            steps.append(node)
            node = ir.operand(node)
        parts = [*map(copy, self._parts[node.var])]
        for step in reversed(steps):
            parts = self._named(self._layout.stepped(step, parts, self._code), bindings)
        return parts

    def _named(self, nodes: list[Node], bindings: list[Binding]) -> Parts:
        return [node if type(node) in (Local, Const) else self._bound(node, bindings) for node in nodes]

    def _bound(self, node: Node, bindings: list[Binding]) -> Node:
        bindings.append((var := Variable("next"), node))
        return Local(node.at, var)
