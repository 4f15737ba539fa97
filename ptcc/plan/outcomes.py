"""What becomes of tasks, and what a run says while it goes."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ptc_runtime import Failure, Step
from ptc_runtime.effects.approvals import PendingCall
from ptc_runtime.run.step import MaybeNone


@dataclass(slots=True)
class TaskOutcome:
    status: Literal["ok", "failed", "skipped", "rejected", "waiting", "not_run"] = "not_run"
    value: Any = None
    """Of the last attempt, even one that failed its verification."""
    fail: Failure | MaybeNone = None
    steps: list[Step] = field(default_factory=list)
    """One for each attempt. None for a task that was over before this run began."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def attempts(self) -> int:
        return len(self.steps)


@dataclass(frozen=True, slots=True)
class PendingReview:
    """A review, or a task's call of a tool, that waits for a decision."""

    task_id: str
    prompt: str
    context: dict[str, Any]
    """`depends_on`, and their `upstream_results` by id."""
    call: PendingCall = field(default=PendingCall("", "human_review", {}, "approval"), compare=False)
    """As a store lists it."""

    id = property(lambda self: self.call.id)
    name = property(lambda self: self.call.name)
    args = property(lambda self: self.call.args)
    kind = property(lambda self: self.call.kind)


@dataclass(frozen=True, slots=True)
class PlanEvent:
    kind: str
    task_id: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
