"""Pickles of Lisp values, for a process that trusts their maker.

Functions go by value, with the units that they belong to. The caller's objects go as the data that
`adopt` sees in them, so the receiver needs none of the caller's classes. What cannot leave, such as
a database connection or a half-read stream, stays behind in a table, and a `StandIn` takes its place.
So does what a tool must get back as itself, such as a data frame.
"""

import io
import marshal
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar, copy_context
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import lru_cache, partial
from importlib import import_module
from math import inf
from operator import getitem
from sys import getsizeof
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any, Final, NoReturn
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

from ptc_runtime.budget.census import parts_of
from ptc_runtime.budget.meter import METER, UNMETERED
from ptc_runtime.errors import UNIT_GLOBAL, Fault
from ptc_runtime.moved import REWRITTEN, with_old_names
from ptc_runtime.run.stand_ins import Key, StandIn, Traits, find_in
from ptc_runtime.run.unit import ENTRY, GRANTS, Unit
from ptc_runtime.values import MISSING, key_encoding
from ptc_runtime.values.adopt import ADOPTED, UNREAD, HostObject, adopt, peek
from ptc_runtime.values.foreign.iterators import Received, source_of
from ptc_runtime.values.foreign.readers import SEQUENCES, Nature, has_equality, nature_of, reader_for
from ptc_runtime.values.foreign.records import NamedRow, named_row
from ptc_runtime.values.progress import Progress
from ptc_runtime.values.versions import MapVersion, Rope, VectorVersion

Table = dict[Key, Any]
"""The objects that stayed behind."""

BUILT_ON_DEMAND: Final = frozenset({MapVersion, VectorVersion, Rope})
SINGLETONS: Final = (MISSING, key_encoding.TRUE, key_encoding.FALSE, key_encoding.MAP)
SINGLETON_NUMBERS: Final = {id(singleton): number for number, singleton in enumerate(SINGLETONS)}

_TRUSTED_MODULES: Final = frozenset(
    {
        "ptc_runtime",
        "builtins",
        "itertools",
        "_operator",
        "operator",
        "functools",
        "math",
        "datetime",
        "decimal",
        "zoneinfo",
    }
)
_PICKLE_THEMSELVES: Final = frozenset({Decimal, date, timedelta, timezone, range, slice, type(dict.get)})
_PICKLED_INLINE: Final = (list, dict, tuple, set, frozenset)
_METHODS: Final = (BuiltinFunctionType, MethodType, MethodWrapperType)
_Cached: Final = type(lru_cache(bool))
_TABLE: Final = ContextVar[Mapping[Key, Any]]("ptc_table")


class FrozenRecord(dict[Any, Any]):
    """The fields of a frozen dataclass or model, which the caller may have used as a key."""

    __slots__ = ()
    __hash__ = object.__hash__  # type: ignore[assignment]


class Bundle:
    """A worker's pickle of the code in its values. Only a worker opens it; the host just keeps it."""

    source = ""
    """Of the program whose run made it."""

    def __init__(self, pickled: bytes, table: Table, *, is_whole: bool) -> None:
        self.pickled, self.table = pickled, table
        self.is_whole = is_whole
        """False if some of it stayed behind in the worker."""


class Sealed:
    """The inside of a function or a stream that a worker made."""

    def __init__(self, bundle: Bundle, index: int) -> None:
        self.bundle, self.index = bundle, index

    def __call__(self, *_: Any) -> NoReturn:
        message = "this was defined in a worker process, so it can run only in one"
        raise Fault("runtime_error", message, hint='pass Limits(isolation="process")', blame=False)


class Parcel:
    """Makes `value` fit for any pickler, and unpickles as `value`.

    Versions of one collection share their parts, and each is pickled whole. They may take `room` bytes.
    """

    def __init__(self, value: Any, room: float = inf) -> None:
        self._value, self._room = value, room

    def __reduce__(self) -> tuple[Any, ...]:
        table: Table = {}
        pickled = dumps(self._value, table, room=self._room)
        # The other pickler may know what to do with the caller's objects, but no pickler can move a stream.
        return loads, (pickled, {key: item for key, item in table.items() if not _is_a_reader(item)})


def dumps(value: Any, table: Table, opened: set[Bundle] | None = None, room: float = inf) -> bytes:
    """Adds what stays behind to `table`. With `opened`, the pickle is for a worker, and opens bundles."""
    return copy_context().run(_dumps, value, table, opened, room)


def _dumps(value: Any, table: Table, opened: set[Bundle] | None, room: float) -> bytes:
    METER.set(UNMETERED)  # the caller's data costs the program nothing
    ADOPTED.set(None)
    try:
        return _Pickler(table, opened, room).pickled(((), value))
    except RecursionError:
        # With the innermost parts pickled first, each of the others is shallow.
        parts = _innermost_first(value, _Pickler(table, opened, room).realized)
        return _Pickler(table, opened, room).pickled((parts, value))


def loads(pickled: bytes, table: Mapping[Key, Any]) -> Any:
    token = _TABLE.set(table)
    try:
        return pickle.loads(pickled)[1]
    finally:
        _TABLE.reset(token)


def _innermost_first(value: Any, realized: Callable[[Any], Any]) -> list[Any]:
    ordered: list[Any] = []
    seen, path = set(), [(None, iter([value]))]
    while path:
        for part in path[-1][1]:
            part = realized(part) if type(part) in BUILT_ON_DEMAND else part
            if id(part) not in seen and not _is_a_reader(part) and (parts := parts_of(part)) is not None:
                seen.add(id(part))
                path.append((part, iter(parts)))
                break
        else:
            ordered.append(path.pop()[0])
    return ordered


def _is_a_reader(value: Any) -> bool:
    """Whether it is an iterator, an iterator's method, or a run's place in streams."""
    return isinstance(value.__self__ if isinstance(value, _METHODS) else value, Iterator | Progress)


def _package_of(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _is_lisp(function: Any) -> bool:
    return _package_of(function) == "ptc_runtime" or UNIT_GLOBAL in getattr(function, "__globals__", ())


class _Pickler(pickle.Pickler):
    def __init__(self, table: Table, opened: set[Bundle] | None, room: float) -> None:
        self._file = io.BytesIO()
        self._table, self._opened, self._room = table, opened, room
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)

    def pickled(self, value: Any) -> bytes:
        self.dump(value)
        return self._file.getvalue()

    def realized(self, version: Any) -> Any:
        self._room -= getsizeof(whole := version.realize())
        if self._room < 0:
            raise pickle.PicklingError("the definitions hold too many versions of large values to be pickled")
        return whole

    def reducer_override(self, value: Any) -> Any:
        """Called for all but the exact builtin types. NotImplemented leaves a value to `pickle`."""
        kind = type(value)
        if kind in _PICKLE_THEMSELVES:
            return NotImplemented
        if (number := SINGLETON_NUMBERS.get(id(value))) is not None:
            return _singleton, (number,)
        if isinstance(value, StandIn):
            return _stand_in(value.key, kind.__name__, value.traits, value.views)
        if isinstance(value, type):
            return NotImplemented if _package_of(value) in _TRUSTED_MODULES else self._leave(value)
        if _package_of(kind) == "ptc_runtime" and kind is not Received and kind is not NamedRow:
            return self._ours(value)
        if kind is FunctionType:
            return self._function(value)
        if kind is _Cached or kind is partial:
            return (
                NotImplemented if _is_lisp(value.func if kind is partial else value) else self._leave(value)
            )
        if kind is CellType:
            return _cell(value)
        if issubclass(kind, _METHODS):  # in 3.14, `ZoneInfo` pickles by a method of a subclass
            return NotImplemented if _is_trusted_method(value) else self._leave(value)
        if kind is datetime or kind is ZoneInfo:
            return _moment(value)
        return self._callers(value)

    def _ours(self, value: Any) -> Any:
        kind = type(value)
        if kind in BUILT_ON_DEMAND:
            return _same, (self.realized(value),)
        if kind is Unit:
            return load_unit, (pack_unit(value),)
        if self._opened is not None and kind is Sealed:
            return getitem, (value.bundle, value.index)
        if self._opened is not None and kind is Bundle:
            self._opened.add(value)
            self._table.update(value.table)
            return _open, (value.pickled,)
        return self._leave(value) if isinstance(value, Iterator | Progress) else NotImplemented

    def _function(self, function: FunctionType) -> Any:
        if not _is_lisp(function):
            return self._leave(function)
        if (home := function.__globals__.get(UNIT_GLOBAL)) is None:
            home = function.__globals__["__name__"]
            if function.__globals__.get(function.__qualname__) is function:
                return NotImplemented
        defaults = function.__defaults__, function.__kwdefaults__
        return _make_function, (home, marshal.dumps(function.__code__), function.__closure__, *defaults)

    def _callers(self, value: Any) -> Any:
        nature, fields = nature_of(value), reader_for(kind := type(value)).fields
        if nature is not Nature.VALUE and nature is not Nature.MODEL and (left := self._object(value)):
            return left
        if fields is not None:
            return named_row, (value._fields, list(value))
        # These are converted here to stay fit for keys, which `adopt` would make vectors and sets of.
        for immutable in (tuple, frozenset):
            if isinstance(value, immutable) and nature is Nature.VALUE:
                return immutable, (list(value),)
        native = adopt(value)
        if type(native) is HostObject:
            return self._leave(native.original)
        # Containers are made first and filled afterwards, because they may hold themselves.
        if type(native) is dict:
            return (
                dict if kind.__hash__ is None else FrozenRecord,
                (),
                None,
                None,
                iter(native.items()),
            )
        return (list, (), None, iter(native)) if type(native) is list else (_same, (native,))

    def _object(self, value: Any) -> Any:
        """For what can leave a program as itself. None if its data is to go in its place."""
        _, nature, fields = reader_for(type(value))
        if self._opened is None:
            is_data = nature is Nature.ROW or (nature is Nature.ONE_SHOT and peek(value) is not UNREAD)
            return None if is_data else self._leave(source_of(value))
        native = None if nature in SEQUENCES else adopt(value)
        views = {} if native is None or type(native) is HostObject else {"items": native}
        traits = Traits(nature, fields is not None, has_equality(type(value)))
        return _stand_in(self._keep(value), type(source_of(value)).__name__, traits, views)

    def _leave(self, value: Any) -> Any:
        return _find, (self._keep(value), type(value).__name__)

    def _keep(self, value: Any) -> Key:
        key = os.getpid(), id(value)
        self._table[key] = value
        return key


def _stand_in(key: Key, name: str, traits: Traits, views: dict[str, Any]) -> Any:
    """Its views are added once it exists, because they may lead back to it."""
    return _find, (key, name, traits.nature.name, *traits[1:]), (views,), None, None, _show


def _is_trusted_method(method: Any) -> bool:
    owner = method.__self__
    if owner is None or isinstance(owner, ModuleType):
        return _package_of(method) in _TRUSTED_MODULES
    if isinstance(owner, type):
        return _package_of(owner) in _TRUSTED_MODULES
    return type(owner) in _PICKLED_INLINE or (
        _package_of(type(owner)) == "ptc_runtime" and not isinstance(owner, Iterator)
    )


def _moment(value: Any) -> Any:
    """A datetime in a time zone that only the caller knows keeps its offset."""
    if type(value) is ZoneInfo or value.tzinfo is None or is_standard_zone(value.tzinfo):
        return NotImplemented
    offset = value.utcoffset()
    return _same, (value.replace(tzinfo=None if offset is None else timezone(offset)),)


def is_standard_zone(zone: Any) -> bool:
    return type(zone) is timezone or (type(zone) is ZoneInfo and zone.key is not None)


def _cell(cell: CellType) -> Any:
    try:
        return _empty_cell, (), (cell.cell_contents,), None, None, _fill_cell
    except ValueError:
        return _empty_cell, ()


_packed_units: Final[WeakKeyDictionary[Unit, bytes]] = WeakKeyDictionary()


def pack_unit(unit: Unit) -> bytes:
    if (packed := _packed_units.get(unit)) is None:
        positions = None if unit.positions is None else dict(unit.positions)
        fields = unit.code, ENTRY, unit.source, unit.exports, positions
        packed = _packed_units[unit] = marshal.dumps(fields)
    return packed


# What follows is called by the pickles.


@lru_cache(maxsize=128)
def load_unit(packed: bytes) -> Unit:
    code, _, *others = marshal.loads(packed)
    return Unit.load(code, *others)


def _make_function(home: Unit | str, code: bytes, closure: Any, defaults: Any, named_defaults: Any) -> Any:
    namespace = vars(import_module(home)) if isinstance(home, str) else home.entry.__globals__
    body = marshal.loads(code)
    if isinstance(home, str) and (rewrite := REWRITTEN.get(body.co_qualname)):
        return namespace[rewrite](**dict(zip(body.co_freevars, closure)))
    if isinstance(home, str):  # the code may be of a release that had other names in that module
        namespace = GRANTS | with_old_names(namespace)
    function = FunctionType(body, namespace, None, defaults, closure)
    function.__kwdefaults__ = named_defaults
    return function


def _empty_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, contents: tuple[Any]) -> None:
    (cell.cell_contents,) = contents


def _same(value: Any) -> Any:
    return value


def _singleton(number: int) -> Any:
    return SINGLETONS[number]


def _open(pickled: bytes) -> Any:
    return pickle.loads(pickled)[1]


def _find(key: Key, name: str, nature: str = "OBJECT", *traits: bool) -> Any:
    return find_in(_TABLE.get(), key, name, Traits(Nature[nature], *traits))


def _show(found: Any, views: tuple[dict[str, Any]]) -> None:
    if isinstance(found, StandIn):
        (found.views,) = views
