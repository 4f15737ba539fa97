"""From an OpenAPI document to the operations that a configuration includes."""

import logging
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.types import canonical
from ptcc.upstream.config import within
from ptcc.upstream.connection import Hints, Listing
from ptcc.upstream.http import origin
from ptcc.upstream.openapi import swagger
from ptcc.upstream.openapi.bodies import RequestBody, is_json, is_rows
from ptcc.upstream.openapi.document import ApiDocument, Json
from ptcc.upstream.openapi.parameters import ApiParameter
from ptcc.upstream.openapi.request import PLACEHOLDER, Operation
from ptcc.upstream.settings import OpenApi, Override

_HINTS: Final = {
    "get": Hints(True),
    "head": Hints(True),
    "options": Hints(True),
    "put": Hints(False, idempotent=True),
    "delete": Hints(False, idempotent=True),
    "post": Hints(False),
    "patch": Hints(False),
}
_WORD_BREAK: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_\s]+")
_AUTOMATIC: Final = ("accept", "content-type", "content-length", "host")
"""Headers that each request has anyway."""
_FORBIDDEN: Final = re.compile(
    r"(?:proxy-)?authorization|cookie|connection|transfer-encoding|upgrade|x-(?:http-)?method(?:-override)?"
)
"""Headers with which a program could act as another, or turn a read into a write."""
_MALFORMED: Final = (AttributeError, KeyError, TypeError, RecursionError)


class _Endpoint(NamedTuple):
    method: str
    path: str
    item: Json
    spec: Json

    @property
    def route(self) -> str:
        return f"{self.method.upper()} {self.path}"


def operations_in(document: ApiDocument, settings: OpenApi) -> dict[str, Operation]:
    """Those that are included, by the names of their tools. Raises `ValueError`."""
    try:
        return _OperationReader(document, settings).operations()
    except _MALFORMED:
        raise ValueError("its schema is not a well-formed OpenAPI document") from None


class _OperationReader:
    def __init__(self, document: ApiDocument, settings: OpenApi) -> None:
        self._document, self._settings = document, settings
        self._outputs: dict[str, Json] = {}
        """Operations with the same result share one schema, which is then made a type only once."""
        self._unread: list[str] = []
        """Why parts of the document could not be read. That matters only if an operation is missed."""

    def operations(self) -> dict[str, Operation]:
        endpoints, operations = list(self._endpoints()), dict[str, Operation]()
        chosen: dict[str, tuple[_Endpoint, bool]] = {}
        for written in self._settings.include_operations:
            with within(f"the operation `{written}`"):
                if (endpoint := self._named(written, endpoints)) is not None:
                    chosen[endpoint.route] = endpoint, True
                else:
                    chosen |= {
                        each.route: (each, False)
                        for each in self._matching(written, endpoints)
                        if each.route not in chosen
                    }
        names = {name for each, _ in chosen.values() for name in (each.route, each.spec.get("operationId"))}
        if strays := self._settings.operation_overrides.keys() - names:
            raise ValueError(f"`{min(strays)}` has an override, but is not in `include_operations`")
        for endpoint, is_named in sorted(chosen.values(), key=lambda choice: not choice[1]):
            try:
                with within(f"the operation `{endpoint.spec.get('operationId', endpoint.route)}`"):
                    operation = self._operation(endpoint)
                    if operations.setdefault(name := operation.listing.name, operation) is not operation:
                        raise ValueError(f"another is named `{name}` too: override one's `name`")
            except ValueError as error:
                if is_named:
                    raise
                logging.getLogger("ptcc.upstream").warning("left out %s", error)
        return operations

    def _endpoints(self) -> Iterator[_Endpoint]:
        follow = self._document.follow
        for path, written in follow(self._document.root["paths"]).items():
            try:
                item = follow(written) if path.startswith("/") else {}
                for method in filter(item.__contains__, _HINTS):
                    yield _Endpoint(method, path, item, follow(item[method]))
            except ValueError as error:
                self._unread.append(f"{path} could not be read: {error}")

    def _named(self, written: str, endpoints: list[_Endpoint]) -> _Endpoint | None:
        found = [each for each in endpoints if written in (each.spec.get("operationId"), each.route)]
        if len(found) > 1 and found[-1].method != "get":
            routes = " or ".join(f"`{each.route}`" for each in found)
            raise ValueError(f"the schema has this operationId more than once: name it as {routes}")
        return found[-1] if found else None

    def _matching(self, pattern: str, endpoints: list[_Endpoint]) -> list[_Endpoint]:
        names = {each.route: each for each in endpoints}
        names |= {each.spec["operationId"]: each for each in endpoints if "operationId" in each.spec}
        found = [each for name, each in names.items() if "*" in pattern and fnmatchcase(name, pattern)]
        if not found:
            hint = did_you_mean(pattern, names) or next(iter(self._unread), None)
            raise ValueError("the schema has no such operationId" + (f"; {hint}" if hint else ""))
        allowed = [each for each in found if self._settings.include_writes or _HINTS[each.method].read_only]
        if not allowed:
            raise ValueError("it matches only writes: name each, or set `include_writes`")
        for problem in self._unread:
            logging.getLogger("ptcc.upstream").warning("%s", problem)
        return allowed

    def _operation(self, endpoint: _Endpoint) -> Operation:
        try:
            return self._read(endpoint)
        except _MALFORMED:
            raise ValueError("it is not well-formed OpenAPI") from None

    def _read(self, endpoint: _Endpoint) -> Operation:
        method, _, item, spec = endpoint
        document, overrides = self._document, self._settings.operation_overrides
        # An operation's parameter replaces its path's of the same name and place.
        written = map(document.follow, [*item.get("parameters", ()), *(spec.get("parameters") or ())])
        spec = spec | {"parameters": list({(each["name"], each["in"]): each for each in written}.values())}
        if "swagger" in document.root:
            spec = swagger.upgraded(spec, document)
        path, query, declared = self._template(endpoint.path, spec["parameters"])
        offer, body = document.follow(spec.get("requestBody", {})), None
        if offer.get("content") and (offer.get("required") or method not in ("get", "head")):
            body = RequestBody.of(offer["content"], document)
        arguments = _by_argument(declared, {"body"} if body else set())
        parameters = {
            name: ApiParameter.of(each, document.outline(_schema_of(each)))
            for name, each in arguments.items()
        }
        if body is not None:
            arguments["body"] = offer | {"in": "body", "schema": body.schema}
        override = overrides.get(endpoint.route) or overrides.get(spec.get("operationId", ""), Override())
        defaults = (
            spec.get("x-ptc-default-args", {}) if override.default_args is None else override.default_args
        )
        if strays := defaults.keys() - arguments.keys():
            raise ValueError(f"it has a default for `{min(strays)}`, but no such parameter")
        name = override.name or spec.get("x-ptc-name") or spec.get("operationId")
        name = _WORD_BREAK.sub("-", (name or " ".join(re.findall(r"\w+", endpoint.route))).strip()).lower()
        about = override.description or "\n".join(filter(None, map(spec.get, ["summary", "description"])))
        listing = Listing(name, about, self._input(arguments, defaults), self._output(spec), _HINTS[method])
        server = self._server(spec.get("servers") or item.get("servers") or [])
        return Operation(listing, method.upper(), server, path, query, parameters, body, defaults)

    def _template(self, written: str, declared: list[Json]) -> tuple[str, str, list[Json]]:
        """The path, the query that is written in it, and the parameters that a program fills."""
        path, _, query = written.partition("#")[0].partition("?")
        if re.search(r"[{}]", PLACEHOLDER.sub("", path + query)) or re.search(r"\{[+./;&]", path):
            raise ValueError("its path is a URI template of a kind that OpenAPI does not have")
        in_query = {each["name"] for each in declared if each["in"] == "query"}
        pairs = [pair for pair in query.split("&") if not _is_plain_parameter(pair, in_query)]
        query = "&".join(pairs)
        fixed = {name for name, _ in parse_qsl(query, keep_blank_values=True)}
        parameters = {
            (name, "path"): {"name": name, "in": "path"} for name in PLACEHOLDER.findall(f"{path}?{query}")
        }
        for each in declared:
            if not self._is_filled(each, fixed):
                parameters[each["name"], each["in"]] = each
        return path, query, list(parameters.values())

    def _is_filled(self, parameter: Json, fixed: set[str]) -> bool:
        """Whether it is for the document or the configuration to set, and not for a program."""
        name, place, headers = parameter["name"], parameter["in"], self._settings.headers
        if place == "cookie":
            return name in re.findall(r"([^;=\s]+)=", headers.get("cookie", ""))
        if place in ("path", "query"):
            return place == "query" and name in fixed
        if place != "header":
            return not parameter.get("required")
        if name.lower() in (*headers, *_AUTOMATIC):
            return True
        if (is_forbidden := bool(_FORBIDDEN.fullmatch(name.lower()))) and parameter.get("required"):
            raise ValueError(f"it needs the header `{name}`, which only the configuration can set")
        return is_forbidden

    def _server(self, own: list[Json]) -> str:
        """`base_url` stands for the document's servers. Credentials go to no other origin unasked."""
        base, mapped = self._settings.url, self._settings.server_urls
        general = set(map(_server_url, self._document.root.get("servers") or ()))
        urls = list(map(_server_url, own))
        for url, server in zip(urls, own):
            if stand_in := mapped.get(url) or mapped.get(server["url"].rstrip("/")):
                return stand_in
        if not urls or general.intersection(urls):
            return base
        for url in urls:
            if origin(whole := urljoin(base, _moved(url, general, base) or "/")) == origin(base):
                return urlsplit(whole)._replace(query=urlsplit(base).query).geturl()
        raise ValueError(f"it is served from another origin than `base_url`: put {urls[0]} in `server_urls`")

    def _input(self, arguments: dict[str, Json], defaults: dict[str, Any]) -> Json:
        properties = {
            name: _schema_of(each) | {key: each[key] for key in each.keys() & {"description"}}
            for name, each in arguments.items()
        }
        needed = [name for name, each in arguments.items() if each["in"] == "path" or each.get("required")]
        required = [name for name in needed if name not in defaults]
        schema = self._document.json_schema({"properties": properties}, "request")
        return schema | {"required": required, "additionalProperties": False}

    def _output(self, spec: Json) -> Json | None:
        responses = [each for status, each in spec.get("responses", {}).items() if status[:1] == "2"]
        schemas = [self._result(self._document.follow(each).get("content") or {}) for each in responses]
        if schemas and (key := repr(schemas)) not in self._outputs:
            self._outputs[key] = self._document.json_schema({"anyOf": schemas}, "response")
        return self._outputs[key] if schemas else None

    def _result(self, content: Json) -> Json:
        """Requests ask for JSON, so that is what comes where there is a choice."""
        schemas = {media: (offer or {}).get("schema", {}) for media, offer in content.items()}
        if choices := [schema for media, schema in schemas.items() if is_json(media)]:
            return schemas.get("application/json") or {"anyOf": choices}
        for media, schema in schemas.items():
            outline = self._document.outline(schema)
            is_list = outline.get("type") == "array"
            if is_rows(media):
                return (
                    schema if is_list else {"type": "array", "items": schema if outline["properties"] else {}}
                )
            if media == "*/*" and (is_list or outline["properties"]):
                return dict(schema)
        return {}


def _is_plain_parameter(pair: str, in_query: set[str]) -> bool:
    """Whether `q={q}` in a path only repeats a parameter of the query."""
    name, _, value = pair.partition("=")
    return name in in_query and value == f"{{{name}}}"


def _by_argument(parameters: list[Json], taken: set[str]) -> dict[str, Json]:
    """Of two with one name, the later has its place added: `id` and `id_query`."""
    places, arguments = dict.fromkeys(taken, "body"), {}
    for each in sorted(parameters, key=lambda each: each["in"] in ("header", "cookie")):
        name, place = each["name"], each["in"]
        arguments[name if places.setdefault(canonical(name), place) == place else f"{name}_{place}"] = each
    return arguments


def _schema_of(parameter: Json) -> Json:
    holder = parameter if "schema" in parameter else next(iter(parameter.get("content", {}).values()), {})
    return schema if isinstance(schema := holder.get("schema"), dict) else {}


def _moved(url: str, general: set[str], base: str) -> str:
    """A URL on the document's own host, as a path on the host that `base` has put in its place."""
    own, here = urlsplit(url), urlsplit(base).path.rstrip("/")
    for home in map(urlsplit, sorted(general)):
        if own.netloc and own[:2] == home[:2] and (not here or here.endswith(home.path)):
            return here.removesuffix(home.path) + own.path
    return url


def _server_url(server: Json) -> str:
    defaults = {name: str(each.get("default", "")) for name, each in server.get("variables", {}).items()}
    return PLACEHOLDER.sub(lambda name: defaults.get(name[1], name[0]), server["url"]).rstrip("/")
