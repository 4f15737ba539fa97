"""A whole run: take up where it stood, plan if there is no plan, make passes, and repair between them."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from ptc_runtime import Failure
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.values.export import export
from ptcc.agent import AgentUsage
from ptcc.agent.lineage import Lineage, descend
from ptcc.plan.checkpoint import Checkpoint
from ptcc.plan.issues import PlanError, errors_in
from ptcc.plan.options import RunOptions
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.planning import first_plan, repaired_plan
from ptcc.plan.programs import compile_issues
from ptcc.plan.results import PlanResult
from ptcc.plan.scheduler import Pass, Setback, outcomes_in, plan_failure
from ptcc.plan.schema import needs_model
from ptcc.plan.setting import Setting
from ptcc.plan.state import Replan, Spent, State, is_storable
from ptcc.plan.validation import issues_of
from ptcc.plan.wording import shortened
from ptcc.tracing import span

if TYPE_CHECKING:
    from ptcc.plan.plan import Plan


async def execute(
    plan: "Plan | None", mission: str | None, options: RunOptions, *, may_plan: bool = False
) -> PlanResult:
    """With no plan, it is in the state that the options name, or else a model `may_plan` the mission."""
    given = {name: _as_data(name, getattr(options, name)) for name in ("reviews", "initial_results")}
    options = options.model_copy(update=given)
    checkpoint = None if options.checkpoint is None else Checkpoint(options.checkpoint)
    state = await asyncio.to_thread(_starting_state, plan, options, checkpoint)
    if state is None and not may_plan:
        raise ValueError("there is nothing to resume: give a state, or a checkpoint that exists")
    if state is not None:
        if may_plan and mission != state.plan.mission:
            raise ValueError(f"{checkpoint or 'the state'} is of another mission")
        mission = mission or state.plan.mission
        state.plan = replace(state.plan, mission=mission)
    with (
        entered(options, options.toolbox()) as (setting, lineage),
        span("plan", "run", prompt=mission) as traced,
    ):
        run = _Execution(state, mission, setting, lineage, checkpoint)
        fail = await run.until_done()
        status: Literal["ok", "error", "waiting"] = "error" if fail else "waiting" if run.pending else "ok"
        if fail is not None:
            traced.fail(fail.reason, fail.message)
        setting.tell("execution_finished", status=status)
    results = run.state.results if run.state else {}
    in_order = {task_id: results[task_id] for task_id in run.outcomes if task_id in results} | results
    return PlanResult(
        status, in_order, fail, run.pending, run.outcomes, run.usage, traced.trace_id, run.state
    )


@contextmanager
def entered(options: RunOptions, tools: Toolbox) -> Iterator[tuple[Setting, Lineage]]:
    """Every agent that starts inside inherits the plan's model, and draws on its budgets."""
    with descend(options.whole, concurrent=True) as lineage:
        yield Setting(options, tools, lineage.budgets), lineage


async def planned(mission: str, setting: Setting) -> "Plan | Failure":
    setting.tell("planning_started", mission=mission)
    plan = await first_plan(mission, setting)
    if isinstance(plan, Failure):
        setting.tell("planning_failed", fail=plan)
    else:
        setting.tell("planning_finished", plan=plan)
    return plan


class _Execution:
    def __init__(
        self,
        state: State | None,
        mission: str | None,
        setting: Setting,
        lineage: Lineage,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.state, self._mission, self._setting, self._checkpoint = state, mission, setting, checkpoint
        self._has_model, self._budget = lineage.llm is not None, lineage.budget
        self._spent_before = state.spent if state else Spent()
        self._budget._carry_on(*astuple(self._spent_before))
        self.outcomes: dict[str, TaskOutcome] = outcomes_in(state) if state else {}
        self.pending: list[PendingReview] = []
        self._tool_calls, self._tool_time = 0, 0.0

    @property
    def usage(self) -> AgentUsage:
        """Of this call alone, so that those of a run and its resumes add up."""
        whole = self._budget.usage
        own = {name: getattr(whole, name) - count for name, count in asdict(self._spent_before).items()}
        return replace(
            whole, **own, llm_requests=own["turns"], tool_calls=self._tool_calls, tool_time=self._tool_time
        )

    async def until_done(self) -> Failure | None:
        setting = self._setting
        if self.state is None:
            assert self._mission is not None
            if isinstance(plan := await planned(self._mission, setting), Failure):
                return plan
            self.state = State(plan, dict(setting.options.initial_results))
            self.outcomes = outcomes_in(self.state)
            self._review_progress()
        # A plan that cannot start leaves no checkpoint, which would refuse the mended plan as another's.
        if (obstacle := await asyncio.to_thread(self._obstacle, self.state)) is not None:
            return obstacle
        try:
            return await self._passes(self.state)
        finally:
            # Not awaited, so that a cancelled run too leaves nothing unwritten, and no thread writing.
            self._review_progress()
            if self._checkpoint is not None:
                self._checkpoint.write()

    async def _passes(self, state: State) -> Failure | None:
        setting = self._setting
        while True:
            finished = {task_id for task_id, each in self.outcomes.items() if each.ok}
            if (unsaved := await self._save()) is not None:
                return unsaved
            setting.tell(
                "execution_started", plan=state.plan, statuses={n: o.status for n, o in self.outcomes.items()}
            )
            this_pass = Pass(state, setting, self.outcomes, self._save)
            fail, self.pending = await this_pass.run(), this_pass.pending
            steps = [
                step
                for task_id, each in self.outcomes.items()
                if task_id not in finished
                for step in each.steps
            ]
            self._tool_calls += sum(step.usage.tool_calls for step in steps)
            self._tool_time += sum(step.usage.tool_time for step in steps)
            if fail is not None or not this_pass.setbacks:
                return fail
            if (fail := await self._repair(state, this_pass.setbacks)) is not None:
                return fail
            self.outcomes = {
                task_id: self.outcomes[task_id] if each.ok and task_id in self.outcomes else each
                for task_id, each in outcomes_in(state).items()
            }
            if (obstacle := await asyncio.to_thread(self._obstacle, state)) is not None:
                return obstacle

    def _obstacle(self, state: State) -> Failure | None:
        """What would fail later, found before any task has had effects."""
        means = self._setting.means(finished=state.results)
        if errors := errors_in(issues_of(state.plan.tasks, state.plan.agents, means, compile_issues)):
            return Failure("invalid_plan", str(PlanError(errors)), {"issues": errors})
        for task in state.plan.tasks:
            if not self._has_model and needs_model(task) and self.outcomes[task.id].status == "not_run":
                return Failure(
                    "llm_required", f"task `{task.id}` needs a model: pass llm=", {"task_id": task.id}
                )
        return None

    def _review_progress(self) -> None:
        assert self.state is not None
        whole = self._budget.usage
        self.state.spent = Spent(whole.turns, whole.input_tokens, whole.output_tokens, whole.cached_tokens)
        if self._checkpoint is not None:
            self._checkpoint.offer(self.state)

    async def _save(self) -> Failure | None:
        self._review_progress()
        return None if self._checkpoint is None else await asyncio.to_thread(self._checkpoint.write)

    async def _repair(self, state: State, setbacks: list[Setback]) -> Failure | None:
        setting, first = self._setting, setbacks[0]
        if self._mission is None:
            advice = "It asks for a new plan, which can be made only if the run is given its mission."
            return plan_failure("replan_required", first.task_id, first.fail, advice)
        if (spent := _out_of_replans(state, setbacks, setting.options)) is not None:
            return spent
        setting.tell("replan_started", first.task_id, diagnosis=first.fail.message)
        await asyncio.sleep(min(setting.options.replan_cooldown_ms / 1000, setting.budgets.seconds_left))
        with span("replan", first.task_id):
            plan = await repaired_plan(self._mission, state, setbacks, setting)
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
        setting.tell("replan_finished", first.task_id, plan=plan, new_tasks=count)
        return None


def _out_of_replans(state: State, setbacks: list[Setback], options: RunOptions) -> Failure | None:
    for each in setbacks:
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


def _starting_state(plan: "Plan | None", options: RunOptions, checkpoint: Checkpoint | None) -> State | None:
    """None if there is no plan yet. Raises `ValueError` for a state that is not this run's."""
    state = None if options.state is None else State.read(options.state)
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
    _admit_reviews(state, options.reviews)
    return state


def _admit_reviews(state: State, reviews: Mapping[str, Any]) -> None:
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
