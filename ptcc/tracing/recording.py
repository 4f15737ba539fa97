"""`ptcc.trace`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ptcc.tracing.files import TraceFile
from ptcc.tracing.spans import listening
from ptcc.tracing.terminal import Printer


@contextmanager
def trace(path: str | os.PathLike[str] | None = None, *, full: bool = False) -> Iterator[None]:
    """Records the agents and plans that start inside the block.

    With a `path` they are appended to that file, which `ptcc trace` prints. Without one, each is printed on
    stderr when it ends, and `full` adds the prompts and replies, which a file always has.
    """
    if path is None:
        with listening(Printer(sys.stderr, full=full)):
            yield
    else:
        with closing(TraceFile(path)) as file, listening(file):
            yield
