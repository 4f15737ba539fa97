"""The GET operations of an OpenAPI service."""

from pathlib import Path
from typing import Any

import httpx2

from ptc_runtime.locks import cached_property
from ptcc.upstream import http
from ptcc.upstream.config import read_json
from ptcc.upstream.connection import Connection, Reply, SizeCap, UpstreamError, json_or_text
from ptcc.upstream.operations import Operation, operations_in
from ptcc.upstream.settings import OpenApi


class OpenApiConnection(Connection):
    settings: OpenApi

    def __init__(self, settings: OpenApi) -> None:
        """Raises `ValueError` for a schema file that will not do."""
        super().__init__(settings)
        self._operations: dict[str, Operation] = {}
        if settings.schema_file is not None:
            self._adopt(read_json(Path(settings.schema_file)))

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        settings = self.settings
        headers = {"accept": "application/json, */*;q=0.5"} | settings.headers
        return http.client_for(settings.url, headers, settings, SizeCap(settings.max_response_bytes))

    def _adopt(self, document: Any) -> None:
        self._operations = operations_in(document, self.settings)
        self.listings = [operation.listing for operation in self._operations.values()]

    async def connect(self) -> None:
        if self.listings is None and (url := self.settings.schema_url) is not None:
            text = (await self._in_time(self._fetch_schema(url), self.settings.handshake_timeout_ms)).text
            try:
                self._adopt(json_or_text(text))
            except ValueError as error:
                raise UpstreamError("upstream_error", str(error)) from None

    async def _fetch_schema(self, url: str) -> httpx2.Response:
        settings = self.settings
        headers = settings.headers if http.origin(url) == http.origin(settings.url) else {}
        async with http.client_for(url, headers, settings, SizeCap(settings.schema_max_bytes)) as client:
            return await _get(client, url)

    def check(self, tool: str, arguments: dict[str, Any]) -> None:
        self._operations[tool].url(self.settings.url, arguments)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        url = self._operations[tool].url(self.settings.url, arguments)
        response = await self._in_time(_get(self._client, url), self.settings.request_timeout_ms)
        if not response.content:
            return Reply(None)
        text = response.text.removeprefix("\ufeff")
        value = json_or_text(text)
        if value is text and "json" in response.headers.get("content-type", ""):
            raise UpstreamError("upstream_error", "the reply is said to be JSON, but cannot be read as JSON")
        return Reply(value)

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()


async def _get(client: httpx2.AsyncClient, url: str) -> httpx2.Response:
    try:
        response = await client.get(url)
    except httpx2.RequestError as error:
        raise http.network_fault(error) from None
    except httpx2.InvalidURL as error:
        raise UpstreamError("upstream_error", str(error)) from None
    if not response.is_success:
        raise http.status_fault(response.status_code, response.text)
    return response
