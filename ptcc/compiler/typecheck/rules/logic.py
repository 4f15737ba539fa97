"""Predicates, comparisons and arithmetic. Constants are worked out, to see which branches are dead."""

from typing import Final

from ptc_runtime.errors import Fault
from ptcc.compiler import ir
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.calls import RULES, CallSite, rule
from ptcc.compiler.typecheck.findings import Problem
from ptcc.compiler.typecheck.narrowing import PREDICATES, equals_of
from ptcc.compiler.typecheck.types import (
    BOOLEAN,
    DECIMAL,
    FALSE,
    FLOAT,
    INT,
    INTEGER,
    KW,
    NILS,
    NUM,
    OPTIONAL,
    OTHER,
    STR,
    TIME,
    TRUE,
    Type,
    join_all,
    of_constant,
    verdict,
)

_LONE_VALUES: Final = {NILS & ~OPTIONAL: None, TRUE: True, FALSE: False}
_LARGEST: Final = 2**62
_MOST_OPERANDS: Final = 8


def _folded(use: CallSite) -> Type | None:
    """For a builtin that cannot fail on arguments of its declared kinds."""
    values = []
    for arg in use.args:
        if arg.constant is None and arg.kinds not in _LONE_VALUES:
            return None
        values.append(_LONE_VALUES.get(arg.kinds, arg.constant))
    return of_constant(use.builtin.call(*values))


def predicate(use: CallSite) -> Type:
    holds, fails = PREDICATES[use.builtin.name]
    if use.builtin.name in ("true?", "false?"):
        use.checker.note_comparison(use, use.args[0], of_constant(use.builtin.name == "true?"))
    return _folded(use) or verdict(use.args[0].kinds & holds, use.args[0].kinds & fails)


_CASES: Final = {
    "lower-case": str.lower, ".toLowerCase": str.lower, "upper-case": str.upper, ".toUpperCase": str.upper,
}  # fmt: skip
_NOT_BOOLEAN: Final = {"identity", "seq", "not-empty", "parse-long", "parse-double"}
RULES.update(dict.fromkeys(PREDICATES.keys() - _NOT_BOOLEAN, predicate))


@rule("= not=")
def equality(use: CallSite) -> Type:
    if len(use.args) != 2:
        return _folded(use) or BOOLEAN
    a, b = use.args
    use.checker.note_comparison(use, a, b)
    use.checker.note_comparison(use, b, a)
    comparable = equals_of(a) & b.kinds
    # A test for nil that cannot hold is only caution, and one of two constants is meant as it is.
    if (problem := _in_another_case(use)) is not None:
        use.suspect("comparison", problem)
    elif comparable or not (a.kinds & ~NILS and b.kinds & ~NILS) or _folded(use):
        use.clear("comparison")
    else:
        message = f"{wording.describe(a)} never equals {wording.describe(b)}"
        use.suspect("comparison", Problem("constant_comparison", message, _comparison_hint(a, b)))
    differs = use.builtin.name != "="
    return _folded(use) or (BOOLEAN if comparable else of_constant(differs))


def _in_another_case(use: CallSite) -> Problem | None:
    """As in `(= "Paid" (str/lower-case status))`."""
    if ir.prim_name(use.node) not in ("=", "not="):
        return None
    for constant, other in zip(use.args, reversed(list(use.node.children()))):
        change, text = _CASES.get(ir.prim_name(other) or ""), constant.constant
        if change is not None and constant.kinds == STR and text is not None and change(text) != text:
            message = f'text in {change.__name__} case never equals "{text[:60]}"'
            return Problem("constant_comparison", message, f'compare with "{change(text)[:60]}"')
    return None


def _comparison_hint(a: Type, b: Type) -> str:
    kinds = (a.kinds | b.kinds) & ~NILS
    if kinds == STR | KW:
        keyword = a.constant if a.kinds == KW else b.constant if b.kinds == KW else None
        if keyword is not None:
            return f'data holds strings, not keywords; compare with "{keyword[:60]}"'
        return "convert one side with `name` or `keyword`"
    if kinds & STR and kinds & NUM:
        return "convert the text with `parse-long` or `parse-double`, or the number with `str`"
    return "compare values of one kind"


@rule("Math/max Math/min")
def extreme(use: CallSite) -> Type:
    chosen = join_all(use.args)
    return chosen if all(arg.kinds & NILS for arg in use.args) else chosen.only(~NILS)


@rule("< <= > >= max min")
def ordering(use: CallSite) -> Type:
    name, args = use.builtin.name, use.args
    for index, arg in enumerate(args):
        if arg.kinds & OPTIONAL and name not in ("max", "min"):
            problem = Problem(
                "possibly_nil", f"this may be nil, and then `{name}` is false", wording.NIL_HINT
            )
            use.suspect(("nil", index), problem, use.operand(index).at)
    if len(args) == 2 and _of_different_kinds(*args):
        message = f"`{name}` cannot compare {wording.describe(args[0])} with {wording.describe(args[1])}"
        use.suspect("comparison", Problem("type_mismatch", message, _comparison_hint(*args)))
    else:
        use.clear("comparison")
    if name in ("max", "min"):
        return extreme(use)
    try:
        return _folded(use) or BOOLEAN
    except Fault:
        return BOOLEAN


def _of_different_kinds(a: Type, b: Type) -> bool:
    if (a.kinds | b.kinds) & STR and (a.kinds | b.kinds) & (TIME | OTHER):  # ISO text compares with a time
        return False
    return bool(a.kinds & ~NILS and b.kinds & ~NILS and not equals_of(a) & b.kinds & ~NILS)


def _may_be_decimal(use: CallSite) -> bool:
    return any(arg.kinds & DECIMAL for arg in use.args)


@rule("/")
def division(use: CallSite) -> Type:
    return Type(FLOAT | DECIMAL if _may_be_decimal(use) else FLOAT)


@rule("+ - * inc dec")
def arithmetic(use: CallSite) -> Type:
    integers = small = True
    for arg in use.args:
        if arg.kinds & NUM == FLOAT:
            return division(use)
        integers &= arg.kinds & NUM == INT
        small = small and type(arg.constant) is int and abs(arg.constant) < _LARGEST
    if small and len(use.args) <= _MOST_OPERANDS:
        return of_constant(use.builtin.call(*[arg.constant for arg in use.args]))
    return INTEGER if integers else use.scheme.result.fixed
