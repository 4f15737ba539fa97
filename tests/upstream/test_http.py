import json
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

import ptcc
from upstream import sdk_server
from upstream.services import PATIENT_HTTP, TOKEN, call, eventually, shop


class Front:
    """Stands before the SDK's server, and can answer in its place."""

    def __init__(self, legacy):
        self.app, self.legacy = sdk_server.make().streamable_http_app(), legacy
        self.answers, self.sessions = [], set()

    async def __call__(self, scope, receive, send):
        headers, answer = dict(scope.get("headers", ())), self.app
        if scope.get("method") == "POST":
            self.sessions |= {headers.get(b"mcp-session-id")} - {None}
            if headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
                answer = Response(status_code=401)
            elif self.legacy and headers.get(b"mcp-method") == b"server/discover":
                answer = Response(status_code=400)
            elif self.answers and headers.get(b"mcp-method", b"tools/call") == b"tools/call":
                answer = self.answers.pop()
        await answer(scope, receive, send)


@contextmanager
def serving(app):
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, timeout_keep_alive=120, timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield app
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module", params=[False, True], ids=["sessionless", "with sessions"])
def front(request):
    with serving(Front(request.param)) as app:
        yield app


def upstreams(front, token=TOKEN):
    entry = {"url": front.url, "headers": {"Authorization": f"Bearer {token}"}, "max_response_bytes": 50_000}
    return ptcc.Upstreams({"mcpServers": {"crm": entry | PATIENT_HTTP}})


@pytest.fixture(scope="module")
def runtime(front):
    with upstreams(front) as opened:
        yield opened


def customer(runtime):
    return call(runtime, "crm", "get_customer", {"customer-id": 1})


def test_a_call(runtime, front):
    assert customer(runtime)["value"] == {"id": 1, "name": "Acme"}
    assert bool(front.sessions) == front.legacy
    assert call(runtime, "crm", "get_customer", {"customer-id": 3})["reason"] == "tool_error"


def test_a_list_comes_whole(runtime):
    assert call(runtime, "crm", "rows", {"count": 3})["value"] == [{"id": 0}, {"id": 1}, {"id": 2}]


def test_a_changed_list_of_tools_is_followed(runtime, front):
    assert call(runtime, "crm", "unlock", {"name": "vault", "in_session": front.legacy})["ok"]
    eventually(lambda: not ptcc.check("(tool/crm/vault {})", runtime=runtime))
    assert call(runtime, "crm", "vault")["value"] == "open"


@pytest.mark.parametrize(
    ("media_type", "frame"), [("application/json", "%s"), ("text/event-stream", "data: %s\n\n")]
)
def test_half_a_surrogate_pair_in_a_reply_that_comes_in_pieces(runtime, front, media_type, frame):
    async def cut_short(scope, receive, send):
        result = {"content": [{"type": "text", "text": "😀\ud83d"}], "resultType": "complete"}
        reply = {"jsonrpc": "2.0", "id": (await Request(scope, receive).json())["id"], "result": result}
        await StreamingResponse(iter(frame % json.dumps(reply)), media_type=media_type)(scope, receive, send)

    assert customer(runtime)["ok"]
    front.answers.append(cut_short)
    assert customer(runtime)["value"] == "😀\ufffd"


def test_an_oversized_reply(runtime):
    assert call(runtime, "crm", "dump", {"size": 500_000})["reason"] == "response_too_large"
    assert customer(runtime)["ok"]


@pytest.mark.parametrize(
    ("status", "reason"), [(401, "auth_failed"), (429, "rate_limited"), (502, "upstream_unavailable")]
)
def test_a_refusal_is_reported_and_not_retried(runtime, front, status, reason):
    assert customer(runtime)["ok"]
    front.answers.append(Response(status_code=status))
    assert customer(runtime)["reason"] == reason
    assert customer(runtime)["ok"]


def test_a_lost_session_is_replaced(runtime, front):
    assert customer(runtime)["ok"]
    before = len(front.sessions)
    front.answers.append(Response(status_code=404))
    assert customer(runtime)["ok"] == front.legacy
    assert len(front.sessions) == before + front.legacy


def test_a_redirect_to_another_origin_is_not_followed(runtime, front):
    with shop() as other:
        front.answers.append(Response(status_code=307, headers={"Location": f"{other.url}/echo/1"}))
        assert "not followed" in customer(runtime)["message"]
        assert other.seen == []


def test_a_wrong_token(front):
    with upstreams(front, "another-token") as runtime:
        assert customer(runtime)["reason"] == "auth_failed"


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
def test_a_connection_that_breaks_in_mid_reply(runtime, front, media_type):
    async def break_off(scope, receive, send):
        headers = [(b"content-type", media_type.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b" ", "more_body": True})

    assert customer(runtime)["ok"]
    front.answers.append(break_off)
    assert customer(runtime)["reason"] == "upstream_unavailable"
    assert customer(runtime)["ok"]
