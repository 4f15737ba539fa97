"""Compiled programs, kept in memory for as long as they are among the most recently used."""

from collections import OrderedDict
from dataclasses import replace
from typing import Final

from ptc_runtime.budget.limits import Limits
from ptc_runtime.locks import process_lock
from ptc_runtime.run.unit import Unit
from ptcc.compiler.pipeline import Compilation, CompileRequest, charged

_MOST_PROGRAMS: Final = 512
_MOST_WEIGHT: Final = 2**21
_NAME_WEIGHT: Final = 4


def _weight(key: CompileRequest) -> int:
    """In characters, since code takes room in proportion to its source. The key holds names too."""
    sources = len(key.source) + sum(map(len, {source for _, source in key.functions}))
    return sources + _NAME_WEIGHT * (len(key.remembered) + len(key.tool_interface or ()))


class _Cache:
    def __init__(self) -> None:
        self._units: OrderedDict[tuple[CompileRequest, bool], Unit] = OrderedDict()
        self._weight = 0
        self._lock = process_lock()

    def unit_for(self, request: CompileRequest, limits: Limits) -> tuple[Unit, float]:
        """With the seconds that compiling takes from the run's limits.

        With isolation, a worker compiles it, and only a worker can run what it made.
        """
        is_inline = limits.isolation == "inline"
        with self._lock:
            if (unit := self._units.get((request, is_inline))) is not None:
                self._units.move_to_end((request, is_inline))
                return unit, 0.0
        if is_inline:
            compilation = Compilation(request, limits)
            unit, seconds = compilation.load(), compilation.seconds
        else:
            from ptcc.compiler.remote import compile_in_worker

            unit, seconds = compile_in_worker(request, limits)
        # The key leaves out the tools and the prelude themselves, so that the cache keeps neither alive.
        key = replace(request, tools=None, prelude=None)
        with self._lock:
            if self._units.setdefault((key, is_inline), unit) is unit:
                self._weight += _weight(key)
            while len(self._units) > _MOST_PROGRAMS or self._weight > _MOST_WEIGHT:
                self._weight -= _weight(self._units.popitem(last=False)[0][0])
        return unit, charged(seconds, request.source, limits)


unit_for: Final = _Cache().unit_for
