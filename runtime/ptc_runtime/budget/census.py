"""Counts the bytes that a running program holds: all that its frames reach, less the caller's data."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from functools import cache
from itertools import chain, compress, filterfalse, islice, repeat
from operator import gt, is_, le
from types import BuiltinMethodType, CellType, FrameType, FunctionType, MethodType
from typing import Any, Final

from ptc_runtime.errors import UNIT_GLOBAL


class Holder:
    """A class of the runtime's whose instances the census looks into."""

    __slots__ = ()


_FIXED_SIZE: Final = frozenset({type(None), bool, int, float})
LEAVES: Final[set[type]] = {*_FIXED_SIZE, str, date, datetime, timedelta}
"""The types that hold no other value. The value model adds its own."""
_HOLDERS: Final = (Holder, CellType, MethodType, BuiltinMethodType)
_PACKAGE: Final = __name__.partition(".")[0]
_ITERATOR_MODULES: Final = (iter.__module__, chain.__module__, _PACKAGE)
_SEQUENCES: Final = (list, tuple, set, frozenset)
_BATCH: Final = 4096
_NARROW: Final = 16
_SMALL_BYTES: Final = 1024
_ONE_OWNER: Final = max(map(sys.getrefcount, [object()])) + 1
"""The count of references to a value that is in a batch, and in one other place."""
_WORTH_SAMPLING: Final = 2**23
_SAMPLED_PARTS: Final = 512
_MOST_SAMPLED: Final = 50_000
_LEAST_GROWTH, _MOST_GROWTH = 0.85, 1.5
"""What a byte held adds to the size of the process, given the allocator's rounding."""
_PART_BYTES: Final = 96
_SAMPLES: Final = (16, 8, 4, 2, 1, 1, 0)
"""How many parts `estimate` looks at, by depth."""


def estimate(value: Any, depth: int = 0) -> int:
    """Roughly the bytes in a tool's result, at a cost that does not grow with it: a sample stands for all."""
    if type(value) is dict and (count := len(value)) <= _SAMPLES[depth]:  # the usual result
        size = count * _PART_BYTES
        for part in value.values():
            if type(part) not in _FIXED_SIZE:
                size += len(part) if type(part) is str else estimate(part, depth + 1)
        return size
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

    def count(self, roots: Iterable[Any], stacks: dict[int, FrameType], budget: int, growth: int = 0) -> int:
        """The bytes held, or some figure above `budget`. The process has grown by `growth` in this run."""
        held = [*roots, *_frame_values(stacks)]
        size = self._measure(held, budget, growth)
        if size > budget:
            # Only now is it worth a walk over all the input, to learn which inner parts are the caller's.
            callers = {id(self._inputs)}
            self._walk(list(self._inputs.values()), callers, sys.maxsize)
            if not callers <= self._callers:
                self._callers = callers
                size = self._measure(held, budget, growth)
        return size

    def _measure(self, held: list[Any], budget: int, growth: int) -> int:
        """A sample can miss a large value or make too much of one, so it stands only if `growth` agrees."""
        if growth > _WORTH_SAMPLING:
            size = _sampled(held, set(self._callers), self._check_time)
            if size * _LEAST_GROWTH < growth < size * _MOST_GROWTH:
                return size
        return self._walk(held, set(self._callers), budget)

    def _walk(self, roots: list[Any], seen: set[int], budget: int) -> int:
        walk = _Walk(roots, seen)
        while walk.pending and walk.size <= budget:
            self._check_time()
            walk.advance()
        return walk.size


def _sampled(roots: list[Any], seen: set[int], check_time: Callable[[], object]) -> int:
    """Reads only every so many parts of a large collection. Gives 0 if that still leaves too many."""
    size, pending, left = 0.0, [(iter(roots), 1.0)], _MOST_SAMPLED
    while pending:
        check_time()
        parts, stands_for = pending.pop()
        batch = list(islice(parts, left))
        if not (left := left - len(batch)):
            return 0
        for references, value in zip(list(map(sys.getrefcount, batch)), batch):
            weight = stands_for
            if references > _ONE_OWNER:
                if id(value) in seen:
                    continue
                seen.add(id(value))
                weight = max(weight / (references - _ONE_OWNER + 1), 1)  # its other owners have samples too
            if type(value) in LEAVES:
                size += weight * value.__sizeof__()
            elif (inner := parts_of(value)) is not None:
                size += weight * sys.getsizeof(value)
                count = len(value) if isinstance(value, (dict, *_SEQUENCES)) else 0
                stride = int(count * min(weight, _NARROW) / _SAMPLED_PARTS) | 1
                start = len(pending) % stride  # or a collection and its copy would give the same sample
                pending.append((islice(inner, start, None, stride), weight * stride))
    return int(size)


class _Walk:
    """A value with one owner cannot be met twice, so only the others go into `seen`."""

    def __init__(self, roots: list[Any], seen: set[int]) -> None:
        self.size = 0
        self.pending: list[Iterator[Any]] = [iter(roots)]
        self._seen = seen
        self._reader_for = cache(_reader_for)

    def advance(self) -> None:
        batch = list(islice(self.pending[-1], _BATCH))
        if len(batch) < _BATCH:
            self.pending.pop()
        self._count_singly(batch)
        self._count_together(batch)

    def _count_singly(self, batch: list[Any]) -> None:
        """Follows a narrow path, such as a linked list, and leaves in `batch` what it has not counted."""
        seen, reader_for = self._seen, self._reader_for
        for _ in range(_BATCH):
            if not 0 < len(batch) < _NARROW:
                return
            shared = sys.getrefcount(batch[-1]) > _ONE_OWNER
            value = batch.pop()
            if shared:
                if id(value) in seen:
                    continue
                seen.add(id(value))
            kind: Any = type(value)
            if kind in LEAVES:
                self.size += value.__sizeof__()
            elif (read := reader_for(kind)) is not None:
                self.size += (size := sys.getsizeof(value))
                if size < _SMALL_BYTES:
                    batch += read(value)
                else:
                    self.pending.append(iter(read(value)))

    def _count_together(self, batch: list[Any]) -> None:
        """Does the work for each value in C."""
        for kind, values in by_type(_first_met(batch, self._seen)):
            if kind in LEAVES:
                self.size += sum(map(kind.__sizeof__, values))
            elif (read := self._reader_for(kind)) is not None:
                header = sys.getsizeof(values[0]) - kind.__sizeof__(values[0])
                self.size += sum(map(kind.__sizeof__, values)) + header * len(values)
                readers = (dict.keys, dict.values) if read is _keys_and_values else (read,)
                self.pending += [chain.from_iterable(map(reader, values)) for reader in readers]


def _first_met(batch: list[Any], seen: set[int]) -> list[Any]:
    if max(set(map(sys.getrefcount, batch)), default=0) <= _ONE_OWNER:
        return batch
    owners = list(map(sys.getrefcount, batch))
    shared = list(compress(batch, map(gt, owners, repeat(_ONE_OWNER))))
    by_id = dict(zip(map(id, shared), shared))
    new = list(filterfalse(seen.__contains__, by_id))
    seen.update(new)
    return [*compress(batch, map(le, owners, repeat(_ONE_OWNER))), *map(by_id.__getitem__, new)]


def by_type(values: list[Any]) -> list[tuple[Any, list[Any]]]:
    if len(kinds := set(map(type, values))) == 1:
        return [(kinds.pop(), values)]
    types = list(map(type, values))
    return [(kind, list(compress(values, map(is_, types, repeat(kind))))) for kind in kinds]


def parts_of(value: Any) -> Iterable[Any] | None:
    """What `value` holds, or None for an object of the host's, which is not looked into."""
    read = _reader_for(type(value))
    return None if read is None else read(value)


def _reader_for(kind: type) -> Callable[[Any], Iterable[Any]] | None:
    if issubclass(kind, dict):
        return _keys_and_values
    if issubclass(kind, _SEQUENCES):
        return iter
    if kind is FunctionType:
        return _closure
    is_our_iterator = issubclass(kind, Iterator) and kind.__module__.startswith(_ITERATOR_MODULES)
    return gc.get_referents if is_our_iterator or issubclass(kind, _HOLDERS) else None


def _keys_and_values(mapping: dict[Any, Any]) -> Iterable[Any]:
    return chain(dict.keys(mapping), dict.values(mapping))


def _closure(function: FunctionType) -> Iterable[Any]:
    return function.__closure__ or ()


def _runs_the_program(namespace: dict[str, Any]) -> bool:
    """Whether a frame with these globals is compiled code or the runtime, and so not the host or a census."""
    is_runtime = namespace.get("__name__", "").startswith(_PACKAGE)
    return UNIT_GLOBAL in namespace or (is_runtime and namespace is not globals())


def _frame_values(stacks: dict[int, FrameType]) -> Iterator[Any]:
    tops = sys._current_frames()
    for thread, base in list(stacks.items()):
        frame = tops.get(thread)
        while frame is not None and frame is not base:
            if _runs_the_program(frame.f_globals):
                variables = frame.f_locals
                yield from list(variables.values())
                if type(variables) is dict and frame.f_trace is None and variables is not frame.f_globals:
                    variables.clear()  # before Python 3.13 this snapshot would keep garbage alive
            frame = frame.f_back
