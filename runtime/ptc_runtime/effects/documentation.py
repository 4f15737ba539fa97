"""A tool as a model reads it, in a prompt or from `doc`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from ptc_runtime.signatures.notes import Notes, parameter_notes, result_notes, schema_notes
from ptc_runtime.signatures.reflection import reflect
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, ListOf, Optional, Record, Type, canonical, written

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Tool

_LONGEST_SUMMARY: Final = 1200
_LONGEST_RESULT: Final = 1500
_MOST_RESULT_NOTES: Final = 20


def notes_on_parameters(tool: "Tool") -> Notes:
    if tool.signature is None:
        return {}
    notes = {} if tool._function is None else parameter_notes(tool._function)
    names = {canonical(name): name for name, _ in tool.signature.params}
    paths = ((path.partition("."), note) for path, note in notes.items())
    notes = {names[first] + dot + rest: note for (first, dot, rest), note in paths if first in names}
    return (
        notes | schema_notes(tool._declared._schemas[0]) if isinstance(tool._declared, Signature) else notes
    )


def effect_label(tool: "Tool") -> str:
    return " [writes]" if tool.effect == "write" else ""


def note_lines(tool: "Tool") -> Iterator[str]:
    """On the parameters, and then on the fields of the result."""
    yield from (f"{path}: {note}" for path, note in notes_on_parameters(tool).items())
    yield from _result_lines(tool)


def _result_lines(tool: "Tool") -> list[str]:
    declared = reflect(tool._function).result if tool._declared is None and tool._function else tool._declared
    notes = list(result_notes(declared).items())[:_MOST_RESULT_NOTES]
    return [f"{path} (in the result): {note}" for path, note in notes]


def documentation(tool: "Tool") -> str:
    """What a call needs comes first, since a reader may be shown only the start."""
    signature, description = tool.signature, (tool.description or "").strip()
    cut = (
        len(description)
        if len(description) <= _LONGEST_SUMMARY
        else description.rfind(" ", 0, _LONGEST_SUMMARY)
    )
    lines = [f"{description[:cut]}{effect_label(tool)}".strip()]
    if signature is not None:
        if signature.declares_inputs:
            lines.append(signature._params_text())
        lines += [f"  {path}: {note}" for path, note in notes_on_parameters(tool).items()]
        if signature.result != ANY:
            lines += [f"-> {abridged(signature.result)}", *(f"  {line}" for line in _result_lines(tool))]
    rest = description[cut:].strip()
    return "\n".join(filter(None, [*lines, rest and f"The description goes on: {rest}"]))


def abridged(declared: Type, most: int = _LONGEST_RESULT) -> str:
    """A wide type loses its inner fields first, so that the outer ones can all be named."""
    for depth in (None, 3, 2, 1):
        if len(text := str(declared) if depth is None else _to_depth(declared, depth)) <= most:
            return text
    return f"{text[:most]}... (`keys` of a result gives the rest)"


def _to_depth(declared: Type, depth: int) -> str:
    match declared:
        case Optional(inner):
            return f"{_to_depth(inner, depth)}?"
        case ListOf(item):
            return f"[{_to_depth(item, depth)}]"
        case Record(fields) if depth:
            # The `value` of an upstream's outcome is its real result.
            shown = (f"{written(name)} {_to_depth(of, depth - (name != 'value'))}" for name, of in fields)
            return f"{{{', '.join(shown)}}}"
    return ":map" if isinstance(declared, Record) else str(declared)
