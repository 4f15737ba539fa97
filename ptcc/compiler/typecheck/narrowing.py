"""What the outcome of a test tells about the values in it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptcc.compiler import ir
from ptcc.compiler.typecheck import fields, types
from ptcc.compiler.typecheck.definitions import DefinitionTypes
from ptcc.compiler.typecheck.frames import Frame, place_of
from ptcc.compiler.typecheck.types import (
    ALL,
    ANY,
    FALSY,
    FLOAT,
    INT,
    KW,
    MAP,
    NILS,
    NUM,
    OPTIONAL,
    SET,
    STR,
    TRUTHY,
    UNSET,
    VEC,
    Closure,
    Combination,
    Place,
    Type,
    of_constant,
)

if TYPE_CHECKING:
    from ptcc.compiler.typecheck.checker import Checker

_EVERY: Final = ALL | OPTIONAL
_DOUBT: Final = 0
"""In place of kinds: the value was tested in a way that the checker cannot follow, perhaps for nil."""
_MOST_STEPS: Final = 48


def _exactly(kinds: int) -> tuple[int, int]:
    return kinds, _EVERY & ~kinds


PREDICATES: Final = {
    name: outcomes
    for names, outcomes in {
        "nil?": _exactly(NILS),
        "some?": _exactly(_EVERY & ~NILS),
        "not": _exactly(FALSY),
        "boolean identity": _exactly(TRUTHY),
        "true?": _exactly(types.TRUE),
        "false?": _exactly(types.FALSE),
        "boolean?": _exactly(types.BOOL),
        "number?": _exactly(NUM),
        "int?": _exactly(INT),
        "float?": _exactly(FLOAT),
        "decimal?": _exactly(types.DECIMAL),
        "string?": _exactly(STR),
        "keyword?": _exactly(KW),
        "map?": _exactly(MAP),
        "set?": _exactly(SET),
        "sequential?": _exactly(VEC),
        "coll?": _exactly(VEC | SET | MAP),
        "seqable?": _exactly(types.SEQABLE),
        "fn?": _exactly(types.FN),
        "regex?": _exactly(types.REGEX),
        "vector?": (VEC, _EVERY),
        "associative?": (VEC | MAP, _EVERY),
        "ifn?": (types.CALLABLE & ~types.STR, _EVERY),
        "char?": (STR, _EVERY),
        "inst?": (types.TIME, _EVERY),
        "zero? pos? neg? even? odd?": (NUM, _EVERY),
        "nat-int? pos-int? neg-int?": (INT, _EVERY),
        "empty? blank?": (_EVERY, _EVERY & ~NILS),
        "seq not-empty parse-long parse-double": (_EVERY & ~NILS, _EVERY),
    }.items()
    for name in names.split()
}
"""The kinds that the argument can have if the result is truthy, and those if it is not."""

Fact = tuple[ir.Node, tuple[Type, ...], int]
"""What a path of keys leads to in the value of a node is of these kinds."""


class Origins:
    """What `let` bound each variable to, so that a test of either narrows the other."""

    def __init__(self) -> None:
        self._values: dict[ir.Variable, ir.Node] = {}
        self._copies: dict[Place, list[tuple[ir.Variable, ir.Const | None]]] = {}
        """The variables that hold the value of a place, or what it has under a key."""

    def bind(self, var: ir.Variable, value: ir.Node, definitions: DefinitionTypes) -> None:
        if var in self._values:
            return
        self._values[var] = value
        source, key = _lookup(value) or (value, None)
        if type(source) is ir.Global and definitions.fixed(source.name) is None:
            return
        if (place := place_of(source)) is not None:
            self._copies.setdefault(place, []).append((var, key))

    def implications(self, frame: Frame, place: Place, path: tuple[Type, ...], kinds: int) -> Iterator[Fact]:
        for var, key in self._copies.get(place, [])[-_MOST_STEPS:]:
            if var in frame.locals and (key is None or (path and _is_key(path[0], key))):
                yield ir.Local(self._values[var].at, var), path if key is None else path[1:], kinds
        if type(place) is ir.Variable and place in self._values:
            yield self._values[place], path, kinds


def _lookup(node: ir.Node) -> tuple[ir.Node, ir.Const] | None:
    """The collection and the key of `(get m :k)` or `(:k m)`."""
    if type(node) is ir.Call and len(node.args) == 2:
        key, target = node.args
    elif type(node) is ir.Prim and node.builtin.name == "get" and len(node.args) == 2:
        target, key = node.args
    else:
        return None
    return (target, key) if type(key) is ir.Const else None


def _is_key(step: Type, key: ir.Const) -> bool:
    return type(step.constant) is type(key.value) and key.value is not None and step.constant == key.value


def assume(checker: "Checker", test: ir.Node, kinds: int) -> None:
    """Narrow the current frame, given that `test`, which it has evaluated, was of these kinds."""
    frame = checker.frame
    facts: list[Fact] = [(test, (), kinds)]
    met = set()
    for _ in range(2 * _MOST_STEPS):
        if not facts:
            return
        node, path, kinds = facts.pop()
        if (place := place_of(node)) is None:
            facts += _implications(node, path, kinds)
        elif (fact := (place, kinds, *[key.constant for key in path])) in met:
            continue
        elif (known := _type_at(checker, place)) is not None:
            met.add(fact)
            if (narrower := _narrow(known, path, kinds)) is not known:
                frame.narrow(place, narrower)
            facts += checker.origins.implications(frame, place, path, kinds)


def _type_at(checker: "Checker", place: Place) -> Type | None:
    """None for a place that cannot be narrowed."""
    if (known := checker.frame.locals.get(place)) is not None or not isinstance(place, str):
        return known or ANY
    if place.startswith("data/"):
        return checker.boundary.input(Keyword(place.removeprefix("data/")))
    return checker.definitions.fixed(place)


def _narrow(known: Type, path: tuple[Type, ...], kinds: int) -> Type:
    if kinds != _DOUBT:
        return fields.narrow(known, path, kinds)
    if len(path) == 1:
        known = fields.expect(known, path[0])
    return fields.narrow(known, path, ALL) if path else without_nil_warnings(known)


def without_nil_warnings(known: Type) -> Type:
    """The same values, with no more warnings that they, their fields or their items may be nil."""
    if known.paths:
        return known
    if known.items is not None and known.items.parts is None:
        known = Type(
            known.kinds, None, types.Items(without_nil_warnings(known.item)), known.entries, known.function
        )
    if (entries := known.entries) is None:
        return known.only(ALL)
    quiet = {name: field.only(ALL | UNSET) for name, field in entries.fields.items()}
    return types.join(known.only(ALL & ~MAP), Type(MAP, entries=entries.with_fields(quiet)))


def _truth(path: tuple[Type, ...], kinds: int) -> bool | None:
    if path and not kinds & NILS and kinds != _DOUBT:
        return True
    if path or kinds == _DOUBT or (kinds & TRUTHY and kinds & FALSY):
        return None
    return bool(kinds & TRUTHY)


def _implications(node: ir.Node, path: tuple[Type, ...], kinds: int) -> Iterator[Fact]:
    truth = _truth(path, kinds)
    if type(node) is ir.Let:
        yield node.body, path, kinds
    elif (lookup := _lookup(node)) is not None:
        yield lookup[0], (of_constant(lookup[1].value), *path), kinds
    elif type(node) is ir.Call:
        if type(node.args[0]) is not ir.Const:
            yield from ((arg, (), _DOUBT) for arg in node.args[1:_MOST_STEPS])
    elif type(node) is ir.Prim:
        yield from _of_builtin(node, path, kinds, truth)
    elif (type(node) is ir.And and truth) or (type(node) is ir.Or and truth is False):
        yield from ((arg, (), TRUTHY if truth else FALSY) for arg in node.args[:_MOST_STEPS])
    elif type(node) is ir.If and not kinds & NILS and kinds != _DOUBT:
        for nil, other, test in ((node.otherwise, node.then, TRUTHY), (node.then, node.otherwise, FALSY)):
            if type(nil) is ir.Const and nil.value is None:
                yield from ((node.test, (), test), (other, path, kinds))


def _of_builtin(node: ir.Prim, path: tuple[Type, ...], kinds: int, truth: bool | None) -> Iterator[Fact]:
    name, args = node.builtin.name, node.args
    if len(args) == 1:
        if truth is not None and name in PREDICATES:
            yield args[0], (), PREDICATES[name][not truth]
    elif len(args) == 2:
        target, key = args
        if name in ("every?", "not-every?", "some", "not-any?"):
            yield args[1], (), _DOUBT
        elif name == "contains?" and type(key) is ir.Const and truth:
            yield target, (of_constant(key.value),), _DOUBT
        elif name == "get-in" and type(key) is ir.Prim and key.builtin.name == "vector":
            steps = [of_constant(step.value) for step in key.args if type(step) is ir.Const]
            if len(steps) == len(key.args):
                yield target, (*steps, *path), kinds
        elif name in ("=", "not=") and truth is not None:
            equal = truth == (name == "=")
            for subject, other in (args, args[::-1]):
                if type(other) is ir.Const and (equal or other.value is None):
                    yield subject, (), _exactly(equals_of(of_constant(other.value)))[not equal]


def equals_of(given: Type) -> int:
    """The kinds of the values that can equal one of this type."""
    kinds = given.kinds
    return kinds | (NUM if kinds & NUM else 0) | (NILS if kinds & NILS else 0)


def passing(checker: "Checker", predicate: Type, item: Type, kinds: int) -> Type:
    """The items for which a predicate gives these kinds. It has just been called with `item`."""
    function = predicate.function
    if predicate.kinds == KW:
        return fields.narrow(item, (predicate,), kinds)
    if predicate.kinds != types.FN:
        return item
    if type(function) is Builtin:
        return item.only(PREDICATES.get(function.name, (_EVERY, _EVERY))[kinds != TRUTHY])
    if type(function) is Closure and function.last_locals is not None and function.node.params:
        outer, checker.frame = checker.frame, Frame(function.last_locals)
        assume(checker, function.node.body, kinds)
        checker.frame = outer
        return function.last_locals[function.node.params[0]]
    if type(function) is Combination and function.maker == "complement":
        inner = function.parts[0]
        if type(inner.function) not in (Combination, Closure):
            return passing(checker, inner, item, _EVERY & ~kinds)
    return without_nil_warnings(item)
