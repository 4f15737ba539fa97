"""`Plan`, and what its run gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal, cast

from ptc_runtime import Failure
from ptc_runtime.run.step import MaybeNone
from ptcc.agent import AgentUsage
from ptcc.agent.drivers import block_on
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.drawing import mermaid
from ptcc.plan.execution import execute
from ptcc.plan.options import RunOptions
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.state import Replan, State


@dataclass(frozen=True)
class Plan(PlanDefinition):
    """Tasks, and the agents that do them. Make one with `parse`. Any number of runs can share it."""

    def run(self, mission: str | None = None, **options: Any) -> "PlanResult":
        """A fault of a task, a tool or the model gives the status "error", never an exception."""
        return block_on(lambda driver: driver.wait(self.arun(mission, **options)))

    async def arun(self, mission: str | None = None, **options: Any) -> "PlanResult":
        """`run` on the caller's event loop, where async tools and models are awaited."""
        return await run_plan(
            self, mission if mission is None else checked_mission(mission), RunOptions.of(options)
        )

    @staticmethod
    def resume(state: Any = None, *, mission: str | None = None, **options: Any) -> "PlanResult":
        """Carries on from a result's `state`, a `checkpoint=` or a `store=`, each of which holds the plan."""
        return block_on(lambda driver: driver.wait(Plan.aresume(state, mission=mission, **options)))

    @staticmethod
    async def aresume(state: Any = None, *, mission: str | None = None, **options: Any) -> "PlanResult":
        return await run_plan(
            None,
            mission if mission is None else checked_mission(mission),
            RunOptions.of(options | {"state": state}),
        )


@dataclass(frozen=True, slots=True)
class PlanResult:
    status: Literal["ok", "error", "waiting"]
    results: dict[str, Any]
    """Of the tasks that finished, by id."""
    fail: Failure | MaybeNone
    pending: list[PendingReview]
    tasks: dict[str, TaskOutcome] = field(repr=False)
    usage: AgentUsage = field(repr=False)
    trace_id: str = field(repr=False)
    _state: State | None = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def plan(self) -> Plan | None:
        """As it was last repaired. None if the planner gave none."""
        return cast(Plan, self._state.plan) if self._state else None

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


async def run_plan(
    plan: Plan | None, mission: str | None, options: RunOptions, *, may_plan: bool = False
) -> PlanResult:
    run, trace_id = await execute(Plan, plan, mission, options, may_plan=may_plan)
    return PlanResult(
        run.status, run.results, run.fail, run.pending, run.outcomes, run.usage, trace_id, run.state
    )


def checked_mission(mission: Any) -> str:
    if not isinstance(mission, str):
        raise TypeError(f"the mission must be a string, not {type(mission).__name__}")
    if not mission.strip():
        raise ValueError("the mission is empty")
    return mission
