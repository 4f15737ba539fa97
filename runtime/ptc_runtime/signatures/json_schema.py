"""Types to and from JSON Schema. What one side cannot express becomes anything, never an error."""

from collections.abc import Mapping
from copy import deepcopy
from functools import reduce
from typing import Any, Final
from urllib.parse import unquote

from ptc_runtime.signatures.shapes import MOST_PARTS
from ptc_runtime.signatures.types import (
    ANY,
    BOOL,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    MAP,
    MAX_NESTING,
    STRING,
    ListOf,
    OneOf,
    Optional,
    Record,
    SignatureParts,
    Type,
    is_choice,
    one_of,
    widened,
)

_SCHEMAS: Final[dict[str, dict[str, Any]]] = {
    "string": {"type": "string"},
    "keyword": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "decimal": {"type": ["number", "string"], "pattern": r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"},
    "bool": {"type": "boolean"},
    "datetime": {"type": "string", "format": "date-time"},
    "map": {"type": "object"},
    "any": {},
}
_NAMED: Final = {"string": STRING, "integer": INT, "number": FLOAT, "boolean": BOOL}
_OF_VALUE: Final[dict[type, Type]] = {
    str: STRING,
    int: INT,
    float: FLOAT,
    bool: BOOL,
    dict: MAP,
    list: ListOf(ANY),
}


def schema_of(declared: Type) -> dict[str, Any]:
    match declared:
        case Optional(inner):
            return {} if inner == ANY else {"anyOf": [schema_of(inner), {"type": "null"}]}
        case ListOf(item):
            return {"type": "array", "items": schema_of(item)}
        case Record(fields, closed):
            return {
                "type": "object",
                "properties": {name: schema_of(field) for name, field in fields},
                "required": [name for name, field in fields if not isinstance(field, Optional)],
            } | ({"additionalProperties": False} if closed else {})
        case OneOf(name, types=[], choices=choices):
            return {**_SCHEMAS[name], "enum": choices}
        case OneOf(types=types, choices=choices):
            return {
                "anyOf": [schema_of(option) for option in ([one_of(choices), *types] if choices else types)]
            }
    return deepcopy(_SCHEMAS[declared.name])


def signature_parts(inputs: Any, output: Any) -> SignatureParts:
    params, result = _type_of(inputs), _type_of(output)
    if isinstance(params, Optional):
        params = params.inner
    if isinstance(params, Record):
        return params.fields, result, not params.closed
    return (), result, True


def _type_of(schema: Any) -> Type:
    """A schema with too many parts loses its deepest records, and not the fields that come last."""
    fitting = None
    for levels in range(1, MAX_NESTING + 1):
        reader = _SchemaReader(schema, levels)
        read = reader.type(schema)
        if reader.parts > MOST_PARTS:
            break
        fitting = read
        if not reader.is_cut:
            break
    return fitting or read


class _SchemaReader:
    """Its private methods give None for a schema that only null fits."""

    def __init__(self, root: Any, levels: int) -> None:
        self.root = root
        self.levels = levels
        """How many more records can lie one within another."""
        self.is_cut = False
        self.parts = 0
        self.within: list[Any] = []

    def type(self, schema: Any) -> Type:
        return self._read(schema) or Optional(ANY)

    def _read(self, schema: Any) -> Type | None:
        self.parts += 1
        if not isinstance(schema, Mapping) or len(self.within) >= MAX_NESTING or self.parts > MOST_PARTS:
            return ANY
        if any(schema is outer for outer in self.within):
            return MAP if schema.get("type") == "object" else ANY
        self.within.append(schema)
        demands = [self._own(schema), *map(self._read, _list(schema.get("allOf")))]
        if isinstance(reference := schema.get("$ref"), str):
            demands.append(self._read(target_of(reference, self.root)))
        for keyword in ("anyOf", "oneOf"):
            if choices := _list(schema.get(keyword)):
                demands.append(_any_of([self._read(choice) for choice in choices]))
        self.within.pop()
        declared = reduce(_both, demands)
        return Optional(declared) if declared and schema.get("nullable") is True else declared

    def _own(self, schema: Mapping[str, Any]) -> Type | None:
        if all(schema.get(keyword) == value for keyword, value in _SCHEMAS["decimal"].items()):
            return DECIMAL
        values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
        listed = _listed(values)
        if names := _list(schema.get("type")) or [schema["type"]] if "type" in schema else []:
            declared = _any_of([self._named(name, schema) for name in names])
            return _narrowed(declared, listed) if declared and listed else declared
        if values:
            return listed
        if "properties" in schema:
            return self._object(schema)
        return self._named("array", schema) if "items" in schema else ANY

    def _named(self, name: Any, schema: Mapping[str, Any]) -> Type | None:
        if name == "null":
            return None
        if name == "object":
            return self._object(schema)
        if name == "array":
            return ListOf(ANY if "prefixItems" in schema else self.type(schema.get("items")))
        if name == "string" and schema.get("format") == "date-time":
            return DATETIME
        return _NAMED.get(name, ANY) if isinstance(name, str) else ANY

    def _object(self, schema: Mapping[str, Any]) -> Type:
        properties = schema.get("properties")
        required = dict.fromkeys(name for name in _list(schema.get("required")) if isinstance(name, str))
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        if not isinstance(properties, Mapping):
            if not required and not closed:
                return MAP
            properties = {}
        names = [name for name in {**properties, **required} if isinstance(name, str)]
        if len(names) > MOST_PARTS:
            return MAP
        if not self.levels:
            self.is_cut = True
            return MAP
        self.levels -= 1
        fields = [(name, self.type(properties.get(name))) for name in names]
        self.levels += 1
        return Record(tuple((name, of if name in required else Optional(of)) for name, of in fields), closed)


def target_of(reference: str, root: Any) -> Any:
    """Only a pointer into this document is followed. Nothing is fetched."""
    start, *steps = unquote(reference).split("/")
    target = root if start == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, Mapping):
            return None
        target = target.get(step.replace("~1", "/").replace("~0", "~"))
    return target


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _listed(values: list[Any]) -> Type | None:
    if any(map(is_choice, values)) and all(value is None or is_choice(value) for value in values):
        return one_of(values)
    return _any_of([None if value is None else _OF_VALUE.get(type(value), ANY) for value in values])


def _narrowed(declared: Type, listed: Type) -> Type:
    """Choices that contradict the declared type are a slip of the schema's author, and are left out."""
    if isinstance(declared, Optional):
        return Optional(_narrowed(declared.inner, listed))
    listed = listed.inner if isinstance(listed, Optional) else listed
    fits = widened(listed) == declared or (widened(listed), declared) == (INT, FLOAT)
    return listed if isinstance(listed, OneOf) and fits else declared


def _any_of(choices: list[Type | None]) -> Type | None:
    if not (types := [choice for choice in choices if choice is not None]):
        return None
    joined = reduce(_either, types)
    return Optional(joined) if len(types) < len(choices) else joined


def _either(one: Type, other: Type) -> Type:
    """A type that every value of either fits."""
    match one, other:
        case (Optional(inner), rest) | (rest, Optional(inner)):
            return Optional(_either(inner, rest))
        case ListOf(first), ListOf(second):
            return ListOf(_either(first, second))
        case Record(), Record():
            firsts, seconds = dict(one.fields), dict(other.fields)
            # Where an open record does not list a field, that field can hold anything.
            absent_in_one, absent_in_other = (None if record.closed else ANY for record in (one, other))
            fields = []
            for name in firsts | seconds:
                choices = [firsts.get(name, absent_in_one), seconds.get(name, absent_in_other)]
                joined = _any_of(choices) or ANY
                fields.append((name, joined if name in firsts and name in seconds else Optional(joined)))
            return Record(tuple(fields), one.closed and other.closed)
        case (Record(), rest) | (rest, Record()) if rest == MAP:
            return MAP
    return FLOAT if {one, other} == {INT, FLOAT} else one_of([one, other])


def _both(one: Type | None, other: Type | None) -> Type | None:
    """A type that every value of both fits."""
    if one is None or other is None:
        return None
    if one == ANY or other == ANY:
        return other if one == ANY else one
    if isinstance(one, Optional) or isinstance(other, Optional):
        met = _both(*(side.inner if isinstance(side, Optional) else side for side in (one, other))) or ANY
        return Optional(met) if isinstance(one, Optional) and isinstance(other, Optional) else met
    if isinstance(one, Record) and isinstance(other, Record):
        fields = dict(one.fields)
        for name, field in other.fields:
            fields[name] = _both(fields.get(name, ANY), field) or ANY
        return Record(tuple(fields.items()), one.closed or other.closed)
    if one == MAP or (isinstance(one, OneOf) and one.types):
        return other
    return _narrowed(one, other)
