"""Arithmetic and comparison."""

import math
import operator
from collections.abc import Callable
from decimal import Context
from functools import reduce
from typing import Any

from ptc_runtime.budget.meter import SMALL, paced, paced_if_many, spend_on_integer
from ptc_runtime.builtins.comparison import order_of, order_or_rank
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.text.substrings import SHORT
from ptc_runtime.values import NUMBERS
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_number
from ptc_runtime.values.decimals import EXACT, BigDecimal, calculate, division_by_zero, is_finite, to_decimal
from ptc_runtime.values.order import (
    PRIMITIVE_NUMBERS,
    compare,
    compare_nil_last,
    equal,
    natively_ordered,
    warn_if_ranked_as_text,
)
from ptc_runtime.values.printing import MAX_INT_BITS

_WORD = 2**62
_Order = Callable[[Any, Any], float]


def check_int_size(bits: int) -> None:
    """Call before making an integer of `bits` bits, or before dividing one."""
    if bits > MAX_INT_BITS:
        hint = "this limit is fixed; use floats for numbers of this size"
        raise Fault("arithmetic_error", f"an integer would have more than {MAX_INT_BITS:,} bits", hint=hint)
    spend_on_integer(bits // 7)


def _numbers(values: tuple[Any, ...]) -> Any:
    return map(as_number, values if len(values) <= SMALL else paced(values))


@builtin("+ +'", "&xs:num -> num")
def add(*xs: Any) -> Any:
    """The sum, or 0."""
    if len(xs) == 2 and type(xs[0]) in NUMBERS and type(xs[1]) in NUMBERS:
        return xs[0] + xs[1]
    # Not `sum`, which rounds floats differently from one Python to the next.
    return reduce(operator.add, _numbers(xs)) if xs else 0


@builtin("- -'", "x:num &more:num -> num")
def subtract(x: Any, *more: Any) -> Any:
    """The first number less the others, or the negation of a lone one."""
    return reduce(operator.sub, _numbers(more), as_number(x)) if more else -as_number(x)


@builtin("* *'", "&xs:num -> num")
def multiply(*xs: Any) -> Any:
    """The product, or 1."""
    factors = _numbers(xs)
    product = next(factors, 1)
    for x in factors:
        if type(x) is int and type(product) is int and not (-_WORD < x < _WORD and -_WORD < product < _WORD):
            check_int_size(x.bit_length() + product.bit_length())
        product *= x
    return product


@builtin("/", "x:num &more:num -> float|decimal")
def divide(x: Any, *more: Any) -> Any:
    """The first number divided by the others: a float, or with a decimal among them, one of up to 34 digits.
    To divide by 0 fails, unless it is for a float."""
    quotient, divisors = (as_number(x), more) if more else (1, (x,))
    for divisor in _numbers(divisors):
        if divisor:
            quotient /= divisor
        elif BigDecimal in (kinds := {type(quotient), type(divisor)}) or kinds == {int}:
            raise division_by_zero()
        else:
            quotient *= math.copysign(math.inf, divisor)
    return quotient


def _integral_operands(x: Any, y: Any) -> tuple[Any, Any]:
    x, y = as_number(x), as_number(y)
    if y == 0:
        raise division_by_zero()
    if type(x) is int and type(y) is int and not -_WORD < y < _WORD:
        check_int_size(x.bit_length())
    if type(x) is BigDecimal or type(y) is BigDecimal:
        return (to_decimal(x), to_decimal(y)) if is_finite(x) and is_finite(y) else (float(x), float(y))
    return x, y


@builtin("quot", "x:num y:num -> num")
def quot(x: Any, y: Any) -> Any:
    """The quotient as an integer, rounded toward zero."""
    x, y = _integral_operands(x, y)
    if type(x) is int and type(y) is int:
        return x // y if (x < 0) == (y < 0) else -(-x // y)
    if type(x) is BigDecimal:
        return int(calculate(Context.divide_int, EXACT, x, y))
    return math.trunc(x / y) if math.isfinite(x / y) else math.nan


@builtin("rem", "x:num y:num -> num")
def rem(x: Any, y: Any) -> Any:
    """The remainder, with the sign of x."""
    x, y = _integral_operands(x, y)
    if type(x) is int and type(y) is int:
        return x % abs(y) if x >= 0 else -(-x % abs(y))
    if type(x) is BigDecimal:
        return calculate(Context.remainder, EXACT, x, y)
    return math.fmod(x, y) if math.isfinite(x) else math.nan


@builtin("mod", "x:num y:num -> num")
def mod(x: Any, y: Any) -> Any:
    """The remainder, with the sign of y."""
    x, y = _integral_operands(x, y)
    return x % y


@builtin("inc inc'", "x:num -> num")
def inc(x: Any) -> Any:
    """One more than x."""
    return as_number(x) + 1


@builtin("dec dec'", "x:num -> num")
def dec(x: Any) -> Any:
    """One less than x."""
    return as_number(x) - 1


@builtin("= ==", "x &more -> bool")
def equals(x: Any, *more: Any) -> bool:
    """Whether all are equal. `1` equals `1.0` and `1.00M`; `:a` does not equal `"a"`."""
    return equal(x, more[0]) if len(more) == 1 else all(equal(x, other) for other in paced(more))


@builtin("not=", "x &more -> bool")
def differs(x: Any, *more: Any) -> bool:
    """Whether any two differ."""
    return not equals(x, *more)


def _ordered(holds: Callable[[Any, Any], bool], a: Any, more: tuple[Any, ...]) -> bool:
    a = adopt(a)
    for b in map(adopt, more if len(more) <= SMALL else paced(more)):
        if (type(a) in NUMBERS and type(b) in NUMBERS) or type(a) is type(b) is str:
            if not holds(a, b):
                return False
        elif not holds(order_of(a, b), 0):
            return False
        a = b
    return True


@builtin("<", "x &more -> bool")
def less(x: Any, *more: Any) -> bool:
    """Whether each is below the next. False for nil and NaN. Values of different kinds fail, but a date and
    ISO 8601 text compare as dates."""
    return _ordered(operator.lt, x, more)


@builtin("<=", "x &more -> bool")
def at_most(x: Any, *more: Any) -> bool:
    """Whether each is at most the next, as for `<`."""
    return _ordered(operator.le, x, more)


@builtin(">", "x &more -> bool")
def greater(x: Any, *more: Any) -> bool:
    """Whether each is above the next, as for `<`."""
    return _ordered(operator.gt, x, more)


@builtin(">=", "x &more -> bool")
def at_least(x: Any, *more: Any) -> bool:
    """Whether each is at least the next, as for `<`."""
    return _ordered(operator.ge, x, more)


@builtin("compare .compareTo", "x y -> int")
def three_way(x: Any, y: Any) -> int:
    """-1, 0 or 1, in an order that covers all values."""
    are_short_strings = type(x) is type(y) is str and len(x) < SHORT
    if are_short_strings or (type(x) in PRIMITIVE_NUMBERS and type(y) in PRIMITIVE_NUMBERS):
        return -1 if x < y else 1 if x > y else 0 if x == y else compare(x, y)
    return compare(x, y)


def _displaces(value: Any, best: Any, direction: int, order_by: _Order) -> bool:
    if (order := order_by(value, best)) == order:
        return order != -direction
    return compare_nil_last(value, best, direction > 0) <= 0 if type(best) is list else bool(value != value)


def _extreme(
    values: tuple[Any, ...], native: Callable[[Any], Any], direction: int, order_by: _Order = order_of
) -> Any:
    if values and type(values[0]) is str:
        warn_if_ranked_as_text(native, list(values))
    given = [*reversed(values)]  # of equal values the last wins, as in Clojure
    if natively_ordered(given):
        return native(paced_if_many(given, 0))
    if 0 < len(given := [x for x in given if x is not None]) < len(values) and natively_ordered(given):
        warn_if_ranked_as_text(native, given)
        return native(paced_if_many(given, 0))
    best = None
    for value in map(adopt, paced_if_many(values)):
        if value is None:
            continue
        if best is None or _displaces(value, best, direction, order_by):
            best = value
    return best


@builtin("max", "x:a &more:a -> a")
def maximum(x: Any, *more: Any) -> Any:
    """The greatest, as for `<`. Nil is skipped, and NaN wins."""
    if len(more) == 1 and type(x) in PRIMITIVE_NUMBERS and type(y := more[0]) in PRIMITIVE_NUMBERS:
        return x if x > y or x != x else y
    return _extreme((x, *more), max, 1)


@builtin("min", "x:a &more:a -> a")
def minimum(x: Any, *more: Any) -> Any:
    """The least, as for `<`. Nil is skipped, and NaN wins."""
    if len(more) == 1 and type(x) in PRIMITIVE_NUMBERS and type(y := more[0]) in PRIMITIVE_NUMBERS:
        return x if x < y or x != x else y
    return _extreme((x, *more), min, -1)


@builtin("Math/max", "x:a &more:a -> a")
def java_maximum(x: Any, *more: Any) -> Any:
    """As `max`, but of text and a number it gives the text, with a warning."""
    return _extreme((x, *more), max, 1, order_or_rank)


@builtin("Math/min", "x:a &more:a -> a")
def java_minimum(x: Any, *more: Any) -> Any:
    """As `min`, but of text and a number it gives the number, with a warning."""
    return _extreme((x, *more), min, -1, order_or_rank)
