"""A compiled program, as the runtime sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any, Final

from ptc_runtime.errors import UNIT_GLOBAL
from ptc_runtime.run.review import Review
from ptc_runtime.text.source import Position

GRANTS: Final[dict[str, Any]] = {}
"""The whole of `__builtins__` for compiled code. `abi` fills it in."""
ENTRY: Final = "program"
"""The global that compiled code defines."""

Positions = Mapping[tuple[int, int, int], Position]


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Unit:
    """Compiled code finds its unit in the global named by `UNIT_GLOBAL`."""

    entry: Callable[[], Any]
    source: str
    exports: bool
    """Whether `entry` returns plain Python already."""
    code: CodeType | None
    """What defines `entry`, when it is run with `GRANTS` as its builtins. Another process starts here.
    None if `entry` is not compiled Lisp, and goes to another process as it is."""
    positions: Positions | None = None
    """For code compiled from Python text: the Lisp position of each (line, column, end column) in it.
    Without this, the positions in the code objects are the Lisp ones."""
    review: Review | None = None
    """None if a run's only warnings are those that it draws itself."""
    data: frozenset[str] = frozenset()
    """The names that it is known to define as nothing but data."""

    @classmethod
    def load(
        cls,
        code: CodeType,
        source: str,
        exports: bool,
        positions: Positions | None = None,
        review: Review | None = None,
        grants: dict[str, Any] = GRANTS,
        data: frozenset[str] = frozenset(),
    ) -> "Unit":
        namespace: dict[str, Any] = {"__builtins__": grants}
        exec(code, namespace)
        unit = namespace[UNIT_GLOBAL] = cls(namespace[ENTRY], source, exports, code, positions, review, data)
        return unit
