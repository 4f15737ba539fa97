"""What a person's decision means, and what a repair must leave to that person."""

import re
from collections.abc import Iterator
from typing import Any, Final

from ptc_runtime.effects.approvals import Answer, Decision, PendingCall, Reject
from ptc_runtime.effects.codec import to_stored
from ptc_runtime.effects.log import EffectLog, Entry, digest
from ptc_runtime.signatures.types import BOOL, canonical
from ptc_runtime.values.export import export
from ptcc.plan.graph import Graph
from ptcc.plan.issues import PlanIssue
from ptcc.plan.programs import names_in
from ptcc.plan.reading import Draft
from ptcc.plan.schema import PlanAgent, PlanTask, is_program, result_type
from ptcc.plan.state import State

_YES: Final = re.compile(r"\W*+(true|yes|y|ok|okay|approved?|accept(ed)?)\W*+", re.IGNORECASE)
_NO: Final = re.compile(
    r"\W*+(false|no|nope|not|never|do not|don\W?t|stop|abort(ed)?|cancel(l?ed)?"
    r"|reject(ed)?|deny|denied|(decline|refuse|disapprove)d?|n(?=\W*+$))\b",
    re.IGNORECASE,
)
_APPROVALS: Final = ("approved", "approve", "accepted", "accept", "ok")
_VERDICTS: Final = ("decision", "status", "verdict")


class ReviewEntry:
    """A `human_review` as an entry of the log, so that it is listed and decided as a tool's call is."""

    def __init__(self, log: EffectLog, task: PlanTask, prompt: str, upstream: dict[str, Any]) -> None:
        args = to_stored({"task_id": task.id, "prompt": prompt, "upstream_results": upstream})
        self._log, self._task, self._key = log, task, f"review:{digest(task.id)[:16]}"
        # The id changes with the question, which a repair may reword.
        entry = self._entry = Entry(
            task.type, digest(args), "read", digest(log.run, args), False, "waiting", args
        )
        if self._key in log.entries and (asked := Entry.read(log.entries[self._key])).key == entry.key:
            entry.decided = asked.decided

    def ask(self) -> PendingCall:
        self._log.put(self._key, self._entry.text())
        pending = self._entry.pending
        assert pending is not None
        return pending

    def value_of(self, decision: Decision) -> Any:
        if isinstance(decision, Answer):
            return export(decision.value)
        if isinstance(decision, Reject):
            return {"approved": False, "reason": decision.reason}
        return decision if result_type(self._task) == BOOL else {"approved": decision}

    def conclude(self, *, is_approved: bool) -> None:
        self._entry.status, self._entry.decided = (
            "done" if is_approved else "rejected",
            self._entry.decided + 1,
        )
        self._log.put(self._key, self._entry.text())


def is_rejection(decision: Any, *, is_typed: bool) -> bool:
    """In doubt it is one, since a rejection can be decided anew and an action cannot be taken back.

    A review with a signature asks for a value, so there 0 or "No sugar" is an answer.
    """
    if isinstance(decision, dict):
        fields = {str(key).lower(): value for key, value in decision.items()}
        return (
            not (fields or is_typed)
            or any(not _is_yes(fields[key]) for key in _APPROVALS if key in fields)
            or any(_is_no(fields[key], is_typed) for key in _VERDICTS if key in fields)
            or _is_yes(fields.get("rejected"))
        )
    return _is_no(decision, is_typed)


def _is_yes(value: Any) -> bool:
    return value is True or (isinstance(value, str) and _YES.fullmatch(value) is not None)


def _is_no(value: Any, is_typed: bool) -> bool:
    if not isinstance(value, str):
        return value is False or not (value or is_typed)
    if is_typed:
        return (opening := _NO.match(value)) is not None and not value[opening.end() :].strip(" .!\n")
    return not value.strip() or _NO.match(value) is not None


def bypasses(repair: Draft, state: State) -> Iterator[PlanIssue]:
    """Each way in which `repair` would act without a review that has not been approved."""
    old, new = state.plan._graph, Graph(repair.tasks)
    for review in old.tasks.values():
        is_kept = review.id in new.tasks and new.tasks[review.id].type == "human_review"
        if review.type == "human_review" and review.id not in state.results and not is_kept:
            yield PlanIssue("error", "review_removed", "a repair must keep this `human_review`", review.id)
    guards = _guards(state)
    for task in repair.tasks:
        if task.id in state.results:
            continue
        passed = {*new.ancestors(task.id), *state.results}
        if task.id in old.tasks and (dropped := _reviews_before(task.id, old) - passed):
            yield PlanIssue("error", "review_removed", f"it must still wait for {_listed(dropped)}", task.id)
            continue
        for tool in sorted(_tools_of(task, repair.agents.get(task.agent)) & guards.keys()):
            if lacking := min((reviews - passed for reviews in guards[tool]), key=len):
                message = f"it can call `{tool}`, so it must wait for {_listed(lacking)}"
                yield PlanIssue("error", "review_bypassed", message, task.id)


def _guards(state: State) -> dict[str, list[set[str]]]:
    """By tool, the reviews before each task that could call it.

    Earlier plans count, or one repair could drop a task and the next bring it back unguarded.
    """
    guards: dict[str, list[set[str]]] = {}
    for plan in state.plans:
        for task in plan.tasks:
            reviews = _reviews_before(task.id, plan._graph)
            if reviews and task.id in state.results:  # that approval has been used up
                continue
            for tool in _tools_of(task, plan.agents.get(task.agent)):
                guards.setdefault(tool, []).append(reviews)
    return guards


def _reviews_before(task_id: str, graph: Graph) -> set[str]:
    return {each for each in graph.ancestors(task_id) if graph.tasks[each].type == "human_review"}


def _tools_of(task: PlanTask, agent: PlanAgent | None) -> set[str]:
    if is_program(task):
        return set(names_in(task.input).tools)
    return set(map(canonical, agent.tools)) if agent and task.type == "task" else set()


def _listed(ids: set[str]) -> str:
    return " and ".join(f"`{each}`" for each in sorted(ids))
