"""All that another process needs to carry on with a run. It is a stored format."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from operator import index
from typing import Any, Final

from ptc_runtime import Failure
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.issues import PlanError
from ptcc.storage import NewerFormat, from_stored, require_format, to_stored

VERSION_KEY: Final = "ptcc_plan_state"
VERSION: Final = 1


@dataclass(frozen=True, slots=True)
class Replan:
    """A failure that the planner answered with a new plan."""

    attempt: int
    task_id: str
    diagnosis: str
    output: str
    """The start of what the task gave, as JSON."""
    timestamp: str
    new_task_count: int
    plan: Any
    """The `Plan` that failed."""


@dataclass(frozen=True, slots=True)
class Spent:
    """What counts against a plan's `turn_budget` and `token_limit`."""

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(slots=True)
class State:
    plan: PlanDefinition
    results: dict[str, Any] = field(default_factory=dict)
    given_up: dict[str, Failure] = field(default_factory=dict)
    """Tasks that failed and were skipped, and rejected reviews. They too are not run again."""
    history: list[Replan] = field(default_factory=list)
    spent: Spent = Spent()

    @property
    def plans(self) -> list[PlanDefinition]:
        """The plan, and those that it has replaced."""
        return [self.plan, *(replan.plan for replan in self.history)]

    def continues(self, plan: PlanDefinition) -> bool:
        return any((plan.tasks, plan.agents) == (each.tasks, each.agents) for each in self.plans)

    def as_document(self) -> dict[str, Any]:
        return {
            VERSION_KEY: VERSION,
            "plan": self.plan.to_dict(),
            "results": {task_id: to_stored(value) for task_id, value in self.results.items()},
            "given_up": {
                task_id: {"reason": fail.reason, "message": fail.message}
                for task_id, fail in self.given_up.items()
            },
            "history": [
                {each.name: getattr(replan, each.name) for each in fields(replan)}
                | {"plan": replan.plan.to_dict()}
                for replan in self.history
            ],
            "spent": asdict(self.spent),
        }

    def copy(self) -> "State":
        return State(self.plan, dict(self.results), dict(self.given_up), list(self.history), self.spent)

    @staticmethod
    def read(source: Any, plan_type: type[PlanDefinition], origin: str = "the state") -> "State":
        """From a document or its JSON. Raises `ValueError` for one that cannot be read."""
        if not isinstance(source, str | bytes | Mapping):
            raise TypeError(f"state must be a result's state, or its JSON, not {type(source).__name__}")
        try:
            source = source.removeprefix("\ufeff") if isinstance(source, str) else source
            document = source if isinstance(source, Mapping) else json.loads(source)
            require_format(origin, document[VERSION_KEY], VERSION)
            return State(
                plan_type.parse(document["plan"]),
                {task_id: from_stored(value) for task_id, value in document["results"].items()},
                {
                    task_id: Failure(str(fail["reason"]), str(fail["message"]))
                    for task_id, fail in document["given_up"].items()
                },
                [Replan(**each | {"plan": plan_type.parse(each["plan"])}) for each in document["history"]],
                Spent(**{name: index(count) for name, count in document["spent"].items()}),
            )
        except NewerFormat:
            raise
        except PlanError as refused:
            raise ValueError(f"{origin} holds a plan that is not valid: {refused}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise ValueError(f"{origin} is damaged, or is not the state of a plan's run") from None


def is_storable(value: Any) -> bool:
    """`value` is exported."""
    try:
        json.dumps(to_stored(value))
    except (ValueError, RecursionError):
        return False
    return True
