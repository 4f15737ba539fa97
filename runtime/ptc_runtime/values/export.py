"""Values on their way out, to the caller or to a tool: plain Python that shares nothing with the program."""

from collections.abc import Callable
from decimal import Decimal
from gc import get_referents
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, SLOT, SMALL, current_meter, paced, spend
from ptc_runtime.budget.stack import CHECK_DUE, needs_new_stack, on_new_stack, recursive, too_deep
from ptc_runtime.errors import Fault
from ptc_runtime.values import MISSING, PLAIN_SCALARS, TIMES, Deferred, Keyword, Opaque, Set, Stream
from ptc_runtime.values.adopt import HostObject, Unread, adopt, as_record
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.foreign import iterators
from ptc_runtime.values.foreign.readers import Nature, Proxy, nature_of, reader_for
from ptc_runtime.values.foreign.records import NamedRow, named_row
from ptc_runtime.values.keys import from_key, to_key
from ptc_runtime.values.order import sorted_entries, sorted_members
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import show

_Walk = Callable[[Any, int, Callable[[Any], Any]], Any]

_DEEPEST: Final = 500  # the host's `repr`, `==` and `json.dumps` give up at about twice this
_FEW: Final = 8
_LEAVE_AS_DATA: Final = (Nature.VALUE, Nature.MODEL)
_all_plain_keys: Final = frozenset({str, int}).issuperset
_all_names: Final = frozenset({str, Keyword}).issuperset
_all_scalars: Final = PLAIN_SCALARS.issuperset


def as_result(value: Any) -> Any:
    """What the caller gets. `MISSING` asks for the data that a program sees in the caller's object."""
    if type(value) is NamedRow:
        return list(value)
    if type(value) is not HostObject:
        return float(value) if type(value) is BigDecimal else value.text()
    nature = reader_for(type(value.original)).nature
    if nature is Nature.ONE_SHOT:
        return _iterator(value.original)
    return MISSING if nature is Nature.ROW else value.original


def _as_exact_result(value: Any) -> Any:
    if type(value) is not BigDecimal and type(value) is not NamedRow:
        return as_result(value)
    current_meter().awaits_receiver = True
    return Decimal(value) if type(value) is BigDecimal else value


def as_data(value: Any) -> Any:
    """For a receiver that takes no objects: only those that are closed stay."""
    if type(value) is not HostObject:
        return _as_exact_result(value)
    return value.original if type(adopt(value.original)) in (HostObject, Unread) else MISSING


def _iterator(value: Any) -> Any:
    if isinstance(value, Proxy):  # the host decides
        return value
    return MISSING if iterators.is_touched(value) else iterators.handed_over(value)


def export_exact(value: Any) -> Any:
    """As `export`, but decimals and named tuples stay so, until `as_declared` knows who receives them."""
    kind = type(value)
    return value if kind in PLAIN_SCALARS else _walk_for(kind, _other)(value, 0, _as_exact_result)


def for_tool(arguments: Any, declared: Callable[[Any], Any], bind: Callable[[Any], Any]) -> tuple[Any, Any]:
    """A copy for the log, and what `bind` makes of another. A tool gets the caller's objects themselves."""
    lent = []

    def as_argument(value: Any) -> Any:
        if type(value) is not HostObject:
            return _as_exact_result(value)
        if reader_for(type(value.original)).nature is not Nature.ONE_SHOT:
            return value.original
        lent.append(value.original)
        return _iterator(value.original)

    logged = declared(export(arguments, 0, as_argument))
    keywords = bind(export(logged, 0, as_argument))
    for iterator in lent:
        iterators.lend(iterator)
    return logged, keywords


def cache_key(arguments: Any) -> Any:
    """Equal for calls that may share a result. The caller's objects are not read, and count by identity."""
    return to_key(export(arguments, 0, _by_identity))


def _by_identity(value: Any) -> Any:
    return _Identity(value.original) if type(value) is HostObject else _as_exact_result(value)


class _Identity(HostObject):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and HostObject(self.original) == HostObject(other.original)

    def __hash__(self) -> int:
        return hash(self.original) if type(self.original) is bytes else id(self.original)


def export(value: Any, depth: int = 0, opaque: Callable[[Any], Any] = as_result) -> Any:
    """`opaque` says what becomes of decimals, of functions and the like, and of the caller's objects."""
    kind = type(value)
    return value if kind in PLAIN_SCALARS else _walk_for(kind, _other)(value, depth, opaque)


def _keyword(keyword: Keyword, depth: int, opaque: Callable[[Any], Any]) -> str:
    return str.__str__(keyword)


@recursive
def _other(value: Any, depth: int, opaque: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if depth > _DEEPEST:
        raise too_deep()
    if kind is Sorted and type(adopt(value)) is Set:
        return _vector(value.walk(), depth, opaque)
    if kind is Set:
        return _vector(sorted_members(value), depth, opaque)
    if kind is Stream:
        return _items(paced(value.start(), SLOT), depth + 1, opaque)
    if kind in TIMES:
        return value
    if kind is BigDecimal:
        return opaque(value)
    if kind is HostObject:
        return value.original
    if isinstance(value, Opaque):
        return opaque(value)
    if not isinstance(value, Deferred):
        if nature_of(value) not in _LEAVE_AS_DATA and (left := opaque(HostObject(value))) is not MISSING:
            return left
        if (record := as_record(value)) is not value and _all_names(map(type, record)):
            return opaque(named_row(tuple(record), _items(record.values(), depth + 1, opaque)))
    return export(adopt(value), depth, opaque)


def _vector(vector: list[Any], depth: int, opaque: Callable[[Any], Any]) -> list[Any]:
    if depth > _DEEPEST:
        raise too_deep()
    if next(CHECK_DUE) and needs_new_stack():  # `@recursive` would double the cost of a short one
        return on_new_stack(_vector, vector, depth, opaque)
    if len(vector) <= _FEW:
        return _items(vector, depth + 1, opaque) if vector else []
    spend(64 + len(vector) * SLOT)
    if _all_scalars(map(type, vector)):
        return vector.copy()
    plain: list[Any] = []
    for start in range(0, len(vector), SMALL):
        plain += _rows(vector[start : start + SMALL], depth + 1, opaque)
    return plain


def _rows(rows: list[Any], depth: int, opaque: Callable[[Any], Any]) -> list[Any]:
    """`_items`, with no call for each if all are small maps or flat vectors. This is most results."""
    kinds = {*map(type, rows)}
    if kinds not in ({dict}, {list}) or (size := sum(map(len, rows))) > SMALL * SMALL or depth > _DEEPEST:
        spend()
        return _items(rows, depth, opaque)
    spend(len(rows) * 64 + size * SLOT if list in kinds else len(rows) * 2 * ENTRY + size * 3 * SLOT)
    # The referents are the items, and all keys but plain strings. Nothing else lists them as quickly.
    if _all_scalars(map(type, referents := get_referents(*rows))):
        return list(map(list.copy, rows) if list in kinds else map(dict.copy, rows))
    if list in kinds:
        return _items(rows, depth, opaque)
    if len(referents) > size:
        return _records(rows, depth, opaque)
    copies = list(map(dict.copy, rows))
    for plain in copies:
        for key, item in plain.items():
            if type(item) not in PLAIN_SCALARS:
                plain[key] = _walk_for(type(item), _other)(item, depth + 1, opaque)
    return copies


def _records(rows: list[dict[Any, Any]], depth: int, opaque: Callable[[Any], Any]) -> list[Any]:
    """`_map` for each of `rows`, which share one string for each keyword."""
    names: dict[Keyword, str] = {}
    copies: list[Any] = []
    for row in rows:
        plain = {}
        for key, item in row.items():
            if type(key) is not str:
                if type(key) is not Keyword:
                    key = _encoded_key(key, opaque)
                else:
                    key = names.get(key) or names.setdefault(key, str.__str__(key))
            kind = type(item)
            plain[key] = item if kind in PLAIN_SCALARS else _walk_for(kind, _other)(item, depth + 1, opaque)
        if len(plain) != len(row):
            raise _entry_lost(row)
        copies.append(plain)
    return copies


def _items(items: Any, depth: int, opaque: Callable[[Any], Any]) -> list[Any]:
    plain: list[Any] = []
    for item in items:
        kind = type(item)
        plain.append(item if kind in PLAIN_SCALARS else _walk_for(kind, _other)(item, depth, opaque))
    return plain


def _map(mapping: dict[Any, Any], depth: int, opaque: Callable[[Any], Any]) -> dict[Any, Any]:
    if depth > _DEEPEST:
        raise too_deep()
    if next(CHECK_DUE) and needs_new_stack():
        return on_new_stack(_map, mapping, depth, opaque)
    entries: Any = mapping.items()
    if len(mapping) > _FEW:
        spend(len(mapping) * ENTRY)
        if _all_plain_keys(map(type, mapping)):
            if _all_scalars(map(type, mapping.values())):
                return mapping.copy()
            if len(mapping) > 2 * _FEW:  # more likely an index than a record
                return dict(zip(mapping, _vector([*mapping.values()], depth, opaque)))
        entries = entries if len(mapping) <= SMALL else paced(entries)
    plain = {}
    for key, item in entries:
        if type(key) is not str:
            key = str.__str__(key) if type(key) is Keyword else _encoded_key(key, opaque)
        kind = type(item)
        plain[key] = item if kind in PLAIN_SCALARS else _walk_for(kind, _other)(item, depth + 1, opaque)
    if len(plain) != len(mapping):
        raise _entry_lost(mapping)
    return plain


def _entry_lost(mapping: dict[Any, Any]) -> Fault:
    return Fault(
        "runtime_error",
        f"two keys of {show(mapping, 80)} are one key in Python, so an entry would be lost",
        hint="Python takes true for 1 and false for 0; convert the keys with `str`",
        blame=False,
    )


def _encoded_key(key: Any, opaque: Callable[[Any], Any]) -> Any:
    if type(key) is tuple and len(key) <= _FEW:
        return key if _all_scalars(map(type, key)) else _key(from_key(key), opaque)
    return key if type(key) in PLAIN_SCALARS else _key(from_key(key), opaque)


def _key(value: Any, opaque: Callable[[Any], Any]) -> Any:
    """A collection becomes a tuple, which Python can hash."""
    value = adopt(value)
    if type(value) is dict:
        value = sorted_entries(value)
    elif type(value) is Set:
        value = sorted_members(value)
    if type(value) is list:
        return tuple(_key(item, opaque) for item in paced(value, SLOT))
    return export(value, 0, opaque)


_WALKS: Final[dict[type, _Walk]] = {dict: _map, list: _vector, Keyword: _keyword}
_walk_for: Final[Callable[[type, _Walk], _Walk]] = _WALKS.get
