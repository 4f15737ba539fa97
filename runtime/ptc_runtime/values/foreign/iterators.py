"""Generators, cursors and the like, which give their items once, though a program may read them twice.

The items are kept for as long as the iterator lives, so a later turn or run sees them too.
"""

import sys
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Final

from ptc_runtime.budget.census import Holder, estimate
from ptc_runtime.budget.meter import ITEM, paced, spend
from ptc_runtime.errors import Fault, Stop
from ptc_runtime.values.foreign import CLOSED, by_class, is_subclass
from ptc_runtime.values.foreign.records import distinct_names, named_row

_ITERATOR_MODULES: Final = ("builtins", "itertools", "_csv")
_RESULTS: Final = (
    "csv.DictReader", "sqlalchemy.engine.Result", "sqlalchemy.engine.ScalarResult",
    "sqlalchemy.engine.MappingResult", "pyarrow.RecordBatchReader",
)  # fmt: skip
LIST_IT: Final = "the Python code that supplies it must make a list of it"


def is_one_shot(kind: type) -> bool:
    """Not every iterator is data: a file or a socket's reader stays closed."""
    is_plain = kind.__module__ in _ITERATOR_MODULES and issubclass(kind, Iterator)
    return is_plain or kind is Received or is_subclass(kind, *_RESULTS) or _is_cursor(kind)


@by_class
def _is_cursor(kind: type) -> bool:
    """Of the DB-API, or Django's wrapper around one."""
    return is_subclass(kind, "django.db.backends.utils.CursorWrapper") or all(
        hasattr(kind, name) for name in ("execute", "fetchone", "fetchall")
    )


class _Reading(Holder):
    """What one iterator has given. It does not hold the iterator, which would then never be freed."""

    __slots__ = ("is_received", "is_whole", "items", "problem", "query")

    def __init__(self, source: Any) -> None:
        self.items: list[Any] = []
        self.is_whole = self.is_received = False
        self.problem: str | None = None
        """Why the rest cannot be read."""
        self.query = _query_of(source)

    def is_of(self, source: Any) -> bool:
        """False once a cursor has run another query."""
        if (query := _query_of(source)) is None or self.query is None:
            return query is self.query
        # Most drivers make a description for each query, and some for each time that it is asked for.
        is_kept = source.description is query[0]
        return (query[0] is self.query[0] or not is_kept) and query == self.query

    def finish(self, source: Any) -> None:
        if self.problem is None and not self.is_of(source):
            self.problem = "it has run another query since"
        if self.problem is not None:
            message = f"the host's `{type(source).__name__}` cannot be read: {self.problem}"
            raise Fault("runtime_error", message, hint=LIST_IT, blame=False)
        items = self.items
        try:
            for item in paced(_items_of(source), ITEM):
                items.append(item)
                spend(estimate(item))
        except Stop:
            raise  # a limit was reached, and a later run can go on from here
        except Exception as error:
            # An iterator that raised looks finished, and a broken one must not pass for a short one.
            self.problem = f"it raised {type(error).__name__} when it was read before"
            raise
        finally:
            self.query = _query_of(source)
        self.is_whole = True


def _query_of(source: Any) -> tuple[Any, ...] | None:
    if not _is_cursor(type(source)):
        return None
    return tuple(getattr(source, name, None) for name in ("description", "rowcount", "rownumber"))


def _items_of(source: Any) -> Iterable[Any]:
    if is_subclass(type(source), "pyarrow.RecordBatchReader"):
        return chain.from_iterable(batch.to_pylist() for batch in source)
    if not _is_cursor(type(source)):
        return chain(source)
    names = distinct_names([column[0] for column in source.description])
    return (named_row(names, row) if type(row) is tuple else row for row in iter(source.fetchone, None))


class Received:
    """A cursor that a tool returned, tied to the query that it had run by then."""

    __slots__ = ("reading", "source")

    def __init__(self, source: Any, reading: _Reading) -> None:
        self.source, self.reading = source, reading


_READINGS: Final[dict[int, _Reading]] = {}
_HELD: Final[dict[int, Any]] = {}
"""The iterators that can have no weak reference, such as a `map`, so that nothing takes their ids."""
_ONLY_HELD: Final = max(map(sys.getrefcount, [*{0: object()}.values()])) + 1


def forget_unused() -> None:
    if _HELD:
        for number, source in [*_HELD.items()]:
            if sys.getrefcount(source) <= _ONLY_HELD + 1:
                _READINGS.pop(number, None)
                _HELD.pop(number, None)


def _known(value: Any) -> _Reading | None:
    if type(value) is Received:
        return value.reading
    reading = _READINGS.get(id(value))
    return reading if reading is not None and reading.is_of(value) else None


def _begin(source: Any) -> _Reading:
    if id(source) not in _READINGS:
        try:
            weakref.finalize(source, _READINGS.pop, id(source), None)
        except TypeError:
            _HELD[id(source)] = source
    reading = _READINGS[id(source)] = _Reading(source)
    return reading


def source_of(value: Any) -> Any:
    return value.source if type(value) is Received else value


def has_rows(value: Any) -> bool:
    """A cursor that has run no query is a handle, which a program passes from tool to tool."""
    return not _is_cursor(type(value)) or getattr(value, "description", None) is not None


def read(value: Any) -> Any:
    if not has_rows(value):
        return CLOSED
    reading = _known(value) or _begin(value)
    if not reading.is_whole:
        reading.finish(source_of(value))
    return reading.items


def read_so_far(value: Any) -> list[Any] | None:
    """All its items, if they have been read."""
    reading = _known(value)
    return reading.items if reading is not None and reading.is_whole else None


def received(result: Any) -> Any:
    """A tool's result. The tool may use the same cursor for its next call."""
    if not _is_cursor(type(result)) or not has_rows(result):
        return result
    if (reading := _known(result)) is None or not reading.is_whole:
        if (earlier := _READINGS.get(id(result))) is not None and not earlier.is_whole:
            earlier.problem = earlier.problem or "it has run another query since"
        reading = _begin(result)
    reading.is_received = True
    return Received(result, reading)


def is_touched(value: Any) -> bool:
    """Whether some of its items are now only here."""
    if (reading := _known(value)) is None or (reading.is_received and type(value) is not Received):
        return False  # the cursor itself is then a handle, on which tools run their queries
    return reading.is_whole or bool(reading.items)


def handed_over(value: Any) -> Any:
    """The untouched iterator itself."""
    if type(value) is Received and not value.reading.is_of(value.source):
        read(value)  # fails, since its rows are gone
    return source_of(value)


def lend(value: Any) -> None:
    """It goes to a tool, so what is left in it afterwards says nothing of what it held."""
    if is_one_shot(type(value)) and has_rows(value) and not is_touched(value):
        (_known(value) or _begin(value)).problem = "it was passed to a tool, which may have used it up"
