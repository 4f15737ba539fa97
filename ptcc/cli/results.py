"""Writing a Step's value."""

import sys
from contextlib import suppress
from typing import Annotated, Literal

from cyclopts import Parameter

from ptc_runtime import Step
from ptc_runtime.errors import Stop
from ptc_runtime.values.printing import show
from ptcc.json_text import result_json

Format = Annotated[
    Literal["table", "json", "jsonl", "csv", "lisp"], Parameter(help="How the result is written.")
]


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
