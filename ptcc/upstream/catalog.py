"""The tools through which programs reach upstream servers."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from ptc_runtime.effects.log import Setback, digest
from ptc_runtime.effects.tools import Tool, Toolbox
from ptc_runtime.effects.upstreams import CALL, SERVERS, NameIndex, ToolIndex, ToolRouter, some_names
from ptc_runtime.errors import Fault
from ptc_runtime.signatures.json_tools import not_nullable
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, MAP, STRING, Optional, Record, canonical
from ptcc.upstream import schemas
from ptcc.upstream.connection import Connection, Hints, Listing, Request
from ptcc.upstream.effects import declaration_of, stray_setting
from ptcc.upstream.pool import ConnectionPool

_CALL: Final = Signature(
    (("server", STRING), ("tool", STRING), ("args", Optional(MAP))), schemas.outcome_type(ANY)
)
_SERVERS: Final = (
    "() -> [{name :string, description :string, tool_count :int, catalog_loaded :bool, error :any}]"
)


_Entry = TypeVar("_Entry")


class _PooledTool(Tool):
    """All the checking is in `keywords`, where a fault is the program's and keeps its reason."""

    def __init__(self, catalog: "Catalog", signature: Signature, description: str) -> None:
        super().__init__(_whole_map, signature, description)
        self._pool, self.fn = catalog.pool, catalog.send

    def _identity(self, keywords: dict[str, Any]) -> str:
        request = keywords["request"]
        return digest(request.server, request.tool, request.args)

    def _checked(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        checked: dict[Any, Any] = super().keywords(arguments)["args"]
        return checked


def _whole_map(args: dict[str, Any]) -> None:
    """Only lends its parameter, so that a declared signature is held against the whole map."""


class UpstreamTool(_PooledTool):
    def __init__(
        self,
        catalog: "Catalog",
        server: str,
        connection: Connection,
        listing: Listing,
        outcomes: dict[int, Record],
    ) -> None:
        declared = declaration_of(listing.name, listing.hints, connection.settings.effects)
        about = schemas.documentation(server, listing, only_reads=declared.effect == "read")
        super().__init__(catalog, schemas.signature_of(listing, outcomes), about)
        self._declare(*declared)
        self._waits_in_doubt = connection.settings.effects is not None
        self._name = f"{server}/{listing.name}"
        self._server, self._connection, self._listing = server, connection, listing
        self._never_null = not_nullable(listing.input_schema)

    def request(self, arguments: dict[Any, Any]) -> Request:
        written = schemas.as_json(self._checked(arguments), arguments)
        sent = {
            name: item for name, item in written.items() if item is not None or name not in self._never_null
        }
        self._connection.check(self._listing.name, sent)
        return Request(self._server, self._listing.name, sent)

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        return self._pool.admit(self.request(arguments), is_checked=True, writes=self._writes)

    def _shown(self, arguments: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
        return dict(keywords["request"].args)

    def _setback(self, result: Any) -> tuple[Setback | None, str]:
        if result["ok"] or not self._writes:
            return None, ""
        return "in_doubt" if result.get("in_doubt") else "refused", result["message"]


@dataclass(frozen=True, slots=True)
class ServerTools:
    """The tools of one server."""

    server: str
    listings: list[Listing] | None
    tools: NameIndex[UpstreamTool]


def _by_server(items: Mapping[str, _Entry]) -> NameIndex[_Entry]:
    return NameIndex(items, "upstream server", "this run")


class CallTool(_PooledTool, ToolRouter):
    def __init__(self, catalog: "Catalog", servers: Mapping[str, ServerTools], description: str) -> None:
        super().__init__(catalog, _CALL, description)
        self._catalog, self._servers = catalog, _by_server(servers)
        # The tools that `call` alone reaches count too, and so do those of a server that is down.
        self._writes = any(
            self._pool.connections[name].settings.effects is not None
            or any(tool._writes for tool in listed.tools.items.values())
            for name, listed in servers.items()
        )

    def find(self, server: str, tool: str) -> UpstreamTool | None:
        listed = self._servers.find(server)
        return None if listed.listings is None else listed.tools.find(tool)

    def index(self) -> ToolIndex:
        servers = self._servers.items.items()
        return _by_server({name: None if each.listings is None else each.tools for name, each in servers})

    def may_write(self, server: str, tool: str) -> bool:
        try:
            return (found := self.find(server, tool)) is None or found.effect != "read"
        except Fault:  # the server has other tools since it was called
            return True

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        call = self._checked(arguments)
        server, tool, given = call["server"], call["tool"], call.get("args") or {}
        if (target := self.find(server, tool)) is not None:
            return target.keywords(given)
        request = Request(self._servers.find(server).server, tool, schemas.as_json(given, given))
        return self._pool.admit(request, is_checked=False, writes=self._target(call)._writes)

    def _target(self, arguments: dict[str, Any]) -> Tool:
        """Of a tool whose server has listed none, only the configuration says anything."""
        server, tool = self._servers.find(arguments["server"]).server, arguments["tool"]
        return self.find(server, tool) or UpstreamTool(
            self._catalog, server, self._pool.connections[server], Listing(tool, "", {}, None, Hints()), {}
        )

    def _shown(self, arguments: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
        request = keywords["request"]
        return {"server": request.server, "tool": request.tool, "args": request.args}


class Catalog:
    """Follows the servers' lists of tools. Any thread may read it."""

    def __init__(self, pool: ConnectionPool) -> None:
        self.pool = pool
        self._servers: dict[str, ServerTools] = {}
        self._made: tuple[list[ServerTools], Toolbox] | None = None

    def listed(self, server: str) -> ServerTools:
        connection = self.pool.connections[server]
        listed, listings = self._servers.get(server), connection.listings
        if listed is None or listed.listings is not listings:
            outcomes: dict[int, Record] = {}
            tools = {
                listing.name: UpstreamTool(self, server, connection, listing, outcomes)
                for listing in self._redacted(listings or [])
            }
            if listings is not None and (stray := stray_setting(connection.settings.effects, tools)):
                logging.getLogger("ptcc.upstream").warning("the upstream `%s`: %s", server, stray)
            listed = self._servers[server] = ServerTools(
                server, listings, NameIndex(tools, "tool", f"the upstream `{server}`")
            )
        return listed

    def _redacted(self, listings: list[Listing]) -> list[Listing]:
        """All at once, so that the schemas that they share are copied once."""
        parts = self.pool.secrets.redact([list(listing[1:4]) for listing in listings])
        return [
            listing._replace(description=about, input_schema=taken, output_schema=given)
            for listing, (about, taken, given) in zip(listings, parts)
        ]

    async def send(
        self, request: Request, is_checked: bool, within_cap: bool, writes: bool
    ) -> dict[str, Any]:
        return await self.pool.send(request, None if is_checked else self._check, within_cap, writes)

    def _check(self, request: Request) -> Request:
        return self.listed(request.server).tools.find(request.tool).request(request.args)

    def toolbox(self) -> Toolbox:
        servers, made = list(map(self.listed, self.pool.connections)), self._made
        if made is None or any(now is not before for now, before in zip(servers, made[0])):
            made = self._made = servers, self._toolbox_of(servers)
        return made[1]

    def _toolbox_of(self, servers: list[ServerTools]) -> Toolbox:
        named = [
            (f"{listed.server}/{name}", tool)
            for listed in servers
            for name, tool in listed.tools.items.items()
        ]
        # A Toolbox would take `a-b` for `a_b`, so where there are both, only `call` reaches them.
        spellings = Counter(canonical(name) for name, _ in named)
        tools: dict[str, Tool] = {name: tool for name, tool in named if spellings[canonical(name)] == 1}
        tools[CALL] = CallTool(
            self, {listed.server: listed for listed in servers}, self._call_description(servers)
        )
        tools[SERVERS] = Tool(self.pool.servers, _SERVERS, "Lists the upstream servers.", effect="read")
        return Toolbox(tools)

    def _call_description(self, servers: list[ServerTools]) -> str:
        lines = [
            'Calls a tool of an upstream server: (tool/call {:server "S" :tool "T" :args {...}}) gives '
            "{:ok true :value V} or {:ok false :reason :timeout :message M}, so test :ok. "
            f"A run can make {self.pool.max_calls} such calls. "
            'Find tools with (apropos "words") and (dir "S"), and their arguments with (doc "S/T"). '
            "The servers:"
        ]
        for listed in servers:
            about = self.pool.connections[listed.server].settings.description
            tools = "not reachable so far" if listed.listings is None else some_names(listed.tools.items)
            lines.append(f"  {listed.server}{f' ({about})' if about else ''}: {tools}")
        return "\n".join(lines)
