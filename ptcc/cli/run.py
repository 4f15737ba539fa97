"""`ptcc run`."""

import sys
from contextlib import redirect_stdout

from ptc_runtime import Step
from ptc_runtime.errors import Fault
from ptc_runtime.report import failure
from ptcc import api
from ptcc.cli.console import FAILED, OK, report_failure
from ptcc.cli.data import as_json
from ptcc.cli.files import chosen_source, require_one_reader
from ptcc.cli.options import Expression, File, InputOptions, LimitOptions, Optimize, Tools, load_tools


def run(
    file: File = None,
    /,
    *,
    expr: Expression = None,
    tools: Tools = None,
    optimize: Optimize = True,
    inputs: InputOptions = InputOptions(),  # noqa: B008 (frozen)
    limits: LimitOptions = LimitOptions(),  # noqa: B008
) -> int:
    """Run a program, and write its result as JSON."""
    budgets = limits.limits()
    require_one_reader([file, *inputs.paths])
    source = chosen_source(file, expr)
    context, toolbox = inputs.read(), load_tools(tools)
    with redirect_stdout(sys.stderr):  # what a tool prints is no part of the result
        step = api.run(source.text, context, toolbox, limits=budgets, optimize=optimize)
    for line in step.prints:
        print(line, file=sys.stderr)
    return _conclude(step, source.origin)


def _conclude(step: Step, origin: str) -> int:
    if (fail := step.fail) is None:
        try:
            print(as_json(step.value, indented=sys.stdout.isatty()))
            return OK
        except Fault as unwritable:
            fail = failure(unwritable)
    report_failure(fail, origin)
    return FAILED
