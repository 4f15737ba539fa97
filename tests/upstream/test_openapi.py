import json
from base64 import b64encode

import pytest

import ptcc
from upstream.services import ORDERS, SCHEMA, TOKEN, call, shop, shop_entry

CREDENTIALS = {"key": {"source": "literal", "value": TOKEN}}
AUTH = [{"scheme": "bearer", "binding": "key"}, {"scheme": "api_key", "binding": "key", "header": "X-Key"}]


@pytest.fixture(scope="module")
def service():
    with shop() as running:
        yield running


@pytest.fixture(scope="module")
def runtime(service):
    entry = shop_entry(service, auth=AUTH, max_response_bytes=100_000)
    with ptcc.Upstreams({"upstreams": {"shop": entry}, "credentials": CREDENTIALS}) as opened:
        yield opened


def test_an_operation_is_a_typed_tool(runtime):
    orders = '(:value (tool/call {:server "shop" :tool "list-orders"}))'
    assert ptcc.run(orders, runtime=runtime).unwrap() == ORDERS
    [found] = ptcc.check(f"(map :amuont {orders})", runtime=runtime)
    assert "amount" in found.hint
    assert "q: Words to look for." in ptcc.run('(doc "shop/echo")', runtime=runtime).prints[0]


@pytest.mark.parametrize(
    ("args", "url"),
    [
        ({"item-id": "a/b?c=1#d é%2F"}, "a%2Fb%3Fc%3D1%23d%20%C3%A9%252F"),
        ({"item-id": "{q}", "q": "a&full=true #"}, "%7Bq%7D?q=a%26full%3Dtrue%20%23"),
        ({"item-id": 5, "q": None, "full": False}, "5?full=false"),
        ({"item-id": 5, "tags": ["a", "b"], "ids": [1, 2]}, "5?tags=a&tags=b&ids=1,2"),
        ({"item-id": 5, "filter": {"a&b": 1}}, "5?filter%5Ba%26b%5D=1"),
    ],
)
def test_arguments_stay_data(runtime, args, url):
    assert call(runtime, "shop", "echo", args)["value"]["url"] == f"/v1/echo/{url}"


@pytest.mark.parametrize(
    "args",
    [{"item-id": part} for part in ("", ".", "..", "a/../../orders", "..\\orders", None, {"a": 1})]
    + [{"item-id": 1, "tags": [[1]]}, {"item-id": 1, "admin": True}, {}],
)
def test_arguments_that_would_not_are_never_sent(runtime, service, args):
    before = len(service.seen)
    with pytest.raises(ptcc.ProgramError, match="validation_error"):
        call(runtime, "shop", "echo", args)
    assert len(service.seen) == before


@pytest.mark.parametrize(
    ("code", "reason"),
    [(404, "tool_error"), (401, "auth_failed"), (429, "rate_limited"), (503, "upstream_unavailable"),
     (418, "upstream_error"), (200, "upstream_error"), (204, None)],
)  # fmt: skip
def test_a_status_has_a_reason(runtime, code, reason):
    outcome = call(runtime, "shop", "status", {"code": code})
    assert outcome.get("reason") == reason
    assert code < 400 or outcome["message"] == f"shop/status: HTTP {code}: no: Bearer [REDACTED]"


@pytest.mark.parametrize("how", ["endlessly", "packed"])
def test_reading_stops_at_the_cap(runtime, how):
    assert call(runtime, "shop", "flood", {"how": how})["reason"] == "response_too_large"


def test_a_trickle_does_not_put_off_the_timeout(service):
    with ptcc.Upstreams({"upstreams": {"shop": shop_entry(service, request_timeout_ms=150)}}) as runtime:
        assert call(runtime, "shop", "flood", {"how": "slowly"})["reason"] == "timeout"


def test_credentials_reach_the_service_and_nothing_else(runtime, service):
    assert call(runtime, "shop", "redirect", {"to": "/v1/echo/1"})["value"]["auth"] == "Bearer [REDACTED]"
    headers = service.seen[-1][1]
    assert (headers["Authorization"], headers["X-Key"]) == (f"Bearer {TOKEN}", TOKEN)
    with shop() as other:
        outcome = call(runtime, "shop", "redirect", {"to": f"{other.url}/echo/1"})
        assert "another origin" in outcome["message"]
        assert other.seen == []
        entry = shop_entry(service, auth=AUTH, schema_url=f"{other.url}/openapi.json")
        with ptcc.Upstreams({"upstreams": {"shop": entry}, "credentials": CREDENTIALS}):
            [(_, headers)] = other.seen
    assert TOKEN not in str(headers)


def test_a_file_with_overrides_and_basic_auth(service, tmp_path):
    entry = shop_entry(
        service,
        schema_url=None,
        schema_file="schema.json",
        auth=[{"scheme": "basic", "binding": "login"}],
        operation_overrides={"echo": {"name": "getHTTPItem", "default_args": {"item_id": 9, "full": True}}},
    )
    config = {"upstreams": {"shop": entry}, "credentials": {"login": {"source": "file", "path": "login"}}}
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "login").write_text('{"user": "svc", "pass": "open sesame"}\n')
    (tmp_path / "config.json").write_text(json.dumps(config))
    with ptcc.Upstreams(tmp_path / "config.json") as runtime:
        value = call(runtime, "shop", "get-http-item")["value"]
    assert value == {"url": "/v1/echo/9?full=true", "auth": "Basic [REDACTED]"}
    assert service.seen[-1][1]["Authorization"] == f"Basic {b64encode(b'svc:open sesame').decode()}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"include_operations": ["listOrder"]}, "did you mean `listOrders`?"),
        ({"include_operations": ["place*"]}, "it matches only writes"),
        ({"include_operations": ["private"]}, "needs the header `Authorization`"),
        ({"include_operations": ["far"]}, "another origin"),
        ({"operation_overrides": {"echo": {"name": "status"}}}, "another is named `status`"),
        ({"operation_overrides": {"echo": {"default_args": {"z": 1}}}}, "no such parameter"),
        ({"operation_overrides": {"far": {}}}, "is not in `include_operations`"),
    ],
)
def test_an_operation_that_cannot_be_served_is_refused_at_once(service, tmp_path, settings, message):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    entry = shop_entry(service, schema_url=None, schema_file=str(tmp_path / "schema.json"), **settings)
    with pytest.raises(ValueError, match="the upstream `shop`") as refused:
        ptcc.Upstreams({"upstreams": {"shop": entry}})
    assert message in str(refused.value)
