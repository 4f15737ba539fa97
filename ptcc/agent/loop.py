"""The loop: ask the model, act on its reply, tell it what happened."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import Any, Final

from ptc_runtime import Failure, Step
from ptc_runtime.effects.log import EffectLog
from ptc_runtime.effects.replay import Replay
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import Stop
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import as_inputs
from ptc_runtime.run.resuming import ENDS_THE_RUN, EffectOptions, close_log, open_log
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ANY
from ptcc.agent.budget import COST_UNKNOWN, says_stop
from ptcc.agent.compaction import compacted
from ptcc.agent.drivers import Concurrent, Driver
from ptcc.agent.feedback import Feedback, progress
from ptcc.agent.language_spec import PromptContext
from ptcc.agent.options import Options
from ptcc.agent.prompting import Prompts
from ptcc.agent.replay import AgentReplay
from ptcc.agent.replies import Outcome, Replies, exchange, offered_tools
from ptcc.agent.results import AgentStep, ChatStep, Phase, Turn
from ptcc.agent.runner import ProgramRunner
from ptcc.agent.scope import AgentScope, enter_scope
from ptcc.agent.slips import HeldResults
from ptcc.codemode.feedback import names_of
from ptcc.codemode.grammar import grammar
from ptcc.llm import LLMError, LLMRequest, LLMResponse, Message, complete
from ptcc.tracing import trace
from ptcc.tracing.spans import run_span, turn_span

_INVALID_ANSWERS: Final = frozenset({"return_validation_failed", "direct_final_invalid"})
_MODEL_FAULTS: Final = frozenset({"empty_response", "llm_error"})
_TEXT_ANSWER_FAULTS: Final = frozenset({"json_parse_error", "validation_error"})
_OVERSPENT: Final = frozenset({"budget_callback_exceeded", "mission_timeout"})
_ASKED_AGAIN: Final = {"cut_off": "Send all of it again, shorter.", "empty_reply": "Try again."}


async def run_agent(
    options: Options, tools: Toolbox, context: Any, driver: Driver,
    *, chat: Sequence[Message] | None = None, compiling: bool = False,
    effects: EffectOptions | None = None, inside: tuple[EffectLog, str] | None = None,
) -> AgentStep:  # fmt: skip
    """With `chat`, the conversation so far, it gives a `ChatStep`.

    An agent that is a tool is `inside` the log of the run that called it, at a prefix.
    """
    task, concurrent = options.task, isinstance(driver, Concurrent)
    step = AgentStep() if chat is None else ChatStep()
    step.name, step.field_descriptions = task.name, dict(task.field_descriptions)
    step.signature = task.contract.signature if task.contract else None
    with (
        trace() if options.records.debug else nullcontext(),
        enter_scope(options.model, options.budgets, options.turns.total, concurrent=concurrent) as scope,
    ):
        loop = AgentLoop(options, tools, context, scope, driver, chat or (), compiling)
        with run_span(task.name, prompt=loop.prompts.mission) as span:
            if inside is None:
                await _run_with_log(loop, step, effects or {}, driver)
            else:
                step.value, step.fail = await loop.run(*inside)
            loop.record_in(step)
            step.trace_id = span.trace_id
            span.set(value=step.value, turns=step.usage.turns)
            if step.fail is not None:
                span.fail(step.fail.reason, step.fail.message)
    if scope.parent is not None:
        scope.parent.children.append(step)
    return step


async def _run_with_log(loop: "AgentLoop", step: AgentStep, effects: EffectOptions, driver: Driver) -> None:
    try:
        log = await driver.compute(partial(open_log, loop.prompts.mission, effects))
    except Stop as unopened:
        step.fail = failure(unopened)
        return
    with log.interruptible():
        step.value, step.fail = await loop.run(log, "")
    step._log = Replay(log)
    await driver.compute(partial(close_log, log, step))


def preview_request(options: Options, tools: Toolbox, context: Any) -> LLMRequest:
    with enter_scope(options.model, options.budgets, options.turns.total, concurrent=False) as scope:
        return AgentLoop(options, tools, context, scope, Concurrent(), (), False).request(1)


class AgentLoop:
    def __init__(
        self, options: Options, tools: Toolbox, context: Any, scope: AgentScope, driver: Driver,
        history: Sequence[Message], compiling: bool,
    ) -> None:  # fmt: skip
        if isinstance(context, AgentStep):
            notes = context.field_descriptions | options.task.context_descriptions
            options = options.updated(context_descriptions=notes)
        self._options, self._scope, self._budgets, self._driver = options, scope, scope.budgets, driver
        task, turns, layout = options.task, options.turns, options.prompts.format_options
        inputs, self._bad_inputs = _inputs(context, task.contract)
        runner = self._runner = ProgramRunner(
            options.programs, turns, layout, task.contract, tools, inputs, scope, driver, compiling
        )
        self._feedback = Feedback(layout, turns, task.float_precision)
        held = HeldResults(runner, driver)
        self._replies = Replies(turns, runner, held, self._feedback, task.reply_schema, options.check_answer)
        self.prompts = Prompts(task, turns, options.prompts, runner)
        first = self.prompts.first_message(self._feedback.status(1, self._budgets.turns_left))
        self._messages, self._mission_at = [*history, {"role": "user", "content": first}], len(history)
        self._turns: list[Turn] = []
        self._system: str | None = None
        self._fell_back = False

    async def run(self, log: EffectLog, prefix: str) -> tuple[Any, Failure | None]:
        self._runner.replay = AgentReplay(log, prefix, self._driver, self._budgets)
        total = self._options.turns.total
        if (unable := self._cannot_start()) is not None:
            return None, unable
        for number in range(1, total + 1):
            if (spent := self._budgets.take_turn()) is not None:
                return self._out_of_budget(spent)
            self._turns.append(turn := Turn(number, self._phase(number)))
            with turn_span(number) as span:
                ends = await self._take_turn(turn)
                span.set(program=turn.program, value=turn.value, prints=turn.prints, feedback=turn.feedback)
                if turn.fail is not None:
                    span.fail(turn.fail.reason, turn.fail.message)
            if (unsaved := self._runner.save_journal()) is not None:
                return None, unsaved
            if turn.fail is not None and turn.fail.reason in ENDS_THE_RUN:
                return None, turn.fail
            if ends and turn.fail is None:
                return turn.value, None
            if self._budgets.seconds_left <= 0:
                return self._out_of_budget(self._budgets.late())
            if ends and turn.fail is not None:
                return self._out_of_budget(turn.fail) if turn.fail.reason in _OVERSPENT else (None, turn.fail)
            if turn.fail is not None:
                self._replies.fallback = None  # the model wanted more than that value, and did not get it
            if number < total and (stopped := self._reason_to_stop(turn)) is not None:
                return None, stopped
        return self._out_of_turns()

    def request(self, number: int) -> LLMRequest:
        turns, runner, compaction = self._options.turns, self._runner, self._options.prompts.compaction
        context = PromptContext(number, self._scope.llm, runner.memory, list(self._messages))
        self._system = self.prompts.system(context)
        tools, is_text = offered_tools(turns, runner), turns.output == "text"
        working = turns.runs_programs and (self._phase(number) == "normal" or turns.single_shot)
        names, thinking = list(runner.program_tools().public), self._options.prompts.thinking
        return LLMRequest(
            system=self._system,
            messages=compacted(self._messages, self._mission_at, number, [*runner.memory], compaction),
            tools=tools,
            schema=self._options.task.reply_schema if is_text else None,
            turn=number,
            output=turns.output,
            tool_names=names if working else [],
            tool_choice="none" if is_text and tools and number == turns.total else "auto",
            grammar=None if is_text or tools else grammar("gbnf", names, fenced=True, thinking=thinking),
        )

    def record_in(self, step: AgentStep) -> None:
        runner, records = self._runner, self._options.records
        step.prompt, step.memory, step.tool_cache = self.prompts.mission, runner.memory, runner.tool_cache
        step.journal, step.summaries = (
            dict(runner.session.journal),
            dict(runner.session.summaries),
        )
        step.prints = [line for each in runner.steps for line in each.prints]
        step._calls = [call for each in runner.steps for call in each._calls]
        if (last := self._replies.fallback if self._fell_back else self._replies.latest) is not None:
            step._warnings = last.warnings
        if step.fail is not None and runner.steps:
            step._exception = runner.steps[-1].exception
        step.turns, step.child_steps = self._turns if records.trace else [], self._scope.children
        step._usage = replace(
            self._scope.budget.usage,
            turns=len(self._turns),
            tool_calls=len(step._calls),
            tool_time=sum(each.usage.tool_time for each in runner.steps),
            fallback_used=self._fell_back,
        )
        if records.collect_messages:
            system = [] if self._system is None else [{"role": "system", "content": self._system}]
            step.messages = system + self._messages

    def _cannot_start(self) -> Failure | None:
        """What ends the run before the model is asked anything."""
        scope, prelude = self._scope, self._options.programs.prelude
        if self._bad_inputs is not None:
            return self._bad_inputs
        if scope.llm is None:
            return Failure("llm_required", "there is no model: pass llm= to the agent or to this run")
        if scope.depth >= scope.max_depth:
            return Failure("max_depth_exceeded", f"agents may be nested only {scope.max_depth} deep")
        unmet: Failure | None = prelude and prelude._unmet(self._runner.program_tools())
        return unmet or self._runner.save_journal()

    def _reason_to_stop(self, turn: Turn) -> Failure | None:
        """Asked of a turn that another would follow."""
        if (guard := self._options.turns.continuation_guard) is not None:
            message = f"the continuation guard ended the run after turn {turn.number}"
            return Failure("stopped", message) if says_stop(guard(turn), "continuation_guard") else None
        # The model's mended program would be likely to make the same calls again.
        if turn.fail and turn.program and (writes := self._runner.upstream_writes(turn.tool_calls)):
            names = names_of([f"{each['server']}/{each['tool']}" for each in writes])
            message = f"a program called {names}, which may write, and then failed with {turn.fail}"
            return Failure("partial_side_effects", message, {"matched_calls": writes, "last": turn.fail})
        return None

    async def _take_turn(self, turn: Turn) -> bool:
        """Whether the turn ends the run."""
        outcome = await self._ask_and_handle(turn)
        turn.memory = self._runner.memory
        told = [message for message in outcome.messages if message["role"] != "assistant"]
        if told and not outcome.ends:
            plan = progress(self._options.prompts, self._runner.session.summaries, turn.number)
            more = [
                self._runner.replay.writes(),
                plan,
                self._feedback.status(turn.number + 1, self._budgets.turns_left),
            ]
            told[-1]["content"] = "\n\n".join(filter(None, [told[-1]["content"], *more]))
            turn.feedback = "\n\n".join(message["content"] for message in told)
        self._messages += outcome.messages
        return outcome.ends

    async def _ask_and_handle(self, turn: Turn) -> Outcome:
        answer = await self._reply(turn.number)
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
        schema = self._options.task.reply_schema
        if self._options.turns.output == "text" and (schema is None or schema.get("type") == "string"):
            # Whatever the model said to a complaint would pass for the answer, so none is made.
            return Outcome(ends=answer.cause == "cut_off")
        return exchange(turn.response, f"Error: {answer}. {_ASKED_AGAIN[answer.cause]}")

    async def _reply(self, number: int) -> LLMResponse | LLMError | Failure:
        replay, request = self._runner.replay, self.request(number)
        if (logged := replay.reply(number)) is not None:
            return logged
        answer = await self._driver.wait(self._ask(request))
        if isinstance(answer, LLMResponse) or (isinstance(answer, LLMError) and answer.cause in _ASKED_AGAIN):
            replay.note_reply(number, answer)
        return await replay.save() or answer

    async def _ask(self, request: LLMRequest) -> LLMResponse | LLMError | Failure:
        model, scope, left = self._options.model, self._scope, self._budgets.seconds_left
        try:
            async with asyncio.timeout(left if isfinite(left) else None):
                return await complete(
                    scope.llm,
                    request,
                    registry=scope.registry,
                    retry=scope.retry,
                    on_chunk=model.on_chunk,
                    cache=model.cache,
                )
        except LLMError as error:
            return error
        except TimeoutError:
            return self._budgets.late()

    def _phase(self, number: int) -> Phase:
        last = self._options.turns.max_turns
        return "normal" if number < last else "must_return" if number == last else "retry"

    def _out_of_budget(self, spent: Failure) -> tuple[Any, Failure | None]:
        wants_partial = self._options.budgets.on_budget_exceeded == "return_partial"
        return self._fall_back(spent) if wants_partial and spent.reason != COST_UNKNOWN else (None, spent)

    def _out_of_turns(self) -> tuple[Any, Failure | None]:
        turns, contract, last = self._options.turns, self._options.task.contract, self._turns[-1].fail
        if last is not None:
            if last.reason in _INVALID_ANSWERS:
                last = replace(last, reason="validation_error")
            is_answer = turns.output == "text" and last.reason in _TEXT_ANSWER_FAULTS
            if turns.total == 1 or self._runner.compiling or is_answer or last.reason in _MODEL_FAULTS:
                return None, last
        elif turns.completion_mode == "explicit" and turns.output == "ptc_lisp":
            return None, Failure("must_return_missing", "the last program called neither `return` nor `fail`")
        reason = "budget_exhausted" if turns.retry_turns else "max_turns_exceeded"
        ending = "; no program called `return`" if turns.output == "ptc_lisp" else ""
        ending = ending if last is None else f"; the last ended with {last}"
        spent = Failure(reason, f"there was no answer in {turns.total} turns{ending}", {"last": last})
        # With no type to fit, any value that the model looked at would pass for the answer.
        is_typed = contract is not None and contract.signature.result != ANY
        return self._fall_back(spent) if is_typed and turns.completion_mode == "implicit" else (None, spent)

    def _fall_back(self, spent: Failure) -> tuple[Any, Failure | None]:
        """On the latest value that a program ended with, if it fits and no later turn failed."""
        attempt = self._replies.fallback
        if (
            attempt is not None
            and (found := self._options.check_answer(attempt.step.value, attempt.step))[1] is None
        ):
            self._fell_back = True
            return found
        return None, spent


def _inputs(context: Any, contract: Contract | None) -> tuple[Mapping[str, Any], Failure | None]:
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
