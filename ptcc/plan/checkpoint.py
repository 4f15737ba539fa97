"""Where a run is kept, in a state, a checkpoint or a store, and how it is taken up from there."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ptc_runtime.effects.approvals import Decision, PendingCall
from ptc_runtime.effects.log import EffectLog
from ptc_runtime.run.resuming import open_log
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.options import RunOptions
from ptcc.plan.state import PROGRAM, State
from ptcc.storage import AppendedFile


class Checkpoint:
    """A file as the log's lease. Changes are added to it, and at the end it is one state again."""

    def __init__(self, path: Path, state: State) -> None:
        self.entries, self.decisions = state.log.entries, dict[str, Decision]()
        self._file, self._state = AppendedFile(path, durable=True), state

    def write(self, changes: Mapping[str, str | None]) -> None:
        self._file.append(changes, self._state.as_document)

    def release(self, status: str | None, pending: list[PendingCall]) -> None:
        if status is not None:
            self._file.rewrite(self._state.as_document())


def take_up(
    plan_type: type[PlanDefinition], plan: PlanDefinition | None, mission: str | None, options: RunOptions,
    *, may_plan: bool,
) -> tuple[State | None, EffectLog]:  # fmt: skip
    """There is no state if there is no plan yet. The caller must close the log.

    Raises `ValueError` for a state that is not this run's, and `Stop` if the run cannot be opened.
    """
    log = open_log(PROGRAM, {"store": options.store, "run_id": options.run_id})
    try:
        state, origin = _saved(plan_type, options, log)
        if state is None:
            if plan is None and not may_plan:
                raise ValueError(
                    "there is nothing to resume: give a state, or a checkpoint or run that exists"
                )
            state = None if plan is None else State(plan, log=log)
        elif plan is not None and not state.continues(plan):
            raise ValueError(f"{origin} is of another plan")
        if state is not None:
            if may_plan and mission != state.plan.mission:
                raise ValueError(f"{origin} is of another mission")
            state.plan = replace(state.plan, mission=mission or state.plan.mission)
            state.results = dict(options.initial_results) | state.results
            _check_reviews(state, options.reviews)
            log = state.log
        log.decide(options.decisions)
    except BaseException:
        log.abandon()
        raise
    return state, log


def _saved(plan_type: type[PlanDefinition], options: RunOptions, log: EffectLog) -> tuple[State | None, str]:
    if options.store is not None:
        origin = f"the run `{options.run_id}`"
        return State.in_log(log, plan_type, origin), origin
    state = None if options.state is None else State.read(options.state, plan_type)
    origin = f"the checkpoint {options.checkpoint}"
    try:
        content = b"" if options.checkpoint is None else Path(options.checkpoint).read_bytes()
    except FileNotFoundError:
        content = b""
    except OSError as error:
        raise ValueError(f"cannot read {origin}: {error.strerror}") from None
    if not content:
        return state, "the state"
    # The checkpoint goes first: it has all that has finished since the state was handed out.
    saved = State.read(content, plan_type, origin)
    if state is not None and not saved.continues(state.plan):
        raise ValueError(f"{origin} is of another plan")
    saved.results = (state.results if state else {}) | saved.results
    return saved, origin


def _check_reviews(state: State, reviews: Mapping[str, Any]) -> None:
    known = [task.id for task in state.plan.tasks if task.type == "human_review"]
    for task_id, decision in reviews.items():
        if task_id in state.results:
            if decision is not None and state.results[task_id] != decision:
                raise ValueError(f"`{task_id}` has finished with another result, so it cannot be decided now")
        elif task_id not in known:
            others = ", ".join(f"`{each}`" for each in known) or "none"
            raise ValueError(f"the plan has no human_review `{task_id}`; it has {others}")
        elif decision is not None:
            state.given_up.pop(task_id, None)
