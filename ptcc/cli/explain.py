"""`ptcc explain`."""

import dis
import re
import sys
from io import StringIO
from typing import Annotated, Literal

from cyclopts import Parameter

from ptcc.api import as_prelude, static_request
from ptcc.builder.python_text import module_listing
from ptcc.cli.console import FAILED, OK, report_diagnostics
from ptcc.cli.files import chosen_source
from ptcc.cli.options import Expression, File, Optimize
from ptcc.cli.preludes import PreludeFiles, is_prelude, load_prelude
from ptcc.compiler.diagnostics import CompileError
from ptcc.compiler.listing import list_forms, list_ir
from ptcc.compiler.pipeline import Compilation, check_size

Stage = Literal["forms", "ir", "optimized", "python", "bytecode"]


def explain(
    file: File = None,
    /,
    *,
    expr: Expression = None,
    stage: Annotated[Stage, Parameter(help="The stage whose output to show.")] = "python",
    prelude: PreludeFiles = None,
    optimize: Optimize = True,
) -> int:
    """Show what a stage of the compiler makes of a program."""
    source, attached = chosen_source(file, expr), load_prelude(prelude)
    try:
        check_size(source.text)
        compilation = Compilation(static_request(source.text, None, None, attached, None, optimize))
        if is_prelude(source.text):
            (compilation,) = as_prelude(source.text)._compilations(optimize)
        listing = _listing(compilation, stage)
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
            return module_listing(compilation.module)
        case "bytecode":
            dis.dis(compilation.code, file=(written := StringIO()))
            return re.sub(r"(<code object \w+) at 0x\w+", r"\1", written.getvalue().rstrip())
