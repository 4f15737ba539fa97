"""Types that say more than a signature can write. Annotations give them, and only validation reads them."""

from dataclasses import dataclass
from typing import Any, Final, Literal, TypeAlias

from ptc_runtime.signatures.types import (
    DECIMAL,
    Fields,
    ListOf,
    OneOf,
    Optional,
    Record,
    Scalar,
    Type,
    one_of,
)

Role: TypeAlias = Literal["input", "result", "argument"]
"""What a value is to a program, which decides how it may be changed to fit."""

MOST_PARTS: Final = 2000
"""Of a type made from annotations or a JSON Schema, where sharing can describe a huge one."""


@dataclass(frozen=True, slots=True)
class MapOf(Scalar):
    """A `:map` whose values have one type."""

    values: Type


@dataclass(frozen=True, slots=True)
class Unexpanded(Scalar):
    """A `:map` with the fields of a class, where that class contains itself or the type grew too large."""

    annotation: Any


@dataclass(frozen=True, slots=True)
class AnyExact(Scalar):
    """An `:any` that stands for a type with a `Decimal` in it, so that no decimal in it becomes a float."""


ANY_EXACT: Final = AnyExact("any")


@dataclass(frozen=True, slots=True)
class Textual(Scalar):
    """A `:string` that is made into bytes or a path, and so may be one already."""


@dataclass(frozen=True, slots=True)
class Choices(Scalar):
    """What pydantic matches to one of several types. Their fields say how names are spelt."""

    shapes: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Defaulted(Optional):
    """Has a default and cannot be None, so nil counts as leaving it out."""


@dataclass(frozen=True, slots=True)
class Nullable(Optional):
    """Can be None and has no default, so leaving it out counts as nil."""


def holds_decimals(shape: Type) -> bool:
    match shape:
        case Optional(inner) | ListOf(inner) | MapOf(values=inner):
            return holds_decimals(inner)
        case Choices(shapes=shapes) | OneOf(types=shapes):
            return any(map(holds_decimals, shapes))
        case Record(fields):
            return any(holds_decimals(field) for _, field in fields)
    return shape in (DECIMAL, ANY_EXACT)


def as_written(shape: Type) -> Type:
    """`shape` in the classes that signatures are made of."""
    match shape:
        case Optional(inner):
            return Optional(as_written(inner))
        case ListOf(item):
            return ListOf(as_written(item))
        case Record(fields, closed):
            return Record(fields_as_written(fields), closed)
        case Choices("any", shapes):
            return one_of(map(as_written, shapes))
        case OneOf():
            return shape
    return Scalar(shape.name)


def fields_as_written(fields: Fields) -> Fields:
    return tuple((name, as_written(shape)) for name, shape in fields)
