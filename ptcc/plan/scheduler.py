"""One pass over a plan. Each task starts when its own dependencies have finished."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import astuple, dataclass
from operator import sub
from typing import Final

from ptc_runtime import Failure
from ptc_runtime.effects import approvals
from ptc_runtime.run.resuming import ENDS_THE_RUN, pending_under
from ptcc.plan.attempts import TASK_ID, Attempts
from ptcc.plan.environment import Environment
from ptcc.plan.outcomes import PendingReview, TaskOutcome
from ptcc.plan.references import Unresolved
from ptcc.plan.reviews import ReviewEntry
from ptcc.plan.schema import PlanAgent, PlanTask, Policy
from ptcc.plan.state import Spent, State
from ptcc.plan.tasks import REJECTED, UNVERIFIED, TaskRunner
from ptcc.tracing.spans import span

_NEVER_RETRIED: Final = frozenset({"verification_error", "internal_error"})
_REJECTIONS: Final = (REJECTED, approvals.REJECTED)
_BLOCKED: Final = "dependency_skipped"


@dataclass(frozen=True, slots=True)
class ReplanRequest:
    """A failure that asks for a new plan."""

    task_id: str
    fail: Failure
    output: object


class Pass:
    """It adds to `state` as tasks end. After a halt no task starts, but those under way finish."""

    def __init__(
        self,
        state: State,
        env: Environment,
        outcomes: dict[str, TaskOutcome],
        save: Callable[[str], Awaitable[Failure | None]],
    ) -> None:
        self._state, self._env, self._save = state, env, save
        self._graph = state.plan._graph
        self._slots = asyncio.Semaphore(env.options.max_concurrency)
        self._running: dict[str, asyncio.Task[None]] = {}
        self._stop: Failure | None = None
        self.outcomes = outcomes
        self.replan_requests: list[ReplanRequest] = []
        self.pending: list[PendingReview] = []

    async def run(self) -> Failure | None:
        """Why the plan cannot succeed, if it cannot."""
        tasks = self._graph.tasks
        try:
            async with asyncio.TaskGroup() as group:
                for task in tasks.values():
                    self._running[task.id] = group.create_task(self._schedule(task))
        except ExceptionGroup as raised:  # the caller's misuse, such as a faulty `budget` function
            raise raised.exceptions[0] from None
        self.pending.sort(key=lambda review: list(tasks).index(review.task_id))
        return self._stop or self._rejection()

    def _rejection(self) -> Failure | None:
        for task in self._graph.tasks.values():
            outcome = self.outcomes[task.id]
            if outcome.status == "rejected" and outcome.fail and task.critical and task.on_failure != "skip":
                return plan_failure(outcome.fail.reason, task.id, outcome.fail)
        return None

    async def _schedule(self, task: PlanTask) -> None:
        outcome, needs = self.outcomes[task.id], self._graph.needs[task.id]
        if outcome.status != "not_run":
            return
        await asyncio.sleep(0)  # an eager task factory starts this before the others are made
        for need in needs:
            await self._running[need]
        for need in needs:
            if (before := self.outcomes[need]).status in ("skipped", "rejected"):
                outcome.status, outcome.fail = "skipped", _blocked_by(need, before)
                self._env.emit("task_skipped", task.id, fail=outcome.fail)
                return
        async with self._slots:
            if self._stop or self.replan_requests or not all(self.outcomes[need].ok for need in needs):
                return
            TASK_ID.set(task.id)
            with span("task", task.id, prompt=task.input) as traced:
                policy = await self._run_task(task, outcome)
                traced.set(value=outcome.value)
                if outcome.fail is not None:
                    traced.fail(outcome.fail.reason, outcome.fail.message)
            await self._finish(task, outcome, policy)

    async def _run_task(self, task: PlanTask, outcome: TaskOutcome) -> Policy:
        """What to do if it has failed."""
        state = self._state
        agent = state.plan.agents.get(task.agent, PlanAgent())
        try:
            work = await asyncio.to_thread(
                TaskRunner, task, agent, self._graph, dict(state.results), self._env
            )
        except Unresolved as unresolved:
            outcome.fail = Failure("unresolved_reference", str(unresolved))
            return task.on_failure
        if task.type == "human_review":
            await self._review(task, work, outcome)
            return "stop"
        attempts = Attempts(state.log, task, agent)
        outcome.fail = None if attempts.is_open else await work.check_quality_gate()
        return "replan" if outcome.fail else await self._attempts(task, work, attempts, outcome)

    async def _review(self, task: PlanTask, work: TaskRunner, outcome: TaskOutcome) -> None:
        review = ReviewEntry(self._state.log, task, work.input, work.upstream)
        call, outcome.value = review.ask(), self._env.options.reviews.get(task.id)
        if outcome.value is None:
            if (decision := self._state.log.decisions.get(call.id)) is None:
                self._wait(task, work, outcome, [call])
                return
            outcome.value = review.value_of(decision)
        outcome.fail = await work.check_decision(outcome.value)
        review.conclude(is_approved=outcome.fail is None)

    def _wait(
        self, task: PlanTask, work: TaskRunner, outcome: TaskOutcome, calls: list[approvals.PendingCall]
    ) -> None:
        outcome.status, outcome.fail = "waiting", None
        context = {"depends_on": list(work.upstream), "upstream_results": work.upstream}
        self.pending += [PendingReview(task.id, work.input, context, call) for call in calls]

    async def _attempts(
        self, task: PlanTask, work: TaskRunner, attempts: Attempts, outcome: TaskOutcome
    ) -> Policy:
        env, budget = self._env, self._env.budgets.all[0]
        # A replay charges for the model's logged replies again.
        budget._resume(*map(sub, astuple(Spent.of(budget.usage)), astuple(attempts.replayed)))
        while True:
            env.emit("task_started", task.id, attempt=attempts.failures + 1)
            attempts.begin()
            step = await work.attempt(attempts, (outcome.fail, outcome.value) if outcome.fail else None)
            outcome.steps.append(step)
            outcome.value, outcome.fail = step.value, step.fail or await work.check_result(step.value)
            if (fail := outcome.fail) is not None and fail.reason in ENDS_THE_RUN:
                attempts.pause(Spent.of(step.usage))
                if fail.reason == approvals.WAITING:
                    step._pending = pending_under(attempts.log, attempts.prefix)
                    self._wait(task, work, outcome, step.pending)
                return "stop"
            attempts.end(fail)
            if fail is None or fail.reason in _REJECTIONS or env.is_budget_exhausted(fail):
                return "stop"
            if fail.reason == UNVERIFIED:
                env.emit("verification_failed", task.id, diagnosis=fail.message)
            if (policy := _policy(task, fail)) != "retry":
                return policy
            if attempts.failures >= task.max_retries:
                return task.on_failure
            await asyncio.sleep(min(env.options.retry_delay * attempts.failures, env.budgets.seconds_left))
            if self._stop is not None:
                return "stop"

    async def _finish(self, task: PlanTask, outcome: TaskOutcome, policy: Policy) -> None:
        """Its dependents and the listener hear of a task's end only when it is saved."""
        state, fail = self._state, outcome.fail
        if outcome.status == "waiting":
            pass
        elif fail is None:
            outcome.status, state.results[task.id] = "ok", outcome.value
        elif fail.reason in ENDS_THE_RUN or self._env.is_budget_exhausted(fail):
            outcome.status, self._stop = "failed", self._stop or plan_failure(fail.reason, task.id, fail)
        elif fail.reason in _REJECTIONS:
            outcome.status, state.given_up[task.id] = "rejected", fail
        elif policy == "replan":
            outcome.status = "failed"
            self.replan_requests.append(ReplanRequest(task.id, fail, outcome.value))
        elif policy == "skip" or not task.critical:
            outcome.status, state.given_up[task.id] = "skipped", fail
        else:
            outcome.status, self._stop = "failed", self._stop or plan_failure("task_failed", task.id, fail)
        unsaved = await self._save(task.id)
        self._stop = self._stop or unsaved
        if outcome.status == "waiting":
            self._env.emit("task_waiting", task.id)
        elif fail is None:
            self._env.emit("task_succeeded", task.id, value=outcome.value)
        else:
            self._env.emit(
                "task_skipped" if outcome.status == "skipped" else "task_failed", task.id, fail=fail
            )


def outcomes_in(state: State) -> dict[str, TaskOutcome]:
    """Where each task stands before a pass."""
    outcomes = {task.id: TaskOutcome() for task in state.plan.tasks}
    for task_id, outcome in outcomes.items():
        if task_id in state.results:
            outcome.status, outcome.value = "ok", state.results[task_id]
        elif (fail := state.given_up.get(task_id)) is not None:
            outcome.status, outcome.fail = "rejected" if fail.reason in _REJECTIONS else "skipped", fail
    return outcomes


def plan_failure(reason: str, task_id: str, cause: Failure, ending: str = "") -> Failure:
    message = f"task `{task_id}` ended with {cause}" + (f"\n{ending}" if ending else "")
    return Failure(reason, message, {"task_id": task_id, "cause": cause})


def _policy(task: PlanTask, fail: Failure) -> Policy:
    if fail.reason == UNVERIFIED:
        return task.on_verification_failure
    if fail.reason in _NEVER_RETRIED:
        return "stop" if task.on_failure == "retry" else task.on_failure
    gave_up = fail.reason == "failed" and task.on_failure == "replan"
    return "retry" if task.on_verification_failure == "retry" and not gave_up else task.on_failure


def _blocked_by(need: str, before: TaskOutcome) -> Failure:
    """It names the task at the root, however long the chain."""
    assert before.fail is not None
    root = before.fail.details if before.fail.reason == _BLOCKED else {"task_id": need, "cause": before.fail}
    chain = "" if root["task_id"] == need else f" because `{root['task_id']}` was"
    return Failure(
        _BLOCKED, f"it needs `{need}`, which was {before.status}{chain}: {root['cause']}", dict(root)
    )
