"""What a run hands down to the agents that its tools start."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Final

from ptc_runtime.budget.meter import METER, UNMETERED
from ptcc.agent.budget import Budget, Budgets
from ptcc.agent.options import BudgetOptions, ModelOptions
from ptcc.agent.results import AgentStep


@dataclass(slots=True)
class AgentScope:
    depth: int
    max_depth: int
    budget: Budget
    """The run's own, which also counts what its children spend."""
    budgets: Budgets
    llm: Any
    registry: Any
    retry: Any
    concurrent: bool
    parent: "AgentScope | None"
    children: list[AgentStep] = field(default_factory=list)


_CURRENT: Final = ContextVar[AgentScope | None]("ptcc_agent", default=None)
current_scope: Final = _CURRENT.get


@contextmanager
def enter_scope(
    model: ModelOptions, limits: BudgetOptions, turns: int, *, concurrent: bool
) -> Iterator[AgentScope]:
    parent, own = _CURRENT.get(), limits.start(turns)
    shared = [limits.budget] if isinstance(limits.budget, Budget) else []
    scope = AgentScope(
        depth=parent.depth + 1 if parent else 0,
        max_depth=min(limits.max_depth, parent.max_depth) if parent else limits.max_depth,
        budget=own,
        budgets=Budgets([own, *shared, *(parent.budgets.all if parent else ())]),
        llm=parent.llm if parent and model.llm is None else model.llm,
        registry={**(parent.registry if parent else {}), **(model.llm_registry or {})},
        retry=parent.retry if parent and model.llm_retry is None else model.llm_retry,
        concurrent=concurrent,
        parent=parent,
    )
    # A tool that starts an agent is not on its program's clock.
    token, metering = _CURRENT.set(scope), METER.set(UNMETERED)
    try:
        yield scope
    finally:
        METER.reset(metering)
        _CURRENT.reset(token)
