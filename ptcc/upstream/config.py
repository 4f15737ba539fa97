"""Reads a configuration in either format. No error repeats a value, since any might be secret."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

import httpx2
from pydantic import ValidationError

from ptcc.encodings import encoding_of
from ptcc.json_text import RepeatedKey, without_repeats
from ptcc.problems import problem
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
    OpenApi,
    Section,
    Stdio,
)

_TRANSPORTS: Final[dict[str, type[Entry]]] = {"mcp_stdio": Stdio, "mcp_http": McpHttp, "openapi": OpenApi}
_TYPES: Final[dict[str, type[Entry]]] = {
    "stdio": Stdio, "http": McpHttp, "streamable-http": McpHttp, "streamableHttp": McpHttp, "openapi": OpenApi
}  # fmt: skip
_OPENED: Final = "PTCC_UPSTREAM_FILES"
"""Tells a child which files led to it, since a client's configuration may list `ptcc mcp` itself."""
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


def load(given: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    """Raises `ValueError`. Paths in a file are relative to it."""
    opened = os.environ.get(_OPENED, "").splitlines()
    if isinstance(given, Mapping):
        raw, folder = dict(given), Path.cwd()
    elif isinstance(given, str | os.PathLike):
        if os.fspath(given).lstrip().startswith("{"):
            raise ValueError("the configuration must be a path or a dict: parse JSON text with json.loads")
        raw, folder = read_json(Path(given), without_repeats), Path(given).absolute().parent
        if (path := os.path.realpath(given)) in opened:
            raise ValueError(f"{path} lists a server that opens the same file, which would never end")
        opened.append(path)
    else:
        raise TypeError(f"the configuration must be a path or a dict, not {type(given).__name__}")
    if not isinstance(raw, dict) or not raw.keys() & {"upstreams", "mcpServers"}:
        raise ValueError("the configuration must be an object with `upstreams` or `mcpServers`")
    # A file with `mcpServers` is often another program's, and has that one's settings too.
    document = _parse(Document, raw, lenient="mcpServers" in raw)
    declared = {}
    for name, credential in document.credentials.items():
        with within(f"the credential `{name}`"):
            declared[name] = _read_credential(credential, folder)
    secrets, servers = Secrets(declared), dict[str, Entry]()
    for entries, common in ((document.upstreams, False), (document.mcp_servers, True)):
        for name, entry in entries.items():
            with within(f"the upstream `{name}`"):
                if not _SERVER_NAME.fullmatch(name) or name in servers:
                    raise ValueError("its name must be short, have no slash, and be used once")
                if not (common and entry.get("disabled") is True):
                    servers[name] = _server(dict(entry), common, secrets, folder)
    for server in servers.values():
        if opened and isinstance(server, Stdio):
            server.env[_OPENED] = "\n".join(opened)
    return Config(servers, secrets, document.max_calls_per_run)


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def read_json(path: Path, as_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    try:
        return json.loads(_read(path), object_pairs_hook=as_object)
    except RepeatedKey as repeated:
        raise ValueError(f"{path} {repeated}") from None
    except json.JSONDecodeError as error:
        rule = "JSON has no comments, trailing commas, single quotes or Markdown fences"
        raise ValueError(f"{path} is not JSON: {error}. {rule}") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError(f"{path} is not JSON in UTF-8, or is nested too deeply") from None


def _read(path: Path) -> bytes:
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
            content = _read(folder / os.path.expanduser(path))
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
    if (kind := kinds.get(str(entry.pop(key, implied)))) is None:
        raise ValueError(f"`{key}` must be one of {', '.join(kinds)}")
    if isinstance(effects := entry.get("effects"), dict):
        with within("`effects`"):  # never lenient: a misspelt `approve` must not pass unseen
            entry["effects"] = _parse(Effects, effects, lenient=False)
    server = _parse(kind, entry, lenient=common)
    if isinstance(server, Stdio):
        server.command = secrets.expand(server.command)
        flags = [flag if flag.startswith("-") else "" for flag in ["", *server.args]]
        server.args = [secrets.expand(argument, flag) for flag, argument in zip(flags, server.args)]
        server.env = {name: secrets.expand(value, name) for name, value in server.env.items()}
        server.cd = server.cd and str(folder / os.path.expanduser(secrets.expand(server.cd)))
    if isinstance(server, McpHttp | OpenApi):
        server.headers = _headers(server, secrets)
        server.url = _url(server.url, server, common, secrets)
    if isinstance(server, OpenApi):
        if (server.schema_file is None) == (server.schema_url is None):
            raise ValueError("it needs exactly one of `schema_file` and `schema_url`")
        server.schema_file = server.schema_file and str(folder / os.path.expanduser(server.schema_file))
        server.schema_url = server.schema_url and _url(server.schema_url, server, common, secrets)
    return server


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
        if authenticates and not server.allow_insecure_auth:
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
