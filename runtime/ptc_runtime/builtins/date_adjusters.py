"""Moving a date to a day that a rule picks: Java's TemporalAdjusters."""

from collections.abc import Callable
from typing import Any

from ptc_runtime.builtins.date_fields import replaced, with_month, year_length
from ptc_runtime.registry import builtin
from ptc_runtime.time.date_patterns import day_of_year
from ptc_runtime.time.temporal import (
    UNITS,
    WEEKDAYS,
    Labelled,
    LocalTime,
    Month,
    Weekday,
    as_day,
    as_moment,
    expect,
    length_of_month,
    out_of_range,
    shift,
)
from ptc_runtime.values.coerce import as_index

_MOST_WEEKS = 2**31


class Adjuster(Labelled):
    __slots__ = ("rule", "weekday", "weeks")
    kind = "date-adjuster"

    def __init__(self, rule: str, weekday: int = 0, weeks: int = 0) -> None:
        """It moves on by `weeks` from where its rule leads."""
        self.name = f"{rule} {WEEKDAYS[weekday - 1].name}" if weekday else rule
        self.name += f" {weeks:+}" if weeks else ""
        self.rule, self.weekday, self.weeks = rule, weekday, weeks


def _first_in_month(day: Any, wanted: int) -> Any:
    return (wanted - day.isoweekday() + day.day - 1) % 7 + 1 - day.day


def _last_in_month(day: Any, wanted: int) -> Any:
    left = length_of_month(day) - day.day
    return left - (day.isoweekday() + left - wanted) % 7


# Each rule gives the days to move by, from a date and the number of a day of the week.
_CALENDAR_RULES: dict[str, Callable[[Any, int], int]] = {
    "firstDayOfMonth": lambda day, _: 1 - day.day,
    "lastDayOfMonth": lambda day, _: length_of_month(day) - day.day,
    "firstDayOfNextMonth": lambda day, _: length_of_month(day) - day.day + 1,
    "firstDayOfYear": lambda day, _: 1 - day_of_year(day),
    "lastDayOfYear": lambda day, _: year_length(day) - day_of_year(day),
    "firstDayOfNextYear": lambda day, _: year_length(day) - day_of_year(day) + 1,
}
_WEEKDAY_RULES: dict[str, Callable[[Any, int], int]] = {
    "next": lambda day, wanted: (wanted - day.isoweekday()) % 7 or 7,
    "nextOrSame": lambda day, wanted: (wanted - day.isoweekday()) % 7,
    "previous": lambda day, wanted: -((day.isoweekday() - wanted) % 7 or 7),
    "previousOrSame": lambda day, wanted: -((day.isoweekday() - wanted) % 7),
    "firstInMonth": _first_in_month,
    "lastInMonth": _last_in_month,
}
_RULES = _CALENDAR_RULES | _WEEKDAY_RULES


def _declare_adjuster(rule: str) -> None:
    def adjuster(*weekday: Any) -> Adjuster:
        return Adjuster(rule, *(expect(day, "a day of the week", Weekday).number for day in weekday))

    words = "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in rule)
    on_weekday = rule in _WEEKDAY_RULES
    adjuster.__doc__ = (
        f"For `.with`: the {words}{', of the dates on this day of the week' if on_weekday else ''}."
    )
    builtin(f"TemporalAdjusters/{rule}", "weekday -> any" if on_weekday else "-> any")(adjuster)


for _rule in _RULES:
    _declare_adjuster(_rule)


@builtin("TemporalAdjusters/dayOfWeekInMonth", "n:num weekday -> any")
def day_of_week_in_month(n: Any, weekday: Any) -> Adjuster:
    """For `.with`: the nth such day of the week in the month, counted from its end if n is negative."""
    count, wanted = as_index(n), expect(weekday, "a day of the week", Weekday).number
    if abs(count) > _MOST_WEEKS:
        raise out_of_range()
    return (
        Adjuster("lastInMonth", wanted, count + 1)
        if count < 0
        else Adjuster("firstInMonth", wanted, count - 1)
    )


@builtin(".with", "day:time adjuster -> time")
def adjust(day: Any, adjuster: Any) -> Any:
    """A date moved by one of `TemporalAdjusters`, to a month, to a day of its week, or to a time of day."""
    if type(adjuster) is LocalTime:
        time = adjuster.moment
        parts = {"hour": time.hour, "minute": time.minute, "second": time.second}
        return replaced(as_moment(day), **parts, microsecond=time.microsecond)
    day = as_day(day)
    adjuster = expect(
        adjuster, "one of `TemporalAdjusters`, a month or a day of the week", Adjuster, Weekday, Month
    )
    if type(adjuster) is Month:
        return with_month(day, adjuster.number)
    if type(adjuster) is Weekday:
        return shift(day, adjuster.number - day.isoweekday(), UNITS["Days"])
    return shift(day, _RULES[adjuster.rule](day, adjuster.weekday) + 7 * adjuster.weeks, UNITS["Days"])
