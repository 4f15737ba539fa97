"""What one run may spend."""

from dataclasses import dataclass, replace
from typing import Literal

KIB = 2**10
MIB = 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """The budgets of one run, in seconds and bytes."""

    timeout: float = 5
    """The program's own time. Waits for tools do not count."""
    wall_timeout: float | None = None
    """All the time of the run, tools included."""
    max_memory: int = 128 * MIB
    """What the program holds at once. The caller's data and garbage do not count."""
    max_tool_calls: int | None = None
    max_output: int = 64 * KIB
    """All that the program prints."""
    max_source: int = 256 * KIB
    max_parallel: int = 8
    """Branches of `pmap` and `pcalls`, and overlapping reads, in flight at once."""
    isolation: Literal["inline", "process", "confined"] = "inline"
    """With "confined", as with "process", but nothing runs where the system cannot confine the worker."""

    def __post_init__(self) -> None:
        self._require("timeout", (int, float))
        self._require("wall_timeout", (int, float), optional=True)
        self._require("max_tool_calls", (int,), optional=True, zero=True)
        self._require("max_output", (int,), zero=True)
        for name in ("max_memory", "max_source", "max_parallel"):
            self._require(name, (int,))
        if self.isolation not in ("inline", "process", "confined"):
            raise ValueError(f'isolation must be "inline", "process" or "confined", not {self.isolation!r}')

    def _require(
        self, name: str, types: tuple[type, ...], *, optional: bool = False, zero: bool = False
    ) -> None:
        value = getattr(self, name)
        if value is None and optional:
            return
        if type(value) not in types:
            raise TypeError(f"{name} must be {'a number' if float in types else 'an integer'}, not {value!r}")
        if not (value >= 0 if zero else value > 0):
            raise ValueError(f"{name} must be {'zero or more' if zero else 'above zero'}, not {value!r}")


DEFAULT_LIMITS = Limits()


def isolated(limits: Limits) -> Limits:
    """For a program that must not run in the host."""
    return replace(limits, isolation="process") if limits.isolation == "inline" else limits
