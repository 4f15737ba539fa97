"""What a model's reply means in each mode."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Final

from ptc_runtime import Failure, Signature, Tool
from ptc_runtime.effects.documentation import notes_on_parameters
from ptc_runtime.run.resuming import ENDS_THE_RUN
from ptc_runtime.signatures.types import ANY
from ptc_runtime.values import Var
from ptcc.agent.carried import slips_in
from ptcc.agent.feedback import Feedback
from ptcc.agent.options import TurnOptions
from ptcc.agent.results import Turn
from ptcc.agent.runner import ProgramRunner
from ptcc.agent.slips import HeldResults
from ptcc.codemode.extraction import has_fenced_program, json_in, program_in, tidied
from ptcc.codemode.feedback import Attempt
from ptcc.llm import LLMResponse, LLMToolCall, Message
from ptcc.tracing.secrets import without_keys

LISP_EVAL: Final = "lisp_eval"

_LISP_EVAL_TOOL: Final = {
    "name": LISP_EVAL,
    "description": "Runs a PTC-Lisp program, and gives back its value and what it printed.",
    "parameters": {
        "type": "object",
        "properties": {"program": {"type": "string", "description": "The source, with no code fence."}},
        "required": ["program"],
    },
}
_FATAL: Final = frozenset({"prelude_attach_failed", "internal_error", "cancelled", *ENDS_THE_RUN})
_ONE_BLOCK: Final = "Reply with exactly one program, in one code block labelled `clojure`."


@dataclass(slots=True)
class Outcome:
    messages: list[Message] = field(default_factory=list)
    """The reply as the history keeps it, then what answers it."""
    ends: bool = False
    """Whether the turn's value or failure is the run's."""


def offered_tools(turns: TurnOptions, runner: ProgramRunner) -> list[dict[str, Any]]:
    tools = [
        {
            "name": name,
            "description": tool.description or "",
            "parameters": _parameters_of(tool),
        }
        for name, tool in runner.native_tools.items()
    ]
    return [*tools, dict(_LISP_EVAL_TOOL)] if turns.ptc_transport == "tool_call" else tools


def _parameters_of(tool: Tool) -> dict[str, Any]:
    schema = (tool.signature or Signature((), ANY, open=True)).input_json_schema()
    for path, note in notes_on_parameters(tool).items():
        name = path if path in schema["properties"] else path.partition(".")[0]
        if (described := schema["properties"].get(name)) is not None:
            line = without_keys(note if name == path else f"{path}: {note}")
            described["description"] = f"{described.get('description', '')}\n{line}".strip()
    return schema


class Replies:
    """Each method fills in the turn that it is given."""

    def __init__(
        self,
        turns: TurnOptions,
        runner: ProgramRunner,
        held: HeldResults,
        feedback: Feedback,
        schema: dict[str, Any] | None,
        check_answer: Callable[..., tuple[Any, Failure | None]],
    ) -> None:
        self._turns, self._runner, self._held, self._feedback = turns, runner, held, feedback
        self._schema, self._check_answer = schema, check_answer
        self._native_calls = 0
        self.latest: Attempt | None = None
        self.fallback: Attempt | None = None
        """The latest program that ended with a value and did not return it."""

    async def handle(self, response: LLMResponse, turn: Turn) -> Outcome:
        if self._turns.output == "ptc_lisp" and self._turns.ptc_transport != "tool_call":
            return await self._program_in_text(response.content, turn)
        if not response.tool_calls:
            return self._direct_answer(response, turn)
        if self._turns.output == "ptc_lisp":
            return await self._program_in_call(response, turn)
        return await self._calls_beside_text(response, turn)

    async def _program_in_text(self, reply: str, turn: Turn) -> Outcome:
        if isinstance(source := program_in(reply), Failure):
            turn.fail = source
            return exchange(reply, f"Error: {source.message}. {_ONE_BLOCK}")
        told, ends = await self._evaluate(source, turn)
        outcome = exchange(f"```clojure\n{source}\n```", told)
        return Outcome(outcome.messages[:1], ends=True) if ends else outcome

    async def _program_in_call(self, response: LLMResponse, turn: Turn) -> Outcome:
        ends, calls = False, response.tool_calls
        if len(calls) > 1:
            source: str | Failure = Failure("multiple_tool_calls", "make one call in a reply: none was run")
        else:
            source = _program_of(calls[0])
        if isinstance(source, Failure):
            turn.fail, told = source, f"Error: {source.message}."
        else:
            told, ends = await self._evaluate(source, turn)
        return Outcome([response.as_message(), *(call.answer(told) for call in calls)], ends)

    async def _evaluate(self, source: str, turn: Turn) -> tuple[str, bool]:
        """The feedback, and whether the run is over."""
        attempt = await self._attempt(source, turn)
        step, fail = attempt.step, attempt.fail
        if fail is None and (step._returned or self._turns.single_shot):
            turn.value, misfit = self._check_answer(step.value, step)
            if misfit is None:
                await self._held.hold(attempt, turn.number)
            else:
                attempt.fail = replace(misfit, reason="return_validation_failed")
            turn.fail = attempt.fail
            if turn.fail is None:
                return self._feedback.on_program(attempt, wants_value=True), True
        elif fail is None and step.value is not None and type(step._result) is not Var:
            self.fallback = None if slips_in(attempt) else attempt
        gave_up = fail is not None and fail.reason == "failed" and not self._runner.compiling
        return self._feedback.on_program(attempt), gave_up or self._is_fatal(fail)

    async def _attempt(self, source: str, turn: Turn) -> Attempt:
        if (attempt := await self._held.find(source)) is None:
            attempt = await self._runner.run_program(source, turn.number)
            turn.prints += attempt.step.prints
            turn.tool_calls += attempt.step.tool_calls
        turn.program, turn.value, turn.fail = attempt.source, attempt.step.value, attempt.fail
        turn.warnings += attempt.warnings
        self.latest = attempt
        return attempt

    def _is_fatal(self, fail: Failure | None) -> bool:
        if fail is not None and fail.reason == "memory_limit_exceeded":
            return self._runner.options.memory_strategy == "strict"
        return fail is not None and fail.reason in _FATAL

    async def _calls_beside_text(self, response: LLMResponse, turn: Turn) -> Outcome:
        messages, fatal = [response.as_message()], None
        for call in response.tool_calls:
            if fatal is not None or turn.number == self._turns.total:
                told = "Not run, since the mission is over."
            elif call.name == LISP_EVAL and self._turns.runs_programs:
                told = await self._lisp_eval_call(call, turn)
                fatal = turn.fail if self._is_fatal(turn.fail) else None
            else:
                told = await self._native_call(call, turn)
                fatal = turn.fail if turn.fail and turn.fail.reason in ENDS_THE_RUN else None
            messages.append(call.answer(told))
        return Outcome(messages, fatal is not None)

    async def _lisp_eval_call(self, call: LLMToolCall, turn: Turn) -> str:
        if isinstance(source := _program_of(call), Failure):
            turn.fail = source
            return f"Error: {source.message}."
        if (attempt := await self._attempt(source, turn)).fail is None:
            await self._held.hold(attempt, turn.number)
            turn.fail = attempt.fail
        return self._feedback.on_program(attempt, wants_value=True)

    async def _native_call(self, call: LLMToolCall, turn: Turn) -> str:
        most = self._runner.options.run_limits.max_tool_calls
        if call.error is not None:
            fail = Failure("invalid_tool_args", call.error)
        elif self._native_calls == most:
            fail = Failure(
                "tool_call_limit_exceeded", f"all {most} tool calls are used: answer with what you have"
            )
        else:
            step = await self._runner.call_natively(call.name, call.args)
            self._native_calls += len(step.tool_calls)
            turn.tool_calls += step.tool_calls
            if step.fail is None:
                return self._feedback.on_result(step.value)
            fail = step.fail
        turn.fail = fail
        return self._feedback.on_failure(fail)

    def _direct_answer(self, response: LLMResponse, turn: Turn) -> Outcome:
        reply, writes_programs = response.content, self._turns.output == "ptc_lisp"
        if writes_programs and (self._runner.compiling or has_fenced_program(reply)):
            turn.fail = Failure("no_code_found", f"a program is run only when it is passed to `{LISP_EVAL}`")
            return exchange(reply, f"Error: {turn.fail.message}.")
        turn.value, misfit = self._read_answer(reply)
        if misfit is None:
            return Outcome([response.as_message()], ends=True)
        turn.fail = replace(misfit, reason="direct_final_invalid") if writes_programs else misfit
        return exchange(
            reply, f"That answer cannot be used. Send it again, mended.\n{self._feedback.on_failure(misfit)}"
        )

    def _read_answer(self, reply: str) -> tuple[Any, Failure | None]:
        if (schema := self._schema) is None:
            return self._check_answer(reply)
        if not (values := json_in(reply)):
            if schema.get("type") == "string":  # such as a date or a keyword, written bare
                return self._check_answer(reply.strip())
            return None, Failure("json_parse_error", "the reply has no valid JSON in it")
        # A model that must write an object puts a list under some key.
        inner = [
            item for value in values if type(value) is dict and len(value) == 1 for item in value.values()
        ]
        for value in values + inner if schema.get("type") == "array" else values:
            if (found := self._check_answer(value))[1] is None:
                return found
        return self._check_answer(values[0])


def exchange(reply: str, told: str) -> Outcome:
    # Providers refuse a message with nothing in it.
    said = reply if reply.strip() else "(no reply)"
    return Outcome([{"role": "assistant", "content": said}, {"role": "user", "content": told}])


def _program_of(call: LLMToolCall) -> str | Failure:
    if call.name != LISP_EVAL:
        advice = f"call `{LISP_EVAL}`, and write `(tool/NAME {{...}})` in its program"
        return Failure("unknown_tool", f"`{call.name[:80]}` cannot be called directly: {advice}")
    program = call.args.get("program")
    if not isinstance(program, str) or not program.strip():
        return Failure("no_code_found", call.error or f"`{LISP_EVAL}` needs `program`, a string of source")
    return program_in(program) if program.lstrip().startswith("```") else tidied(program)
