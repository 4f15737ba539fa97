"""Rounding, converting and parsing numbers."""

import math
import re
import sys
from collections.abc import Callable
from decimal import ROUND_HALF_UP
from typing import Any

from ptc_runtime.builtins.arithmetic import add, check_int_size, maximum, minimum
from ptc_runtime.builtins.control import AWAITS_BAD_NUMBER
from ptc_runtime.errors import Fault, warn
from ptc_runtime.registry import builtin, constant
from ptc_runtime.values import MISSING
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_int, as_number, mismatch
from ptc_runtime.values.decimals import MOST_DIGITS, BigDecimal, is_finite, to_decimal, too_long
from ptc_runtime.values.order import compare
from ptc_runtime.values.printing import describe, parse_digits, text

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_LONGEST_NUMERAL = 2048  # the exact decimal expansion of any float is shorter
EXACT_HALVES = 2.0**51
"""From 0.5 up to this, adding a half to a float never rounds it up to the next integer."""
_BLANKS = "".join(map(chr, range(33)))
_DECIMAL = re.compile(
    r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)[dDfF]?|([+-]?(?:NaN|Infinity))", re.ASCII
)

for _class, _bits in (("Long", 64), ("Integer", 32), ("Short", 16), ("Byte", 8)):
    constant(f"{_class}/MAX_VALUE", 2 ** (_bits - 1) - 1, f"The greatest {_bits}-bit integer.")
    constant(f"{_class}/MIN_VALUE", -(2 ** (_bits - 1)), f"The least {_bits}-bit integer.")
constant("Double/MAX_VALUE", sys.float_info.max, "The greatest finite float.")
constant("Double/MIN_VALUE", math.ulp(0), "The least float above 0.")
constant("Float/MAX_VALUE", 3.4028235e38, "The greatest finite 32-bit float.")
constant("Float/MIN_VALUE", 1.4e-45, "The least 32-bit float above 0.")
constant("Double/POSITIVE_INFINITY Float/POSITIVE_INFINITY POSITIVE_INFINITY", math.inf, "`##Inf`.")
constant("Double/NEGATIVE_INFINITY Float/NEGATIVE_INFINITY NEGATIVE_INFINITY", -math.inf, "`##-Inf`.")
constant("Double/NaN Float/NaN NaN", math.nan, "`##NaN`, which equals nothing.")


def fits(number: int, bits: int) -> bool:
    return (number if number >= 0 else ~number).bit_length() < bits


def within(number: int, bits: int) -> int:
    if not fits(number, bits):
        hint = "use `long`, or `trunc` for any size" if bits < 64 else "`trunc` takes a number of any size"
        raise Fault("arithmetic_error", f"{describe(number)} does not fit in {bits} bits", hint=hint)
    return number


def narrowed(x: Any, bits: int) -> int:
    """As Java casts: an integer or a decimal wraps around, and a float stops at the ends of the range."""
    half: int = 2 ** (bits - 1)
    if type(x := as_number(x)) is not float:
        return (int(x) + half) % (2 * half) - half
    return 0 if x != x else int(max(-half, min(x, half - 1)))


@builtin("abs Math/abs", "x:num -> num")
def absolute(x: Any) -> Any:
    """The absolute value."""
    return abs(as_number(x))


def _whole(x: Any, rounded: Callable[[float], int]) -> Any:
    x = as_number(x)
    return rounded(x) if type(x) is not int and is_finite(x) else x


@builtin("floor Math/floor", "x:num -> num")
def floor(x: Any) -> Any:
    """The greatest integer that is not above x. NaN and the infinities stay as they are."""
    return math.floor(x) if type(x) is float and math.isfinite(x) else _whole(x, math.floor)


@builtin("ceil Math/ceil", "x:num -> num")
def ceil(x: Any) -> Any:
    """The least integer that is not below x. NaN and the infinities stay as they are."""
    return math.ceil(x) if type(x) is float and math.isfinite(x) else _whole(x, math.ceil)


@builtin("trunc Math/trunc", "x:num -> num")
def trunc(x: Any) -> Any:
    """The integer part of x. NaN and the infinities stay as they are."""
    return _whole(x, math.trunc)


@builtin("round", "x:num -> num")
def round_(x: Any) -> Any:
    """The nearest integer, with halves going away from zero. NaN and the infinities stay as they are."""
    if type(x) is float and 0.5 <= x < EXACT_HALVES:
        return math.floor(x + 0.5)
    return x if type(x) is int else _whole(x, _half_away_from_zero)


@builtin("Math/round", "x:num -> num")
def java_round(x: Any) -> Any:
    """As `round`, though Java takes a negative half up."""
    if type(x) is float and 0.5 <= x < EXACT_HALVES:
        return math.floor(x + 0.5)
    if type(x := as_number(x)) is not int and x < 0 and x % 1 == 0.5:
        message = "`Math/round` takes a negative half away from zero here, where Java rounds it up"
        warn("negative_half", message, "if that is meant, use `round`; for Java's, `clojure.math/round`")
    return round_(x)


def _half_away_from_zero(x: float | BigDecimal) -> int:
    if isinstance(x, BigDecimal):
        return x.to_int(ROUND_HALF_UP)
    whole = int(x)
    return whole + int(2 * (x - whole))  # exact, where adding 0.5 to x would round


def _truncated(x: Any) -> int:
    if type(x := adopt(x)) is str and len(x) == 1:
        return ord(x)
    if (x := as_number(x)) in (math.inf, -math.inf):
        raise Fault("arithmetic_error", "infinity has no integer part")
    return int(x) if x == x else 0


@builtin("int", "x:num|str -> int")
def int_(x: Any) -> int:
    """The integer part of a number, which must fit in 32 bits, or the code of a character. 0 for NaN."""
    if (type(x) is float and -1e9 < x < 1e9) or (type(x) is int and -(10**9) < x < 10**9):
        return math.trunc(x)
    return within(_truncated(x), 32)


@builtin("long", "x:num|str -> int")
def long(x: Any) -> int:
    """Like `int`, up to 64 bits."""
    if (type(x) is float and -1e18 < x < 1e18) or (type(x) is int and -(10**18) < x < 10**18):
        return math.trunc(x)
    return within(_truncated(x), 64)


@builtin("short", "x:num|str -> int")
def short(x: Any) -> int:
    """Like `int`, up to 16 bits."""
    return within(_truncated(x), 16)


@builtin("byte", "x:num|str -> int")
def byte(x: Any) -> int:
    """Like `int`, up to 8 bits."""
    return within(_truncated(x), 8)


@builtin(".intValue unchecked-int", "x:num -> int")
def int_value(x: Any) -> int:
    """The integer part of x, forced into 32 bits."""
    return narrowed(x, 32)


@builtin(".longValue unchecked-long", "x:num -> int")
def long_value(x: Any) -> int:
    """The integer part of x, forced into 64 bits."""
    return narrowed(x, 64)


@builtin("bigint biginteger BigInteger. BigInteger/valueOf", "x:num|str -> int")
def bigint(x: Any) -> int:
    """The integer part of a number, or the integer that a string spells, of any size."""
    if type(x := adopt(x)) is not str:
        return _truncated(x)
    digits = x[1:] if x[:1] in ("+", "-") else x
    check_int_size(len(digits) * 3)
    if not (digits.isascii() and digits.isdigit()):
        raise _not_a_number(x)
    number = parse_digits(digits)
    return -number if x[0] == "-" else number


def _not_a_number(string: Any) -> Fault:
    hint = "`parse-long` and `parse-double` give nil for such text"
    return Fault("runtime_error", f"cannot read {describe(string)} as a number", hint=hint)


@builtin("double float .doubleValue .floatValue unchecked-double unchecked-float", "x:num -> float")
def double(x: Any) -> float:
    """The nearest float, always of 64 bits."""
    if type(x) is not float and type(x) is not int:
        x = as_number(x)
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


@builtin("bigdec", "x:num|str -> decimal")
def bigdec(x: Any) -> BigDecimal:
    """The exact decimal for a number, or for a string that spells one. A float is read as it is written."""
    if type(x := adopt(x)) is not str:
        if not is_finite(x := as_number(x)):
            raise Fault("arithmetic_error", f"there is no decimal for {describe(x)}")
        return to_decimal(x)
    if len(x) > 2 * MOST_DIGITS:
        raise too_long()
    if not (numeral := _DECIMAL.fullmatch(x.strip(_BLANKS))) or not numeral[1]:
        raise _not_a_number(x)
    return to_decimal(numeral[1])


@builtin("num", "x:num -> num")
def num(x: Any) -> Any:
    """A number as it is."""
    return as_number(x)


@builtin(
    "parse-long parse-int Long/parseLong Integer/parseInt Short/parseShort",
    "s -> int?",
    "s radix:int -> int?",
)
def parse_long(s: Any, radix: Any = MISSING) -> int | None:
    """The 64-bit integer that the whole of a string spells, or else nil."""
    if radix is MISSING and type(s) is str and len(s) < 19 and s.isascii() and s.removeprefix("-").isdigit():
        return int(s)
    radix = 10 if radix is MISSING else _radix(radix)
    if type(s := adopt(s)) is not str or len(s) > 600:
        return None
    # Python would also take blanks, underscores and a prefix such as 0x.
    digits = s[1:] if s[:1] in ("+", "-") else s
    if not digits.isascii() or not digits or digits.lower().strip(_DIGITS[:radix]):
        return None
    number = int(s, radix)
    return number if fits(number, 64) else None


def _radix(radix: Any) -> int:
    if not 2 <= (base := as_int(radix)) <= len(_DIGITS):
        raise mismatch("a radix from 2 to 36", radix)
    return base


@builtin("parse-double Double/parseDouble Float/parseFloat", "s -> float?")
def parse_double(s: Any) -> float | None:
    """The float that the whole of a string spells, blanks around it aside, or else nil."""
    if (type(s) is not str and type(s := adopt(s)) is not str) or len(s) > _LONGEST_NUMERAL:
        return None
    if s.isascii() and s.removeprefix("-").replace(".", "", 1).isdigit():
        return float(s)
    numeral = _DECIMAL.fullmatch(s.strip(_BLANKS))
    return float(numeral[1] or numeral[2]) if numeral else None


@builtin("Long/valueOf Integer/valueOf Long. Integer.", "x:num|str -> int?", "s:num|str radix:int -> int?")
def long_value_of(x: Any, radix: Any = MISSING) -> int | None:
    """`parse-long` of a string, or `long` of a number."""
    radix = radix if radix is MISSING else _radix(radix)
    return parse_long(x, radix) if type(adopt(x)) is str else long(x)


@builtin("Double/valueOf Float/valueOf Double. Float.", "x:num|str -> float?")
def double_value_of(x: Any) -> float | None:
    """`parse-double` of a string, or `double` of a number."""
    return parse_double(x) if type(adopt(x)) is str else double(x)


@builtin("#parsed", "number:a text -> a", hidden=True)
def parsed(number: Any, given: Any) -> Any:
    """The result of one of Java's parsers inside `try`, where the program counts on an exception."""
    if number is None:
        raise _not_a_number(given)
    return number


@builtin("#parsed-if-awaited", "number:a text -> a", hidden=True, pure=False)
def parsed_if_awaited(number: Any, given: Any) -> Any:
    """`#parsed` in a function, which may or may not have been called from inside `try`."""
    if number is None and not AWAITS_BAD_NUMBER.get():
        unparsed()
        return None
    return parsed(number, given)


@builtin("#unparsed", "-> nil", hidden=True)
def unparsed() -> None:
    """What one of Java's parsers gives for bad text, where nothing would catch its exception."""
    message = "this could not read a number, and gave nil where Clojure fails"
    warn("nil_for_error", message, "if nil is meant, use `parse-long` or `parse-double`")


@builtin("Long/toString Integer/toString", "n:int -> str", "n:int radix:int -> str")
def to_numeral(n: Any, radix: Any = 10) -> str:
    """A 64-bit integer as text, in a radix from 2 to 36."""
    number, base = within(as_int(n), 64), _radix(radix)
    rest, digits = abs(number), ""
    while rest:
        rest, digit = divmod(rest, base)
        digits = _DIGITS[digit] + digits
    return ("-" if number < 0 else "") + (digits or "0")


@builtin("Double/toString Float/toString", "x:num -> str")
def float_to_string(x: Any) -> str:
    """A number as a float, as text."""
    return text(double(x))


def _declare_unsigned_text(owner: str, bits: int, base: str, code: str) -> None:
    def unsigned_text(n: Any) -> str:
        return format(within(as_int(n), bits) % 2**bits, code)

    unsigned_text.__doc__ = f"The {bits} bits of an integer as {base.lower()} digits, without leading zeros."
    builtin(f"{owner}/to{base}String", "n:int -> str")(unsigned_text)


for _class, _bits in (("Long", 64), ("Integer", 32)):
    for _base, _code in (("Binary", "b"), ("Octal", "o"), ("Hex", "x")):
        _declare_unsigned_text(_class, _bits, _base, _code)


@builtin("Long/compare Integer/compare Double/compare Float/compare", "x:num y:num -> int")
def compare_numbers(x: Any, y: Any) -> int:
    """`compare` for two numbers."""
    return compare(as_number(x), as_number(y))


@builtin("Long/signum Integer/signum", "x:num -> int")
def sign(x: Any) -> int:
    """-1, 0 or 1, by the sign of x."""
    return compare_numbers(x, 0)


@builtin("Long/max Integer/max Double/max", "x:num y:num -> num")
def greater_number(x: Any, y: Any) -> Any:
    """`max` for two numbers."""
    return maximum(as_number(x), as_number(y))


@builtin("Long/min Integer/min Double/min", "x:num y:num -> num")
def lesser_number(x: Any, y: Any) -> Any:
    """`min` for two numbers."""
    return minimum(as_number(x), as_number(y))


@builtin("Long/sum Integer/sum Double/sum", "x:num y:num -> num")
def sum_of_two(x: Any, y: Any) -> Any:
    """`+` for two numbers."""
    return add(x, y)
