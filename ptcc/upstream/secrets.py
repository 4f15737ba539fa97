"""Credentials: where they come from, and keeping them out of all that an upstream sends back."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Container, Mapping
from typing import Any, Final
from urllib.parse import quote, unquote

from ptcc.tracing.secrets import REDACTED, keep_secret

_REFERENCE: Final = re.compile(r"\$\{(?:env:)?(input:[^}]+|/|[A-Za-z_][\w.-]*)(?::-([^}]*))?\}")
_SECRET_NAME: Final = re.compile(
    r"token|secret|passw|credential|cookie|authorization|key(?![a-z])|(?<![a-z])(?:auth|pass|pat)(?![a-z])",
    re.I,
)
_PASSWORD_IN_URL: Final = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_SETTING: Final = re.compile(r"([\w-]+)=([^&\s]+)")
_SHORTEST_GUESSED: Final = 8
"""Or `USE_TOKEN=true` would blank out every "true"."""


class Secrets:
    """Unlike the redaction of traces, it hides nothing for its shape alone: programs compute on this data."""

    def __init__(self, declared: Mapping[str, str]) -> None:
        self.declared = declared
        self.variables: dict[str, str] = {}
        """Those that an editor defines, such as `workspaceFolder`."""
        self._spellings: list[str] = []
        for secret in declared.values():
            self.add(secret)

    def add(self, secret: str) -> None:
        keep_secret(secret)  # a tool of the host's may come upon it too
        encoded = secret.encode(errors="replace")
        escaped = json.dumps(secret)[1:-1]
        written = {secret, escaped, escaped.replace("/", "\\/"), quote(encoded), quote(encoded, safe="")}
        written.add(b64encode(encoded).decode())
        self._spellings = sorted({*self._spellings, *written} - {""}, key=len, reverse=True)

    def expand(self, text: str, name: str = "", *, deferred: Container[str] = ()) -> str:
        """Fills in `${NAME}` and `${NAME:-default}`, and notes what looks secret in the setting `name`.

        A name in `deferred` that has no value here is left for the server to fill in.
        """
        text = _REFERENCE.sub(lambda reference: self._value(reference, deferred), text)
        self._guess(name, text)
        self._guess(name, text.partition(" ")[2])  # what follows "Bearer"
        for password in _PASSWORD_IN_URL.findall(text):
            self._guess("password", unquote(password))
        for setting, value in _SETTING.findall(text):
            self._guess(setting, unquote(value))
        return text

    def _value(self, reference: re.Match[str], deferred: Container[str]) -> str:
        name, default = reference.groups()
        value = self.declared.get(name) or os.environ.get(name) or self.variables.get(name, default)
        if value is None and name in deferred:
            return reference[0]
        if value is None:
            raise ValueError(f"`{name}` is neither a credential nor an environment variable with a value")
        self._guess(name, value)
        return value

    def _guess(self, name: str, value: str) -> None:
        if len(value) >= _SHORTEST_GUESSED and _SECRET_NAME.search(name):
            self.add(value)

    def redact(self, data: Any) -> Any:
        """A copy of text or of JSON data."""
        return self._redacted(data, {}) if self._spellings else data

    def _redacted(self, data: Any, copies: dict[int, Any]) -> Any:
        """A map is copied once, since all the operations of a service share one of its schemas."""
        if isinstance(data, str):
            for spelling in self._spellings:
                data = data.replace(spelling, REDACTED)
            return data
        if isinstance(data, dict):
            if id(data) not in copies:
                copies[id(data)] = {
                    self._redacted(key, copies): self._redacted(item, copies) for key, item in data.items()
                }
            return copies[id(data)]
        if isinstance(data, list):
            return [self._redacted(item, copies) for item in data]
        return REDACTED if type(data) is int and str(data) in self._spellings else data
