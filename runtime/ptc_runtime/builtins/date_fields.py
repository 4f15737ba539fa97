"""Reading and setting the parts of dates."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from ptc_runtime.builtins.collections import shape
from ptc_runtime.builtins.maps import val
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.time.date_patterns import day_of_year, quarter
from ptc_runtime.time.temporal import (
    MONTHS,
    UNITS,
    WEEKDAYS,
    Labelled,
    LocalTime,
    Month,
    Numbered,
    Weekday,
    as_day,
    as_month,
    as_time_of_day,
    checked,
    expect,
    in_zone,
    length_of_month,
    shift,
)
from ptc_runtime.values import access
from ptc_runtime.values.coerce import as_index, as_string, mismatch
from ptc_runtime.values.printing import describe


class Field(Labelled):
    __slots__ = ()
    kind = "date-field"


for _weekday in WEEKDAYS:
    constant(f"DayOfWeek/{_weekday.name}", _weekday, f"Day {_weekday.number} of the week.")
for _month in MONTHS:
    constant(f"Month/{_month.name}", _month, f"Month {_month.number} of the year.")
constant("TextStyle/FULL", "FULL", "For `.getDisplayName`: the whole name.")
constant("TextStyle/SHORT", "SHORT", "For `.getDisplayName`: the first three letters.")


@builtin(".getYear", "day -> int")
def year(day: Any) -> Any:
    """The year of a date."""
    return as_month(day).year


@builtin(".getMonthValue", "day -> int")
def month_value(day: Any) -> Any:
    """The month of a date, from 1 to 12."""
    return as_month(day).month


@builtin(".getMonth", "day -> any")
def month(day: Any) -> Any:
    """The month of a date, which `str` writes as JANUARY and so on."""
    return MONTHS[as_month(day).month - 1]


@builtin(".getDayOfMonth", "day:time -> int")
def day_of_month(day: Any) -> Any:
    """The day of the month, from 1."""
    return as_day(day).day


@builtin(".getDayOfYear", "day:time -> int")
def year_day(day: Any) -> int:
    """The day of the year, from 1."""
    return day_of_year(as_day(day))


@builtin(".getDayOfWeek", "day:time -> any")
def day_of_week(day: Any) -> Any:
    """The day of the week, which `str` writes as MONDAY and so on."""
    return WEEKDAYS[(day if type(day) is date else as_day(day)).weekday()]


@builtin(".getHour", "moment:time -> int")
def hour(moment: Any) -> int:
    """The hour of the day, from 0 to 23."""
    return as_time_of_day(moment).hour


@builtin(".getMinute", "moment:time -> int")
def minute(moment: Any) -> int:
    """The minute of the hour."""
    return as_time_of_day(moment).minute


@builtin(".getSecond", "moment:time -> int")
def second(moment: Any) -> int:
    """The second of the minute."""
    return as_time_of_day(moment).second


@builtin(".getNano", "t:time -> int")
def nano(t: Any) -> Any:
    """The nanoseconds beyond the last whole second. Times are exact to the microsecond."""
    t = expect(t, "a time or a duration", datetime, LocalTime, timedelta)
    return 1000 * (t.microseconds if type(t) is timedelta else as_time_of_day(t).microsecond)


@builtin(".lengthOfMonth", "day -> int")
def month_length(day: Any) -> int:
    """The number of days in the month of a date."""
    return length_of_month(as_month(day))


@builtin(".lengthOfYear", "day -> int")
def year_length(day: Any) -> int:
    """The number of days in the year of a date."""
    return day_of_year(date(year(day), 12, 31))


@builtin(".isLeapYear", "day -> bool")
def is_leap_year(day: Any) -> bool:
    """Whether the year of a date has 366 days."""
    return year_length(day) == 366


def _as_numbered(value: Any) -> Numbered:
    numbered: Numbered = expect(value, "a day of the week or a month", Weekday, Month)
    return numbered


@builtin(".getValue", "x -> any")
def value_of(x: Any) -> Any:
    """The number of a day of the week, from 1 for Monday, or of a month. The value of a map's entry."""
    if type(x) is Weekday:
        return x.number
    return val(x) if shape(x) is list else _as_numbered(x).number


@builtin(".ordinal", "x -> int")
def ordinal(x: Any) -> int:
    """The number of a day of the week or of a month, from 0."""
    return _as_numbered(x).number - 1


@builtin(".name", "x -> str")
def name(x: Any) -> str:
    """The name of a day of the week or of a month, in capitals."""
    return _as_numbered(x).name


@builtin(".getDisplayName", "x style:str locale -> str")
def display_name(x: Any, style: Any, locale: Any) -> str:
    """The English name of a day of the week or of a month, by `TextStyle/FULL` or `TextStyle/SHORT`."""
    if (length := as_string(style)) not in ("FULL", "SHORT"):
        raise mismatch("`TextStyle/FULL` or `TextStyle/SHORT`", style)
    return name(x).capitalize()[: 3 if length == "SHORT" else None]


def _numbered(choices: Sequence[Any], number: Any) -> Any:
    if not 1 <= (position := as_index(number)) <= len(choices):
        raise Fault("runtime_error", f"expected a number from 1 to {len(choices)}, got {describe(number)}")
    return choices[position - 1]


@builtin("DayOfWeek/of", "n:num -> any")
def weekday_of(n: Any) -> Any:
    """The day of the week with this number, from 1 for Monday."""
    return _numbered(WEEKDAYS, n)


@builtin("Month/of", "n:num -> any")
def month_of(n: Any) -> Any:
    """The month with this number, from 1."""
    return _numbered(MONTHS, n)


def _declare_enumeration(name: str, noun: str, choices: Sequence[Numbered]) -> None:
    def named(s: Any) -> Any:
        string = as_string(s)
        for choice in choices:
            if choice.name == string:
                return choice
        raise Fault("runtime_error", f"{describe(s)} names no {noun}", hint=f'write "{choices[0].name}"')

    def every() -> Any:
        return list(choices)

    named.__doc__, every.__doc__ = f"The {noun} with this name, in capitals.", f"Each {noun}, in order."
    builtin(f"{name}/valueOf", "s:str -> any")(named)
    builtin(f"{name}/values", "-> vec")(every)


_declare_enumeration("DayOfWeek", "day of the week", WEEKDAYS)
_declare_enumeration("Month", "month", MONTHS)


@builtin("Year/isLeap", "year:num -> bool")
def is_leap(year: Any) -> bool:
    """Whether the year with this number has 366 days."""
    return is_leap_year(date(2000 + as_index(year) % 400, 1, 1))


_FIELDS: dict[str, Callable[[Any], int]] = {
    "ChronoField/YEAR": year,
    "ChronoField/MONTH_OF_YEAR": month_value,
    "ChronoField/DAY_OF_YEAR": year_day,
    "ChronoField/DAY_OF_MONTH": day_of_month,
    "ChronoField/DAY_OF_WEEK": lambda day: as_day(day).isoweekday(),
    "ChronoField/HOUR_OF_DAY": hour,
    "ChronoField/MINUTE_OF_HOUR": minute,
    "ChronoField/SECOND_OF_MINUTE": second,
    "IsoFields/QUARTER_OF_YEAR": lambda day: quarter(as_month(day)),
    "IsoFields/WEEK_OF_WEEK_BASED_YEAR": lambda day: as_day(day).isocalendar().week,
    "IsoFields/WEEK_BASED_YEAR": lambda day: as_day(day).isocalendar().year,
}
for _field in _FIELDS:
    _words = _field.partition("/")[2].lower().replace("_", " ")
    constant(_field, Field(_field), f"For `.get`: the {_words} of a date.")


constant(
    "WeekFields/ISO", _ISO_WEEKS := Field("WeekFields/ISO"), "Weeks that start on Monday, as in ISO 8601."
)


def _declare_week_field(method: str, field: str) -> None:
    def of(weeks: Any) -> Field:
        if type(weeks) is not Field or weeks != _ISO_WEEKS:
            raise mismatch("`WeekFields/ISO`", weeks)
        return Field(field)

    of.__doc__ = f"Of `WeekFields/ISO`, the same as `{field}`."
    builtin(method, "weeks -> any")(of)


_declare_week_field(".weekOfWeekBasedYear", "IsoFields/WEEK_OF_WEEK_BASED_YEAR")
_declare_week_field(".weekBasedYear", "IsoFields/WEEK_BASED_YEAR")
_declare_week_field(".dayOfWeek", "ChronoField/DAY_OF_WEEK")


@builtin(".get", "x field -> any")
def get_field(x: Any, field: Any) -> Any:
    """A part of a date, such as `IsoFields/QUARTER_OF_YEAR`. For a collection, the same as `get`."""
    return _FIELDS[field.name](x) if type(field) is Field and field != _ISO_WEEKS else access.get(x, field)


def replaced(t: Any, **parts: int) -> Any:
    changed = checked(t.replace, **parts)
    return in_zone(changed, t.tzinfo) if type(t) is datetime and t.tzinfo else changed


@builtin(".withYear", "day year:num -> any")
def with_year(day: Any, number: Any) -> Any:
    """The same date in another year. February 29 can become the 28th."""
    return shift(day, as_index(number) - year(day), UNITS["Years"])


@builtin(".withMonth", "day month:num -> any")
def with_month(day: Any, number: Any) -> Any:
    """The same date in another month, or that month's last day if it is shorter."""
    return shift(day, month_of(number).number - month_value(day), UNITS["Months"])


@builtin(".withDayOfMonth", "day:time n:num -> time")
def with_day_of_month(day: Any, n: Any) -> Any:
    """Another day of the same month."""
    return replaced(as_day(day), day=as_index(n))


@builtin(".withDayOfYear", "day:time n:num -> time")
def with_day_of_year(day: Any, n: Any) -> Any:
    """Another day of the same year."""
    return shift(day, _numbered(range(1, year_length(day) + 1), n) - year_day(day), UNITS["Days"])


def _declare_setter(method: str, part: str, scale: int = 1) -> None:
    def setter(moment: Any, n: Any) -> Any:
        changed = replaced(as_time_of_day(moment), **{part: as_index(n) // scale})
        return LocalTime(changed) if type(moment) is LocalTime else changed

    setter.__doc__ = f"The same date and time with another {method.lower()}."
    builtin(f".with{method}", "moment:time n:num -> time")(setter)


_declare_setter("Hour", "hour")
_declare_setter("Minute", "minute")
_declare_setter("Second", "second")
_declare_setter("Nano", "microsecond", 1000)
