"""The caller's objects that have named fields."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Final
from weakref import WeakKeyDictionary

from ptc_runtime.values.foreign import by_class, is_subclass
from ptc_runtime.values.foreign.nested import replaced
from ptc_runtime.values.foreign.scalars import NAMES

EXPOSED: Final = WeakKeyDictionary[type, tuple[str, ...]]()
"""The fields that `expose` has opened, by class."""

_FLAT: Final = frozenset({type(None), bool, int, float, str}).issuperset


class NamedRow(tuple[Any, ...]):
    """A named tuple that needs no class of its own, and whose names need not be identifiers."""

    _fields: tuple[Any, ...]


def named_row(names: tuple[Any, ...], items: Iterable[Any]) -> NamedRow:
    row = NamedRow(items)
    row._fields = names
    return row


def distinct_names(names: Sequence[Any]) -> tuple[Any, ...]:
    """A join's second `id` becomes `id_1`, as in SQLAlchemy, so that no column is lost."""
    if len(taken := set(names)) == len(names):
        return tuple(names)
    distinct: dict[Any, None] = {}
    repeats: dict[Any, int] = {}
    for name in names:
        spelt = name
        while spelt in distinct or (spelt is not name and spelt in taken):
            repeats[name] = repeats.get(name, 0) + 1
            spelt = f"{name}_{repeats[name]}"
        distinct[spelt] = None
    return tuple(distinct)


def by_name(names: Sequence[Any], items: Iterable[Any]) -> dict[Any, Any]:
    fields = dict(zip(names, items))
    return fields if len(fields) == len(names) else dict(zip(distinct_names(names), items))


def is_named_tuple(kind: type) -> bool:
    return kind is NamedRow or (issubclass(kind, tuple) and isinstance(getattr(kind, "_fields", None), tuple))


def named_fields(row: Any) -> dict[Any, Any]:
    """Of a named tuple, or of SQLAlchemy's `Row`."""
    return by_name(row._fields, row)


def sqlite_fields(row: Any) -> dict[Any, Any]:
    return by_name(row.keys(), row)


def exposed_fields(kind: type) -> tuple[str, ...] | None:
    """Those of the nearest class that was exposed."""
    return next((EXPOSED[base] for base in kind.__mro__ if base in EXPOSED), None)


def attributes(names: Iterable[str], value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def is_model(kind: type) -> bool:
    """A model or a dataclass of pydantic's."""
    return is_subclass(kind, "pydantic.main.BaseModel") or "__is_pydantic_dataclass__" in vars(kind)


def dataclass_reader(kind: type) -> Callable[[Any], dict[str, Any]]:
    import dataclasses

    return partial(
        _assigned, [field.name for field in dataclasses.fields(kind) if not is_excluded(kind, field)]
    )


def _assigned(names: list[str], value: Any) -> dict[str, Any]:
    return {name: getattr(value, name, None) for name in names}


def is_excluded(kind: type, field: Any) -> bool:
    """A plain dataclass can inherit pydantic's fields, or have a `Field` as a default."""
    info = getattr(kind, "__pydantic_fields__", {}).get(field.name, field.default)
    return is_subclass(type(info), "pydantic.fields.FieldInfo") and bool(info.exclude)


def dump(model: Any) -> Any:
    """What `model_dump` would show, by the names of the fields, and with paths as text."""
    serializer = type(model).__pydantic_serializer__
    serialize = partial(serializer.to_python, model, by_alias=False, warnings=False)
    # Pydantic would dump the fields that `expose` has hidden.
    may_hide = bool(EXPOSED) and any(map(_is_record, EXPOSED))
    try:
        dumped = _all_but(_is_narrowed, model, serialize) if may_hide else serialize()
    except ValueError as error:
        if "Circular reference" not in str(error):
            raise
        dumped = _all_but(_is_record, model, serialize)
    if type(dumped) is dict and _FLAT(map(type, dumped.values())):
        return dumped
    return replaced(dumped, _is_name, str)


def _all_but(is_left: Callable[[type], bool], model: Any, serialize: Callable[..., Any]) -> Any:
    """Leaves the fields that hold instances of such classes to be read later, each by its own rules."""
    declared = type(model).__pydantic_fields__
    held = {name: getattr(model, name, None) for name, field in declared.items() if not field.exclude}
    held |= getattr(model, "__pydantic_extra__", None) or {}
    later = {name: item for name, item in held.items() if _holds(is_left, item)}
    if not later:
        return serialize()
    if getattr(type(model), "__pydantic_root_model__", False):
        return later["root"]
    dumped = serialize(exclude=set(later))
    if type(dumped) is not dict:
        return dumped
    return dumped | {name: item for name, item in later.items() if not _hides(declared.get(name), item)}


def _hides(field: Any, item: Any) -> bool:
    return (test := getattr(field, "exclude_if", None)) is not None and bool(test(item))


def _holds(is_wanted: Callable[[type], bool], value: Any) -> bool:
    pending, seen = [value], set()
    while pending:
        if is_wanted(kind := type(part := pending.pop())):
            return True
        if id(part) in seen:
            continue
        seen.add(id(part))
        if _is_record(kind):
            names = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__pydantic_fields__", ())
            pending += [getattr(part, name, None) for name in names]
        elif isinstance(part, dict | list | tuple | set | frozenset | deque):
            pending += part.values() if isinstance(part, dict) else part
    return False


def _is_narrowed(kind: type) -> bool:
    return _is_record(kind) and exposed_fields(kind) is not None


@by_class
def _is_record(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__") or is_model(kind)


@by_class
def _is_name(kind: type) -> bool:
    return is_subclass(kind, *NAMES)
