"""Messages from a worker: JSON, from which the host builds nothing but Lisp values.

A value is a JSON scalar, or `[n]` for the nth of a flat list of nodes, each a tag and more such values:

    (let [s #{:a}] [s s 1]) is [0] with ["vector", [1], [1], 1], ["set", [2]], ["keyword", "a"]

So sharing, cycles and great depth survive. Code cannot be said in this way. It goes into a pickle
after the JSON, which the host keeps sealed.
"""

import json
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import chain
from typing import Any, Final
from zoneinfo import ZoneInfo

from ptc_runtime.budget.meter import current_meter
from ptc_runtime.registry import REGISTRY, Builtin
from ptc_runtime.run import portable
from ptc_runtime.run.portable import Bundle, FrozenRecord, Sealed, Table
from ptc_runtime.run.stand_ins import StandIn, find_in
from ptc_runtime.text.regexes import Regex, compile_regex
from ptc_runtime.values import MISSING, NATIVE, Keyword, Opaque, Set
from ptc_runtime.values.decimals import EXACT, BigDecimal, adopt_decimal, decimal_text
from ptc_runtime.values.foreign.records import NamedRow, named_row
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.queues import Queue

_SHORT_TEXT: Final = 24
_SMALL_INTEGER: Final = 2**64
_DEEPEST_KEY: Final = 400  # Python hashes a tuple by recursion in C, with no check


def _row(names: Any, *items: Any) -> NamedRow:
    current_meter().awaits_receiver = True
    return named_row(tuple(names), items)


_MUTABLE: Final[dict[str, type]] = {
    "vector": list,
    "map": dict,
    "set": Set,
    "record": FrozenRecord,
    "bag": set,
}
_MUTABLE_TAGS: Final = {kind: tag for tag, kind in _MUTABLE.items()}


def _plain_decimal(text: str) -> Decimal:
    current_meter().awaits_receiver = True
    return Decimal(text, EXACT)


_Parts = Callable[[Any], Iterable[Any]]
_IMMUTABLE: Final[dict[str, tuple[type, _Parts, Callable[..., Any]]]] = {
    "tuple": (tuple, tuple, lambda *items: items),
    "row": (NamedRow, lambda row: (row._fields, *row), _row),
    "frozenset": (frozenset, tuple, lambda *items: frozenset(items)),
    "keyword": (Keyword, lambda keyword: (str(keyword),), lambda name: Keyword(str.__str__(name))),
    "decimal": (
        BigDecimal,
        lambda number: (decimal_text(number),),
        lambda text: adopt_decimal(Decimal(text, EXACT)),
    ),
    "plain decimal": (Decimal, lambda number: (decimal_text(number),), _plain_decimal),
    "bytes": (bytes, lambda data: (data.hex(),), bytes.fromhex),
    "bytearray": (bytearray, lambda data: (data.hex(),), bytearray.fromhex),
    "range": (range, lambda r: (r.start, r.stop, r.step), range),
    "date": (date, lambda day: (day.year, day.month, day.day), date),
    "instant": (
        datetime,
        lambda t: (t.replace(tzinfo=None).isoformat(), t.tzinfo, t.fold),
        lambda text, zone, fold: datetime.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    ),
    "duration": (timedelta, lambda span: (span.days, span.seconds, span.microseconds), timedelta),
    "offset": (timezone, lambda zone: zone.__getinitargs__(), timezone),
    "zone": (ZoneInfo, lambda zone: (zone.key,), ZoneInfo),
    "regex": (Regex, lambda regex: (regex.source,), compile_regex),
    "builtin": (Builtin, lambda builtin: (builtin.name,), REGISTRY.__getitem__),
}
"""For each tag: the type, how to take one apart, and how to put it together."""
_IMMUTABLE_TAGS: Final = {kind: (tag, parts) for tag, (kind, parts, _) in _IMMUTABLE.items()}

_write: Final = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_read: Final = json.JSONDecoder().raw_decode


def encode(message: tuple[Any, ...], kept: Table | None = None) -> bytes:
    """Adds to `kept` what must stay in this process, for a later run that opens the sealed part."""
    writer = _TableWriter()
    text = _write([writer.write(message), writer.nodes]).encode(errors="surrogatepass")
    if not writer.code:
        return text
    kept = {} if kept is None else kept
    pickled = portable.dumps(writer.code, kept)
    return b"\0".join([text, b"part" if kept else b"whole", pickled])


def decode(payload: bytes, table: Table) -> tuple[list[Any], Bundle | None]:
    """`table` has the host's objects that the worker was told of. Raises any exception for nonsense."""
    text, *sealed = payload.split(b"\0", 2)
    message, nodes = _read(text.decode(errors="surrogatepass"))[0]
    bundle = Bundle(sealed[1], table, is_whole=sealed[0] == b"whole") if sealed else None
    return _TableReader(table, bundle).read(message, nodes) if nodes else message, bundle


class _TableWriter:
    def __init__(self) -> None:
        self.nodes: list[list[Any]] = []
        self.code: list[Any] = []
        self._references: dict[int, tuple[int]] = {}
        self._written: list[Any] = []  # kept alive, so that no other value takes the id of one
        self._unfilled: list[tuple[list[Any], Any]] = []

    def write(self, values: Iterable[Any]) -> list[Any]:
        written, meter, steps = self._values(values), current_meter(), 0
        while self._unfilled:
            node, collection = self._unfilled.pop()
            is_map = isinstance(collection, dict)
            node += self._values(chain.from_iterable(collection.items()) if is_map else collection)
            if (steps := steps + len(node)) > 4096:
                steps = 0
                meter.check_time()
        return written

    def _values(self, values: Iterable[Any]) -> list[Any]:
        written, references = [], self._references
        for value in values:
            kind = type(value)
            if (
                (kind is str and len(value) <= _SHORT_TEXT)
                or (kind is int and -_SMALL_INTEGER < value < _SMALL_INTEGER)
                or kind is float
                or kind is bool
                or value is None
            ):
                written.append(value)
            elif kind in portable.BUILT_ON_DEMAND:
                written += self._values([value.realize()])
            else:
                written.append(references.get(id(value)) or self._add(value))
        return written

    def _add(self, value: Any) -> tuple[int]:
        """A mutable node is filled later, and the parts of any other come before it."""
        if (tag := _MUTABLE_TAGS.get(type(value))) is not None:
            node = [tag]
            self._unfilled.append((node, value))
        else:
            node = self._immutable(value)
        reference = self._references[id(value)] = (len(self.nodes),)
        self.nodes.append(node)
        self._written.append(value)
        return reference

    def _immutable(self, value: Any) -> list[Any]:
        kind: type = type(value)
        if kind is str:
            return ["text", value]
        if kind is int:
            return ["integer", f"{value:x}"]
        if kind in _IMMUTABLE_TAGS:
            tag, parts = _IMMUTABLE_TAGS[kind]
            return [tag, *self._values(parts(value))]
        if id(value) in portable.SINGLETON_NUMBERS:
            return ["singleton", portable.SINGLETON_NUMBERS[id(value)]]
        if isinstance(value, StandIn):
            return ["host", *value.key, kind.__name__]
        if isinstance(value, Opaque | Sorted | Queue):
            fields = [getattr(value, name, MISSING) for name in _fields(kind)]
            return ["opaque", _name_of(kind), *self._values(fields)]
        self.code.append(value)
        return ["sealed", len(self.code) - 1]


class _TableReader:
    def __init__(self, table: Table, bundle: Bundle | None) -> None:
        self._table, self._bundle = table, bundle
        self._made: list[Any] = []
        self._depths: dict[int, int] = {}

    def read(self, values: list[Any], nodes: list[list[Any]]) -> list[Any]:
        made = self._made
        for node in nodes:
            kind = _MUTABLE.get(node[0])
            made.append(self._immutable(node[0], self._values(node[1:])) if kind is None else kind())
        for node, value in zip(nodes, made):
            if node[0] in _MUTABLE:
                parts = self._values(node[1:])
                if type(value) is list:
                    value += parts
                else:
                    value.update(zip(parts[::2], parts[1::2]) if isinstance(value, dict) else parts)
        return self._values(values)

    def _values(self, written: list[Any]) -> list[Any]:
        made = self._made
        return [made[value[0]] if type(value) is list else value for value in written]

    def _immutable(self, tag: str, parts: list[Any]) -> Any:
        if tag in _IMMUTABLE:
            value = _IMMUTABLE[tag][2](*parts)
            if isinstance(value, tuple):
                depth = self._depths[id(value)] = 1 + max([0, *(self._depths.get(id(p), 0) for p in parts)])
                if depth > _DEEPEST_KEY:
                    raise RecursionError
            return value
        match tag, parts:
            case "text", [str(text)]:
                return text
            case "integer", [str(digits)]:
                return int(digits, 16)
            case "singleton", [int(number)]:
                return portable.SINGLETONS[number]
            case "host", [int(process), int(identity), str(name)]:
                return find_in(self._table, (process, identity), name)
            case "sealed", [int(index)] if self._bundle is not None:
                return Sealed(self._bundle, index)
            case "opaque", [str(name), *fields]:
                kind = next(kind for kind in (Sorted, Queue, *NATIVE) if _name_of(kind) == name)
                if issubclass(kind, Opaque | Sorted | Queue) and kind not in _IMMUTABLE_TAGS:
                    return _with_fields(kind, fields)
        raise ValueError(tag)


def _with_fields(kind: type, fields: list[Any]) -> Any:
    value: Any = object.__new__(kind)
    for name, field in zip(_fields(kind), fields, strict=True):
        setattr(value, name, field)
    return value


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _fields(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
