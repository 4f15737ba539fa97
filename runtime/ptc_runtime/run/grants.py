"""Whether a run has what a prelude's exports require."""

from collections.abc import Iterable
from typing import Final

from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.effects.upstreams import dispatcher_in
from ptc_runtime.errors import Fault
from ptc_runtime.run.library import Export
from ptc_runtime.run.step import Failure

TOOL: Final = "tool:"
UPSTREAM: Final = "upstream:"


def unmet(exports: Iterable[Export], tools: Toolbox, *, running: bool = True) -> Failure | None:
    """The first requirement that is not granted. Unless `running`, a signature can stand in for a tool."""
    for export in exports:
        for requirement in export.requires:
            try:
                demand(requirement, tools, running=running)
            except Fault as miss:
                details = {"export": export.ref, "requirement": requirement}
                message = f"the export `{export.ref}` requires `{requirement}`, but {miss.message}"
                if hint := miss.details.get("hint"):
                    message, details["hint"] = f"{message}\n  hint: {hint}", hint
                return Failure("prelude_attach_failed", message, details)
    return None


def demand(requirement: str, tools: Toolbox, *, running: bool = True) -> None:
    """Raises `Fault` for a miss. It finds a tool by the very methods that a call does."""
    server, _, operation = requirement.removeprefix(UPSTREAM).partition("/")
    if requirement.startswith(TOOL):
        name, tool = tools.find(requirement.removeprefix(TOOL))
        if running and tool.fn is None:
            raise Fault("unknown_tool", f"the tool `{name}` is only declared: no function was given for it")
    elif not (requirement.startswith(UPSTREAM) and server and operation):
        raise Fault("unknown_tool", f"a requirement must be `{TOOL}NAME` or `{UPSTREAM}SERVER/TOOL`")
    elif (dispatcher := dispatcher_in(tools)) is not None:
        dispatcher.find(server, operation)
