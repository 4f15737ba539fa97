"""Runs that follow one another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from ptc_runtime import Limits, Memory, Step
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.request import RunRequest, SessionState, as_inputs
from ptc_runtime.run.resuming import EffectOptions
from ptcc.api import SourceProgram, as_prelude

if TYPE_CHECKING:
    from ptcc.prelude import Preludes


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
        prelude = None if prelude is None else as_prelude(prelude)
        self._program = SourceProgram("", prelude=prelude, keeps_result=True)
        self._tools, self._limits, self._runtime = Toolbox.of(tools), limits, runtime
        self._inputs, self._session = as_inputs(context), SessionState.of(memory)
        self._request("", None)  # misuse is reported now, and not by the first run

    @property
    def memory(self) -> Memory:
        return self._session.memory

    def eval(self, source: str, context: Any = None, **effects: Unpack[EffectOptions]) -> Step:
        """`context` adds to the session's for this run. A failed run changes no definition."""
        return self._commit(execute(self._request(source, context, effects)))

    async def aeval(self, source: str, context: Any = None, **effects: Unpack[EffectOptions]) -> Step:
        """`eval` that never blocks the event loop, and awaits async tools on it."""
        return self._commit(await execute_async(self._request(source, context, effects)))

    def _request(self, source: str, context: Any, effects: EffectOptions | None = None) -> RunRequest:
        program, inputs = replace(self._program, source=source), {**self._inputs, **as_inputs(context)}
        return RunRequest.of(
            program, inputs, self._tools, self._limits, self._runtime, self._session, effects
        )

    def _commit(self, step: Step) -> Step:
        after = self._session.with_tasks_of(step)
        self._session = after.with_result(step.memory, step._result) if step.ok else after
        return step
