"""Finds faults in the IR before it runs."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ptcc.compiler.diagnostics import Diagnostic
from ptcc.compiler.outline import Outline
from ptcc.compiler.typecheck import rules  # noqa: F401
from ptcc.compiler.typecheck.checker import Checker
from ptcc.compiler.typecheck.dataflow import follow_data

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Toolbox
    from ptc_runtime.signatures.contract import Contract

__all__ = ["check_types", "follow_data"]


def check_types(outline: Outline, contract: "Contract | None", tools: "Toolbox | None") -> list[Diagnostic]:
    """`tools` is None if they are given only when the program runs."""
    checker = Checker(outline, contract, tools)
    checker.run()
    is_invalidated = checker.definitions.is_invalidated
    likely = checker.report()
    if not is_invalidated:
        return likely
    # What rests on the types of definitions is still worth a warning.
    wary = Checker(outline, contract, tools, trusting=False)
    wary.run()
    proven = wary.report()
    reported = {(found.code, found.line, found.column) for found in proven}
    return proven + [
        replace(found, severity="warning")
        for found in likely
        if (found.code, found.line, found.column) not in reported
    ]
