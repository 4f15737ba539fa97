"""Keeps keys out of traces and errors."""

import os
import re
from collections.abc import Callable
from typing import Final

from ptc_runtime.locks import process_lock

REDACTED: Final = "[REDACTED]"

# Local servers take stand-ins such as "none" for a key, and SORT_KEY may hold an ordinary word.
_SHORTEST: Final = 8
_SHORTEST_UNDER_VAGUE_NAME: Final = 16
_MOST_KEPT: Final = 1024
"""A service may have a key for each customer. Each is noted again whenever it is used."""

_NAMES: Final = (
    r"(?<![a-z0-9])(?:api[-_]?key|(?:access|secret|private)[-_]?key(?:_id)?|secret|password|passwd"
    r"|authorization|(?:access|auth|api|refresh|session|bearer)[-_]?token(?:_bedrock)?)"
)
_SECRET_NAME: Final = re.compile(f"{_NAMES}$", re.IGNORECASE)
# The value after such a name in printed data, as in `:api-key "x"`, `"api_key": "x"` and `api_key=x`.
_NAMED_VALUE: Final = re.compile(
    rf"""({_NAMES}(?:["']?(?: ?[:=] ?| )(["'])|=(?=\w)))(?(2)(?:(?!\2)[^\\\n]|\\.)+|[^\s&"']+)""",
    re.IGNORECASE,
)
_KEY_SHAPES: Final = re.compile(
    r"\bsk-[\w*-]{20,}|\bAIza[\w-]{30,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]*+:[^/\s@]++(?=@)"
)

_known: Final[dict[str, None]] = {}
_lock: Final = process_lock()


def keep_secret(secret: str) -> None:
    """From now on, `redact` hides this."""
    with _lock:
        if len(secret := secret.strip()) >= _SHORTEST:
            _known[secret] = _known.pop(secret, None)
            if len(_known) > _MOST_KEPT:
                del _known[next(iter(_known))]


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redact(text: str) -> str:
    """Hides the keys given to ptcc, those in the environment, and whatever has the shape of one."""
    return redactor()(text)


def redactor() -> Callable[[str], str]:
    """`redact` for many texts, which reads the environment once."""
    secrets = _secrets()
    return lambda text: _NAMED_VALUE.sub(rf"\1{REDACTED}", _without_keys(secrets, text))


def without_keys(text: str) -> str:
    """For what a model is shown, in which a field named `secret` or `password` may be what it asked for."""
    return _without_keys(_secrets(), text)


def _secrets() -> list[str]:
    with _lock:
        secrets = set(_known)
    for name in os.environ:
        if (sure := is_secret_name(name)) or name.endswith(("_KEY", "_TOKEN")):
            value = os.environ.get(name, "").strip()
            if len(value) >= (_SHORTEST if sure else _SHORTEST_UNDER_VAGUE_NAME):
                secrets.add(value)
    return sorted(secrets, key=len, reverse=True)


def _without_keys(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return _KEY_SHAPES.sub(REDACTED, text)
