"""Finds faults in the IR before it runs."""

from ptc_runtime.errors import did_you_mean
from ptc_runtime.tools import Toolbox, canonical
from ptcc import ir
from ptcc.diagnostics import Diagnostic, error


def check_types(program: ir.Node, signature: object, tools: Toolbox | None) -> list[Diagnostic]:
    """`tools` is None if they are given only when the program runs."""
    found = []
    for node in ir.walk(program):
        constants = [arg.value for arg in node.children() if type(arg) is ir.Const]
        if ir.prim_name(node) == "#fault":
            found.append(error(constants[0], constants[1], node.at, constants[2]))
        elif ir.prim_name(node) == "#tool" and tools is not None:
            if canonical(name := constants[0]) not in map(canonical, tools.tools):
                found.append(
                    error(
                        "unknown_tool", f"there is no tool `{name}`", node.at, did_you_mean(name, tools.tools)
                    )
                )
    return found
