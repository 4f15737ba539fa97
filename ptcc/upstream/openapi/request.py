"""From a tool's arguments to an HTTP request."""

import re
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import urlsplit

import httpx2

from ptcc.upstream.connection import Listing
from ptcc.upstream.openapi.bodies import RequestBody
from ptcc.upstream.openapi.parameters import ApiParameter, unsendable

PLACEHOLDER: Final = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Operation:
    listing: Listing
    method: str
    server: str
    path: str
    query: str
    """What the document writes after the path. Both can have placeholders."""
    parameters: dict[str, ApiParameter]
    """By the names of their arguments."""
    body: RequestBody | None
    defaults: dict[str, Any]

    def request(self, client: httpx2.AsyncClient, arguments: dict[str, Any]) -> httpx2.Request:
        """Raises `Fault` for an argument that would not stay data."""
        values = self.defaults | {name: value for name, value in arguments.items() if value is not None}
        filled, pairs, headers, cookies = {}, list[str](), {}, list[str]()
        for name, parameter in self.parameters.items():
            if parameter.place == "path":
                filled[parameter.name] = parameter.in_path(values.get(name))
            elif name in values and parameter.place == "header":
                headers[parameter.name] = parameter.in_header(values[name])
            elif name in values:
                (pairs if parameter.place == "query" else cookies).extend(parameter.in_query(values[name]))
        if cookies:
            headers["cookie"] = "; ".join([*client.headers.get_list("cookie"), *cookies])
        path, query = (
            PLACEHOLDER.sub(lambda name: filled[name[1]], each) for each in (self.path, self.query)
        )
        start = urlsplit(self.server)
        query = "&".join(filter(None, [start.query, query, *pairs]))
        url = start._replace(path=start.path.rstrip("/") + path, query=query, fragment="").geturl()
        body = self.body.arguments(values["body"]) if self.body and "body" in values else {}
        try:
            return client.build_request(self.method, url, headers=headers | body.pop("headers", {}), **body)
        except httpx2.InvalidURL as error:
            raise unsendable("args", f"cannot go in a URL: {error}") from None
