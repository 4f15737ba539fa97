"""`ptcc explain`."""

import dis
import re
import sys
from io import StringIO
from typing import Annotated, Literal

from cyclopts import Parameter

from ptcc.builder.python_text import write_statements
from ptcc.cli.console import FAILED, OK, report_diagnostics
from ptcc.cli.files import chosen_source
from ptcc.cli.options import Expression, File, Optimize
from ptcc.diagnostics import CompileError
from ptcc.header import request_for
from ptcc.listing import list_forms, list_ir
from ptcc.pipeline import Compilation, check_size

Stage = Literal["forms", "ir", "optimized", "python", "bytecode"]


def explain(
    file: File = None,
    /,
    *,
    expr: Expression = None,
    stage: Annotated[Stage, Parameter(help="The stage whose output to show.")] = "python",
    optimize: Optimize = True,
) -> int:
    """Show what a stage of the compiler makes of a program."""
    source = chosen_source(file, expr)
    try:
        check_size(source.text)
        listing = _listing(Compilation(request_for(source.text, None, None, optimize=optimize)), stage)
    except CompileError as refused:
        report_diagnostics(refused.diagnostics, source.text, source.origin, sys.stderr)
        return FAILED
    if sys.stdout.isatty() and stage != "bytecode":
        from rich.console import Console
        from rich.syntax import Syntax

        colours = Syntax("", "python" if stage == "python" else "clojure", theme="ansi_dark")
        Console(soft_wrap=True).print(colours.highlight(listing), end="")
    else:
        print(listing)
    return OK


def _listing(compilation: Compilation, stage: Stage) -> str:
    match stage:
        case "forms":
            return list_forms(compilation.forms)
        case "ir":
            return list_ir(compilation.core)
        case "optimized":
            return list_ir(compilation.optimized)
        case "python":
            return "\n".join(write_statements(compilation.module.body).lines)
        case "bytecode":
            dis.dis(compilation.code, file=(written := StringIO()))
            return re.sub(r"(<code object \w+) at 0x\w+", r"\1", written.getvalue().rstrip())
