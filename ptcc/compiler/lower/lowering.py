"""What the code for one kind of node needs of the walk: to lower its children, and what is known so far.

Lisp has only expressions, so a node that needs statements is lowered *into* a `Destination`, which
says what each of its branches does with its result.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from ptcc.compiler import ir, kinds
from ptcc.compiler.ir import Node, Variable
from ptcc.compiler.lower.emitter import Emitter, Value
from ptcc.compiler.lower.py import Block, is_atom


class Destination(NamedTuple):
    name: str | None = None
    """The local to assign. Without one, and without `returns`, the result is dropped."""
    returns: bool = False
    breaks: bool = False
    """Whether a result ends a `Loop`."""


RETURN: Final = Destination(returns=True)
DISCARD: Final = Destination()


@dataclass(slots=True)
class DirectFunction:
    """A function bound by `LetFn`, which is called directly."""

    fn: ir.Fn
    name: str
    as_value: ast.expr | None = None


class LastGuard(NamedTuple):
    statement: ast.stmt
    value: ast.expr
    passes: ast.expr
    """A test that a usual value passes, and nil does not."""
    otherwise: ast.expr
    """For any other but nil: is true, or leaves."""


def _is_not(test: ast.expr, atom: ast.expr, constant: bool | None) -> bool:
    match test:
        case ast.Compare(left, [ast.IsNot()], [ast.Constant(value)]):
            return left is atom and value is constant
    return False


class Lowering(Emitter, ABC):
    def __init__(self, inline: bool) -> None:
        super().__init__()
        self.inline = inline
        self.variables: dict[Variable, Value] = {}
        self.known: dict[Variable, DirectFunction] = {}
        self.rows: set[str] = set()
        """Locals that hold an item of a sequence or a parameter, and so are likely to be maps."""
        self.widths: dict[ast.expr, int] = {}
        """Locals that hold either nil or a vector of so many items."""
        self.small: set[ast.expr] = set()
        """Locals that hold a counter."""
        self.guarded: dict[Node, Value] = {}
        self.last_guard: LastGuard | None = None

    @abstractmethod
    def value(self, node: Node) -> Value: ...

    @abstractmethod
    def test(self, node: Node) -> ast.expr:
        """A Python boolean for the truth of `node`."""

    @abstractmethod
    def into(self, node: Node, destination: Destination) -> int:
        """Returns the kind of the result."""

    @abstractmethod
    def function_body(self, body: Node) -> Block:
        """For the current frame."""

    def declare(self, var: Variable) -> str:
        name = self.local(var.name)
        self.variables[var] = Value(self.py.name(name), var.kind)
        return name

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
        lowered = [self.atom(self.value(node)) for node in nodes]
        self.py.at = at
        return lowered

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

    def with_last_guard(self, test: ast.expr) -> ast.expr:
        """If `test` opens with `x is not None`, just after the guard of `x`, that can be the test.

        A node may take back only its own statements, since `operands` counts them. So the caller clears
        `last_guard` before it lowers its operands.
        """
        py, guard = self.py, self.last_guard
        if guard is None or not self.block or self.block[-1] is not guard.statement:
            return test
        first, *rest = test.values if type(test) is ast.BoolOp and type(test.op) is ast.And else [test]
        if not _is_not(first, guard.value, None):
            return test
        self.block.pop()
        is_given = py.any_(guard.passes, py.all_(first, guard.otherwise))
        if len(rest) == 1 and _is_not(rest[0], guard.value, False):
            return self._booleans_first(guard.value, rest[0], is_given)
        return py.all_(is_given, *rest)

    def _booleans_first(self, flag: ast.expr, is_not_false: ast.expr, is_given: ast.expr) -> ast.expr:
        """True and false need no test of their type, which is then not known."""
        assert type(flag) is ast.Name
        self.frame.known[-1].types.pop(flag.id, None)
        py = self.py
        return py.any_(py.compare(flag, "is", py.const(True)), py.all_(is_not_false, is_given))

    def unless_nil(self, atom: Value, given: ast.expr, otherwise: ast.expr) -> ast.expr:
        """For an atom that may be nil, but not the caller's stand-in for it."""
        statements = len(self.block)
        chosen = self.py.choose(self.with_last_guard(self.is_kind(atom, ~kinds.NIL)), given, otherwise)
        return chosen if len(self.block) == statements else self.named(Value(chosen)).expr

    def rule_out_nil(self, test: Node, *, holds: bool) -> None:
        """In the branch where `test` holds or does not, what it tested may be known not to be nil."""
        pending = [(test, holds)]
        while pending:
            test, holds = pending.pop()
            if (name := ir.prim_name(test)) == "not":
                pending.append((ir.operand(test), not holds))
            elif type(test) is (ir.And if holds else ir.Or):
                pending += [(operand, holds) for operand in test.children()]
            elif name in (("some?", "<", "<=", ">", ">=") if holds else ("nil?",)):
                for operand in test.children():
                    self._not_nil(operand)
            elif holds:
                self._not_nil(test)

    def _not_nil(self, node: Node) -> None:
        value = self.variables.get(node.var) if type(node) is ir.Local else self.guarded.get(node)
        if value is not None and (value := self.narrowed(value)).kind != kinds.ANY:
            self.narrow(value, ~kinds.NIL)
