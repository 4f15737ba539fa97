"""Mathematical functions: clojure.math and Java's Math."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP
from typing import Any

from ptc_runtime.builtins.arithmetic import add, dec, inc, mod, multiply, quot, subtract
from ptc_runtime.builtins.conversions import EXACT_HALVES, double, fits, long, narrowed, within
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values.coerce import as_int, as_number
from ptc_runtime.values.decimals import BigDecimal

constant("clojure.math/PI Math/PI", math.pi, "The ratio of a circle's circumference to its diameter.")
constant("clojure.math/E Math/E", math.e, "The base of natural logarithms.")


def _names(name: str) -> str:
    """Such as "clojure.math/to-radians Math/toRadians"."""
    first, *rest = name.split("-")
    return f"clojure.math/{name} Math/{first}{''.join(map(str.capitalize, rest))}"


def _declare_unary(names: str, compute: Callable[[float], float], doc: str, pole: float = math.nan) -> None:
    """Python raises where Java gives NaN or an infinity. `pole` is where a logarithm is minus infinity."""

    def unary(x: Any) -> float:
        if type(x) is not float:
            x = double(x)
        try:
            return compute(x)
        except ValueError:
            return -math.inf if x == pole else math.nan
        except OverflowError:
            return math.copysign(math.inf, compute(math.copysign(1, x)))

    unary.__doc__ = doc
    builtin(names, "x:num -> float")(unary)


def _declare_binary(names: str, compute: Callable[[float, float], float], doc: str) -> None:
    def binary(x: Any, y: Any) -> float:
        try:
            return compute(double(x), double(y))
        except ValueError:
            return math.nan

    binary.__doc__ = doc
    builtin(names, "x:num y:num -> float")(binary)


def _as_float(rounded: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounded(x), x) if math.isfinite(x) else x


def _cube_root(x: float) -> float:
    root = math.cbrt(x)  # C libraries can miss an exact root by one place
    return whole if abs(root) < 1e6 and root and (whole := round(root, 0)) ** 3 == x else root


_declare_unary(f"sqrt {_names('sqrt')}", math.sqrt, "The square root, or NaN for a negative number.")
_declare_unary(_names("cbrt"), _cube_root, "The cube root.")
_declare_unary(_names("exp"), math.exp, "e to the power x.")
_declare_unary(_names("expm1"), math.expm1, "One less than `exp`, accurate near 0.")
_declare_unary(_names("log"), math.log, "The natural logarithm.", pole=0)
_declare_unary(_names("log10"), math.log10, "The logarithm to base 10.", pole=0)
_declare_unary(_names("log1p"), math.log1p, "The natural logarithm of 1 + x, accurate near 0.", pole=-1)
_declare_unary(_names("sin"), math.sin, "The sine of an angle in radians.")
_declare_unary(_names("cos"), math.cos, "The cosine of an angle in radians.")
_declare_unary(_names("tan"), math.tan, "The tangent of an angle in radians.")
_declare_unary(_names("asin"), math.asin, "The arc sine, in radians.")
_declare_unary(_names("acos"), math.acos, "The arc cosine, in radians.")
_declare_unary(_names("atan"), math.atan, "The arc tangent, in radians.")
_declare_unary(_names("sinh"), math.sinh, "The hyperbolic sine.")
_declare_unary(_names("cosh"), math.cosh, "The hyperbolic cosine.")
_declare_unary(_names("tanh"), math.tanh, "The hyperbolic tangent.")
_declare_unary(_names("to-radians"), math.radians, "Degrees as radians.")
_declare_unary(_names("to-degrees"), math.degrees, "Radians as degrees.")
_declare_unary("clojure.math/floor", _as_float(math.floor), "`floor` as a float.")
_declare_unary("clojure.math/ceil", _as_float(math.ceil), "`ceil` as a float.")
_declare_unary(
    _names("rint"), _as_float(round), "The nearest whole float, with halves going to the even one."
)
_declare_unary(_names("signum"), lambda x: math.copysign(1, x) if abs(x) > 0 else x, "-1.0, 0.0 or 1.0.")
_declare_unary(_names("ulp"), math.ulp, "The distance from x to the next float away from 0.")
_declare_unary(_names("next-up"), lambda x: math.nextafter(x, math.inf), "The next float above x.")
_declare_unary(_names("next-down"), lambda x: math.nextafter(x, -math.inf), "The next float below x.")
_declare_binary(_names("next-after"), math.nextafter, "The next float after x in the direction of y.")
_declare_binary(_names("atan2"), math.atan2, "The angle of the point that is x up and y across, in radians.")
_declare_binary(_names("hypot"), math.hypot, "The square root of the sum of the squares.")
_declare_binary(_names("copy-sign"), math.copysign, "x with the sign of y.")
_declare_binary(
    "clojure.math/IEEE-remainder Math/IEEEremainder", math.remainder, "x less the nearest multiple of y."
)


@builtin(f"pow {_names('pow')}", "x:num y:num -> float")
def power(x: Any, y: Any) -> float:
    """x to the power y, as a float."""
    if type(x) is not float:
        x = double(x)
    if type(y) is not int or not -1024 < y < 1024:  # a small integer, as for a square, can stay one
        y = double(y)
        if abs(x) == 1 and not math.isfinite(y):
            return math.nan
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and y % 1:
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


@builtin("clojure.math/round", "x:num -> int")
def round_half_up(x: Any) -> int:
    """The nearest 64-bit integer, with halves going up. 0 for NaN."""
    if (type(x) is float or type(x) is int) and 0.5 <= x < EXACT_HALVES:
        return math.floor(x + 0.5)
    if type(x := as_number(x)) is BigDecimal and abs(x) < 2**62:
        return x.to_int(ROUND_HALF_UP if x > 0 else ROUND_HALF_DOWN)
    x = double(x)
    return narrowed(x // 1 + (x % 1 >= 0.5) if math.isfinite(x) else x, 64)


@builtin(_names("get-exponent"), "x:num -> int")
def get_exponent(x: Any) -> int:
    """The power of two in a float."""
    x = double(x)
    if not math.isfinite(x):
        return 1024
    return max(math.frexp(x)[1] - 1, -1023) if x else -1023


@builtin(_names("scalb"), "x:num n:int -> float")
def scalb(x: Any, n: Any) -> float:
    """x times 2 to the power n."""
    try:
        return math.ldexp(double(x), as_int(n))
    except OverflowError:
        return math.copysign(math.inf, double(x))


def _long(x: Any) -> int:
    return long(as_number(x))


@builtin(_names("floor-mod"), "x:num y:num -> int")
def floor_mod(x: Any, y: Any) -> Any:
    """`mod` of the integer parts."""
    return mod(_long(x), _long(y))


@builtin(_names("floor-div"), "x:num y:num -> int")
def floor_div(x: Any, y: Any) -> Any:
    """The quotient of the integer parts, rounded down."""
    return quot(_long(x) - floor_mod(x, y), _long(y))


@builtin("Math/toIntExact", "x:num -> int")
def to_int_exact(x: Any) -> int:
    """The integer part of x, which must fit in 32 bits."""
    return within(_long(x), 32)


def _declare_exact(name: str, compute: Callable[..., int], operands: str, result: str) -> None:
    def exact(*xs: Any) -> int:
        if not fits(number := compute(*map(_long, xs)), 64):
            raise Fault("arithmetic_error", "the result does not fit in 64 bits")
        return number

    exact.__doc__ = f"{result}, as an integer that must fit in 64 bits."
    builtin(_names(f"{name}-exact"), f"{operands} -> int")(exact)


_declare_exact("add", operator.add, "x:num y:num", "The sum")
_declare_exact("subtract", operator.sub, "x:num y:num", "The difference")
_declare_exact("multiply", operator.mul, "x:num y:num", "The product")
_declare_exact("negate", operator.neg, "x:num", "The negation")
_declare_exact("increment", lambda x: x + 1, "x:num", "One more than x")
_declare_exact("decrement", lambda x: x - 1, "x:num", "One less than x")


def _declare_unchecked(name: str, compute: Callable[..., Any], operands: str, result: str) -> None:
    def unchecked(*xs: Any) -> Any:
        number = compute(*xs)
        return narrowed(number, 64) if type(number) is int else number

    unchecked.__doc__ = f"{result}. An integer wraps around at 64 bits."
    builtin(f"unchecked-{name}", f"{operands} -> num")(unchecked)


_declare_unchecked("add", add, "x:num y:num", "The sum")
_declare_unchecked("subtract", subtract, "x:num y:num", "The difference")
_declare_unchecked("multiply", multiply, "x:num y:num", "The product")
_declare_unchecked("negate", subtract, "x:num", "The negation")
_declare_unchecked("inc", inc, "x:num", "One more than x")
_declare_unchecked("dec", dec, "x:num", "One less than x")
