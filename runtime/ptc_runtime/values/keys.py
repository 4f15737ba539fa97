"""The key under which a dict or a `Set` holds any value."""

from collections.abc import Container, Iterable
from typing import Any

from ptc_runtime.budget.meter import paced, paced_if_many
from ptc_runtime.values import Keyword
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.key_encoding import FALSE, OWN_KEYS, TRUE, encode, from_key

__all__ = ["OWN_KEYS", "from_key", "key_in", "to_key", "to_keys"]


def to_key(value: Any) -> Any:
    kind = type(value)
    if kind in OWN_KEYS:
        return value
    if kind is bool:
        return TRUE if value else FALSE
    if kind is list and len(value) < 8:
        for item in value:  # on so few, a loop is quicker than `map`
            if type(item) not in OWN_KEYS:
                break
        else:
            return tuple(value)
    return encode(value, adopt)


def key_in(container: Container[Any], value: Any) -> Any:
    """The key under which `container` has `value`, or would put it: `:user-id` finds a `user_id`."""
    if type(value) is Keyword:
        if "-" in value and value not in container and (underscored := value.replace("-", "_")) in container:
            return underscored
        return value
    return value if type(value) in OWN_KEYS else to_key(value)


def to_keys(values: list[Any], weight: int) -> Iterable[Any]:
    """The key of each of `values`, metered. `weight` is as for `paced`."""
    if OWN_KEYS.issuperset(map(type, paced_if_many(values, 0))):
        return paced(values, weight)
    return map(to_key, paced(values, weight))
