"""What `ptcc.Program` and the program of a built module have in common."""

import re
from collections.abc import Mapping
from typing import Any

from ptc_runtime.budget.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.effects.tools import Toolbox, ToolMismatch, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import canonical


class Runnable:
    """An executable, with the defaults for its runs."""

    __slots__ = ("_declared", "_executable", "_limits", "_runtime", "_tools")

    def __init__(
        self,
        executable: Executable,
        tools: Toolbox,
        declared: Mapping[str, Signature],
        runtime: Runtime | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        """`declared` has the signatures that the source gives its tools."""
        self._executable, self._tools, self._declared = executable, tools, declared
        self._runtime, self._limits = runtime, limits

    def _run_request(
        self,
        context: Any,
        tools: Tools | None,
        limits: Limits | None,
        runtime: Runtime | None,
        effects: EffectOptions | None = None,
    ) -> RunRequest:
        runtime = self._runtime if runtime is None else runtime
        limits = self._limits if limits is None else limits
        toolbox = self._toolbox(tools)
        executable = self._executable if tools is None else self._executable_for(toolbox)
        return RunRequest.of(executable, context, toolbox, limits, runtime, effects=effects)

    def _executable_for(self, tools: Toolbox) -> Executable:
        return self._executable

    def _toolbox(self, tools: Tools | None) -> Toolbox:
        """Raises `ToolMismatch` for a tool that the program calls, if its types have changed too much."""
        if tools is None:
            return self._tools
        toolbox = Toolbox.of(tools).typed_by(self._declared)
        if toolbox.interface != self._tools.interface:
            for name, changes in toolbox.changes_from(self._tools):
                if self._names(name):
                    raise ToolMismatch(name, changes, "it was when the program was compiled")
        return toolbox

    def _names(self, tool: str) -> bool:
        """A saved agent also declares tools that it never calls, and has only its text to say which."""
        library, call = self._executable.library, re.compile(rf"tool/{re.escape(canonical(tool))}(?!\w)")
        texts = self._executable.unit.source, *(library.texts if library else ())
        return any(call.search(canonical(text)) for text in texts)
