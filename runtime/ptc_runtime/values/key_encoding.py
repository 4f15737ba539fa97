"""How a value is written as a key of a dict or a member of a `Set`, and read back.

Python takes `True` for `1` and cannot hash a list, so booleans become markers, vectors become
tuples, and sets and maps become frozensets. A named tuple keeps its names, which do not
count in equality. Every other value is its own key.
"""

from collections.abc import Callable
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SLOT, collect, current_meter, paced, paced_if_many, spend
from ptc_runtime.budget.stack import recursive, too_deep
from ptc_runtime.errors import Fault
from ptc_runtime.values import NATIVE, Keyword, Set, Stream
from ptc_runtime.values.foreign.records import NamedRow, is_named_tuple, named_row

OWN_KEYS: Final = frozenset({str, int, Keyword, float, type(None)})
"""Common types that need no encoding."""

_DEEPEST_KEY: Final = 100  # Python hashes and compares tuples by recursion in C


class Marker:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


TRUE: Final = Marker(True)
FALSE: Final = Marker(False)
MAP: Final = Marker("the frozenset that holds this is a map's entries")
_ENCODINGS: Final = (tuple, frozenset, Marker, NamedRow)


def is_encoded(key: Any) -> bool:
    kind = type(key)
    return kind is not bool and (kind in NATIVE or kind in _ENCODINGS)


def encode(value: Any, adopt: Callable[[Any], Any]) -> Any:
    """`adopt` makes each part native. It is passed in because it encodes the keys of the caller's maps."""
    if type(value) in OWN_KEYS:
        return value
    encoder = _Encoder(adopt)
    key = encoder.encode(value, 0)
    spend(encoder.unshared_size)
    return key


class _Encoder:
    """Python hashes or compares a key in one step, so a key must fit the budget with nothing in it shared."""

    __slots__ = ("adopt", "unshared_size")

    def __init__(self, adopt: Callable[[Any], Any]) -> None:
        self.adopt, self.unshared_size = adopt, 0

    @recursive
    def encode(self, value: Any, depth: int) -> Any:
        if type(value) is Marker:
            return value
        names = value._fields if type(value) not in NATIVE and is_named_tuple(type(value)) else None
        value = self.adopt(value)
        kind = type(value)
        if kind is bool:
            return TRUE if value else FALSE
        if kind is list:
            parts = self._parts(value, depth)
            return tuple(parts) if names is None else named_row(names, parts)
        if kind is dict:
            values = self._parts(list(value.values()), depth)
            return frozenset([MAP, *zip(self._keys(value, depth), values)])
        if kind is Set:
            return frozenset(self._keys(value, depth))
        if kind is Stream:
            raise Fault("type_error", "an endless sequence cannot be a key", hint="`take` a part of it")
        return value

    def _keys(self, container: dict[Any, Any] | Set, depth: int) -> list[Any]:
        """Encoded again, so that keys within keys count toward the depth and the size."""
        return self._parts(collect(map(from_key, paced_if_many(container, ITEM))), depth)

    def _parts(self, values: list[Any], depth: int) -> list[Any]:
        if depth > _DEEPEST_KEY:
            raise too_deep()
        parts: list[Any] = []
        for value in paced_if_many(values, ITEM):
            kind = type(value)
            if kind not in OWN_KEYS:
                kind = type(value := self.encode(value, depth + 1))
            if kind is str or kind is Keyword:
                self.unshared_size += len(value)
            elif kind is int:
                self.unshared_size += value.bit_length() >> 3
            parts.append(value)
        self.unshared_size += len(parts) * SLOT
        if self.unshared_size > (meter := current_meter()).limits.max_memory:
            meter.check(self.unshared_size)
        return parts


def from_key(key: Any) -> Any:
    kind = type(key)
    if kind is Marker:
        return key.value
    if kind is tuple:
        if len(key) < 8:
            for item in key:
                if type(item) not in OWN_KEYS:
                    break
            else:
                return [*key]
        return [item if type(item) in OWN_KEYS else from_key(item) for item in paced(list(key), ITEM)]
    if kind is NamedRow:
        return named_row(key._fields, from_key(tuple(key)))
    if kind is frozenset:
        if MAP in key:
            return {entry[0]: from_key(entry[1]) for entry in paced(key, ITEM) if entry is not MAP}
        return Set(paced(key, ITEM))
    return key
