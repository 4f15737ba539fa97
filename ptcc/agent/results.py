"""What an agent's run gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from ptc_runtime import Failure, Memory, Signature, Step, ToolCall, Usage
from ptc_runtime.run.step import MaybeNone, Value
from ptcc.compiler.diagnostics import Diagnostic
from ptcc.llm import Message
from ptcc.storage import with_added_fields

NANODOLLARS: Final = 10**9

Phase = Literal["normal", "must_return", "retry"]


@with_added_fields(nanodollars=0, unpriced_requests=1)
@dataclass(frozen=True, slots=True)
class AgentUsage(Usage):
    """Tokens and requests include those of child agents."""

    turns: int = 0
    llm_requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    fallback_used: bool = False
    """Whether the value is an earlier turn's result, because the run ended without `return`."""
    nanodollars: int = 0
    """The cost of the requests whose price is known. Whole numbers add up and subtract exactly."""
    unpriced_requests: int = 0

    @property
    def cost(self) -> float | None:
        """In US dollars. None if the price of any request is unknown."""
        return None if self.unpriced_requests else self.nanodollars / NANODOLLARS

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(slots=True)
class Turn:
    """One reply of the model, and what came of it."""

    number: int
    phase: Phase
    response: str = ""
    program: str | None = None
    value: Any = None
    fail: Failure | MaybeNone = None
    prints: list[str] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    memory: Memory = field(default_factory=Memory)
    feedback: str | None = None
    """What the model was told next. None for a turn that ended the run."""

    @property
    def ok(self) -> bool:
        return self.fail is None


class AgentStep(Step[Value]):
    """A Step whose prints and tool calls are those of all its turns."""

    def __init__(self, value: Any = None, fail: Failure | None = None) -> None:
        super().__init__(value, fail)
        self.name: str | None = None
        self.prompt = ""
        """The mission, with its template filled in."""
        self.signature: Signature | None = None
        self.field_descriptions: dict[str, str] = {}
        self.turns: list[Turn] = []
        self.messages: list[Message] | None = None
        self.child_steps: list[AgentStep] = []
        self.tool_cache: dict[Any, Any] = {}
        self.trace_id: str | None = None
        self._usage = AgentUsage()

    @property
    def usage(self) -> AgentUsage:
        return self._usage

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        return self.__dict__, super().__getstate__()[1]


class ChatStep(AgentStep):
    """Also unpacks as `result, messages, memory`, which raises `ProgramError` if it failed."""

    @property
    def result(self) -> Any:
        return self.value

    def __iter__(self) -> Iterator[Any]:
        return iter((self.unwrap(), self.messages, self.memory))
