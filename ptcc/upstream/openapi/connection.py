"""An OpenAPI service."""

import asyncio
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2

from ptcc.upstream import http
from ptcc.upstream.config import read_file
from ptcc.upstream.connection import Connection, Reply, SizeCap, UpstreamError
from ptcc.upstream.openapi.bodies import reply_of
from ptcc.upstream.openapi.document import ApiDocument
from ptcc.upstream.openapi.operations import operations_in
from ptcc.upstream.openapi.request import Operation
from ptcc.upstream.settings import OpenApi

_SEE_OTHER: Final = 303


class OpenApiConnection(Connection):
    settings: OpenApi

    def __init__(self, settings: OpenApi) -> None:
        """Raises `ValueError` for a schema file that will not do."""
        super().__init__(settings)
        self._operations: dict[str, Operation] = {}
        self._clients: dict[tuple[str, str, int | None], httpx2.AsyncClient] = {}
        self._loading = asyncio.Lock()
        if settings.schema_file is not None:
            path = Path(settings.schema_file)
            self._adopt(ApiDocument(path.as_uri(), read_file(path), _read_local))

    def _adopt(self, document: ApiDocument) -> None:
        settings = self.settings
        self._operations = operations_in(document, settings)
        headers = {"accept": "application/json, */*;q=0.5"} | settings.headers
        for server in {operation.server for operation in self._operations.values()}:
            if (home := http.origin(server)) not in self._clients:
                cap = SizeCap(settings.max_response_bytes)
                self._clients[home] = http.client_for(server, headers, settings, cap)
        self.listings = [operation.listing for operation in self._operations.values()]

    async def connect(self) -> None:
        async with self._loading:
            if self.listings is None and (url := self.settings.schema_url) is not None:
                try:
                    await self._load(url)
                except ValueError as error:
                    raise UpstreamError("upstream_error", str(error), is_refusal=True) from None

    async def _load(self, url: str) -> None:
        """The document is read in a thread, which comes back to the loop for each file that it needs."""
        settings, loop = self.settings, asyncio.get_running_loop()
        headers = settings.headers if http.origin(url) == http.origin(settings.url) else {}

        async def fetch(uri: str) -> bytes:
            sent = _send(client, client.build_request("GET", uri))
            return (await self._in_time(sent, settings.handshake_timeout_ms)).content

        def read(uri: str) -> bytes:
            if urlsplit(uri)[:2] != urlsplit(url)[:2]:
                raise ValueError(f"{uri} is on another origin than `schema_url`")
            try:
                return asyncio.run_coroutine_threadsafe(fetch(uri), loop).result()
            except UpstreamError as fault:
                raise ValueError(f"cannot read {uri}: {fault.message}") from None

        async with http.client_for(url, headers, settings, SizeCap(settings.schema_max_bytes)) as client:
            content = await fetch(url)
            await asyncio.to_thread(lambda: self._adopt(ApiDocument(url, content, read)))

    def _request(self, tool: str, arguments: dict[str, Any]) -> tuple[httpx2.AsyncClient, httpx2.Request]:
        operation = self._operations[tool]
        client = self._clients[http.origin(operation.server)]
        return client, operation.request(client, arguments)

    def check(self, tool: str, arguments: dict[str, Any]) -> None:
        self._request(tool, arguments)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        sent = _send(*self._request(tool, arguments))
        return reply_of(await self._in_time(sent, self.settings.request_timeout_ms))

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


def _read_local(uri: str) -> bytes:
    if (parts := urlsplit(uri)).scheme != "file" or parts.netloc:
        raise ValueError(f"{uri} is not a file, and nothing is fetched for a `schema_file`")
    return read_file(Path(url2pathname(parts.path)))


async def _send(client: httpx2.AsyncClient, request: httpx2.Request) -> httpx2.Response:
    """A write is not followed where httpx2 would turn it into a GET, whose success would pass for its own."""
    method = request.method
    for _ in range(client.max_redirects + 1):
        try:
            response = await client.send(request, follow_redirects=False)
        except httpx2.RequestError as error:
            fault = http.network_fault(error)
            break
        except httpx2.InvalidURL as error:
            fault = UpstreamError("upstream_error", str(error))
            break
        if response.is_success:
            return response
        fault, following = http.status_fault(response.status_code, response.text), response.next_request
        if following is None or (following.method != request.method and response.status_code != _SEE_OTHER):
            break
        request = following
    # After a 303 the write has been carried out, whatever becomes of the GET.
    raise UpstreamError(fault.reason, fault.message, is_refusal=fault.is_refusal and request.method == method)
