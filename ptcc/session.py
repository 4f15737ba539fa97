"""Runs that follow one another."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime import Limits, Memory, Step
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptc_runtime.run.execute import Job, as_inputs, as_limits, execute, execute_async
from ptcc.api import as_prelude, checked_names, prepare

if TYPE_CHECKING:
    from ptcc.prelude import Preludes

_HISTORY: Final = 3


class Session:
    """Keeps definitions, finished tasks, and the last results as `*1`, `*2` and `*3`."""

    def __init__(
        self,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        context: Any = None,
        memory: Mapping[str, Any] | None = None,
        prelude: "Preludes | None" = None,
        runtime: Runtime | None = None,
    ) -> None:
        self._tools, self._limits, self._inputs = Toolbox.of(tools), as_limits(limits), as_inputs(context)
        self._prelude, self._runtime = None if prelude is None else as_prelude(prelude), runtime
        if runtime is not None:
            with_upstreams(self._tools, runtime)  # misuse is reported now, and not by the first run
        self._memory = Memory(checked_names("memory", memory))
        self._journal: dict[str, Any] = {}
        self._history: list[Any] = []

    @property
    def memory(self) -> Memory:
        return self._memory

    def eval(self, source: str, context: Any = None) -> Step:
        """`context` adds to the session's for this run. A failed run changes no definition."""
        job = self._prepare(source, context)
        return job if isinstance(job, Step) else self._commit(execute(job))

    async def aeval(self, source: str, context: Any = None) -> Step:
        """`eval` that never blocks the event loop, and awaits async tools on it."""
        from asyncio import to_thread

        job = await to_thread(self._prepare, source, context)
        return job if isinstance(job, Step) else self._commit(await execute_async(job))

    def _prepare(self, source: str, context: Any) -> Job | Step:
        inputs = {**self._inputs, **as_inputs(context)}
        return prepare(
            source,
            inputs,
            self._tools,
            None,
            self._memory,
            self._limits,
            self._journal,
            True,
            self._history,
            prelude=self._prelude,
            runtime=self._runtime,
        )

    def _commit(self, step: Step) -> Step:
        # A task that finished has had its effects, even if the run failed afterwards.
        self._journal = step.journal
        if step.ok:
            self._memory, self._history = step.memory, [step._result, *self._history[: _HISTORY - 1]]
        return step
