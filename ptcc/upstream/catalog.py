"""The tools through which programs reach upstream servers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Final, Generic, TypeVar

from ptc_runtime.effects.tools import Tool, Toolbox
from ptc_runtime.effects.upstreams import CALL, SERVERS, ToolRouter
from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, MAP, STRING, Optional, canonical
from ptcc.upstream import schemas
from ptcc.upstream.connection import Connection, Listing, Request
from ptcc.upstream.pool import ConnectionPool

_CALL: Final = Signature(
    (("server", STRING), ("tool", STRING), ("args", Optional(MAP))), schemas.outcome_type(ANY)
)
_SERVERS: Final = (
    "() -> [{name :string, description :string, tool_count :int, catalog_loaded :bool, error :any}]"
)
_MOST_NAMED: Final = 12

_Named = TypeVar("_Named")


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
        hint = did_you_mean(name, self.items) or f"it has {_some(self.items)}"
        raise Fault(
            "unknown_tool", f"{self._owner} has no {self._kind} `{name[:100]}`", hint=hint, blame=False
        )


def _some(names: Iterable[str]) -> str:
    shown = [f"`{name}`" for name in sorted(names)]
    return ", ".join(shown[:_MOST_NAMED] + (["..."] if len(shown) > _MOST_NAMED else [])) or "none"


class _PooledTool(Tool):
    """All the checking is in `keywords`, where a fault is the program's and keeps its reason."""

    def __init__(self, catalog: "Catalog", signature: Signature, description: str) -> None:
        super().__init__(_whole_map, signature, description)
        self._pool, self.fn = catalog.pool, catalog.send

    def _checked(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        checked: dict[Any, Any] = super().keywords(arguments)["args"]
        return checked


def _whole_map(args: dict[str, Any]) -> None:
    """Only lends its parameter, so that a declared signature is held against the whole map."""


class UpstreamTool(_PooledTool):
    def __init__(self, catalog: "Catalog", server: str, connection: Connection, listing: Listing) -> None:
        super().__init__(catalog, schemas.signature_of(listing), schemas.documentation(server, listing))
        self._name = f"{server}/{listing.name}"
        self._server, self._connection, self._listing = server, connection, listing
        self._never_null = schemas.never_null(listing)

    def request(self, arguments: dict[Any, Any]) -> Request:
        written = schemas.as_json(self._checked(arguments), arguments)
        sent = {
            name: item for name, item in written.items() if item is not None or name not in self._never_null
        }
        self._connection.check(self._listing.name, sent)
        return Request(self._server, self._listing.name, sent)

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        return self._pool.admit(self.request(arguments), is_checked=True)


@dataclass(frozen=True, slots=True)
class ServerTools:
    """The tools of one server."""

    server: str
    listings: list[Listing] | None
    tools: NameIndex[UpstreamTool]


class CallTool(_PooledTool, ToolRouter):
    def __init__(self, catalog: "Catalog", servers: Mapping[str, ServerTools], description: str) -> None:
        super().__init__(catalog, _CALL, description)
        self._servers = NameIndex(servers, "upstream server", "this run")

    def find(self, server: str, tool: str) -> UpstreamTool | None:
        listed = self._servers.find(server)
        return None if listed.listings is None else listed.tools.find(tool)

    def may_write(self, server: str, tool: str) -> bool:
        try:
            return (found := self.find(server, tool)) is None or not found._listing.read_only
        except Fault:  # the server has other tools since it was called
            return True

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        call = self._checked(arguments)
        server, tool, given = call["server"], call["tool"], call.get("args") or {}
        if (target := self.find(server, tool)) is not None:
            return target.keywords(given)
        server = self._servers.find(server).server
        return self._pool.admit(Request(server, tool, schemas.as_json(given, given)), is_checked=False)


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
            names = [listing.name for listing in listings or ()]
            redacted = self.pool.secrets.redact([list(listing[1:]) for listing in listings or ()])
            tools = {
                name: UpstreamTool(self, server, connection, Listing(name, *rest))
                for name, rest in zip(names, redacted)
            }
            listed = self._servers[server] = ServerTools(
                server, listings, NameIndex(tools, "tool", f"the upstream `{server}`")
            )
        return listed

    async def send(self, request: Request, is_checked: bool, within_cap: bool) -> dict[str, Any]:
        return await self.pool.send(request, None if is_checked else self._check, within_cap)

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
        tools[SERVERS] = Tool(self.pool.servers, _SERVERS, "Lists the upstream servers.")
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
            tools = "not reachable so far" if listed.listings is None else _some(listed.tools.items)
            lines.append(f"  {listed.server}{f' ({about})' if about else ''}: {tools}")
        return "\n".join(lines)
