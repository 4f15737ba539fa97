"""Reads a configuration in any of its formats. No error repeats a value, since any might be secret."""

import json
import logging
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

import httpx2
from pydantic import ValidationError

from ptcc.encodings import encoding_of
from ptcc.json_text import RepeatedKey, without_repeats
from ptcc.problems import problem
from ptcc.upstream.clients import ClientFile, is_disabled, with_mcp_servers
from ptcc.upstream.http import is_loopback
from ptcc.upstream.secrets import Secrets
from ptcc.upstream.settings import (
    Auth,
    Credential,
    Document,
    Effects,
    Entry,
    Http,
    McpHttp,
    OAuth,
    OpenApi,
    Section,
    Stdio,
    Unusable,
)

_TRANSPORTS: Final[dict[str, type[Entry]]] = {"mcp_stdio": Stdio, "mcp_http": McpHttp, "openapi": OpenApi}
_TYPES: Final[dict[str, type[Entry]]] = {
    "stdio": Stdio, "http": McpHttp, "streamable-http": McpHttp, "streamableHttp": McpHttp, "openapi": OpenApi
}  # fmt: skip
_OPENED: Final = "PTCC_UPSTREAM_FILES"
"""Tells a child which files led to it, since a client's configuration may list `ptcc mcp` itself."""
_SIGN_IN_MS: Final = 300_000
_SERVER_NAME: Final = re.compile(r"[^/\x00-\x1f]{1,100}")
_HEADER_NAME: Final = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE: Final = re.compile(r"[\t -~]*")
_OURS: Final = re.compile(r"host|content-length|transfer-encoding|mcp-.*")
_AUTHENTICATING: Final = re.compile(r".*(?:auth|cookie|key|token|secret).*")

_Section = TypeVar("_Section", bound=Section)


class Config(NamedTuple):
    servers: dict[str, Entry]
    secrets: Secrets
    max_calls: int
    optional: frozenset[str]
    """The servers of a client's file, one of which can be unusable without spoiling the rest."""


def load(given: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    """Raises `ValueError`. Paths in a file are relative to it."""
    opened = os.environ.get(_OPENED, "").splitlines()
    if isinstance(given, Mapping):
        raw, folder = dict(given), Path.cwd()
    elif isinstance(given, str | os.PathLike):
        if os.fspath(given).lstrip().startswith("{"):
            raise ValueError("the configuration must be a path or a dict: parse JSON text with json.loads")
        raw, folder = _read_json(Path(given)), Path(given).absolute().parent
        if (path := os.path.realpath(given)) in opened:
            raise ValueError(f"{path} lists a server that opens the same file, which would never end")
        opened.append(path)
    else:
        raise TypeError(f"the configuration must be a path or a dict, not {type(given).__name__}")
    raw = with_mcp_servers(raw if isinstance(raw, dict) else {})
    # A file with `mcpServers` is often another program's, and has that one's settings too.
    document = _parse(Document, raw, lenient="mcpServers" in raw)
    declared = {}
    for name, credential in document.credentials.items():
        with within(f"the credential `{name}`"):
            declared[name] = _read_credential(credential, folder)
    secrets, servers = Secrets(declared), dict[str, Entry]()
    for name, entry in document.upstreams.items():
        with within(f"the upstream `{name}`"):
            servers[_free_name(name, servers)] = _server(dict(entry), False, secrets, folder)
    client = ClientFile(raw, folder, secrets)
    # A registry's names have slashes. A name that has none keeps its claim.
    for written, entry in sorted(document.mcp_servers.items(), key=lambda item: "/" in item[0]):
        if is_disabled(entry):
            continue
        try:
            name = _free_name(written.replace("/", "-"), servers)
        except ValueError as error:
            if written in servers:
                raise ValueError(f"the upstream `{written}`: {error}") from None
            logging.getLogger("ptcc.upstream").warning("left out the upstream %r: %s", written, error)
            continue
        try:
            servers[name] = _server(client.entry(entry), True, secrets, folder)
        except ValueError as error:
            servers[name] = Unusable(problem=str(error))
    for server in servers.values():
        if opened and isinstance(server, Stdio):
            server.env[_OPENED] = "\n".join(opened)
    return Config(
        servers, secrets, document.max_calls_per_run, frozenset(servers.keys() - document.upstreams)
    )


def _free_name(name: str, servers: dict[str, Entry]) -> str:
    if not _SERVER_NAME.fullmatch(name) or name in servers:
        raise ValueError("its name must be short, have no slash, and be used once")
    return name


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _read_json(path: Path) -> Any:
    """Editors allow comments and trailing commas."""
    content = read_file(path)
    try:
        try:
            return json.loads(content, object_pairs_hook=without_repeats)
        except json.JSONDecodeError:
            import json5

            text = content.decode(json.detect_encoding(content))
            return json5.loads(text, object_pairs_hook=lambda pairs: without_repeats(list(pairs)))
    except RepeatedKey as repeated:
        raise ValueError(f"{path} {repeated}") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError(f"{path} is not JSON in UTF-8, or is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {str(error).replace('<string>:', 'line ')}") from None


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def _parse(kind: type[_Section], raw: dict[str, Any], *, lenient: bool) -> _Section:
    try:
        return kind.model_validate(raw, extra="ignore" if lenient else None)
    except ValidationError as error:
        problems = [problem(found, "setting", kind.model_fields) for found in error.errors()]
    raise ValueError("; ".join(problems))


def _read_credential(credential: Credential, folder: Path) -> str:
    match credential:
        case Credential(source="env", var=str(variable)):
            if not (value := os.environ.get(variable, "").strip()):
                raise ValueError(f"the environment variable {variable} is not set")
        case Credential(source="file", path=str(path)):
            content = read_file(folder / os.path.expanduser(path))
            if not (value := content.decode(encoding_of(content).name, "replace").strip()):
                raise ValueError(f"{path} is empty")
        case Credential(source="literal", value=str(value)):
            pass
        case _:
            raise ValueError("the source env needs `var`, file needs `path`, and literal needs `value`")
    return value


def _server(entry: dict[str, Any], common: bool, secrets: Secrets, folder: Path) -> Entry:
    key, kinds = ("type", _TYPES) if common else ("transport", _TRANSPORTS)
    if common and not entry.keys() & {key, "command", "url"}:
        raise ValueError("it needs a `command` or a `url`")
    implied = None if not common else "stdio" if "command" in entry else "http"
    if entry.get(key) == "sse":
        raise ValueError("the SSE transport is not supported: most servers have a URL for `type` http too")
    if (kind := kinds.get(str(entry.pop(key, implied)))) is None:
        raise ValueError(f"`{key}` must be one of {', '.join(kinds)}")
    if isinstance(effects := entry.get("effects"), dict):
        with within("`effects`"):  # never lenient: a misspelt `approve` must not pass unseen
            entry["effects"] = _parse(Effects, effects, lenient=False)
    if isinstance(entry.get("oauth"), bool):
        entry["oauth"] = {} if entry["oauth"] else None
    server = _parse(kind, entry, lenient=common)
    if isinstance(server, Stdio):
        server.command = secrets.expand(server.command)
        flags = [flag if flag.startswith("-") else "" for flag in ["", *server.args]]
        server.args = [
            secrets.expand(argument, flag, deferred=server.env) for flag, argument in zip(flags, server.args)
        ]
        server.env = {name: secrets.expand(value, name) for name, value in server.env.items()}
        server.cd = server.cd and str(folder / os.path.expanduser(secrets.expand(server.cd)))
    if isinstance(server, McpHttp | OpenApi):
        server.headers = _headers(server, secrets)
        server.url = _url(server.url, server, common, secrets)
    if isinstance(server, McpHttp) and server.oauth is not None:
        if "authorization" not in server.headers:
            _prepare_oauth(server, server.oauth, secrets, folder)
        elif common:  # clients use the header
            server.oauth = None
        else:
            raise ValueError("it has both `oauth` and an Authorization header")
    if isinstance(server, OpenApi):
        if (server.schema_file is None) == (server.schema_url is None):
            raise ValueError("it needs exactly one of `schema_file` and `schema_url`")
        server.schema_file = server.schema_file and str(folder / os.path.expanduser(server.schema_file))
        server.schema_url = server.schema_url and _url(server.schema_url, server, common, secrets)
        server.server_urls = {
            written.rstrip("/"): _url(url, server, common, secrets)
            for written, url in server.server_urls.items()
        }
    return server


def _prepare_oauth(server: McpHttp, oauth: OAuth, secrets: Secrets, folder: Path) -> None:
    for name, value in oauth:
        if isinstance(value, str):
            setattr(oauth, name, secrets.expand(value))
    for secret in filter(None, (oauth.client_secret, oauth.token_key)):
        secrets.add(secret)
    oauth.token_folder = oauth.token_folder and str(folder / os.path.expanduser(oauth.token_folder))
    if oauth.grant == "authorization_code" and "handshake_timeout_ms" not in server.model_fields_set:
        server.handshake_timeout_ms = _SIGN_IN_MS


def _url(written: str, server: Http, trusts_loopback: bool, secrets: Secrets) -> str:
    try:
        url = httpx2.URL(secrets.expand(written))
    except httpx2.InvalidURL:
        raise ValueError("its URL is malformed") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("its URL must start with https:// or http://, and have a host")
    if url.userinfo:
        raise ValueError("its URL holds a user name or a password: give them in `auth`")
    if url.scheme == "http" and not (trusts_loopback and is_loopback(url.host)):
        if not server.allow_insecure_http:
            raise ValueError("plain HTTP needs `allow_insecure_http`")
        authenticates = server.auth or any(map(_AUTHENTICATING.fullmatch, server.headers))
        if (authenticates or getattr(server, "oauth", None)) and not server.allow_insecure_auth:
            raise ValueError("to send credentials over plain HTTP needs `allow_insecure_auth`")
    return str(url)


def _headers(server: Http, secrets: Secrets) -> dict[str, str]:
    written = [(name, secrets.expand(value, name)) for name, value in server.headers.items()]
    headers: dict[str, str] = {}
    for name, value in [*written, *(_auth_header(auth, secrets) for auth in server.auth)]:
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name has a character that HTTP does not allow")
        if _OURS.fullmatch(name := name.lower()) or name in headers:
            raise ValueError(f"the header `{name}` is reserved, or is set twice")
        if not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the header `{name}` must be one line of ASCII")
        headers[name] = value.strip()
    return headers


def _auth_header(auth: Auth, secrets: Secrets) -> tuple[str, str]:
    if (secret := secrets.declared.get(auth.binding)) is None:
        raise ValueError("a `binding` in `auth` is not the name of anything in `credentials`")
    if auth.scheme == "bearer":
        return "authorization", f"Bearer {secret}"
    if auth.scheme == "basic":
        with suppress(ValueError, KeyError, TypeError):
            pair = json.loads(secret)
            secret = f"{pair['user']}:{pair['pass']}"
        if ":" not in secret:
            raise ValueError('a credential for `basic` must be USER:PASSWORD or {"user": ..., "pass": ...}')
        secrets.add(secret)
        user, _, password = secret.partition(":")
        secrets.add(password if len(password) > 1 else user)  # some services take a key as KEY: or KEY:X
        return "authorization", f"Basic {b64encode(secret.encode(errors='replace')).decode()}"
    if auth.header is None:
        raise ValueError(f"the scheme {auth.scheme} needs a `header`")
    return auth.header, secret
