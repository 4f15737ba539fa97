"""One attempt at one task, and the checks before and after it."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import Any, Final

from ptc_runtime import Failure, Step
from ptc_runtime.effects.replay import Replay
from ptc_runtime.errors import Stop
from ptc_runtime.run.execute import execute_async
from ptc_runtime.run.report import failure
from ptc_runtime.signatures.contract import Contract
from ptcc.agent.budget import Budgets
from ptcc.agent.drivers import Concurrent
from ptcc.agent.loop import run_agent
from ptcc.agent.replay import AgentReplay
from ptcc.codemode.extraction import json_in
from ptcc.plan.attempts import Attempts
from ptcc.plan.environment import Environment
from ptcc.plan.graph import Graph
from ptcc.plan.programs import RESULTS, predicate_of, program_of
from ptcc.plan.references import expanded
from ptcc.plan.reviews import is_rejection
from ptcc.plan.schema import PlanAgent, PlanTask, is_program, needs_model, result_type
from ptcc.plan.state import is_storable
from ptcc.plan.wording import joined, prompt, quoted_failure, quoted_results, shortened
from ptcc.tracing.secrets import redact
from ptcc.tracing.spans import tracing_hooks

UNVERIFIED: Final = "verification_failed"
REJECTED: Final = "review_rejected"

_SHOWN_TO_A_PROGRAMMER: Final = 5000
_SHOWN_TO_A_JUDGE: Final = 2000
_PREDICATE_SECONDS: Final = 1
_VERDICT: Final = "{sufficient :bool, missing [:string]?}"
_FENCED: Final = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)


class TaskRunner:
    def __init__(
        self, task: PlanTask, agent: PlanAgent, graph: Graph, results: Mapping[str, Any], env: Environment
    ) -> None:
        """Raises `Unresolved` if the input refers to something that is not there."""
        self._task, self._agent, self._env = task, agent, env
        self._program = program_of(task, graph, env.tools)
        self._predicate = predicate_of(task, graph)
        self.upstream = {need: results[need] for need in graph.needs[task.id]}
        # Not all the results so far, which would depend on the timing of other branches.
        before = graph.ancestors(task.id)
        self._visible = {
            name: value for name, value in results.items() if name in before or name not in graph.tasks
        }
        self.input = (
            task.input
            if is_program(task)
            else expanded(task.input, self._visible, lambda name: result_type(graph.tasks.get(name)))
        )

    async def check_quality_gate(self) -> Failure | None:
        """The quality gate. If it cannot say, the task runs."""
        task, env = self._task, self._env
        usual = env.options.quality_gate and needs_model(task) and not self._agent.tools
        if not self.upstream or not (usual if task.quality_gate is None else task.quality_gate):
            return None
        env.emit("quality_gate_started", task.id)
        question = joined(f"The task:\n{self.input}", quoted_results(self.upstream, _SHOWN_TO_A_JUDGE))
        step = await env.agent(
            question,
            name="quality gate",
            llm=env.options.quality_gate_llm,
            system_prompt=joined(prompt("quality_gate"), prompt("quoted")),
            output="text",
            signature=_VERDICT,
            max_turns=1,
        ).arun()
        if step.fail is not None:
            env.emit("quality_gate_error", task.id, fail=step.fail)
        elif step.value["sufficient"]:
            env.emit("quality_gate_passed", task.id)
        else:
            env.emit("quality_gate_failed", task.id, missing=(missing := step.value.get("missing") or []))
            lack = "; ".join(missing) or "something that it needs"
            return Failure("insufficient_data", f"its dependencies lack {lack}", {"missing": missing})
        return None

    async def attempt(self, attempts: Attempts, last: tuple[Failure, Any] | None) -> Step:
        """`last` is why the attempt before failed, and what it gave."""
        budgets, most = self._env.budgets, self._env.options.task_timeout or inf
        seconds = min(most, budgets.seconds_left)
        if seconds <= 0:
            return Step(None, budgets.late())
        try:
            async with asyncio.timeout(None if seconds == inf else seconds):
                return await self._perform(attempts, last)
        except TimeoutError:
            return Step(
                None,
                budgets.late()
                if seconds < most
                else Failure("task_timeout", f"it took more than {most:g} s"),
            )

    async def check_result(self, value: Any) -> Failure | None:
        task = self._task
        if not is_storable(value):
            return Failure("invalid_result", "its result holds something that is not data")
        if task.type == "synthesis_gate" and value in (None, "", [], {}):
            return Failure("empty_result", "the gate's result is empty")
        if self._predicate is None:
            return None
        limits = replace(self._env.options.whole.programs.run_limits, timeout=_PREDICATE_SECONDS)
        step = await self._predicate.arun(
            {"result": value, "input": task.input, "depends": self.upstream}, limits=limits
        )
        if step.fail is not None and step.fail.reason == "failed":
            return Failure(UNVERIFIED, shortened(step.fail.details.get("value"), None))
        if step.fail is not None:
            return Failure("verification_error", f"the predicate ended with {step.fail}")
        if step.value is True:
            return None
        if isinstance(step.value, str) and step.value.strip():
            return Failure(UNVERIFIED, step.value)
        gave = shortened([step.value], 200)[1:].removesuffix("]")
        return Failure(
            UNVERIFIED, f"the result did not pass {task.verification}, which gave {gave} and not true"
        )

    async def check_decision(self, decision: Any) -> Failure | None:
        """For a review. To fail its predicate is a rejection too."""
        if is_rejection(decision, is_typed=self._task.signature is not None):
            return Failure(REJECTED, f"the decision was {shortened(decision, 500)}")
        try:
            Contract.of(str(result_type(self._task))).result(decision)
        except Stop as misfit:
            return failure(misfit)
        fail = await self.check_result(decision)
        return replace(fail, reason=REJECTED) if fail and fail.reason == UNVERIFIED else fail

    async def _perform(self, attempts: Attempts, last: tuple[Failure, Any] | None) -> Step:
        env = self._env
        if self._program is None:
            return await self._ask(attempts, last)
        limits = env.options.whole.programs.run_limits
        inputs = {**env.options.context, RESULTS: self.upstream}
        request = self._program._run_request(inputs, env.tools.tools, limits, None)
        replay = Replay(attempts.log, attempts.prefix)
        step = await execute_async(replace(request, hooks=tracing_hooks(), replay=replay, span_name=None))
        if step.fail is not None:  # a client's exception may quote its key
            step.fail = replace(step.fail, message=redact(step.fail.message))
        return step

    async def _ask(self, attempts: Attempts, last: tuple[Failure, Any] | None) -> Step:
        task, env = self._task, self._env
        is_gate = task.type == "synthesis_gate"
        tools = {} if is_gate else dict(map(env.tools.find, self._agent.tools))
        is_text = task.output == "text" or (task.output == "auto" and not tools)
        mission = joined(
            self._agent.prompt,
            self.input,
            prompt("gate") if is_gate else None,
            # A model that writes no program has no other way to see the rest.
            quoted_results(self.upstream, None if is_text or is_gate else _SHOWN_TO_A_PROGRAMMER),
            last
            and f"An earlier attempt at this failed. Do better.\n{quoted_failure(*last, _SHOWN_TO_A_JUDGE)}",
            AgentReplay(attempts.log, attempts.path, Concurrent(), Budgets()).writes(),
        )
        options: dict[str, Any] = {
            "name": task.agent,
            "tools": tools,
            "output": "text" if is_text else "ptc_lisp",
        }
        if task.signature is not None:
            options["signature"] = str(result_type(task))
        if is_gate:  # it has nothing to explore, but may mend its answer
            options |= {"max_turns": 1, "retry_turns": env.options.whole.turns.max_turns - 1}
        if self.upstream or last:
            options["system_prompt"] = {"suffix": prompt("quoted")}
        inputs = {**env.options.context, **({RESULTS: self._visible} if self._visible else {})}
        agent, inside = env.agent(mission or task.id, **options), (attempts.log, attempts.prefix)
        context = None if is_text else inputs
        step = await run_agent(agent._options, agent._tools, context, Concurrent(), inside=inside)
        if step.ok and is_text and task.signature is None:
            step.value = _data_or_text(step.value)
        return step


def _data_or_text(reply: str) -> Any:
    """Only a reply that is JSON from end to end is data."""
    body = fenced[1] if (fenced := _FENCED.fullmatch(reply.strip())) else reply
    try:
        json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return reply
    return next(iter(json_in(body)), reply)
