"""Durations, and moving and comparing dates."""

import re
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any

from ptc_runtime.budget.meter import ITEM, collect, paced
from ptc_runtime.builtins import conversions
from ptc_runtime.builtins.arithmetic import quot
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.time.temporal import (
    MICROSECOND,
    MONTHS,
    SECONDS_PER_DAY,
    UNITS,
    WEEKDAYS,
    ChronoUnit,
    LocalTime,
    Month,
    Period,
    Weekday,
    YearMonth,
    as_duration,
    as_moment,
    as_time_of_day,
    as_unit,
    between,
    duration_of,
    elapsed,
    expect,
    in_zone,
    length_of_month,
    shift,
    since_epoch,
    toward_zero,
    whole_units,
)
from ptc_runtime.values import MISSING, NUMBERS
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_string, mismatch
from ptc_runtime.values.order import compare
from ptc_runtime.values.printing import describe, kind_name

_MICROS, _DAYS, _MONTHS = UNITS["Micros"], UNITS["Days"], UNITS["Months"]
_SECOND = timedelta(seconds=1)
_TO_UNITS = ("duration:time -> int", "unit n:num -> int")
_AMOUNT = r"([+-]?\d{1,18})"
_CLOCK = rf"T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}(?:[.,](\d{{0,9}}))?S)?"
_ISO_DURATION = rf"([+-]?)P(?=.)(?:{_AMOUNT}D)?(?:{_CLOCK})?"

constant("Duration/ZERO", timedelta(), "The duration of no time.")
for _unit in UNITS.values():
    constant(f"ChronoUnit/{_unit.name.upper()}", _unit, f"The unit of {_unit.name.lower()}.")


for _alias, _name in (
    ("NANOSECONDS", "Nanos"), ("MICROSECONDS", "Micros"), ("MILLISECONDS", "Millis"), ("SECONDS", "Seconds"),
    ("MINUTES", "Minutes"), ("HOURS", "Hours"), ("DAYS", "Days"),
):  # fmt: skip
    constant(f"TimeUnit/{_alias}", UNITS[_name], f"The unit of {_name.lower()}.")


def _span(duration: Any, n: Any) -> timedelta:
    """A duration, or n of a unit."""
    return as_duration(duration) if n is MISSING else duration_of(as_index(n), as_unit(duration))


def _declare_shift(method: str, sign: int, unit: ChronoUnit) -> None:
    def shifted(t: Any, n: Any) -> Any:
        return shift(t, sign * as_index(n), unit)

    shifted.__doc__ = f"The date or time n {unit.name.lower()} {'later' if sign > 0 else 'earlier'}."
    # Only months and years apply to a year-month, which is no `time`.
    builtin(f".{method}{unit.name}", "t n:num -> any" if unit.months else "t:time n:num -> time")(shifted)


def _declare_conversions(unit: ChronoUnit) -> None:
    seconds = unit.nanos // UNITS["Seconds"].nanos

    def of(n: Any) -> timedelta:
        return duration_of(as_index(n), unit)

    def to(duration: Any, n: Any = MISSING) -> int:
        if seconds and n is MISSING and type(duration) is timedelta and duration.days >= 0:
            return (duration.days * SECONDS_PER_DAY + duration.seconds) // seconds
        return whole_units(_span(duration, n), unit)

    of.__doc__ = f"A duration of n {unit.name.lower()}."
    builtin(f"Duration/of{unit.name}", "n:num -> time")(of)
    if unit.name != "Seconds":
        to.__doc__ = f"The whole {unit.name.lower()} in a duration, or in n of a `TimeUnit`."
        builtin(f".to{unit.name}{' .toDaysPart' if unit is _DAYS else ''}", *_TO_UNITS)(to)


def _declare_part(unit: ChronoUnit, larger: ChronoUnit) -> None:
    def part(duration: Any) -> int:
        span = as_duration(duration)
        return whole_units(span - duration_of(whole_units(span, larger), larger), unit)

    part.__doc__ = f"The {unit.name.lower()} in a duration beyond its whole {larger.name.lower()}."
    builtin(f".to{unit.name}Part", "duration:time -> int")(part)


for _name in ("Nanos", "Millis", "Seconds", "Minutes", "Hours", "Days", "Weeks", "Months", "Years"):
    _declare_shift("plus", 1, UNITS[_name])
    _declare_shift("minus", -1, UNITS[_name])
for _name in ("Nanos", "Millis", "Seconds", "Minutes", "Hours", "Days"):
    _declare_conversions(UNITS[_name])
for _name, _larger in pairwise(("Millis", "Seconds", "Minutes", "Hours", "Days")):
    _declare_part(UNITS[_name], UNITS[_larger])


def _move(t: Any, sign: int, amount: Any, unit: Any) -> Any:
    if unit is not MISSING:
        return shift(t, sign * as_index(amount), as_unit(unit))
    if type(t) is Weekday or type(t) is Month:
        cycle = WEEKDAYS if type(t) is Weekday else MONTHS
        return cycle[(t.number - 1 + sign * as_index(amount)) % len(cycle)]
    amount = expect(amount, "a duration or a period", timedelta, Period)
    if type(amount) is timedelta:
        return shift(t, sign * (amount // MICROSECOND), _MICROS)
    moved = shift(t, sign * total_months(amount), _MONTHS)
    return shift(moved, sign * amount.days, _DAYS) if amount.days else moved


@builtin(".plus", "t amount -> any", "t n:num unit -> any")
def plus(t: Any, amount: Any, unit: Any = MISSING) -> Any:
    """A date or a duration plus a duration, a period, or n of a `ChronoUnit`; a weekday or month plus n."""
    return _move(t, 1, amount, unit)


@builtin(".minus", "t amount -> any", "t n:num unit -> any")
def minus(t: Any, amount: Any, unit: Any = MISSING) -> Any:
    """A date or a duration less a duration, a period, or n of a `ChronoUnit`."""
    return _move(t, -1, amount, unit)


@builtin(".between", "unit start end -> int")
def units_between(unit: Any, start: Any, end: Any) -> int:
    """How many whole units, such as `ChronoUnit/DAYS`, lie from start to end."""
    if unit is _DAYS and type(start) is type(end) is date:
        return (end - start).days
    return between(start, end, as_unit(unit))


@builtin(".until", "start:time end:time -> any", "start end unit -> int")
def until(start: Any, end: Any, unit: Any = MISSING) -> Any:
    """How many whole units lie from start to end, or with no unit the period."""
    return period_between(start, end) if unit is MISSING else units_between(unit, start, end)


@builtin(".datesUntil", "start:time end:time -> vec(time)")
def dates_until(start: Any, end: Any) -> Any:
    """The dates from start up to, but without, end."""
    first, last = (expect(day, "a date without a time", date).toordinal() for day in (start, end))
    if last < first:
        raise Fault("runtime_error", "the end is before the start")
    return collect(map(date.fromordinal, paced(range(first, last), ITEM)))


@builtin(".truncatedTo", "moment:time unit -> time")
def truncated_to(moment: Any, unit: Any) -> Any:
    """A time without its parts below a unit, which can be days at most."""
    if type(moment) is LocalTime:
        return LocalTime(truncated_to(moment.moment, unit))
    moment, unit = as_moment(moment), as_unit(unit)
    if unit.is_calendar and unit != _DAYS:
        hint = "`(.withDayOfMonth day 1)` starts a month, and `(.with day DayOfWeek/MONDAY)` a week"
        raise mismatch("a unit of days or less", unit, hint)
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    truncated: datetime = midnight + duration_of(whole_units(moment - midnight, unit), unit)
    return in_zone(truncated.replace(fold=moment.fold), moment.tzinfo) if moment.tzinfo else truncated


def _order(a: Any, b: Any) -> int:
    if type(a) is type(b) is date or (type(a) is type(b) is datetime and a.tzinfo is b.tzinfo is UTC):
        return -1 if a < b else 1 if a > b else 0
    a, b = (expect(t, "a date", date, datetime, YearMonth, LocalTime) for t in (a, b))
    if type(a) is not type(b):
        hint = "`.toLocalDate` takes the date alone, and `.atStartOfDay` gives a date a time"
        raise Fault("type_error", f"cannot compare a {kind_name(a)} with a {kind_name(b)}", hint=hint)
    return compare(since_epoch(a), since_epoch(b)) if type(a) is datetime else compare(a, b)


@builtin(".isBefore .before", "a b -> bool")
def is_before(a: Any, b: Any) -> bool:
    """Whether a is earlier than b. Both must have a time of day, or neither."""
    return _order(a, b) < 0


@builtin(".isAfter .after", "a b -> bool")
def is_after(a: Any, b: Any) -> bool:
    """Whether a is later than b. Both must have a time of day, or neither."""
    return _order(a, b) > 0


@builtin(".isEqual", "a b -> bool")
def is_equal(a: Any, b: Any) -> bool:
    """Whether a and b are the same date or instant."""
    return _order(a, b) == 0


@builtin("Duration/between", "start:time end:time -> time")
def duration_between(start: Any, end: Any) -> timedelta:
    """The duration from one instant or time of day to another, negative if the second is earlier."""
    if type(start) is type(end) is datetime and start.tzinfo is end.tzinfo is UTC:
        return end - start
    if type(start) is LocalTime:
        return LocalTime(as_time_of_day(end)).moment - start.moment
    return elapsed(as_moment(start), as_moment(end))


@builtin("Duration/of", "n:num unit -> time")
def duration(n: Any, unit: Any) -> timedelta:
    """A duration of n of a `ChronoUnit`."""
    return duration_of(as_index(n), as_unit(unit))


@builtin("Duration/parse", "s:str|time -> time")
def parse_duration(s: Any) -> timedelta:
    """A duration from ISO 8601 text such as PT1H30M."""
    if type(given := adopt(s)) is timedelta:
        return given
    if not (parts := re.fullmatch(_ISO_DURATION, as_string(s), re.ASCII | re.IGNORECASE)):
        raise Fault("runtime_error", f"cannot read {describe(s)} as a duration", hint="write PT1H30M or P2D")
    sign, days, hours, minutes, seconds, fraction = parts.groups("0")
    nanos = int(fraction.ljust(9, "0")) * (-1 if seconds[0] == "-" else 1)
    nanos += (((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + int(seconds)) * 10**9
    return duration_of(-nanos if sign == "-" else nanos, UNITS["Nanos"])


@builtin(".getSeconds .toSeconds", *_TO_UNITS)
def seconds_in(duration: Any, n: Any = MISSING) -> int:
    """The seconds in a duration, or in n of a `TimeUnit`, rounded down."""
    return _span(duration, n) // _SECOND


def _micros(duration: Any) -> int:
    return as_duration(duration) // MICROSECOND


@builtin(".isNegative", "duration:time -> bool")
def is_negative(duration: Any) -> bool:
    """Whether a duration is below zero."""
    return _micros(duration) < 0


@builtin(".isZero", "duration:time -> bool")
def is_zero(duration: Any) -> bool:
    """Whether a duration is zero."""
    return _micros(duration) == 0


@builtin(".abs", "x:time|num -> time|num")
def absolute(x: Any) -> Any:
    """A duration or a number without its sign."""
    x = expect(x, "a duration or a number", timedelta, *NUMBERS)
    return duration_of(abs(_micros(x)), _MICROS) if type(x) is timedelta else conversions.absolute(x)


@builtin(".negated", "duration:time -> time")
def negated(duration: Any) -> timedelta:
    """A duration with the other sign."""
    return multiplied(duration, -1)


@builtin(".multipliedBy", "duration:time n:num -> time")
def multiplied(duration: Any, n: Any) -> timedelta:
    """A duration times the integer n."""
    return duration_of(_micros(duration) * as_index(n), _MICROS)


@builtin(".dividedBy", "duration:time divisor:num|time -> time|int")
def divided(duration: Any, divisor: Any) -> Any:
    """A duration divided by an integer, or how many times another duration fits in it."""
    divisor = expect(divisor, "an integer or a duration", *NUMBERS, timedelta)
    if type(divisor) is timedelta:
        return quot(_micros(duration), _micros(divisor))
    return duration_of(quot(_micros(duration), as_index(divisor)), _MICROS)


@builtin("Period/of", "years:num months:num days:num -> any")
def period_of(years: Any, months: Any, days: Any) -> Period:
    """A period of years, months and days, for `.plus` and `.minus`."""
    return Period(as_index(years), as_index(months), as_index(days))


def _declare_period(unit: str, *one: int) -> None:
    def of(n: Any) -> Period:
        return Period(*(as_index(n) * part for part in one))

    of.__doc__ = f"A period of n {unit.lower()}."
    builtin(f"Period/of{unit}", "n:num -> any")(of)


_declare_period("Years", 1, 0, 0)
_declare_period("Months", 0, 1, 0)
_declare_period("Weeks", 0, 0, 7)
_declare_period("Days", 0, 0, 1)


@builtin("Period/between", "start:time end:time -> any")
def period_between(start: Any, end: Any) -> Period:
    """The years, months and days from one date to another."""
    start, end = (expect(day, "a date without a time", date) for day in (start, end))
    months = between(start, end, _MONTHS)
    if end >= start:
        days = between(shift(start, months, _MONTHS), end, _DAYS)
    else:  # Java borrows the days of the end's month
        days = end.day - start.day - (length_of_month(end) if end.day > start.day else 0)
    years = toward_zero(months, 12)
    return Period(years, months - 12 * years, days)


def _as_period(value: Any) -> Period:
    period: Period = expect(value, "a period, as from `Period/between`", Period)
    return period


@builtin(".getYears", "period -> int")
def period_years(period: Any) -> int:
    """The years of a period."""
    return _as_period(period).years


@builtin(".getMonths", "period -> int")
def period_months(period: Any) -> int:
    """The months of a period, beyond its years."""
    return _as_period(period).months


@builtin(".getDays", "period -> int")
def period_days(period: Any) -> int:
    """The days of a period, beyond its months."""
    return _as_period(period).days


@builtin(".toTotalMonths", "period -> int")
def total_months(period: Any) -> int:
    """The years and the months of a period, in months."""
    return period_years(period) * 12 + period_months(period)
