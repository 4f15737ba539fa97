"""Checks and runs one agent's programs and tool calls, and holds what lasts from turn to turn."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Final

from ptc_runtime import Failure, Memory, Signature, Step, Tool, ToolCall
from ptc_runtime.budget.census import Census
from ptc_runtime.budget.meter import untimed
from ptc_runtime.effects.hooks import Invocation
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.effects.upstreams import CALL, dispatcher_in, is_upstream, with_upstreams
from ptc_runtime.run.execute import link, refused
from ptc_runtime.run.request import Executable, RunRequest, SessionState, one_call
from ptc_runtime.run.state import current_run
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ANY, canonical
from ptc_runtime.values import Keyword
from ptcc.agent.carried import CarriedSlips
from ptcc.agent.drivers import Driver
from ptcc.agent.journal import JournalFile, JournalWriter
from ptcc.agent.options import FormatOptions, ProgramOptions, TurnOptions
from ptcc.agent.replay import AgentReplay
from ptcc.agent.scope import AgentScope
from ptcc.api import SourceProgram
from ptcc.codemode.extraction import ModelSource
from ptcc.codemode.feedback import Attempt
from ptcc.codemode.previews import preview
from ptcc.compiler.diagnostics import CompileError, as_failure
from ptcc.tracing.secrets import redact
from ptcc.tracing.spans import tracing_hooks

_SOONEST: Final = 1e-3
_ERROR: Final = ToolCall.__match_args__.index("error")


class ProgramRunner:
    replay: AgentReplay
    """Set when the run starts."""

    def __init__(
        self, options: ProgramOptions, turns: TurnOptions, layout: FormatOptions, contract: Contract | None,
        tools: Toolbox, inputs: Mapping[str, Any], scope: AgentScope, driver: Driver, compiling: bool,
    ) -> None:  # fmt: skip
        """When `compiling`, each program stands alone, and a warning from the checker refuses it."""
        self.options, self._turns, self._layout, self._contract = options, turns, layout, contract
        self._tools, self.inputs, self._scope, self._driver = tools, inputs, scope, driver
        self.compiling = compiling
        self.tool_cache = dict(options.tool_cache or ())
        self.steps: list[Step] = []
        self._carried = CarriedSlips()
        self._last_failure: Failure | None = None
        file = options.journal if isinstance(options.journal, JournalFile) else None
        journal, summaries = file._read() if file else (dict(options.journal or ()), {})
        self.session = SessionState(Memory(options.memory), journal, summaries)
        self._file = None if file is None else JournalWriter(file.path)

    @property
    def memory(self) -> Memory:
        return self.session.memory

    def _all_tools(self) -> Toolbox:
        runtime = self.options.runtime
        return self._tools if runtime is None else with_upstreams(self._tools, runtime)

    def program_tools(self) -> Toolbox:
        tools = self._all_tools()
        if self._turns.output == "ptc_lisp":
            return tools
        # What the runtime adds is for programs, whatever the caller's own tools are for.
        hidden = {name for name, tool in self._tools.public.items() if tool.expose == "native"}
        return Toolbox({name: tool for name, tool in tools.tools.items() if name not in hidden})

    @property
    def native_tools(self) -> dict[str, Tool]:
        if self._turns.output == "ptc_lisp":
            return {}
        if self._turns.runs_programs:
            return {name: tool for name, tool in self._tools.public.items() if tool.expose != "ptc_lisp"}
        return self.listed(self._all_tools())

    def listed(self, tools: Toolbox) -> dict[str, Tool]:
        """Those that the model is told of. It finds a server's tools by looking."""
        return {name: tool for name, tool in tools.public.items() if not self._is_from_a_server(name)}

    def _is_from_a_server(self, name: str) -> bool:
        return is_upstream(name) and name not in self._tools.tools

    async def run_program(self, source: str, turn: int) -> Attempt:
        before, driver = self.memory, self._driver
        mended = await driver.compute(partial(ModelSource.of, source, self.options.run_limits))
        request = await driver.compute(partial(self._prepare, source := mended.text))
        if isinstance(request, Step):
            await driver.compute(partial(mended.annotate, request, self._tools, self.inputs))
            self._last_failure = request.fail
            return Attempt(source, request, False, request.fail, before, before)
        request.budget = self._remaining(turn)
        step = await self._execute(request)
        await driver.compute(partial(mended.annotate, step, self._tools, self.inputs))
        warnings = await driver.compute(lambda: step.warnings)  # this may read all the data
        fail = step.fail or await driver.compute(partial(self._overflow, step.memory))
        if not self.compiling:
            self.session = self.session.with_tasks_of(step)
            if fail is None:
                latest = await driver.compute(partial(self._for_history, step._result))
                self.session = self.session.with_result(step.memory, latest)
        self._last_failure = fail
        attempt = Attempt(source, step, True, fail, before, self.memory, warnings, request.tools)
        await driver.compute(partial(self._carried.follow, attempt))
        self.replay.latest_failed = lambda: attempt.fail is not None
        return attempt

    async def call_natively(self, name: str, args: dict[str, Any]) -> Step:
        """Through the gateway, as a program's call would go."""
        limits = replace(self.options.run_limits, isolation="inline", max_tool_calls=None)
        request = RunRequest(one_call(name, args), {}, Toolbox(self.native_tools), limits)
        request.hooks, request.tool_cache = tracing_hooks(), self.tool_cache
        return await self._execute(request)

    async def _execute(self, request: RunRequest) -> Step:
        left = max(self._scope.budgets.seconds_left, _SOONEST)
        if left < (request.limits.wall_timeout or float("inf")):
            request.limits = replace(request.limits, wall_timeout=left)
        request.span_name = None
        self.steps.append(step := await self.replay.execute(request))
        # A client's exception may quote its key.
        if step.fail is not None:
            step.fail = replace(step.fail, message=redact(step.fail.message))
        for call in step._calls:
            call[_ERROR] = call[_ERROR] and redact(call[_ERROR])
        return step

    def _remaining(self, turn: int) -> dict[str, Any]:
        """What `(budget/remaining)` gives."""
        turns, scope, usage = self._turns, self._scope, self._scope.budget.usage
        tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "total": usage.total_tokens}
        remaining = {
            "turns": scope.budgets.turns_left,
            "work-turns": max(turns.max_turns - turn, 0),
            "retry-turns": min(turns.retry_turns, turns.total - turn),
            "depth": _keyed({"current": scope.depth + 1, "max": scope.max_depth}),
            "tokens": _keyed(tokens),
            "llm-requests": usage.llm_requests,
        }
        return _keyed(remaining)

    def upstream_writes(self, calls: Iterable[ToolCall]) -> list[dict[str, str]]:
        """The upstream tools among `calls` that do not say that they only read."""
        if (dispatcher := dispatcher_in(self._all_tools())) is None:
            return []
        targets = dict.fromkeys(
            (call.args["server"], call.args["tool"]) if call.name == CALL else call.name.partition("/")[::2]
            for call in calls
            if call.name == CALL or self._is_from_a_server(call.name)
        )
        return [
            {"server": server, "tool": tool} for server, tool in targets if dispatcher.may_write(server, tool)
        ]

    def save_journal(self) -> Failure | None:
        try:
            if self._file is not None:
                self._file.save(self.session.journal, self.session.summaries)
        except (OSError, ValueError, RecursionError) as error:
            return Failure("journal_error", f"the journal could not be saved: {error}")
        return None

    def _save_tasks_so_far(self, _: Invocation, proceed: Callable[[], Any]) -> Any:
        """Before each tool call, so that a crash in the middle of a program loses no finished task."""
        assert self._file is not None
        with untimed():
            self._file.add((run := current_run()).journal, run.summaries)
        return proceed()

    def _prepare(self, source: str) -> RunRequest | Step:
        inputs, limits, tools = self.inputs, self.options.run_limits, self.program_tools()
        if (last := self._last_failure) is not None and not self.compiling:
            inputs = {"fail": {"reason": last.reason, "message": last.message}, **inputs}
        hooks = tracing_hooks() if self._file is None else (self._save_tasks_so_far, *tracing_hooks())
        program = SourceProgram(source, self._contract_to_check(), self.options.prelude, keeps_result=True)
        request = link(RunRequest(program, inputs, tools, limits, self.session, hooks, self.tool_cache))
        if isinstance(request, RunRequest) and isinstance(compiled := request.program, Executable):
            if self.compiling and (review := compiled.unit.review) and review.diagnostics:
                return refused(request, as_failure(CompileError(source, review.diagnostics)))
            # The answer is validated after the run, so that a wrong `return` keeps its definitions.
            shape = self._contract.result_shape if self._contract else ANY
            request.program = replace(compiled, contract=None, result_shape=shape)
        return request

    def _contract_to_check(self) -> Contract:
        """Every input is named in it, so that reading any other draws a warning."""
        declared = self._contract.signature if self._contract else Signature((), ANY, open=True)
        if self.compiling and not declared.open:
            return Contract.of(declared)
        names = [name for name in self.inputs if isinstance(name, str)] + ([] if self.compiling else ["fail"])
        taken = {canonical(name) for name, _ in declared.params}
        others = {canonical(name): (name, ANY) for name in names if canonical(name) not in taken}
        result = declared.result if self._turns.output == "ptc_lisp" else ANY
        contract = Contract.of(Signature((*declared.params, *others.values()), result))
        return contract if self._turns.single_shot else contract.for_returns_only()

    def _overflow(self, memory: Memory) -> Failure | None:
        most = self.options.memory_limit
        if self._fit(memory._values.values(), most):
            return None
        return Failure("memory_limit_exceeded", f"the definitions take more than {most:,} bytes: keep less")

    def _for_history(self, result: Any) -> Any:
        most, items = self._layout.history_max_bytes, self._layout.feedback_limit
        return result if most is None or self._fit([result], most) else preview(result, most, items)

    def _fit(self, values: Iterable[Any], most: int | None) -> bool:
        return most is None or Census(self.inputs, lambda: None).count(values, {}, most) <= most


def _keyed(entries: dict[str, Any]) -> dict[str, Any]:
    return {Keyword(name): value for name, value in entries.items()}
