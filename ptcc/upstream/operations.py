"""From an OpenAPI document to tools, and from a tool's arguments to a URL."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import quote, unquote, urlencode, urljoin, urlsplit

from ptc_runtime.errors import Fault, did_you_mean
from ptcc.upstream.config import within
from ptcc.upstream.connection import Hints, Listing
from ptcc.upstream.http import origin
from ptcc.upstream.settings import OpenApi, Override

_METHODS: Final = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_HINTS: Final = dict.fromkeys(_METHODS, Hints(True)) | {
    "put": Hints(False, idempotent=True),
    "delete": Hints(False, idempotent=True),
    "post": Hints(False),
    "patch": Hints(False),
}
_PLACEHOLDER: Final = re.compile(r"\{([^{}]+)\}")
_WORD_BREAK: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_\s]+")
_DELIMITERS: Final = {"spaceDelimited": " ", "pipeDelimited": "|"}
_MOST_HOPS: Final = 16


@dataclass(frozen=True, slots=True)
class Operation:
    listing: Listing
    path: str
    query: dict[str, dict[str, Any]]
    """The parameters that go in the query, by name."""
    defaults: dict[str, Any]

    def url(self, base: str, arguments: dict[str, Any]) -> str:
        """Raises `Fault` for an argument that would not stay data."""
        values = self.defaults | {name: value for name, value in arguments.items() if value is not None}
        path = _PLACEHOLDER.sub(
            lambda name: quote(_in_path(name[1], values.get(name[1])), safe=""), self.path
        )
        pairs = [
            pair for name in self.query if name in values for pair in _pairs(self.query[name], values[name])
        ]
        start = urlsplit(base)
        query = "&".join(filter(None, [start.query, urlencode(pairs, quote_via=quote)]))
        return start._replace(path=start.path.rstrip("/") + path, query=query, fragment="").geturl()


def _text(name: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise Fault("validation_error", f"the argument `{name}` is nested too deeply for a URL", blame=False)
    return value if isinstance(value, str) else json.dumps(value)


def _in_path(name: str, value: Any) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    text = ",".join(_text(name, item) for item in items)
    # No escape protects these: `%2E%2E` is `..` to a server, and a proxy may take `%2F` for a slash.
    if not text or {".", ".."} & set(re.split(r"[/\\;]", text)):
        message = (
            f"the argument `{name}` goes in a path, so it cannot be empty, or have `.` or `..` as a part"
        )
        raise Fault("validation_error", message, blame=False)
    return text


def _pairs(parameter: dict[str, Any], value: Any) -> list[tuple[str, str]]:
    name, style = parameter["name"], parameter.get("style", "form")
    if isinstance(value, dict):
        # In the default style the keys would become parameters, and so could stand for any other.
        if style != "deepObject":
            raise Fault("validation_error", f"the argument `{name}` cannot be a map", blame=False)
        return [(f"{name}[{key}]", _text(name, item)) for key, item in value.items()]
    texts = [_text(name, item) for item in (value if isinstance(value, list) else [value])]
    if parameter.get("explode", style == "form"):
        return [(name, text) for text in texts]
    return [(name, _DELIMITERS.get(style, ",").join(texts))]


def operations_in(document: Any, settings: OpenApi) -> dict[str, Operation]:
    """Those that are included, by the names of their tools. Raises `ValueError`."""
    try:
        return _DocumentReader(document, settings).operations()
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its schema is not a well-formed OpenAPI document") from None


class _DocumentReader:
    def __init__(self, document: dict[str, Any], settings: OpenApi) -> None:
        self._document, self._settings = document, settings

    def operations(self) -> dict[str, Operation]:
        known, operations = dict(self._all()), dict[str, Operation]()
        if strays := self._settings.operation_overrides.keys() - set(self._settings.include_operations):
            raise ValueError(f"`{min(strays)}` has an override, but is not in `include_operations`")
        for identifier in dict.fromkeys(self._settings.include_operations):
            with within(f"the operation `{identifier}`"):
                if identifier not in known:
                    hint = did_you_mean(identifier, known)
                    raise ValueError("the schema has no such operationId" + (f"; {hint}" if hint else ""))
                operation = self._operation(identifier, *known[identifier])
                if operations.setdefault(operation.listing.name, operation) is not operation:
                    raise ValueError(
                        f"another is named `{operation.listing.name}` too: override one's `name`"
                    )
        return operations

    def _all(self) -> Iterator[tuple[str, tuple[str, str, dict[str, Any]]]]:
        for path, item in self._document["paths"].items():
            for method in _METHODS if path.startswith("/") else ():
                if "operationId" in item.get(method, ()):
                    yield item[method]["operationId"], (method, path, item)

    def _operation(self, identifier: str, method: str, path: str, item: dict[str, Any]) -> Operation:
        spec, base = item[method], self._settings.url
        if method != "get" or self._follow(spec.get("requestBody", {})).get("required"):
            raise ValueError("only GET operations without a body can be included")
        servers = spec.get("servers") or item.get("servers")
        if servers and all(origin(urljoin(base, server["url"])) != origin(base) for server in servers):
            raise ValueError("it is served from another origin than `base_url`")
        override = self._settings.operation_overrides.get(identifier, Override())
        defaults = (
            spec.get("x-ptc-default-args", {}) if override.default_args is None else override.default_args
        )
        parameters = self._parameters(path, [*item.get("parameters", ()), *spec.get("parameters", ())])
        if strays := defaults.keys() - parameters.keys():
            raise ValueError(f"it has a default for `{min(strays)}`, but no such parameter")
        name = _WORD_BREAK.sub("-", (override.name or spec.get("x-ptc-name") or identifier).strip()).lower()
        description = override.description or "\n".join(
            filter(None, map(spec.get, ["summary", "description"]))
        )
        listing = Listing(
            name, description, self._input(parameters, defaults), self._output(spec), _HINTS[method]
        )
        query = {name: parameter for name, parameter in parameters.items() if parameter["in"] == "query"}
        return Operation(listing, path, query, defaults)

    def _parameters(self, path: str, written: list[Any]) -> dict[str, dict[str, Any]]:
        parameters = {name: {"name": name, "in": "path"} for name in _PLACEHOLDER.findall(path)}
        for parameter in map(self._follow, written):
            name, place = parameter["name"], parameter["in"]
            if place in ("path", "query"):
                if parameters.get(name, parameter)["in"] != place:
                    raise ValueError(f"`{name}` is the name of two parameters")
                parameters[name] = parameter
            elif parameter.get("required") and name.lower() not in self._settings.headers:
                raise ValueError(f"it needs the {place} `{name}`, and a program fills only paths and queries")
        return parameters

    def _input(self, parameters: dict[str, dict[str, Any]], defaults: dict[str, Any]) -> dict[str, Any]:
        properties = {
            name: parameter.get("schema", {})
            | {key: parameter[key] for key in parameter.keys() & {"description"}}
            for name, parameter in parameters.items()
        }
        needed = [name for name, each in parameters.items() if each["in"] == "path" or each.get("required")]
        required = [name for name in needed if name not in defaults]
        return self._with_components(
            {"properties": properties, "required": required, "additionalProperties": False}
        )

    def _output(self, spec: dict[str, Any]) -> dict[str, Any] | None:
        responses = [
            self._follow(each) for status, each in spec.get("responses", {}).items() if status[:1] == "2"
        ]
        bodies = [body for each in responses for body in (each.get("content") or {"": {}}).items()]
        schemas: list[Any] = [body.get("schema", {}) if "json" in media else {} for media, body in bodies]
        return self._with_components({"anyOf": schemas}) if schemas else None

    def _with_components(self, schema: dict[str, Any]) -> dict[str, Any]:
        """With what its references point to."""
        return schema | {"components": self._document.get("components", {})}

    def _follow(self, node: Any) -> Any:
        for _ in range(_MOST_HOPS):
            if "$ref" not in node:
                return node
            start, *steps = node["$ref"].split("/")
            if start != "#":
                break
            node = self._document
            for step in steps:
                node = node[unquote(step).replace("~1", "/").replace("~0", "~")]
        raise ValueError("it has a `$ref` that is circular, or points outside the document")
