"""Compiled programs, kept in memory for as long as they are among the most recently used."""

from collections import OrderedDict
from dataclasses import replace
from threading import Lock
from typing import Final

from ptc_runtime.unit import Unit
from ptcc.pipeline import LONGEST_COMPILE, Compilation, Request

_MOST_PROGRAMS: Final = 512
_MOST_SOURCE: Final = 2**21
"""Characters in all, since code takes room in proportion to its source."""


class _Cache:
    def __init__(self) -> None:
        self._units: OrderedDict[Request, Unit] = OrderedDict()
        self._source_size = 0
        self._lock = Lock()

    def unit_for(self, request: Request, timeout: float = LONGEST_COMPILE) -> Unit:
        with self._lock:
            if (unit := self._units.get(request)) is not None:
                self._units.move_to_end(request)
                return unit
        unit = Compilation(request, timeout).load()
        # The key leaves out the tools and the prelude themselves, so that the cache keeps neither alive.
        key = replace(request, tools=None, prelude=None)
        with self._lock:
            if self._units.setdefault(key, unit) is unit:
                self._source_size += len(key.source)
            while len(self._units) > _MOST_PROGRAMS or self._source_size > _MOST_SOURCE:
                self._source_size -= len(self._units.popitem(last=False)[0].source)
        return unit


unit_for: Final = _Cache().unit_for
