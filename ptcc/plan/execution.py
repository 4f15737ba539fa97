"""A whole run: take up where it stood, plan if there is no plan, make passes, and repair between them."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ptc_runtime import Failure
from ptc_runtime.effects.approvals import CallEvent
from ptc_runtime.effects.log import EffectLog
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import Stop
from ptc_runtime.run.report import failure
from ptc_runtime.values.export import export
from ptcc.agent import AgentUsage
from ptcc.agent.scope import AgentScope, enter_scope
from ptcc.plan.attempts import TASK_ID, prepare_log, prune
from ptcc.plan.checkpoint import Checkpoint, take_up
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.environment import Environment
from ptcc.plan.issues import PlanError, errors_in
from ptcc.plan.options import RunOptions
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.planning import first_plan, repaired_plan
from ptcc.plan.programs import compile_issues
from ptcc.plan.scheduler import Pass, ReplanRequest, outcomes_in, plan_failure
from ptcc.plan.schema import needs_model
from ptcc.plan.state import PROGRAM, Replan, Spent, State, is_storable
from ptcc.plan.validation import issues_of
from ptcc.plan.wording import shortened
from ptcc.tracing.spans import span


async def execute(
    plan_type: type[PlanDefinition],
    plan: PlanDefinition | None,
    mission: str | None,
    options: RunOptions,
    *,
    may_plan: bool = False,
) -> tuple["Execution", str]:
    """Gives the finished run and its trace's id. The plans that it loads or makes are of `plan_type`.

    With no plan, it is in the state that the options name, or else a model `may_plan` the mission.
    """
    given = {name: _as_data(name, getattr(options, name)) for name in ("reviews", "initial_results")}
    options = options.model_copy(update=given)
    tools, unopened = options.toolbox(), None
    opening = asyncio.create_task(
        asyncio.to_thread(take_up, plan_type, plan, mission, options, may_plan=may_plan)
    )
    try:
        state, log = await asyncio.shield(opening)
    except Stop as stop:
        state, log, unopened = None, EffectLog(PROGRAM), failure(stop)
    except asyncio.CancelledError:
        with suppress(Exception):  # the thread goes on, and the run would stay held
            (await opening)[1].abandon()
        raise
    mission = mission if state is None else state.plan.mission
    with (
        plan_environment(plan_type, options, tools) as (env, scope),
        span("plan", "run", prompt=mission) as traced,
    ):
        run = Execution(state, log, mission, env, scope)
        try:
            run.fail = unopened or await run.until_done()
        finally:
            log.abandon()  # if it could not start: a checkpoint would refuse the mended plan as another's
        if run.fail is not None:
            traced.fail(run.fail.reason, run.fail.message)
        env.emit("execution_finished", status=run.status)
    return run, traced.trace_id


@contextmanager
def plan_environment(
    plan_type: type[PlanDefinition], options: RunOptions, tools: Toolbox
) -> Iterator[tuple[Environment, AgentScope]]:
    """Every agent that starts inside inherits the plan's model, and draws on its budgets."""
    whole = options.whole
    with enter_scope(whole.model, whole.budgets, whole.turns.total, concurrent=True) as scope:
        yield Environment(options, tools, scope.budgets, plan_type), scope


async def generate_plan(mission: str, env: Environment) -> PlanDefinition | Failure:
    env.emit("planning_started", mission=mission)
    plan = await first_plan(mission, env)
    if isinstance(plan, Failure):
        env.emit("planning_failed", fail=plan)
    else:
        env.emit("planning_finished", plan=plan)
    return plan


class Execution:
    def __init__(
        self, state: State | None, log: EffectLog, mission: str | None, env: Environment, scope: AgentScope
    ) -> None:
        self.state, self._log, self._mission, self._env = state, log, mission, env
        self._is_kept = env.options.store is not None or env.options.checkpoint is not None
        self._has_model, self._budget = scope.llm is not None, scope.budget
        self._spent_before = state.spent if state else Spent()
        self._budget._resume(*astuple(self._spent_before))
        self.outcomes: dict[str, TaskOutcome] = outcomes_in(state) if state else {}
        self.pending: list[PendingReview] = []
        self.fail: Failure | None = None
        self._tool_calls, self._tool_time = 0, 0.0

    @property
    def status(self) -> Literal["ok", "error", "waiting"]:
        return "error" if self.fail else "waiting" if self.pending else "ok"

    @property
    def results(self) -> dict[str, Any]:
        """In the order of the tasks."""
        results = self.state.results if self.state else {}
        return {task_id: results[task_id] for task_id in self.outcomes if task_id in results} | results

    @property
    def usage(self) -> AgentUsage:
        """Of this call alone, so that those of a run and its resumes add up."""
        whole = self._budget.usage
        own = {name: getattr(whole, name) - count for name, count in asdict(self._spent_before).items()}
        return replace(
            whole, **own, llm_requests=own["turns"], tool_calls=self._tool_calls, tool_time=self._tool_time
        )

    async def until_done(self) -> Failure | None:
        env = self._env
        if self.state is None:
            assert self._mission is not None
            if isinstance(plan := await generate_plan(self._mission, env), Failure):
                return plan
            self.state = State(plan, dict(env.options.initial_results), log=self._log)
            self.outcomes = outcomes_in(self.state)
            self.state.spent = Spent.of(self._budget.usage)
        if (fail := await asyncio.to_thread(self._preflight, self.state)) is not None:
            return fail
        if env.options.checkpoint is not None:
            self._log.keep_in(Checkpoint(Path(env.options.checkpoint), self.state))
        self._log.is_resumable |= env.tools.has_effects
        if self._log.is_resumable and env.options.on_event is not None:
            self._log.on_event = partial(self._tell, asyncio.get_running_loop())
        try:
            self.fail = await self._passes(self.state)
        except BaseException:
            self._close(self.state, "interrupted")  # not awaited, so that a cancelled run too is written
            raise
        unsaved = await asyncio.to_thread(self._close, self.state, self.status)
        return self.fail or unsaved

    async def _passes(self, state: State) -> Failure | None:
        env = self._env
        while True:
            finished = {task_id for task_id, each in self.outcomes.items() if each.ok}
            prepare_log(state)
            if (unsaved := await self._save(None)) is not None:
                return unsaved
            env.emit(
                "execution_started", plan=state.plan, statuses={n: o.status for n, o in self.outcomes.items()}
            )
            this_pass = Pass(state, env, self.outcomes, self._save)
            fail, self.pending = await this_pass.run(), this_pass.pending
            steps = [
                step
                for task_id, each in self.outcomes.items()
                if task_id not in finished
                for step in each.steps
            ]
            self._tool_calls += sum(step.usage.tool_calls for step in steps)
            self._tool_time += sum(step.usage.tool_time for step in steps)
            if fail is not None or not this_pass.replan_requests:
                return fail
            if (fail := await self._repair(state, this_pass.replan_requests)) is not None:
                return fail
            self.outcomes = {
                task_id: self.outcomes[task_id] if each.ok and task_id in self.outcomes else each
                for task_id, each in outcomes_in(state).items()
            }
            if (fail := await asyncio.to_thread(self._preflight, state)) is not None:
                return fail

    def _preflight(self, state: State) -> Failure | None:
        """What would fail later, found before any task has had effects."""
        resources = self._env.resources(finished=state.results)
        if errors := errors_in(issues_of(state.plan.tasks, state.plan.agents, resources, compile_issues)):
            return Failure("invalid_plan", str(PlanError(errors)), {"issues": errors})
        for task in state.plan.tasks:
            if not self._has_model and needs_model(task) and self.outcomes[task.id].status == "not_run":
                return Failure(
                    "llm_required", f"task `{task.id}` needs a model: pass llm=", {"task_id": task.id}
                )
        return None

    def _tell(self, loop: asyncio.AbstractEventLoop, call: CallEvent) -> None:
        """The listener hears of calls on the event loop, as it does of all else."""
        kind = "call_started" if call.type == "start" else "call_ended"
        loop.call_soon_threadsafe(partial(self._env.emit, kind, TASK_ID.get(), call=call))

    async def _save(self, task_id: str | None) -> Failure | None:
        """What has become of one task, or else of the whole."""
        assert self.state is not None
        self.state.spent = Spent.of(self._budget.usage)
        if not self._is_kept:
            return None
        self.state.record() if task_id is None else self.state.record_task(task_id)
        try:
            await asyncio.to_thread(self._log.save, "the plan's progress")
        except Stop as stop:
            return self._unsaved(stop)
        return None

    def _close(self, state: State, status: str) -> Failure | None:
        state.spent = Spent.of(self._budget.usage)
        with self._log.lock:
            self._log.unentered.clear()  # those of attempts that have ended
            if self._env.options.store is None:
                prune(self._log)
            if self._is_kept:
                state.record()
            try:
                self._log.close(status, [each.call for each in self.pending] if status == "waiting" else [])
            except Stop as stop:
                return self._unsaved(stop)
        return None

    def _unsaved(self, stop: Stop) -> Failure:
        if (path := self._env.options.checkpoint) is None:
            return failure(stop)
        cause = getattr(stop.__cause__, "strerror", stop.__cause__)
        return Failure("checkpoint_error", f"cannot write the checkpoint {path}: {cause}")

    async def _repair(self, state: State, replan_requests: list[ReplanRequest]) -> Failure | None:
        env, first = self._env, replan_requests[0]
        if self._mission is None:
            advice = "It asks for a new plan, which can be made only if the run is given its mission."
            return plan_failure("replan_required", first.task_id, first.fail, advice)
        if (spent := _out_of_replans(state, replan_requests, env.options)) is not None:
            return spent
        env.emit("replan_started", first.task_id, diagnosis=first.fail.message)
        await asyncio.sleep(min(env.options.replan_cooldown_ms / 1000, env.budgets.seconds_left))
        with span("replan", first.task_id):
            plan = await repaired_plan(self._mission, state, replan_requests, env)
        if isinstance(plan, Failure):
            return plan_failure(plan.reason, first.task_id, first.fail, f"The repair failed: {plan.message}")
        old, now = state.plan, datetime.now(UTC).isoformat(timespec="seconds")
        count = sum(task.id not in state.results for task in plan.tasks)
        output = shortened(first.output, 500)
        state.history.append(
            Replan(len(state.history) + 1, first.task_id, first.fail.message, output, now, count, old)
        )
        # A skipped task that the repair has changed is new work, but a person's no stands.
        state.given_up = {
            task.id: state.given_up[task.id]
            for task in plan.tasks
            if task.id in state.given_up and (task.type == "human_review" or task in old.tasks)
        }
        state.plan = plan
        env.emit("replan_finished", first.task_id, plan=plan, new_tasks=count)
        return None


def _out_of_replans(
    state: State, replan_requests: list[ReplanRequest], options: RunOptions
) -> Failure | None:
    for each in replan_requests:
        if len(state.history) >= options.max_total_replans:
            limit = f"max_total_replans is {options.max_total_replans}"
        elif sum(replan.task_id == each.task_id for replan in state.history) >= options.max_replan_attempts:
            limit = f"max_replan_attempts, for one task, is {options.max_replan_attempts}"
        else:
            continue
        return plan_failure("max_replans_exceeded", each.task_id, each.fail, f"No replan is left: {limit}.")
    return None


def _as_data(option: str, given: Mapping[str, Any]) -> dict[str, Any]:
    values = {task_id: export(value) for task_id, value in given.items()}
    for task_id, value in values.items():
        if not is_storable(value):
            raise TypeError(f"{option}[{task_id!r}] holds something that is not data")
    return values
