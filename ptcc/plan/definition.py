"""A plan as data. The modules that run one see only this, and `Plan` adds the methods that call them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ptc_runtime.effects.tools import Tools
from ptc_runtime.locks import cached_property
from ptcc.plan.critic import Critique, critique
from ptcc.plan.drawing import mermaid
from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanError, PlanIssue, errors_in
from ptcc.plan.options import RunOptions
from ptcc.plan.reading import Document, Draft, read
from ptcc.plan.schema import PlanAgent, PlanTask
from ptcc.plan.validation import Resources, issues_of


@dataclass(frozen=True)
class PlanDefinition:
    tasks: tuple[PlanTask, ...]
    agents: Mapping[str, PlanAgent]
    mission: str | None = None
    """What it is for. A plan that has one can be repaired."""
    warnings: tuple[PlanIssue, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def parse(cls, source: Document, tools: Tools | None = None) -> Self:
        """Raises `PlanError` with every fault. Without `tools`, their names are checked when it runs."""
        toolbox = None if tools is None else RunOptions.of({"tools": tools}).toolbox()
        return cls._of(read(source), Resources(toolbox))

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

    @classmethod
    def _of(cls, draft: Draft, resources: Resources) -> Self:
        issues = [*draft.issues, *issues_of(draft.tasks, draft.agents, resources)]
        if errors_in(issues):
            raise PlanError(issues)
        return cls(tuple(draft.tasks), draft.agents, draft.mission, tuple(issues))


def _as_dict(part: PlanTask | PlanAgent) -> dict[str, Any]:
    fields = part.model_dump(exclude_defaults=True)
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()}
