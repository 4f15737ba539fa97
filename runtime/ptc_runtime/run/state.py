"""What belongs to one run. Compiled code holds none of it, and finds it here each time.

That is why one program can run on many threads, and why a function from an earlier run uses the
tools, inputs and limits of the run that calls it.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final, cast

from ptc_runtime.concurrency.scheduler import BRANCH
from ptc_runtime.effects.hooks import Caller
from ptc_runtime.effects.tasks import Journal
from ptc_runtime.errors import Fault, Warnings, did_you_mean
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.library import Library


class Definitions(dict[str, Any]):
    __slots__ = ()

    def __missing__(self, name: str) -> Any:
        raise Fault("unbound_var", f"`{name}` has no value yet", hint=did_you_mean(name, self), blame=False)


@dataclass(slots=True)
class Run(Caller):
    """A parallel branch has a copy, with definitions, prints and calls of its own."""

    inputs: Mapping[str, Any]
    definitions: Definitions
    history: Sequence[Any]
    """The results of earlier turns, latest first."""
    journal: Journal
    summaries: dict[str, str]
    prints: list[str]
    drawn: Warnings
    """What `warn` has been told."""
    library: Library | None
    budget: Mapping[str, Any] | None
    """What the agent that runs this program has left."""
    warnings: Sequence[Diagnostic] = ()
    """Those that a worker process reported."""
    returned: bool = False
    """Whether the program ended with `return`, and not by running out of forms."""


RUN: Final = cast(ContextVar[Run], BRANCH)
current_run: Final = RUN.get
