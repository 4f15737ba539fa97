"""What goes to a model, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from typing import Any, Literal

from ptcc.storage import with_added_fields

Message = dict[str, Any]
"""`role` and `content`. An assistant's may have `tool_calls`, which messages of the role "tool" answer."""

StopReason = Literal["stop", "tool_calls", "length", "refused"]


@dataclass(frozen=True, slots=True)
class LLMRequest:
    system: str = ""
    messages: list[Message] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    """For native calls: each has a `name`, a `description` and `parameters`, a JSON Schema."""
    schema: dict[str, Any] | None = None
    """The JSON Schema of the reply, when that is to be JSON."""
    turn: int = 1
    output: Literal["ptc_lisp", "text"] = "text"
    tool_names: list[str] = field(default_factory=list)
    """What a program in the reply may call."""
    tool_choice: Literal["auto", "none", "required"] = "auto"
    grammar: str | None = None
    """The whole reply in GBNF, when that is to be a program in a code block."""


@dataclass(frozen=True, slots=True)
class LLMToolCall:
    """A model's request to call one of `LLMRequest.tools`."""

    name: str
    args: dict[str, Any] = field(default_factory=dict)
    id: str = ""
    """Made up for a model that gives none."""
    error: str | None = None
    """Why the arguments could not be read, in which case `args` is empty."""
    provider_data: dict[str, Any] | None = None
    """What the provider wants back with this call, such as the signature of its reasoning."""

    def answer(self, content: str) -> Message:
        """The message that gives the model this call's result."""
        return {"role": "tool", "content": content, "tool_call_id": self.id, "name": self.name}


@with_added_fields(cost=None)
@dataclass(frozen=True, slots=True)
class LLMResponse:
    content: str = ""
    tool_calls: Sequence[LLMToolCall] = ()
    input_tokens: int = 0
    """Those read from the provider's cache included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    stop_reason: StopReason = "stop"
    cost: float | None = None
    """In US dollars, if it is known."""

    def __post_init__(self) -> None:
        # Providers' SDKs give None for the content beside a tool call, and for the calls beside content.
        calls = [LLMToolCall(**call) if isinstance(call, dict) else call for call in self.tool_calls or ()]
        object.__setattr__(self, "tool_calls", tuple(calls))
        object.__setattr__(self, "content", "" if self.content is None else self.content)
        if not isinstance(self.content, str):
            raise TypeError(f"content must be a string, not {type(self.content).__name__}")
        if not all(isinstance(call, LLMToolCall) and isinstance(call.args, dict) for call in calls):
            raise TypeError("tool_calls must hold ptcc.LLMToolCall objects, whose args are a dict")
        for name in ("input_tokens", "output_tokens", "cached_tokens"):
            if not isinstance(count := getattr(self, name), int) or count < 0:
                raise ValueError(f"{name} must be a whole number, not {count!r}")
        if self.cost is not None:
            if not (isinstance(self.cost, int | float | Decimal) and 0 <= float(self.cost) < inf):
                raise ValueError(f"cost must be a number of dollars, or None, not {self.cost!r}")
            object.__setattr__(self, "cost", float(self.cost))

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def as_message(self) -> Message:
        """This reply as plain data, for the history of the next request."""
        message: Message = {"role": "assistant", "content": self.content}
        if self.tool_calls:
            message["tool_calls"] = [
                {"id": call.id, "name": call.name, "args": call.args}
                | ({"provider_data": call.provider_data} if call.provider_data else {})
                for call in self.tool_calls
            ]
        return message
