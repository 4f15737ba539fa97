"""Rounding to decimal places, as Java's BigDecimal does."""

import math
from typing import Any

from ptc_runtime.adopt import adopt
from ptc_runtime.builtins.conversions import bigdec, double
from ptc_runtime.coerce import as_index, mismatch
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant

_MODES = {
    "UP": "away from zero",
    "DOWN": "toward zero",
    "CEILING": "up",
    "FLOOR": "down",
    "HALF_UP": "to the nearest, with halves going away from zero",
    "HALF_DOWN": "to the nearest, with halves going toward zero",
    "HALF_EVEN": "to the nearest, with halves going to the even digit",
}
_MOST_PLACES = 400  # more than any float has on either side of its point

for _mode, _meaning in _MODES.items():
    constant(f"RoundingMode/{_mode} BigDecimal/ROUND_{_mode}", _mode, f"Rounds {_meaning}.")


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
