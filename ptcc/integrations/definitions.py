"""A conversation's definitions as JSON data: a list of changes, each what one program defined.

{"values": {name: stored}}                      data, as `effects.codec` stores it
{"names": [...], "source": ..., "state": ...}   what is not data: the program is replayed over its log
{"names": [...]}                                names that could not be kept, and are undefined
"""

import json
from collections.abc import Callable, Collection
from typing import Any, Final

from ptc_runtime import Memory, Step
from ptc_runtime.budget.census import parts_of
from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.effects.arguments import stored_value
from ptc_runtime.effects.codec import from_stored, refuse
from ptc_runtime.errors import Stop
from ptc_runtime.values import MISSING, PLAIN_SCALARS, Opaque, Stream
from ptc_runtime.values.ordered import Sorted
from ptcc.codemode import CodeModeStep

Change = dict[str, Any]

MOST_CHARS: Final = 1_000_000
MOST_CHANGES: Final = 64


def size(data: Any) -> int:
    return len(json.dumps(data))


def names_in(change: Change) -> Collection[str]:
    names: Collection[str] = change.get("values") or change.get("names", ())
    return names


def change_made(before: Memory, step: CodeModeStep) -> Change | None:
    changed = {
        name: v for name, v in step.memory._values.items() if before._values.get(name, MISSING) is not v
    }
    if not changed:
        return None
    if (values := _as_data(changed)) is not None and size(values) <= MOST_CHARS:
        return {"values": values}
    replayed = {"names": list(changed), "source": step.program, "state": step.state}
    return replayed if size(replayed) <= MOST_CHARS else {"names": list(changed)}


def _as_data(values: dict[str, Any]) -> dict[str, Any] | None:
    """The codec would read a lazy sequence to its end, and give a sorted map back as a plain one."""
    pending, seen = list(values.values()), set()
    while pending:
        if isinstance(value := pending.pop(), Opaque | Stream | Sorted):
            return None
        if id(value) not in seen:
            seen.add(id(value))
            pending += [part for part in parts_of(value) or () if type(part) not in PLAIN_SCALARS]
    try:
        return {name: stored_value(value, DEFAULT_LIMITS, refuse) for name, value in values.items()}
    except (Stop, ValueError):
        return None


def compacted(changes: list[Change]) -> list[Change]:
    """Without what is defined again before any replayed program reads it, and then without the oldest."""
    kept: list[Change] = []
    replaced: set[str] = set()
    room = MOST_CHARS
    for change in reversed(changes):
        if "values" in change:
            change = {"values": {name: v for name, v in change["values"].items() if name not in replaced}}
        if replaced.issuperset(names_in(change)):
            continue
        room -= size(change)
        if kept and (room < 0 or len(kept) == MOST_CHANGES):
            break
        kept.append(change)
        replaced = set() if "source" in change else replaced.union(names_in(change))
    return kept[::-1]


def restored(changes: list[Change], replay: Callable[[str, Any, Memory], Step]) -> Memory:
    """A name that cannot be restored is undefined: it never falls back to an older value."""
    values: dict[str, Any] = {}
    for change in changes:
        found = {name: from_stored(stored) for name, stored in change.get("values", {}).items()}
        if "source" in change and (step := replay(change["source"], change["state"], Memory(values))).ok:
            found = {name: v for name, v in step.memory._values.items() if name in change["names"]}
        values = {name: v for name, v in values.items() if name not in names_in(change)} | found
    return Memory(values)
