"""`task`: work that is done once for each id, whichever branch or run asks for it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ptc_runtime.budget.meter import current_meter
from ptc_runtime.budget.written_size import require_writable, too_large_to_write
from ptc_runtime.concurrency.scheduler import Scope, scheduler_of
from ptc_runtime.effects.arguments import task_path
from ptc_runtime.effects.codec import from_stored, to_stored
from ptc_runtime.effects.hooks import Caller
from ptc_runtime.locks import cached_property
from ptc_runtime.values.export import export


class TaskId(str):
    """The id of a task whose result is more than its plain data says. It brings the rest into any copy."""

    exact: Any
    """The result, as `codec` stores it."""


class Journal(dict[str, Any]):
    """The results of finished tasks, as plain data."""

    _written = 0
    """The size, when written out, of what this run has recorded."""

    @cached_property
    def _exact(self) -> dict[str, Any]:
        return {key: key.exact for key in self if type(key) is TaskId}

    @cached_property
    def changed(self) -> dict[str, None]:
        """The ids that have been recorded or forgotten, until whoever saves them clears this."""
        return {}

    def result(self, identifier: str) -> Any:
        if (
            identifier in self._exact
            and export(value := from_stored(self._exact[identifier])) == self[identifier]
        ):
            return value
        return self[identifier]  # the caller may have changed it

    def record(self, identifier: str, result: Any) -> None:
        """Exports it now: a run that has failed has no budget left for that."""
        plain, stored = export(result), None
        self.make_room(identifier, plain)
        with suppress(ValueError):  # it holds a function or an object of the host's
            stored = to_stored(result)
        self.put(identifier, plain, None if stored == plain else stored)

    def make_room(self, identifier: str, plain: Any) -> None:
        """For a result or a summary, both of which the host saves."""
        what = "the results of the tasks and steps"
        self._written += len(identifier) + require_writable(plain, what)
        if self._written > current_meter().limits.max_memory:
            raise too_large_to_write(what)

    def put(self, identifier: str, plain: Any, stored: Any) -> None:
        self.pop(identifier, None)
        self._exact.pop(identifier, None)
        if stored is not None:
            identifier = TaskId(identifier)
            identifier.exact = self._exact[identifier] = stored
        self[identifier], self.changed[identifier] = plain, None

    def forget(self, identifier: str) -> None:
        self.pop(identifier, None)
        self.changed[identifier] = None


def run_task(caller: Caller, journal: Journal, identifier: str, body: Callable[[], Any]) -> Any:
    """A task that has begun is not cancelled by a sibling's failure, or its writes would go unrecorded."""
    if identifier in journal:
        return journal.result(identifier)
    path, scope = task_path(identifier), caller.scope
    with caller.alone_in(path):
        if identifier in journal:
            return journal.result(identifier)
        if scope is not None:
            scheduler_of(caller.meter).check(scope)
            caller.scope = Scope(None)
        try:
            journal.record(identifier, result := body())
        finally:
            caller.scope = scope
    return result
