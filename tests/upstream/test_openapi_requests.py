"""What goes on the wire for each part of OpenAPI, and what comes of each kind of reply."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

import ptcc
from upstream.services import PATIENT_HTTP, call

TEXT, LIST, MAP = {"type": "string"}, {"type": "array", "items": {"type": "string"}}, {"type": "object"}
COLOUR = {"type": "object", "properties": {"R": {"type": "integer"}, "G": {"type": "integer"}}}
BINARY = {"type": "string", "format": "binary"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
SWAGGER = {"swagger": "2.0"}


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        line = f"{self.command} {self.path}"
        self.server.seen.append(SimpleNamespace(line=line, headers=self.headers, body=body))
        status, headers, content = self.server.replies.get(self.path, (204, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def recorder():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.url, server.seen, server.replies = f"http://127.0.0.1:{server.server_port}", [], {}
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def api(tmp_path):
    with recorder() as server:

        def upstreams(paths=None, root=None, **settings):
            if paths is not None:
                settings["schema_file"] = str(tmp_path / "api.json")
                (tmp_path / "api.json").write_text(json.dumps({"paths": paths} | (root or {})))
            entry = {"type": "openapi", "base_url": f"{server.url}/v1", "include_operations": ["op"]}
            return ptcc.Upstreams({"mcpServers": {"s": entry | PATIENT_HTTP | settings}})

        def send(paths, args=None, root=None, **settings):
            with upstreams(paths, root, **settings) as runtime:
                return call(runtime, "s", "op", args)

        server.upstreams, server.send = upstreams, send
        yield server


def operation(*parameters, path="/a", method="get", **more):
    return {path: {method: {"operationId": "op", "parameters": list(parameters), **more}}}


def parameter(place, schema, name="c", **more):
    path = "/a/{c}" if place == "path" else "/a"
    return operation({"name": name, "in": place, "schema": schema, **more}, path=path)


def posting(media, schema, **more):
    return operation(method="post", requestBody={"content": {media: {"schema": schema, **more}}})


def fields(**properties):
    return {"type": "object", "properties": properties}


def signature(runtime):
    return ptcc.run('(first (:signatures (meta "s/op")))', runtime=runtime).unwrap()


@pytest.mark.parametrize(
    ("place", "style", "explode", "of_list", "of_map"),
    [
        ("path", "simple", False, "/x,y%2F", "/R,1,G,2"),
        ("path", "simple", True, "/x,y%2F", "/R=1,G=2"),
        ("path", "label", False, "/.x,y%2F", "/.R,1,G,2"),
        ("path", "label", True, "/.x.y%2F", "/.R=1.G=2"),
        ("path", "matrix", False, "/;c=x,y%2F", "/;c=R,1,G,2"),
        ("path", "matrix", True, "/;c=x;c=y%2F", "/;R=1;G=2"),
        ("query", "form", False, "?c=x,y%2F", "?c=R,1,G,2"),
        ("query", "form", True, "?c=x&c=y%2F", "?R=1&G=2"),
        ("query", "spaceDelimited", False, "?c=x%20y%2F", "?c=R%201%20G%202"),
        ("query", "pipeDelimited", False, "?c=x%7Cy%2F", "?c=R%7C1%7CG%7C2"),
        ("query", "deepObject", True, "?c%5B0%5D=x&c%5B1%5D=y%2F", "?c%5BR%5D=1&c%5BG%5D=2"),
    ],
)
def test_each_style(api, place, style, explode, of_list, of_map):
    with api.upstreams(parameter(place, {"anyOf": [LIST, COLOUR]}, style=style, explode=explode)) as runtime:
        for value in (["x", "y/"], {"R": 1, "G": 2}):
            call(runtime, "s", "op", {"c": value})
    assert [each.line for each in api.seen] == [f"GET /v1/a{of_list}", f"GET /v1/a{of_map}"]


Q = {"name": "q", "in": "query"}
CSV = Q | {"type": "array", "items": TEXT}


@pytest.mark.parametrize(
    ("paths", "root", "args", "url"),
    [
        (operation(Q, path="/a#{link}"), {}, {"q": 1}, "/v1/a?q=1"),
        (operation(Q, path="/a?beta=true"), {}, {"q": 1}, "/v1/a?beta=true&q=1"),
        (operation(Q, path="/a?q={q}&r={r}"), {}, {"q": 1, "r": 2}, "/v1/a?r=2&q=1"),
        (operation(Q, path="/{q}"), {}, {"q": 1, "q-query": 2}, "/v1/1?q=2"),
        (operation(Q | {"content": {"application/json": {}}}), {}, {"q": {"a": [1]}}, '/v1/a?q={"a":[1]}'),
        (operation(servers=[{"url": "/{v}", "variables": {"v": {"default": "v2"}}}]), {}, {}, "/v2/a"),
        (
            operation(servers=[{"url": "https://a.invalid"}]),
            {"servers": [{"url": "https://a.invalid/"}]},
            {},
            "/v1/a",
        ),
        (
            operation(servers=[{"url": "https://a.invalid/id"}]),
            {"servers": [{"url": "https://a.invalid/v1"}]},
            {},
            "/id/a",
        ),
        (operation(CSV), SWAGGER, {"q": ["x", "y"]}, "/v1/a?q=x,y"),
        (operation(CSV | {"collectionFormat": "tsv"}), SWAGGER, {"q": ["x", "y"]}, "/v1/a?q=x\ty"),
        (operation(CSV | {"collectionFormat": "multi"}), SWAGGER, {"q": ["x", "y"]}, "/v1/a?q=x&q=y"),
        (operation({"$ref": "#/x-shared/1"}), {"x-shared": [{}, Q]}, {"q": 1}, "/v1/a?q=1"),
    ],
)
def test_the_url(api, paths, root, args, url):
    api.send(paths, args, root)
    assert unquote(api.seen[0].line) == f"GET {url}"


@pytest.mark.parametrize(
    ("paths", "args", "message"),
    [
        (parameter("header", TEXT), {"c": "a\r\nX-Admin: 1"}, "one line of ASCII"),
        (parameter("path", TEXT, style="label"), {"c": "."}, "`..`"),
        (parameter("query", LIST, explode=False), {"c": ["a,b"]}, "parts its items"),
        (parameter("query", COLOUR), {"c": {"admin": True}}, "not declared"),
        (parameter("query", MAP, style="deepObject"), {"c": {"a][b": 1}}, "square bracket"),
        (parameter("query", {}), {"c": [1, None]}, "nil"),
        (posting(FORM, {}), {"body": "a=1"}, "must be a map"),
        (posting(FORM, {}), {"body": {"a": [[1]]}}, "nested too deeply"),
        (posting("image/png", BINARY), {"body": {"base64": "?"}}, "not Base64"),
        (
            posting("image/png", BINARY),
            {"body": {"text": "", "content-type": "a/b\r\nX: y"}},
            "not a media type",
        ),
        (posting("application/json", COLOUR), {"body": {"R": "red"}}, ":int"),
    ],
)
def test_what_would_go_out_wrong_is_not_sent(api, paths, args, message):
    with pytest.raises(ptcc.ProgramError, match="validation_error") as refused:
        api.send(paths, args)
    assert message in str(refused.value) and api.seen == []


def test_headers_and_cookies(api):
    names = ["If-Match", "X-Tenant", "X-HTTP-Method-Override", "Authorization", "Accept"]
    paths = operation(*({"name": name, "in": "header"} for name in names), {"name": "id", "in": "cookie"})
    with api.upstreams(paths, headers={"X-Tenant": "ours", "Cookie": "a=1"}) as runtime:
        assert signature(runtime).startswith("(If-Match :any?, id :any?)")
        call(runtime, "s", "op", {"If-Match": '"7"', "id": "x; a=2"})
    sent = api.seen[0].headers
    assert [sent["If-Match"], sent["X-Tenant"], sent["Cookie"]] == ['"7"', "ours", "a=1; id=x%3B%20a%3D2"]


DEEP = {"m": {"style": "deepObject", "explode": True}}
STORED = fields(id={"readOnly": True}, first_name=TEXT, note=TEXT | {"nullable": True}, age=TEXT)


@pytest.mark.parametrize(
    ("paths", "body", "media", "content"),
    [
        (
            posting("application/json", {"allOf": [STORED, {"required": ["id"]}]}),
            {"first-name": "é", "note": None},
            "application/json",
            '{"first_name":"é","note":null}',
        ),
        (
            posting("application/json-patch+json", {}),
            [{"op": "x"}],
            "application/json-patch+json",
            '[{"op":"x"}]',
        ),
        (posting("*/*", LIST), ["a"], "application/json", '["a"]'),
        (posting("application/x-ndjson", MAP), [{}, {"a": 1}], "application/x-ndjson", '{}\n{"a":1}\n'),
        (
            posting(FORM, fields(m=MAP), encoding=DEEP),
            {"m": {"k": [{"n": 1}], "e": []}, "t": ["a&b", True], "u": []},
            FORM,
            "m%5Bk%5D%5B0%5D%5Bn%5D=1&m%5Be%5D=&t=a%26b&t=true&u=",
        ),
        (posting(FORM, fields(m=MAP)), {"m": {"k": 1}}, FORM, "m=%7B%22k%22%3A1%7D"),
        (posting("text/plain", TEXT), "a\r\nb", "text/plain", "a\r\nb"),
        (posting("application/octet-stream", BINARY), {"base64": "AAE="}, "application/octet-stream", "\0\1"),
    ],
)
def test_a_body(api, paths, body, media, content):
    assert api.send(paths, {"body": body})["ok"]
    [sent] = api.seen
    assert (sent.line, sent.headers["Content-Type"], sent.body.decode()) == ("POST /v1/a", media, content)


def parts_of(sent):
    whole = f"Content-Type: {sent.headers['Content-Type']}\r\n\r\n".encode() + sent.body
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(whole, policy=policy.HTTP).iter_parts()
    ]


def test_a_multipart_body(api):
    schema = fields(file=BINARY, more={"type": "array", "items": BINARY}, about=MAP, size={"type": "integer"})
    body = {"file": {"base64": "/wA=", "filename": 'a"\r\n.png'}, "more": ["x"], "about": {"k": 1}, "size": 2}
    api.send(posting(MULTIPART, schema), {"body": body})
    api.send(posting(MULTIPART, fields(file=TEXT, a=TEXT)), {"body": {"file": {"text": "x"}, "a": "y"}})
    api.send(posting(MULTIPART, BINARY), {"body": {"upload": {"text": "x"}}})
    assert parts_of(api.seen[2]) == [("upload", "upload", b"x")]
    assert parts_of(api.seen[0]) == [
        ("about", None, b'{"k":1}'),
        ("size", None, b"2"),
        ("file", "a%22%0D%0A.png", b"\xff\0"),
        ("more", "more", b"x"),
    ]
    assert parts_of(api.seen[1]) == [("a", None, b"y"), ("file", "file", b"x")]


def test_the_bodies_of_swagger_2(api):
    body, form = (
        {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/C"}},
        CSV | {"in": "formData"},
    )
    api.send(operation(body, method="put"), {"body": {"R": 1}}, SWAGGER | {"definitions": {"C": COLOUR}})
    api.send(operation(form, method="post"), {"body": {"q": ["x", "y"]}}, SWAGGER)
    api.send(operation(form | {"type": "file"}, method="post"), {"body": {"q": "x"}}, SWAGGER)
    assert [each.body for each in api.seen[:2]] == [b'{"R":1}', b"q=x,y"]
    assert parts_of(api.seen[2]) == [("q", "q", b"x")]


def test_a_write_waits_for_approval_and_is_sent_once(api):
    with api.upstreams(posting("application/json", MAP), effects={"approve": "writes"}) as runtime:
        source = "(:ok (tool/s/op {:body {:n 1}}))"
        step = ptcc.run(source, runtime=runtime)
        [pending] = step.pending
        assert (pending.args, api.seen) == ({"body": {"n": 1}}, [])
        assert ptcc.run(source, runtime=runtime, state=step.state, decisions={pending.id: True}).unwrap()
    assert [each.body for each in api.seen] == [b'{"n":1}']


@pytest.mark.parametrize(
    ("status", "then", "lines", "outcome"),
    [
        (307, 204, ["POST /v1/a", "POST /b"], (True, None)),
        (303, 204, ["POST /v1/a", "GET /b"], (True, None)),
        (303, 404, ["POST /v1/a", "GET /b"], (False, True)),
        (301, 204, ["POST /v1/a"], (False, True)),
        (503, 204, ["POST /v1/a"], (False, True)),
        (409, 204, ["POST /v1/a"], (False, None)),
    ],
)
def test_a_write_is_ok_only_if_it_was_carried_out(api, status, then, lines, outcome):
    api.replies |= {"/v1/a": (status, {"Location": "/b"}, b""), "/b": (then, {}, b"")}
    got = api.send(posting("application/json", MAP), {"body": {}})
    assert ([each.line for each in api.seen], (got["ok"], got.get("in_doubt"))) == (lines, outcome)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"include_operations": ["*"]}, ["get-b-id", "op"]),
        ({"include_operations": ["GET /b*", "DELETE /b/{id}"]}, ["drop", "get-b-id"]),
        ({"include_operations": ["*"], "include_writes": True}, ["drop", "get-b-id", "op"]),
    ],
)
def test_a_write_is_included_only_if_it_is_asked_for(api, caplog, settings, names):
    paths = operation() | {"/b/{id}": {"get": {}, "delete": {"operationId": "drop"}}, "/c{?d": {"get": {}}}
    with api.upstreams(paths, **settings) as runtime:
        assert [line.split()[0] for line in ptcc.run('(dir "s")', runtime=runtime).unwrap()] == names
    assert ("left out the operation `GET /c{?d`" in caplog.text) == (settings["include_operations"] == ["*"])


def test_another_origin_is_reached_only_if_it_is_listed(api):
    paths = operation(servers=[{"url": "https://upload.invalid/2/"}])
    with pytest.raises(ValueError, match=r"put https://upload\.invalid/2 in `server_urls`"):
        api.upstreams(paths)
    with recorder() as other:
        api.send(paths, server_urls={"https://upload.invalid/2": f"{other.url}/up"})
    assert ([each.line for each in other.seen], api.seen) == (["GET /up/a"], [])


@pytest.mark.parametrize(
    ("media", "content", "value", "kind"),
    [
        ("text/plain", b"1.10", "1.10", "text"),
        ("text/plain", b"[1]", "[1]", "text"),
        ("text/csv; charset=latin-1", b"\xe9", "é", "text"),
        ("application/problem+json", b'["\\ud83d"]', ["\ufffd"], "json"),
        ("application/x-ndjson", '{"a":"\u2028"}\r\n\n2\n'.encode(), [{"a": "\u2028"}, 2], "json"),
        ("application/jsonl", b"1", [1], "json"),
        ("application/x-ndjson", b"", [], "json"),
        ("image/png", b"\x89PNG", "iVBORw==", "base64"),
        (None, b"[1]", [1], "json"),
    ],
)
def test_a_reply_goes_by_its_content_type(api, media, content, value, kind):
    api.replies["/v1/a"] = 200, {"Content-Type": media} if media else {}, content
    assert api.send(operation()) == {"ok": True, "value": value, "value_kind": kind}


def wide(depth):
    return fields(**{f"f{number}": wide(depth - 1) if depth else TEXT for number in range(8)})


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ({"application/xml": {}, "application/json": {"schema": COLOUR}}, "value {R :int?"),
        ({"application/x-ndjson": {"schema": COLOUR}}, "value [{R :int?"),
        ({"application/json": {"schema": fields(deep=wide(3), last=COLOUR)}}, "last {R :int?"),
    ],
)
def test_a_result_keeps_its_type(api, content, shown):
    with api.upstreams(operation(responses={"200": {"content": content}})) as runtime:
        assert shown in signature(runtime)


FILES = {
    "api.yaml": "openapi: 3.0.3\npaths:\n  /a:\n    $ref: paths/a.yaml\n  /b:\n    $ref: gone.yaml\n",
    "paths/a.yaml": """
get:
  operationId: op
  parameters: [{$ref: "../shared.json#/0"}, {name: on, in: query, schema: {enum: [NO, 2024-01-01, 1:30]}}]
  responses:
    200: {content: {application/json: {schema: {$ref: "#/x-node"}}}}
x-node: {properties: {next: {$ref: "#/x-node"}, size: {$ref: "../shared.json#/0/schema"}}}
""",
    "shared.json": json.dumps([Q | {"schema": {"type": "integer"}}]),
}


@pytest.mark.parametrize("is_served", [False, True])
def test_yaml_in_several_files(api, tmp_path, is_served):
    (tmp_path / "paths").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
        api.replies[f"/{name}"] = 200, {}, text.encode()
    place = (
        {"schema_url": f"{api.url}/api.yaml"} if is_served else {"schema_file": str(tmp_path / "api.yaml")}
    )
    with api.upstreams(**place) as runtime:
        assert signature(runtime).startswith('(q :int?, on "NO"|"2024-01-01"|"1:30"?)')
        assert "size :int?" in signature(runtime)


def test_a_served_document_reads_nothing_of_another_origin(api, tmp_path):
    (tmp_path / "q.json").write_text(json.dumps(Q))
    with recorder() as other:
        for reference in ((tmp_path / "q.json").as_uri(), f"{other.url}/q.json"):
            api.replies["/api"] = 200, {}, json.dumps({"paths": operation({"$ref": reference})}).encode()
            assert "another origin" in api.send(None, schema_url=f"{api.url}/api")["message"]
    assert other.seen == []
