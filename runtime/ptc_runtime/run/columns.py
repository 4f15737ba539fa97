"""All the values that lie along a path in a run's data, read within a budget and with nothing used up."""

from collections.abc import Iterable, Iterator
from typing import Any, Final

from ptc_runtime.budget.meter import spend
from ptc_runtime.values import MISSING, Keyword, Opaque, Set
from ptc_runtime.values.access import get
from ptc_runtime.values.adopt import UNREAD, peek

DataPath = tuple[str, ...]
"""Steps into data: `:name` for a keyword, `.name` for a string, a position in digits, or one below."""
ITEMS: Final = "*"
"""What walking a collection gives."""
VALUES: Final = "?"
"""What a key that is not a constant can find."""
KEYS: Final = "#"
INPUTS, TOOLS, MEMORY, HISTORY = ".data", ".tool", ".memory", ".history"
"""The first step of a path. The second is a name, and a tool's name leads to a list of its results."""
_ITEMS_PER_CHECK: Final = 1024


class Unreadable(Exception):
    """Some values of a column cannot be looked at, so nothing is known of them all."""


def step_for(key: str) -> str:
    return f":{key}" if type(key) is Keyword else f".{key}"


def is_field(step: str) -> bool:
    return step[0] in ":."


def key_for(step: str) -> str:
    return Keyword(step[1:]) if step[0] == ":" else step[1:]


def native(value: Any) -> Any:
    """`adopt`, unless that would read a generator or a cursor that the run has not read."""
    if (seen := peek(value)) is UNREAD:
        raise Unreadable
    return seen


def fields(values: Iterable[Any], step: str) -> Iterator[Any]:
    """What each value has under a key, or else `MISSING`."""
    key = key_for(step)
    underscored = key.replace("-", "_") if type(key) is Keyword else key
    for value in values:
        if type(value) is dict and key in value:
            yield value[key]
        elif type(value) is dict and type(next(iter(value), "")) is str:  # not keyed by enums, say
            yield value.get(underscored, MISSING)
        elif isinstance(whole := native(value), Opaque | Set):
            raise Unreadable
        else:
            yield get(whole if type(whole) is dict else value, key, MISSING)


class Columns:
    def __init__(self, roots: dict[str, Any], most_items: int) -> None:
        self._roots = roots
        self.items_left = most_items

    def along(self, paths: Iterable[DataPath]) -> Iterator[Any]:
        """One value at a time, so that what the first row settles costs no more than that row."""
        for path in paths:
            values: Iterator[Any] = iter((self._roots,))
            for step in path:
                if not is_field(step):
                    values = self._parts(values, step)
                else:
                    values = (found for found in fields(values, step) if found is not MISSING)
            yield from values

    def _parts(self, values: Iterator[Any], step: str) -> Iterator[Any]:
        for value in map(native, values):
            if isinstance(value, Opaque | Set):
                raise Unreadable
            for part in _parts_of(value, step):
                self.items_left -= 1
                if self.items_left < 0:
                    raise Unreadable
                if not self.items_left % _ITEMS_PER_CHECK:
                    spend()
                yield part


def _parts_of(whole: Any, step: str) -> Iterable[Any]:
    if type(whole) is dict:
        return whole if step == KEYS else map(list, whole.items()) if step == ITEMS else whole.values()
    if type(whole) is list:
        return whole[int(step) : int(step) + 1] if step.isdigit() else whole
    return ()
