"""What a run hands down to the agents that its tools start."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Final

from ptc_runtime.budget.meter import METER, UNMETERED
from ptcc.agent.budget import Budget, Budgets
from ptcc.agent.options import Options
from ptcc.agent.results import AgentStep


@dataclass(slots=True)
class Lineage:
    depth: int
    max_depth: int
    budget: Budget
    """The run's own, which also counts what its children spend."""
    budgets: Budgets
    llm: Any
    registry: Any
    retry: Any
    concurrent: bool
    parent: "Lineage | None"
    children: list[AgentStep] = field(default_factory=list)


_CURRENT: Final = ContextVar[Lineage | None]("ptcc_agent", default=None)


def current_lineage() -> Lineage | None:
    return _CURRENT.get()


@contextmanager
def descend(options: Options, *, concurrent: bool) -> Iterator[Lineage]:
    parent, own = _CURRENT.get(), options.new_budget()
    shared = [options.budget] if isinstance(options.budget, Budget) else []
    budgets = Budgets([own, *shared, *(parent.budgets.all if parent else ())])
    lineage = Lineage(
        depth=parent.depth + 1 if parent else 0,
        max_depth=min(options.max_depth, parent.max_depth) if parent else options.max_depth,
        budget=own,
        budgets=budgets,
        llm=_first(options.llm, parent and parent.llm),
        registry={**((parent and parent.registry) or {}), **(options.llm_registry or {})},
        retry=_first(options.llm_retry, parent and parent.retry),
        concurrent=concurrent,
        parent=parent,
    )
    # A tool that starts an agent is not on its program's clock.
    token, metering = _CURRENT.set(lineage), METER.set(UNMETERED)
    try:
        yield lineage
    finally:
        METER.reset(metering)
        _CURRENT.reset(token)


def _first(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)
