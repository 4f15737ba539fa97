"""A compiled program, ready to run any number of times and from any number of threads."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Unpack

from ptc_runtime import Limits, Step
from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.run.execute import execute, execute_async, execute_plain, is_plain
from ptc_runtime.run.request import Executable, RunRequest, as_limits
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.run.runnable import Runnable
from ptc_runtime.run.step import Value
from ptc_runtime.run.unit import Unit
from ptcc.compiler.cache import unit_for
from ptcc.compiler.diagnostics import CompileError, worker_faults_as_errors
from ptcc.compiler.header import tools_declared_in
from ptcc.compiler.pipeline import AHEAD_OF_TIME, Compilation, CompileRequest

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future


def _compiled(request: CompileRequest, limits: Limits) -> Unit:
    with worker_faults_as_errors(request.source):
        return unit_for(request, AHEAD_OF_TIME if limits.isolation == "inline" else limits)[0]


class Program(Runnable, Generic[Value]):
    """Made by `ptcc.compile`. It pickles as its source and options, and is compiled again on arrival."""

    __slots__ = ("_overlapping", "_request", "_usual")

    def __init__(
        self, request: CompileRequest, runtime: Runtime | None = None, limits: Limits = DEFAULT_LIMITS
    ) -> None:
        if not isinstance(request, CompileRequest):
            raise TypeError("a program must be made by ptcc.compile(source)")
        tools = Toolbox.of(request.tools)
        if request.overlaps != tools.overlaps:
            request = replace(request, overlaps=tools.overlaps)
        self._request = request
        self._overlapping: Executable | None = None
        unit = _compiled(request.with_runtime(runtime), limits)
        declared = tools_declared_in(request.source)
        limits = DEFAULT_LIMITS if limits.isolation == "inline" else limits
        super().__init__(request.executable(unit), tools, declared, runtime, limits)
        usual = RunRequest(self._executable, {}, self._tools, self._limits)
        self._usual = usual if runtime is None and is_plain(usual) else None
        """The request of every run that gives only inputs, if one can serve them all."""

    def _executable_for(self, tools: Toolbox) -> Executable:
        """It is compiled once more when it first meets tools whose reads may overlap."""
        if self._request.overlaps or not (tools.overlaps and self._request.may_call_tools):
            return self._executable
        if self._overlapping is None:
            request = replace(self._request.with_runtime(self._runtime), overlaps=True)
            try:
                self._overlapping = replace(self._executable, unit=_compiled(request, self._limits))
            except CompileError:  # as when an upstream server's tools have changed since
                return self._executable
        return self._overlapping

    @property
    def source(self) -> str:
        return self._request.source

    @property
    def tools(self) -> frozenset[str]:
        """The names of the tools that it can call, itself or through its prelude."""
        return Compilation(self._request.with_runtime(self._runtime)).tool_names

    @property
    def python(self) -> str:
        """The generated code."""
        from ptcc.builder.python_text import module_listing

        return module_listing(Compilation(self._request.with_runtime(self._runtime)).module) + "\n"

    def run(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step[Value]:
        """`tools` and `runtime` default to those given to `compile`."""
        has_options = effects or tools is not None or limits is not None or runtime is not None
        if self._usual is not None and type(context) is dict and not has_options:
            return execute_plain(self._usual, context)
        return execute(self._run_request(context, tools, limits, runtime, effects))

    async def arun(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step[Value]:
        """`run` that never blocks the event loop, and awaits async tools on it."""
        return await execute_async(self._run_request(context, tools, limits, runtime, effects))

    def map(
        self,
        inputs: Iterable[Any],
        executor: "Executor | None" = None,
        *,
        tools: Tools | None = None,
        limits: Limits | None = None,
        buffersize: int | None = None,
    ) -> Iterator[Step[Value]]:
        """A Step for each context in `inputs`, in order. Without an executor, each runs when it is asked for.

        At most `buffersize` inputs are submitted and not yet given back: by default four for each core here.
        """
        if isinstance(inputs, Mapping | str | bytes) or not isinstance(inputs, Iterable):
            raise TypeError(f"inputs must be an iterable of contexts, not {type(inputs).__name__}")
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
        if buffersize is None:
            buffersize = 4 * (os.cpu_count() or 1)
        elif type(buffersize) is not int:
            raise TypeError(f"buffersize must be an integer, not {buffersize!r}")
        elif buffersize < 1:
            raise ValueError(f"buffersize must be above zero, not {buffersize}")
        self._toolbox(tools), as_limits(limits)  # misuse is reported now, and not by the first Step
        if executor is None:
            return (self.run(context, tools, limits) for context in inputs)
        return _in_order(executor, (_Task(self, context, tools, limits) for context in inputs), buffersize)

    def __call__(self, /, **inputs: Any) -> Value:
        """The value, or else raises `ProgramError`."""
        return self.run(inputs).unwrap()

    def _run_request(self, *given: Any, **more: Any) -> RunRequest:
        """What a worker compiled runs only in one, whatever a run's limits say."""
        request = super()._run_request(*given, **more)
        if request.limits.isolation == "inline" and self._limits.isolation != "inline":
            request.limits = replace(request.limits, isolation=self._limits.isolation)
        return request

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._request, self._runtime, self._limits)

    def __repr__(self) -> str:
        return f"<ptcc.Program {' '.join(self.source[:200].split())[:60]!r}>"


@dataclass(frozen=True, slots=True, eq=False)
class _Task:
    """One object and not a function with arguments, because Dask looks into arguments for keys and tasks."""

    program: Program
    context: Any
    tools: Tools | None
    limits: Limits | None
    nonce: bytes = field(default_factory=lambda: os.urandom(16))
    """Dask would otherwise run equal tasks only once, though tools have effects."""

    def __call__(self) -> Step:
        return self.program.run(self.context, self.tools, self.limits)


def _in_order(executor: "Executor", tasks: Iterable[_Task], buffersize: int) -> Iterator[Step]:
    submitted: deque[Future[Step]] = deque()
    try:
        for task in tasks:
            submitted.append(executor.submit(task))
            if len(submitted) == buffersize:
                yield submitted.popleft().result()
        while submitted:
            yield submitted.popleft().result()
    finally:
        for future in submitted:
            future.cancel()
