"""A compiled program, as the runtime sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ptc_runtime.text.source import Position


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Unit:
    """Compiled code finds its unit in the global named by `census.UNIT_GLOBAL`."""

    entry: Callable[[], Any]
    source: str
    exports: bool
    """Whether `entry` returns plain Python already."""
    code: CodeType | None
    """What defines `entry`, when it is run with `abi.GRANTS` as its builtins. Another process starts here.
    None if `entry` is not compiled Lisp, and goes to another process as it is."""
    positions: Mapping[tuple[int, int, int], Position] | None = None
    """For code compiled from Python text: the Lisp position of each (line, column, end column) in it.
    Without this, the positions in the code objects are the Lisp ones."""
