"""Replaces some of the values deep inside plain dicts and lists, and leaves the caller's own as they are."""

import gc
from collections.abc import Callable
from itertools import compress
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, spend

_CONTAINERS: Final = frozenset({dict, list})


def replaced(value: Any, is_wanted: Callable[[type], bool], replace: Callable[[Any], Any]) -> Any:
    """`value` itself if no part is of a wanted type. Or else a copy, which shares and loops as it does."""
    containers: dict[int, Any] = {}
    wanted: set[type] = set()
    level = [value]
    while True:  # a level at a time, so that the work for each value is done in C
        spend()
        kinds = set(map(type, level))
        wanted.update(filter(is_wanted, kinds))
        if kinds.isdisjoint(_CONTAINERS):
            break
        if dict not in kinds:  # the collector tracks every list, and tells so sooner than a test of type
            level = list(filter(gc.is_tracked, level))
        if not kinds <= _CONTAINERS:
            level = list(compress(level, map(_CONTAINERS.__contains__, map(type, level))))
        new = dict(zip(map(id, level), level))
        for number in new.keys() & containers.keys():
            del new[number]
        containers |= new
        level = gc.get_referents(*new.values())  # their items, and keys that are not text
    if not wanted:
        return value
    spend(len(containers) * 2 * ENTRY)
    copies = {number: container.copy() for number, container in containers.items()}
    for copy in (whole := [value], *copies.values()):
        for place, part in copy.items() if type(copy) is dict else enumerate(copy):
            if (kind := type(part)) in wanted:
                copy[place] = replace(part)
            elif kind is dict or kind is list:
                copy[place] = copies[id(part)]
    return whole[0]
