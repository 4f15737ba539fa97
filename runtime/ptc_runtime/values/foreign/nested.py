"""Replaces some of the values deep inside plain dicts and lists, and leaves the caller's own as they are."""

from collections.abc import Callable
from itertools import compress
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, spend

_is_container: Final = frozenset({dict, list}).__contains__


def replaced(value: Any, is_wanted: Callable[[type], bool], replace: Callable[[Any], Any]) -> Any:
    """`value` itself if no part is of a wanted type. Or else a copy, which shares and loops as it does."""
    containers: dict[int, Any] = {}
    wanted: set[type] = set()
    level = [value]
    while level:  # a level at a time, so that the work for each value is done in C
        spend()
        kinds = list(map(type, level))
        wanted.update(filter(is_wanted, set(kinds)))
        nested = compress(level, map(_is_container, kinds))
        new = {id(part): part for part in nested if id(part) not in containers}
        containers |= new
        level = []
        for part in new.values():
            level += part.values() if type(part) is dict else part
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
