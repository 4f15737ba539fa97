"""`Upstreams`."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any, Self

from ptc_runtime.effects.tools import Toolbox
from ptcc.upstream.catalog import Catalog
from ptcc.upstream.config import load
from ptcc.upstream.pool import ConnectionPool


class Upstreams:
    """MCP servers and OpenAPI services, for `runtime=`. Enter it with `with` or `async with`.

    `config` is a JSON file or its content, with `upstreams`, `mcpServers` or `servers`. A mistake in it
    raises `ValueError`, unless it is in one entry of a client's file and another entry can be used. A server
    that is down does not: it is tried again when a program calls it.
    """

    def __init__(self, config: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        self._pool = ConnectionPool(load(config))
        self._catalog = Catalog(self._pool)

    def __enter__(self) -> Self:
        opened = self._pool.open()
        try:
            opened.result()
        except BaseException:
            self._pool.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    async def __aenter__(self) -> Self:
        opened = self._pool.open()
        try:
            await asyncio.wrap_future(opened)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._pool.close))

    def _toolbox(self) -> Toolbox:
        if not self._pool.is_open:
            raise ValueError("this ptcc.Upstreams is not open: use it inside `with` or `async with`")
        return self._catalog.toolbox()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a ptcc.Upstreams holds connections and credentials, and cannot leave its process")

    def __repr__(self) -> str:
        return f"<ptcc.Upstreams of {', '.join(self._pool.connections) or 'nothing'}>"
