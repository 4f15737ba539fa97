"""Follows what Clojure would hold in another order, from where it is made to where the order shows.

(first (conj '(1 2) 0))        warns: Clojure adds to the front of a list
(count (conj '(1 2) 0))        does not
(peek (conj '() 1 2))          nor does this: a stack that starts empty is Clojure's, mirrored
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from enum import Enum, auto
from typing import Any, Final, NamedTuple

from ptcc.compiler import ir
from ptcc.compiler.expand.differences.flow import ANY_KEY, Application, Cell, Container, Flow, Spellings
from ptcc.compiler.outline import Outline


class Kind(Enum):
    """What a value is in Clojure."""

    NIL = auto()
    EMPTY = auto()  # a list or a sequence, as are the next two
    SINGLE = auto()
    LIST = auto()
    MIRRORED = auto()  # a list with the same items as ptcc's vector, last first
    REORDERED = auto()  # any collection whose items or order may not be ptcc's
    VECTOR = auto()
    MAP = auto()
    ENDLESS = auto()
    RANKED = auto()  # a sorted sequence
    ORDERED_MAP = auto()  # a map that is walked in the order in which it was filled


class Fact(NamedTuple):
    kind: Kind
    code: str = "sequence_order"
    """Of the warning that it can lead to."""
    site: ir.Node | None = None
    """Where the order came to differ."""


class Added(NamedTuple):
    """A map that was given this key."""

    key: str
    is_keyword: bool


NIL: Final = Fact(Kind.NIL)
_LISTS: Final = (Kind.EMPTY, Kind.SINGLE, Kind.LIST, Kind.MIRRORED)
DIFFERENT: Final = (Kind.MIRRORED, Kind.REORDERED)

_LAZY: Final = {
    "map", "filter", "remove", "keep", "mapcat", "concat", "distinct", "flatten", "seq", "sequence", "#for",
    "doall",
}  # fmt: skip
_BY_POSITION: Final = {
    "rest", "next", "nthrest", "nthnext", "drop", "drop-while", "drop-last", "butlast", "take", "take-while",
    "take-last", "take-nth", "cons", "map-indexed", "keep-indexed", "interleave", "interpose", "partition",
    "partition-all", "partition-by", "dedupe", "reductions",
}  # fmt: skip
_SEQUENCES: Final = {
    *_LAZY, *_BY_POSITION, "reverse", "sort", "sort-by", "keys", "vals", "range", "repeat", "re-seq", "pmap",
}  # fmt: skip
_VECTORS: Final = {"vec", "mapv", "filterv"}
_KEEP_ORDER: Final = {*_LAZY, *_VECTORS, "reverse", "keys", "vals", "some"}
"""Given items in another order, these give theirs in another order, which may never show."""
IGNORE_ORDER: Final = {
    "count", "empty?", "set", "frequencies", "sort", "sort-by", "sum", "sum-by", "avg", "avg-by", "every?",
    "not-any?", "not-every?", "contains?", "nil?", "some?", "not", "boolean", "coll?", "sequential?", "map?",
    "set?", "string?", "number?", "vector?", "seq?", "list?", "+", "*", "max", "min", "Math/max", "Math/min",
    "clojure.set/union",
    "clojure.set/intersection", "clojure.set/difference",
}  # fmt: skip
_WALK_MAPS: Final = {*_KEEP_ORDER, *_BY_POSITION, "first", "second", "last", "reduce-kv", "#doseq", "join"}
_PASSED_ON_BY: Final = {
    Kind.RANKED: {*_KEEP_ORDER, *_BY_POSITION},
    Kind.ENDLESS: {*_LAZY, "rest", "next", "drop", "cons"},
}
_TESTS: Final = {"nil?", "some?", "not", "seq", "empty?"}

Rule = Callable[["Orders", Application], None]
_RULES: Final[dict[str, Rule]] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def declare(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return declare


class Orders(Flow):
    def __init__(self, outline: Outline, spellings: Spellings) -> None:
        super().__init__(spellings)
        self.found: dict[tuple[str, ir.Node], None] = {}
        """The code and the place of each warning."""
        self.conforming: set[ir.Node] = set()
        """Places that mean what they do in Clojure after all, such as `conj` on an endless sequence."""
        self.updated: list[tuple[Container, Cell]] = []
        self._observed: set[Cell] = set()
        self._tested: set[ir.Variable] = set()
        for node in outline.nodes:
            self._note(node)
        self.connect(outline)
        self.observe(self.cell(outline.program))
        self.solve()
        for container, old in self.updated:
            if not container.is_filled:  # so its first `update` finds nothing
                self.add(old, NIL)
        self.solve()

    def _note(self, node: ir.Node) -> None:
        if type(node) is ir.Const and node.value is None:
            self.add(self.cell(node), NIL)
        elif type(node) is ir.Fn and node.rest is not None:
            self.add(self.cell(node.rest), Fact(Kind.LIST))
        elif type(node) is ir.Or and len(tests := [*filter(_tells_lists_apart, node.args)]) > 1:
            self.conforming.update(tests)
        elif type(node) is ir.If and _tells_lists_apart(node.test):
            later = node.otherwise  # no list or vector gets as far as these tests
            while type(later) is ir.If and not _tells_lists_apart(later.test):
                later = later.otherwise
            if type(later) is ir.If:
                self.conforming.add(later.test)
        is_test = type(node) in (ir.If, ir.And) or ir.prim_name(node) in _TESTS
        if is_test and type(tested := next(iter(node.children()))) is ir.Local:
            self._tested.add(tested.var)

    def read_variable(self, node: ir.Local) -> None:
        """A program that tests a variable has presumably dealt with nil."""
        self.link(self.cell(node.var), self.cell(node), NIL if node.var in self._tested else None)

    def observe(self, cell: Cell) -> None:
        """The answer may depend on the order of all that is in `cell`."""

        def read(value: Any) -> None:
            if type(value) is Container:
                self.observe(value.contents)
            elif type(value) is ir.Fn:
                self.observe(self.cell(value.body))
            else:
                self.depends_on(value)

        if cell not in self._observed:
            self._observed.add(cell)
            self.watch(cell, read)

    def depends_on(self, value: Any) -> None:
        if type(value) is Fact and value.kind in DIFFERENT and value.site is not None:
            self.found[value.code, value.site] = None

    def facts(self, cell: Cell, reader: Callable[[Fact], Hashable], target: Cell) -> None:
        """Add to `target` what `reader` makes of each fact about `cell`, unless that is None."""

        def read(value: Any) -> None:
            if type(value) is Fact and (made := reader(value)) is not None:
                self.add(target, made)

        self.watch(cell, read)

    def containers(self, cell: Cell, reader: Callable[[Container], None]) -> None:
        self.watch(cell, lambda value: reader(value) if type(value) is Container else None)

    def call_unknown(self, call: Application) -> None:
        for arg in call.args:
            self.observe(arg)

    def call_builtin(self, name: str, call: Application) -> None:
        if name in _RULES:
            _RULES[name](self, Application(call.site, call.args, call.result, name))
        else:
            self.follow_order(name, call)
            for arg in call.args:
                self.watch(arg, lambda value: self._lose_sight_of(name, value))

    def _lose_sight_of(self, name: str, value: Any) -> None:
        if type(value) is ir.Fn:
            self.observe(self.cell(value.body))
        elif type(value) is Container and name not in _TESTS and name != "count":
            self.observe(value.contents)

    def follow_order(self, name: str, call: Application) -> None:
        """What a builtin makes of the order of its arguments, whatever it does with their items."""
        if name in ("iterate", "cycle", "#lazy") or (name, len(call.args)) in (("range", 0), ("repeat", 1)):
            self.add(call.result, Fact(Kind.ENDLESS))
        elif name in _SEQUENCES or name in _VECTORS:
            self.add(call.result, Fact(Kind.VECTOR if name in _VECTORS else Kind.LIST))
        by_key = len(call.args) == 1 or (len(call.args) == 2 and first_argument(call) in ("key", "first"))
        if name in ("sort", "sort-by") and not by_key:
            self.add(call.result, Fact(Kind.RANKED))
        for arg in call.args:
            self.facts(arg, lambda fact: self._passed_on(name, call, fact), call.result)

    def _passed_on(self, name: str, call: Application, fact: Fact) -> Fact | None:
        if _misjudges(name, fact.kind):
            self.found["list_or_vector", call.site] = None
        if fact.kind in DIFFERENT or (fact.kind is Kind.ORDERED_MAP and name in _WALK_MAPS):
            if name in _KEEP_ORDER:
                return fact._replace(kind=Kind.REORDERED)
            if name not in IGNORE_ORDER:
                self.depends_on(fact._replace(kind=Kind.REORDERED))
        elif name in _PASSED_ON_BY.get(fact.kind, ()):
            return fact
        elif fact.kind in _LISTS and name in ("rest", "next", "nthnext", "seq", "cons"):
            return Fact(Kind.LIST, fact.code)
        return None

    def field(self, source: Cell, key: Hashable = ANY_KEY) -> Cell:
        """What `source` may have at `key`, or without one, among its items."""
        found = Cell()
        self.containers(source, lambda container: self.load(container, key, found))
        return found

    def make_container(self, call: Application, entries: list[tuple[Hashable, Cell]]) -> None:
        container = Container(defaultdict(Cell), Cell(), bool(entries))
        self.add(call.result, container)
        for key, value in entries:
            self.store(container, key, value)


def _tells_lists_apart(test: ir.Node) -> bool:
    return ir.prim_name(test) in ("vector?", "sequential?")


def _misjudges(test: str, kind: Kind) -> bool:
    return kind in _LISTS if test == "vector?" else test in ("seq?", "list?") and kind is Kind.VECTOR


def first_argument(call: Application) -> str | None:
    """Its name, if it is written as that of a builtin."""
    first = call.site.args[0] if type(call.site) is ir.Prim and call.site.args else None
    return first.record.name if type(first) is ir.Ref else None
