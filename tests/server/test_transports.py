"""The whole server as a client meets it, with a stdio MCP server and an OpenAPI service behind it."""

import asyncio
import json
import os
import signal
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

import ptcc
from ptcc.server.caps import Caps
from ptcc.server.handlers import Handlers
from ptcc.server.transports import HttpEndpoint
from server.clients import RUNAWAY, ask, over_http, over_stdio, until, value_of
from upstream.services import TOKEN, raw_server, sdk_server, shop, shop_entry

BEARER = "a-token-for-these-tests"
PRELUDE = '(ns money "Prices.") (defn convert "In the other currency." [n] (* n (tool/rate)))'


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with shop() as service:
        config = {
            "mcpServers": {"crm": sdk_server(max_response_bytes=100_000), "raw": raw_server()},
            "upstreams": {"shop": shop_entry(service, auth=[{"scheme": "bearer", "binding": "key"}])},
            "credentials": {"key": {"source": "file", "path": "key"}},
        }
        for name, text in {"upstreams.json": json.dumps(config), "key": TOKEN, "money.lisp": PRELUDE}.items():
            (folder / name).write_text(text)
        yield [
            *("--upstreams", str(folder / "upstreams.json"), "--prelude", str(folder / "money.lisp")),
            *("--workspace", str(folder), "--deny", "read(key)"),
            *("--tools", "host_tools:TOOLS", "--timeout", "90", "--max-running", "2"),
        ]


@pytest.fixture(scope="module")
def url(options):
    with over_http(*options, env={"PTCC_MCP_TOKEN": BEARER}) as running:
        yield running


def http_client():
    return httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {BEARER}"}, timeout=120, trust_env=False, verify=False
    )


@asynccontextmanager
async def connected(url, mode):
    async with http_client() as http:
        transport = streamable_http_client(url, http_client=http)
        async with Client(transport, mode=mode, validate_tool_results=False) as client:
            yield client


@pytest.fixture(scope="module", params=["stdio", "http"])
def drive(request, options):
    """Runs a coroutine function with a client that stays connected between tests."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(http_client()) as http:
        if request.param == "stdio":
            client = Client(over_stdio(*options))
        else:
            client = Client(streamable_http_client(request.getfixturevalue("url"), http_client=http))
        with portal.wrap_async_context_manager(client):
            yield lambda scenario: portal.call(scenario, client)


def crm(tool, args):
    return f'(tool/call {{:server "crm" :tool "{tool}" :args {args}}})'


def test_many_tools_stand_behind_a_few(drive):
    tools = {tool.name: tool for tool in drive(lambda client: client.list_tools()).tools}
    sessions = {f"lisp_session_{verb}" for verb in ("start", "eval", "inspect", "list", "close")}
    assert tools.keys() == {"lisp_eval", "lisp_check"} | sessions
    about = tools["lisp_eval"].description
    assert all(
        name in about for name in ("get_customer", "list-orders", "tool/touch", "tool/grep", "money/convert")
    )
    assert "tool/rate" not in about and TOKEN not in about


def test_a_join_across_two_upstreams(drive):
    program = f"""
      (->> (:value (tool/call {{:server "shop" :tool "list-orders"}}))
           (group-by :customer-id)
           (pmap (fn [[id orders]]
                   [(:name (:value {crm("get_customer", "{:customer-id id}")}))
                    (money/convert (sum-by :amount orders))]))
           (into {{}}))"""
    assert drive(partial(value_of, program=program)) == {"Acme": 84, "Globex": 10}


def test_a_wrong_upstream_call_is_found_with_nothing_run(drive):
    reply = drive(partial(ask, tool="lisp_check", program=crm("get_customer", "{:id 1}")))
    assert not reply["valid"]
    assert "customer_id" in reply["diagnostics"][0]["message"]


def test_an_upstream_killed_in_mid_call(drive, tmp_path):
    log = tmp_path / "log"

    async def scenario(client):
        program = '(:reason (tool/call {:server "raw" :tool "hang" :args {:log data/log}}))'
        hanging = asyncio.create_task(ask(client, "lisp_eval", program=program, context={"log": str(log)}))
        pid = await until(lambda: log.exists() and log.read_text())
        os.kill(int(pid), signal.SIGKILL)
        reply = await hanging
        assert reply["value"] == "upstream_unavailable"
        assert "1 failed with upstream_unavailable: raw/hang" in reply["calls"]
        assert await value_of(client, "(:pid (:value (tool/raw/state)))") not in (None, int(pid))
        assert log.read_text() == pid

    drive(scenario)


def test_oversized_replies(drive):
    flood = '(tool/call {:server "shop" :tool "flood" :args {:how "packed"}})'
    program = f"(map :reason [{crm('dump', '{:size 1000000}')} {flood}])"
    assert drive(partial(value_of, program=program)) == ["response_too_large"] * 2
    result = drive(lambda client: client.call_tool("lisp_eval", {"program": "(range 50000)"}))
    assert result.structured_content["truncated"] and "value" not in result.structured_content
    assert 30_000 < len(result.content[0].text) <= 32_768


async def outlast_runaways(folder, client):
    async def run_away(marker):
        program = f"(tool/touch {{:path data/path}}) {RUNAWAY}"
        running = asyncio.create_task(value_of(client, program, context={"path": str(marker)}))
        await until(marker.exists)
        return running

    first = await run_away(folder / "first")
    assert [await value_of(client, f"(* {n} 2)") for n in range(3)] == [0, 2, 4]
    second = await run_away(folder / "second")
    assert not first.done()
    first.cancel()
    # Both slots were taken for 90 s, and one is freed only when its worker has ended.
    async with asyncio.timeout(45):
        assert await value_of(client, "(+ 1 1)") == 2
    assert not second.done()
    second.cancel()
    await asyncio.wait([first, second])


def test_a_runaway_holds_up_nobody_and_stops_when_it_is_cancelled(drive, tmp_path):
    drive(partial(outlast_runaways, tmp_path))


def test_the_older_protocol_can_cancel_too(url, tmp_path):
    async def main():
        async with connected(url, "legacy") as client:
            await outlast_runaways(tmp_path, client)

    asyncio.run(main())


async def own_state(client, number, all_started):
    """The id of this client's session, and the ids that it can list."""
    identifier = (await ask(client, "lisp_session_start", title=f"client {number}"))["session_id"]
    await value_of(client, "(def mine data/n) mine", identifier, context={"n": number})
    await all_started.wait()
    assert await value_of(client, "[mine *1 data/n]", identifier) == [number, number, None]
    assert await value_of(client, "(def mine data/n) mine", context={"n": -number}) == -number
    memory = (await ask(client, "lisp_session_inspect", session_id=identifier))["memory"]
    assert memory == [{"name": "mine", "value": str(number)}]
    listed = {each["session_id"] for each in (await ask(client, "lisp_session_list"))["sessions"]}
    await ask(client, "lisp_session_close", session_id=identifier)
    return identifier, listed


def test_no_state_crosses_between_fifty_clients(url):
    async def one(number, all_started):
        mode = "legacy" if number % 2 else "auto"
        async with connected(url, mode) as client:
            identifier, listed = await own_state(client, number, all_started)
            assert listed == ({identifier} if mode == "legacy" else set())

    async def main():
        all_started = asyncio.Barrier(50)
        async with asyncio.TaskGroup() as clients:
            for number in range(50):
                clients.create_task(one(number, all_started))

    asyncio.run(main())


def test_sessions_on_one_connection_are_apart_too(drive):
    async def scenario(client):
        all_started = asyncio.Barrier(5)
        outcomes = await asyncio.gather(*(own_state(client, number, all_started) for number in range(5)))
        assert (await ask(client, "lisp_eval", program="mine"))["reason"] == "unbound_var"
        return outcomes

    assert len({identifier for identifier, _ in drive(scenario)}) == 5


def status_of(url, **headers):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    headers["Accept"] = "application/json, text/event-stream"
    return httpx2.post(url, json=body, headers=headers, trust_env=False, verify=False, timeout=60).status_code


def test_a_token_is_demanded_once_it_is_set(url):
    assert status_of(url) == status_of(url, Authorization=f"Bearer {BEARER}x") == 401
    assert status_of(url, Authorization=f"Bearer {BEARER}") == 200
    assert status_of(url, Authorization=f"Bearer {BEARER}", Origin="https://page.invalid") == 403


def test_without_one_the_origin_and_the_host_must_be_local():
    endpoint = HttpEndpoint.open("localhost", 0, None, ["https://ours.invalid"])
    url = endpoint.url
    with endpoint.listener, start_blocking_portal() as portal:
        serving = portal.start_task_soon(endpoint.serve, Handlers(ptcc.Limits(), Caps()).server())
        try:
            assert status_of(url) == status_of(url, Origin="http://localhost:3000") == 200
            assert status_of(url, Origin="https://ours.invalid") == 200
            assert (
                status_of(url, Origin="http://localhost.page.invalid") == status_of(url, Origin="null") == 403
            )
            assert status_of(url, Host="page.invalid") == 421
        finally:
            serving.cancel()
