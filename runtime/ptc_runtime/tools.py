"""The caller's functions, as programs see them."""

from collections.abc import Callable, Mapping
from typing import Any

from ptc_runtime.errors import Fault, did_you_mean


def canonical(name: str) -> str:
    """Hyphens and underscores match in the names of tools and parameters."""
    return name.replace("-", "_")


class Tool:
    def __init__(self, fn: Callable[..., Any], *, cache: bool = False) -> None:
        self.fn = fn
        self.cache = cache

    def keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """What to call `fn` with, given the program's exported arguments. Leaves those as they are."""
        return {canonical(name): value for name, value in arguments.items()}


class Toolbox:
    """A set of tools, found by either spelling of their names."""

    def __init__(self, tools: Mapping[str, Any]) -> None:
        self.tools = {name: tool if isinstance(tool, Tool) else Tool(tool) for name, tool in tools.items()}
        self._by_canonical = {canonical(name): (name, tool) for name, tool in self.tools.items()}

    @classmethod
    def of(cls, tools: "Mapping[str, Any] | Toolbox | None") -> "Toolbox":
        return NO_TOOLS if tools is None else tools if isinstance(tools, Toolbox) else cls(tools)

    @property
    def interface(self) -> tuple[Any, ...]:
        """All about these tools that compiling depends on, in a form that hashes."""
        return tuple(sorted(self.tools))

    def find(self, name: str) -> tuple[str, Tool]:
        """The tool, and its name as the caller spelt it."""
        if (found := self._by_canonical.get(canonical(name))) is None:
            raise Fault(
                "unknown_tool", f"there is no tool `{name}`", hint=did_you_mean(name, self.tools), blame=False
            )
        return found


NO_TOOLS = Toolbox({})
