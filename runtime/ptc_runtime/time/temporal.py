"""The calendar: the values that java.time has beyond dates, instants and durations, and arithmetic on all.

A `date` is a LocalDate. An aware `datetime` is an Instant, a ZonedDateTime or an OffsetDateTime, and a naive
one is a LocalDateTime, which counts as UTC wherever an instant is needed.
"""

import re
from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, Final

from ptc_runtime.errors import Fault
from ptc_runtime.values import Named
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import mismatch
from ptc_runtime.values.printing import describe

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND: Final = timedelta(microseconds=1)
SECONDS_PER_DAY: Final = 86400
DAY_NAMES: Final = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES: Final = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
OFFSET: Final = r"Z|[+-]\d\d(?::?[0-5]\d)?"
REGION: Final = r"[A-Z][\w+-]{0,30}(?:/[A-Z][\w+-]{0,30}){0,2}"

_SECOND: Final = 10**9
_DAY: Final = SECONDS_PER_DAY * _SECOND
_LAST_DAY: Final = date.max.toordinal()
_CLOCK: Final = r"(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
_ISO: Final = re.compile(rf"(\d{{4}}-\d\d-\d\d([T ]{_CLOCK}(?:{OFFSET})?)?)(?:\[({REGION})\])?", re.ASCII)
is_usual_time: Final = re.compile(
    r"\d\d\d\d-\d\d-\d\d[T ](?!24)\d\d:\d\d:\d\d(?:\.\d{1,9}|)(?:Z|[+-]\d\d:[0-5]\d|)", re.ASCII
).fullmatch
"""What most data holds, and is matched in half the time."""
date_from_iso: Final = date.fromisoformat
time_from_iso: Final = datetime.fromisoformat
"""Bound once, which takes as long as the parsing does."""


class Labelled(Named):
    """A value that `str` writes as its name."""

    __slots__ = ()

    def show(self) -> str:
        return f"#{self.kind}[{self.name}]"

    def text(self) -> str:
        return self.name


class Numbered(Labelled):
    """A day of the week or a month."""

    __slots__ = ("number",)

    def __init__(self, name: str, number: int) -> None:
        self.name, self.number = name, number

    def show(self) -> str:
        return f"#{self.kind}[{self.number:02} {self.name}]"  # such values sort by this text


class Weekday(Numbered):
    __slots__ = ()
    kind = "day-of-week"


class Month(Numbered):
    __slots__ = ()
    kind = "month"


class YearMonth(Labelled):
    __slots__ = ("first",)
    kind = "year-month"

    def __init__(self, day: date) -> None:
        self.name, self.first = f"{day.year:04}-{day.month:02}", date(day.year, day.month, 1)


class LocalTime(Labelled):
    """A time of day. It is kept as a moment of one fixed date, so that what works on moments works on it."""

    __slots__ = ("moment",)
    kind = "local-time"

    def __init__(self, moment: datetime) -> None:
        self.moment = datetime.combine(EPOCH, moment.time()).replace(fold=0)
        finest = "milliseconds" if moment.microsecond else "seconds" if moment.second else "minutes"
        self.name = moment.time().isoformat("microseconds" if moment.microsecond % 1000 else finest)

    def show(self) -> str:
        return (
            f"#{self.kind}[{self.moment.time().isoformat('microseconds')}]"  # such values sort by this text
        )


class Locale(Labelled):
    __slots__ = ()
    kind = "locale"


class Period(Labelled):
    __slots__ = ("days", "months", "years")
    kind = "period"

    def __init__(self, years: int, months: int, days: int) -> None:
        if max(abs(years), abs(months), abs(days)) >= 2**31:
            raise out_of_range()
        self.years, self.months, self.days = years, months, days
        parts = (f"{amount}{letter}" for amount, letter in zip((years, months, days), "YMD") if amount)
        self.name = "P" + ("".join(parts) or "0D")


class ChronoUnit(Labelled):
    """A ChronoUnit: a number of months, or of nanoseconds."""

    __slots__ = ("months", "nanos")
    kind = "time-unit"

    def __init__(self, name: str, *, months: int = 0, nanos: int = 0) -> None:
        self.name, self.months, self.nanos = name, months, nanos

    @property
    def is_calendar(self) -> bool:
        """Whether it follows the wall clock, so that a day can have 23 or 25 hours."""
        return not 0 < self.nanos < _DAY


class Zone(Labelled):
    __slots__ = ("rules",)
    kind = "time-zone"

    def __init__(self, name: str, rules: tzinfo) -> None:
        self.name, self.rules = name, rules


WEEKDAYS: Final = [Weekday(name.upper(), number) for number, name in enumerate(DAY_NAMES, 1)]
MONTHS: Final = [Month(name.upper(), number) for number, name in enumerate(MONTH_NAMES, 1)]
UNITS: Final = {
    unit.name: unit
    for unit in (
        ChronoUnit("Nanos", nanos=1),
        ChronoUnit("Micros", nanos=10**3),
        ChronoUnit("Millis", nanos=10**6),
        ChronoUnit("Seconds", nanos=_SECOND),
        ChronoUnit("Minutes", nanos=60 * _SECOND),
        ChronoUnit("Hours", nanos=3600 * _SECOND),
        ChronoUnit("Days", nanos=_DAY),
        ChronoUnit("Weeks", nanos=7 * _DAY),
        ChronoUnit("Months", months=1),
        ChronoUnit("Years", months=12),
        ChronoUnit("Decades", months=120),
        ChronoUnit("Centuries", months=1200),
    )
}


def out_of_range() -> Fault:
    return Fault("arithmetic_error", "the result is out of range: dates go from the year 1 to 9999")


def expect(value: Any, expected: str, *kinds: type) -> Any:
    """`value` as one of these native types."""
    if type(value) in kinds or type(value := adopt(value)) in kinds:
        return value
    hint = None
    if type(value) is str and (date in kinds or datetime in kinds):
        hint = "parse the text first, with `LocalDate/parse` or `Instant/parse`"
    elif type(value) is date and datetime in kinds:
        hint = (
            "`.atStartOfDay` gives a date a time; `(.between ChronoUnit/DAYS a b)` counts days between dates"
        )
    elif type(value) is datetime and date in kinds:
        hint = "`.toLocalDate` takes the date alone"
    raise mismatch(expected, value, hint)


def as_day(value: Any) -> Any:
    """A date, with or without a time."""
    return (
        value if type(value) is date or type(value) is datetime else expect(value, "a date", date, datetime)
    )


def as_month(value: Any) -> Any:
    """A date, with or without a time, or the first day of a year-month."""
    if type(value) is date or type(value) is datetime:
        return value
    value = expect(value, "a date", date, datetime, YearMonth)
    return value.first if type(value) is YearMonth else value


def as_moment(value: Any) -> datetime:
    moment: datetime = value if type(value) is datetime else expect(value, "a date with a time", datetime)
    return moment


def as_time_of_day(value: Any) -> datetime:
    """A date with a time, or a time of day on its fixed date."""
    if type(value) is datetime:
        return value
    value = expect(value, "a time of day, or a date with a time", datetime, LocalTime)
    moment: datetime = value.moment if type(value) is LocalTime else value
    return moment


def as_duration(value: Any) -> timedelta:
    span: timedelta = value if type(value) is timedelta else expect(value, "a duration", timedelta)
    return span


def as_unit(value: Any) -> ChronoUnit:
    if type(value) is ChronoUnit:
        return value
    unit: ChronoUnit = expect(value, "a unit such as `ChronoUnit/DAYS`", ChronoUnit)
    return unit


def as_zone(value: Any) -> tzinfo:
    zone = expect(value, "a time zone such as `ZoneOffset/UTC`", Zone, str)
    return zone.rules if type(zone) is Zone else zone_named(zone)


def zone_named(name: str) -> tzinfo:
    if name in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(0?\d|1[0-8])(?::?([0-5]\d))?", name, re.ASCII):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if re.fullmatch(REGION, name, re.ASCII):  # the name becomes a path in the zone database
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(name)
        except (KeyError, OSError, ValueError, ImportError):
            pass
    hint = 'write a region such as "Europe/Oslo", or an offset such as "+02:00"'
    raise Fault("runtime_error", f"{describe(name)} names no time zone", hint=hint)


def checked(make: Callable[..., Any], *parts: Any, **named: Any) -> Any:
    """`make(...)`, where that builds a date or a time from numbers that a program gave."""
    try:
        return make(*parts, **named)
    except (ValueError, OverflowError):
        given = describe([*parts, *named.values()]).removeprefix("the vector ")
        raise Fault("runtime_error", f"{given} gives no valid date or time") from None


def parse_iso(string: str) -> Any:
    """A date or a datetime from ISO 8601 text, or None."""
    try:
        if len(string) == 10 and string[4] == string[7] == "-":
            return date_from_iso(string)
        if is_usual_time(string):
            return time_from_iso(string)
        if not (parts := _ISO.fullmatch(string)):
            return None
        parsed = time_from_iso(parts[1]) if parts[2] else date_from_iso(string)
    except ValueError:
        return None
    return in_zone(parsed, zone_named(parts[3])) if parts[3] else parsed


def with_time(day: date) -> datetime:
    return day if type(day) is datetime else datetime(day.year, day.month, day.day)


def without_time(day: date) -> date:
    return day.date() if type(day) is datetime else day


def with_tzinfo(moment: datetime, zone: tzinfo | None) -> datetime:
    """`moment.replace(tzinfo=zone)`, in a quarter of the time."""
    return moment if moment.tzinfo is zone else datetime.combine(moment, moment.time(), zone)


def in_zone(day: date, zone: tzinfo) -> datetime:
    """The same instant on the clocks of `zone`. What has no zone yet keeps its time of day."""
    moment = day if type(day) is datetime else with_time(day)
    if moment.tzinfo is None:
        moment = with_tzinfo(moment, zone)
    if moment.tzinfo is zone is UTC:
        return moment
    try:
        # By way of UTC, which also moves a time that the clocks skip to one that exists.
        return moment.astimezone(UTC).astimezone(zone)
    except OverflowError:
        raise out_of_range() from None


def since_epoch(moment: datetime) -> timedelta:
    return (moment if moment.tzinfo else with_tzinfo(moment, UTC)) - EPOCH


def elapsed(start: datetime, end: datetime) -> timedelta:
    """Within one zone Python subtracts the clocks' readings, which is wrong if they were put forward."""
    if start.tzinfo is end.tzinfo and (end.tzinfo is UTC or end.tzinfo is None):
        return end - start
    return since_epoch(end) - since_epoch(start)


def toward_zero(amount: int, divisor: int) -> int:
    return amount // divisor if (amount < 0) == (divisor < 0) else -(-amount // divisor)


def length_of_month(day: date) -> int:
    return 31 if day.month == 12 else (date(day.year, day.month + 1, 1) - date(day.year, day.month, 1)).days


def duration_of(amount: int, unit: ChronoUnit) -> timedelta:
    if unit.months:
        raise _unsupported(unit, "a duration")
    try:
        return timedelta(0, 0, toward_zero(amount * unit.nanos, 1000))
    except OverflowError:
        raise out_of_range() from None


def whole_units(span: timedelta, unit: ChronoUnit) -> int:
    nanos = span.days * _DAY + span.seconds * _SECOND + span.microseconds * 1000
    return nanos // unit.nanos if nanos >= 0 else -(-nanos // unit.nanos)


def _unsupported(unit: ChronoUnit, what: str) -> Fault:
    return Fault("type_error", f"{what} cannot be counted in {unit.name.lower()}")


def shift(value: Any, amount: int, unit: ChronoUnit) -> Any:
    """A date, year-month, time of day or duration, moved by a number of units."""
    if type(value) is date and unit.nanos == _DAY and 0 < (day := value.toordinal() + amount) <= _LAST_DAY:
        return date.fromordinal(day)
    value = expect(value, "a date or a duration", date, datetime, timedelta, YearMonth, LocalTime)
    kind = type(value)
    if kind is LocalTime:
        if unit.is_calendar:
            raise _unsupported(unit, "a time of day")
        return LocalTime(value.moment + duration_of(amount * unit.nanos % _DAY, UNITS["Nanos"]))
    if kind is YearMonth:
        if not unit.months:
            raise _unsupported(unit, "a year-month")
        return YearMonth(_add_months(value.first, amount * unit.months))
    if kind is date and not unit.is_calendar:
        raise _unsupported(unit, "a date without a time")
    zone = value.tzinfo if kind is datetime else None
    try:
        if unit.months and kind is not timedelta:
            moved = _add_months(value, amount * unit.months)
        else:
            moved = (value if zone is None or unit.is_calendar else in_zone(value, UTC)) + duration_of(
                amount, unit
            )
    except OverflowError:
        raise out_of_range() from None
    return moved if zone is None else in_zone(moved, zone)


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not MINYEAR <= year <= MAXYEAR:
        raise out_of_range()
    return day.replace(year, month + 1, min(day.day, length_of_month(date(year, month + 1, 1))))


def between(start: Any, end: Any, unit: ChronoUnit) -> int:
    """The whole units from `start` to `end`, which is taken as the same kind of value."""
    is_in_utc = type(start) is type(end) is datetime and start.tzinfo is end.tzinfo is UTC
    if is_in_utc and not unit.months:
        return whole_units(end - start, unit)
    start = expect(start, "a date", date, datetime, YearMonth, LocalTime)
    if type(start) is LocalTime:
        if unit.is_calendar:
            raise _unsupported(unit, "a time of day")
        return whole_units(LocalTime(as_time_of_day(end)).moment - start.moment, unit)
    if type(start) is YearMonth:
        if not unit.months:
            raise _unsupported(unit, "a year-month")
        start, end = start.first, YearMonth(as_month(end)).first
    elif type(start) is date:
        if not unit.is_calendar:
            raise _unsupported(unit, "a date without a time")
        end = without_time(as_day(end))
    elif not unit.is_calendar:
        return whole_units(elapsed(start, as_moment(end)), unit)
    else:
        end = in_zone(in_zone(as_moment(end), UTC), start.tzinfo or UTC)
        start, end = with_tzinfo(start, None), with_tzinfo(end, None)
    if not unit.months:
        return whole_units(end - start, unit)
    months = (end.year - start.year) * 12 + end.month - start.month
    # In January, so that any two days of the month can be compared.
    early, late = (day.replace(year=2000, month=1) for day in (start, end))
    months += (months < 0 and late > early) - (months > 0 and late < early)
    return toward_zero(months, unit.months)
