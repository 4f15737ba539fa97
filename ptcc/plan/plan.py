"""`Plan`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ptc_runtime.effects.tools import Tools
from ptcc.agent.drivers import block_on
from ptcc.plan.critic import Critique, critique
from ptcc.plan.drawing import mermaid
from ptcc.plan.execution import execute
from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanError, PlanIssue, errors_in
from ptcc.plan.options import RunOptions
from ptcc.plan.reading import Document, Draft, read
from ptcc.plan.results import PlanResult
from ptcc.plan.schema import PlanAgent, PlanTask
from ptcc.plan.validation import Means, issues_of


@dataclass(frozen=True)
class Plan:
    """Tasks, and the agents that do them. Make one with `parse`. Any number of runs can share it."""

    tasks: tuple[PlanTask, ...]
    agents: Mapping[str, PlanAgent]
    mission: str | None = None
    """What it is for. A plan that has one can be repaired."""
    warnings: tuple[PlanIssue, ...] = field(default=(), compare=False, repr=False)

    @staticmethod
    def parse(source: Document, tools: Tools | None = None) -> "Plan":
        """Raises `PlanError` with every fault. Without `tools`, their names are checked when it runs."""
        toolbox = None if tools is None else RunOptions.of({"tools": tools}).toolbox()
        return Plan._of(read(source), Means(toolbox))

    def run(self, mission: str | None = None, **options: Any) -> PlanResult:
        """A fault of a task, a tool or the model gives the status "error", never an exception."""
        return block_on(lambda driver: driver.wait(self.arun(mission, **options)))

    async def arun(self, mission: str | None = None, **options: Any) -> PlanResult:
        """`run` on the caller's event loop, where async tools and models are awaited."""
        return await execute(
            self, mission if mission is None else checked_mission(mission), RunOptions.of(options)
        )

    @staticmethod
    def resume(state: Any = None, *, mission: str | None = None, **options: Any) -> PlanResult:
        """Carries on from a result's `state` or from `checkpoint=`, either of which holds the plan."""
        return block_on(lambda driver: driver.wait(Plan.aresume(state, mission=mission, **options)))

    @staticmethod
    async def aresume(state: Any = None, *, mission: str | None = None, **options: Any) -> PlanResult:
        return await execute(
            None,
            mission if mission is None else checked_mission(mission),
            RunOptions.of(options | {"state": state}),
        )

    def critique(self) -> Critique:
        """What is unwise in its shape. No model is asked."""
        return critique(self._graph)

    def to_dict(self) -> dict[str, Any]:
        """Under the usual names, and without what is at its default."""
        return ({} if self.mission is None else {"mission": self.mission}) | {
            "agents": {name: _as_dict(agent) for name, agent in self.agents.items()},
            "tasks": list(map(_as_dict, self.tasks)),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False)

    def to_mermaid(self) -> str:
        return mermaid(self._graph, {})

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.tasks)

    @staticmethod
    def _of(draft: Draft, means: Means) -> "Plan":
        issues = [*draft.issues, *issues_of(draft.tasks, draft.agents, means)]
        if errors_in(issues):
            raise PlanError(issues)
        return Plan(tuple(draft.tasks), draft.agents, draft.mission, tuple(issues))


def checked_mission(mission: Any) -> str:
    if not isinstance(mission, str):
        raise TypeError(f"the mission must be a string, not {type(mission).__name__}")
    if not mission.strip():
        raise ValueError("the mission is empty")
    return mission


def _as_dict(part: PlanTask | PlanAgent) -> dict[str, Any]:
    fields = part.model_dump(exclude_defaults=True)
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()}
