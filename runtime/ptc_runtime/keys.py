"""How any value becomes a key of a dict or a member of a `Set`, and back.

Python takes `True` for `1` and cannot hash a list, so booleans become markers, vectors become
tuples, and sets and maps become frozensets. Every other value is its own key.
"""

from collections.abc import Container, Iterable
from typing import Any, Final

from ptc_runtime.adopt import adopt
from ptc_runtime.errors import Fault
from ptc_runtime.meter import ITEM, collect, paced
from ptc_runtime.stack import too_deep
from ptc_runtime.values import Keyword, Set, Stream

OWN_KEYS: Final = frozenset({str, int, Keyword, float, type(None)})
"""Common types that need no encoding."""

_DEEPEST_KEY: Final = 100  # Python hashes and compares tuples by recursion in C


class Marker:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


TRUE: Final = Marker(True)
FALSE: Final = Marker(False)
_MAP: Final = Marker("the frozenset that holds this is a map's entries")


def to_key(value: Any, depth: int = 0) -> Any:
    if type(value) in OWN_KEYS:
        return value
    value = adopt(value)
    kind = type(value)
    if kind is bool:
        return TRUE if value else FALSE
    if depth > _DEEPEST_KEY:
        raise too_deep()
    if kind is list:
        if len(value) < 8 and OWN_KEYS.issuperset(map(type, value)):
            return tuple(value)
        return tuple(collect(to_key(item, depth + 1) for item in paced(value, ITEM)))
    if kind is dict:
        entries = paced(value.items(), 3 * ITEM)
        return frozenset([_MAP, *collect((key, to_key(item, depth + 1)) for key, item in entries)])
    if kind is Set:
        # Encoded again, so that nesting sets in sets meets the limit on depth.
        return frozenset(collect(to_key(from_key(member), depth + 1) for member in paced(value, ITEM)))
    if kind is Stream:
        raise Fault("type_error", "an endless sequence cannot be a key", hint="`take` a part of it")
    return value


def from_key(key: Any) -> Any:
    kind = type(key)
    if kind is Marker:
        return key.value
    if kind is tuple:
        return [item if type(item) in OWN_KEYS else from_key(item) for item in paced(list(key), ITEM)]
    if kind is frozenset:
        if _MAP in key:
            return {entry[0]: from_key(entry[1]) for entry in paced(key, ITEM) if entry is not _MAP}
        return Set(paced(key, ITEM))
    return key


def key_in(container: Container[Any], value: Any) -> Any:
    """The key under which `container` has `value`, or would put it: `:user-id` finds a `user_id`."""
    if type(value) is Keyword:
        if "-" in value and value not in container and (underscored := value.replace("-", "_")) in container:
            return underscored
        return value
    return value if type(value) in OWN_KEYS else to_key(value)


def to_keys(values: list[Any], weight: int) -> Iterable[Any]:
    """The key of each of `values`, metered. `weight` is as for `paced`."""
    if OWN_KEYS.issuperset(map(type, paced(values))):
        return paced(values, weight)
    return map(to_key, paced(values, weight))
