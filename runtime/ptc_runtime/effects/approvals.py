"""What passes between a run that waits and the person who decides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias

from ptc_runtime.errors import Stop

WAITING: Final = "waiting"
REJECTED: Final = "rejected"


class Pause(Exception):
    """Raised by a tool that has done nothing yet, to wait for approval.

    Once approved, the tool is called again, and `current_call().approved` is true.
    """


@dataclass(frozen=True, slots=True)
class Reject:
    """A decision against a call. `False` is one with no reason."""

    reason: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    """A decision that the call gave `value`. The tool is not called."""

    value: Any


Decision: TypeAlias = bool | Reject | Answer


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A call that waits for a decision. The id holds for this call, these arguments and this one question."""

    id: str
    name: str
    args: dict[str, Any]
    kind: Literal["approval", "in_doubt"]
    """`in_doubt`: the call began, and nothing says how it ended."""
    reason: str = ""
    """What the tool gave to `Pause`."""


@dataclass(frozen=True, slots=True)
class CallEvent:
    """A call that starts or ends. Calls that are replayed from the log give none."""

    type: Literal["start", "end"]
    key: str
    """As `current_call().key`."""
    name: str
    args: dict[str, Any]
    result: Any = None
    error: BaseException | None = None
    duration: float = 0.0


OnEvent: TypeAlias = Callable[[CallEvent], object]


def checked_decisions(decisions: Any) -> dict[str, Decision]:
    if not isinstance(decisions, Mapping):
        raise TypeError(f"decisions must be a mapping from ids to decisions, not {type(decisions).__name__}")
    for identifier, decision in decisions.items():
        if not isinstance(identifier, str):
            raise TypeError(f"a decision's key must be a pending call's id, not {type(identifier).__name__}")
        if not isinstance(decision, bool | Reject | Answer):
            wanted = "True, False, ptcc.Reject(reason) or ptcc.Answer(value)"
            raise TypeError(f"a decision must be {wanted}, not {decision!r:.80}")
    return dict(decisions)


def suspends(error: BaseException) -> bool:
    """Whether it ends one branch and lets the others go on."""
    return type(error) is Stop and error.reason in (WAITING, REJECTED)
