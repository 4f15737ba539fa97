"""Holds run-time values against the checker's types."""

from itertools import islice

from ptc_runtime.registry import Builtin
from ptc_runtime.values import Function, Opaque, Set, Stream
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.keys import from_key
from ptcc.compiler.typecheck import fields, types


def kind_of(value):
    if isinstance(value, Function):
        return types.FN
    if isinstance(value, Opaque) and value.kind == "regex":
        return types.REGEX
    kinds = {list: types.VEC, Stream: types.VEC, Set: types.SET, dict: types.MAP}
    return kinds.get(type(value)) or types.of_constant(value).kinds


def _items(value):
    if type(value) is Stream:
        return list(islice(value.start(), 5))
    return value if type(value) is list else [from_key(member) for member in value]


def type_of(value):
    """The narrowest type that a program could know for `value`."""
    kind = kind_of(value := adopt(value))
    if type(value) is list:
        return types.vector([type_of(item) for item in value])
    if kind & (types.VEC | types.SET):
        return types.collection(kind, types.join_all(map(type_of, _items(value))))
    if kind == types.MAP:
        return fields.literal([type_of(from_key(key)) for key in value], list(map(type_of, value.values())))
    if kind & (types.FN | types.REGEX):
        return types.Type(kind, function=value if type(value) is Builtin else None)
    return types.of_constant(value)


def is_within(value, wanted):
    kind = kind_of(value := adopt(value))
    if not wanted.kinds & (types.NILS if value is None else kind):
        return False
    if kind & (types.VEC | types.SET) and wanted.items is not None:
        items, parts = _items(value), wanted.items.parts
        if parts is not None and not (len(parts) == len(items) and all(map(is_within, items, parts))):
            return False
        return all(is_within(item, wanted.item) for item in [*items[:40], *items[-1:]])
    if kind == types.MAP and (entries := wanted.entries) is not None:
        return all(
            is_within(key, entries.key) and is_within(item, _field(entries, key))
            for key, item in zip(map(from_key, value), value.values())
        ) and all(
            name in value or name.replace("-", "_") in value or field.kinds & types.UNSET
            for name, field in entries.fields.items()
        )
    return wanted.constant is None or wanted.constant == value or value != value


def _field(entries, key):
    return entries.fields.get(key, entries.rest) if isinstance(key, str) else entries.rest
