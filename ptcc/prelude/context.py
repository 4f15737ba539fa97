"""What a host grants."""

from ptc_runtime.effects.tools import Toolbox, Tools, by_name
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptc_runtime.errors import Fault
from ptc_runtime.run.grants import TOOL, demand


class AttachContext:
    """The upstream runtime and the tools that a prelude's requirements are held to."""

    __slots__ = ("runtime", "tools")

    def __init__(self, runtime: Runtime | None = None, tools: Tools | Toolbox | None = None) -> None:
        self.runtime = runtime
        self.tools = dict(
            tools.tools if isinstance(tools, Toolbox) else {} if tools is None else by_name(tools)
        )
        self._granted()  # misuse is reported now

    def grants_tool(self, name: str) -> bool:
        """Whether `(tool/name ...)` in a prelude would find a function. Only a string names a tool."""
        if not isinstance(name, str):
            return False
        try:
            demand(TOOL + name, self._granted())
        except Fault:
            return False
        return True

    def _granted(self) -> Toolbox:
        named = Toolbox({name: tool for name, tool in self.tools.items() if isinstance(name, str)})
        return named if self.runtime is None else with_upstreams(named, self.runtime)

    def __repr__(self) -> str:
        return f"<ptcc.AttachContext of {', '.join(map(str, self.tools)) or 'no tools'}>"
