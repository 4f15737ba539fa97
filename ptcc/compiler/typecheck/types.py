"""A type is a set of values: their kinds, and what else is known about the values of each kind.

Whatever an expression can give is within its type. So a type may be too wide, and an error
is reported only if no value of the type would do.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from typing import Any, Final

from ptc_runtime.registry import Builtin
from ptc_runtime.run.columns import ITEMS, KEYS, VALUES, DataPath, step_for
from ptc_runtime.time.temporal import LocalTime
from ptc_runtime.values import TIMES, Keyword
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.queues import Queue
from ptcc.compiler import ir

NIL, FALSE, TRUE, INT, FLOAT, DECIMAL, STR, KW, VEC, SET, MAP, FN, REGEX, TIME, OTHER = (
    1 << n for n in range(15)
)
ALL: Final = (1 << 15) - 1
OPTIONAL: Final = 1 << 15
"""A nil that a signature warns of. That of `(first xs)` is seldom real, and earns no warning."""
UNSET: Final = 1 << 16
"""In the type of a field: the map may lack it."""

NILS: Final = NIL | OPTIONAL
BOOL: Final = TRUE | FALSE
NUM: Final = INT | FLOAT | DECIMAL
TEXT: Final = STR | KW
FALSY: Final = NILS | FALSE
TRUTHY: Final = ALL & ~FALSY
SEQABLE: Final = NILS | VEC | SET | MAP | STR
CALLABLE: Final = FN | KW | STR | MAP | SET | VEC

MOST_FIELDS: Final = 256
_MOST_PARTS: Final = 16
_HEAVIEST: Final = 4096
"""A type weighs twice what it holds, so this bounds depth as well as size."""
_MOST_PATHS: Final = 16
_LONGEST_PATH: Final = 16

Paths = frozenset[DataPath]
"""Where in a run's data values come from. Only `dataflow` starts any."""
NO_PATHS: Final[Paths] = frozenset()


class Type:
    """Never changed. A detail that is None is unknown."""

    __slots__ = ("constant", "entries", "function", "items", "kinds", "paths", "weight")

    def __init__(
        self,
        kinds: int,
        constant: Any = None,
        items: "Items | None" = None,
        entries: "Entries | None" = None,
        function: "Function | None" = None,
        paths: Paths = NO_PATHS,
    ) -> None:
        self.kinds = kinds
        self.constant = constant
        """The only value, for a number, a string or a keyword."""
        self.items = items
        self.entries = entries
        self.function = function
        self.paths = paths
        """If there are any, each value is found at one of them, or is nil or empty."""
        weight = 1
        if items is not None:
            weight += items.weight
        if entries is not None:
            weight += entries.weight
        if weight > _HEAVIEST:
            self.items, self.entries, weight = None, None, 1
        self.weight: int = weight

    @property
    def item(self) -> "Type":
        """Of the vectors and sets among these values."""
        if self.items is not None:
            return self.items.item
        return inside(self.paths, ITEMS) if self.kinds & (VEC | SET) else NEVER

    @property
    def parts(self) -> "Sequence[Type] | None":
        """Each item in turn, if this is sure to be a vector of one length."""
        return self.items.parts if self.kinds == VEC and self.items is not None else None

    @property
    def has_items(self) -> bool:
        """Whether each of these values is a collection or a string that is not empty."""
        if self.kinds == MAP and self.entries is not None:
            return any(not field.kinds & UNSET for field in self.entries.fields.values())
        if self.kinds & ~(VEC | SET):
            return self.kinds == STR and bool(self.constant)
        return self.items is not None and self.items.has_items

    def only(self, kinds: int) -> "Type":
        """Those values that are of these kinds. To allow NIL but not OPTIONAL silences the warning."""
        kept = self.kinds & kinds
        if kept == self.kinds:
            return self
        if self.kinds & OPTIONAL and not kinds & OPTIONAL:
            kept |= kinds & NIL
        items = self.items if kept & (VEC | SET) else None
        entries = self.entries if kept & MAP else None
        constant = self.constant if kept & (NUM | TEXT) else None
        return Type(kept, constant, items, entries, self.function if kept & FN else None, self.paths)


class Items:
    __slots__ = ("has_items", "item", "parts", "weight")

    def __init__(self, item: Type, parts: Sequence[Type] | None = None, has_items: bool = False) -> None:
        weight = item.weight if parts is None else item.weight + sum([part.weight for part in parts])
        if 2 * weight >= _HEAVIEST:
            parts, weight = None, item.weight
        self.item, self.parts, self.has_items = item, parts, has_items
        self.weight: int = 2 * weight


class Entries:
    __slots__ = ("declared", "fields", "key", "paths", "rest", "weight")

    def __init__(
        self, fields: dict[str, Type], key: Type, rest: Type, declared: bool = False, paths: Paths = NO_PATHS
    ) -> None:
        self.fields = fields
        self.key = key
        """Of all the keys, those of the fields too."""
        self.rest = rest
        """Of the values that are not in `fields`."""
        self.declared = declared
        """Whether a signature lists the fields, so that others are possible but unlikely."""
        self.paths = paths
        """If there are any, the rest of the fields are those of the maps found there."""
        weight = key.weight + rest.weight
        for field in fields.values():
            weight += field.weight
        self.weight: int = 2 * weight if len(fields) <= MOST_FIELDS else _HEAVIEST

    @property
    def listed(self) -> bool:
        """Whether `fields` has all that a program should expect."""
        return self.declared or not self.rest.kinds

    @property
    def value(self) -> Type:
        rest = inside(self.paths, VALUES) if self.paths else self.rest
        return join_all([rest, *self.fields.values()]).only(~UNSET)

    def field(self, name: str) -> Type:
        if (known := self.fields.get(name)) is not None:
            return known
        return join(inside(self.paths, step_for(name)) if self.paths else self.rest, ABSENT)

    def with_fields(self, fields: dict[str, Type]) -> "Entries":
        return Entries(fields, self.key, self.rest, self.declared, self.paths)


NEVER: Final = Type(0)
ANY: Final = Type(ALL)
FAILED: Final = Type(ALL)
"""Stands for the value of a call that fails, so that the faults after it are found too."""
ABSENT: Final = Type(UNSET)
NOTHING: Final = Type(NIL)
YES, NO, BOOLEAN = Type(TRUE), Type(FALSE), Type(BOOL)
INTEGER, STRING, KEYWORD = Type(INT), Type(STR), Type(KW)

_KINDS: Final = {int: INT, float: FLOAT, BigDecimal: DECIMAL, str: STR, Keyword: KW}


Place = ir.Variable | str
"""What always reads the same, so that a test can narrow it: a local, an input or a definition."""
Locals = dict[Place, Type]


class Closure:
    __slots__ = ("captured", "last_locals", "node")

    def __init__(self, node: ir.Fn, captured: Locals) -> None:
        self.node, self.captured = node, captured
        self.last_locals: Locals | None = None
        """As the latest call left them."""


class Combination:
    """What a builtin such as `comp` made of its arguments. With no `maker`, it may call any of them."""

    __slots__ = ("maker", "parts")

    def __init__(self, maker: str | None, parts: Sequence[Type]) -> None:
        self.maker, self.parts = maker, parts


Function = Builtin | Closure | Combination


def of_constant(value: Any) -> Type:
    if kind := _KINDS.get(type(value)):
        return Type(kind, value)
    if value is None or type(value) is bool:
        return NOTHING if value is None else YES if value else NO
    if type(value) is Queue:
        return collection(VEC, NEVER)
    return Type(TIME if type(value) in TIMES or type(value) is LocalTime else OTHER)


def collection(kinds: int, item: Type, *, has_items: bool = False) -> Type:
    return Type(kinds, None, Items(item, None, has_items))


def vector(parts: Sequence[Type]) -> Type:
    return Type(VEC, None, Items(join_all(parts), parts if len(parts) <= _MOST_PARTS else None, bool(parts)))


def mapping(fields: dict[str, Type], key: Type, rest: Type, declared: bool = False) -> Type:
    return Type(MAP, None, None, Entries(fields, key, rest, declared))


def traced(paths: Collection[DataPath]) -> Type:
    """Whatever the run's data has at these paths."""
    if not 0 < len(paths) <= _MOST_PATHS or max(map(len, paths)) > _LONGEST_PATH:
        return ANY
    paths = frozenset(paths)
    return Type(ALL, None, None, Entries({}, ANY, ANY, False, paths), None, paths)


def inside(paths: Paths, step: str) -> Type:
    return traced([(*path, step) for path in paths]) if paths else ANY


def verdict(can_hold: object, can_fail: object) -> Type:
    return (BOOLEAN if can_fail else YES) if can_hold else NO


def items_of(seqable: Type) -> Type:
    """What walking a value of this type gives."""
    item, kinds = seqable.item, seqable.kinds
    if item is ANY or (seqable.paths and seqable.items is None and kinds & (VEC | SET)):
        return item
    if seqable.paths:
        return inside(seqable.paths, ITEMS) if kinds & (VEC | SET | MAP | STR) else NEVER
    if kinds & STR and seqable.constant != "":
        item = join(item, STRING)
    if kinds & MAP:
        key, value = keys_and_values(seqable)
        if key.kinds:
            item = join(item, vector((key, value)))
    return item


def keys_and_values(maps: Type) -> tuple[Type, Type]:
    if maps.paths and maps.entries is not None:
        return inside(maps.paths, KEYS), maps.entries.value
    if maps.entries is not None:
        return maps.entries.key, maps.entries.value
    return (ANY, ANY) if maps.kinds & MAP else (NEVER, NEVER)


def join_all(types: Iterable[Type]) -> Type:
    return reduce(join, types, NEVER)


def join(a: Type, b: Type) -> Type:
    """The values of both. It is `a` itself if `b` adds nothing, which is how loops know to stop."""
    if a is b or not b.kinds:
        return a
    if not a.kinds:
        return b
    kinds = a.kinds | b.kinds
    if (a is ANY or b is ANY) and not kinds & UNSET:
        return ANY
    constant = a.constant if a.kinds == b.kinds and a.constant == b.constant else None
    items, entries, function = a.items, a.entries, a.function
    paths = _join_paths(a, b) if a.paths or b.paths else NO_PATHS
    if paths:
        items = None
    elif a.paths or b.paths:
        items = Items(join(a.item, b.item))
    elif b.kinds & (VEC | SET):
        items = _join_items(items, b.items) if a.kinds & (VEC | SET) else b.items
    if b.kinds & MAP:
        entries = _join_entries(entries, b.entries) if a.kinds & MAP else b.entries
    if b.kinds & FN and function is not b.function:
        function = None if a.kinds & FN else b.function
    if kinds == a.kinds and constant is a.constant and function is a.function:  # noqa: SIM102
        if items is a.items and entries is a.entries and paths == a.paths:
            return a
    return Type(kinds, constant, items, entries, function, paths)


def _join_paths(a: Type, b: Type) -> Paths:
    """A default such as `[]` or `{}` adds nothing to what can be found in data."""
    for side in (a, b):
        kinds = side.kinds & ~(NILS | UNSET)
        if not side.paths and kinds and (kinds & ~(VEC | SET | MAP) or items_of(side).kinds):
            return NO_PATHS
    return a.paths | b.paths


def _join_items(a: Items | None, b: Items | None) -> Items | None:
    if a is None or b is None:
        return None
    item, parts = join(a.item, b.item), None
    if a.parts is not None and b.parts is not None and len(a.parts) == len(b.parts):
        parts = list(map(join, a.parts, b.parts))
        if item is a.item and parts == list(a.parts):
            return a
    has_items = a.has_items and b.has_items
    if item is a.item and a.parts is None and has_items == a.has_items:
        return a
    return Items(item, parts, has_items)


def _join_entries(a: Entries | None, b: Entries | None) -> Entries | None:
    if a is None or b is None:
        return None
    if a is b:
        return a
    fields = {name: join(a.field(name), b.field(name)) for name in a.fields | b.fields}
    key, rest = join(a.key, b.key), join(a.rest, b.rest)
    declared = (a.declared or b.declared) and a.listed and b.listed
    paths = paths_of_both(a, b)
    if key is a.key and rest is a.rest and (declared, paths, fields) == (a.declared, a.paths, a.fields):
        return a
    return Entries(fields, key, rest, declared, paths)


def paths_of_both(a: Entries, b: Entries) -> Paths:
    """None are known if either has fields that are neither listed nor from data."""
    return a.paths | b.paths if (a.paths or not a.rest.kinds) and (b.paths or not b.rest.kinds) else NO_PATHS
