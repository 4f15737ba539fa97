"""The loop: ask the model, act on its reply, tell it what happened."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Final

from ptc_runtime import Failure, Step
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import Stop
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import as_inputs
from ptc_runtime.signatures.types import ANY
from ptc_runtime.values import Keyword, Var
from ptcc.agent.budget import says_stop
from ptcc.agent.compaction import compacted
from ptcc.agent.drivers import Concurrent, Driver
from ptcc.agent.feedback import Feedback, names_of, progress
from ptcc.agent.language_spec import PromptContext
from ptcc.agent.lineage import Lineage, descend
from ptcc.agent.options import Options
from ptcc.agent.prompting import Prompts
from ptcc.agent.replies import Outcome, Replies, exchange, offered_tools
from ptcc.agent.results import AgentStep, Phase, Turn
from ptcc.agent.workbench import Attempt, Workbench
from ptcc.llm import LLMError, LLMRequest, LLMResponse, Message, complete
from ptcc.tracing import run_span, trace, turn_span

_MISFITS: Final = frozenset({"return_validation_failed", "direct_final_invalid"})
_OF_THE_REPLY: Final = frozenset({"empty_response", "llm_error"})
_OF_THE_ANSWER: Final = frozenset({"json_parse_error", "validation_error"})
_ASKED_AGAIN: Final = {"cut_off": "Send all of it again, shorter.", "empty_reply": "Try again."}


@dataclass(frozen=True, slots=True)
class Mission:
    options: Options
    tools: Toolbox
    context: Any = None
    history: Sequence[Message] = ()
    trial: bool = False
    """Whether it is for `compile`."""


async def carry_out(mission: Mission, driver: Driver, step: AgentStep) -> AgentStep:
    """Fills `step` in."""
    options = mission.options
    step.name, step.field_descriptions = options.name, dict(options.field_descriptions)
    step.signature = options.contract.signature if options.contract else None
    with (
        trace() if options.debug else nullcontext(),
        descend(options, concurrent=isinstance(driver, Concurrent)) as lineage,
    ):
        run = Run(mission, lineage, driver)
        with run_span(options.name, prompt=run.prompts.mission) as span:
            step.value, step.fail = await run.until_done()
            run.record_in(step)
            step.trace_id = span.trace_id
            span.set(value=step.value, turns=step.usage.turns)
            if step.fail is not None:
                span.fail(step.fail.reason, step.fail.message)
    if lineage.parent is not None:
        lineage.parent.children.append(step)
    return step


class Run:
    def __init__(self, mission: Mission, lineage: Lineage, driver: Driver) -> None:
        options = self._options = mission.options
        self._lineage, self._budgets, self._driver = lineage, lineage.budgets, driver
        inputs, self._bad_inputs = _inputs(mission)
        self._bench = Workbench(options, mission.tools, inputs, trial=mission.trial)
        self._feedback = Feedback(options)
        self._replies = Replies(options, self._bench, self._run_program, self._call_natively)
        inherited = mission.context.field_descriptions if isinstance(mission.context, AgentStep) else {}
        self.prompts = Prompts(options, self._bench, inherited | options.context_descriptions)
        first = {"role": "user", "content": self.prompts.first_message(self._status(1))}
        self._messages, self._mission_at = [*mission.history, first], len(mission.history)
        self._turns: list[Turn] = []
        self._system: str | None = None
        self._fell_back = False

    async def until_done(self) -> tuple[Any, Failure | None]:
        options = self._options
        if (obstacle := self._obstacle()) is not None:
            return None, obstacle
        for number in range(1, options.most_turns + 1):
            if (spent := self._budgets.take_turn()) is not None:
                return self._out_of_budget(spent)
            self._turns.append(turn := Turn(number, self._phase(number)))
            with turn_span(number) as span:
                ends = await self._take(turn)
                span.set(program=turn.program, value=turn.value, prints=turn.prints, feedback=turn.feedback)
                if turn.fail is not None:
                    span.fail(turn.fail.reason, turn.fail.message)
            if (unsaved := self._bench.save_journal()) is not None:
                return None, unsaved
            if ends and turn.fail is None:
                return turn.value, None
            if self._budgets.seconds_left <= 0:
                return self._out_of_budget(self._budgets.late())
            if ends and turn.fail is not None:
                return self._out_of_budget(turn.fail) if _is_overspent(turn.fail) else (None, turn.fail)
            if number < options.most_turns and (stopped := self._reason_to_stop(turn)) is not None:
                return None, stopped
        return self._out_of_turns()

    def request(self, number: int) -> LLMRequest:
        options, bench = self._options, self._bench
        context = PromptContext(number, self._lineage.llm, bench.memory, list(self._messages))
        self._system = self.prompts.system(context)
        tools, is_text = offered_tools(options, bench), options.output == "text"
        working = options.runs_programs and (self._phase(number) == "normal" or options.single_shot)
        return LLMRequest(
            system=self._system,
            messages=compacted(self._messages, self._mission_at, number, [*bench.memory], options.compaction),
            tools=tools,
            schema=options.reply_schema if is_text else None,
            turn=number,
            output=options.output,
            tool_names=list(bench.program_tools().public) if working else [],
            tool_choice="none" if is_text and tools and number == options.most_turns else "auto",
        )

    def record_in(self, step: AgentStep) -> None:
        bench, options = self._bench, self._options
        step.prompt, step.memory, step.tool_cache = self.prompts.mission, bench.memory, bench.tool_cache
        step.journal, step.summaries = dict(bench.session.journal), dict(bench.session.summaries)
        step.prints = [line for each in bench.steps for line in each.prints]
        step._calls = [call for each in bench.steps for call in each._calls]
        step.turns, step.child_steps = self._turns if options.trace else [], self._lineage.children
        step._usage = replace(
            self._lineage.budget.usage,
            turns=len(self._turns),
            tool_calls=len(step._calls),
            tool_time=sum(each.usage.tool_time for each in bench.steps),
            fallback_used=self._fell_back,
        )
        if options.collect_messages:
            system = [] if self._system is None else [{"role": "system", "content": self._system}]
            step.messages = system + self._messages

    def _obstacle(self) -> Failure | None:
        """What ends the run before the model is asked anything."""
        lineage, prelude = self._lineage, self._options.prelude
        if self._bad_inputs is not None:
            return self._bad_inputs
        if lineage.llm is None:
            return Failure("llm_required", "there is no model: pass llm= to the agent or to this run")
        if lineage.depth >= lineage.max_depth:
            return Failure("max_depth_exceeded", f"agents may be nested only {lineage.max_depth} deep")
        unmet: Failure | None = prelude and prelude._unmet(self._bench.program_tools())
        return unmet or self._bench.save_journal()

    def _reason_to_stop(self, turn: Turn) -> Failure | None:
        """Asked of a turn that another would follow."""
        if (guard := self._options.continuation_guard) is not None:
            message = f"the continuation guard ended the run after turn {turn.number}"
            return Failure("stopped", message) if says_stop(guard(turn), "continuation_guard") else None
        # The model's mended program would be likely to make the same calls again.
        if turn.fail and turn.program and (writes := self._bench.upstream_writes(turn.tool_calls)):
            names = names_of([f"{each['server']}/{each['tool']}" for each in writes])
            message = f"a program called {names}, which may write, and then failed with {turn.fail}"
            return Failure("partial_side_effects", message, {"matched_calls": writes, "last": turn.fail})
        return None

    async def _take(self, turn: Turn) -> bool:
        """Whether the turn ends the run."""
        outcome = await self._hear(turn)
        turn.memory = self._bench.memory
        told = [message for message in outcome.messages if message["role"] != "assistant"]
        if told and not outcome.ends:
            more = [
                progress(self._options, self._bench.session.summaries, turn.number),
                self._status(turn.number + 1),
            ]
            told[-1]["content"] = "\n\n".join(filter(None, [told[-1]["content"], *more]))
            turn.feedback = "\n\n".join(message["content"] for message in told)
        self._messages += outcome.messages
        return outcome.ends

    async def _hear(self, turn: Turn) -> Outcome:
        answer = await self._driver.wait(self._ask(self.request(turn.number)))
        if isinstance(answer, Failure):
            turn.fail = answer
            return Outcome(ends=True)
        response = answer.response if isinstance(answer, LLMError) else answer
        if response is not None:
            turn.response, turn.fail = response.content, self._budgets.charge(response)
            if turn.fail is not None:
                return Outcome(ends=True)
        if not isinstance(answer, LLMError):
            return await self._replies.handle(answer, turn)
        reason = "empty_response" if answer.cause == "empty_reply" else "llm_error"
        turn.fail = Failure(reason, str(answer), {"cause": answer.cause})
        if answer.cause not in _ASKED_AGAIN:
            return Outcome(ends=True)
        if self._options.takes_any_text:
            # Whatever the model said to a complaint would pass for the answer, so none is made.
            return Outcome(ends=answer.cause == "cut_off")
        return exchange(turn.response, f"Error: {answer}. {_ASKED_AGAIN[answer.cause]}")

    async def _ask(self, request: LLMRequest) -> LLMResponse | LLMError | Failure:
        options, lineage, left = self._options, self._lineage, self._budgets.seconds_left
        try:
            async with asyncio.timeout(left if isfinite(left) else None):
                return await complete(
                    lineage.llm,
                    request,
                    registry=lineage.registry,
                    retry=lineage.retry,
                    on_chunk=options.on_chunk,
                    cache=options.cache,
                )
        except LLMError as error:
            return error
        except TimeoutError:
            return self._budgets.late()

    async def _run_program(self, source: str) -> Attempt:
        options, lineage, usage = self._options, self._lineage, self._lineage.budget.usage
        tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "total": usage.total_tokens}
        remaining = {
            "turns": self._budgets.turns_left,
            "work-turns": max(options.max_turns - len(self._turns), 0),
            "retry-turns": min(options.retry_turns, options.most_turns - len(self._turns)),
            "depth": _keyed({"current": lineage.depth + 1, "max": lineage.max_depth}),
            "tokens": _keyed(tokens),
            "llm-requests": usage.llm_requests,
        }
        return await self._bench.run_program(source, self._driver, self._budgets, _keyed(remaining))

    async def _call_natively(self, name: str, args: dict[str, Any]) -> Step:
        return await self._bench.call_natively(name, args, self._driver, self._budgets)

    def _phase(self, number: int) -> Phase:
        last = self._options.max_turns
        return "normal" if number < last else "must_return" if number == last else "retry"

    def _status(self, number: int) -> str:
        if self._options.output == "text" or number > self._options.most_turns:
            return ""
        return self._feedback.status(number, self._budgets.turns_left)

    def _out_of_budget(self, spent: Failure) -> tuple[Any, Failure | None]:
        wants_partial = self._options.on_budget_exceeded == "return_partial"
        return self._fall_back(spent) if wants_partial else (None, spent)

    def _out_of_turns(self) -> tuple[Any, Failure | None]:
        options, last = self._options, self._turns[-1].fail
        if last is not None:
            if last.reason in _MISFITS:
                last = replace(last, reason="validation_error")
            is_answer = options.output == "text" and last.reason in _OF_THE_ANSWER
            if options.most_turns == 1 or self._bench.trial or is_answer or last.reason in _OF_THE_REPLY:
                return None, last
        elif options.completion_mode == "explicit" and options.output == "ptc_lisp":
            return None, Failure("must_return_missing", "the last program called neither `return` nor `fail`")
        reason = "budget_exhausted" if options.retry_turns else "max_turns_exceeded"
        ending = "; no program called `return`" * (options.output == "ptc_lisp")
        ending = ending if last is None else f"; the last ended with {last}"
        spent = Failure(reason, f"there was no answer in {options.most_turns} turns{ending}", {"last": last})
        # With no type to fit, any value that the model looked at would pass for the answer.
        is_typed = options.contract is not None and options.contract.signature.result != ANY
        return self._fall_back(spent) if is_typed and options.completion_mode == "implicit" else (None, spent)

    def _fall_back(self, spent: Failure) -> tuple[Any, Failure | None]:
        """On the latest value that a program ended with, if that fits the signature."""
        steps = [s for s in self._replies.candidates if s.value is not None and type(s._result) is not Var]
        if steps and (found := self._bench.answer(steps[-1].value))[1] is None:
            self._fell_back = True
            return found
        return None, spent


def _inputs(mission: Mission) -> tuple[Mapping[str, Any], Failure | None]:
    context, contract = mission.context, mission.options.contract
    if isinstance(earlier := context, Step):
        if earlier.fail is not None:
            message = f"the step before this one failed with {earlier.fail}"
            return {}, Failure("chained_failure", message, {"upstream": earlier.fail})
        try:
            context = as_inputs(earlier.value)
        except TypeError:
            kind = type(earlier.value).__name__
            return {}, Failure("chain_error", f"a step is a context only if its value is a map, not a {kind}")
    inputs = as_inputs(context)
    try:
        return inputs if contract is None else contract.inputs(inputs), None
    except Stop as misfit:
        return inputs, failure(misfit)


def _is_overspent(fail: Failure) -> bool:
    return fail.reason in ("budget_callback_exceeded", "mission_timeout")


def _keyed(entries: dict[str, Any]) -> dict[str, Any]:
    return {Keyword(name): value for name, value in entries.items()}
