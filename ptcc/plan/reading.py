"""From JSON in any of the layouts that models use to tasks and agents.

A bad field is reported and left out, so that the rest of the plan can still be checked.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, TypeVar

from pydantic import AliasChoices, BaseModel, ValidationError

from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.types import canonical
from ptcc.codemode.extraction import json_in
from ptcc.json_text import RepeatedKey, without_repeats
from ptcc.plan.issues import PlanError, PlanIssue, hinted
from ptcc.plan.schema import PlanAgent, PlanTask, as_names
from ptcc.problems import requirement

_TASK_LISTS: Final = ("tasks", "steps", "workflow", "phases")
_AGENT_LISTS: Final = ("agents", "workers")
_FILE_NAME: Final = re.compile(r"[^\s{\[]{1,200}\.json")
_HUMP: Final = re.compile(r"(?<=[a-z])(?=[A-Z])")
_DEEPEST: Final = 16

Model = TypeVar("Model", bound=BaseModel)
Document = str | bytes | Mapping[str, Any] | list[Any]


@dataclass(slots=True)
class Draft:
    """A plan that has been read, but not validated."""

    tasks: list[PlanTask] = field(default_factory=list)
    agents: dict[str, PlanAgent] = field(default_factory=dict)
    mission: str | None = None
    issues: list[PlanIssue] = field(default_factory=list)


def read(source: Document) -> Draft:
    """Raises `PlanError` if there is nothing to read."""
    if not isinstance(source, str | bytes | Mapping | list):
        raise TypeError(f"a plan must be JSON text, a dict or a list of tasks, not {type(source).__name__}")
    document = _decoded(source) if isinstance(source, str | bytes) else source
    if not isinstance(document, Mapping | list):
        raise _refusal("invalid_json", "a plan is a JSON object with `tasks`")
    top = _respelt(document) if isinstance(document, Mapping) else {"tasks": document}
    inner: Any = top.get("plan", {})
    top = (_respelt(inner) if isinstance(inner, Mapping) else {"phases": inner}) | top
    reader = _PlanReader()
    reader.read_tasks(_first(top, _TASK_LISTS), [], 0)
    reader.read_agents(_first(top, _AGENT_LISTS))
    return reader.finished(top.get("mission"))


def _decoded(source: str | bytes) -> Any:
    """A model's fence or prose may stand around it."""
    try:
        text = source.decode(json.detect_encoding(source)) if isinstance(source, bytes) else source
        text = text.removeprefix("\ufeff")
        if not text.lstrip().startswith(("{", "[")):
            for value in json_in(text):
                if isinstance(value, dict) or (
                    isinstance(value, list) and any(isinstance(entry, dict) for entry in value)
                ):
                    return value
        if _FILE_NAME.fullmatch(text):
            raise ValueError(f"give the text of {text}, not its name")
        return json.loads(text, object_pairs_hook=without_repeats, strict=False)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}, column {error.colno}: {error.msg}" if text.strip() else "it is empty"
    except UnicodeDecodeError as error:
        cause = f"it is not {error.encoding.upper()} text"
    except RecursionError:
        cause = "it is nested too deeply"
    except RepeatedKey as repeated:
        cause = f"it {repeated}"
    except ValueError as error:
        cause = str(error)
    raise _refusal("invalid_json", f"the plan cannot be read as JSON: {cause}")


class _PlanReader:
    def __init__(self) -> None:
        self._draft = Draft()
        self._groups: dict[str, list[str]] = {}

    def read_tasks(self, entries: Any, inherited: list[str], depth: int) -> None:
        if isinstance(entries, Mapping):
            entries = [_with_id(name, entry) for name, entry in entries.items()]
        if not isinstance(entries, list | tuple) or depth > _DEEPEST:
            self._report("invalid_field", "`tasks` must be a list of tasks")
            return
        for entry in entries:
            fields = _fields_of(entry, "input")
            usual_id = f"task_{len(self._draft.tasks) + 1}"
            if fields is None:
                self._report("invalid_field", f"a task must be an object or a string, not {entry!r:.40}")
            elif "tasks" in fields:
                self._read_group(fields, inherited, depth)
            else:
                task = self._task(fields, usual_id)
                self._draft.tasks.append(_depending_on(task, [*inherited, *task.depends_on]))

    def read_agents(self, entries: Any) -> None:
        if isinstance(entries, Mapping):
            named = list(entries.items())
        elif isinstance(entries, list) and all(isinstance(entry, Mapping) for entry in entries):
            named = [(entry.get("id", entry.get("name")), entry) for entry in entries]
        else:
            self._report("invalid_field", "`agents` must be an object of agents by name")
            return
        for name, entry in named:
            if not isinstance(name, str) or (fields := _fields_of(entry, "prompt")) is None:
                self._report("invalid_field", f"an agent must be a name with an object, not {entry!r:.40}")
                continue
            if name in self._draft.agents:
                self._report("duplicate_id", f"two agents are named `{name}`")
            fields = {key: value for key, value in fields.items() if key not in ("id", "name")}
            self._draft.agents[name], faults = _validated(PlanAgent, fields, {})
            self._draft.issues += [
                PlanIssue(each.severity, each.category, f"agent `{name}`: {each.message}") for each in faults
            ]

    def finished(self, mission: Any) -> Draft:
        draft, ids = self._draft, {task.id for task in self._draft.tasks}
        groups = {name: members for name, members in self._groups.items() if name not in ids}
        draft.tasks = [
            _depending_on(task, [each for name in task.depends_on for each in groups.get(name, [name])])
            for task in draft.tasks
        ]
        draft.mission = mission if isinstance(mission, str) and mission.strip() else None
        return draft

    def _task(self, fields: dict[str, Any], usual_id: str) -> PlanTask:
        task, faults = _validated(PlanTask, fields, {"id": usual_id})
        self._draft.issues += [PlanIssue(f.severity, f.category, f.message, task.id) for f in faults]
        return task

    def _read_group(self, fields: dict[str, Any], inherited: list[str], depth: int) -> None:
        """To depend on a group is to depend on all its tasks."""
        own = [*_names_of(PlanTask)["id"], *_names_of(PlanTask)["depends_on"]]
        group = self._task({name: fields[name] for name in own if name in fields}, "group")
        start = len(self._draft.tasks)
        self.read_tasks(fields["tasks"], [*inherited, *group.depends_on], depth + 1)
        self._groups[group.id] = [task.id for task in self._draft.tasks[start:]]

    def _report(self, category: str, message: str) -> None:
        self._draft.issues.append(PlanIssue("error", category, message))


def _validated(
    model: type[Model], given: dict[str, Any], defaults: dict[str, Any]
) -> tuple[Model, list[PlanIssue]]:
    names = _names_of(model)
    issues = list(_unknown_fields(given, [alias for aliases in names.values() for alias in aliases]))
    fields = {name: _first(given, aliases) for name, aliases in names.items() if given.keys() & aliases}
    if "depends_on" in fields:  # to drop a second spelling would start the task too early
        lists = [as_names(given[alias]) for alias in names["depends_on"] if alias in given]
        if all(isinstance(each, list | tuple) for each in lists):
            fields["depends_on"] = [name for each in lists for name in each]
    try:
        return model.model_validate(defaults | fields), issues
    except ValidationError as invalid:
        for error in invalid.errors():
            name = str(error["loc"][0])
            wanted = requirement(error)
            issues.append(
                PlanIssue("error", "invalid_field", f"`{name}` {wanted}, not {error['input']!r:.60}")
            )
            fields.pop(name, None)
    return model.model_validate(defaults | fields), issues


def _unknown_fields(given: dict[str, Any], known: list[str]) -> Iterator[PlanIssue]:
    """A misspelt field is an error, since its default would take its place. Any other is a remark."""
    for name in given:
        if name not in known:
            if hint := did_you_mean(name, known):
                yield PlanIssue("error", "unknown_field", hinted(f"there is no field `{name}`", hint))
            else:
                yield PlanIssue("warning", "unknown_field", f"the field `{name}` is ignored")


def _names_of(model: type[BaseModel]) -> dict[str, list[str]]:
    return {
        name: list(map(str, aliases.choices))
        if isinstance(aliases := each.validation_alias, AliasChoices)
        else [name]
        for name, each in model.model_fields.items()
    }


def _fields_of(entry: Any, of_a_string: str) -> dict[str, Any] | None:
    if isinstance(entry, str):
        return {of_a_string: entry}
    return _respelt(entry) if isinstance(entry, Mapping) else None


def _with_id(name: Any, entry: Any) -> Any:
    fields = _fields_of(entry, "input")
    return entry if fields is None else {"id": name} | fields


def _respelt(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """`dependsOn` and `depends-on` are `depends_on`, and null is no value."""
    return {
        canonical(_HUMP.sub("_", str(name))).lower(): value
        for name, value in fields.items()
        if value is not None
    }


def _first(fields: Mapping[str, Any], names: tuple[str, ...] | list[str]) -> Any:
    return next((fields[name] for name in names if name in fields), [])


def _depending_on(task: PlanTask, ids: list[str]) -> PlanTask:
    return task.model_copy(update={"depends_on": tuple(dict.fromkeys(ids))})


def _refusal(category: str, message: str) -> PlanError:
    return PlanError([PlanIssue("error", category, message)])
