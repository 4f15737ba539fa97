import json
import subprocess
import sys

import pytest

import ptcc
from ptcc.upstream.config import load
from upstream.services import TOKEN, call, raw_server

HTTP = {"transport": "mcp_http", "url": "https://crm.invalid/mcp"}
PLAIN = HTTP | {"url": "http://crm.invalid/mcp"}
BEARER = {"auth": [{"scheme": "bearer", "binding": "key"}]}


def one(entry, credential=None):
    return {
        "upstreams": {"a": entry},
        "credentials": {"key": credential or {"source": "literal", "value": TOKEN}},
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"services": {}}, "with `upstreams`, `mcpServers` or `servers`"),
        ({"upstreams": [TOKEN]}, "`upstreams` must be a mapping"),
        ({"upstreams": {}, "max_calls_per_run": 0}, "`max_calls_per_run`"),
        ({"upstreams": {"a/b": HTTP}}, "no slash"),
        ({"upstreams": {"a": HTTP}, "mcpServers": {"a": {"command": "x"}}}, "used once"),
        ({"mcpServers": {"a": {"type": "sse", "url": "https://crm.invalid"}}}, "SSE transport"),
        ({"mcpServers": {"a": {"type": "ws", "url": "https://crm.invalid"}}}, "`type` must be one of"),
        ({"mcpServers": {"a": {"url": "http://crm.invalid"}}}, "allow_insecure_http"),
        ({"mcpServers": {"a": {"command": "x", "env": {"K": "${PTCC_UNSET}"}}}}, "`PTCC_UNSET` is neither"),
        (one({"transport": "stdio", "command": "x"}), "`transport` must be one of mcp_stdio"),
        (one({"transport": "mcp_stdio"}), "`command` is missing"),
        (one(HTTP | {"tokn": TOKEN}), "there is no setting `tokn`"),
        (one(HTTP | {"request_timeout_ms": "5"}), "`request_timeout_ms`"),
        (one(HTTP | {"url": "file:///tmp/x"}), "must start with https://"),
        (one(HTTP | {"url": "https://me:pw@crm.invalid"}), "give them in `auth`"),
        (one(PLAIN), "allow_insecure_http"),
        (one(PLAIN | BEARER | {"allow_insecure_http": True}), "allow_insecure_auth"),
        (one(HTTP | {"auth": [{"scheme": "bearer", "binding": TOKEN}]}), "`binding`"),
        (one(HTTP | {"auth": [{"scheme": "api_key", "binding": "key"}]}), "needs a `header`"),
        (one(HTTP | {"auth": [{"scheme": "basic", "binding": "key"}]}), "USER:PASSWORD"),
        (one(HTTP | {"static_headers": {"Mcp-Session-Id": "1"}}), "reserved"),
        ({"mcpServers": {"a": {"comand": "x"}}}, "needs a `command` or a `url`"),
        (one(HTTP | BEARER | {"static_headers": {"Authorization": "x"}}), "set twice"),
        (one(HTTP | BEARER, {"source": "literal", "value": f"{TOKEN}\r\nX: y"}), "one line of ASCII"),
        (one(HTTP, {"source": "env", "var": "PTCC_UNSET"}), "PTCC_UNSET is not set"),
        (one(HTTP, {"source": "file", "path": "no-such-file"}), "cannot read"),
        (one(HTTP, {"source": "env", "value": TOKEN}), "needs `var`"),
        (
            one({"transport": "openapi", "base_url": HTTP["url"], "include_operations": ["x"]}),
            "exactly one of",
        ),
        (one(HTTP | {"oauth": {"client_id": "a"}}), "needs the `issuer`"),
        (one(HTTP | {"oauth": {"grant": "client_credentials"}}), "`client_id` and `client_secret`"),
        (one(HTTP | BEARER | {"oauth": True}), "both `oauth` and an Authorization header"),
        (one(PLAIN | {"oauth": True, "allow_insecure_http": True}), "allow_insecure_auth"),
        ("no-such-file.json", "cannot read no-such-file.json"),
        (f'{{"token": "{TOKEN}"}}', "parse JSON text"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(config, message):
    with pytest.raises(ValueError) as refused:
        ptcc.Upstreams(config)
    assert message in str(refused.value)
    assert TOKEN not in str(refused.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', 'the key "a" twice'),
        (f'{{"mcpServers": {{}}\n{TOKEN}\n}}', "is not JSON: line 2"),
    ],
)
def test_a_mistake_in_a_file(tmp_path, content, message):
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(ValueError, match=message) as refused:
        ptcc.Upstreams(tmp_path / "config.json")
    assert TOKEN not in str(refused.value)


def test_another_program_s_settings_are_passed_over():
    servers = {"on": {"command": "x", "autoApprove": []}, "off": {"command": "x", "disabled": True}}
    assert repr(ptcc.Upstreams({"mcpServers": servers, "theme": "dark"})) == "<ptcc.Upstreams of on>"


def test_what_counts_as_a_secret(monkeypatch):
    monkeypatch.setenv("CRM_API_KEY", "from-the-environment")
    env = {
        "A": "${CRM_API_KEY}",
        "B": "${declared}",
        "DATABASE_URL": "postgres://app:in-a-url-1@db/x",
        "DATA_DIR": "/srv/public/data",
        "USE_TOKEN": "true",
    }
    config = {
        "mcpServers": {"raw": raw_server("--token", "after-a-flag", "--api-key=in-a-flag", env=env)},
        "credentials": {"declared": {"source": "literal", "value": "p w"}},
    }
    hidden = ["from-the-environment", "p w", "p%20w", "in-a-url-1", "after-a-flag", "in-a-flag"]
    shown = ["/srv/public/data", "true"]
    with ptcc.Upstreams(config) as runtime:
        result = {"content": [], "structuredContent": {"all": hidden + shown}}
        assert (
            call(runtime, "raw", "answer", {"result": result})["value"]["all"] == ["[REDACTED]"] * 6 + shown
        )


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['httpx2'] = sys.modules['mcp'] = None; import ptcc; ptcc.Upstreams"
    assert (
        "needs ptcc's `mcp` extra"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_a_server_cannot_open_the_file_that_started_it(tmp_path, monkeypatch):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"mcpServers": {"raw": raw_server()}}))
    with ptcc.Upstreams(path) as runtime:
        inherited = call(runtime, "raw", "state")["value"]["env"]
    monkeypatch.setenv("PTCC_UPSTREAM_FILES", inherited["PTCC_UPSTREAM_FILES"])
    with pytest.raises(ValueError, match="would never end"):
        ptcc.Upstreams(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_credential_is_read_however_its_file_was_saved(tmp_path, encoding):
    (path := tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    config = load(one(HTTP | BEARER, {"source": "file", "path": str(path)}))
    assert config.secrets.declared == {"key": TOKEN}


VS_CODE = """{
  // Comments and trailing commas are allowed here.
  "inputs": [{"type": "promptString", "id": "crm-pin", "password": true}, {"id": "mode", "default": "fast"}],
  "servers": {"example/raw": %s,},
}"""


@pytest.mark.parametrize("name", ["mcp.json", "settings.json"])
def test_a_file_of_vs_code_s(tmp_path, monkeypatch, name):
    monkeypatch.setenv("CRM_PIN", "s3cr3t")
    env = {"PIN": "${input:crm-pin}", "MODE": "${input:mode}", "PORT": 80, "GONE": None}
    env["AT"] = "${workspaceFolder}${/}${workspaceFolderBasename}"
    content = VS_CODE % json.dumps(raw_server(type="stdio", env=env, envFile="${workspaceFolder}/.env"))
    (tmp_path / ".env").write_text('# A comment\nexport REGION="eu west"\nMODE=slow\n')
    (tmp_path / ".vscode").mkdir()
    (path := tmp_path / ".vscode" / name).write_text(
        content if name == "mcp.json" else f'{{"mcp": {content}}}'
    )
    with ptcc.Upstreams(path) as runtime:
        state = call(runtime, "example-raw", "state")["value"]
    wanted = {"PIN": "[REDACTED]", "MODE": "fast", "PORT": "80", "REGION": "eu west"}
    assert state["env"].items() >= (wanted | {"AT": str(tmp_path / tmp_path.name)}).items()
    assert "GONE" not in state["env"] and state["cwd"] == str(tmp_path)


def test_a_command_line_as_clients_take_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    remote = {"command": "x", "args": ["Authorization:${HEADER}", "${userHome}/a"], "env": {"HEADER": TOKEN}}
    servers = load({"mcpServers": {"remote": remote, "line": {"command": "sh -c 'a b'"}}}).servers
    assert servers["remote"].args == ["Authorization:${HEADER}", "/home/ada/a"]
    assert [servers["line"].command, *servers["line"].args] == ["sh", "-c", "a b"]


def test_an_entry_that_cannot_be_used_spoils_no_other(caplog):
    bad = {
        "SSE transport": {"type": "sse", "url": "https://crm.invalid"},
        "PTCC_UNSET": {"command": "x", "args": ["${PTCC_UNSET}"]},
        "variable PTCC_NO_INPUT": {"command": "x", "args": ["${input:ptcc-no-input}"]},
        "only the editor": {"command": "${command:pick}"},
        "must be an object": "a note",
        "cannot read": {
            "type": "openapi",
            "base_url": HTTP["url"],
            "schema_file": "none",
            "include_operations": ["*"],
        },
    }
    with ptcc.Upstreams({"mcpServers": bad | {"raw": raw_server(), "": {}}}) as runtime:
        assert call(runtime, "raw", "state")["ok"]
        for why in bad:
            outcome = call(runtime, why, "any")
            assert outcome["reason"] == "upstream_unavailable" and why in outcome["message"].split(":", 1)[1]
            assert f"`{why}` is not available" in caplog.text


def test_servers_beside_mcp_servers_are_not_started():
    config = {"mcpServers": {"a": {"command": "x"}}, "servers": {"b": {"command": "x"}}}
    assert repr(ptcc.Upstreams(config)) == "<ptcc.Upstreams of a>"
