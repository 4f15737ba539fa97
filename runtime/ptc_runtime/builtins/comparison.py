"""The order of `<`, `max` and their kin. Unlike that of sorting, it holds only between values of one kind."""

import math
import re
from datetime import date, datetime, time, timedelta
from typing import Any, Final

from ptc_runtime.budget.meter import paced_if_many
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault, warn
from ptc_runtime.time.temporal import EPOCH, LocalTime, Month, Weekday, YearMonth, parse_iso
from ptc_runtime.values import NUMBERS, Keyword, Symbol
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.order import NIL_COMPARISONS, as_instant, compare, equal
from ptc_runtime.values.printing import describe

_DAYS: Final = frozenset({date, datetime})
_ORDERED: Final = frozenset({str, Keyword, bool, timedelta, Symbol, Weekday, Month, YearMonth, LocalTime})


@recursive
def order_of(a: Any, b: Any) -> float:
    """-1, 0 or 1. For nil or NaN it is NaN, of which every comparison is false."""
    a, b = adopt(a), adopt(b)
    if a is None or b is None:
        NIL_COMPARISONS.set(NIL_COMPARISONS.get() + 1)
        return math.nan
    if type(a) in NUMBERS and type(b) in NUMBERS:
        return -1 if a < b else 1 if a > b else 0 if a == b else math.nan
    if type(a) is list and type(b) is list:
        for left, right in zip(paced_if_many(a), b):
            if not equal(left, right) and (order := order_of(left, right)):
                return order
        return compare(len(a), len(b))
    x, y = _read_like(a, b), _read_like(b, a)
    if type(x) in _DAYS and type(y) in _DAYS:
        return compare(x, y) if type(x) is type(y) else compare(as_instant(x), as_instant(y))
    if type(x) is type(y) and type(x) in _ORDERED:
        return compare(x, y)
    raise Fault("type_error", f"cannot compare {describe(a)} with {describe(b)}", hint=_hint(a, b))


def order_or_rank(a: Any, b: Any) -> float:
    """`order_of`, except that kinds with no order between them go as in a sort, with a warning."""
    try:
        return order_of(a, b)
    except Fault as fault:
        if fault.reason != "type_error":
            raise
    a, b = adopt(a), adopt(b)
    kinds = " and ".join(sorted({_kind_of(a), _kind_of(b)}))
    message = f"the greatest or least was chosen among {kinds}, which have no order but that of a sort"
    warn("constant_comparison", message, _hint(a, b))
    return compare(a, b)


def _kind_of(value: Any) -> str:
    return "numbers" if type(value) in NUMBERS else "text" if type(value) is str else "other values"


def _read_like(value: Any, other: Any) -> Any:
    """`value`, or if it is ISO 8601 text for a time of the kind of `other`, that time."""
    if type(value) is not str:
        return value
    if type(other) in _DAYS:
        return parse_iso(value) or value
    if type(other) is YearMonth and len(value) == len("2024-01") and (day := parse_iso(f"{value}-01")):
        return YearMonth(day)
    if type(other) is LocalTime and re.fullmatch(r"([01]\d|2[0-3])(:[0-5]\d){1,2}(\.\d{1,9})?", value, re.A):
        return LocalTime(datetime.combine(EPOCH, time.fromisoformat(value)))
    return value


def _hint(a: Any, b: Any) -> str:
    kinds = {type(a), type(b)}
    if str in kinds and kinds & NUMBERS:
        return "convert text with `parse-long`, `parse-double` or `bigdec`"
    if str in kinds and kinds & _DAYS:
        return 'write ISO 8601 text such as "2024-01-31", or parse it with `LocalDate/parse` and a formatter'
    if timedelta in kinds and kinds & NUMBERS:
        return "make a duration, as with `Duration/ofDays`, or a number, as with `.toDays`"
    return "compare values of one kind that has an order, such as numbers, strings or dates"
