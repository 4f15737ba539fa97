"""What a tool's JSON Schemas mean for its signature, its documentation and its arguments."""

import json
from dataclasses import replace
from datetime import date
from math import isfinite
from typing import Any, Final

from ptc_runtime.budget.meter import paced
from ptc_runtime.errors import Fault
from ptc_runtime.signatures.types import (
    ANY,
    BOOL,
    DATETIME,
    MAP,
    STRING,
    ListOf,
    Optional,
    Record,
    Signature,
    Type,
    canonical,
)
from ptc_runtime.values.printing import describe, time_text
from ptcc.upstream.link import Listing

_LONGEST_DESCRIPTION: Final = 4000
_LONGEST_NOTE: Final = 300
_DEEPEST: Final = 100
_NOTED: Final = ("enum", "default", "format", "minimum", "maximum")


def outcome_type(value: Type) -> Record:
    """`value` is not optional, or each use of it would earn a warning, even after a test of `ok`."""
    return Record(
        (
            ("ok", BOOL),
            ("value", value),
            ("value_kind", ANY),
            ("content", Optional(ListOf(MAP))),
            ("reason", ANY),
            ("message", ANY),
        )
    )


def signature_of(listing: Listing) -> Signature:
    read = Signature.from_json_schema(listing.output_schema, input=listing.input_schema)
    params = tuple((name, _as_json(of)) for name, of in read.params)
    return Signature(params, outcome_type(_as_json(read.result)), read.open)


def _as_json(declared: Type) -> Type:
    """An instant is text on the wire, and must go as it was written."""
    match declared:
        case Optional(inner):
            return Optional(_as_json(inner))
        case ListOf(item):
            return ListOf(_as_json(item))
        case Record(fields):
            return replace(declared, fields=tuple((name, _as_json(of)) for name, of in fields))
    return STRING if declared == DATETIME else declared


def documentation(server: str, listing: Listing) -> str:
    lines = [listing.description.strip()[:_LONGEST_DESCRIPTION]]
    for name, schema in _properties(listing).items():
        facts = [f"{key} {json.dumps(schema[key])}" for key in _NOTED if schema.get(key) is not None]
        if notes := list(filter(None, [" ".join(str(schema.get("description", "")).split()), *facts])):
            lines.append(f"  {name}: {'; '.join(notes)[:_LONGEST_NOTE]}")
    usage = f"(tool/call {{:server {json.dumps(server)} :tool {json.dumps(listing.name)} :args {{...}}}})"
    lines.append(f"{'It only reads' if listing.read_only else 'It may write'}. Call it as {usage}")
    return "\n".join(filter(None, lines))


def _properties(listing: Listing) -> dict[str, dict[str, Any]]:
    properties = listing.input_schema.get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: schema for name, schema in properties.items() if isinstance(schema, dict)}


def never_null(listing: Listing) -> frozenset[str]:
    """The parameters for which nil must mean that they are left out."""
    all_required = listing.input_schema | {"required": list(_properties(listing))}
    params = Signature.from_json_schema(None, input=all_required).params
    return frozenset(name for name, of in params if of != ANY and not isinstance(of, Optional))


def as_json(value: Any, given: Any, depth: int = 0) -> Any:
    """`value` is what validation made of `given`. That turns an integer into a float, which JSON need not."""
    if depth > _DEEPEST:
        raise _unwritable("data nested so deeply")
    if isinstance(value, dict):
        before = {canonical(str(key)): item for key, item in given.items()} if isinstance(given, dict) else {}
        written = {
            _name(key): as_json(item, before.get(canonical(str(key))), depth + 1)
            for key, item in paced(value.items())
        }
        if len(written) < len(value):
            raise _unwritable("a map with a number and its text as two keys")
        return written
    if isinstance(value, list):
        earlier = given if isinstance(given, list) else value
        return [as_json(item, was, depth + 1) for item, was in paced(zip(value, earlier))]
    return _scalar(given if type(value) is float and type(given) is int and float(given) == value else value)


def _scalar(value: Any) -> Any:
    if isinstance(value, date):
        return time_text(value)
    if type(value) is str:
        fits = value.isascii() or value.encode(errors="replace").decode() == value
    elif type(value) is float:
        fits = isfinite(value)
    else:
        fits = value is None or (isinstance(value, int) and value.bit_length() <= 1024)
    if not fits:
        raise _unwritable(describe(value))
    return value


def _name(key: Any) -> str:
    written = _scalar(key)
    return written if isinstance(written, str) else json.dumps(written)


def _unwritable(what: str) -> Fault:
    return Fault("validation_error", f"`:args` cannot be sent, since JSON cannot hold {what}", blame=False)
