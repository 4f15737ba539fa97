"""Which of a program's definitions hold nothing but data.

A later program that reads only those is optimised as if they were its inputs. Any other definition may hold
a function, a stream or a comparator that does anything.
"""

from collections.abc import Collection
from typing import Final

from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.optimize.survey import called_operands, declared_result, hazards_made
from ptcc.compiler.outline import Outline

_ONLY_CALL: Final = frozenset({
    "map", "mapv", "mapcat", "map-indexed", "filter", "filterv", "remove", "keep", "keep-indexed", "pmap",
    "take-while", "drop-while", "partition-by", "group-by", "sort", "sort-by", "distinct-by", "sum-by",
    "avg-by", "min-by", "max-by", "min-key", "max-key", "reduce", "reduce-kv", "some", "every?", "update",
    "update-in", "update-vals", "update-keys", "merge-with", "apply", "#for", "#doseq", "#task", "#catch",
})  # fmt: skip
"""Builtins that are done with their functions when they return, given finite sequences."""
_COMBINATORS: Final = frozenset({"comp", "juxt", "partial", "fnil", "complement"})


def data_definitions(outline: Outline, remembered_code: Collection[str]) -> frozenset[str]:
    definitions, counts = outline.definitions, outline.times_defined
    values = [node for node in definitions if type(node.value) is not ir.Fn and counts[node.name] == 1]
    functions = {node.name for node in definitions if type(node.value) is ir.Fn}
    if all(type(node.value) is ir.Const for node in values) or _only_calls(
        outline.program, functions, remembered_code
    ):
        return frozenset(node.name for node in values)
    return frozenset()


def _only_calls(program: ir.Node, functions: set[str], remembered_code: Collection[str]) -> bool:
    """Whether each function in it is only ever called or defined, and it meets no other code."""
    pending = [(program, False)]
    while pending:
        node, is_called = pending.pop()
        if type(node) is ir.Global and (
            node.name in remembered_code or (node.name in functions and not is_called)
        ):
            return False
        if (called := _called_children(node, is_called)) is None:
            return False
        pending += [(child, index in called) for index, child in enumerate(node.children())]
    return True


def _called_children(node: ir.Node, is_called: bool) -> Collection[int] | None:
    """The indexes of those that may be functions. None if its own value may be more than data."""
    match node:
        case ir.Prim() if is_called and node.builtin.name in _COMBINATORS:
            return range(len(node.args) if node.builtin.name in ("comp", "juxt") else 1)
        case ir.Prim():
            if hazards_made(node.builtin, node) or "fn" in declared_result(node):
                return None
            return (
                called_operands(node)
                if node.builtin.name in _ONLY_CALL or not called_operands(node)
                else None
            )
        case ir.Call() | ir.Def(value=ir.Fn()):
            return (0,)
        case ir.Ref(record=Builtin() as builtin):
            return () if is_called and not _may_make_code(builtin, node) else None
        case ir.Fn():
            return () if is_called else None
    return ()


def _may_make_code(builtin: Builtin, reference: ir.Node) -> bool:
    return bool(hazards_made(builtin, reference)) or any("fn" in text for text in builtin.declarations)
