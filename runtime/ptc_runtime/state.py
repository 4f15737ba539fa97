"""What belongs to one run. Compiled code holds none of it, and finds it here each time.

That is why one program can run on many threads, and why a function from an earlier run uses the
tools, inputs and limits of the run that calls it.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.meter import Meter
from ptc_runtime.step import LoggedCall

if TYPE_CHECKING:
    from ptc_runtime.tools import Toolbox


class Definitions(dict[str, Any]):
    __slots__ = ()

    def __missing__(self, name: str) -> Any:
        raise Fault("unbound_var", f"`{name}` has no value yet", hint=did_you_mean(name, self), blame=False)


@dataclass(slots=True)
class Output:
    lines: list[str] = field(default_factory=list)
    size: int = 0
    """Bytes so far."""


@dataclass(slots=True)
class Run:
    meter: Meter
    inputs: Mapping[str, Any]
    tools: "Toolbox"
    definitions: Definitions
    history: Sequence[Any]
    """The results of earlier turns, latest first."""
    journal: dict[str, Any]
    summaries: dict[str, str] = field(default_factory=dict)
    output: Output = field(default_factory=Output)
    calls: list[LoggedCall] = field(default_factory=list)


RUN: Final = ContextVar[Run]("ptc_run")
current_run: Final = RUN.get
