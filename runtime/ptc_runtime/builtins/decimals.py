"""Arithmetic on decimal digits, and rounding to decimal places, as Java's BigDecimal does."""

import math
from typing import Any

from ptc_runtime.builtins.arithmetic import subtract
from ptc_runtime.builtins.conversions import bigdec, double
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values import MISSING
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_number, mismatch

_MODES = {
    "UP": "away from zero",
    "DOWN": "toward zero",
    "CEILING": "up",
    "FLOOR": "down",
    "HALF_UP": "to the nearest, with halves going away from zero",
    "HALF_DOWN": "to the nearest, with halves going toward zero",
    "HALF_EVEN": "to the nearest, with halves going to the even digit",
}
_WORKING_DIGITS = 40  # enough for the exact product of two floats as they are written
_MOST_PLACES = 400  # more than any float has on either side of its point

for _mode, _meaning in _MODES.items():
    constant(f"RoundingMode/{_mode} BigDecimal/ROUND_{_mode}", _mode, f"Rounds {_meaning}.")
for _name, _number in (("ZERO", 0.0), ("ONE", 1.0), ("TEN", 10.0)):
    constant(f"BigDecimal/{_name}", _number, f"The number {_number}.")


@builtin("BigDecimal. java.math.BigDecimal. BigDecimal/valueOf", "x:num|str -> float")
def big_decimal(x: Any) -> float:
    """As `bigdec`."""
    return bigdec(x)


@builtin(".setScale", "x:num places:num -> float", "x:num places:num mode:str -> float")
def set_scale(x: Any, places: Any, mode: Any = None) -> float:
    """Rounds the digits that x is written with to so many places. Without a mode, none may be lost."""
    from decimal import Context, Decimal

    number, places = double(x), max(-_MOST_PLACES, min(as_index(places), _MOST_PLACES))
    if (mode := adopt(mode)) is not None and (type(mode) is not str or mode not in _MODES):
        raise mismatch("a mode such as `RoundingMode/HALF_UP`", mode)
    if not math.isfinite(number):
        return number
    context = Context(prec=2 * _MOST_PLACES, rounding=f"ROUND_{mode or 'DOWN'}")
    rounded = float(context.quantize(Decimal(repr(number)), Decimal((0, (1,), -places)))) + 0.0
    if mode is None and rounded != number:
        raise Fault("arithmetic_error", "this would lose digits", hint="pass `RoundingMode/HALF_UP` as well")
    return rounded


def _on_digits(operation: str, x: Any, y: Any) -> float:
    from decimal import Context, Decimal

    context = Context(prec=_WORKING_DIGITS, traps=[])
    return float(getattr(context, operation)(Decimal(repr(double(x))), Decimal(repr(double(y))))) + 0.0


def _declare_operation(operation: str, result: str) -> None:
    def operate(x: Any, y: Any) -> float:
        return _on_digits(operation, x, y)

    operate.__doc__ = f"The {result} of the decimals that x and y are written as, to the nearest float."
    builtin(f".{operation}", "x:num y:num -> float")(operate)


_declare_operation("add", "sum")
_declare_operation("subtract", "difference")
_declare_operation("multiply", "product")


@builtin(".divide", "x:num y:num -> float", "x:num y:num places:num mode:str -> float")
def divide(x: Any, y: Any, places: Any = MISSING, mode: Any = None) -> float:
    """The quotient of the decimals that x and y are written as, rounded as by `.setScale` if asked."""
    if double(y) == 0:
        raise Fault("arithmetic_error", "division by zero")
    quotient = _on_digits("divide", x, y)
    return quotient if places is MISSING else set_scale(quotient, places, mode)


@builtin(".negate", "x:num -> num")
def negate(x: Any) -> Any:
    """A number with the other sign."""
    return subtract(0, x)


@builtin(".signum", "x:num -> int")
def signum(x: Any) -> int:
    """-1, 0 or 1, by the sign of x."""
    number = as_number(x)
    return int(number > 0) - int(number < 0)
