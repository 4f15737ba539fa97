"""Maps and sets made by `sorted-map` and its kin.

Every map is walked in key order already. These differ in that they can have a comparator, and keep
their order when they leave the program.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from ptc_runtime.budget.meter import ENTRY, ITEM, collect, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.values import Deferred, Set
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.keys import from_key, key_in
from ptc_runtime.values.order import sort_by_keys, sorted_keys
from ptc_runtime.values.versions import MapVersion


class Sorted(Deferred):
    __slots__ = ("_realized", "_seen", "comparator", "contents")

    def __init__(self, contents: Any, comparator: Callable[[Any, Any], int] | None = None) -> None:
        self.contents = contents
        self.comparator = comparator
        self._realized: Any = None
        self._seen: list[list[Any]] = []
        """Every key that this collection or a relative has had, in order, in groups that rank alike."""

    @property
    def is_set(self) -> bool:
        return type(self.contents) is Set or (type(self.contents) is MapVersion and self.contents.is_set)

    def holding(self, contents: Any) -> "Sorted":
        """A relative with other contents. Any new key in them must have come from `admit`."""
        relative = Sorted(contents, self.comparator)
        relative._seen = self._seen
        return relative

    def held(self, key: Any) -> Any:
        """The key here that the comparator ranks like `key`, or else `key`."""
        if self.comparator is None or self._has(key):
            return key
        try:
            return next(filter(self._has, self._group(key)[1]), key)
        except Fault:  # reading never fails, and what cannot be compared is not here
            return key

    def admit(self, key: Any) -> Any:
        """As `held`, for a key that is about to be added."""
        if self.comparator is None or self._has(key):
            return key
        index, group = self._group(key)
        for alike in filter(self._has, paced(group)):
            return alike
        spend(ENTRY)
        if group:
            group.append(key)
        else:
            self._seen.insert(index, [key])
        return key

    def _has(self, key: Any) -> bool:
        return key_in(self.contents, key) in self.contents

    def _group(self, key: Any) -> tuple[int, list[Any]]:
        compare, seen = self.comparator, self._seen
        assert compare is not None
        index = bisect_left(seen, 0, key=lambda group: compare(group[0], key))
        return index, seen[index] if index < len(seen) and compare(seen[index][0], key) == 0 else []

    def realize(self) -> Any:
        if self._realized is None:
            contents = adopt(self.contents)
            if type(contents) is dict:
                contents = {key: contents[key] for key in paced(self._keys(contents), ENTRY)}
            self._realized = contents
        return self._realized

    def walk(self) -> list[Any]:
        """The entries or members, in order."""
        contents = self.realize()
        if type(contents) is dict:
            return collect([from_key(key), item] for key, item in paced(contents.items(), 2 * ITEM))
        return collect(map(from_key, paced(self._keys(contents), ITEM)))

    def _keys(self, contents: Any) -> list[Any]:
        keys = sorted_keys(contents)
        if self.comparator is None:
            return keys
        return sort_by_keys(keys, collect(map(from_key, paced(keys, ITEM))), comparator=self.comparator)
