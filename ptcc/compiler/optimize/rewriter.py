"""What the inliner's rules may ask of it. A rule gets a node of the *old* tree, and gives one of the new."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Node, Variable
from ptcc.compiler.optimize.survey import Survey


class Env(dict[Variable, "Node | Delayed"]):
    """What each variable of the old tree stands for. Each inlining of a function has one of its own."""

    __slots__ = ("outer",)

    def __init__(self, outer: "Env | None" = None) -> None:
        self.outer = outer

    def meaning(self, var: Variable) -> "Node | Delayed | None":
        scope: Env | None = self
        while scope is not None and var not in scope:
            scope = scope.outer
        return None if scope is None else scope[var]


@dataclass(slots=True, eq=False)
class Delayed:
    """A named function, which is made only if some use of it is not inlined."""

    fn: ir.Fn
    scope: Env
    var: Variable
    uses: int
    recursive: bool = False
    needed: bool = False
    pure: bool | None = None
    hazards: int | None = None
    settled: int = 0
    """How many definitions were settled when it was bound."""
    twin: Variable | None = None
    """A closed copy, for this run's own calls to a function that a later run may call too."""


class Known(NamedTuple):
    """A function whose meaning is known at compile time, and so can be applied there."""

    apply: Callable[[list[Node], Span], Node]
    """Takes arguments that are already rewritten, and evaluates each once, in order."""
    is_pure: Callable[[], bool]


class Rewriter(Protocol):
    survey: Survey
    order_shows: bool
    """As `Survey.order_shows`, for the code at hand."""
    drained: set[Node]
    """Sequences that pure code reads to the end, so that it makes no difference if they are lazy."""

    def visit(self, node: Node, scope: Env) -> Node: ...

    def applied(self, node: ir.Prim) -> Node:
        """For a call whose operands are already rewritten."""

    def literal_function(self, fn: ir.Fn, scope: Env) -> Known: ...

    def named_function(self, node: ir.Local | ir.Global, scope: Env) -> Known | None: ...

    def is_pure(self, node: Node, scope: Env) -> bool: ...

    def hazards_of(self, node: Node, scope: Env) -> int:
        """Those that may be in its value, or arise on the way to it."""

    def looping(self) -> AbstractContextManager[None]:
        """For making the body of a loop."""


Rule = Callable[[Rewriter, ir.Prim, Env], Node | None]
"""One that returns None declines, and the builtin is called."""
