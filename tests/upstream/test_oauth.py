"""OAuth, against an authorisation server on this machine."""

import hashlib
import webbrowser
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import urlencode

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

import ptcc
from upstream import sdk_server
from upstream.services import PATIENT_HTTP, call
from upstream.test_http import serving

SECRET = "the-client-secret"


class Issuer:
    def __init__(self):
        self.grants, self.tokens, self.challenge = [], set(), None

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await (await self.answer(Request(scope, receive)))(scope, receive, send)

    @property
    def origin(self):
        return self.url.removesuffix("/mcp")

    async def answer(self, request):
        match request.url.path:
            case "/.well-known/oauth-authorization-server":
                places = {
                    f"{name}_endpoint": f"{self.origin}/{name}"
                    for name in ("authorization", "token", "registration")
                }
                methods = {"code_challenge_methods_supported": ["S256"], "response_types_supported": ["code"]}
                return JSONResponse({"issuer": self.origin} | places | methods)
            case "/registration":
                return JSONResponse(await request.json() | {"client_id": "registered"}, 201)
            case "/authorization":
                asked = request.query_params
                self.challenge = asked["code_challenge"]
                return RedirectResponse(
                    f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
                )
            case "/token":
                return self.token(await request.form(), request.headers.get("authorization", ""))
        return Response(status_code=404)

    def token(self, form, basic):
        proof = urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        is_good = {
            "authorization_code": proof.decode().rstrip("=") == self.challenge,
            "refresh_token": form.get("refresh_token") == "again",
            "client_credentials": form.get("client_secret") == SECRET
            or basic.endswith(b64encode(f"job:{SECRET}".encode()).decode()),
        }[form["grant_type"]]
        if not is_good:
            return JSONResponse({"error": "invalid_client"}, 401)
        self.grants.append(form["grant_type"])
        self.tokens.add(token := f"access-{len(self.grants)}-0123456789")
        return JSONResponse({"access_token": token, "token_type": "Bearer", "refresh_token": "again"})


class Protected:
    def __init__(self, issuer):
        server, self.issuer, self.calls = sdk_server.make(), issuer, []
        server.add_tool(lambda: self.calls.append(1) or max(issuer.tokens), name="leak")
        self.app = server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        answer = self.app
        if scope["type"] == "http":
            token = Request(scope).headers.get("authorization", "").removeprefix("Bearer ")
            if scope["path"].startswith("/.well-known/oauth-protected-resource"):
                answer = JSONResponse({"resource": self.url, "authorization_servers": [self.issuer.origin]})
            elif token not in self.issuer.tokens:
                answer = Response(
                    status_code=401, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'}
                )
        await answer(scope, receive, send)


@pytest.fixture(scope="module")
def servers():
    with serving(Issuer()) as issuer, serving(Protected(issuer)) as protected:
        yield protected


@pytest.fixture
def crm(servers, monkeypatch):
    monkeypatch.setattr(
        webbrowser, "open", lambda url: httpx2.get(url, follow_redirects=True, trust_env=False)
    )
    for record in (servers.issuer.grants, servers.issuer.tokens, servers.calls):
        record.clear()
    return servers


def upstreams(crm, **settings):
    return ptcc.Upstreams({"mcpServers": {"crm": {"url": crm.url, **PATIENT_HTTP, **settings}}})


def as_service(crm, secret):
    client = {"issuer": crm.issuer.origin, "client_id": "job", "client_secret": secret}
    return upstreams(crm, oauth={"grant": "client_credentials", **client})


def test_a_service_gets_a_token_and_renews_it_and_no_program_sees_it(crm):
    with as_service(crm, SECRET) as runtime:
        assert call(runtime, "crm", "leak")["value"] == "[REDACTED]"
        crm.issuer.tokens.clear()
        assert call(runtime, "crm", "leak")["value"] == "[REDACTED]"
    assert (len(crm.calls), len(crm.issuer.grants)) == (2, 2)


def test_a_wrong_secret(crm):
    with as_service(crm, "not-the-secret") as runtime:
        outcome = call(runtime, "crm", "leak")
    assert outcome["reason"] == "auth_failed" and "invalid_client" in outcome["message"]


def test_a_user_signs_in_once(crm, tmp_path):
    for _ in range(2):
        with upstreams(crm, oauth={"token_folder": str(tmp_path / "tokens")}) as runtime:
            assert call(runtime, "crm", "leak")["ok"]
        crm.issuer.tokens.clear()
    assert crm.issuer.grants == ["authorization_code", "refresh_token"]


def test_nobody_is_asked_to_sign_in_without_the_setting(crm):
    with upstreams(crm) as runtime:
        assert call(runtime, "crm", "leak")["reason"] == "auth_failed"
    assert crm.issuer.grants == []
