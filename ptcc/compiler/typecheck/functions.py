"""What is known about a function that is a value."""

from collections.abc import Sequence
from typing import Final

from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.typecheck.types import Type

Place = ir.Variable | str
"""What always reads the same, so that a test can narrow it: a local, an input or a definition."""
Locals = dict[Place, Type]

_INPUT: Final = ir.record_of("#input")


class Closure:
    __slots__ = ("captured", "last_locals", "node")

    def __init__(self, node: ir.Fn, captured: Locals) -> None:
        self.node, self.captured = node, captured
        self.last_locals: Locals | None = None
        """As the latest call left them."""


class Combination:
    """What a builtin such as `comp` made of its arguments. With no `maker`, it may call any of them."""

    __slots__ = ("maker", "parts")

    def __init__(self, maker: str | None, parts: Sequence[Type]) -> None:
        self.maker, self.parts = maker, parts


Function = Builtin | Closure | Combination


def place_of(node: ir.Node) -> Place | None:
    if type(node) is ir.Local:
        return node.var
    if type(node) is ir.Global:
        return node.name
    if type(node) is ir.Prim and node.builtin is _INPUT and type(name := node.args[0]) is ir.Const:
        return f"data/{name.value}"
    return None
