"""How the log stores what a call is given and gives, and tells one call from another."""

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import metered
from ptc_runtime.effects.codec import by_name, is_small, small_to_stored, to_stored
from ptc_runtime.effects.log import digest
from ptc_runtime.signatures.types import canonical
from ptc_runtime.values.adopt import ADOPTED


def task_path(identifier: str) -> str:
    return f"task:{digest(identifier)[:16]}:"


def cache_path(name: str, args: dict[str, Any], limits: Limits) -> str:
    return f"cache:{digest(name, args_digest(args, limits))[:16]}:"


def args_digest(args: dict[str, Any], limits: Limits) -> str:
    named = {canonical(name) if type(name) is str else name: item for name, item in args.items()}
    return digest(_in_key_order(stored_args(named, limits)))


def same_write(name: str, shown: dict[str, Any], defaults: dict[str, Any], limits: Limits) -> str:
    """Equal for calls that differ only in spelling: `5` for `5.0`, or a default that is written out."""
    given, usual = (_whole(stored_args(each, limits)) for each in (shown, _scalars_of(defaults)))
    return digest(canonical(name), _in_key_order({canonical(k): v for k, v in (usual | given).items()}))


def _scalars_of(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if is_small(value)}


def _whole(stored: Any) -> Any:
    if type(stored) is list:
        return list(map(_whole, stored))
    if type(stored) is dict:
        return {key: _whole(item) for key, item in stored.items()}
    return int(stored) if type(stored) is float and stored.is_integer() else stored


def detached(result: Any) -> Any:
    """Its tool may go on to change a result, and the program must see what a replay will."""
    try:
        return _copied(result)
    except RecursionError:
        return result


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_copied, value))
    return value.copy() if type(value) is set else value


def _in_key_order(stored: Any) -> Any:
    """Equal maps can hold their entries in any order. `digest` sorts only those that JSON has."""
    if type(stored) is list:
        return list(map(_in_key_order, stored))
    if type(stored) is not dict:
        return stored
    inner = {key: _in_key_order(item) for key, item in stored.items()}
    return {"$map": sorted(inner["$map"], key=digest)} if "$map" in inner else inner


def stored_args(args: dict[str, Any], limits: Limits, closed: Callable[[Any], Any] = by_name) -> Any:
    """A generator or a query among them is the tool's to read, and is stored by name."""
    token = ADOPTED.set(None)
    try:
        return stored_value(args, limits, closed)
    finally:
        ADOPTED.reset(token)


def stored_value(value: Any, limits: Limits, closed: Callable[[Any], Any] = by_name) -> Any:
    """Under a meter of its own: the run may have been stopped while it waited for this value."""
    if is_small(value):
        return small_to_stored(value)
    untimed = limits if limits.wall_timeout is None else replace(limits, wall_timeout=None)
    return metered(untimed, lambda: to_stored(value, closed), copy_context())
