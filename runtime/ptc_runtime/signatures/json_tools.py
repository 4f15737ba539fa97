"""The signature of a tool that takes and gives JSON data."""

from dataclasses import replace
from typing import Any

from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ANY, DATETIME, STRING, ListOf, OneOf, Optional, Record, Type, one_of


def json_signature(parameters: dict[str, Any], result: dict[str, Any] | None) -> Signature:
    read = Signature.from_json_schema(result, input=parameters)
    params = tuple((name, _as_json(of)) for name, of in read.params)
    return replace(read, params=params, result=_as_json(read.result))


def not_nullable(parameters: dict[str, Any]) -> frozenset[str]:
    """The parameters for which nil must mean that they are left out."""
    properties = parameters.get("properties")
    all_required = parameters | {"required": list(properties) if isinstance(properties, dict) else []}
    params = Signature.from_json_schema(None, input=all_required).params
    return frozenset(name for name, of in params if of != ANY and not isinstance(of, Optional))


def _as_json(declared: Type) -> Type:
    """An instant is text on the wire, and must go as it was written."""
    match declared:
        case Optional(inner):
            return Optional(_as_json(inner))
        case ListOf(item):
            return ListOf(_as_json(item))
        case Record(fields):
            return replace(declared, fields=tuple((name, _as_json(of)) for name, of in fields))
        case OneOf(choices=choices, types=types):
            return one_of([*choices, *map(_as_json, types)])
    return STRING if declared == DATETIME else declared
