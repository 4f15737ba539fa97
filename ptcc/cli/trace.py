"""`ptcc trace`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from ptcc.cli.console import as_usage_error, warn
from ptcc.cli.files import origin_of, read_text
from ptcc.cli.options import File
from ptcc.tracing import files, terminal


def trace(
    file: Annotated[File, Parameter(help="A trace that `ptcc.trace` wrote, or `-` for standard input.")],
    /,
    *,
    full: Annotated[
        bool, Parameter(show_default=False, help="Show prompts and replies too, and shorten nothing.")
    ] = False,
) -> None:
    """Print the runs in a trace file."""
    assert file is not None  # it has no default
    origin = origin_of(file)
    with as_usage_error(ValueError):
        roots, damaged = files.read(read_text(file).split("\n"), origin)
    for root in roots:
        terminal.write(terminal.outline(root, full=full), sys.stdout)
    if damaged:
        more = f" and {len(damaged) - 1} more" if damaged[1:] else ""
        warn(f"{origin}: skipped the damaged line {damaged[0]}{more}")
