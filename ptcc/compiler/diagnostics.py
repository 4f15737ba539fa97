"""What the compiler has to say about a program."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Final, NamedTuple

from ptc_runtime import Failure
from ptc_runtime.errors import Stop
from ptc_runtime.run.diagnostic import Diagnostic as Diagnostic
from ptc_runtime.run.report import Reported, failure

SLIPS: Final = frozenset({
    "unknown_field", "missing_input", "constant_comparison", "closed_object",
    "list_order", "map_order", "same_key", "always_false", "no_metadata", "number_as_text",
    "seconds_as_millis", "nil_is_greatest", "digits_lost", "quoted_text", "fields_lost",
})  # fmt: skip
"""The codes of the warnings that say that an answer is empty or wrong by mistake."""


class Span(NamedTuple):
    """Lines and columns count from 1, and the end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int


START = Span(1, 1, 1, 2)
IN_PRELUDE = -1
"""As the last line of a span, this says that it is in a prelude's source and not in the program's."""


def error(
    code: str, message: str, at: Span, hint: str | None = None, *, reason: str | None = None
) -> Diagnostic:
    """`reason` is what a run that is refused for this reports. By default it is the code."""
    return Diagnostic("error", code, message, hint, *at, reason)


def warning(code: str, message: str, at: Span, hint: str | None = None) -> Diagnostic:
    return Diagnostic("warning", code, message, hint, *at)


class Refusal(Exception):
    """Raised inside the compiler by a stage that cannot go on."""

    def __init__(self, code: str, message: str, at: Span, hint: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = error(code, message, at, hint)


_MOST_SHOWN = 10


class CompileError(Exception):
    """A program that was refused. `diagnostics` has all that was found, warnings too."""

    def __init__(self, source: str, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(source, diagnostics)
        self.source = source
        self.diagnostics = list(diagnostics)
        errors = [found for found in diagnostics if found.severity == "error"] or self.diagnostics
        self._first = errors[0]
        self.reason = self._first._reason or self._first.code
        self.message = "\n".join(found.render(source) for found in errors[:_MOST_SHOWN])
        if len(errors) > _MOST_SHOWN:
            self.message += f"\nand {len(errors) - _MOST_SHOWN} more"

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


@contextmanager
def worker_faults_as_errors(source: str) -> Iterator[None]:
    """For callers that give no Step in which to report them."""
    try:
        yield
    except (Reported, Stop) as fault:
        fail = failure(fault)
        raise CompileError(source, [error(fail.reason, fail.message, START)]) from None


def as_failure(refused: CompileError) -> Failure:
    first = refused._first
    details = {"line": first.line, "column": first.column, "diagnostics": refused.diagnostics}
    return Failure(refused.reason, refused.message, details | ({"hint": first.hint} if first.hint else {}))
