"""Counts the bytes that a running program holds: all that its frames reach, less the caller's data."""

import gc
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from types import BuiltinMethodType, CellType, FrameType, FunctionType, MethodType
from typing import Any, Final

from ptc_runtime.values import PLAIN_SCALARS, TIMES, Deferred, Keyword, Opaque

UNIT_GLOBAL: Final = "__unit__"
"""The global by which compiled code is told from the host's."""

_LEAVES: Final = PLAIN_SCALARS | TIMES | {Keyword}
_HOLDERS: Final = (Opaque, Deferred, CellType, MethodType, BuiltinMethodType)
_ITERATOR_MODULES: Final = ("builtins", "itertools", "ptc_runtime")
_SEQUENCES: Final = (list, tuple, set, frozenset)
_FIXED_SIZE: Final = PLAIN_SCALARS - {str}
_PART_BYTES: Final = 96
_SAMPLES: Final = (16, 8, 4, 2, 1, 1, 0)
"""How many parts `estimate` looks at, by depth."""


def resident_bytes() -> int:
    """The size of this process, or where that is unknown its peak size, or else 0."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE
    except OSError:
        if sys.platform == "win32":
            return 0
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def estimate(value: Any, depth: int = 0) -> int:
    """Roughly the bytes in a tool's result, at a cost that does not grow with it: a sample stands for all."""
    if type(value) is str:
        return len(value)
    if isinstance(value, dict):
        parts: Iterable[Any] = value.values()
    elif isinstance(value, _SEQUENCES):
        parts = value
    else:
        return 0
    count, sample, size = len(value), _SAMPLES[depth], 0
    if not sample:
        return count * _PART_BYTES
    for part in parts if count <= sample else islice(parts, sample):
        if type(part) not in _FIXED_SIZE:
            size += estimate(part, depth + 1)
    return count * _PART_BYTES + (size if count <= sample else size * count // sample)


class Census:
    def __init__(self, inputs: Mapping[str, Any], check_time: Callable[[], object]) -> None:
        self._inputs = inputs
        self._check_time = check_time
        self._callers = {id(inputs), *map(id, inputs.values())}

    def count(self, roots: Iterable[Any], stacks: dict[int, FrameType], budget: int) -> int:
        """The bytes held, or some figure above `budget`."""
        held = [*roots, *_frame_values(stacks)]
        size = self._walk(held, set(self._callers), budget)
        if size > budget:
            # Only now is it worth a walk over all the input, to learn which inner parts are the caller's.
            self._callers = {id(self._inputs)}
            self._walk(list(self._inputs.values()), self._callers, sys.maxsize)
            size = self._walk(held, set(self._callers), budget)
        return size

    def _walk(self, roots: list[Any], seen: set[int], budget: int) -> int:
        size = visited = 0
        pending = [iter(roots)]
        references, size_of = sys.getrefcount, sys.getsizeof
        while pending and size <= budget:
            for value in pending[-1]:
                visited += 1
                if not visited & 0xFFF:
                    self._check_time()
                    if size > budget:
                        break
                leaf = type(value) in _LEAVES
                # A leaf with one owner cannot be met twice. Leaving those out keeps `seen` small.
                if not leaf or references(value) > _ONE_OWNER:
                    if id(value) in seen:
                        continue
                    seen.add(id(value))
                if leaf:
                    size += size_of(value)
                elif (parts := parts_of(value)) is not None:
                    size += size_of(value)
                    pending.append(iter(parts))
                    break
            else:
                pending.pop()
        return size


def _references_with_one_owner() -> int:
    for value in iter([float(sys.maxsize)]):
        count = sys.getrefcount(value)
    return count


_ONE_OWNER: Final = _references_with_one_owner()


def parts_of(value: Any) -> Iterable[Any] | None:
    """What `value` holds, or None for an object of the host's, which is not looked into."""
    if isinstance(value, dict):
        return chain(dict.keys(value), dict.values(value))
    if isinstance(value, _SEQUENCES):
        return value
    if isinstance(value, FunctionType):
        return value.__closure__ or ()
    if isinstance(value, _HOLDERS) or (
        isinstance(value, Iterator) and type(value).__module__.startswith(_ITERATOR_MODULES)
    ):
        return gc.get_referents(value)
    # The buffer of a remembering stream is no iterator.
    return gc.get_referents(value) if type(value).__name__ == "_tee_dataobject" else None


def _frame_values(stacks: dict[int, FrameType]) -> Iterator[Any]:
    tops = sys._current_frames()
    for thread, base in list(stacks.items()):
        frame = tops.get(thread)
        while frame is not None and frame is not base:
            module = frame.f_globals.get("__name__", "")
            if UNIT_GLOBAL in frame.f_globals or (module.startswith("ptc_runtime") and module != __name__):
                variables = frame.f_locals
                yield from list(variables.values())
                if type(variables) is dict and frame.f_trace is None and variables is not frame.f_globals:
                    variables.clear()  # before Python 3.13 this snapshot would keep garbage alive
            frame = frame.f_back
