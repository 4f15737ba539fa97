"""What annotations and JSON Schemas say besides types: descriptions, defaults and bounds."""

import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from itertools import islice
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args, get_origin

from ptc_runtime.signatures.annotations import is_typed_dict, members_of
from ptc_runtime.signatures.json_schema import target_of
from ptc_runtime.signatures.reflection import WHOLE_MAP_NAMES, python_signature, reflect
from ptc_runtime.signatures.signature import Signature

Notes: TypeAlias = dict[str, str]
"""By path, such as `filter.tags`. The items of a list have the path of the list."""
_Found: TypeAlias = Iterator[tuple[str, str]]

_DEEPEST: Final = 10
_MOST_PARTS: Final = 1000
_LONGEST_NOTE: Final = 300
_LONGEST_DEFAULT: Final = 80
_KEYWORDS: Final = ("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_CONSTRAINTS: Final = {"ge": "minimum", "le": "maximum", "gt": "above", "lt": "below", "pattern": "pattern"}
_SECRET: Final = re.compile(
    r"(?:api|access|private).?key|token\b|secret|passw|credential|auth(?!or)", re.IGNORECASE
)


def parameter_notes(fn: Callable[..., Any]) -> Notes:
    function = reflect(fn)
    if not function.parameters:
        return {}
    given = python_signature(fn).parameters
    found: list[tuple[str, str]] = []
    for each in function.parameters:
        path = "" if len(function.parameters) == 1 and each.name in WHOLE_MAP_NAMES else each.name
        found += islice(_in_member(each.annotation, given[each.name].default, path, ()), _MOST_PARTS)
    return _collected(found)


def result_notes(declared: Any) -> Notes:
    """Of a `Signature`, or of the Python type of a result."""
    if isinstance(declared, Signature):
        return schema_notes(declared._schemas[1])
    return _collected(islice(_in_annotation(declared, "", ()), _MOST_PARTS))


def schema_notes(schema: Any) -> Notes:
    return _collected(islice(_in_schema(schema, schema, "", ()), _MOST_PARTS))


def _collected(found: Iterable[tuple[str, str]]) -> Notes:
    """Each part of a type gives an empty note too, so that a bound on notes is a bound on the walk."""
    notes: dict[str, dict[str, None]] = {}
    for path, note in found:
        if path and (note := " ".join(note.split())):
            notes.setdefault(path, {})[
                note if len(note) <= _LONGEST_NOTE else f"{note[:_LONGEST_NOTE]}..."
            ] = None
    return {path: "; ".join(each) for path, each in notes.items()}


def _below(path: str, name: Any) -> str:
    return f"{path}.{name}" if path else str(name)


def _default(value: Any, path: str) -> str:
    """Only short data is shown. A function's default is the host's own, and may be a client or a key."""
    if value is None or (not isinstance(value, int | float) and _SECRET.search(path)):
        return ""
    try:
        text = json.dumps(value, ensure_ascii=False, default=_value_of)
    except (TypeError, ValueError, RecursionError):
        return ""
    return f"default {text}" if len(text) <= _LONGEST_DEFAULT else ""


def _value_of(member: Any) -> Any:
    if not isinstance(member, Enum):
        raise TypeError
    return member.value


def _in_member(annotation: Any, default: Any, path: str, within: tuple[Any, ...]) -> _Found:
    is_field = type(default).__name__ == "FieldInfo"
    yield from _in_metadata(default, path) if is_field else ()
    yield from _in_annotation(annotation, path, within)
    if (default := default.default if is_field else default) is not inspect.Parameter.empty:
        yield path, _default(default, path)


def _in_metadata(note: Any, path: str) -> _Found:
    """Text, pydantic's `Field`, or a constraint from `annotated_types`."""
    if isinstance(text := getattr(note, "description", note), str):
        yield path, text
    for part in getattr(note, "metadata", [note]) if type(note).__name__ == "FieldInfo" else [note]:
        for name, label in _CONSTRAINTS.items():
            if isinstance(bound := getattr(part, name, None), int | float | str):
                yield path, f"{label} {bound}"


def _in_annotation(annotation: Any, path: str, within: tuple[Any, ...]) -> _Found:
    yield path, ""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal or len(within) > _DEEPEST or any(annotation is outer for outer in within):
        return
    within = (*within, annotation)
    if origin is Annotated:
        for note in arguments[1:]:
            yield from _in_metadata(note, path)
        arguments = arguments[:1]
    elif type(annotation).__name__ == "TypeAliasType":
        arguments = (annotation.__value__,)
    for argument in arguments:
        yield from _in_annotation(argument, path, within)
    for name, inner, default in _fields_of(annotation) if isinstance(annotation, type) else ():
        yield from _in_member(inner, default, _below(path, name), within)


def _fields_of(kind: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name, the annotation, and the default or the `Field`."""
    if hasattr(kind, "__pydantic_fields__"):
        shown = ((name, field) for name, field in kind.__pydantic_fields__.items() if not field.exclude)
        yield from ((name, field.annotation, field) for name, field in shown)
    elif is_typed_dict(kind) or dataclasses.is_dataclass(kind):
        fields = getattr(kind, "__dataclass_fields__", {})
        for name, annotation, _ in members_of(kind):
            yield name, annotation, fields[name].default if name in fields and fields[name].repr else None


def _in_schema(schema: Any, root: Any, path: str, within: tuple[Any, ...]) -> _Found:
    yield path, ""
    if not isinstance(schema, Mapping) or len(within) > _DEEPEST or any(schema is outer for outer in within):
        return
    within = (*within, schema)
    if isinstance(description := schema.get("description"), str):
        yield path, description
    for keyword in _KEYWORDS:
        if type(bound := schema.get(keyword)) in (int, float, str):
            yield path, f"{keyword} {bound}"
    yield path, _default(schema.get("default"), path)
    parts = [schema["items"]] if "items" in schema else []
    if isinstance(reference := schema.get("$ref"), str):
        parts.append(target_of(reference, root))
    for keyword in ("allOf", "anyOf", "oneOf"):
        parts += schema[keyword] if isinstance(schema.get(keyword), list) else []
    for part in parts:
        yield from _in_schema(part, root, path, within)
    if isinstance(properties := schema.get("properties"), Mapping):
        for name, part in properties.items():
            yield from _in_schema(part, root, _below(path, name), within)
