"""Small map and vector literals, whose parts can be followed one by one."""

from typing import Final, TypeGuard

from ptcc.compiler import ir
from ptcc.compiler.ir import Const, Node

_WIDEST: Final = 32
_POSITIONS: Final = {"first": 0, "second": 1, "last": -1, "peek": -1}
_OF_A_PAIR: Final = {"key": 0, "val": 1}
READS: Final = frozenset({"get", "nth", *_POSITIONS, *_OF_A_PAIR})


def is_record(node: Node) -> TypeGuard[ir.Prim]:
    """A vector literal, or a map literal whose keys are distinct names."""
    if type(node) is not ir.Prim or not 0 < len(node.args) <= _WIDEST:
        return False
    if node.builtin.name == "hash-map":
        return 2 * len({*names_of(node)}) == len(node.args)
    return node.builtin.name == "vector"


def is_constant(node: Node, depth: int = 2) -> bool:
    """An atom that is no variable, or a small literal of such. It can be evaluated any number of times."""
    if is_record(node):
        return depth > 0 and all(is_constant(part, depth - 1) for part in node.args)
    return is_empty_literal(node) or type(node) is Const or type(node) is ir.Ref


def is_empty_literal(node: Node) -> bool:
    return type(node) is ir.Prim and not node.args and node.builtin.name in ("vector", "hash-map", "hash-set")


def is_selection(node: Node) -> TypeGuard[ir.Prim]:
    """A `select-keys` of constant names that have no other spelling."""
    if type(node) is not ir.Prim or node.builtin.name != "select-keys" or not is_record(keys := node.args[1]):
        return False
    return keys.builtin.name == "vector" and all(
        type(key) is Const and isinstance(key.value, str) and "-" not in key.value for key in keys.args
    )


def keys_set_by(node: Node) -> list[Node]:
    if type(node) is not ir.Prim:
        return [node.key] if type(node) is ir.Update else []
    if node.builtin.name == "hash-map":
        return node.args[::2]
    if is_selection(node):
        return [*node.args[1].children()]
    return node.args[1:2] if node.builtin.name in ("assoc", "#assoc!", "#tally!", "#group!") else []


def name_in(key: Node) -> str | None:
    """The keyword or string that it is, if it is a constant."""
    return key.value if type(key) is Const and isinstance(key.value, str) else None


def names_of(literal: ir.Prim) -> list[str]:
    """Those keys of a map literal that are keywords or strings."""
    return [key.value for key in literal.args[::2] if type(key) is Const and isinstance(key.value, str)]


def parts_of(record: ir.Prim) -> list[Node]:
    return record.args if record.builtin.name == "vector" else record.args[1::2]


def with_parts(record: ir.Prim, parts: list[Node]) -> ir.Prim:
    if record.builtin.name == "hash-map":
        parts = [node for name, part in zip(names_of(record), parts) for node in (Const(part.at, name), part)]
    return ir.Prim(record.at, parts, record.builtin)


def same_shape(a: ir.Prim, b: ir.Prim) -> bool:
    if a.builtin is not b.builtin or len(a.args) != len(b.args):
        return False
    spellings = [[(type(name), name) for name in names_of(record)] for record in (a, b)]
    return a.builtin.name == "vector" or spellings[0] == spellings[1]


def part_at(record: ir.Prim, key: Node) -> int | None:
    """The index of the part that `key` certainly finds."""
    if type(key) is not Const:
        return None
    if record.builtin.name == "vector":
        return key.value if type(key.value) is int and 0 <= key.value < len(record.args) else None
    names = names_of(record)
    return names.index(key.value) if isinstance(key.value, str) and key.value in names else None


def part_read(record: ir.Prim, read: ir.Prim) -> int | None:
    """The index of the part that `read` certainly gives, if its first operand is the record."""
    name, is_vector = read.builtin.name, record.builtin.name == "vector"
    if name == "get" or (name == "nth" and is_vector):
        return part_at(record, read.args[1]) if all(type(arg) is Const for arg in read.args[2:]) else None
    position = _POSITIONS.get(name, _OF_A_PAIR.get(name) if len(record.args) == 2 else None)
    if not is_vector or position is None or position >= len(record.args):
        return None
    return position % len(record.args)
