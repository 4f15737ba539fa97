"""How the caller's objects are read. `readers` has the table; `values.adopt` is its user.

Libraries are recognised without being imported: if nothing has imported one, none of its objects exists.
"""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final, TypeVar

T = TypeVar("T")

CLOSED: Final[Any] = object()
"""What a reader gives for an object that turns out not to be data."""


def by_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remembers its answers, for a bounded number of classes: pandas makes one for each `itertuples`."""
    return lru_cache(maxsize=1024)(function)


def is_subclass(kind: type, *paths: str) -> bool:
    """Whether `kind` derives from any of these classes, each written as `module.Name`."""
    for path in paths:
        module, _, name = path.rpartition(".")
        base = getattr(sys.modules.get(module), name, None)
        if isinstance(base, type) and issubclass(kind, base):
            return True
    return False
