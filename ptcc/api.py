"""`run`, `compile` and `check`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ptc_runtime import Limits, Memory, Step
from ptc_runtime.execute import Job, as_inputs, as_limits, execute, execute_async
from ptc_runtime.report import failure
from ptc_runtime.tools import Toolbox
from ptcc.cache import unit_for
from ptcc.diagnostics import CompileError, Diagnostic, as_failure
from ptcc.header import request_for
from ptcc.pipeline import Compilation, check_size
from ptcc.program import Program

Tools = Mapping[str, Any]


def compile(
    source: str,
    signature: Any = None,
    tools: Tools | None = None,
    *,
    limits: Limits | None = None,
    optimize: bool = True,
) -> Program:
    """Raises `CompileError` for a program with a fault. Of `limits`, only `max_source` applies here."""
    check_size(source, as_limits(limits))
    return Program(request_for(source, signature, tools, optimize=optimize))


def check(source: str, signature: Any = None, tools: Tools | None = None) -> list[Diagnostic]:
    """All the errors and warnings, in the order of the source. Nothing is run."""
    try:
        check_size(source)
        return Compilation(request_for(source, signature, tools)).diagnostics
    except CompileError as refused:
        return refused.diagnostics


def run(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: Any = None,
    memory: Mapping[str, Any] | None = None,
    *,
    limits: Limits | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
) -> Step:
    """Compiles and runs. A fault of the program or of a tool gives a failed Step, never an exception."""
    job = prepare(source, context, tools, signature, memory, limits, journal, optimize)
    return job if isinstance(job, Step) else execute(job)


async def arun(
    source: str,
    context: Any = None,
    tools: Tools | None = None,
    signature: Any = None,
    memory: Mapping[str, Any] | None = None,
    *,
    limits: Limits | None = None,
    journal: Mapping[str, Any] | None = None,
    optimize: bool = True,
) -> Step:
    """`run` that never blocks the event loop, and awaits async tools on it."""
    from asyncio import to_thread

    job = await to_thread(prepare, source, context, tools, signature, memory, limits, journal, optimize)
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
) -> Job | Step:
    """What to execute, or the failed Step of a program that is refused."""
    inputs, toolbox, limits = as_inputs(context), Toolbox.of(tools), as_limits(limits)
    for name, given in (("memory", memory), ("journal", journal)):
        if given is not None and not (
            isinstance(given, Mapping) and all(isinstance(key, str) for key in given)
        ):
            raise TypeError(f"{name} must be a mapping with strings as keys")
    remembered = Memory(memory)
    try:
        check_size(source, limits)
        request = request_for(
            source,
            signature,
            toolbox,
            remembered=frozenset(remembered),
            keeps_result=history is not None,
            optimize=optimize,
        )
    except CompileError as refused:
        return Step(None, as_failure(refused), remembered)
    try:
        unit = unit_for(request, limits.timeout)
    except CompileError as refused:
        return Step(None, as_failure(refused), remembered)
    except Exception as bug:
        return Step(None, failure(bug), remembered)
    return Job(unit, inputs, Toolbox.of(request.tools), limits, request.contract, remembered, history or (), journal)
