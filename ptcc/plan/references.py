"""`{{results.id.field}}` in a task's input.

This is not Mustache: any other braces are the task's own text, and a field that is missing is a fault.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Final, NamedTuple

from ptc_runtime.signatures.types import ANY, MAP, ListOf, Optional, Record, Type, spellings, widened
from ptcc.agent.templates import as_json

_REFERENCE: Final = re.compile(r"\{\{\s*+results\.([^{}\n]++)\}\}")


class Reference(NamedTuple):
    written: str
    task_id: str
    path: list[str]


class Unresolved(LookupError):
    pass


def references_in(text: str, ids: Collection[str]) -> Iterator[Reference]:
    return (_reference(found, ids) for found in _REFERENCE.finditer(text))


def expanded(text: str, results: Mapping[str, Any], type_of: Callable[[str], Type]) -> str:
    """In one pass, so that a result is never read as a template. Raises `Unresolved`."""

    def filled(found: re.Match[str]) -> str:
        written, task_id, path = _reference(found, results)
        if task_id not in results:
            raise Unresolved(f"{written} names no task and no initial result")
        value = results[task_id]
        for depth, step in enumerate(path, 1):
            try:
                value = _part(value, step)
            except LookupError:
                if isinstance(type_at(type_of(task_id), path[:depth]), Optional):
                    return as_json(None)
                raise Unresolved(f"{written} finds no `{step}` in the result of `{task_id}`") from None
        return value if isinstance(value, str) else as_json(value)

    return _REFERENCE.sub(filled, text)


def type_at(declared: Type, path: list[str]) -> Type | None:
    """None if `declared` has no such part."""
    if not path:
        return declared
    match declared:
        case Optional(inner):
            found = type_at(inner, path)
            return found and Optional(found)
        case Record(fields) if (name := _spelt(path[0], dict(fields))) is not None:
            return type_at(dict(fields)[name], path[1:])
        case ListOf(item) if path[0].isdecimal():
            return type_at(item, path[1:])
    return ANY if widened(declared) in (ANY, MAP) else None


def _reference(found: re.Match[str], ids: Collection[str]) -> Reference:
    """An id may have dots in it, so the longest that fits is meant."""
    steps = found[1].strip().split(".")
    for length in range(len(steps), 0, -1):
        if (task_id := _spelt(".".join(steps[:length]), ids)) is not None:
            return Reference(found[0], task_id, steps[length:])
    return Reference(found[0], steps[0], steps[1:])


def _part(value: Any, step: str) -> Any:
    if isinstance(value, dict) and (key := _spelt(step, value)) is not None:
        return value[key]
    if isinstance(value, list | dict) and step.isdecimal() and len(step) < 20:
        return value[int(step)]
    raise LookupError(step)


def _spelt(name: str, known: Collection[Any]) -> str | None:
    return next((spelling for spelling in spellings(name) if spelling in known), None)
