"""`ptcc mcp` before it serves, and `--upstreams` on the other commands."""

import asyncio
import io
import json
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ptcc.cli import main
from ptcc.server.transports import serve_stdio
from upstream.services import raw_server

LOOK_UP = '(:name (:value (tool/call {:server "raw" :tool "get_user" :args {:user-id 1}})))'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PTCC_MCP_TOKEN", raising=False)
    Path("up.json").write_text(json.dumps({"mcpServers": {"raw": raw_server()}}))
    Path("short").write_text("secret\n")
    Path("needy.lisp").write_text('(ns crm) (defn who [] (tool/call {:server "raw" :tool "nobody"}))')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--http", "--host", "0.0.0.0"], "not a loopback address: set PTCC_MCP_TOKEN"),
        (["--http", "--host", "::"], "not a loopback address"),
        (["--http", "--host", ""], "must be an IP address"),
        (["--http", "--token-file", "short"], "at least 16 characters"),
        (["--http", "--port", "70000"], "from 0 to 65535"),
        (["--port", "1"], "need --http"),
        (["--isolation", "inline"], "--isolation"),
        (["--max-sessions", "0"], "--max-sessions must be at least 1"),
        (["--timeout", "0"], "--timeout must be above zero"),
        (["--upstreams", "short"], "--upstreams: short is not JSON"),
        (["--upstreams", "up.json", "--prelude", "needy.lisp"], "upstream:raw/nobody"),
    ],
)
def test_misuse(options, message, capsys, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it must not listen"))
    assert main(["mcp", *options]) == 2
    assert message in capsys.readouterr().err


def test_a_port_that_is_taken(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["mcp", "--http", "--port", str(taken.getsockname()[1])]) == 2
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


def test_run_check_and_repl_take_upstreams(capsys, monkeypatch):
    assert main(["run", "-e", LOOK_UP, "--upstreams", "up.json"]) == 0
    assert capsys.readouterr().out == '"get_user"\n'
    Path("wrong.lisp").write_text(LOOK_UP.replace(":user-id", ":id"))
    assert main(["check", "wrong.lisp", "--upstreams", "up.json"]) == 1
    assert "needs the argument `user_id`" in capsys.readouterr().out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(LOOK_UP.encode()))))
    assert main(["repl", "--upstreams", "up.json"]) == 0
    assert capsys.readouterr().out == '"get_user"\n'


def test_what_is_printed_while_serving_is_not_left_for_the_client(capsys, monkeypatch):
    async def run(incoming, outgoing, options):
        async with incoming, outgoing:
            print("from a tool")

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    asyncio.run(serve_stdio(SimpleNamespace(run=run, create_initialization_options=dict)))
    assert capsys.readouterr() == ("", "from a tool\n")
