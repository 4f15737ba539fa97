"""`apply`, and the functions that make functions."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import TYPE_CHECKING, Final

from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.calls import MEANINGS, RULES, CallSite, Meaning, apply, rule
from ptcc.compiler.typecheck.findings import GUARDED, REACHED, Problem
from ptcc.compiler.typecheck.types import (
    ANY,
    FAILED,
    FALSY,
    FN,
    NEVER,
    NILS,
    NUM,
    STR,
    TRUTHY,
    Closure,
    Combination,
    Type,
    items_of,
    join,
    vector,
    verdict,
)

if TYPE_CHECKING:
    from ptcc.compiler.typecheck.checker import Checker

Types = Sequence[Type]

_UNIFORM: Final = {
    "+": NUM,
    "*": NUM,
    "str": STR,
    "concat": 0,
    "max": 0,
    "min": 0,
    "Math/max": 0,
    "Math/min": 0,
}
"""Builtins for which one argument can stand for any number, with the kinds of their results, if fixed."""


@rule("apply")
def spread(use: CallSite) -> Type:
    function, *leading, last = use.args
    parts = () if not last.kinds & ~NILS else last.parts
    if parts is not None:
        return apply(use.checker, function, [*leading, *parts], use.node)
    builtin, item, mode = function.function, items_of(last), REACHED if last.has_items else GUARDED
    if function.kinds == FN and type(builtin) is Builtin and item.kinds:
        if builtin.name in _UNIFORM:
            result = use.call(0, [*leading, item], mode)
            return result if result is FAILED or not _UNIFORM[builtin.name] else Type(_UNIFORM[builtin.name])
        if builtin.name in ("max-key", "min-key") and leading:
            return use.call(0, [*leading, item, item], mode)
    use.probe(0)
    return ANY


def makes_function(names: str) -> Callable[[Meaning], Meaning]:
    def declare(meaning: Meaning) -> Meaning:
        for name in names.split():
            MEANINGS[name], RULES[name] = meaning, _combine
        return meaning

    return declare


def _combine(use: CallSite) -> Type:
    if use.builtin.name == "comp" and len(use.args) < 2:
        return use.args[0] if use.args else Type(FN)
    return Type(FN, function=Combination(use.builtin.name, use.args))


@makes_function("comp")
def composed(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    for function in reversed(parts):
        args = [apply(checker, function, args, node)]
        if not args[0].kinds:
            break
    return args[0]


@makes_function("partial memoize")
def partial(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    return apply(checker, parts[0], [*parts[1:], *args], node)


@makes_function("juxt")
def juxtaposed(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    results = []
    for function in parts:
        results.append(apply(checker, function, args, node))
        if not results[-1].kinds:
            return NEVER
    return vector(results)


@makes_function("complement")
def opposite(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    kinds = apply(checker, parts[0], args, node).kinds
    return verdict(kinds & FALSY, kinds & TRUTHY) if kinds else NEVER


@makes_function("every-pred some-fn")
def in_turn(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    """Each function gets each argument alone, until one of them settles the answer."""
    outer, checker.mode = checker.mode, max(checker.mode, GUARDED)
    for function, arg in product(parts, args):
        try:
            apply(checker, function, [arg], node)
            checker.findings.cleared.add((node, function))
        except Problem as problem:
            checker.fail((node, function), problem, node.at)
    checker.mode = outer
    return ANY


@makes_function("constantly")
def constant(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    return parts[0]


@makes_function("fnil")
def patched(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    filled = list(args)
    for index, (arg, default) in enumerate(zip(args, parts[1:])):
        if arg.kinds & NILS:
            checker.invoker.release(arg)
            filled[index] = join(arg.only(~NILS), default)
    return apply(checker, parts[0], filled, node)


@makes_function("#arities")
def by_count(checker: "Checker", parts: Types, args: Types, node: ir.Node) -> Type:
    closures = [part.function for part in parts if type(part.function) is Closure]
    for closure in closures:
        if closure.node.arities >> len(args) & 1:
            return checker.invoker.call(closure, args)
    raise wording.function_arity([closure.node for closure in closures], len(args))
