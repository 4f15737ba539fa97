"""Maps and sets made by `sorted-map` and its kin.

Every map is walked in key order already. These differ in that they can have a comparator, and keep
their order when they leave the program.
"""

from collections.abc import Callable
from typing import Any

from ptc_runtime.adopt import adopt
from ptc_runtime.keys import from_key
from ptc_runtime.meter import ENTRY, ITEM, collect, paced
from ptc_runtime.order import sort_by_keys, sorted_keys
from ptc_runtime.values import Deferred


class Sorted(Deferred):
    __slots__ = ("_realized", "comparator", "contents")

    def __init__(self, contents: Any, comparator: Callable[[Any, Any], int] | None = None) -> None:
        self.contents = contents
        self.comparator = comparator
        self._realized: Any = None

    def holding(self, contents: Any) -> "Sorted":
        return Sorted(contents, self.comparator)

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
