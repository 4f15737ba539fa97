"""Checks and runs one agent's programs and tool calls, and holds what lasts from turn to turn."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, Final

from ptc_runtime import Failure, Limits, Memory, Signature, Step, Tool, ToolCall
from ptc_runtime.budget.census import Census
from ptc_runtime.budget.meter import untimed
from ptc_runtime.effects.hooks import Invocation
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.effects.upstreams import CALL, dispatcher_in, is_upstream, with_upstreams
from ptc_runtime.run.execute import link
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import RunRequest, SessionState, one_call
from ptc_runtime.run.state import current_run
from ptc_runtime.signatures.types import ANY, canonical
from ptc_runtime.values.rounding import rounded
from ptcc.agent.budget import Budgets
from ptcc.agent.drivers import Driver
from ptcc.agent.journal import JournalFile
from ptcc.agent.options import Options
from ptcc.agent.previews import preview
from ptcc.api import SourceProgram
from ptcc.compiler.diagnostics import CompileError, Diagnostic, as_failure
from ptcc.compiler.header import request_for
from ptcc.compiler.pipeline import Compilation
from ptcc.tracing import redact, tracing_hooks

_NO_VALUE: Final = "\n(fail nil)"
"""Put after a program whose last value is not the answer, so that only its `return`s are held to the type."""
_SOONEST: Final = 1e-3
_ERROR: Final = ToolCall.__match_args__.index("error")


@dataclass(slots=True)
class Attempt:
    """One program, and what came of it."""

    source: str
    step: Step
    ran: bool
    fail: Failure | None
    before: Memory
    after: Memory
    warnings: list[Diagnostic] = field(default_factory=list)
    visible_calls: list[ToolCall] = field(default_factory=list)
    """Those of a failed program, less any to private tools."""


class Workbench:
    def __init__(
        self, options: Options, tools: Toolbox, inputs: Mapping[str, Any], *, trial: bool = False
    ) -> None:
        """In a `trial` each program stands alone, and a warning refuses it."""
        self._options, self._tools, self.inputs, self.trial = options, tools, inputs, trial
        self.tool_cache = dict(options.tool_cache or ())
        self.steps: list[Step] = []
        self._last_failure: Failure | None = None
        self._file = options.journal if isinstance(options.journal, JournalFile) else None
        journal, summaries = self._file._read() if self._file else (dict(options.journal or ()), {})
        self.session = SessionState(Memory(options.memory), journal, summaries)
        self._saving = Lock()
        self._saved: tuple[dict[str, Any], dict[str, str]] | None = None

    @property
    def memory(self) -> Memory:
        return self.session.memory

    def _all_tools(self) -> Toolbox:
        runtime = self._options.runtime
        return self._tools if runtime is None else with_upstreams(self._tools, runtime)

    def program_tools(self) -> Toolbox:
        tools = self._all_tools()
        if self._options.output == "ptc_lisp":
            return tools
        # What the runtime adds is for programs, whatever the caller's own tools are for.
        hidden = {name for name, tool in self._tools.public.items() if tool.expose == "native"}
        return Toolbox({name: tool for name, tool in tools.tools.items() if name not in hidden})

    @property
    def native_tools(self) -> dict[str, Tool]:
        if self._options.output == "ptc_lisp":
            return {}
        if self._options.runs_programs:
            return {name: tool for name, tool in self._tools.public.items() if tool.expose != "ptc_lisp"}
        return self.listed(self._all_tools())

    def listed(self, tools: Toolbox) -> dict[str, Tool]:
        """Those that the model is told of. It finds a server's tools by looking."""
        return {name: tool for name, tool in tools.public.items() if not self._is_a_servers(name)}

    def _is_a_servers(self, name: str) -> bool:
        return is_upstream(name) and name not in self._tools.tools

    async def run_program(
        self, source: str, driver: Driver, budgets: Budgets, remaining: Mapping[str, Any]
    ) -> Attempt:
        before = self.memory
        request, warnings = await driver.compute(partial(self._prepare, source))
        if isinstance(request, Failure):
            self._last_failure = request
            return Attempt(source, Step(None, request, before), False, request, before, before)
        request.budget, request.limits = remaining, _within(request.limits, budgets)
        step = await self._execute(request, driver)
        fail = step.fail or await driver.compute(partial(self._overflow, step.memory))
        if not self.trial:
            self.session = self.session.with_tasks_of(step)
            if fail is None:
                latest = await driver.compute(partial(self._for_history, step._result))
                self.session = self.session.with_result(step.memory, latest)
        self._last_failure = fail
        public = request.tools.public
        calls = [call for call in step.tool_calls if call.name in public]
        return Attempt(source, step, True, fail, before, self.memory, warnings, calls)

    async def call_natively(self, name: str, args: dict[str, Any], driver: Driver, budgets: Budgets) -> Step:
        """Through the gateway, as a program's call would go."""
        limits = replace(self._options.program_limits, isolation="inline", max_tool_calls=None)
        request = RunRequest(one_call(name, args), {}, Toolbox(self.native_tools), _within(limits, budgets))
        request.hooks, request.tool_cache = tracing_hooks(), self.tool_cache
        return await self._execute(request, driver)

    async def _execute(self, request: RunRequest, driver: Driver) -> Step:
        self.steps.append(step := await driver.execute(request))
        # A client's exception may quote its key.
        if step.fail is not None:
            step.fail = replace(step.fail, message=redact(step.fail.message))
        for call in step._calls:
            call[_ERROR] = call[_ERROR] and redact(call[_ERROR])
        return step

    def answer(self, value: Any) -> tuple[Any, Failure | None]:
        """What the caller gets for an exported value, if it fits the signature."""
        contract, schema = self._options.contract, self._options.whole_schema
        try:
            value = rounded(value, self._options.float_precision)
            value = value if contract is None else contract.result(value)
        except Exception as error:
            return None, failure(error)
        misfit = schema.misfit(value) if schema else None
        return value if misfit is None else None, misfit

    def upstream_writes(self, calls: Iterable[ToolCall]) -> list[dict[str, str]]:
        """The upstream tools among `calls` that do not say that they only read."""
        if (dispatcher := dispatcher_in(self._all_tools())) is None:
            return []
        targets = dict.fromkeys(
            (call.args["server"], call.args["tool"]) if call.name == CALL else call.name.partition("/")[::2]
            for call in calls
            if call.name == CALL or self._is_a_servers(call.name)
        )
        return [
            {"server": server, "tool": tool} for server, tool in targets if dispatcher.may_write(server, tool)
        ]

    def save_journal(self) -> Failure | None:
        try:
            self._save(self.session.journal, self.session.summaries)
        except (OSError, ValueError, RecursionError) as error:
            return Failure("journal_error", f"the journal could not be saved: {error}")
        return None

    def _save_tasks_so_far(self, _: Invocation, proceed: Callable[[], Any]) -> Any:
        """Before each tool call, so that a crash in the middle of a program loses no finished task."""
        run = current_run()
        with untimed():
            self._save(run.journal, {**self.session.summaries, **run.summaries})
        return proceed()

    def _save(self, tasks: Mapping[str, Any], summaries: Mapping[str, str]) -> None:
        with self._saving:  # parallel branches must not write their copies out of order
            if self._file is not None and (latest := (dict(tasks), dict(summaries))) != self._saved:
                self._file.save(*latest)
                self._saved = latest

    def _prepare(self, source: str) -> tuple[RunRequest | Failure, list[Diagnostic]]:
        options, inputs = self._options, self.inputs
        if self._last_failure is not None and not self.trial:
            inputs = {"fail": {"reason": self._last_failure.reason, "message": self._last_failure.message}}
            inputs |= self.inputs
        tools, hooks = self.program_tools(), tracing_hooks()
        if self._file is not None:
            hooks = (self._save_tasks_so_far, *hooks)
        program = SourceProgram(source, prelude=options.prelude, keeps_result=True)
        limits = options.program_limits
        request = link(RunRequest(program, inputs, tools, limits, self.session, hooks, self.tool_cache))
        if isinstance(request, Step):
            assert request.fail is not None
            return request.fail, []
        try:
            found = self._diagnose(source, tools)
        except Exception as bug:
            return failure(bug), []
        if any(self.trial or each.severity == "error" for each in found):
            return as_failure(CompileError(source, found)), []
        return request, found

    def _diagnose(self, source: str, tools: Toolbox) -> list[Diagnostic]:
        """The program is compiled without the signature, so that a wrong `return` keeps its definitions."""
        options, prelude = self._options, self._options.prelude
        last_value_counts = self.trial or options.single_shot
        request = request_for(
            source if last_value_counts else source + _NO_VALUE,
            self._signature_seen(),
            tools,
            remembered=frozenset(self.memory),
            prelude=prelude,
            prelude_digest=prelude and prelude._digest,
        )
        return Compilation(request, options.program_limits.timeout).diagnostics

    def _signature_seen(self) -> Signature:
        """Every input is named in it, so that reading any other draws a warning."""
        contract = self._options.contract
        declared = contract.signature if contract else Signature((), ANY, open=True)
        if self.trial and not declared.open:
            return declared
        names = [name for name in self.inputs if isinstance(name, str)] + ["fail"] * (not self.trial)
        taken = {canonical(name) for name, _ in declared.params}
        others = {canonical(name): (name, ANY) for name in names if canonical(name) not in taken}
        result = declared.result if self._options.output == "ptc_lisp" else ANY
        return Signature((*declared.params, *others.values()), result)

    def _overflow(self, memory: Memory) -> Failure | None:
        most = self._options.memory_limit
        if self._fit(memory._values.values(), most):
            return None
        return Failure("memory_limit_exceeded", f"the definitions take more than {most:,} bytes: keep less")

    def _for_history(self, result: Any) -> Any:
        layout = self._options.format_options
        most = layout.history_max_bytes
        return (
            result
            if most is None or self._fit([result], most)
            else preview(result, most, layout.feedback_limit)
        )

    def _fit(self, values: Iterable[Any], most: int | None) -> bool:
        return most is None or Census(self.inputs, lambda: None).count(values, {}, most) <= most


def _within(limits: Limits, budgets: Budgets) -> Limits:
    left = max(budgets.seconds_left, _SOONEST)
    return replace(limits, wall_timeout=left) if left < (limits.wall_timeout or float("inf")) else limits
