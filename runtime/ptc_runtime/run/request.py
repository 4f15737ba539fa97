"""What a run is asked to do. `execute` takes nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeAlias

from ptc_runtime.budget.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.effects.gateway import call_tool
from ptc_runtime.effects.hooks import Hook
from ptc_runtime.effects.replay import Replay
from ptc_runtime.effects.tools import NO_TOOLS, Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptc_runtime.run.library import Library
from ptc_runtime.run.memory import NO_MEMORY, Memory
from ptc_runtime.run.resuming import EffectOptions, check_options
from ptc_runtime.run.step import Failure, Step, Value
from ptc_runtime.run.unit import Unit
from ptc_runtime.signatures.types import ANY, Type
from ptc_runtime.values.adopt import adopt

if TYPE_CHECKING:
    from ptc_runtime.signatures.contract import Contract

SignatureOf: TypeAlias = type[Value] | object
"""Text, a `Signature`, or the Python type of the result. Only a class tells a type checker anything."""

_HISTORY: Final = 3


@dataclass(frozen=True, slots=True)
class Executable:
    """A compiled program, with what holds for all its runs."""

    unit: Unit
    contract: "Contract | None" = None
    library: Library | None = None
    float_precision: int | None = None
    result_shape: Type = ANY
    """Says which decimals stay exact, for a caller that holds the result to a contract itself."""
    only_export: str | None = None
    """If it uses one export of `library`, what the others require does not count."""


def one_call(name: str, arguments: dict[Any, Any]) -> Executable:
    """Calls one tool, as a program would. It can run only inline."""
    return Executable(Unit(partial(call_tool, name, arguments), "", False, None))


class Compilable(Protocol):
    def compile(self, request: "RunRequest") -> "RunRequest | Failure":
        """The request with an `Executable` in its place, or why the program is refused."""


@dataclass(frozen=True, slots=True)
class SessionState:
    """What one turn of a session or an agent leaves for the next."""

    memory: Memory = field(default_factory=lambda: NO_MEMORY)
    journal: Mapping[str, Any] = field(default_factory=dict)
    summaries: Mapping[str, str] = field(default_factory=dict)
    history: Sequence[Any] = ()
    """The latest results, as Lisp values, latest first."""

    @classmethod
    def of(cls, memory: Any = None, journal: Any = None) -> "SessionState":
        for what, given in (("memory", memory), ("journal", journal)):
            if not (given is None or (isinstance(given, Mapping) and all(isinstance(k, str) for k in given))):
                raise TypeError(f"{what} must be a mapping with strings as keys")
        return cls(Memory(memory), journal or {})

    def with_tasks_of(self, step: Step) -> "SessionState":
        """A task that finished has had its effects, even if the run failed afterwards."""
        return replace(self, journal=step.journal, summaries={**self.summaries, **step.summaries})

    def with_result(self, memory: Memory, result: Any) -> "SessionState":
        return replace(self, memory=memory, history=(result, *self.history[: _HISTORY - 1]))


NEW_SESSION: Final = SessionState()


@dataclass(slots=True)
class RunRequest:
    program: Executable | Compilable
    inputs: Mapping[str, Any]
    tools: Toolbox = NO_TOOLS
    limits: Limits = DEFAULT_LIMITS
    session: SessionState = NEW_SESSION
    hooks: tuple[Hook, ...] = ()
    """Around each tool call, outermost first."""
    tool_cache: dict[Any, Any] | None = None
    """Where to keep the results of cached tools, if they are to outlast the run."""
    budget: Mapping[str, Any] | None = None
    """What the agent that runs this program has left."""
    effects: EffectOptions | None = None
    replay: Replay | None = None
    """Its part of a log that is open already, such as an agent's."""
    span_name: str | None = "run"
    """None if it is to have no span of its own, as an agent's turn has one already."""
    spent: float = 0.0
    """Seconds of its limits that compiling has taken."""

    @classmethod
    def of(
        cls,
        program: Executable | Compilable,
        context: Any = None,
        tools: Tools | Toolbox | None = None,
        limits: Limits | None = None,
        runtime: Runtime | None = None,
        session: SessionState = NEW_SESSION,
        effects: EffectOptions | None = None,
    ) -> "RunRequest":
        """From a caller's arguments. Raises for one that is misused."""
        toolbox = Toolbox.of(tools) if runtime is None else with_upstreams(tools, runtime)
        if effects:
            check_options(effects)
        return cls(program, as_inputs(context), toolbox, as_limits(limits), session, effects=effects or None)


def as_inputs(context: Any, name: str = "context") -> Mapping[str, Any]:
    if context is None:
        return {}
    if type(inputs := context) is dict or type(inputs := adopt(context)) is dict:
        return inputs
    wanted = "a mapping from names to values, a dataclass or a pydantic model"
    raise TypeError(f"{name} must be {wanted}, not {type(context).__name__}")


def as_limits(limits: Limits | None) -> Limits:
    if limits is None:
        return DEFAULT_LIMITS
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a ptcc.Limits, not {type(limits).__name__}")
    return limits
