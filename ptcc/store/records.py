"""What a store says of a run, and how ids, pending calls and decisions are written down."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ptc_runtime.effects.approvals import Answer, Decision, PendingCall, Reject, checked_decisions
from ptc_runtime.effects.codec import by_name, from_stored, to_stored
from ptc_runtime.effects.log import digest

RunStatus = Literal["running", "waiting", "decided", "interrupted", "ok", "error"]


@dataclass(frozen=True, slots=True)
class StoredRun:
    id: str
    status: RunStatus
    """A run that is `decided` or `interrupted` needs only to be run again."""
    pending: list[PendingCall]
    """The calls that have no decision yet."""
    updated: datetime


def escaped(text: str) -> str:
    """As ASCII, since a database's text holds no NUL and no lone surrogate."""
    return text.encode("unicode_escape").decode()


def unescaped(text: str) -> str:
    return text.encode().decode("unicode_escape")


def run_key(run_id: str) -> str:
    if not isinstance(run_id, str):
        raise TypeError(f"a run's id must be a string, not {type(run_id).__name__}")
    return digest(escaped(run_id))


def call_to_json(call: PendingCall) -> dict[str, Any]:
    args = to_stored(call.args, by_name)
    return {"id": call.id, "name": call.name, "args": args, "kind": call.kind, "reason": call.reason}


def call_from_json(data: dict[str, Any]) -> PendingCall:
    return PendingCall(data["id"], data["name"], from_stored(data["args"]), data["kind"], data["reason"])


def decision_to_json(call_id: str, decision: Decision) -> Any:
    """Raises `TypeError` or `ValueError` for what is no decision, or cannot be kept."""
    if not isinstance(call_id, str):
        raise TypeError(f"give a pending call's id, not a {type(call_id).__name__}")
    match checked_decisions({call_id: decision})[call_id]:
        case Answer(value):
            try:
                return {"answer": to_stored(value)}
            except ValueError as error:
                raise ValueError(f"the answer cannot be kept: {error}") from None
        case Reject(str(reason)):
            return {"reject": reason} if reason else False
        case Reject(other):
            raise TypeError(f"the reason for a rejection must be a string, not {type(other).__name__}")
        case approved:
            return approved


def decision_from_json(data: Any) -> Decision:
    match data:
        case bool():
            return data
        case {"answer": value} if len(data) == 1:
            return Answer(from_stored(value))
        case {"reject": str(reason)} if len(data) == 1:
            return Reject(reason)
    wanted = 'true, false, {"reject": reason} or {"answer": value}'
    raise ValueError(f"a decision must be {wanted}, not {data!r:.80}")
