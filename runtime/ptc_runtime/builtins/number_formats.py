"""Writing numbers by the patterns of Java's DecimalFormat, in US English."""

import math
import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any, Final

from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.time.temporal import Labelled
from ptc_runtime.values.coerce import as_number, as_string
from ptc_runtime.values.decimals import (
    EXACT,
    MOST_DIGITS,
    BigDecimal,
    calculate,
    context,
    is_finite,
    to_decimal,
)
from ptc_runtime.values.printing import describe

_LONGEST_PATTERN: Final = 100
_TO_EVEN: Final = context(MOST_DIGITS, ROUND_HALF_EVEN)
_AFFIX: Final = r"((?:'[^']*'|[^'#0,.;])*+)"
_PATTERN: Final = (
    rf"{_AFFIX}(?=[,.]*[#0])([#,]*+[0,]*+)(?<!,)(\.0*+#*+)?{_AFFIX}(?:;{_AFFIX}[#0,.]++{_AFFIX})?"
)


class NumberFormat(Labelled):
    """Its name is its pattern."""

    __slots__ = ()
    kind = "number-format"

    def parts(self) -> tuple[Any, ...]:
        """The prefix, the whole and fractional digits and the suffix, then the affixes for negatives."""
        if len(self.name) > _LONGEST_PATTERN or not (found := re.fullmatch(_PATTERN, self.name)):
            hint = 'write one such as "#,##0.00" or "0.#%"; for an exponent, use `(format "%.2e" x)`'
            raise Fault("runtime_error", f"cannot use {describe(self.name)} as a number pattern", hint=hint)
        return found.groups()

    def write(self, x: Any) -> str:
        prefix, whole, fraction, suffix, negative_prefix, negative_suffix = self.parts()
        number = as_number(x)
        if "%" in re.sub("'[^']*'", "", prefix + suffix):
            number = (
                calculate(Context.scaleb, EXACT, number, 2) if type(number) is BigDecimal else number * 100
            )
        if number != number:
            return "NaN"
        if number < 0 or (number == 0 and math.copysign(1, number) < 0):
            has_own = negative_prefix is not None and (negative_prefix, negative_suffix) != (prefix, suffix)
            prefix, suffix = (negative_prefix, negative_suffix) if has_own else (f"-{prefix}", suffix)
        digits = _digits(abs(number), whole, fraction or "") if is_finite(number) else "∞"
        return _unquoted(prefix) + digits + _unquoted(suffix)


def _unquoted(affix: str) -> str:
    return re.sub("'([^']*)'|¤", lambda part: "$" if part[0] == "¤" else part[1] or "'", affix)


def _digits(number: Any, whole: str, fraction: str) -> str:
    least_whole, least_places, most_places = whole.count("0"), fraction.count("0"), len(fraction[1:])
    if fraction and not (least_whole or least_places):  # Java reads "#.##" as "0.##", and ".##" as ".0#"
        least_whole, least_places = (1, 0) if whole else (0, 1)
    # Java writes a float's shortest digits, but rounds by its exact value.
    exact: Decimal = to_decimal(number)
    if type(number) is float and int(exact.as_tuple().exponent) < -most_places:
        exact = Decimal.from_float(number)
    rounded = calculate(Context.quantize, _TO_EVEN, exact, Decimal((0, (1,), -most_places)))
    before, _, after = f"{rounded:f}".partition(".")
    after = after.rstrip("0").ljust(least_places, "0")
    before = before.lstrip("0").rjust(least_whole if after else max(least_whole, 1), "0")
    if "," in whole:
        size = len(whole.rpartition(",")[2])
        before = ",".join(before[max(end - size, 0) : end] for end in range(len(before), 0, -size)[::-1])
    return f"{before}.{after}" if after or fraction == "." else before


@builtin("DecimalFormat. java.text.DecimalFormat.", "pattern:str -> any")
def decimal_format(pattern: Any) -> NumberFormat:
    """For `.format`: writes numbers by a pattern such as "#,##0.00". Halves round to the even digit."""
    (made := NumberFormat(as_string(pattern))).parts()
    return made


def _declare_standard(names: str, pattern: str) -> None:
    def standard(locale: Any = None) -> NumberFormat:
        return NumberFormat(pattern)

    standard.__doc__ = f'The `DecimalFormat` with the pattern "{pattern}".'
    builtin(names, "-> any", "locale -> any")(standard)


_declare_standard("NumberFormat/getInstance NumberFormat/getNumberInstance", "#,##0.###")
_declare_standard("NumberFormat/getIntegerInstance", "#,##0")
_declare_standard("NumberFormat/getCurrencyInstance", "$#,##0.00")
_declare_standard("NumberFormat/getPercentInstance", "#,##0%")
