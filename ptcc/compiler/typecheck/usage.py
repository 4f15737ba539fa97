"""How a program uses the value of each expression: does it allow for nil there?"""

from collections.abc import Mapping
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.typecheck.frames import place_of
from ptcc.compiler.typecheck.narrowing import PREDICATES
from ptcc.compiler.typecheck.types import Place

# Of several uses of one value, the highest counts.
NEEDED: Final = 0
REPLACED: Final = 1  # by `update` or `dissoc`, which take a key that is not there
TESTED: Final = 2  # for its truth, as a flag would be
ASKED_FOR: Final = 3  # with `nil?`, `some?` or `contains?`
DEFAULTED: Final = 4
_FLAG: Final = -1
"""`TESTED`, and used in no other way."""

_READS: Final = frozenset(
    ("#input", "get", "get-in", "update", "update-in", "dissoc", "contains?", "select-keys")
)
_ASKS: Final = frozenset(("nil?", "some?"))
_TESTS: Final = PREDICATES.keys() - {"identity", "parse-long", "parse-double", "zero?", "pos?", "neg?"}
_SELECTS: Final = frozenset((
    "filter", "filterv", "remove", "keep", "some", "every?", "not-any?", "not-every?", "take-while",
    "drop-while", "split-with",
))  # fmt: skip
_PASSES_ON: Final = frozenset(("map", "mapv", "pmap", "complement", "#for", "#sequential"))
"""Their results are as good as those of their first arguments."""
_SIZES: Final = frozenset(("empty?", "seq", "not-empty", "count"))
_ROUNDS: Final = 3
"""Each carries a use back through one more function's parameters."""


class NilUses:
    def __init__(self, program: ir.Node, outside: Mapping[Place, ir.Node] = {}) -> None:
        """`outside` has definitions that the program can use, but does not hold."""
        self._of_keys: dict[str, int] = {}
        self._of_nodes: dict[ir.Node, int] = {}
        self._of_places: dict[Place, int] = {}
        self._functions: dict[Place, ir.Fn] = {}
        self._filters: set[ir.Node] = set()
        for _ in range(_ROUNDS):
            before = len(self._functions), self._of_places.copy()
            self._visit(program, NEEDED)
            for place, value in outside.items():
                self._bind(place, value)
            if not self._functions or before == (len(self._functions), self._of_places):
                break

    def of_read(self, node: ir.Node, key: str) -> int:
        return _level(self._of_read(node, key))

    def is_flag(self, node: ir.Node, key: str) -> bool:
        """Whether nothing but the truth of what `node` reads can matter."""
        return self._of_read(node, key) == _FLAG

    def _of_read(self, node: ir.Node, key: str) -> int:
        """If `node` only holds a function that reads the key, the places where the key is written decide."""
        if type(node.args[0] if type(node) is ir.Call else node) is ir.Const or ir.prim_name(node) in _READS:
            return self._of_nodes.get(node, NEEDED)
        return self._of_keys.get(key, NEEDED)

    def chooses(self, test: ir.Node) -> bool:
        """Whether a branch behind `test` may be meant for other data than the run has."""
        return test not in self._filters and not _is_about_size(test)

    def _visit(self, node: ir.Node, use: int) -> None:
        self._of_nodes[node] = use
        if type(node) is ir.Const:
            if isinstance(key := node.value, str):
                self._of_keys[key] = _both(use, self._of_keys.get(key, use))
            return
        if (place := place_of(node)) is not None:
            self._of_places[place] = _both(use, self._of_places.get(place, use))
        if type(node) is not ir.Local:
            self._visit_children(node, use)

    @recursive
    def _visit_children(self, node: ir.Node, use: int) -> None:
        if type(node) is ir.Prim:
            self._visit_each(node.args, self._of_arguments(node, use))
        elif type(node) is ir.Let or type(node) is ir.LetFn or type(node) is ir.Loop:
            self._visit(node.body, use)
            for var, value in reversed(node.bindings):
                self._bind(var, value)
        elif type(node) is ir.Def:
            self._bind(node.name, node.value)
        elif type(node) is ir.Fn:
            if node.name in ("for", "doseq"):
                self._note_filters(node.body)
            self._visit(node.body, use)
        elif children := [*node.children()]:
            self._visit_each(children, self._uses(node, use, len(children)))

    def _visit_each(self, nodes: list[ir.Node], uses: list[int]) -> None:
        """Those after the last of `uses` are needed."""
        given = iter(uses)
        for node in nodes:
            self._visit(node, next(given, NEEDED))

    def _bind(self, place: Place | None, value: ir.Node) -> None:
        if place is not None and type(value) is ir.Fn:
            self._functions[place] = value
        # A local that nothing reads, as in a pattern, can do no harm.
        unread = DEFAULTED if type(place) is ir.Variable and ir.prim_name(value) == "get" else NEEDED
        self._visit(value, unread if place is None else self._of_places.get(place, unread))

    def _note_filters(self, node: ir.Node) -> None:
        """The `if` that a `:when` or a `:while` becomes stands where its test does."""
        while True:
            if type(node) is ir.Let:
                node = node.body
            elif type(node) is ir.If and node.at == node.test.at:
                self._filters.add(node.test)
                node = node.then
            else:
                return

    def _uses(self, node: ir.Node, use: int, count: int) -> list[int]:
        """For the first of its `count` children."""
        if type(node) is ir.Call:
            if type(callee := node.args[0]) is ir.Const:
                return self._lookup(node, use, count == 3)
            function = callee if type(callee) is ir.Fn else self._functions.get(place_of(callee) or "")
            return (
                [use, *[self._of_places.get(var, NEEDED) for var in function.params]] if function else [use]
            )
        if type(node) is ir.If:
            return [_FLAG, use, use]
        if type(node) is ir.And:
            return [_FLAG] * (count - 1) + [use]
        return [DEFAULTED] * count if type(node) is ir.Or else [use]

    def _lookup(self, node: ir.Node, use: int, has_default: bool) -> list[int]:
        use = self._of_nodes[node] = DEFAULTED if has_default else use
        return [use, use, NEEDED]

    def _of_arguments(self, node: ir.Prim, use: int) -> list[int]:
        name, args = node.builtin.name, node.args
        if name in ("get", "get-in"):
            return self._lookup(node, use, len(args) == 3)
        if name in ("update", "update-in", "dissoc"):
            self._of_nodes[node] = DEFAULTED if "fnil" in map(ir.prim_name, args) else REPLACED
            return []
        if name == "contains?":
            self._of_nodes[node] = ASKED_FOR
            return [ASKED_FOR]
        if name in ("some-fn", "every-pred"):
            return [DEFAULTED if name == "some-fn" else TESTED] * len(args)
        if name in _ASKS or (name in ("=", "not=") and any(map(_is_nil, args))):
            return [ASKED_FOR] * len(args)
        if name in _TESTS:
            return [_FLAG if name in ("not", "boolean") else TESTED]
        if name in _SELECTS:
            return [TESTED if name in ("keep", "some") else _FLAG, _given_to(args[0], TESTED)]
        if name == "comp":
            return [use, *[_given_to(outer, use) for outer in args[:-1]]]
        if name == "select-keys":
            self._of_nodes[node] = NEEDED
        if name == "vector":
            return [use] * len(args) if len(args) == 1 else []
        return [use] if name in _PASSES_ON else []


def _level(use: int) -> int:
    return TESTED if use == _FLAG else use


def _both(use: int, other: int) -> int:
    return use if use == other else max(_level(use), _level(other))


def _given_to(function: ir.Node, use: int) -> int:
    """The use of the argument of a function that stands as a value."""
    if ir.prim_name(function) == "fnil":
        return DEFAULTED
    if type(function) is ir.Const:
        return use if _level(use) != TESTED else NEEDED
    name = function.record.name if type(function) is ir.Ref else None
    return ASKED_FOR if name in _ASKS else TESTED if name == "identity" or name in _TESTS else NEEDED


def _is_nil(node: ir.Node) -> bool:
    return type(node) is ir.Const and node.value is None


def _is_about_size(test: ir.Node) -> bool:
    if type(test) is not ir.Prim:
        return False
    if test.builtin.name in _SIZES:
        return place_of(test.args[0]) is not None
    operands = [arg for arg in test.args if type(arg) is not ir.Const]
    return len(operands) == 1 and _is_about_size(operands[0])
