"""Holds values to types.

Pydantic's validator decides what fits. It is given a long list a slice at a time, because it builds a copy
of what it reads and cannot be interrupted. Only where it refuses does Python look closer: at an object of
the caller's that is data, a name in its other spelling, text to convert, or a real fault and its path.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from math import isfinite
from os import PathLike
from typing import Any, Final
from uuid import UUID

from pydantic_core import CoreSchema, SchemaValidator, core_schema

from ptc_runtime.budget.meter import paced, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault
from ptc_runtime.locks import cached_property
from ptc_runtime.signatures.annotations import shape_of
from ptc_runtime.signatures.decimals import as_declared
from ptc_runtime.signatures.problems import Path, Problems
from ptc_runtime.signatures.shapes import Choices, Defaulted, MapOf, Nullable, Role, Textual, Unexpanded
from ptc_runtime.signatures.types import ANY, MAP, ListOf, OneOf, Optional, Record, Type, canonical, spellings
from ptc_runtime.values import MISSING, NATIVE, is_nil
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.decimals import BigDecimal, is_finite, to_decimal
from ptc_runtime.values.export import as_data, export

_LONGEST_SLICE: Final = 256
_VALUES_PER_STEP: Final = 16_384


def _not_nil(moment: date) -> date:
    if is_nil(moment):
        raise ValueError("pandas' NaT is a datetime only to Python")
    return moment


_NOTHING: Final = core_schema.is_instance_schema(type("Nothing", (), {}))
_INT: Final = core_schema.int_schema(strict=True)
_FLOAT: Final = core_schema.is_instance_schema(float)  # the float schema takes whatever has `__float__`
_SCALARS: Final[dict[str, CoreSchema]] = {
    "string": core_schema.is_instance_schema(str),
    "keyword": core_schema.is_instance_schema(str),
    "int": _INT,
    "float": core_schema.union_schema([_FLOAT, _INT], mode="left_to_right"),
    "decimal": core_schema.is_instance_schema(Decimal),
    "bool": core_schema.is_instance_schema(bool),
    "textual": core_schema.is_instance_schema((str, bytes, bytearray, PathLike)),
    "datetime": core_schema.no_info_after_validator_function(_not_nil, core_schema.is_instance_schema(date)),
    "map": core_schema.is_instance_schema(dict),
    "any": core_schema.any_schema(),
}
_SCALARS_BY_ROLE: Final[dict[tuple[Role, str], CoreSchema]] = {
    # What a program reads as a number or a string can stay as it is.
    ("input", "float"): core_schema.union_schema(
        [_FLOAT, _INT, core_schema.is_instance_schema(Decimal)], mode="left_to_right"
    ),
    ("input", "string"): core_schema.is_instance_schema((str, UUID)),
    ("argument", "float"): _FLOAT,
}

_INTEGER: Final = re.compile(r"[+-]?[0-9]+")
_NUMBER: Final = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")


def _decimal(value: float | str) -> Any:
    is_number = _NUMBER.fullmatch(value := value.strip()) if isinstance(value, str) else is_finite(value)
    return Decimal(to_decimal(value)) if is_number else value


_CONVERSIONS: Final[dict[tuple[type, str], Callable[[Any], Any]]] = {
    (str, "datetime"): datetime.fromisoformat,
    (str, "decimal"): _decimal,
    (int, "decimal"): _decimal,
    (float, "decimal"): _decimal,
    (BigDecimal, "int"): lambda number: int(number) if number.is_integer() else number,
}
_COERCIONS: Final[dict[tuple[type, str], Callable[[Any], Any]]] = _CONVERSIONS | {
    (str, "int"): lambda text: int(text) if _INTEGER.fullmatch(text) else text,
    (str, "float"): lambda text: float(text) if _NUMBER.fullmatch(text) and isfinite(float(text)) else text,
    (str, "bool"): {"true": True, "false": False}.get,
    (float, "int"): lambda number: int(number) if number.is_integer() and abs(number) <= 2**53 else number,
    (int, "float"): float,
    (BigDecimal, "float"): float,
    (date, "string"): date.isoformat,
    (datetime, "string"): datetime.isoformat,
}


class Check:
    """One type, in one role."""

    schema: CoreSchema
    """Passes only what needs no change, and is small enough to read in one step."""
    reach = 1
    """The most values that `schema` reads."""

    def __init__(self, shape: Type, role: Role) -> None:
        self.shape, self.role = shape, role
        required = shape.inner if isinstance(shape, Optional) else shape
        self.wants_fields = isinstance(required, Record | MapOf | Unexpanded) or required == MAP

    @cached_property
    def fits(self) -> Callable[[Any], bool]:
        return SchemaValidator(self.schema).isinstance_python

    def conform(self, value: Any, path: Path, problems: Problems) -> Any:
        """`value` itself if it will do. If a part must change, only what holds that part is copied."""
        if self.fits(value):
            return value
        given = value
        seen = as_record(value) if self.wants_fields else value
        if self.role != "input" and type(value) not in NATIVE and type(value) is not Decimal:
            # It was passed along as itself, but the receiver declares data.
            value = seen = as_declared(export(seen, 0, as_data), self.shape)
        native = adopt(seen)
        if native is not given and self.fits(native):
            return value
        coerced = self.coerce(native, path, problems)
        if coerced is MISSING:
            problems.mismatch(path, self.shape, native)
        return value if coerced is native or coerced is MISSING else coerced

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        """`conform` for a native value that pydantic refused. `MISSING` if it is of the wrong kind."""
        raise NotImplementedError


def check_for(shape: Type, role: Role) -> Check:
    match shape:
        case Optional():
            return _Optional(shape, role)
        case ListOf():
            return _List(shape, role)
        case Record():
            return _Record(shape, role)
        case MapOf():
            return _Map(shape, role)
        case Choices():
            return _Choices(shape, role)
        case OneOf():
            return _OneOf(shape, role)
        case Textual():
            return _Scalar(shape, "textual", role)
        case Unexpanded():
            return _Unexpanded(shape, role)
    return _Scalar(shape, shape.name, role)


class _Scalar(Check):
    def __init__(self, shape: Type, name: str, role: Role) -> None:
        super().__init__(shape, role)
        self.name = name
        self.conversions = _COERCIONS if role == "argument" else _CONVERSIONS
        self.schema = _SCALARS_BY_ROLE.get((role, name), _SCALARS[name])

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        convert = self.conversions.get((type(value), self.name))
        try:
            return converted if convert and self.fits(converted := convert(value)) else MISSING
        except (ValueError, OverflowError, Fault):
            return MISSING


class _Optional(Check):
    def __init__(self, shape: Optional, role: Role) -> None:
        super().__init__(shape, role)
        self.inner = check_for(shape.inner, role)
        self.reach = self.inner.reach
        takes_nil = not isinstance(shape, Defaulted)
        self.schema = core_schema.nullable_schema(self.inner.schema) if takes_nil else self.inner.schema

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        return self.inner.coerce(value, path, problems)


class _List(Check):
    def __init__(self, shape: ListOf, role: Role) -> None:
        super().__init__(shape, role)
        self.item = check_for(shape.item, role)
        self.step = max(1, min(_LONGEST_SLICE, _VALUES_PER_STEP // self.item.reach))
        self.reach = 1 + self.step * self.item.reach
        self.schema = (
            core_schema.is_instance_schema(list)
            if shape.item == ANY
            else core_schema.list_schema(self.item.schema, max_length=self.step, strict=True, fail_fast=True)
        )

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        if type(value) is not list:
            return MISSING
        coerced = value
        for start in range(0, len(value), self.step):
            spend()
            if self.fits(items := value[start : start + self.step]):
                continue
            for index, item in enumerate(items, start):
                if (changed := self.item.conform(item, (*path, index), problems)) is not item:
                    coerced = value.copy() if coerced is value else coerced
                    coerced[index] = changed
        return coerced


class _Map(Check):
    schema = _NOTHING

    def __init__(self, shape: MapOf, role: Role) -> None:
        super().__init__(shape, role)
        self.values = check_for(shape.values, role)

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        if type(value) is not dict:
            return MISSING
        return {key: self.values.conform(item, (*path, key), problems) for key, item in paced(value.items())}


class _Unexpanded(Check):
    schema = _NOTHING

    def __init__(self, shape: Unexpanded, role: Role) -> None:
        super().__init__(shape, role)
        self.annotation = shape.annotation

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        return _check_for_class(self.annotation, self.role).conform(value, path, problems)


class _OneOf(Check):
    def __init__(self, shape: OneOf, role: Role) -> None:
        super().__init__(shape, role)
        self.lists, self.options = shape.lists, [check_for(option, role) for option in shape.types]
        self.base = _Scalar(shape, shape.name, role)
        texts = [choice for choice in shape.choices if type(choice) is str and choice.isprintable()]
        self.schema = (
            core_schema.chain_schema([_SCALARS["string"], core_schema.literal_schema(texts)])
            if texts
            else _NOTHING
        )

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        """An option that the value fits as it is goes before one that would change it."""
        if self.lists(value):
            return value
        converted = self.base.coerce(value, path, problems)
        found = converted if self.lists(converted) else MISSING
        for option in self.options:
            with suppress(Fault):  # there are too many problems to collect
                conformed = option.conform(value, path, trial := Problems(""))
                if not trial.found and conformed is value:
                    return value
                found = conformed if found is MISSING and not trial.found else found
        return found


class _Choices(Check):
    """Only respells names, as the choices spell them. Which one the value is, pydantic decides."""

    def __init__(self, shape: Choices, role: Role) -> None:
        super().__init__(shape, role)
        self.shapes = shape.shapes
        self.schema = _SCALARS["float"] if shape.name == "float" else _NOTHING

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        return _respelt(value, self.shapes)


@recursive
def _respelt(value: Any, shapes: Sequence[Type]) -> Any:
    if type(value) not in (dict, list):
        return value
    choices = list(_alternatives(shapes))
    if type(value) is list:
        items = [choice.item for choice in choices if isinstance(choice, ListOf)]
        return [_respelt(item, items) for item in paced(value)] if items else value
    fields = [field for choice in choices if isinstance(choice, Record) for field in choice.fields]
    values = [choice.values for choice in choices if isinstance(choice, MapOf)]
    names = {spelt: name for name, _ in fields for spelt in spellings(name) if name not in value}
    names |= {name: name for name, _ in fields}
    respelt = {}
    for key, item in paced(value.items()):
        name = names.get(key, key)
        respelt[name] = _respelt(item, [*values, *(shape for field, shape in fields if field == name)])
    return respelt


def _alternatives(shapes: Sequence[Type]) -> Iterator[Type]:
    for shape in shapes:
        match shape:
            case Optional(inner):
                yield from _alternatives([inner])
            case Choices():
                yield from _alternatives(shape.shapes)
            case Unexpanded():
                yield _check_for_class(shape.annotation, "argument").shape
            case _:
                yield shape


@lru_cache(maxsize=128)
def _check_for_class(annotation: type, role: Role) -> Check:
    return check_for(shape_of(annotation).shape, role)


class _Field:
    def __init__(self, name: str, shape: Type, role: Role, declared: set[str]) -> None:
        self.name, self.shape = name, shape
        self.check = check_for(shape, role)
        self.spellings = [spelt for spelt in spellings(name) if spelt == name or spelt not in declared]
        # A program's `:user-id` finds a `user_id`, so an input that is spelt that way can stay as it is.
        stay = {name, canonical(name)} if role == "input" else {name}
        self.staying = [spelt for spelt in self.spellings if spelt in stay]

    def schemas(self) -> dict[str, core_schema.TypedDictField]:
        required = not isinstance(self.shape, Optional) or isinstance(self.shape, Nullable)
        aliases: Any = [[spelt] for spelt in self.staying] if len(self.staying) > 1 else None
        own = core_schema.typed_dict_field(self.check.schema, required=required, validation_alias=aliases)
        # Or else an optional field in another spelling would pass for an extra one.
        others = [] if required else [spelt for spelt in self.spellings if spelt not in self.staying]
        return {self.name: own} | dict.fromkeys(
            others, core_schema.typed_dict_field(_NOTHING, required=False)
        )


class _Record(Check):
    def __init__(self, shape: Record, role: Role) -> None:
        super().__init__(shape, role)
        self.closed = shape.closed
        self.names = {name for name, _ in shape.fields}
        self.fields = [_Field(name, declared, role, self.names) for name, declared in shape.fields]
        self.known = {spelt for field in self.fields for spelt in field.spellings}
        self.reach = 1 + sum(field.check.reach for field in self.fields)
        schemas = {name: schema for field in self.fields for name, schema in field.schemas().items()}
        extra: Any = "forbid" if shape.closed else "ignore"
        # Pydantic cannot hold a name with a lone surrogate in it.
        self.schema = (
            core_schema.typed_dict_schema(schemas, strict=True, extra_behavior=extra)
            if all(name.isprintable() for name in self.names)
            else _NOTHING
        )

    def coerce(self, value: Any, path: Path, problems: Problems) -> Any:
        if type(value) is not dict:
            return MISSING
        changes: dict[str, tuple[str, Any]] = {}
        for field in self.fields:
            for key in field.spellings:
                if key in value:
                    item = value[key]
                    if is_nil(item) and isinstance(field.shape, Defaulted):
                        changed = MISSING
                    else:
                        changed = field.check.conform(item, (*path, field.name), problems)
                    if changed is not item or key not in field.staying:
                        changes[key] = (field.name, changed)
                    break
            else:
                if isinstance(field.shape, Nullable):
                    changes[field.name] = (field.name, None)
                elif not isinstance(field.shape, Optional):
                    problems.missing((*path, field.name), field.shape, value.keys() - self.known)
        if self.closed:
            for key in value:
                if key not in self.known:
                    problems.unknown((*path, key), "field", value[key], self.names)
        return _changed(value, changes) if changes else value


def _changed(record: dict[Any, Any], changes: dict[str, tuple[str, Any]]) -> dict[Any, Any]:
    """A copy in the same order, with the entries that `changes` gives for some keys."""
    entries = [changes.pop(entry[0], entry) for entry in record.items()]
    return {key: item for key, item in (*entries, *changes.values()) if item is not MISSING}
