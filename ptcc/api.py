"""`run`, `compile` and `check`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ptc_runtime import Failure, Limits, Memory, Step
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptc_runtime.run.execute import Job, as_inputs, as_limits, execute, execute_async
from ptc_runtime.run.report import failure
from ptcc.compiler.cache import unit_for
from ptcc.compiler.diagnostics import CompileError, Diagnostic, as_failure
from ptcc.compiler.header import request_for
from ptcc.compiler.pipeline import Compilation, CompileRequest, check_size
from ptcc.program import Program

if TYPE_CHECKING:
    from ptcc.prelude import Prelude, Preludes


def compile(
    source: str,
    signature: Any = None,
    tools: Tools | None = None,
    prelude: "Preludes | None" = None,
    *,
    runtime: Runtime | None = None,
    limits: Limits | None = None,
    optimize: bool = True,
) -> Program:
    """Raises `CompileError` for a program with a fault. Of `limits`, only `max_source` applies here."""
    check_size(source, as_limits(limits))
    return Program(static_request(source, signature, tools, prelude, runtime, optimize), runtime)


def check(
    source: str,
    signature: Any = None,
    tools: Tools | None = None,
    prelude: "Preludes | None" = None,
    *,
    runtime: Runtime | None = None,
) -> list[Diagnostic]:
    """All the errors and warnings, in the order of the source. Nothing is run."""
    try:
        check_size(source)
        request = static_request(source, signature, tools, prelude, runtime)
        return Compilation(request.with_runtime(runtime)).diagnostics
    except CompileError as refused:
        return refused.diagnostics


def run(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: Any = None,
    memory: Mapping[str, Any] | None = None,
    prelude: "Preludes | None" = None,
    limits: Limits | None = None,
    *,
    runtime: Runtime | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
) -> Step:
    """Compiles and runs. A fault of the program or of a tool gives a failed Step, never an exception."""
    job = prepare(
        source, context, tools, signature, memory, limits, journal, optimize, None, prelude, runtime
    )
    return job if isinstance(job, Step) else execute(job)


async def arun(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: Any = None,
    memory: Mapping[str, Any] | None = None,
    prelude: "Preludes | None" = None,
    limits: Limits | None = None,
    *,
    runtime: Runtime | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
) -> Step:
    """`run` that never blocks the event loop, and awaits async tools on it."""
    from asyncio import to_thread

    job = await to_thread(
        prepare, source, context, tools, signature, memory, limits, journal, optimize, None, prelude, runtime
    )
    return job if isinstance(job, Step) else await execute_async(job)


def prepare(
    source: str,
    context: Any,
    tools: Tools | Toolbox | None,
    signature: Any,
    memory: Mapping[str, Any] | None,
    limits: Limits | None,
    journal: Mapping[str, Any] | None,
    optimize: bool,
    history: Sequence[Any] | None = None,
    prelude: "Preludes | None" = None,
    runtime: Runtime | None = None,
) -> Job | Step:
    """What to execute, or the failed Step of a program that is refused."""
    inputs, limits = as_inputs(context), as_limits(limits)
    toolbox = Toolbox.of(tools) if runtime is None else with_upstreams(tools, runtime)
    remembered, journal = Memory(checked_names("memory", memory)), checked_names("journal", journal)
    try:
        check_size(source, limits)
        attached = None if prelude is None else as_prelude(prelude)
        request = request_for(
            source,
            signature,
            toolbox,
            remembered=frozenset(remembered),
            keeps_result=history is not None,
            optimize=optimize,
            prelude=attached,
            prelude_digest=None if attached is None else attached._digest,
        )
    except CompileError as refused:
        return _refused(as_failure(refused), remembered, journal)
    if attached is not None and (unmet := attached._unmet(toolbox)) is not None:
        return _refused(unmet, remembered, journal)
    try:
        unit = unit_for(request, limits.timeout)
    except CompileError as refused:
        return _refused(as_failure(refused), remembered, journal)
    except Exception as bug:
        return _refused(failure(bug), remembered, journal)
    toolbox, library = Toolbox.of(request.tools), None if attached is None else attached._library
    return Job(unit, inputs, toolbox, limits, request.contract, remembered, history or (), journal, library)


def _refused(fail: Failure, memory: Memory, journal: Mapping[str, Any] | None) -> Step:
    """Nothing has run, so the Step hands on all that it was given."""
    step = Step(None, fail, memory)
    step.journal.update(journal or ())
    return step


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


def checked_names(what: str, given: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    if given is None or (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        return given
    raise TypeError(f"{what} must be a mapping with strings as keys")
