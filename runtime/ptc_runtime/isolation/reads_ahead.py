"""The reads that the host makes ahead for a worker, and keeps until the worker's program claims them."""

from collections.abc import Callable
from typing import Any

from ptc_runtime.concurrency.scheduler import Scope
from ptc_runtime.effects.read_ahead import Reader, SpeculativeGateway
from ptc_runtime.run.look_ahead import Made, SpeculativeRun
from ptc_runtime.run.state import RUN, Run


class ReadsAhead:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._reader: Reader | None = None
        self._made: dict[int, Made] = {}
        self._size = 0
        """Of all that has been kept since nothing was."""

    def make(self, request: int, path: str, number: int, scope: Scope, call: Callable[[], Any]) -> Any:
        """The result, and the seconds that the tool took."""
        reader = self._reader = self._reader or Reader(self._run)
        branch = SpeculativeRun.beside(self._run, scope)
        branch.gateway = gateway = SpeculativeGateway(reader, self._run.gateway, scope, lambda: True)
        branch.path, branch.count = path, number - 1
        token = RUN.set(branch)
        try:
            return call(), sum(read.seconds for read in gateway.reads)
        finally:
            RUN.reset(token)
            if not scope.cancelled:
                self._made[request] = Made(gateway.reads, len(branch.calls))

    def before_call(self, branch: Run, claimed: int | None) -> None:
        """A call of the program's own ends a batch. `claimed` is the request under which it was made."""
        if self._reader is not None:
            self._size += self._reader.size
            self._reader = None
        if claimed is not None and (made := self._made.pop(claimed, None)) is not None:
            made.hand_to(branch)
        if not self._made or self._size > 2 * self._run.meter.limits.max_memory:  # some are never claimed
            self._made.clear()
            self._size = 0
