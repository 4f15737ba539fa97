"""What the commands say to a person, and their exit statuses."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Final, TextIO

from ptc_runtime import Failure, Step
from ptcc.compiler.diagnostics import Diagnostic

OK: Final = 0
FAILED: Final = 1
MISUSED: Final = 2
WAITING: Final = 3

_MOST_QUOTED: Final = 40
_STYLES: Final = {"error": "bold red", "warning": "bold yellow"}
_EXCERPT: Final = re.compile(r"\n  at line \d+, column \d+\n.*\n +\^+")
_NO_TOOLS: Final = "  hint: this run has no tools"
_LIMIT_IN_HINT: Final = re.compile(r"Limits\((\w+)=\.\.\.\)$")


class UsageError(Exception):
    """The command cannot be carried out as it was given. The program is not at fault."""


@contextmanager
def as_usage_error(*kinds: type[Exception], option: str | None = None) -> Iterator[None]:
    """Inside, an exception of these kinds is the user's mistake, made in `option` if that is given."""
    try:
        yield
    except kinds as error:
        raise UsageError(f"{option}: {error}" if option else str(error)) from None


def complain(message: str) -> None:
    """On one line, so without the excerpt that the message of a bad signature has."""
    line = " ".join(_EXCERPT.sub("", message).replace("\n  hint:", ":").splitlines())
    _say(sys.stderr, "", "error", f": {line}")


def warn(message: str) -> None:
    _say(sys.stderr, "", "warning", f": {message}")


def report_failure(fail: Failure, origin: str | None = None) -> None:
    """`origin` names the file of the source."""
    place = _place(origin, fail.details.get("line"), fail.details.get("column"))
    message = _LIMIT_IN_HINT.sub(lambda limit: flag_for(limit[1]), fail.message)
    message = message.replace(_NO_TOOLS, f"{_NO_TOOLS}: give some with --tools module:attribute")
    _say(sys.stderr, place, "error", f"[{fail.reason}]: {message}")


def report_warnings(step: Step, source: str, origin: str | None = None) -> None:
    """All but one that foretold the step's failure."""
    failed_at = step.fail and (step.fail.details.get("line"), step.fail.details.get("column"))
    shown = [found for found in step.warnings if (found.line, found.column) != failed_at]
    report_diagnostics(shown, source, origin, sys.stderr)


def report_diagnostics(
    diagnostics: Sequence[Diagnostic], source: str, origin: str | None, stream: TextIO
) -> None:
    for found in diagnostics:
        place = _place(origin, found.line, found.column)
        _say(stream, place, found.severity, f"[{found.code}]: {found.render(source)}")


def passes(diagnostics: Sequence[Diagnostic], *, strict: bool) -> bool:
    return not any(strict or found.severity == "error" for found in diagnostics)


def flag_for(option: str) -> str:
    return "--" + option.replace("_", "-")


def quoted(text: str) -> str:
    """A piece of the user's data, short and on one line."""
    return json.dumps(text[:_MOST_QUOTED] + ("..." if len(text) > _MOST_QUOTED else ""), ensure_ascii=False)


def _place(origin: str | None, line: int | None, column: int | None) -> str:
    if origin is None:
        return ""
    return f"{origin}: " if line is None else f"{origin}:{line}:{column}: "


def _say(stream: TextIO, place: str, severity: str, rest: str) -> None:
    if not stream.isatty():
        print(place + severity + rest, file=stream)
        return
    from rich.console import Console
    from rich.text import Text

    text = Text.assemble((place, "bold"), (severity, _STYLES[severity]), rest)
    text.highlight_regex(r"(?m)^ +\^+$", _STYLES[severity])
    text.highlight_regex(r"(?m)^  hint:", "cyan")
    Console(file=stream, soft_wrap=True).print(text)
