"""What is wrong with a value, path by path, and the fault that says so."""

from collections.abc import Collection
from typing import Any, Final, TypeAlias

from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.signatures.types import ListOf, Optional, Record, Type, canonical, written
from ptc_runtime.values.printing import describe, show

Path: TypeAlias = tuple[Any, ...]
"""Names and indexes, from the outside in."""

_MOST_KEPT: Final = 100
_MOST_SHOWN: Final = 20
_LONGEST_TYPE: Final = 120


class Problems:
    """Collects them, until there are so many that looking for more is a waste."""

    def __init__(self, subject: str, hint: str | None = None, **details: Any) -> None:
        self.subject, self.details = subject, details
        self.hint = hint
        self.guess: str | None = None
        self.found: list[dict[str, str]] = []

    def add(self, path: Path, expected: str, found: str) -> None:
        if len(self.found) == _MOST_KEPT:
            raise self.fault(unfinished=True)
        self.found.append({"path": _path_text(path), "expected": expected, "found": found})

    def mismatch(self, path: Path, expected: Type, value: Any) -> None:
        self.add(path, _brief(expected), describe(value))

    def missing(self, path: Path, expected: Type, others: Collection[Any] = ()) -> None:
        """`others` are the keys that are there and mean nothing, one of which may be a misspelling."""
        self.add(path, _brief(expected), "nothing")
        for other in others if len(others) <= _MOST_KEPT else ():
            if self.guess is None and isinstance(other, str):
                self.suggest(other, [path[-1]])

    def unknown(self, path: Path, what: str, value: Any, known: Collection[str]) -> None:
        self.add(path, f"no such {what}", describe(value))
        if self.guess is None and isinstance(path[-1], str):
            self.suggest(path[-1], known)

    def suggest(self, given: str, known: Collection[str]) -> None:
        if hint := did_you_mean(canonical(given), known):
            self.guess = f"for `{given[:60]}`, {hint}"

    def raise_any(self) -> None:
        if self.found:
            raise self.fault()

    def fault(self, *, unfinished: bool = False) -> Fault:
        lines = [
            (f"{found['path']}: " if found["path"] else "")
            + f"expected {found['expected']}, got {found['found']}"
            for found in self.found[:_MOST_SHOWN]
        ]
        if (rest := len(self.found) - _MOST_SHOWN) > 0:
            lines.append(f"and {'over ' if unfinished else ''}{rest} more")
        listed = f" {lines[0]}" if len(lines) == 1 else "".join(f"\n  - {line}" for line in lines)
        message, hint = f"{self.subject}:{listed}", self.guess or self.hint
        return Fault("validation_error", message, errors=self.found, hint=hint, blame=False, **self.details)


def _path_text(path: Path) -> str:
    """Such as `items[3].price`."""
    steps = (
        f".{step}"
        if isinstance(step, str) and len(step) <= 60 and written(step) == step
        else f"[{show(step, 60)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def _brief(declared: Type) -> str:
    if len(text := str(declared)) <= _LONGEST_TYPE:
        return text
    match declared:
        case Optional(inner):
            return f"{_brief(inner)}?"
        case ListOf(item):
            return f"[{_brief(item)}]"
        case Record(fields):
            return f"{{{', '.join(written(name[:60]) for name, _ in fields[:5])}, ...}}"
    return text
