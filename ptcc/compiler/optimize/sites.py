"""What can be known of a value.

A `Site` stands for all the collections that one place in the program builds. It has facts for what they
hold, and says whether code that is not followed can get at them. The caller's data, and whatever
a builtin makes, is `FOREIGN`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Final, NamedTuple

from ptcc.compiler import kinds
from ptcc.compiler.ir import Const, Fn, Node
from ptcc.compiler.kinds import ANY, LIST, NEVER, OWN_DICT


class Fact(NamedTuple):
    kind: int
    sites: frozenset["Site"] = frozenset()

    def __or__(self, other: "Fact") -> "Fact":
        return Fact(self.kind | other.kind, self.sites | other.sites)

    def without(self, kind: int) -> "Fact":
        return Fact(self.kind & ~kind, self.sites)


NOTHING: Final = Fact(NEVER)


class Cell:
    """A fact that only grows."""

    __slots__ = ("fact", "read_in")

    def __init__(self) -> None:
        self.fact = NOTHING
        self.read_in = 0
        """The latest round that read it."""


@dataclass(slots=True, eq=False)
class Site:
    kind: int
    """`LIST`, `OWN_DICT` or `SET`; or `ANY` for a changed copy of a foreign value."""
    function: Fn | None = None
    """The one whose code builds it."""
    always: set[object] = field(default_factory=set)
    """The constant keys or positions that are certainly there."""
    named: dict[object, Cell] = field(default_factory=dict)
    """What is stored under each constant key. Spellings that can find one another share a cell."""
    unnamed: Cell = field(default_factory=Cell)
    parts: Cell = field(default_factory=Cell)
    """Both together."""
    keys: Cell = field(default_factory=Cell)
    spellings: set[str] = field(default_factory=set)
    stores: dict[Node, int] = field(default_factory=dict)
    """The nodes that put something into it, each with its depth of loops."""
    readers: set[Node] = field(default_factory=set)
    """Those that take something out."""
    is_returned: bool = False
    escapes: bool = False
    """Is given to a builtin, a function or a definition, which may keep it or look at all of it."""
    shows_keys: bool = False
    is_entry: bool = False
    has_other_parts: bool = False
    """Holds more than its `stores` show."""


FOREIGN: Final = Site(ANY)
UNKNOWN: Final = Fact(ANY, frozenset({FOREIGN}))


@cache
def of_kind(kind: int) -> Fact:
    """For a value of which no more is known."""
    return Fact(kind) if kinds.within(kind, kinds.SCALAR | kinds.KEYWORD) else Fact(kind, UNKNOWN.sites)


def constant_key(key: Node | None) -> object:
    """None unless it is a name or an integer."""
    is_name = type(key) is Const and (isinstance(key.value, str) or type(key.value) is int)
    return key.value if type(key) is Const and is_name else None


def cell_name(name: object) -> object:
    return name.replace("-", "_") if isinstance(name, str) else name


def reached_from(sites: Iterable[Site]) -> set[Site]:
    pending, reached = [*sites], set[Site]()
    while pending:
        if (site := pending.pop()) is not FOREIGN and site not in reached:
            reached.add(site)
            pending += site.parts.fact.sites
    return reached


def has_key(whole: Fact, name: object) -> bool:
    """Whether it is certainly a dict or a list that has this constant key or position."""
    is_native = kinds.within(whole.kind, LIST) or kinds.within(whole.kind, OWN_DICT)
    return name is not None and is_native and all(name in site.always for site in whole.sites)
