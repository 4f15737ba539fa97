"""`--trace FILE`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ptcc.cli.console import as_usage_error
from ptcc.cli.files import writing
from ptcc.tracing import trace

TraceFile = Annotated[Path | None, Parameter(name="--trace", help="Add the run to this trace.")]


def record_to(path: Path | None, stack: ExitStack) -> None:
    """Until `stack` closes."""
    if path is None:
        return
    with as_usage_error(ValueError), writing(path):
        stack.enter_context(trace(path))
