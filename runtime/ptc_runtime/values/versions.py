"""Large collections that are cheap to change, for when the compiler cannot prove sole ownership.

Copying on each `conj` or `assoc` makes an accumulator quadratic. So the first change to a large
collection copies it into a store, and later changes are made to that store in place. Each earlier
version remembers only how it differs from the next, and reading one replays those differences
(Baker's rerooting). A program that uses only the newest version pays a constant for each change.
"""

from itertools import cycle
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, SLOT, SMALL, current_meter, spend
from ptc_runtime.budget.stack import uninterruptible
from ptc_runtime.locks import process_lock
from ptc_runtime.values import MISSING, Deferred, Set
from ptc_runtime.values.progress import Author, current_progress

_LOCKS: Final = cycle([process_lock() for _ in range(64)])
"""Stores share them, so that a fork can wait for all."""


class _State(Deferred):
    """The store's contents at one moment: its present ones, or those of `newer` with one write undone."""

    __slots__ = ("key", "newer", "value")

    def __init__(self) -> None:
        self.newer: _State | None = None
        self.key = self.value = None


class _Store(Deferred):
    """Callers hold `lock`, because reading an old version writes, and runs can share a memory."""

    __slots__ = ("author", "cells", "lock", "spellings")

    def __init__(self, cells: Any) -> None:
        self.cells = cells
        self.author = current_progress().author
        """A later run adds nothing here, where the runs beside it would be charged for that."""
        self.lock = next(_LOCKS)
        self.spellings: dict[Any, Any] | None = None

    def write(self, state: _State, newer: _State, key: Any, value: Any) -> None:
        """Move the store from `state` on to `newer`. MISSING as the value removes a key."""
        cells = self.cells
        if type(cells) is list:
            old = cells[key]
            cells[key] = value
        elif value is MISSING:
            # Undoing a removal must bring the key back as it was spelt, and a dict will not say how.
            if self.spellings is None:
                self.spellings = dict(zip(cells, cells))
            key, old = self.spellings.pop(key), cells.pop(key)
        else:
            old = cells.get(key, MISSING)
            cells[key] = value
            if self.spellings is not None:
                self.spellings.setdefault(key, key)
        newer.newer = newer.key = newer.value = None
        state.newer, state.key, state.value = newer, key, old

    def restore(self, state: _State) -> int:
        """Make `state` the present one. Returns how many writes that took."""
        path = [state]
        while (newer := path[-1].newer) is not None:
            path.append(newer)
        present = path.pop()
        for older in reversed(path):
            self.write(present, older, older.key, older.value)
            present = older
        return len(path)


class _Version(Deferred):
    __slots__ = ("realized", "size", "state", "store")
    store: _Store
    state: _State
    size: int
    realized: Any

    @uninterruptible
    def _visit(self) -> None:
        """With the lock held, bring the store to this version."""
        if self.store.restore(self.state) > SMALL:
            current_meter().check_time()


class MapVersion(_Version):
    """A map, or with `is_set` a set. Keys are encoded."""

    __slots__ = ("is_set",)

    def __init__(self, store: _Store, state: _State, size: int, is_set: bool) -> None:
        self.store, self.state, self.size, self.is_set = store, state, size, is_set
        self.realized = None

    @classmethod
    def of(cls, collection: dict[Any, Any] | Set) -> "MapVersion":
        spend(len(collection) * ENTRY // 2)
        cells = collection.copy() if type(collection) is dict else dict.fromkeys(collection)
        return cls(_Store(cells), _State(), len(cells), type(collection) is Set)

    def get(self, key: Any, default: Any = None) -> Any:
        with self.store.lock:
            if self.state.newer is not None:
                self._visit()
            return self.store.cells.get(key, default)

    def __contains__(self, key: Any) -> bool:
        return self.get(key, MISSING) is not MISSING

    def put(self, key: Any, value: Any) -> "MapVersion":
        """MISSING as the value removes a key, which must be there."""
        store, newer = self.store, _State()
        if store.author.has_ended:
            return MapVersion.of(self.realize()).put(key, value)
        with store.lock:
            if self.state.newer is not None:
                self._visit()
            store.write(self.state, newer, key, value)
            return MapVersion(store, newer, len(store.cells), self.is_set)

    def realize(self) -> Any:
        if self.realized is None:
            spend(self.size * ENTRY // 2)
            with self.store.lock:
                self._visit()
                self.realized = Set(self.store.cells) if self.is_set else self.store.cells.copy()
        return self.realized


class VectorVersion(_Version):
    """A window on the store, so that dropping from either end needs no write."""

    __slots__ = ("start",)

    def __init__(self, store: _Store, state: _State, start: int, size: int) -> None:
        self.store, self.state, self.start, self.size = store, state, start, size
        self.realized = None

    @classmethod
    def of(cls, vector: list[Any], headroom: int = 0) -> "VectorVersion":
        spend((headroom + len(vector)) * SLOT)
        return cls(_Store([None] * headroom + vector), _State(), headroom, len(vector))

    def at(self, index: int) -> Any:
        with self.store.lock:
            if self.state.newer is not None:
                self._visit()
            return self.store.cells[self.start + index]

    def window(self, start: int, stop: int) -> Any:
        """The items from `start` up to `stop`, both within bounds."""
        part = VectorVersion(self.store, self.state, self.start + start, stop - start)
        # A small part of a large store is copied, or a queue would keep all that ever passed through it.
        return part if part.size > SMALL and part.size * 8 > len(self.store.cells) else part.realize()

    def put(self, index: int, value: Any) -> "VectorVersion":
        """Replace an item, or with an `index` of -1 or `size`, add one at that end."""
        if self.start + index < 0:
            return VectorVersion.of(self.realize(), headroom=self.size).put(index, value)
        if self.store.author.has_ended:
            return VectorVersion.of(self.realize()).put(index, value)
        store, state, position = self.store, self.state, self.start + index
        with store.lock:
            if position == len(store.cells):
                store.cells.append(value)  # beyond every other window, so there is nothing to undo
            else:
                if state.newer is not None:
                    self._visit()
                state = _State()
                store.write(self.state, state, position, value)
        grown = not 0 <= index < self.size
        return VectorVersion(store, state, min(self.start, position), self.size + grown)

    def realize(self) -> Any:
        if self.realized is None:
            spend(self.size * SLOT)
            with self.store.lock:
                self._visit()
                self.realized = self.store.cells[self.start : self.start + self.size]
        return self.realized


LONG_TEXT: Final = 2048


class Rope(Deferred):
    """A long string that is still being added to. Ropes that extend one another share `parts`."""

    __slots__ = ("author", "count", "length", "parts", "realized")

    def __init__(self, parts: list[str], count: int, length: int, author: Author | None = None) -> None:
        self.parts, self.count, self.length = parts, count, length
        self.author = author or current_progress().author
        self.realized: str | None = None

    def plus(self, piece: str) -> "Rope":
        parts, length = self.parts, self.length + len(piece)
        if self.realized is None and len(parts) == self.count and not self.author.has_ended:
            parts.append(piece)
            if parts[self.count] is piece:  # unless another thread got there first
                return Rope(parts, self.count + 1, length, self.author)
        return Rope([self.realize(), piece], 2, length)

    def realize(self) -> str:
        if self.realized is None:
            spend(self.length)
            self.realized = "".join(self.parts[: self.count])
        return self.realized
