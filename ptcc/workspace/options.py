"""The options of one program, in either spelling."""

import os
import re
from collections.abc import Mapping
from typing import Any, Final, Literal

from ptc_runtime import Limits
from ptc_runtime.budget.limits import DEFAULT_LIMITS

Language = Literal["lisp", "javascript"]

_USUAL_MILLISECONDS: Final = 30_000
_LIMITS: Final = ("timeout_ms", "max_tool_calls", "max_output_bytes")
_NAMES: Final[dict[str, Language]] = {
    **dict.fromkeys(("lisp", "ptc-lisp", "ptc_lisp", "clj"), "lisp"),
    **dict.fromkeys(("javascript", "js", "mjs"), "javascript"),
}
"""Of languages, and of the extensions of their files."""
_JAVASCRIPT: Final = re.compile(
    r"""\ufeff?(?:\#!.*+)?\s*+
    (?: //|/\* | ["']use\ strict | (?:export|import|async|function|const|let|var|class)[\s*{]++[^\s;] )""",
    re.VERBOSE,
)


def snake_cased(given: Mapping[str, Any], known: tuple[str, ...], what: str) -> dict[str, Any]:
    options = {}
    for name, value in given.items():
        spelt = re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", str(name))
        if spelt not in known:
            raise ValueError(f"there is no {what} `{name}`: there are {', '.join(known)}")
        if spelt in options:
            raise ValueError(f"the {what} `{spelt}` is given twice")
        options[spelt] = value
    return options


def as_workspace_limits(given: Limits | Mapping[str, Any] | None) -> Limits:
    if isinstance(given, Limits):
        return given
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"limits must be a ptcc.Limits or a dict, not {type(given).__name__}")
    limits = {name: to for name, to in snake_cased(given or {}, _LIMITS, "limit").items() if to is not None}
    for name, value in limits.items():
        if type(value) is not int and not (name == "timeout_ms" and type(value) is float):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if not (value >= 0 if name == "max_tool_calls" else value > 0):
            raise ValueError(f"{name} cannot be {value!r}")
    seconds = limits.get("timeout_ms", _USUAL_MILLISECONDS) / 1000
    return Limits(
        wall_timeout=seconds,
        timeout=seconds + 60,  # out of the way of the wall time
        max_tool_calls=limits.get("max_tool_calls"),
        max_output=limits.get("max_output_bytes", DEFAULT_LIMITS.max_output),
    )


def language_of(named: str | None, path: str | None, source: str) -> Language:
    if named is not None:
        if not isinstance(named, str) or named.lower() not in _NAMES:
            raise ValueError(f'language must be "lisp" or "javascript", not {named!r}')
        return _NAMES[named.lower()]
    extension = os.path.splitext(path or "")[1][1:].lower()
    return _NAMES.get(extension) or ("javascript" if _JAVASCRIPT.match(source) else "lisp")
