"""`run`, `compile` and `check`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from ptc_runtime import Failure, Limits, Step
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import RunRequest, SessionState, SignatureOf, as_inputs, as_limits
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.run.step import Value
from ptcc.compiler.cache import unit_for
from ptcc.compiler.diagnostics import CompileError, Diagnostic, as_failure, worker_faults_as_errors
from ptcc.compiler.earlier import function_sources
from ptcc.compiler.header import request_for
from ptcc.compiler.pipeline import AHEAD_OF_TIME, Compilation, CompileRequest, check_size
from ptcc.program import Program

if TYPE_CHECKING:
    from ptcc.prelude import Prelude, Preludes


def compile(
    source: str,
    signature: SignatureOf[Value] = None,
    tools: Tools | None = None,
    prelude: "Preludes | None" = None,
    *,
    runtime: Runtime | None = None,
    limits: Limits | None = None,
    optimize: bool = True,
) -> Program[Value]:
    """Raises `CompileError` for a program with a fault.

    If `limits` asks for isolation, a worker compiles it under them, and they are the default for its runs.
    If not, only `max_source` applies here.
    """
    check_size(source, limits := as_limits(limits))
    return Program(static_request(source, signature, tools, prelude, runtime, optimize), runtime, limits)


def check(
    source: str,
    signature: Any = None,
    tools: Tools | None = None,
    prelude: "Preludes | None" = None,
    *,
    runtime: Runtime | None = None,
    context: Any = None,
    memory: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
) -> list[Diagnostic]:
    """All the errors and warnings, in the order of the source. Nothing is run.

    With `context` or `memory`, what the program reads is also looked for in that data.
    `limits` bound the work as they would for `run`, and with isolation a worker reads the source.
    """
    inputs, remembered = None if context is None else as_inputs(context), SessionState.of(memory).memory
    for_data, reading = inputs is not None or bool(remembered), ReadingBudget(as_limits(limits))
    limits = limits or AHEAD_OF_TIME
    try:
        check_size(source, limits)
        request = static_request(source, signature, tools, prelude, runtime).with_runtime(runtime)
        functions = function_sources(remembered._values, source)
        request = replace(request, remembered=frozenset(remembered), functions=functions)
        if limits.isolation == "inline":
            found, review = Compilation(request, limits).findings(for_data=for_data)
        else:
            from ptcc.compiler.remote import check_in_worker

            with worker_faults_as_errors(source):
                found, review = check_in_worker(request, limits, for_data=for_data)
    except CompileError as refused:
        return refused.diagnostics
    return found if review is None else review.against(inputs, remembered._values, budget=reading)


def run(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: SignatureOf[Value] = None,
    memory: Mapping[str, Any] | None = None,
    prelude: "Preludes | None" = None,
    limits: Limits | None = None,
    *,
    runtime: Runtime | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
    **effects: Unpack[EffectOptions],
) -> Step[Value]:
    """Compiles and runs. A fault of the program or of a tool gives a failed Step, never an exception."""
    program, before = SourceProgram(source, signature, prelude, optimize), SessionState.of(memory, journal)
    return execute(RunRequest.of(program, context, tools, limits, runtime, before, effects))


async def arun(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: SignatureOf[Value] = None,
    memory: Mapping[str, Any] | None = None,
    prelude: "Preludes | None" = None,
    limits: Limits | None = None,
    *,
    runtime: Runtime | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
    **effects: Unpack[EffectOptions],
) -> Step[Value]:
    """`run` that never blocks the event loop, and awaits async tools on it."""
    program, before = SourceProgram(source, signature, prelude, optimize), SessionState.of(memory, journal)
    return await execute_async(RunRequest.of(program, context, tools, limits, runtime, before, effects))


@dataclass(frozen=True, slots=True)
class SourceProgram:
    """A program that is compiled when it is run, for the tools and definitions of that run."""

    source: str
    signature: Any = None
    prelude: "Preludes | None" = None
    optimize: bool = True
    keeps_result: bool = False
    """Whether the Step is to keep the result as a Lisp value too."""

    def compile(self, run: RunRequest) -> RunRequest | Failure:
        try:
            check_size(self.source, run.limits)
            attached = None if self.prelude is None else as_prelude(self.prelude)
            request = request_for(
                self.source,
                self.signature,
                run.tools,
                remembered=frozenset(run.session.memory),
                remembered_data=run.session.memory._data,
                functions=function_sources(run.session.memory._values, self.source),
                keeps_result=self.keeps_result,
                optimize=self.optimize,
                prelude=attached,
                prelude_digest=None if attached is None else attached._digest,
            )
        except CompileError as refused:
            return as_failure(refused)
        if attached is not None and (unmet := attached._unmet(run.tools)) is not None:
            return unmet
        try:
            unit, spent = unit_for(request, run.limits)
        except CompileError as refused:
            return as_failure(refused)
        except Exception as bug:
            return failure(bug)
        return replace(run, program=request.executable(unit), tools=Toolbox.of(request.tools), spent=spent)


def static_request(
    source: str,
    signature: Any,
    tools: Tools | None,
    prelude: "Preludes | None",
    runtime: Runtime | None = None,
    optimize: bool = True,
) -> CompileRequest:
    """For a program that is not run now. If `tools` is None, the prelude's needs for them wait till it is."""
    if prelude is None:
        return request_for(source, signature, tools, optimize=optimize)
    attached = as_prelude(prelude)
    request = request_for(
        source, signature, tools, optimize=optimize, prelude=attached, prelude_digest=attached._digest
    )
    attached._check_ahead(request.with_runtime(runtime), tools_given=tools is not None)
    return request


def as_prelude(given: "Preludes") -> "Prelude":
    from ptcc.prelude import Prelude

    return given if isinstance(given, Prelude) else Prelude.compile(given)
