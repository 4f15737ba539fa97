"""How the core sees upstream servers: as ordinary tools with special names.

`call` and `servers` are what programs use. Each listed upstream tool is there too, as `SERVER/TOOL`, which
is how it reaches discovery, a worker process and the key of the compile cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Final, Generic, Protocol, TypeAlias, TypeVar, runtime_checkable

from ptc_runtime.effects.tools import Tool, Toolbox, Tools, canonical
from ptc_runtime.errors import Fault, did_you_mean

CALL: Final = "call"
SERVERS: Final = "servers"
_MOST_NAMED: Final = 12

_Named = TypeVar("_Named", covariant=True)


class NameIndex(Generic[_Named]):
    """Finds a name as it is spelt, or else with hyphens for underscores if that leaves no doubt."""

    def __init__(self, items: Mapping[str, _Named], kind: str, owner: str) -> None:
        self.items, self._kind, self._owner = items, kind, owner
        self._alike: dict[str, list[str]] = {}
        for name in items:
            self._alike.setdefault(canonical(name), []).append(name)

    def find(self, name: str) -> _Named:
        alike = [name] if name in self.items else self._alike.get(canonical(name), [])
        if len(alike) == 1:
            return self.items[alike[0]]
        hint = did_you_mean(name, self.items) or f"it has {some_names(self.items)}"
        raise Fault(
            "unknown_tool", f"{self._owner} has no {self._kind} `{name[:100]}`", hint=hint, blame=False
        )


def some_names(names: Iterable[str]) -> str:
    shown = [f"`{name}`" for name in sorted(names)]
    return ", ".join(shown[:_MOST_NAMED] + (["..."] if len(shown) > _MOST_NAMED else [])) or "none"


ToolIndex: TypeAlias = NameIndex[NameIndex[Tool] | None]
"""The tools of each server, or None for one that could not list them."""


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

    @abstractmethod
    def index(self) -> ToolIndex:
        """All that `find` can find."""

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
