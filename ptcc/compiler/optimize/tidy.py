"""Clears away what inlining leaves behind: literals made only to be taken apart, and unused lookups.

    (let [p [a (f b)]  n (get row :n)]        (let [x (f b)]
      (if (nth p 1) n 0))                =>     (if x (let [n (get row :n)] n) 0))

On the way down, reads of a literal become its parts. On the way up, a binding that cannot fail is
dropped if nothing uses it, or moved into the only branch that does.
"""

from collections import defaultdict
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.ir import Binding, Const, Local, Node, Variable
from ptcc.compiler.optimize import records
from ptcc.compiler.optimize.functions import copy_atom, shared
from ptcc.compiler.optimize.survey import Survey

_KEY_OPERANDS: Final = {
    **dict.fromkeys(["contains?", "assoc", "conj", "#assoc!", "#conj!", "#add!", "#tally!", "#group!"], 1),
    "#first?": 2,
}
"""A vector literal there may become a key with no vector in between."""


def tidy(program: Node, survey: Survey) -> Node:
    return program if survey.hides_effects else _Tidier().visit(program)  # it moves reads, or drops them


def _is_total(node: Node) -> bool:
    """Whether it gives the same value at any later time, with no effect and no failure."""
    if records.is_empty_literal(node):
        return True
    if type(node) is not ir.Prim or not (node.builtin.name == "get" or records.is_record(node)):
        return False
    if node.builtin.name == "get" and type(node.args[1]) is not Const:  # making a key can fail
        return False
    return all(type(arg) is Const or (type(arg) is Local and not arg.var.mutable) for arg in node.args)


def _unwrapped(node: Node) -> tuple[list[Binding], Node]:
    """The plain bindings around a node, and the node."""
    bindings: list[Binding] = []
    while type(node) is ir.Let and not any(var.mutable for var in node.binds()):
        bindings += node.bindings
        node = node.body
    return bindings, node


class _Tidier:
    def __init__(self) -> None:
        self._aliases: dict[Variable, Node] = {}
        self._records: dict[Variable, ir.Prim] = {}
        self._clock = 0
        self._uses: defaultdict[Variable, dict[Node, int]] = defaultdict(dict)
        """When the walk met each use."""
        self._branches: dict[Node, tuple[range, range]] = {}
        """When the walk was in each branch of an `If`."""

    @recursive
    def visit(self, node: Node) -> Node:
        if type(node) is Const:
            return node
        if type(node) is Local:
            return self._use(self._aliases.get(node.var, node))
        if type(node) is ir.Let:
            return self._let(node)
        if type(node) is ir.If:
            return self._if(node)
        if type(node) is ir.Prim and (
            node.builtin.name in records.READS or node.builtin.name == "#sequential"
        ):
            return self._read(node)
        if (
            type(node) is ir.Prim
            and (index := _KEY_OPERANDS.get(node.builtin.name, 0)) < len(node.args)
            and index
        ):
            node.args[index] = self._literal(node.args[index], "vector")
        elif type(node) is ir.Update:
            node.key = self._literal(node.key, "vector")
        elif type(node) is ir.Loop:
            node.bindings = [(var, self._literal(start)) for var, start in node.bindings]
        return node.rewrite(self.visit)

    def _literal(self, node: Node, only: str | None = None) -> Node:
        """A copy of the literal that a variable names, where a later pass gains from seeing it."""
        named = self._aliases.get(node.var, node) if type(node) is Local else None
        literal = self._records.get(named.var) if type(named) is Local else None
        if literal is None or only not in (None, literal.builtin.name):
            return node
        return (
            ir.clone(literal)
            if not any(type(part) is Local and part.var.mutable for part in literal.args)
            else node
        )

    def _use(self, atom: Node) -> Node:
        atom = copy_atom(atom)
        if type(atom) is Local:
            self._uses[atom.var][atom] = self._clock
        return atom

    def _if(self, node: ir.If) -> Node:
        node.test = self.visit(node.test)
        node.then, in_then = self._timed(node.then)
        node.otherwise, in_otherwise = self._timed(node.otherwise)
        self._branches[node] = in_then, in_otherwise
        return node

    def _timed(self, node: Node) -> tuple[Node, range]:
        self._clock = start = self._clock + 1
        node = self.visit(node)
        self._clock += 1
        return node, range(start, self._clock)

    def _read(self, node: ir.Prim) -> Node:
        target = node.args[0]
        if records.is_record(_unwrapped(target)[1]):
            node.args[0] = Local(target.at, var := Variable("whole"))
            return self._let(ir.Let(node.at, [(var, target)], node))
        target = self._aliases.get(target.var, target) if type(target) is Local else target
        if type(target) is Local and (record := self._records.get(target.var)) is not None:
            if node.builtin.name == "#sequential" and record.builtin.name == "vector":
                return self._use(target)
            if (index := records.part_read(record, node)) is not None:
                return self._use(records.parts_of(record)[index])
        if node.builtin.name == "get":
            node.args[1] = self._literal(node.args[1], "vector")
        return node.rewrite(self.visit)

    def _let(self, node: ir.Let) -> Node:
        outer, body = _unwrapped(node)
        if body is node:
            outer, body = node.bindings, node.body
        pending, bindings = outer[::-1], list[Binding]()
        while pending:
            var, value = pending.pop()
            if var is None or var.mutable:
                bindings.append((var, self.visit(self._literal(value) if var else value)))
                continue
            inner, tail = _unwrapped(value)
            if records.is_record(tail):
                tail.args = [part() for part in shared(tail.args, inner)]
                if inner:
                    pending += [(var, tail), *inner[::-1]]
                    continue
                self._records[var] = value = tail
            elif type(value) is ir.Prim and records.is_empty_literal(value):
                self._records[var] = value
            if type(value := self.visit(value)) is Local:
                self._aliases[var] = value
                del self._uses[value.var][value]
            else:
                bindings.append((var, value))
        return self._pruned(bindings, self.visit(body))

    def _pruned(self, bindings: list[Binding], body: Node) -> Node:
        kept: list[Binding] = []
        # A lookup that moved past a change to its collection would keep that from being made in place.
        can_move = type(body) is ir.If
        for var, value in reversed(bindings):
            if var is None and type(value) in (Local, Const):
                continue
            if var is None or var.mutable or not _is_total(value):
                can_move = False
            elif not self._uses[var]:
                self._retime(value, None)
                continue
            elif can_move and self._move_into_branch(var, value, body):
                continue
            kept.append((var, value))
        return ir.let(kept[::-1], body)

    def _move_into_branch(self, var: Variable, value: Node, choice: Node) -> bool:
        for name, times in zip(("then", "otherwise"), self._branches[choice]):
            if all(time in times for time in self._uses[var].values()):
                branch = getattr(choice, name)
                setattr(choice, name, ir.Let(branch.at, [(var, value)], branch))
                self._retime(value, times.start)
                return True
        return False

    def _retime(self, value: Node, time: int | None) -> None:
        """For the operands of a binding that has moved, or with None, gone."""
        for operand in value.children():
            if type(operand) is Local:
                del self._uses[operand.var][operand]
                if time is not None:
                    self._uses[operand.var][operand] = time
