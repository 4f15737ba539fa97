"""For each class of the caller's: how its instances are read, and what they leave a program as."""

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Mapping, MappingView
from enum import Enum, auto
from functools import partial
from types import FunctionType
from typing import Any, ClassVar, Final, NamedTuple

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, collect, paced, paced_if_many
from ptc_runtime.values.foreign import CLOSED, by_class, is_subclass, iterators, records, scalars, tables


class Nature(Enum):
    VALUE = auto()
    """Leaves as the data that a program sees."""
    MODEL = auto()
    """The same, but it is read to its full depth at once."""
    ROW = auto()
    """A tool gets the object, and a result has its fields."""
    OBJECT = auto()
    """Leaves as itself, whether or not a program can read it."""
    TABLE = auto()
    """A sequence that leaves as itself."""
    QUERY = auto()
    """The same, but reading it runs the caller's code, so only a run does."""
    ONE_SHOT = auto()
    """The same, and once it has been read it leaves as its items."""


SEQUENCES: Final = frozenset({Nature.TABLE, Nature.QUERY, Nature.ONE_SHOT})
_READ_IN_PLACE: Final = (dict, list, str, int, float)


class ObjectReader(NamedTuple):
    read: Callable[[Any], Any]
    """Gives a list, a dict, a set, a scalar, `CLOSED`, or another object to be read."""
    nature: Nature = Nature.VALUE
    fields: Callable[[Any], dict[Any, Any] | None] | None = None
    """For a sequence whose items also have names."""


class Proxy:
    """Stands for an object in another process."""

    reader: ClassVar[ObjectReader]
    has_equality: ClassVar[bool]


def closed(_: Any) -> Any:
    return CLOSED


def _items(sequence: Iterable[Any]) -> list[Any]:
    return collect(paced(sequence, SLOT))


def _tuple_items(items: Any) -> list[Any]:
    return collect(paced_if_many(items))


def _entries(mapping: Any) -> dict[Any, Any]:
    return dict(paced(dict.items(mapping) if isinstance(mapping, dict) else mapping.items(), ENTRY))


def _query_rows(query: Any) -> list[Any]:
    return collect(paced(query, 4 * ITEM))


_OF_LIBRARIES: Final[dict[tuple[str, ...], ObjectReader]] = {
    ("sqlite3.Row",): ObjectReader(records.sqlite_fields, Nature.ROW),
    ("sqlalchemy.engine.Row",): ObjectReader(records.named_fields, Nature.ROW),
    ("numpy.void",): ObjectReader(tables.numpy_record, Nature.ROW),
    ("numpy.ndarray",): ObjectReader(tables.numpy_array, Nature.TABLE),
    ("pandas.DataFrame",): ObjectReader(tables.pandas_frame, Nature.TABLE),
    ("pandas.Series",): ObjectReader(tables.pandas_column, Nature.TABLE, tables.pandas_labelled),
    ("pandas.Index", "pandas.api.extensions.ExtensionArray"): ObjectReader(
        tables.pandas_column, Nature.TABLE
    ),
    ("polars.DataFrame",): ObjectReader(tables.polars_frame, Nature.TABLE),
    ("polars.Series",): ObjectReader(tables.polars_column, Nature.TABLE),
    ("pyarrow.Table", "pyarrow.RecordBatch"): ObjectReader(tables.arrow_table, Nature.TABLE),
    ("pyarrow.Array", "pyarrow.ChunkedArray"): ObjectReader(tables.arrow_column, Nature.TABLE),
    ("django.db.models.query.QuerySet", "django.db.models.query.RawQuerySet", "sqlalchemy.orm.Query"): (
        ObjectReader(_query_rows, Nature.QUERY)
    ),
    ("fractions.Fraction",): ObjectReader(scalars.fraction, Nature.OBJECT),
    scalars.NAMES: ObjectReader(str, Nature.OBJECT),
}


@by_class
def reader_for(kind: type) -> ObjectReader:
    if issubclass(kind, Proxy):
        return kind.reader
    if (names := records.exposed_fields(kind)) is not None:
        return ObjectReader(partial(records.attributes, names), Nature.ROW)
    if not issubclass(kind, Enum):
        if records.is_named_tuple(kind):
            return ObjectReader(_tuple_items, fields=records.named_fields)
        if issubclass(kind, tuple | list | deque | range):
            return ObjectReader(_tuple_items if issubclass(kind, tuple) else _items)
        if issubclass(kind, Mapping) and not is_subclass(kind, "pyarrow.Scalar"):
            return ObjectReader(_entries)
        if issubclass(kind, set | frozenset):
            return ObjectReader(lambda members: set(paced(members, ENTRY)))
        if records.is_model(kind):
            return ObjectReader(records.dump, Nature.MODEL)
        if hasattr(kind, "__dataclass_fields__"):
            return ObjectReader(records.dataclass_reader(kind))
    if (read := scalars.scalar_reader(kind)) is not None:
        return ObjectReader(read)
    for paths, reader in _OF_LIBRARIES.items():
        if is_subclass(kind, *paths):
            return reader
    if issubclass(kind, MappingView | array):
        return ObjectReader(_items, Nature.TABLE)
    if iterators.is_one_shot(kind):
        return ObjectReader(iterators.read, Nature.ONE_SHOT)
    return ObjectReader(closed, Nature.OBJECT)


def nature_of(value: Any) -> Nature:
    """An array with no dimensions is a single value."""
    nature = reader_for(type(value)).nature
    return Nature.VALUE if nature is Nature.TABLE and getattr(value, "ndim", 1) == 0 else nature


def has_equality(kind: type) -> bool:
    """Whether two instances may be equal to the caller, though a program tells them apart."""
    return kind.has_equality if issubclass(kind, Proxy) else kind.__eq__ is not object.__eq__


def expose(cls: type, fields: Iterable[str]) -> None:
    """Lets programs, and the models that write them, read these attributes of `cls` and its subclasses.

    An instance then reads as a map with these fields and no others. A second call replaces the first.
    """
    if not isinstance(cls, type):
        raise TypeError(f"expose takes a class, not an instance of {type(cls).__name__}")
    if cls.__module__ == "builtins" or issubclass(cls, _READ_IN_PLACE):
        raise TypeError(f"`{cls.__name__}` cannot be exposed: programs read it as Python's own data")
    if isinstance(fields, str) or not isinstance(fields, Iterable):
        raise TypeError(f'fields must be a list of names, as in ["id", "total"], not {fields!r}')
    names = tuple(fields)
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or name.startswith("__"):
            raise ValueError(f"{name!r} cannot be exposed: a field is the name of an attribute, without `__`")
        if isinstance(getattr(cls, name, None), FunctionType):
            raise ValueError(f"`{cls.__name__}.{name}` is a method: expose a property, or pass it as a tool")
    records.EXPOSED[cls] = names
    reader_for.cache_clear()  # type: ignore[attr-defined]
