"""Types across the border of a prelude.

The checker enters a function anew at each call. So it is shown the definitions that a program uses,
bound around that program, and a call of an export is checked as one of the program's own would be.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ptc_runtime.effects.tools import Toolbox, canonical
from ptc_runtime.effects.upstreams import CALL
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import IN_PRELUDE, START, Diagnostic, Span, error
from ptcc.compiler.ir import Binding, Const, Local, Node, prim
from ptcc.compiler.outline import Outline
from ptcc.compiler.reach import tool_called
from ptcc.compiler.typecheck import check_types
from ptcc.prelude.definitions import Definition, in_order

if TYPE_CHECKING:
    from ptc_runtime.signatures.contract import Contract


def mark_foreign(definition: Definition) -> None:
    for node in ir.walk(definition.node):
        node.at = node.at._replace(end_line=IN_PRELUDE)


def check_alone(definitions: list[Definition]) -> list[Diagnostic]:
    """Any function may be called with anything, so a fault that all calls would meet is an error."""
    calls: list[Binding] = [
        (None, prim(START, "apply", Local(START, each.var), prim(START, "#input", Const(START, Keyword("")))))
        for each in definitions
        if each.is_function
    ]
    program = ir.Let(START, [*_bound(definitions), *calls], Const(START, None))
    return check_types(Outline(program), None, None)


def check_with(
    program: Node, uses: Mapping[Definition, Span], contract: "Contract | None", tools: Toolbox | None
) -> list[Diagnostic]:
    """`uses` has the exports that `program` names, each with the first place that it does."""
    reached = {used for export in uses for used in export.closure}
    outline, found = Outline(ir.let(_bound(reached), program)), []
    for each in check_types(outline, contract, _with_stand_ins(tools, reached)):
        if each.end_line != IN_PRELUDE:
            found.append(each)
        elif each.severity == "error":
            found.append(_at_first_use(each, uses))
    return found


def _bound(definitions: Iterable[Definition]) -> list[Binding]:
    """A function that comes later in its cycle is unknown to the checker."""
    bindings: list[Binding] = []
    for each in in_order(definitions):
        # Put in a vector, it is checked for any arguments. What then fails for some is the caller's fault.
        bindings += (each.var, each.node), (None, prim(START, "vector", Local(START, each.var)))
    return bindings


def _with_stand_ins(tools: Toolbox | None, definitions: set[Definition]) -> Toolbox | None:
    """A tool that the prelude needs and `tools` lacks is for attaching to report."""
    if tools is None:
        return None
    called = {tool_called(node) for each in definitions for node in ir.walk(each.node)}
    lacking = {canonical(name) for name in called if name and name != CALL} - set(map(canonical, tools.tools))
    return Toolbox(tools.tools | dict.fromkeys(lacking, ":any")) if lacking else tools


def _at_first_use(fault: Diagnostic, uses: Mapping[Definition, Span]) -> Diagnostic:
    """For a fault of the prelude's that only this program's tools or signature bring out."""
    suspects = [export for export in uses if any(_spans(used, fault) for used in export.closure)]
    export = min(suspects or uses, key=uses.__getitem__)
    message = (
        f"`{export.declared.ref}` cannot work here: at line {fault.line} of the prelude, {fault.message}"
    )
    return error(fault.code, message, uses[export], fault.hint, reason=fault._reason)


def _spans(definition: Definition, fault: Diagnostic) -> bool:
    return any(node.at[:2] == (fault.line, fault.column) for node in ir.walk(definition.node))
