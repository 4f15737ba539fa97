"""The types of definitions.

Any code can set a name again. So a name has a type only if the program sets it once, outside all
functions, branches and loops, and runs no code of an earlier run.
"""

from ptc_runtime.locks import cached_property
from ptcc.compiler import ir
from ptcc.compiler.outline import Outline
from ptcc.compiler.typecheck.types import ALL, ANY, Combination, Type


class DefinitionTypes:
    def __init__(self, outline: Outline, trusting: bool) -> None:
        self.met_earlier_run = False
        self._outline = outline
        self._trusting = trusting
        self._types: dict[str, Type] = {}
        """Of the names that are sure to have been set."""
        self._guesses: dict[str, Type] = {}
        self._fixed: set[str] = set()

    @property
    def is_invalidated(self) -> bool:
        """Whether a type was used that a function of an earlier run could have made wrong."""
        return bool(self._fixed) and self.met_earlier_run

    @cached_property
    def _at_top(self) -> set[ir.Node]:
        nodes, pending = set(), [self._outline.program]
        while pending:
            if type(node := pending.pop()) is ir.Let:
                pending += node.children()
            nodes.add(node)
        return nodes

    def is_at_top(self, node: ir.Def) -> bool:
        return node in self._at_top

    def define(self, node: ir.Def, value: Type) -> bool:
        """Whether each read of the name is sure to give `value`."""
        name, at_top = node.name, self.is_at_top(node)
        if at_top and self._trusting and self._outline.times_defined[name] == 1:
            self._types[name] = value
            self._fixed.add(name)
            return True
        # A call of the name still shows that the function can be reached.
        self._guesses[name] = Type(ALL, function=Combination(None, [value])) if value.function else ANY
        if at_top or name in self._types:
            self._types[name] = self._guesses[name]
        return False

    def read(self, name: str) -> Type | None:
        return self._types.get(name)

    def guess(self, name: str) -> Type | None:
        return self._guesses.get(name)

    def fixed(self, name: str) -> Type | None:
        """The type of a name that always reads the same."""
        return self._types[name] if name in self._fixed else None
