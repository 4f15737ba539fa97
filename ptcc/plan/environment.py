"""What all the parts of one run share."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Final

from ptc_runtime import Failure
from ptc_runtime.effects.tools import Toolbox
from ptcc.agent import SubAgent
from ptcc.agent.budget import Budgets
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.options import RunOptions
from ptcc.plan.outcomes import PlanEvent
from ptcc.plan.validation import Resources
from ptcc.tracing.secrets import redact

_OF_A_BUDGET: Final = frozenset(
    {"budget_callback_exceeded", "turn_budget_exhausted", "mission_timeout", "cost_unknown"}
)


@dataclass(frozen=True, slots=True)
class Environment:
    options: RunOptions
    tools: Toolbox
    budgets: Budgets
    plan_type: type[PlanDefinition]

    def agent(self, prompt: str, **options: Any) -> SubAgent:
        return SubAgent(prompt, **self.options.for_agents | options)

    def resources(self, finished: Collection[str] = ()) -> Resources:
        return Resources(
            self.tools, [name for name in self.options.context if isinstance(name, str)], finished
        )

    def is_budget_exhausted(self, fail: Failure) -> bool:
        """Whether it is the plan's budget that ran out, which no retry, skip or repair can help."""
        return fail.reason in _OF_A_BUDGET and any(budget.exhausted for budget in self.budgets.all)

    def emit(self, kind: str, task_id: str | None = None, /, **details: Any) -> None:
        if self.options.on_event is None:
            return
        try:
            self.options.on_event(PlanEvent(kind, task_id, details))
        except Exception as error:  # a broken display must not lose the work
            logging.getLogger("ptcc").warning("on_event raised %s", redact(repr(error)))
