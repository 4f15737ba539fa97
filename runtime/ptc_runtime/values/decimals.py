"""Exact decimals.

`Decimal`'s own operators round by the host's context and refuse floats. Compiled code, that of built modules
included, applies Python's operators to any number. So a program holds a subclass whose operators are Lisp's.
"""

import decimal
import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from decimal import Context, Decimal, DecimalException
from typing import Any, Final

from ptc_runtime.budget.meter import current_meter, spend_on_integer
from ptc_runtime.errors import Fault

MOST_DIGITS: Final = 50_000
"""Also the greatest exponent. One operation cannot be metered, and the slowest takes 0.1 s at this size."""
_MOST_BITS: Final = int(MOST_DIGITS * math.log2(10))
_ORDINARY_BYTES: Final = 256
_ORDINARY_DIGITS: Final = 400


def context(digits: int, rounding: str | None) -> Context:
    """Without a `rounding`, to lose a digit is an error. What is not set here would be the host's default."""
    traps: list[Any] = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Subnormal]
    traps += [] if rounding else [decimal.Inexact]
    return Context(digits, rounding or decimal.ROUND_DOWN, -MOST_DIGITS, MOST_DIGITS, 1, 0, [], traps)


EXACT: Final = context(MOST_DIGITS, None)
QUOTIENTS: Final = context(34, decimal.ROUND_HALF_EVEN)
PRECISION: Final = ContextVar[Context | None]("ptc_precision", default=None)
"""What `with-precision` asks of `+`, `-`, `*` and `/`."""


def calculate(operation: Callable[..., Decimal], within: Context, *operands: Any) -> "BigDecimal":
    """Applies a method of `Context`. Every decimal is made here."""
    try:
        result = operation(within, *operands)
    except DecimalException as error:
        raise _refusal(error, within) from None
    current_meter().awaits_receiver = True
    if (size := result.__sizeof__()) > _ORDINARY_BYTES:
        spend_on_integer(size)
    return BigDecimal(result or result.copy_abs())  # Java has no negative zero


def _refusal(error: DecimalException, within: Context) -> Fault:
    if type(error) is decimal.Inexact and within.prec < MOST_DIGITS:
        return loses_digits()
    return too_long()


def too_long() -> Fault:
    message = f"a decimal would have more than {MOST_DIGITS:,} digits, or an exponent beyond that"
    hint = "this limit is fixed; round as you go, with `.setScale` or `with-precision`"
    return Fault("arithmetic_error", message, hint=hint)


def loses_digits() -> Fault:
    return Fault("arithmetic_error", "this would lose digits", hint="pass `RoundingMode/HALF_UP` as well")


def division_by_zero() -> Fault:
    return Fault("arithmetic_error", "division by zero")


def to_decimal(number: Decimal | float | str) -> "BigDecimal":
    """Of a finite number, or a numeral. A float is read by its shortest text."""
    return calculate(Context.create_decimal, EXACT, _operand(number))


def adopt_decimal(number: Decimal) -> "BigDecimal | float":
    """NaN and the infinities are floats, so that a decimal is always finite."""
    if Decimal.is_finite(number):
        return calculate(Context.create_decimal, EXACT, number)
    return math.nan if Decimal.is_nan(number) else Decimal.__float__(number)


def decimal_text(number: Decimal) -> str:
    """As Java writes it. `str` would ask the host's context for the case of the `E`."""
    return EXACT.to_sci_string(number)


def is_finite(number: Any) -> bool:
    """Of any number. `math.isfinite` fails on a large integer, and is false for a large decimal."""
    return type(number) is not float or math.isfinite(number)


def _operand(number: Any) -> Any:
    if type(number) is float:
        return Decimal(repr(number))
    if type(number) is int and (bits := number.bit_length()) > 8 * _ORDINARY_BYTES:
        if bits > _MOST_BITS:
            raise too_long()
        spend_on_integer(bits)
    return number


def _arithmetic(
    exact: Callable[..., Decimal], on_floats: Callable[[Any, Any], Any], usual: Context = EXACT
) -> tuple[Any, Any]:
    """An operator and its reflection."""

    def forward(x: Any, y: Any) -> Any:
        if type(y) is not BigDecimal:
            if not is_finite(y):
                return on_floats(float(x), y)
            y = _operand(y)
        return calculate(exact, PRECISION.get() or usual, x, y)

    def reflected(y: Any, x: Any) -> Any:
        if not is_finite(x):
            return on_floats(x, float(y))
        return calculate(exact, PRECISION.get() or usual, _operand(x), y)

    return forward, reflected


def _divide(within: Context, x: Any, y: Any) -> Decimal:
    if not y:
        raise division_by_zero()
    return within.divide(x, y)


def _modulo(_: Context, x: Any, y: Any) -> Decimal:
    """With the sign of y, as for Python's other numbers."""
    remainder = EXACT.remainder(x, y)
    return EXACT.add(remainder, y) if remainder and (remainder < 0) != (y < 0) else remainder


def _comparison(name: str) -> Any:
    exact, on_floats = getattr(Decimal, name), getattr(operator, name)

    def compare(x: Any, y: Any) -> Any:
        if type(y) is float:
            # Rounding keeps order, so the digits are needed only if the floats are equal.
            return exact(x, _operand(y)) if (near := float(x)) == y else on_floats(near, y)
        if type(y) is int and y.bit_length() > _MOST_BITS:
            return on_floats(0, y)
        return exact(x, _operand(y)) if isinstance(y, int | Decimal) else NotImplemented

    return compare


class BigDecimal(Decimal):
    """Finite, and within `MOST_DIGITS`. Its operators take any native number."""

    __slots__ = ()

    __add__, __radd__ = _arithmetic(Context.add, operator.add)
    __sub__, __rsub__ = _arithmetic(Context.subtract, operator.sub)
    __mul__, __rmul__ = _arithmetic(Context.multiply, operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(_divide, operator.truediv, QUOTIENTS)
    __mod__, __rmod__ = _arithmetic(_modulo, operator.mod)
    __eq__, __ne__ = _comparison("__eq__"), _comparison("__ne__")
    __lt__, __le__ = _comparison("__lt__"), _comparison("__le__")
    __gt__, __ge__ = _comparison("__gt__"), _comparison("__ge__")

    def __hash__(self) -> int:
        """That of the integer or the float that it equals, so that the two are one key."""
        if not self.is_integer() and self == (near := float(self)):
            return hash(near)
        return Decimal.__hash__(self)

    def __neg__(self) -> "BigDecimal":
        return calculate(Context.minus, EXACT, self)

    def __abs__(self) -> "BigDecimal":
        return calculate(Context.abs, EXACT, self)

    def __int__(self) -> int:
        return self.to_int(decimal.ROUND_DOWN)

    __trunc__ = __int__

    def __floor__(self) -> int:
        return self.to_int(decimal.ROUND_FLOOR)

    def __ceil__(self) -> int:
        return self.to_int(decimal.ROUND_CEILING)

    def to_int(self, rounding: str) -> int:
        if (digits := self.adjusted()) > _ORDINARY_DIGITS:
            spend_on_integer(4 * digits)
        return int(self.to_integral_value(rounding, EXACT))

    def is_integer(self) -> bool:
        return self.to_integral_value(decimal.ROUND_DOWN, EXACT).__eq__(self)
