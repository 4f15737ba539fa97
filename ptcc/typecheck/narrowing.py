"""What the outcome of a test tells about the values in it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Final

from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptcc import ir
from ptcc.typecheck import fields, types
from ptcc.typecheck.frames import Frame
from ptcc.typecheck.functions import Closure, Combination, Place, place_of
from ptcc.typecheck.types import (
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
    Type,
    mapping,
    of_constant,
)

if TYPE_CHECKING:
    from ptcc.typecheck.checker import Checker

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
        "ifn?": (types.CALLABLE, _EVERY),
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


def assume(checker: "Checker", test: ir.Node, kinds: int) -> None:
    """Narrow the current frame, given that `test`, which it has evaluated, was of these kinds."""
    frame = checker.frame
    facts: list[Fact] = [(test, (), kinds)]
    for _ in range(_MOST_STEPS):
        if not facts:
            return
        node, path, kinds = facts.pop()
        if (place := place_of(node)) is None:
            facts += _implications(node, path, kinds)
        elif (known := _type_at(checker, place)) is not None:
            if (narrower := _narrow(known, path, kinds)) is not known:
                frame.narrow(place, narrower)
            if type(place) is ir.Var and place in checker.origins:
                facts.append((checker.origins[place], path, kinds))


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
    if path or (entries := known.entries) is None:
        return fields.narrow(known, path, ALL)
    quiet = {name: field.only(ALL | UNSET) for name, field in entries.fields.items()}
    return types.join(known.only(ALL & ~MAP), mapping(quiet, entries.key, entries.rest, entries.declared))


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
    elif type(node) is ir.Call:
        head, *args = node.args[:_MOST_STEPS]
        if type(head) is ir.Const and len(args) == 1:
            yield args[0], (of_constant(head.value), *path), kinds
        elif type(head) is not ir.Const:
            yield from ((arg, (), _DOUBT) for arg in args)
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
        if name == "get" and type(key) is ir.Const:
            yield target, (of_constant(key.value), *path), kinds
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
    return _narrow(item, (), _DOUBT)
