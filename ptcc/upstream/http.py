"""An HTTP client that stays on one origin, and stops reading at a cap."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from ipaddress import ip_address
from typing import Final

import httpx2

from ptcc.upstream.connection import SizeCap, UpstreamError
from ptcc.upstream.results import without_half_pairs
from ptcc.upstream.settings import Http

_REASONS: Final = {401: "auth_failed", 429: "rate_limited"} | dict.fromkeys(
    (400, 403, 404, 422), "tool_error"
)
# Many servers hang up after 5 idle seconds. A call that crosses with that fails, and is never repeated.
_POOL: Final = httpx2.Limits(max_connections=100, keepalive_expiry=2)


class Refused(httpx2.RequestError):
    """Carries a fault through the MCP SDK, which hands on only network errors."""

    def __init__(self, fault: UpstreamError) -> None:
        super().__init__(fault.reason)
        self.fault = fault


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def origin(url: httpx2.URL | str) -> tuple[str, str, int | None]:
    url = httpx2.URL(url)
    return url.scheme, url.host, url.port


def status_fault(status: int, body: str = "") -> UpstreamError:
    reason = "upstream_unavailable" if status >= 500 else _REASONS.get(status, "upstream_error")
    message = f"HTTP {status}: {body}" if body else f"HTTP {status}"
    return UpstreamError(reason, message, is_refusal=400 <= status < 500)


def network_fault(error: httpx2.RequestError) -> UpstreamError:
    if isinstance(error, Refused):
        return error.fault
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, httpx2.TransportError):
        unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        return UpstreamError("upstream_unavailable", f"the connection failed ({cause})", is_refusal=unsent)
    return UpstreamError("upstream_error", cause)


def client_for(url: str, headers: Mapping[str, str], settings: Http, cap: SizeCap) -> httpx2.AsyncClient:
    home = origin(url)

    async def require_same_origin(request: httpx2.Request) -> None:
        if origin(request.url) != home or request.url.userinfo:
            raise Refused(UpstreamError("upstream_error", "a redirect to another origin was not followed"))

    async def cap_body(response: httpx2.Response) -> None:
        response.stream = _CappedBody(response, cap)
        response.headers.pop("content-encoding", None)

    return httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(None, connect=settings.connect_timeout_ms / 1000),
        limits=_POOL,
        follow_redirects=True,
        max_redirects=5,
        event_hooks={"request": [require_same_origin], "response": [cap_body]},
        trust_env=not is_loopback(home[1]),  # a proxy has another loopback
    )


class _CappedBody(httpx2.AsyncByteStream):
    """Decompresses the body itself, so that the cap counts what would be held."""

    def __init__(self, response: httpx2.Response, cap: SizeCap) -> None:
        self._encoded = httpx2.Response(
            response.status_code, headers=response.headers, stream=response.stream, request=response.request
        )
        self._cap = cap

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._encoded.aiter_bytes()) as chunks:
            async for chunk in chunks:
                if (size := size + len(chunk)) > self._cap.bytes:
                    raise Refused(self._cap.fault())
                yield chunk

    async def aclose(self) -> None:
        await self._encoded.aclose()


async def mend_json(response: httpx2.Response) -> None:
    """A hook for replies that the MCP SDK parses."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _MendedBody(response.stream)


class _MendedBody(httpx2.AsyncByteStream):
    """Passes on whole lines, since a chunk can end inside an escape."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield _mended(held + chunk[:end])
                held.clear()
            held += chunk[end:]
        yield _mended(held)

    async def aclose(self) -> None:
        await self._stream.aclose()


def _mended(lines: bytearray) -> bytes:
    return without_half_pairs(lines.decode(errors="replace")).encode()
