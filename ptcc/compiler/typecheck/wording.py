"""Types in words, and the messages for calls that do not fit."""

from collections.abc import Sequence
from typing import Final, Protocol

from ptc_runtime.registry import Arity, Builtin
from ptc_runtime.values import describe_arities, printing
from ptcc.compiler import ir
from ptcc.compiler.typecheck import types
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.notation import Pattern, Scheme
from ptcc.compiler.typecheck.types import FN, INT, KW, NIL, NILS, NUM, OPTIONAL, SEQABLE, SET, STR, VEC, Type

_NOUNS: Final = (
    (NUM, "a number"), (INT, "an integer"), (types.FLOAT, "a float"), (types.DECIMAL, "a decimal"),
    (STR, "a string"), (KW, "a keyword"), (types.BOOL, "a boolean"), (types.TRUE, "true"),
    (types.FALSE, "false"), (types.MAP, "a map"), (SET, "a set"), (VEC, "a vector"), (FN, "a function"),
    (types.REGEX, "a regex"), (types.TIME, "a date or time"), (types.OTHER, "an object"), (NIL, "nil"),
)  # fmt: skip
_ORDINALS: Final = ("first", "second", "third", "fourth")
_ADDING_TEXT: Final = "convert text with `parse-long` or `parse-double`, or join it with `str`"
_MISTAKEN_FOR: Final = {
    ("includes?", 0, VEC): "to look for an item in a collection, use `contains?`",
    ("contains?", 0, STR): "to look for text in a string, use `includes?`",
    ("conj", 0, STR): "join text with `str`",
    ("+", 0, STR): _ADDING_TEXT,
    ("+", 1, STR): _ADDING_TEXT,
}

NIL_HINT: Final = "give it a default, as in `(or x 0)`, or leave out the nils first with `when` or `filter`"


class BuiltinCall(Protocol):
    """What the messages need of a `CallSite`."""

    builtin: Builtin
    scheme: Scheme
    args: Sequence[Type]
    node: ir.Node
    operands: Sequence[ir.Node]


def _nouns(kinds: int) -> list[str]:
    nouns = []
    for group, noun in _NOUNS:
        if kinds & group == group:
            nouns.append(noun)
            kinds &= ~group
    return nouns


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def describe(given: Type) -> str:
    if given.constant is not None:
        return printing.describe(given.constant)
    if type(given.function) is Builtin and given.kinds == FN:
        return f"the function `{given.function.name}`"
    # A declared list may be the caller's set, and most nils are only a formality. Neither is worth a word.
    kinds = given.kinds & ~(NILS | SET if given.kinds & VEC else NILS)
    nouns = _nouns(kinds | NIL if given.kinds & OPTIONAL or not kinds else kinds)
    if kinds in (VEC, SET) and len(inside := _nouns(given.item.kinds & ~NILS)) == 1 and " " in inside[0]:
        nouns[0] += f" of {inside[0].partition(' ')[2]}s"
    return _either(nouns) if len(nouns) <= 4 else "another kind of value"


def _title(builtin: Builtin) -> str:
    return builtin.name.lstrip("#")


def _usage(builtin: Builtin, arity: Arity) -> str:
    rest = ["&", arity.rest.name] if arity.rest else []
    return f"`({' '.join([_title(builtin), *[param.name for param in arity.params], *rest])})`"


def _how_to_call(builtin: Builtin) -> str:
    return f"write it as {_either([_usage(builtin, arity) for arity in builtin.signatures])}"


def _expectation(use: BuiltinCall, index: int) -> str:
    params = use.scheme.params
    kinds = _usual(params[index])
    wanted = "a collection" if kinds == SEQABLE & ~NILS else _either(_nouns(kinds or NIL))
    alike = all(param is params[0] for param in params)
    where = "" if alike or use.builtin.hidden or index >= 4 else f" as its {_ORDINALS[index]} argument"
    return f"`{_title(use.builtin)}`: expected {wanted}{where}"


def mismatch(use: BuiltinCall, index: int) -> Problem:
    given = use.args[index]
    hint = (
        _MISTAKEN_FOR.get((use.builtin.name, index, given.kinds & (STR | VEC)))
        or _order_hint(use)
        or conversion_hint(use.scheme.params[index].plain, given)
        or ("bind each name to a collection" if use.builtin.hidden else _how_to_call(use.builtin))
    )
    message = f"{_expectation(use, index)}, got {describe(given)}"
    return Problem("type_mismatch", message, hint, reason="type_error")


def fits_only_as_nil(use: BuiltinCall, index: int) -> Problem:
    problem = mismatch(use, index)
    problem.message += ", so this works only if it is nil"
    return problem


def maybe_nil(use: BuiltinCall, index: int) -> Problem:
    hint = NIL_HINT if use.args[index].kinds & NUM else "give it a default with `or`, or test it with `when`"
    return Problem("possibly_nil", f"{_expectation(use, index)}, but this may be nil", hint)


def conversion_hint(wanted: int, given: Type) -> str | None:
    kinds = given.kinds & ~NILS
    if not kinds:
        return "a missing field is nil; check its name, or give it a default with `or`"
    if wanted & NUM and not wanted & STR and kinds == STR:
        return "convert text with `parse-long` or `parse-double`"
    if wanted & INT and not kinds & ~(types.FLOAT | types.DECIMAL):
        return "convert it with `int` or `round`, or divide with `quot`"
    if wanted & STR and not wanted & VEC and not kinds & ~(NUM | KW | types.BOOL):
        return "convert it with `name`" if kinds == KW else "convert it with `str`"
    if kinds & VEC and not wanted & VEC and given.item.kinds & wanted & ~NILS:
        return "use `map` for each item, `first` for one, or `apply` to pass them all as arguments"
    if kinds == FN:
        return "to call a function, put it in parentheses with its arguments"
    return None


def _fits(params: Sequence[Pattern], args: Sequence[Type]) -> bool:
    return all(arg.kinds & _usual(param) for param, arg in zip(params, args))


def _usual(param: Pattern) -> int:
    """Many functions on text put up with other scalars, but nobody should be told to pass one."""
    if param.callback:
        return FN | KW
    return STR if param.plain & (STR | KW | VEC) == STR | KW else param.plain & ~NILS


def _order_hint(use: BuiltinCall) -> str | None:
    args, params = list(use.args), use.scheme.params
    if use.builtin.hidden or not (_fits(params, args[1:] + args[:1]) or _fits(params, args[-1:] + args[:-1])):
        return None
    usage = _usage(use.builtin, use.scheme.arity)
    return threading_hint(use, usage) or f"the arguments seem to be in the wrong order; write it as {usage}"


def threading_hint(use: BuiltinCall, usage: str) -> str | None:
    """An argument that is written before its call was put there by a threading macro."""
    if not use.operands or type(use.node) is not ir.Prim:
        return None
    if use.operands[0].at < use.node.at:
        return f"`->` passes the value first, but {usage} takes it last; use `->>`"
    if use.operands[-1].at < use.node.at:
        return f"`->>` passes the value last, but {usage} takes it first; use `->`"
    return None


def wrong_count(name: str, arities: int, count: int, hint: str) -> Problem:
    message = f"{name} takes {describe_arities(arities)}, but was given {count}"
    return Problem("wrong_arity", message, hint, reason="arity_error")


def builtin_arity(builtin: Builtin, count: int) -> Problem:
    return wrong_count(f"`{builtin.name}`", builtin.arities, count, _how_to_call(builtin))


def function_title(function: ir.Fn) -> str:
    return "this function" if function.name == "fn" else f"`{function.name}`"


def function_arity(functions: Sequence[ir.Fn], count: int) -> Problem:
    arities = 0
    for function in functions:
        arities |= function.arities
    first = functions[0]
    if first.name != "fn":
        usages = [" ".join(filter(None, [function.name, function.written])) for function in functions]
        hint = f"write it as {_either([f'`({usage})`' for usage in usages])}"
    elif count == 1 and len(first.params) > 1 and "%" not in first.written:
        hint = f"to take one vector apart, write the parameters as `[[{first.written}]]`"
    else:
        hint = "give it one parameter for each argument, with `_` for any that it ignores"
    return wrong_count(function_title(first), arities, count, hint)


def not_callable(given: Type) -> Problem:
    hint = "the first thing in parentheses is called; write `[...]` for a vector, and `(+ a b)` for `a + b`"
    if given.kinds == STR:
        hint = 'a string can only look itself up in a map, as in `("name" m)`; write `[...]` for a vector'
    return Problem("not_callable", f"{describe(given)} is not a function", hint)
