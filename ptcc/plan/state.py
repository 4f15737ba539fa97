"""All that another process needs to carry on with a run. It is a stored format.

As a document, it has the effect log inside it. In a store, or among a checkpoint's changes, it is the other
way round: each part of the document is an entry of the log.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from operator import index
from typing import Any, Final
from urllib.parse import quote, unquote

from ptc_runtime import Failure
from ptc_runtime.effects.codec import from_stored, to_stored
from ptc_runtime.effects.log import EffectLog, digest
from ptc_runtime.errors import Stop
from ptc_runtime.values.export import export_exact
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.issues import PlanError
from ptcc.storage import DAMAGE, NewerFormat, read_appended, require_format, with_added_fields

VERSION_KEY: Final = "ptcc_plan_state"
VERSION: Final = 2
PROGRAM: Final = "a plan"
"""What the log belongs to. The plan itself is inside it, and a repair changes that."""
_PART: Final = "state>@"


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


@with_added_fields(nanodollars=0, unpriced_requests=0)
@dataclass(frozen=True, slots=True)
class Spent:
    """What counts against a plan's `turn_budget`, `token_limit` and `cost_limit`."""

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    nanodollars: int = 0
    unpriced_requests: int = 0

    @classmethod
    def of(cls, usage: Any) -> "Spent":
        return cls(*(getattr(usage, each.name, 0) for each in fields(cls)))


@dataclass(slots=True)
class State:
    plan: PlanDefinition
    results: dict[str, Any] = field(default_factory=dict)
    given_up: dict[str, Failure] = field(default_factory=dict)
    """Tasks that failed and were skipped, and rejected ones. They too are not run again."""
    history: list[Replan] = field(default_factory=list)
    spent: Spent = Spent()
    log: EffectLog = field(default_factory=lambda: EffectLog(PROGRAM), compare=False)

    @property
    def plans(self) -> list[PlanDefinition]:
        """The plan, and those that it has replaced."""
        return [self.plan, *(replan.plan for replan in self.history)]

    def continues(self, plan: PlanDefinition) -> bool:
        return any((plan.tasks, plan.agents) == (each.tasks, each.agents) for each in self.plans)

    def as_document(self) -> dict[str, Any]:
        effects = self.log.state()
        log = {key: text for key, text in effects["log"].items() if not key.startswith(_PART)}
        return {
            VERSION_KEY: VERSION,
            **self._parts(),
            "effects": effects | {"log": log, "checksum": digest(log)},
        }

    def _parts(self) -> dict[str, Any]:
        return {
            "plan": self.plan.to_dict(),
            "results": {task_id: to_stored(value) for task_id, value in self.results.copy().items()},
            "given_up": {task_id: _as_dict(fail) for task_id, fail in self.given_up.copy().items()},
            "history": [
                {each.name: getattr(replan, each.name) for each in fields(replan)}
                | {"plan": replan.plan.to_dict()}
                for replan in self.history
            ],
            "spent": asdict(self.spent),
        }

    def record(self) -> None:
        """Enters the whole in the log."""
        entries: dict[str, str] = {}
        for name, part in self._parts().items():
            if name in ("results", "given_up"):
                entries |= {_key(name, task_id): json.dumps(item) for task_id, item in part.items()}
            else:
                entries[_PART + name] = json.dumps(part)
        for key in [*entries, *(key for key in self.log.entries if key.startswith(_PART))]:
            if self.log.entries.get(key) != entries.get(key):
                self.log.put(key, entries.get(key))

    def record_task(self, task_id: str) -> None:
        self.log.put_fact(f"{_PART}spent", asdict(self.spent))
        if task_id in self.results:
            self.log.put_fact(_key("results", task_id), to_stored(self.results[task_id]))
        elif task_id in self.given_up:
            self.log.put_fact(_key("given_up", task_id), _as_dict(self.given_up[task_id]))

    @staticmethod
    def in_log(log: EffectLog, plan_type: type[PlanDefinition], origin: str) -> "State | None":
        if f"{_PART}plan" not in log.entries:
            return None
        return _read({VERSION_KEY: VERSION, "results": {}, "given_up": {}}, plan_type, origin, log)

    @staticmethod
    def read(source: Any, plan_type: type[PlanDefinition], origin: str = "the state") -> "State":
        """From a document, its JSON, or a checkpoint. Raises `ValueError` for one that cannot be read."""
        if not isinstance(source, str | bytes | Mapping):
            raise TypeError(f"state must be a result's state, or its JSON, not {type(source).__name__}")
        return _read(source, plan_type, origin, EffectLog(PROGRAM))

    def __reduce__(self) -> tuple[Any, ...]:
        return State.read, (self.as_document(), type(self.plan))


def _read(source: Any, plan_type: type[PlanDefinition], origin: str, log: EffectLog) -> State:
    try:
        document, changes = (source, []) if isinstance(source, Mapping) else read_appended(source)
        require_format(origin, document[VERSION_KEY], VERSION)
        if document[VERSION_KEY] > 1 and not log.entries:
            log.load_state(document["effects"])
        parts = {**document, "results": {**document["results"]}, "given_up": {**document["given_up"]}}
        for change in [log.entries.copy(), *changes]:
            for key, text in change.items():
                _apply(key, text, parts, log)
        if changes:
            log.load_state(log.state())  # which checks the new entries
        return State(
            plan_type.parse(parts["plan"]),
            {task_id: export_exact(from_stored(value)) for task_id, value in parts["results"].items()},
            {
                task_id: Failure(str(fail["reason"]), str(fail["message"]))
                for task_id, fail in parts["given_up"].items()
            },
            [Replan(**each | {"plan": plan_type.parse(each["plan"])}) for each in parts["history"]],
            Spent(**{name: index(count) for name, count in parts["spent"].items()}),
            log,
        )
    except NewerFormat:
        raise
    except PlanError as refused:
        raise ValueError(f"{origin} holds a plan that is not valid: {refused}") from None
    except (*DAMAGE, Stop):
        raise ValueError(f"{origin} is damaged, or is not the state of a plan's run") from None


def _apply(key: str, text: str | None, parts: dict[str, Any], log: EffectLog) -> None:
    if text is None:
        log.entries.pop(key, None)
    else:
        log.entries[key] = text
    if key.startswith(_PART):
        name, is_of_task, task_id = key.removeprefix(_PART).partition(":")
        table, name = (parts[name], unquote(task_id, errors="surrogatepass")) if is_of_task else (parts, name)
        table.pop(name, None)
        if text is not None:
            table[name] = json.loads(text)


def _key(name: str, task_id: str) -> str:
    return f"{_PART}{name}:{quote(task_id, errors='surrogatepass')}"


def _as_dict(fail: Failure) -> dict[str, str]:
    return {"reason": fail.reason, "message": fail.message}


def is_storable(value: Any) -> bool:
    """`value` is exported."""
    try:
        to_stored(value)
    except (ValueError, RecursionError, Stop):
        return False
    return True
