"""Which values can reach which expressions: through names, branches, loops, calls and literal collections.

Each expression and variable has a `Cell` of what it may hold. Functions and literals are followed here, and
what builtins do is left to a subclass. The calls of one function are not told apart.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Final

from ptc_runtime.budget.meter import spin
from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.outline import Outline

Spellings = dict[ir.Node | ir.Variable, str]
"""The name as written, where the IR has one builtin for several of Clojure's, as for `list` and `vector`."""

ANY_KEY: Final = object()
_STEPS_PER_NODE: Final = 50
"""The analysis is cubic at worst. Past this it stops, with what it has found."""


class Cell:
    __slots__ = ("readers", "values")

    def __init__(self) -> None:
        self.values: dict[Hashable, None] = {}
        self.readers: list[Callable[[Any], None]] = []


@dataclass(slots=True, eq=False)
class Container:
    """The map or vector that one literal makes, and all that `assoc` and `update` make from it."""

    fields: defaultdict[Hashable, Cell]
    contents: Cell
    """Of all the fields together."""
    is_filled: bool
    """Whether anything but `update` gives it a field."""


@dataclass(slots=True, eq=False)
class Application:
    """One call, written or made by a builtin such as `reduce`."""

    site: ir.Node
    args: list[Cell]
    result: Cell
    name: str = ""
    """Of the builtin that is called, once that is known."""


class Flow:
    def __init__(self, spellings: Spellings) -> None:
        self.spellings = spellings
        self._cells = defaultdict[ir.Node | ir.Variable | str, Cell](Cell)
        self._constants: dict[Cell, Any] = {}
        self._paths: dict[Cell, list[Cell]] = {}
        self._pending = deque[tuple[Callable[[Any], None], Hashable]]()
        self._steps = 0

    def call_builtin(self, name: str, call: Application) -> None:
        raise NotImplementedError

    def call_unknown(self, call: Application) -> None:
        raise NotImplementedError

    def read_variable(self, node: ir.Local) -> None:
        self.link(self.cell(node.var), self.cell(node))

    def cell(self, holder: ir.Node | ir.Variable | str) -> Cell:
        return self._cells[holder]

    def key_of(self, cell: Cell) -> Any:
        return self._constants.get(cell, ANY_KEY)

    def path_of(self, cell: Cell) -> list[Any]:
        """The keys of a vector literal. Any other path is taken for one unknown key."""
        return [*map(self.key_of, self._paths.get(cell) or [Cell()])]

    def add(self, cell: Cell, value: Hashable) -> None:
        if value not in cell.values:
            cell.values[value] = None
            for reader in cell.readers:
                self._pending.append((reader, value))
            self._steps -= len(cell.readers)

    def watch(self, cell: Cell, reader: Callable[[Any], None]) -> None:
        """Call `reader` with each value that `cell` has or gets."""
        cell.readers.append(reader)
        for value in cell.values:
            self._pending.append((reader, value))
        self._steps -= 1 + len(cell.values)

    def link(self, source: Cell, target: Cell, unless: Hashable = None) -> None:
        self.watch(source, lambda value: None if value == unless else self.add(target, value))

    def solve(self) -> None:
        for _ in spin():
            if not self._pending or self._steps < 0:
                return
            reader, value = self._pending.popleft()
            reader(value)

    def store(self, container: Container, key: Hashable, value: Cell) -> None:
        self.link(value, container.fields[key])
        self.link(value, container.contents)

    def load(self, container: Container, key: Hashable, target: Cell) -> None:
        self.link(container.contents if key is ANY_KEY else container.fields[key], target)
        self.link(container.fields[ANY_KEY], target)

    def call(self, function: Cell, call: Application) -> None:
        def enter(value: Any) -> None:
            if type(value) is ir.Fn and value.arities >> len(call.args) & 1:
                for param, arg in zip(value.params, call.args):
                    self.link(arg, self.cell(param))
                self.link(self.cell(value.body), call.result)
                self.call_unknown(Application(call.site, call.args[len(value.params) :], Cell()))
            elif type(value) is ir.Ref and isinstance(record := value.record, Builtin):
                if record.arities >> len(call.args) & 1:
                    self.call_builtin(self.spellings.get(value, record.name), call)
            elif callable(value):  # a function that a builtin made
                value(call)

        if type(self.key_of(function)) is Keyword and call.args:
            self.call_builtin("get", Application(call.site, [call.args[0], function], call.result))
        else:
            self.watch(function, enter)

    def connect(self, outline: Outline) -> None:
        for node in outline.nodes:
            if type(node) is ir.Const:
                self._constants[self.cell(node)] = node.value
            elif ir.prim_name(node) == "vector":
                self._paths[self.cell(node)] = [*map(self.cell, node.children())]
        pending: list[tuple[ir.Node, ir.Loop | None]] = [(outline.program, None)]
        for _ in spin():
            if not pending:
                return
            node, loop = pending.pop()
            self._steps += _STEPS_PER_NODE
            if type(node) is not ir.Const:
                self._connect(node, loop)
                pending += [(child, node if type(node) is ir.Loop else loop) for child in node.children()]

    def _connect(self, node: ir.Node, loop: ir.Loop | None) -> None:
        cell, own = self.cell, self.cell(node)
        match node:
            case ir.Local():
                self.read_variable(node)
            case ir.Prim():
                name = self.spellings.get(node, node.builtin.name)
                self.call_builtin(name, Application(node, [*map(cell, node.args)], own))
            case ir.Call():
                self.call(cell(node.args[0]), Application(node, [*map(cell, node.args[1:])], own))
            case ir.Global():
                self.link(cell(node.name), own)
            case ir.Def():
                self.link(cell(node.value), cell(node.name))
            case ir.Fn() | ir.Ref():
                self.add(own, node)
            case ir.Let() | ir.LetFn() | ir.Loop():
                for var, value in node.bindings:
                    if var is not None:
                        self.link(cell(value), cell(var))
                self.link(cell(node.body), own)
            case ir.Recur() if loop is not None:
                for (var, _), value in zip(loop.bindings, node.args):
                    self.link(cell(value), cell(var))
            case ir.If():
                self.link(cell(node.then), own)
                self.link(cell(node.otherwise), own)
            case ir.And():
                self.link(cell(node.args[-1]), own)
            case ir.Or():
                self.call_builtin("or", Application(node, [*map(cell, node.args)], own))
