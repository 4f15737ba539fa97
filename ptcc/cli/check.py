"""`ptcc check`."""

import sys
from functools import cache
from typing import Annotated, Final

from cyclopts import Parameter

from ptcc import api
from ptcc.cli.console import FAILED, OK, passes, report_diagnostics
from ptcc.cli.files import Source, chosen_source, read_source, require_one_reader
from ptcc.cli.options import PATH, Expression, InputOptions, Strict, Tools, load_tools
from ptcc.cli.preludes import PreludeFiles, check_prelude, is_prelude, load_prelude
from ptcc.cli.upstreams import UpstreamsFile, open_upstreams
from ptcc.compiler.diagnostics import Diagnostic
from ptcc.json_text import result_json

_FIELDS: Final = ("severity", "code", "message", "hint", "line", "column", "end_line", "end_column")


def check(
    files: Annotated[list[str] | None, PATH, Parameter(name="FILE...", help="PTC-Lisp files.")] = None,
    /,
    *,
    expr: Expression = None,
    tools: Tools = None,
    prelude: PreludeFiles = None,
    upstreams: UpstreamsFile = None,
    strict: Strict = False,
    json: Annotated[bool, Parameter(show_default=False, help="Write one JSON array, for editors.")] = False,
    inputs: InputOptions = InputOptions(),  # noqa: B008 (frozen)
) -> int:
    """Report errors and warnings, and run nothing."""
    require_one_reader([*(files := files or []), *inputs.paths])
    sources = [read_source(path) for path in files]
    if expr is not None or not files:
        sources.append(chosen_source(None, expr))
    toolbox, attached = load_tools(tools), load_prelude(prelude)

    read_inputs = cache(inputs.read)  # a signature decides the types of columns

    def diagnose(source: Source) -> list[Diagnostic]:
        if is_prelude(source.text):
            return check_prelude(source.text, toolbox, runtime)
        context = read_inputs(source.signature) if any(inputs.paths) else None
        return api.check(source.text, None, toolbox, attached, runtime=runtime, context=context)

    with open_upstreams(upstreams, toolbox) as runtime:
        checked = [(source, diagnose(source)) for source in sources]
    if json:
        records = [
            {"file": source.origin} | {name: getattr(found, name) for name in _FIELDS}
            for source, diagnostics in checked
            for found in diagnostics
        ]
        print(result_json(records, pretty=sys.stdout.isatty()))
    else:
        for source, diagnostics in checked:
            report_diagnostics(diagnostics, source.text, source.origin, sys.stdout)
    return OK if all(passes(diagnostics, strict=strict) for _, diagnostics in checked) else FAILED
