"""The state of one call of a function, or of the program."""

from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.types import Locals, Place, Type

_INPUT: Final = ir.record_of("#input")


def place_of(node: ir.Node) -> Place | None:
    if type(node) is ir.Local:
        return node.var
    if type(node) is ir.Global:
        return node.name
    if type(node) is ir.Prim and node.builtin is _INPUT and type(name := node.args[0]) is ir.Const:
        return f"data/{name.value}"
    return None


class Frame:
    __slots__ = ("_trail", "certain", "certain_fault", "locals", "loops")

    def __init__(self, variables: Locals) -> None:
        self.locals = variables
        self.certain = True
        """Whether every call comes to the code at hand."""
        self.certain_fault: tuple[ir.Node, Problem] | None = None
        """The first fault that every call comes to."""
        self.loops: list[list[Type]] = []
        """For each loop around the code at hand, the types of its variables so far."""
        self._trail: list[tuple[Place, Type | None]] = []

    def narrow(self, place: Place, narrower: Type) -> None:
        self._trail.append((place, self.locals.get(place)))
        self.locals[place] = narrower

    def mark(self) -> int:
        return len(self._trail)

    def undo_to(self, mark: int) -> None:
        while len(self._trail) > mark:
            place, wider = self._trail.pop()
            if wider is None:
                del self.locals[place]
            else:
                self.locals[place] = wider
