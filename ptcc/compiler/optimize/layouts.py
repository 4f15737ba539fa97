"""Ways to hold one loop variable as several that are cheaper to carry. `splitting` applies them.

Each works on *parts*: the atoms that together stand for one value.
"""

from collections.abc import Callable
from copy import copy
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.ir import Const, Node, prim
from ptcc.compiler.optimize import records

Parts = list[Node]


class Layout:
    """What is declined here, with None, keeps the variable whole."""

    is_literal = False
    """Whether the value is a collection of its parts. Then even one made afresh is a gain."""

    def of_value(self, value: Node) -> list[Node] | None:
        """The parts of a value that owes nothing to the variable."""
        raise NotImplementedError

    def whole(self, parts: Parts, at: Span) -> Node:
        raise NotImplementedError

    def steps(self, node: Node) -> bool:
        """Whether `node` makes a next value from its first operand."""
        raise NotImplementedError

    def stepped(self, node: Node, parts: Parts, code: Callable[[Node], Node]) -> Parts:
        """The parts of that next value. `code` rewrites the other operands."""
        raise NotImplementedError

    def read(self, node: ir.Prim, parts: Parts) -> Node | None:
        """What gives the value of `node`, whose first operand is the variable."""
        return None

    def truth(self, parts: Parts) -> Node | None:
        """What is nil or false whenever the variable is."""
        return None


class Fields(Layout):
    """A small map or vector, as its fields: `{:n n :seen seen}` is `n` and `seen`."""

    is_literal = True

    def __init__(self, shape: ir.Prim) -> None:
        self._shape = shape

    def of_value(self, value: Node) -> list[Node] | None:
        if records.is_record(value) and records.same_shape(value, self._shape):
            return records.parts_of(value)
        return None

    def whole(self, parts: Parts, at: Span) -> Node:
        return records.with_parts(self._shape, parts)

    def steps(self, node: Node) -> bool:
        if type(node) is ir.Update:
            return records.part_at(self._shape, node.key) is not None
        if type(node) is not ir.Prim:
            return False
        if node.builtin.name == "assoc" and len(node.args) == 3:
            return records.part_at(self._shape, node.args[1]) is not None
        return node.builtin.name == "#sequential" and self._shape.builtin.name == "vector"

    def stepped(self, node: Node, parts: Parts, code: Callable[[Node], Node]) -> Parts:
        _, *operands = node.children()
        if not operands or ir.prim_name(node) == "#sequential":
            return parts
        index = records.part_at(self._shape, operands[0])
        assert index is not None
        value = operands[-1]
        if type(node) is ir.Update:  # the key is there, so the default is never used
            value = ir.Let(node.at, [(node.old, parts[index])], value)
        return [*parts[:index], code(value), *parts[index + 1 :]]

    def read(self, node: ir.Prim, parts: Parts) -> Node | None:
        index = records.part_read(self._shape, node)
        return None if index is None else parts[index]


_SKIPS: Final = {"seq": 0, "next": 1, "nthnext": None}
_OFFSETS: Final = {"first": 0, "second": 1, "nth": None}
_MEASURES: Final = {"empty?": "#exhausted?", "count": "#remaining"}


def _distance(node: ir.Prim, table: dict[str, int | None]) -> int | None:
    """From `table`, or where that has None, from the second operand."""
    if (name := node.builtin.name) not in table or table[name] is not None:
        return table.get(name)
    given = node.args[1].value if len(node.args) == 2 and type(node.args[1]) is Const else None
    return given if type(given) is int and given >= 0 else None


class Cursor(Layout):
    """What is left of a sequence, as the whole sequence and an index: `(rest xs)` only adds one."""

    def of_value(self, value: Node) -> list[Node] | None:
        return [value, Const(value.at, 0)]

    def whole(self, parts: Parts, at: Span) -> Node:
        return prim(at, "#from", *parts)

    def steps(self, node: Node) -> bool:
        return type(node) is ir.Prim and (
            node.builtin.name in ("rest", "#sequential") or _distance(node, _SKIPS) is not None
        )

    def stepped(self, node: Node, parts: Parts, code: Callable[[Node], Node]) -> Parts:
        assert type(node) is ir.Prim
        (sequence, index), at = parts, node.at
        if node.builtin.name == "#sequential":
            return [prim(at, "#sequential", sequence, *map(code, node.args[1:])), index]
        distance = Const(at, _distance(node, {**_SKIPS, "rest": 1}))
        if node.builtin.name == "rest":
            moved = prim(at, "#rest-at", copy(sequence))
        else:
            moved = prim(at, "#next-at", copy(sequence), copy(index), copy(distance))
        return [moved, prim(at, "#index-after", sequence, index, distance)]

    def read(self, node: ir.Prim, parts: Parts) -> Node | None:
        (sequence, index), at, name = parts, node.at, node.builtin.name
        if name in _MEASURES:
            return prim(at, _MEASURES[name], sequence, index)
        if name in ("nil?", "some?", "not"):
            return prim(at, name, sequence)
        if (offset := _distance(node, _OFFSETS)) is None:
            return None
        return prim(at, "#item-at", sequence, prim(at, "+", index, Const(at, offset)) if offset else index)

    def truth(self, parts: Parts) -> Node | None:
        return parts[0]


class Pieces(Layout):
    """A string that only grows, as a vector of what was added, to be joined once."""

    def of_value(self, value: Node) -> list[Node] | None:
        return [prim(value.at, "vector", value)]

    def whole(self, parts: Parts, at: Span) -> Node:
        return prim(at, "#joined", *parts)

    def steps(self, node: Node) -> bool:
        return type(node) is ir.Prim and node.builtin.name == "str" and len(node.args) > 1

    def stepped(self, node: Node, parts: Parts, code: Callable[[Node], Node]) -> Parts:
        _, *added = node.children()
        return [prim(node.at, "conj", parts[0], prim(node.at, "str", *map(code, added)))]


def layout_for(start: Node) -> Layout | None:
    """The one to try for a variable with this first value."""
    if records.is_record(start):
        return Fields(start)
    if type(start) is Const:
        return Pieces() if type(start.value) is str else None
    return (
        None if ir.prim_name(start) in ("#fresh", "#groups", "vector", "hash-map", "hash-set") else Cursor()
    )
