"""`ptcc mcp`."""

import os
import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Annotated, Final, Literal

from cyclopts import Group, Parameter

from ptc_runtime.budget.limits import KIB
from ptcc.cli.console import OK, UsageError, as_usage_error, flag_for
from ptcc.cli.files import read_text
from ptcc.cli.options import LimitOptions, Tools, WorkspaceOptions, load_tools
from ptcc.cli.preludes import PreludeFiles, load_prelude
from ptcc.cli.upstreams import UpstreamsFile, open_upstreams
from ptcc.extras import MissingExtra, needs_extra
from ptcc.server.caps import Caps

if TYPE_CHECKING:
    from ptcc.server.transports import HttpEndpoint

_TOKEN_VARIABLE: Final = "PTCC_MCP_TOKEN"
_LEAST: Final = {"max_waiting": 0, "max_reply": KIB, "session_idle": 0.01, "session_memory": KIB}


@Parameter(name="*", group=Group("HTTP", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class HttpOptions:
    http: Annotated[bool, Parameter(show_default=False)] = False
    """Serve streamable HTTP at /mcp, in place of stdio."""
    host: str = "127.0.0.1"
    """Any address but loopback needs a bearer token."""
    port: int = 7332
    """0 picks a free one."""
    token_file: str | None = None
    """Holds the bearer token that clients must send. PTCC_MCP_TOKEN can hold it instead."""
    allow_origin: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """An Origin header to accept, besides those of loopback. Can be repeated."""

    def endpoint(self, cleanup: ExitStack) -> "HttpEndpoint | None":
        from ptcc.server.transports import HttpEndpoint

        if not self.http:
            if self != HttpOptions():
                raise UsageError("--host, --port, --token-file and --allow-origin need --http")
            return None
        token = os.environ.get(_TOKEN_VARIABLE) if self.token_file is None else read_text(self.token_file)
        try:
            endpoint = HttpEndpoint.open(self.host, self.port, token and token.strip(), self.allow_origin)
        except ValueError as error:
            raise UsageError(str(error)) from None
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise UsageError(f"cannot listen on {self.host}, port {self.port}: {cause}") from None
        cleanup.enter_context(endpoint.listener)
        return endpoint


@Parameter(name="*", group=Group("Limits of each program", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ServerLimits(LimitOptions):
    wall_timeout: float | None = 120
    """Seconds for the whole run, tools included."""
    max_source: int = 64 * KIB
    """Bytes of source."""
    isolation: Literal["process", "confined"] = "process"
    """`confined` refuses to run programs where the system cannot confine their worker."""


CapOptions = Annotated[Caps, Parameter(name="*", group=Group("Limits of the server", sort_key=3))]


def mcp(
    *,
    upstreams: UpstreamsFile = None,
    tools: Tools = None,
    prelude: PreludeFiles = None,
    workspace: WorkspaceOptions = WorkspaceOptions(),  # noqa: B008
    http: HttpOptions = HttpOptions(),
    limits: ServerLimits = ServerLimits(),
    caps: CapOptions = Caps(),  # noqa: B008
) -> int:
    """Serve code mode to MCP clients."""
    import asyncio

    with as_usage_error(MissingExtra), needs_extra("mcp", "ptcc mcp"):
        from ptcc.server.handlers import Handlers
        from ptcc.server.transports import serve_stdio
    from ptcc.prelude import AttachContext

    budgets = limits.limits()
    _check(caps)
    toolbox, library = workspace.added_to(load_tools(tools)), load_prelude(prelude)
    with ExitStack() as cleanup:
        endpoint = http.endpoint(cleanup)
        runtime = cleanup.enter_context(open_upstreams(upstreams, toolbox))
        if library is not None and (unmet := library.check(AttachContext(runtime, toolbox))) is not None:
            raise UsageError(f"--prelude: {unmet.message}")
        server = Handlers(budgets, caps, toolbox, library, runtime).server()
        _clean_up_on_signals(cleanup)
        if endpoint is not None:
            print(f"serving MCP at {endpoint.url}", file=sys.stderr, flush=True)
        asyncio.run(serve_stdio(server) if endpoint is None else endpoint.serve(server))
    return OK


def _check(caps: Caps) -> None:
    for name, value in asdict(caps).items():
        if not value >= (least := _LEAST.get(name, 1)):
            raise UsageError(f"{flag_for(name)} must be at least {least}, not {value}")


def _clean_up_on_signals(cleanup: ExitStack) -> None:
    """Ends the upstreams, and then dies of the signal: an orderly exit would wait for a line on stdin."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        cleanup.close()
        signal.raise_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
