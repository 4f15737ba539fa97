"""An error or a warning at a place in a program."""

from dataclasses import dataclass, field
from typing import Literal

from ptc_runtime.text.source import annotate


@dataclass(frozen=True, slots=True)
class Diagnostic:
    severity: Literal["error", "warning"]
    code: str
    message: str
    hint: str | None
    line: int
    column: int
    end_line: int
    end_column: int
    _reason: str | None = field(default=None, repr=False, compare=False)

    def render(self, source: str) -> str:
        """The message, then its line of `source` with carets, then the hint."""
        width = self.end_column - self.column if self.end_line == self.line else len(source)
        return annotate(self.message, source, (self.line, self.column), self.hint, width)

    def __str__(self) -> str:
        hint = f" ({self.hint})" if self.hint else ""
        return f"{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}{hint}"
