"""Upstreams for tests, all on this machine."""

import gzip
import json
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

HERE = Path(__file__).parent
TOKEN = "tok/en+0123456789"
PATIENT = {"handshake_timeout_ms": 120_000, "request_timeout_ms": 120_000}
PATIENT_HTTP = PATIENT | {"connect_timeout_ms": 120_000}
ORDERS = [{"customer_id": 1, "amount": 30}, {"customer_id": 2, "amount": 5}, {"customer_id": 1, "amount": 12}]


def raw_server(*arguments, **settings):
    return {
        "command": sys.executable,
        "args": ["-S", str(HERE / "raw_server.py"), *arguments],
        **PATIENT,
        **settings,
    }


def sdk_server(**settings):
    return {"command": sys.executable, "args": [str(HERE / "sdk_server.py")], **PATIENT, **settings}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return outcome


def _query(name, kind, **more):
    return {"name": name, "in": "query", "schema": {"type": kind}, **more}


def _get(identifier, *parameters, **more):
    return {"get": {"operationId": identifier, "parameters": list(parameters), **more}}


_ORDERS = {"type": "array", "items": {"$ref": "#/components/schemas/Order"}}
_FIELDS = {"customer_id": {"type": "integer"}, "amount": {"type": "integer"}}
SCHEMA = {
    "openapi": "3.1.0",
    "paths": {
        "/orders": _get(
            "listOrders",
            summary="Lists the open orders.",
            responses={"200": {"content": {"application/json": {"schema": _ORDERS}}}},
        )
        | {"post": {"operationId": "placeOrder"}},
        "/echo/{item_id}": _get(
            "echo",
            {"$ref": "#/components/parameters/Q"},
            _query("tags", "array"),
            _query("ids", "array", explode=False),
            _query("filter", "object", style="deepObject"),
            _query("full", "boolean"),
        ),
        "/status/{code}": _get("status"),
        "/flood/{how}": _get("flood"),
        "/redirect": _get("redirect", _query("to", "string", required=True)),
        "/private": _get("private", {"name": "Authorization", "in": "header", "required": True}),
        "/far": _get("far", servers=[{"url": "https://other.invalid"}]),
    },
    "components": {
        "parameters": {"Q": _query("q", "string", description="Words to look for.")},
        "schemas": {"Order": {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}},
    },
}


class _Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        url = urlsplit(self.path)
        with suppress(OSError):  # the client has stopped reading
            self._answer(url.path.split("/")[2:], dict(parse_qsl(url.query)))

    do_POST = do_GET

    def _answer(self, path, query):
        match path:
            case ["openapi.json"]:
                self._send(200, json.dumps(SCHEMA).encode())
            case ["orders"]:
                self._send(200, gzip.compress(json.dumps(ORDERS).encode()), {"Content-Encoding": "gzip"})
            case ["echo", _]:
                self._send(
                    200, json.dumps({"url": self.path, "auth": self.headers["Authorization"]}).encode()
                )
            case ["status", code]:
                self._send(
                    int(code), b"" if code == "204" else f"no: {self.headers['Authorization']}".encode()
                )
            case ["redirect"]:
                self._send(307, b"", {"Location": query["to"]})
            case ["flood", "packed"]:
                self._send(200, gzip.compress(b" " * 5_000_000), {"Content-Encoding": "gzip"})
            case ["flood", how]:
                self._send(200, b"[")
                while True:
                    self.wfile.write(b"1," * (1 if how == "slowly" else 30_000))
                    time.sleep(0.01)

    def _send(self, status, body, headers=()):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def shop():
    """An OpenAPI service. `.seen` has the path and the headers of each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Shop) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def shop_entry(service, **settings):
    return {
        "transport": "openapi",
        "base_url": service.url,
        "schema_url": f"{service.url}/openapi.json",
        "include_operations": ["listOrders", "echo", "status", "flood", "redirect"],
        "allow_insecure_http": True,
        "allow_insecure_auth": True,
        **PATIENT_HTTP,
        **settings,
    }


def call(runtime, server, tool, args=None, **options):
    """The outcome of a call that the type checker cannot see into."""
    import ptcc

    inputs = {"server": server, "tool": tool, "args": args}
    source = "(tool/call {:server data/server :tool data/tool :args data/args})"
    return ptcc.run(source, inputs, runtime=runtime, **options).unwrap()
