"""The records of a prelude's exports, with what each requires."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ptc_runtime.effects.upstreams import CALL
from ptc_runtime.run.grants import TOOL, UPSTREAM
from ptc_runtime.run.library import Export
from ptc_runtime.values import Function
from ptcc.compiler import ir
from ptcc.compiler.pipeline import tool_called
from ptcc.compiler.syntax.forms import write
from ptcc.prelude.definitions import Definition


def describe_exports(definitions: list[Definition], values: Mapping[str, Any]) -> dict[str, Export]:
    own = {each: {*each.declared.requires, *_inferred(each.node)} for each in definitions}
    return {
        each.declared.ref: _export(each, values[each.declared.ref], own)
        for each in definitions
        if not each.declared.private
    }


def _export(definition: Definition, value: Any, own: Mapping[Definition, set[str]]) -> Export:
    declared = definition.declared
    requires = tuple(sorted({requirement for used in definition.closure for requirement in own[used]}))
    literal = {requirement for requirement in _inferred(definition.node) if requirement.startswith(UPSTREAM)}
    provider_ref = declared.provider_ref or (literal.pop() if len(literal) == 1 else None)
    parameters = [[write(item) for item in vector.items] for vector in declared.parameters]
    if isinstance(value, Function) and not parameters:
        parameters = [value.params.split()]
    return Export(
        ref=declared.ref,
        kind="function" if isinstance(value, Function) else "constant",
        doc=declared.doc,
        arglists=tuple(f"({' '.join([declared.ref, *names])})" for names in parameters),
        visibility=declared.visibility,
        effect=_effect(declared.effect, bool(requires or provider_ref)),
        provider_ref=provider_ref,
        requires=requires,
    )


def _effect(declared: str | None, backed: bool) -> Literal["read", "write", "unknown"]:
    match declared:
        case "read" | "write" | "unknown":
            return declared
    return "read" if backed else "unknown"


def _inferred(root: ir.Node) -> Iterator[str]:
    for node in ir.walk(root):
        if (name := tool_called(node)) is None:
            continue
        if name != CALL:
            yield TOOL + name
        elif {"server", "tool"} <= (target := _literal_arguments(node)).keys():
            yield f"{UPSTREAM}{target['server']}/{target['tool']}"


def _literal_arguments(call: ir.Node) -> dict[str, str]:
    """Of a tool call, the arguments that are written as text, in a map or one after another."""
    _, *args = call.children()
    if len(args) == 1 and ir.prim_name(args[0]) == "hash-map":
        args = list(args[0].children())
    return {
        str(key.value): str(value.value)
        for key, value in zip(args[::2], args[1::2])
        if type(key) is ir.Const and type(value) is ir.Const and isinstance(value.value, str)
    }
