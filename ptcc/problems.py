"""Faults in options, settings and arguments, in our words and not pydantic's or Python's."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Final

from ptc_runtime.errors import did_you_mean

_WANTED: Final = {
    "valid string": "a string",
    "valid integer": "an integer",
    "valid number": "a number",
    "valid boolean": "a boolean",
    "valid dictionary": "a mapping",
    "valid list": "a list",
    "valid tuple": "a list",
}
_JARGON: Final = re.compile(r"an? (valid \w+)(?:, unable.*| or instance of.*)?|an instance of (\w+)")


def require_known(options: Iterable[Any], known: Collection[str], owner: str) -> None:
    for name in options:
        if name not in known:
            hint = did_you_mean(str(name), known) or f"it takes {', '.join(known)}"
            raise TypeError(f"{owner} has no option `{name}`: {hint}")


def place_of(error: Mapping[str, Any]) -> str:
    """`error` is one of `ValidationError.errors()`."""
    return ".".join(map(str, error["loc"]))


def problem(error: Mapping[str, Any], noun: str, known: Iterable[str] = ()) -> str:
    """It never quotes the value, which may be a secret. `known` are the names that a stray one may mean."""
    name = place_of(error)
    if error["type"] == "extra_forbidden":
        hint = did_you_mean(name, known)
        return f"there is no {noun} `{name}`" + (f": {hint}" if hint else "")
    if error["type"] == "missing":
        return f"the {noun} `{name}` is missing"
    if error["type"] == "value_error":
        return f"`{name}`: {error['ctx']['error']}" if name else str(error["ctx"]["error"])
    return f"`{name}` {requirement(error)}"


def requirement(error: Mapping[str, Any]) -> str:
    """Such as "must be an integer"."""
    wanted, found = re.subn(r"^\w+ should", "must", error["msg"])
    if not found:
        return f"is not valid: {wanted}"
    return _JARGON.sub(lambda kind: f"a {kind[2]}" if kind[2] else _WANTED.get(kind[1], kind[0]), wanted)
