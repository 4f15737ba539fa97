"""`ptcc run`."""

import sys
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from ptc_runtime import Step
from ptc_runtime.errors import Fault, Stop
from ptc_runtime.run.execute import execute
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import RunRequest
from ptc_runtime.values.printing import show
from ptcc.api import SourceProgram
from ptcc.cli.console import FAILED, OK, UsageError, as_usage_error, report_failure, report_warnings
from ptcc.cli.files import Source, chosen_source, require_one_reader
from ptcc.cli.options import (
    Expression,
    File,
    InputOptions,
    LimitOptions,
    Optimize,
    Tools,
    WorkspaceOptions,
    load_tools,
)
from ptcc.cli.preludes import PreludeFiles, load_prelude
from ptcc.cli.resuming import StoreOptions
from ptcc.cli.upstreams import UpstreamsFile, open_upstreams
from ptcc.extras import MissingExtra
from ptcc.json_text import result_json

if TYPE_CHECKING:
    pass

Format = Annotated[
    Literal["table", "json", "jsonl", "csv", "lisp"], Parameter(help="How the result is written.")
]


def run(
    file: File = None,
    /,
    *,
    expr: Expression = None,
    format: Format = "json",
    tools: Tools = None,
    prelude: PreludeFiles = None,
    upstreams: UpstreamsFile = None,
    optimize: Optimize = True,
    inputs: InputOptions = InputOptions(),  # noqa: B008 (frozen)
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008
    resuming: StoreOptions = StoreOptions(),  # noqa: B008
    limits: LimitOptions = LimitOptions(),  # noqa: B008
) -> int:
    """Run a program, and write its result."""
    budgets = limits.limits()
    require_one_reader([file, *inputs.paths])
    source = chosen_source(file, expr)
    context, toolbox = inputs.read(source.signature), load_tools(tools)
    folder, library = workspace.open(toolbox), load_prelude(prelude)
    with redirect_stdout(sys.stderr):  # what a tool prints is no part of the result
        if folder is not None and _is_javascript(source):
            if upstreams is not None:
                raise UsageError("--upstreams is for PTC-Lisp programs, and this one is JavaScript")
            with resuming.open() as effects, as_usage_error(MissingExtra):
                step: Step = folder.program(
                    source.text, inputs=context, limits=budgets, language="javascript", **effects
                )
        else:
            toolbox = toolbox if folder is None else folder.tools
            with open_upstreams(upstreams, toolbox) as runtime, resuming.open() as effects:
                program = SourceProgram(source.text, None, library, optimize, keeps_result=format == "lisp")
                step = execute(RunRequest.of(program, context, toolbox, budgets, runtime, effects=effects))
    for line in step.prints:
        print(line, file=sys.stderr)
    report_warnings(step, source.text, source.origin)
    if step.status == "waiting":
        return resuming.report_waiting(step)
    if step.fail is not None and not context and step.fail.message.startswith("the inputs do not fit"):
        step.fail = replace(
            step.fail, message=f"{step.fail.message}\n  hint: give inputs with --data NAME=FILE"
        )
    return write_outcome(step, source.origin, format)


def _is_javascript(source: Source) -> bool:
    from ptcc.workspace.options import language_of

    return language_of(None, source.origin, source.text) == "javascript"


def write_outcome(step: Step, origin: str | None, format: Format = "json") -> int:
    if (fail := step.fail) is None:
        try:
            write_result(step, format)
            return OK
        except Fault as unwritable:
            fail = failure(unwritable)
    report_failure(fail, origin)
    return FAILED


def write_result(step: Step, format: Format) -> None:
    """Raises `Fault`, with nothing written, if writing would lose an entry of a map."""
    if format == "json":
        lines = [result_json(step.value, pretty=sys.stdout.isatty())]
    elif format == "lisp":
        lines = [_as_lisp(step)]
    else:
        from ptcc.cli.data.writing import csv_lines, json_lines, table_lines

        lines = list({"jsonl": json_lines, "csv": csv_lines, "table": table_lines}[format](step.value))
    for line in lines:
        print(line)


def _as_lisp(step: Step) -> str:
    """The program's own value has keywords and sets, but a lazy part cannot be read after the run."""
    with suppress(Stop, LookupError):
        if step._result is not None:
            return show(step._result)
    return show(step.value)
