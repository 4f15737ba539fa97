"""What a tool's JSON Schemas mean for its signature, its documentation and its arguments."""

import json
from dataclasses import replace
from typing import Any, Final

from ptc_runtime.budget.meter import paced
from ptc_runtime.errors import Fault
from ptc_runtime.signatures.json_tools import json_signature
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import (
    ANY,
    BOOL,
    MAP,
    ListOf,
    Optional,
    Record,
    Type,
    canonical,
)
from ptc_runtime.text.json_writer import PORTABLE, Unwritable, json_text
from ptcc.upstream.connection import Listing

_LONGEST_DESCRIPTION: Final = 4000
_ARGUMENTS: Final = PORTABLE._replace(exported=True, deepest=100)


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
            ("in_doubt", ANY),
        )
    )


def signature_of(listing: Listing, outcomes: dict[int, Record]) -> Signature:
    """`outcomes` has those made so far, by the id of the output schema: a large one is slow to read."""
    taken, given = listing.input_schema, listing.output_schema
    if id(given) not in outcomes:
        outcomes[id(given)] = outcome_type(json_signature({}, given).result)
    return replace(json_signature(taken, None), result=outcomes[id(given)], _schemas=(taken, given))


def documentation(server: str, listing: Listing, only_reads: bool) -> str:
    lines = [listing.description.strip()[:_LONGEST_DESCRIPTION]]
    usage = f"(tool/call {{:server {json.dumps(server)} :tool {json.dumps(listing.name)} :args {{...}}}})"
    lines.append(f"{'It only reads' if only_reads else 'It may write'}. Call it as {usage}")
    return "\n".join(filter(None, lines))


def as_json(value: Any, given: Any) -> Any:
    """`value` is what validation made of `given`."""
    try:
        return _with_integers(json.loads(json_text(value, _ARGUMENTS)), given)
    except Unwritable as what:
        message = f"`:args` cannot be sent, since JSON cannot hold {what}"
        raise Fault("validation_error", message, blame=False) from None


def _with_integers(value: Any, given: Any) -> Any:
    """Validation turns an integer into a float, which JSON need not."""
    if isinstance(value, dict) and isinstance(given, dict):
        before = {canonical(str(key)): item for key, item in given.items()}
        return {key: _with_integers(item, before.get(canonical(key))) for key, item in paced(value.items())}
    if isinstance(value, list) and isinstance(given, list):
        return [_with_integers(item, was) for item, was in paced(zip(value, given))]
    return given if type(value) is float and type(given) is int and float(given) == value else value
