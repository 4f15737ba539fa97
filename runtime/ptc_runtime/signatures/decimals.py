"""What leaves a program as its receiver declares it: decimals, and tuples that have names."""

from decimal import Decimal
from typing import Any

from ptc_runtime.budget.meter import ITEM, paced_if_many
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault, warn
from ptc_runtime.signatures.annotations import shape_of
from ptc_runtime.signatures.shapes import ANY_EXACT, Choices, MapOf, Unexpanded, holds_decimals
from ptc_runtime.signatures.types import (
    ANY,
    DECIMAL,
    INT,
    MAP,
    ListOf,
    OneOf,
    Optional,
    Record,
    Type,
    canonical,
    widened,
)
from ptc_runtime.values import PLAIN_SCALARS
from ptc_runtime.values.decimals import to_decimal
from ptc_runtime.values.foreign.records import NamedRow, named_fields

_EXACT_IN_FLOATS = 2**53


@recursive
def as_declared(value: Any, shape: Type) -> Any:
    """`value`, which is from `export_exact`, with the nearest float for each decimal that `shape` omits.

    A named tuple becomes a map where `shape` has one, and otherwise a vector.
    It is a whole walk, which a run can skip unless its meter says `awaits_receiver`.
    """
    if isinstance(shape, Optional):
        shape = shape.inner
    if isinstance(shape, Unexpanded):
        shape = shape_of(shape.annotation).shape
    if isinstance(shape, OneOf) and shape.name != "any":
        shape = widened(shape)
    if isinstance(shape, Choices | OneOf):
        shape = ANY_EXACT if holds_decimals(shape) else ANY
    if isinstance(value, Decimal):
        return _number(value, shape)
    if type(value) is NamedRow:
        wants_fields = isinstance(shape, Record | MapOf) or shape == MAP
        value = named_fields(value) if wants_fields else list(value)
    inner: Type = shape if shape == ANY_EXACT else ANY
    if type(value) is list:
        inner = shape.item if isinstance(shape, ListOf) else inner
        items = paced_if_many(value, ITEM)
        return [item if type(item) in PLAIN_SCALARS else as_declared(item, inner) for item in items]
    if type(value) is dict:
        return _map(value, shape, shape.values if isinstance(shape, MapOf) else inner)
    return value


def _map(entries: dict[Any, Any], shape: Type, others: Type) -> dict[Any, Any]:
    fields = {canonical(name): field for name, field in shape.fields} if isinstance(shape, Record) else {}
    converted = {}
    for key, item in paced_if_many(entries.items(), 2 * ITEM):
        if type(item) not in PLAIN_SCALARS:
            item = as_declared(item, fields.get(canonical(key), others) if type(key) is str else others)
        converted[_key(key)] = item
    if len(converted) < len(entries):
        message = "two decimal keys of a map are one float, so an entry would be lost"
        raise Fault("runtime_error", message, hint="convert the keys with `str`", blame=False)
    return converted


def _key(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_key, key))
    return _number(key, ANY) if isinstance(key, Decimal) else key


def _number(number: Decimal, shape: Type) -> Any:
    if shape in (DECIMAL, ANY_EXACT):
        return Decimal(number)
    nearest = float(number)
    if (shape == INT or abs(nearest) >= _EXACT_IN_FLOATS) and (whole := to_decimal(number)).is_integer():
        if shape == INT:
            return int(whole)
        if whole != nearest:  # it is likely to be an identifier
            hint = "convert it with `bigint` or `str`, or have the receiver declare `:decimal`"
            message = "a whole decimal lost digits when it left the program as a float"
            warn("digits_lost", message, hint)
    return nearest
