"""Runs on Temporal, which finds a worker for each and replaces one that dies.

A workflow's history holds only the inputs, the decisions and the result. The effect log stays in the store.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Final

from ptc_runtime import Step
from ptc_runtime.effects.approvals import Decision, PendingCall
from ptc_runtime.errors import Fault
from ptcc.extras import needs_extra
from ptcc.json_text import result_json
from ptcc.store import Store
from ptcc.store.records import call_from_json, call_to_json, decision_from_json, decision_to_json

with needs_extra("temporal", "ptcc.integrations.temporal"):
    from temporalio import activity, workflow
    from temporalio.client import WorkflowHandle
    from temporalio.common import RetryPolicy
    from temporalio.exceptions import ActivityError, ApplicationError

__all__ = ["RunInput", "RunWorkflow", "activities", "decide", "pending"]

_MOST_BYTES: Final = 1_400_000
"""Of a payload. Temporal refuses 2 MB, and a codec may add a third."""
_PASSING_FAILURES: Final = ("run_in_progress", "store_error")
_LONGEST_RUN: Final = timedelta(days=365)
"""Temporal needs a bound. The run has limits of its own."""
_RETRIES: Final = RetryPolicy(maximum_interval=timedelta(seconds=30))


@dataclass(frozen=True)
class RunInput:
    name: str
    """Of a program or an agent that the workers gave to `activities`."""
    context: dict[str, Any] = field(default_factory=dict)
    run_id: str | None = None
    """In the store. By default, the workflow's id."""
    heartbeat_timeout: float = 30
    """Seconds of silence after which a worker counts as dead."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not isinstance(self.context, dict):
            raise TypeError("RunInput takes the name of a program or an agent, and a dict of its inputs")
        if self.run_id is not None and not (isinstance(self.run_id, str) and self.run_id):
            raise TypeError(f"run_id must be a string that is not empty, not {self.run_id!r:.80}")
        if not 0 < self.heartbeat_timeout <= _LONGEST_RUN.total_seconds():
            raise ValueError(
                f"heartbeat_timeout must be above zero and within a year, not {self.heartbeat_timeout}"
            )


def activities(store: Store, runnables: Mapping[str, Any]) -> list[Callable[..., Any]]:
    """For a `Worker`. A runnable is a program, an agent, or an async function that is called like `arun`."""
    starts = {name: getattr(runnable, "arun", runnable) for name, runnable in runnables.items()}
    if not isinstance(store, Store):
        raise TypeError(f"store must be a ptcc.Store, not {type(store).__name__}")
    for name, start in starts.items():
        if not callable(start):
            raise TypeError(f"`{name}` must be a compiled program or an agent, not {type(start).__name__}")

    @activity.defn(name="ptcc.advance")
    async def advance(given: RunInput, run_id: str) -> dict[str, Any]:
        if given.name not in starts:
            message = f"this worker has nothing named `{given.name}`: it has {', '.join(starts) or 'none'}"
            raise ApplicationError(message, type="unknown_runnable", non_retryable=True)
        running = starts[given.name](given.context, store=store, run_id=run_id)
        return _outcome(await _with_heartbeats(running, given.heartbeat_timeout / 4), run_id)

    @activity.defn(name="ptcc.decide")
    async def record(run_id: str, call_id: str, decision: Any) -> None:
        try:
            await asyncio.to_thread(store.decide, run_id, call_id, decision_from_json(decision))
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise ApplicationError(str(error), type="invalid_decision", non_retryable=True) from None

    return [advance, record]


async def _with_heartbeats(running: Awaitable[Step], interval: float) -> Step:
    async def beat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(interval)

    beating = asyncio.create_task(beat())
    try:
        return await running
    finally:
        beating.cancel()


def _outcome(step: Step, run_id: str) -> dict[str, Any]:
    if step.status == "waiting":
        calls = list(map(call_to_json, step.pending))
        for call in calls:
            if len(json.dumps(call)) > _MOST_BYTES / len(calls):
                call |= {"args": {}, "reason": "its arguments are too large for Temporal: see the store"}
        return {"pending": calls}
    if (fail := step.fail) is not None:
        is_final = fail.reason not in _PASSING_FAILURES
        raise ApplicationError(fail.message[:10_000], type=fail.reason, non_retryable=is_final)
    try:
        value = json.loads(result_json(step.value))
    except (Fault, ValueError) as error:
        raise ApplicationError(str(error), type="invalid_result", non_retryable=True) from None
    if (size := len(json.dumps(value, separators=(",", ":")))) > _MOST_BYTES:
        remedy = f"run it with the store and run_id={run_id!r} to get the value, which repeats no call"
        message = f"the run finished, but its {size:,} bytes are too many for Temporal: {remedy}"
        raise ApplicationError(message, type="result_too_large", non_retryable=True)
    return {"value": value}


# The sandbox would import the compiler again for each workflow, and this one calls nothing of it.
# An input that cannot be read fails the workflow. By default Temporal would try it for ever.
@workflow.defn(name="ptcc.run", sandboxed=False, failure_exception_types=[TypeError, ValueError])
class RunWorkflow:
    """Advances a run until it ends, and waits for a decision whenever the run does."""

    @workflow.init
    def __init__(self, given: RunInput) -> None:
        self._run_id = given.run_id or workflow.info().workflow_id
        self._pending: list[dict[str, Any]] = []
        self._can_advance = False

    @workflow.run
    async def run(self, given: RunInput) -> Any:
        """The value, as JSON data. A failure's cause is an `ApplicationError` whose `type` is the reason."""
        while True:
            self._can_advance = False
            outcome = await _execute(
                "ptcc.advance",
                [given, self._run_id],
                start_to_close_timeout=_LONGEST_RUN,
                heartbeat_timeout=timedelta(seconds=given.heartbeat_timeout),
            )
            self._pending = outcome.get("pending", [])
            if "value" in outcome:
                await workflow.wait_condition(workflow.all_handlers_finished)
                return outcome["value"]
            await workflow.wait_condition(lambda: self._can_advance)
            if workflow.info().is_continue_as_new_suggested():
                await workflow.wait_condition(workflow.all_handlers_finished)
                workflow.continue_as_new(given)

    @workflow.query
    def pending(self) -> list[dict[str, Any]]:
        return self._pending

    @workflow.update
    async def decide(self, call_id: str, decision: Any) -> None:
        """`decision` is true, false, `{"reject": reason}` or `{"answer": value}`."""
        arguments = [self._run_id, call_id, decision]
        await _execute("ptcc.decide", arguments, start_to_close_timeout=timedelta(minutes=1))
        self._pending = [call for call in self._pending if call["id"] != call_id]
        self._can_advance = True

    @workflow.signal(name="decide")
    async def decide_by_signal(self, call_id: str, decision: Any) -> None:
        try:
            await self.decide(call_id, decision)
        except ApplicationError as refusal:  # a signal has no reply, and to raise would end the workflow
            workflow.logger.warning("the decision was refused: %s", refusal.message)

    @workflow.signal
    def resume(self) -> None:
        """For decisions that were made in the store itself."""
        self._can_advance = True


async def _execute(name: str, arguments: list[Any], **timeouts: Any) -> Any:
    try:
        return await workflow.execute_activity(name, args=arguments, retry_policy=_RETRIES, **timeouts)
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError):
            raise error.cause from None
        raise


async def pending(handle: WorkflowHandle[Any, Any]) -> list[PendingCall]:
    """The calls that the workflow waits on. There are none until its run first stops."""
    return list(map(call_from_json, await handle.query(RunWorkflow.pending)))


async def decide(handle: WorkflowHandle[Any, Any], id: str, decision: Decision) -> None:
    """Returns once the store has the decision. Raises `WorkflowUpdateFailedError` if it is refused."""
    await handle.execute_update("decide", args=[id, decision_to_json(id, decision)])
