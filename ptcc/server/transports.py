"""Serving over standard streams or HTTP."""

import hmac
import socket
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, Final

import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_PATH: Final = "/mcp"
_LOCAL_NAMES: Final = ("127.0.0.1", "localhost", "[::1]")
_SHORTEST_TOKEN: Final = 16
_PARTING_SECONDS: Final = 1
_KEEP_ALIVE_SECONDS: Final = 120
"""Longer than clients keep an idle connection, so that no request is sent on one as it closes."""


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        # The SDK diverts the descriptor, but text left in Python's buffer would reach the client at exit.
        with redirect_stdout(sys.stderr):
            await server.run(incoming, outgoing, server.create_initialization_options())


@dataclass(frozen=True, slots=True)
class HttpEndpoint:
    listener: socket.socket
    token: str | None = field(repr=False)
    origins: Sequence[str]

    @classmethod
    def open(cls, host: str, port: int, token: str | None, origins: Sequence[str]) -> "HttpEndpoint":
        """Raises `ValueError` or `OSError`. An address is refused before anything listens on it."""
        if token is not None and not (len(token) >= _SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)):
            raise ValueError(
                f"the token must be at least {_SHORTEST_TOKEN} characters of ASCII, with no spaces"
            )
        if not 0 <= port < 2**16:
            raise ValueError(f"the port must be from 0 to 65535, not {port}")
        try:
            address = ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
        except ValueError:
            raise ValueError(f"the host must be an IP address or localhost, not `{host}`") from None
        if token is None and not address.is_loopback:
            raise ValueError(f"{host} is not a loopback address: set PTCC_MCP_TOKEN, or give --token-file")
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        listener = socket.create_server((str(address), port), family=family)
        # Inherited by each connection. asyncio sets it only on sockets that it made itself.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(listener, token, origins)

    @property
    def _host(self) -> str:
        address: str = self.listener.getsockname()[0]
        return f"[{address}]" if ":" in address else address

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self.listener.getsockname()[1]}{_PATH}"

    async def serve(self, server: Server[Any]) -> None:
        hosts = [f"{name}{port}" for name in {*_LOCAL_NAMES, self._host} for port in ("", ":*")]
        security = TransportSecuritySettings(
            # A page that rebinds its name to this address has no token, and a proxy may pass on any name.
            validate_host=self.token is None,
            allowed_hosts=hosts,
            allowed_origins=[*(f"http://{host}" for host in hosts), *self.origins],
        )
        app: ASGIApp = server.streamable_http_app(streamable_http_path=_PATH, transport_security=security)
        if self.token is not None:
            app = _requiring_token(self.token, app)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_PARTING_SECONDS,
        )
        await uvicorn.Server(config).serve([self.listener])


def _requiring_token(token: str, app: ASGIApp) -> ASGIApp:
    refusal = PlainTextResponse("A bearer token is needed", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        authorized = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode())
        await (app if authorized or scope["type"] == "lifespan" else refusal)(scope, receive, send)

    return guarded
