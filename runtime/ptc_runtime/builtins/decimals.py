"""The methods of Java's BigDecimal, and `with-precision`. Each takes any finite number as a decimal."""

import decimal
from decimal import Context, Decimal
from typing import Any, Final

from ptc_runtime.budget.meter import spend_on_text
from ptc_runtime.builtins.arithmetic import maximum, minimum, subtract
from ptc_runtime.builtins.conversions import bigdec, within
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values import MISSING, Opaque
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import callee
from ptc_runtime.values.coerce import as_index, as_number, mismatch
from ptc_runtime.values.decimals import (
    EXACT,
    MOST_DIGITS,
    PRECISION,
    QUOTIENTS,
    BigDecimal,
    calculate,
    context,
    division_by_zero,
    is_finite,
    loses_digits,
    to_decimal,
    too_long,
)

_MODES: Final = {
    "UP": "Rounds away from zero.",
    "DOWN": "Rounds toward zero.",
    "CEILING": "Rounds up.",
    "FLOOR": "Rounds down.",
    "HALF_UP": "Rounds to the nearest, with halves going away from zero.",
    "HALF_DOWN": "Rounds to the nearest, with halves going toward zero.",
    "HALF_EVEN": "Rounds to the nearest, with halves going to the even digit.",
    "UNNECESSARY": "Fails where a digit would be lost.",
}


def _rounding(mode: Any) -> str | None:
    """Python's name for a mode, or None if it allows no rounding."""
    if type(mode := adopt(mode)) is not str or mode not in _MODES:
        raise mismatch("a mode such as `RoundingMode/HALF_UP`", mode)
    return None if mode == "UNNECESSARY" else f"ROUND_{mode}"


class MathContext(Opaque):
    """So many significant digits, or with 0, all of them."""

    __slots__ = ("digits", "mode")
    kind = "math-context"

    def __init__(self, digits: int, mode: str) -> None:
        self.digits, self.mode = digits, mode

    def show(self) -> str:
        return f"#{self.kind}[{self.digits} {self.mode}]"


def _context(precision: Any, otherwise: Context) -> Context:
    if precision is MISSING:
        return otherwise
    if type(precision) is not MathContext:
        raise mismatch("a `MathContext`", precision)
    return context(precision.digits, _rounding(precision.mode)) if precision.digits else otherwise


for _mode, _meaning in _MODES.items():
    constant(f"RoundingMode/{_mode} BigDecimal/ROUND_{_mode}", _mode, _meaning)
for _name, _number in (("ZERO", 0), ("ONE", 1), ("TEN", 10)):
    constant(f"BigDecimal/{_name}", to_decimal(_number), f"`{_number}M`.")
for _bits, _digits in ((32, 7), (64, 16), (128, 34)):
    _doc = f"Keeps {_digits} digits, with halves going to the even one."
    constant(f"MathContext/DECIMAL{_bits}", MathContext(_digits, "HALF_EVEN"), _doc)
constant("MathContext/UNLIMITED", MathContext(0, "HALF_UP"), "Rounds only a quotient, as `/` does.")


@builtin("MathContext. java.math.MathContext.", "digits:num -> any", "digits:num mode:str -> any")
def math_context(digits: Any, mode: Any = "HALF_UP") -> MathContext:
    """Asks a method such as `.round` or `.divide` to keep so many significant digits."""
    if not 0 <= (count := as_index(digits)) <= MOST_DIGITS:
        raise mismatch(f"a precision from 0 to {MOST_DIGITS:,}", digits)
    _rounding(mode)
    return MathContext(count, adopt(mode))


@builtin("#with-precision", "precision body:fn()->a -> a", hidden=True)
def with_precision(precision: MathContext, body: Any) -> Any:
    """`with-precision`."""
    token = PRECISION.set(_context(precision, EXACT) if precision.digits else None)
    try:
        return callee(body, 0)()
    finally:
        PRECISION.reset(token)


@builtin("#decimal", "numeral:str -> decimal", hidden=True)
def literal(numeral: str) -> BigDecimal:
    """A constant such as `1.10M`, for which Python has no literal."""
    return to_decimal(numeral)


def _as_decimal(x: Any) -> BigDecimal:
    return bigdec(as_number(x))


def _exponent(x: Decimal) -> int:
    return int(x.as_tuple().exponent)


def _places(places: Any) -> int:
    if abs(count := as_index(places)) > MOST_DIGITS:
        raise too_long()
    return count


@builtin("BigDecimal. java.math.BigDecimal.", "x:num|str -> decimal", "x:num|str precision -> decimal")
def big_decimal(x: Any, precision: Any = MISSING) -> BigDecimal:
    """As `bigdec`, rounded by a `MathContext` if one is given."""
    return round_to(bigdec(x), precision)


@builtin("BigDecimal/valueOf", "x:num|str -> decimal", "unscaled:num|str places:num -> decimal")
def value_of(x: Any, places: Any = 0) -> BigDecimal:
    """As `bigdec`, with the point moved left by so many places."""
    return calculate(Context.scaleb, EXACT, bigdec(x), -_places(places))


@builtin(".round", "x:num precision -> decimal")
def round_to(x: Any, precision: Any) -> BigDecimal:
    """Rounds to the significant digits of a `MathContext`."""
    return calculate(Context.plus, _context(precision, EXACT), _as_decimal(x))


@builtin(".setScale", "x:num places:num -> float|decimal", "x:num places:num mode:str -> float|decimal")
def set_scale(x: Any, places: Any, mode: Any = "UNNECESSARY") -> Any:
    """A decimal with so many places. Without a mode, no digit may be lost. NaN and the infinities stay."""
    x, unit, rounding = as_number(x), Decimal((0, (1,), -_places(places))), _rounding(mode)
    if not is_finite(x):
        return x
    scaled = calculate(
        Context.quantize, context(MOST_DIGITS, rounding or decimal.ROUND_DOWN), bigdec(x), unit
    )
    if rounding is None and scaled != x:
        raise loses_digits()
    return scaled


def _on_digits(operation: str, x: Any, y: Any, precision: Any = MISSING) -> BigDecimal:
    return calculate(getattr(Context, operation), _context(precision, EXACT), _as_decimal(x), _as_decimal(y))


def _declare_operation(operation: str, result: str) -> None:
    def operate(x: Any, y: Any, precision: Any = MISSING) -> BigDecimal:
        return _on_digits(operation, x, y, precision)

    operate.__doc__ = f"The exact {result}, rounded by a `MathContext` if one is given."
    builtin(f".{operation}", "x:num y:num -> decimal", "x:num y:num precision -> decimal")(operate)


_declare_operation("add", "sum")
_declare_operation("subtract", "difference")
_declare_operation("multiply", "product")


def _divisor(y: Any) -> BigDecimal:
    if not (divisor := _as_decimal(y)):
        raise division_by_zero()
    return divisor


@builtin(
    ".divide",
    "x:num y:num -> decimal",
    "x:num y:num mode-or-precision -> decimal",
    "x:num y:num places:num mode:str -> decimal",
)
def divide(x: Any, y: Any, places: Any = MISSING, mode: Any = MISSING) -> Any:
    """The quotient: to 34 digits, to those of a `MathContext`, or rounded to `places` or to those of x."""
    x, y = _as_decimal(x), _divisor(y)
    if mode is MISSING:
        if places is MISSING or type(places) is MathContext:
            return calculate(Context.divide, _context(places, QUOTIENTS), x, y)
        places, mode = -_exponent(x), places
    if (digits := x.adjusted() - y.adjusted() + _places(places) + 3) > MOST_DIGITS:
        raise too_long()
    # This mode keeps in the last digit whether any were dropped, so that rounding again is safe.
    quotient = calculate(Context.divide, context(max(digits, 1), decimal.ROUND_05UP), x, y)
    return set_scale(quotient, places, mode)


@builtin(".remainder", "x:num y:num -> decimal")
def remainder(x: Any, y: Any) -> BigDecimal:
    """The remainder, with the sign of x."""
    return calculate(Context.remainder, EXACT, _as_decimal(x), _divisor(y))


@builtin(".divideToIntegralValue", "x:num y:num -> decimal")
def integral_quotient(x: Any, y: Any) -> Any:
    """The integer part of the quotient, with as many places as x has more than y."""
    whole = calculate(Context.divide_int, EXACT, _as_decimal(x), _divisor(y))
    return set_scale(whole, max(scale(x) - scale(y), 0))


@builtin(".pow", "x:num n:num -> decimal", "x:num n:num precision -> decimal")
def power(x: Any, n: Any, precision: Any = MISSING) -> BigDecimal:
    """x to an integer power: exact, rounded by a `MathContext`, or to 34 digits if n is negative."""
    x, count = _as_decimal(x), as_index(n)
    if count != as_number(n) or abs(count) > 999_999_999:
        raise mismatch("an integer of up to 9 digits as the power", n, "`Math/pow` takes any power")
    if not count:
        return to_decimal(1)
    rounding = _context(precision, EXACT if count > 0 else QUOTIENTS)
    if abs(count) * significant_digits(x) > MOST_DIGITS and rounding.prec > MOST_DIGITS // 10:
        raise too_long()  # ahead of work that cannot be metered
    return calculate(Context.power, rounding, x if count > 0 else _divisor(x), count)


@builtin(".movePointRight", "x:num places:num -> decimal")
def move_point_right(x: Any, places: Any) -> Any:
    """x times 10 to the power `places`."""
    moved = calculate(Context.scaleb, EXACT, _as_decimal(x), _places(places))
    return set_scale(moved, 0) if _exponent(moved) > 0 else moved


@builtin(".movePointLeft", "x:num places:num -> decimal")
def move_point_left(x: Any, places: Any) -> Any:
    """x divided by 10 to the power `places`."""
    return move_point_right(x, -_places(places))


@builtin(".stripTrailingZeros", "x:num -> decimal")
def strip_trailing_zeros(x: Any) -> BigDecimal:
    """The equal decimal with the fewest digits, which for 100 is `1E+2M`."""
    return calculate(Context.normalize, EXACT, _as_decimal(x))


@builtin(".toPlainString", "x:num -> str")
def plain_text(x: Any) -> str:
    """A decimal as text, never with an exponent."""
    spend_on_text(abs((x := _as_decimal(x)).adjusted()))
    return format(x, "f")


@builtin(".scale", "x:num -> int")
def scale(x: Any) -> int:
    """How many digits come after the point."""
    return -_exponent(_as_decimal(x))


@builtin(".precision", "x:num -> int")
def significant_digits(x: Any) -> int:
    """How many significant digits there are."""
    return len(_as_decimal(x).as_tuple().digits)


@builtin(".unscaledValue", "x:num -> int")
def unscaled(x: Any) -> int:
    """The digits as an integer, without the point."""
    return int(calculate(Context.scaleb, EXACT, _as_decimal(x), scale(x)))


@builtin(".toBigInteger", "x:num -> int")
def integer_part(x: Any) -> int:
    """The integer part, of any size."""
    return int(_as_decimal(x))


@builtin(".toBigIntegerExact", "x:num -> int")
def exact_integer(x: Any) -> int:
    """A whole number as an integer. Any other fails."""
    return int(set_scale(_as_decimal(x), 0))


@builtin(".longValueExact", "x:num -> int")
def exact_long(x: Any) -> int:
    """A whole number as an integer, which must fit in 64 bits."""
    return within(exact_integer(x), 64)


@builtin(".intValueExact", "x:num -> int")
def exact_int(x: Any) -> int:
    """A whole number as an integer, which must fit in 32 bits."""
    return within(exact_integer(x), 32)


@builtin(".max", "x:num y:num -> num")
def greater(x: Any, y: Any) -> Any:
    """The greater number, or x if they are equal."""
    return maximum(as_number(y), as_number(x))


@builtin(".min", "x:num y:num -> num")
def lesser(x: Any, y: Any) -> Any:
    """The lesser number, or x if they are equal."""
    return minimum(as_number(y), as_number(x))


@builtin(".negate", "x:num -> num")
def negate(x: Any) -> Any:
    """A number with the other sign."""
    return subtract(x) if type(x := as_number(x)) is BigDecimal else subtract(0, x)


@builtin(".signum", "x:num -> int")
def signum(x: Any) -> int:
    """-1, 0 or 1, by the sign of x."""
    number = as_number(x)
    return int(number > 0) - int(number < 0)
