"""Keeps keys out of traces and errors."""

import os
import re
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Final

HIDDEN: Final = "[redacted]"

# Local servers take stand-ins such as "none" for a key, and SORT_KEY may hold an ordinary word.
_SHORTEST: Final = 8
_SHORTEST_UNDER_VAGUE_NAME: Final = 16

_SECRET_NAME: Final = re.compile(
    r"(?:^|[-_])(?:api[-_]?key|(?:access|secret|private)[-_]?key(?:_id)?|secret|password|passwd|authorization"
    r"|(?:access|auth|api|refresh|session|bearer)[-_]?token(?:_bedrock)?)$",
    re.IGNORECASE,
)
_KEY_SHAPES: Final = re.compile(
    r"\bsk-[\w*-]{20,}|\bAIza[\w-]{30,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]*+:[^/\s@]++(?=@)"
)

_known: set[str] = set()
_lock: Final = Lock()


def keep_secret(secret: str) -> None:
    """From now on, `redact` hides this."""
    with _lock:
        if len(secret := secret.strip()) >= _SHORTEST:
            _known.add(secret)


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redact(text: str) -> str:
    """Hides the keys given to ptcc, those in the environment, and whatever has the shape of one."""
    return redactor()(text)


def redactor() -> Callable[[str], str]:
    """`redact` for many texts, which reads the environment once."""
    with _lock:
        secrets = set(_known)
    for name in os.environ:
        if (sure := is_secret_name(name)) or name.endswith(("_KEY", "_TOKEN")):
            value = os.environ.get(name, "").strip()
            if len(value) >= (_SHORTEST if sure else _SHORTEST_UNDER_VAGUE_NAME):
                secrets.add(value)
    return partial(_without, sorted(secrets, key=len, reverse=True))


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return _KEY_SHAPES.sub(HIDDEN, text)
