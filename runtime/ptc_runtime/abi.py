"""All that compiled code can name, apart from the builtins that it links by their Lisp names.

Built modules import these, so a name that has been released keeps its meaning for good.
"""

import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, Final, NoReturn

from ptc_runtime.budget.meter import END, SMALL, paced, spend, spin, spin_chunks
from ptc_runtime.budget.stack import CHECK_DUE, needs_new_stack, on_new_stack
from ptc_runtime.registry import REGISTRY, Builtin
from ptc_runtime.run.state import Definitions, current_run
from ptc_runtime.run.unit import GRANTS as GRANTS
from ptc_runtime.values import (
    NATIVE,
    PLAIN_SCALARS,
    Function,
    Keyword,
    Reduced,
    Set,
    Symbol,
    Var,
    is_nil,
    truthy,
)
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_number, each, each_chunk
from ptc_runtime.values.export import export_exact
from ptc_runtime.values.keys import OWN_KEYS, key_in, to_key
from ptc_runtime.values.order import NIL_COMPARISONS
from ptc_runtime.values.printing import text

__all__ = [
    "BEAT", "END", "NATIVE", "OWN_KEYS", "PLAIN_SCALARS", "Function", "Keyword", "Reduced", "Set", "Symbol",
    "Var", "as_number", "builtin", "builtin_value", "callee", "definitions", "each", "each_chunk", "export",
    "field", "is_nil", "key_in", "leave", "met_nil", "on_new_stack", "paced", "piece", "rest_of",
    "set_aside", "spend", "spin", "spin_chunks", "strained", "to_key", "too_many", "truthy",
]  # fmt: skip

BEAT: Final = CHECK_DUE
strained: Final = needs_new_stack
"""The stack check, under the names that released modules know it by."""

export: Final = export_exact
"""For the parts of a result. The run decides at its end which decimals become floats."""

field: Final = dict.get
"""Raises TypeError for all but dicts, which makes it a guard and a lookup in one step."""


_TURNS_PER_MISS: Final = 32
_MOST_MISSES: Final = 40
_CHUNK_MISS: Final = 4
"""To leave a chunk takes as long as so many misses in an inner loop."""
_LONGEST_RANGE: Final = 2**30


def builtin_value(name: str) -> Any:
    record = REGISTRY[name]
    return record if isinstance(record, Builtin) else record.value


def builtin(name: str) -> Callable[..., Any]:
    function: Function = builtin_value(name)
    return function.call


def definitions() -> Definitions:
    return current_run().definitions


def rest_of(arguments: tuple[Any, ...]) -> list[Any] | None:
    return list(arguments) or None


def piece(value: Any) -> str:
    """The text of one part of a string that is about to be joined."""
    if len(written := text(value)) > SMALL:
        spend(len(written))
    return written


def met_nil() -> bool:
    """What `<` and its kin give for nil."""
    NIL_COMPARISONS.set(NIL_COMPARISONS.get() + 1)
    return False


def leave() -> NoReturn:
    """Sends a turn of a loop from its fast version to the general one, as a missing field does."""
    raise KeyError


def too_many(misses: int, *walked: Any) -> bool:
    """Whether so many turns have left the fast version that it costs more than it saves.

    `walked` has the sequences of the loop and of those around it.
    """
    longest = 0
    for items in walked:
        is_sized = type(items) is list or (type(items) is range and not items[_LONGEST_RANGE:])
        longest = max(longest, len(items) if is_sized else _TURNS_PER_MISS * 64)
    return misses * _TURNS_PER_MISS > longest


def set_aside(item: Any, chunk: Iterable[Any], misses: int, *walked: Any) -> Iterable[Any]:
    """What the general version takes when `item` has left the fast one: a list of that, or all the chunk.

    `misses` counts from the last chunk that the fast version finished.
    """
    callee_frame = (raised := sys.exc_info()[2]) and raised.tb_next and raised.tb_next.tb_frame
    if callee_frame and callee_frame.f_code is not leave.__code__:
        raise  # a stream's own KeyError, after which `item` is one that is already done
    gives_up = misses > _MOST_MISSES or too_many(misses * _CHUNK_MISS, *walked)
    return chain([item], chunk) if gives_up else [item]


GRANTS.update({name: globals()[name] for name in __all__})
GRANTS.update({kind.__name__: kind for kind in (bool, dict, float, id, int, len, list, next, str, type)})
GRANTS.update(KeyError=KeyError, TypeError=TypeError)
