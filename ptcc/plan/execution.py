"""A whole run: take up where it stood, plan if there is no plan, make passes, and repair between them."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, replace
from datetime import UTC, datetime
from typing import Any, Literal

from ptc_runtime import Failure
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.values.export import export
from ptcc.agent import AgentUsage
from ptcc.agent.scope import AgentScope, enter_scope
from ptcc.plan.checkpoint import Checkpoint
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.environment import Environment
from ptcc.plan.issues import PlanError, errors_in
from ptcc.plan.options import RunOptions
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.planning import first_plan, repaired_plan
from ptcc.plan.programs import compile_issues
from ptcc.plan.scheduler import Pass, ReplanRequest, outcomes_in, plan_failure
from ptcc.plan.schema import needs_model
from ptcc.plan.state import Replan, Spent, State, is_storable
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
    checkpoint = None if options.checkpoint is None else Checkpoint(options.checkpoint, plan_type)
    state = await asyncio.to_thread(_starting_state, plan_type, plan, options, checkpoint)
    if state is None and not may_plan:
        raise ValueError("there is nothing to resume: give a state, or a checkpoint that exists")
    if state is not None:
        if may_plan and mission != state.plan.mission:
            raise ValueError(f"{checkpoint or 'the state'} is of another mission")
        mission = mission or state.plan.mission
        state.plan = replace(state.plan, mission=mission)
    with (
        plan_environment(plan_type, options, options.toolbox()) as (env, scope),
        span("plan", "run", prompt=mission) as traced,
    ):
        run = Execution(state, mission, env, scope, checkpoint)
        run.fail = await run.until_done()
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
        self,
        state: State | None,
        mission: str | None,
        env: Environment,
        scope: AgentScope,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.state, self._mission, self._env, self._checkpoint = state, mission, env, checkpoint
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
            self.state = State(plan, dict(env.options.initial_results))
            self.outcomes = outcomes_in(self.state)
            self._record_progress()
        # A plan that cannot start leaves no checkpoint, which would refuse the mended plan as another's.
        if (fail := await asyncio.to_thread(self._preflight, self.state)) is not None:
            return fail
        try:
            return await self._passes(self.state)
        finally:
            # Not awaited, so that a cancelled run too leaves nothing unwritten, and no thread writing.
            self._record_progress()
            if self._checkpoint is not None:
                self._checkpoint.write()

    async def _passes(self, state: State) -> Failure | None:
        env = self._env
        while True:
            finished = {task_id for task_id, each in self.outcomes.items() if each.ok}
            if (unsaved := await self._save()) is not None:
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

    def _record_progress(self) -> None:
        assert self.state is not None
        whole = self._budget.usage
        self.state.spent = Spent(whole.turns, whole.input_tokens, whole.output_tokens, whole.cached_tokens)
        if self._checkpoint is not None:
            self._checkpoint.offer(self.state)

    async def _save(self) -> Failure | None:
        self._record_progress()
        return None if self._checkpoint is None else await asyncio.to_thread(self._checkpoint.write)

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


def _starting_state(
    plan_type: type[PlanDefinition],
    plan: PlanDefinition | None,
    options: RunOptions,
    checkpoint: Checkpoint | None,
) -> State | None:
    """None if there is no plan yet. Raises `ValueError` for a state that is not this run's."""
    state = None if options.state is None else State.read(options.state, plan_type)
    # The checkpoint goes first: it has all that has finished since the state was handed out.
    if checkpoint is not None and (saved := checkpoint.load()) is not None:
        if state is not None and not saved.continues(state.plan):
            raise ValueError(f"{checkpoint} is of another plan")
        saved.results = (state.results if state else {}) | saved.results
        state, origin = saved, str(checkpoint)
    else:
        origin = "the state"
    if state is None:
        if plan is None:
            return None
        state = State(plan)
    elif plan is not None and not state.continues(plan):
        raise ValueError(f"{origin} is of another plan")
    state.results = dict(options.initial_results) | state.results
    _check_reviews(state, options.reviews)
    return state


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
