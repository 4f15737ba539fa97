"""What a plan's run gives back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ptc_runtime import Failure
from ptcc.agent import AgentUsage
from ptcc.plan.drawing import mermaid
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.state import Replan, State

if TYPE_CHECKING:
    from ptcc.plan.plan import Plan


@dataclass(frozen=True, slots=True)
class PlanResult:
    status: Literal["ok", "error", "waiting"]
    results: dict[str, Any]
    """Of the tasks that finished, by id."""
    fail: Failure | None
    pending: list[PendingReview]
    tasks: dict[str, TaskOutcome] = field(repr=False)
    usage: AgentUsage = field(repr=False)
    trace_id: str = field(repr=False)
    _state: State | None = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def plan(self) -> "Plan | None":
        """As it was last repaired. None if the planner gave none."""
        return self._state.plan if self._state else None

    @property
    def replan_history(self) -> list[Replan]:
        return list(self._state.history) if self._state else []

    @property
    def replan_count(self) -> int:
        return len(self.replan_history)

    @property
    def skipped(self) -> dict[str, Failure]:
        """Why each skipped task was."""
        return {
            task_id: each.fail
            for task_id, each in self.tasks.items()
            if each.status == "skipped" and each.fail
        }

    @property
    def state(self) -> dict[str, Any] | None:
        """Plain JSON data for `Plan.resume`. None if there is no plan."""
        return self._state.as_document() if self._state else None

    def to_mermaid(self) -> str:
        """The plan's graph, with what became of each task."""
        return mermaid(self._state.plan._graph, self.tasks) if self._state else "flowchart TD"
