"""How the core sees upstream servers: as ordinary tools with special names.

`call` and `servers` are what programs use. Each listed upstream tool is there too, as `SERVER/TOOL`, which
is how it reaches discovery, a worker process and the key of the compile cache.
"""

from abc import ABC, abstractmethod
from typing import Final, Protocol, runtime_checkable

from ptc_runtime.effects.tools import Tool, Toolbox, Tools

CALL: Final = "call"
SERVERS: Final = "servers"


@runtime_checkable
class Runtime(Protocol):
    """What `runtime=` takes."""

    def _toolbox(self) -> Toolbox:
        """Never waits. It is the same object until the tools of some server change."""


class ToolRouter(Tool, ABC):
    """The tool `call`."""

    @abstractmethod
    def find(self, server: str, tool: str) -> Tool | None:
        """None if the server could not list its tools, and so may have any. Raises `Fault` for a miss.

        The tool's parameters are those of `:args`, and its result is the whole `{:ok ...}` map.
        """

    def may_write(self, server: str, tool: str) -> bool:
        """True unless the tool is known only to read."""
        return True


def with_upstreams(tools: Tools | Toolbox | None, runtime: Runtime) -> Toolbox:
    """The caller's tools and the runtime's. Ask again for each run, as a restarted server may have others."""
    if not isinstance(runtime, Runtime):
        raise TypeError(f"runtime must be a ptcc.Upstreams, not {type(runtime).__name__}")
    own, upstream = Toolbox.of(tools), runtime._toolbox()
    if clashes := own.tools.keys() & upstream.tools.keys():
        raise ValueError(f"no tool can be named `{min(clashes)}` where there are upstream servers")
    return Toolbox(own.tools | upstream.tools) if own.tools else upstream


def dispatcher_in(tools: Toolbox) -> ToolRouter | None:
    """None if there is no runtime. A tool of the caller's that is named `call` is not one."""
    return call if isinstance(call := tools.tools.get(CALL), ToolRouter) else None


def is_upstream(name: str) -> bool:
    """Whether a tool's name is `SERVER/TOOL`. The first slash ends the name of the server."""
    return "/" in name
