"""Keeps keys out of traces and errors."""

import os
import re
from typing import Final

HIDDEN: Final = "[redacted]"
_SHORTEST: Final = 8
"""Local servers take stand-ins such as "none" for a key, and those are also ordinary words."""

_SECRET_NAME: Final = re.compile(
    r"(?:^|[-_])(?:api[-_]?key|(?:access|secret|private)[-_]?key(?:_id)?|secret|password|passwd|authorization"
    r"|(?:access|auth|api|refresh|session|bearer)[-_]?token(?:_bedrock)?)$",
    re.IGNORECASE,
)
_KEY_SHAPES: Final = re.compile(
    r"\bsk-[\w*-]{20,}|\bAIza[\w-]{30,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}|(?<=://)[^/\s:@]*:[^/\s@]+(?=@)"
)

_known: frozenset[str] = frozenset()


def keep_secret(secret: str) -> None:
    """From now on, `redact` hides this."""
    global _known
    _known |= {secret}


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redact(text: str) -> str:
    """Hides the keys given to ptcc, those in the environment, and whatever has the shape of one."""
    from_environment = (os.environ.get(name, "") for name in os.environ if is_secret_name(name))
    for secret in sorted({secret.strip() for secret in (*_known, *from_environment)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return _KEY_SHAPES.sub(HIDDEN, text)
