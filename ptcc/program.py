"""A compiled program, ready to run any number of times and from any number of threads."""

import ast
from collections.abc import Mapping
from typing import Any

from ptc_runtime import Limits, Step
from ptc_runtime.execute import Job, as_inputs, as_limits, execute, execute_async
from ptc_runtime.tools import Toolbox
from ptcc.cache import unit_for
from ptcc.pipeline import Compilation, Request


class Program:
    """Made by `ptcc.compile`."""

    __slots__ = ("_request", "_tools", "_unit")

    def __init__(self, request: Request) -> None:
        self._request = request
        self._tools = Toolbox.of(request.tools)
        self._unit = unit_for(request)

    @property
    def source(self) -> str:
        return self._request.source

    @property
    def python(self) -> str:
        """The generated code."""
        return ast.unparse(Compilation(self._request).module) + "\n"

    def run(
        self, context: Any = None, tools: Mapping[str, Any] | None = None, limits: Limits | None = None
    ) -> Step:
        """`tools` default to those given to `compile`."""
        return execute(self._job(context, tools, limits))

    async def arun(
        self, context: Any = None, tools: Mapping[str, Any] | None = None, limits: Limits | None = None
    ) -> Step:
        """`run` that never blocks the event loop, and awaits async tools on it."""
        return await execute_async(self._job(context, tools, limits))

    def __call__(self, /, **inputs: Any) -> Any:
        """The value, or else raises `ProgramError`."""
        return self.run(inputs).unwrap()

    def _job(self, context: Any, tools: Mapping[str, Any] | None, limits: Limits | None) -> Job:
        toolbox = self._tools if tools is None else Toolbox.of(tools)
        return Job(self._unit, as_inputs(context), toolbox, as_limits(limits), self._request.contract)

    def __repr__(self) -> str:
        return f"<ptcc.Program {' '.join(self.source[:200].split())[:60]!r}>"
