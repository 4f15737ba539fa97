"""`--trace FILE`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ptcc.cli.console import UsageError
from ptcc.cli.files import writing
from ptcc.tracing import trace

TraceFile = Annotated[Path | None, Parameter(name="--trace", help="Add the run to this trace.")]


def record_to(path: Path | None, stack: ExitStack) -> None:
    """Until `stack` closes."""
    if path is None:
        return
    try:
        with writing(path):
            stack.enter_context(trace(path))
    except ValueError as error:
        raise UsageError(str(error)) from None
