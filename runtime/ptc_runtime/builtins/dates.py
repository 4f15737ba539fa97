"""Making, parsing, converting and formatting dates and times."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ptc_runtime.builtins.number_formats import NumberFormat
from ptc_runtime.effects.readings import read_clock
from ptc_runtime.errors import Fault, warn
from ptc_runtime.registry import builtin, constant
from ptc_runtime.time.date_patterns import RFC_1123, Formatter, offset_text, sections, zone_text
from ptc_runtime.time.temporal import (
    EPOCH,
    MICROSECOND,
    SECONDS_PER_DAY,
    UNITS,
    Locale,
    LocalTime,
    Month,
    YearMonth,
    Zone,
    as_day,
    as_moment,
    as_month,
    as_time_of_day,
    as_zone,
    checked,
    date_from_iso,
    expect,
    in_zone,
    is_usual_time,
    length_of_month,
    out_of_range,
    parse_iso,
    shift,
    since_epoch,
    time_from_iso,
    toward_zero,
    with_time,
    with_tzinfo,
    without_time,
    zone_named,
)
from ptc_runtime.values import MISSING, NUMBERS
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_string, mismatch
from ptc_runtime.values.printing import describe

_UTC = Zone("Z", UTC)
_EPOCH_DAY = EPOCH.toordinal()
_LONGEST_DATE = 1000
_LIKELY_SECONDS = range(10**9, 4 * 10**9)
"""As seconds these are the years 2001 to 2096, and as milliseconds five weeks of 1970."""
_DATE, _TIME = "yyyy-MM-dd", "HH:mm:ss"

constant("ZoneOffset/UTC", _UTC, "The time zone UTC.")
constant("Instant/EPOCH", EPOCH, "The start of 1970 in UTC.")
constant("LocalDate/EPOCH", EPOCH.date(), "The first day of 1970.")
for _names, _formatter, _example in (
    ("ISO_LOCAL_DATE", Formatter(_DATE, iso=True), "2024-03-09"),
    ("ISO_DATE ISO_OFFSET_DATE", Formatter(f"{_DATE}XXX", iso=True), "2024-03-09+01:00"),
    ("BASIC_ISO_DATE", Formatter("yyyyMMdd"), "20240309"),
    ("ISO_LOCAL_TIME", Formatter(_TIME, iso=True), "14:30:00"),
    ("ISO_LOCAL_DATE_TIME", Formatter(f"{_DATE}'T'{_TIME}", iso=True), "2024-03-09T14:30:00"),
    (
        "ISO_OFFSET_DATE_TIME ISO_DATE_TIME ISO_ZONED_DATE_TIME",
        Formatter(f"{_DATE}'T'{_TIME}XXX", iso=True),
        "2024-03-09T14:30:00+01:00",
    ),
    ("RFC_1123_DATE_TIME", Formatter(RFC_1123), "Sat, 9 Mar 2024 14:30:00 GMT"),
    ("ISO_INSTANT", Formatter(f"{_DATE}'T'{_TIME}'Z'", UTC, iso=True), "2024-03-09T13:30:00Z"),
):
    _qualified = " ".join(f"DateTimeFormatter/{name}" for name in _names.split())
    constant(_qualified, _formatter, f"The formatter for text such as {_example}.")
constant(
    "Locale/US Locale/ENGLISH Locale/ROOT java.util.Locale/US java.util.Locale/ENGLISH java.util.Locale/ROOT",
    Locale("en_US"),
    "US English, the only locale.",
)


@builtin("System/currentTimeMillis currentTimeMillis", "-> int", pure=False)
def current_time_millis() -> int:
    """The milliseconds since the start of 1970."""
    return read_clock(time.time_ns) // 10**6


@builtin("System/nanoTime", "-> int", pure=False)
def nano_time() -> int:
    """A count of nanoseconds, for measuring how long something takes."""
    return read_clock(time.monotonic_ns)


@builtin("Instant/now ZonedDateTime/now OffsetDateTime/now", "-> time", "zone -> time", pure=False)
def now(zone: Any = _UTC) -> datetime:
    """The present instant, in UTC unless a zone is given."""
    since_1970 = timedelta(microseconds=read_clock(time.time_ns) // 1000)
    return (datetime(1970, 1, 1, tzinfo=UTC) + since_1970).astimezone(as_zone(zone))


@builtin("LocalDateTime/now", "-> time", "zone -> time", pure=False)
def local_now(zone: Any = _UTC) -> datetime:
    """The present date and time of day, in UTC unless a zone is given."""
    return now(zone).replace(tzinfo=None)


@builtin("LocalDate/now", "-> time", "zone -> time", pure=False)
def today(zone: Any = _UTC) -> date:
    """The present date, in UTC unless a zone is given."""
    return now(zone).date()


@builtin("YearMonth/now", "-> any", "zone -> any", pure=False)
def this_month(zone: Any = _UTC) -> YearMonth:
    """The present year and month, in UTC unless a zone is given."""
    return YearMonth(now(zone))


def as_formatter(value: Any) -> Formatter:
    formatter: Formatter = expect(value, "a formatter, as from `DateTimeFormatter/ofPattern`", Formatter)
    return formatter


def _read(s: Any, formatter: Any = MISSING) -> Any:
    if type(s) is not str and type(s := adopt(s)) in (date, datetime):
        return s  # a host may hand over either the text or the date
    string = as_string(s)
    if formatter is not MISSING:
        if (parsed := as_formatter(formatter).read(string)) is None:
            raise _unreadable(string, f"the pattern is {formatter.name}")
    elif (parsed := parse_iso(string)) is None:
        hint = "write 2024-03-09 or 2024-03-09T14:30:00Z, or pass a `DateTimeFormatter/ofPattern` as well"
        raise _unreadable(string, hint)
    return parsed


def _unreadable(string: str, hint: str) -> Fault:
    return Fault("runtime_error", f"cannot read {describe(string)} as a date", hint=hint)


@builtin("parse Instant/parse", "s:str|time -> time")
def parse(s: Any) -> Any:
    """An instant from ISO 8601 text, in UTC if it has no offset. A date alone gives a date."""
    try:
        parsed = time_from_iso(s) if type(s) is str and is_usual_time(s) else _read(s)
    except ValueError:
        parsed = _read(s)
    return parsed if type(parsed) is date or parsed.tzinfo is UTC else in_zone(parsed, UTC)


@builtin("LocalDate/parse", "s:str|time -> time", "s:str|time formatter -> time")
def parse_date(s: Any, formatter: Any = MISSING) -> Any:
    """A date from text such as 2024-03-09, or by a formatter. ISO text with a time gives an instant."""
    if formatter is not MISSING:
        return without_time(_read(s, formatter))
    if type(s) is str and len(s) == 10 and s[7] == "-":
        try:
            return date_from_iso(s)
        except ValueError:
            pass
    return parse(s)


@builtin("LocalDateTime/parse", "s:str|time -> time", "s:str|time formatter -> time")
def parse_local(s: Any, formatter: Any = MISSING) -> datetime:
    """A date and a time of day, with no zone, from ISO 8601 text or by a formatter."""
    return with_tzinfo(with_time(_read(s, formatter)), None)


@builtin("ZonedDateTime/parse OffsetDateTime/parse", "s:str|time -> time", "s:str|time formatter -> time")
def parse_zoned(s: Any, formatter: Any = MISSING) -> datetime:
    """An instant that keeps its offset or zone, from ISO 8601 text or by a formatter."""
    moment = with_time(_read(s, formatter))
    return moment if moment.tzinfo else with_tzinfo(moment, UTC)


@builtin("YearMonth/parse", "s:str|time -> any", "s:str|time formatter -> any")
def parse_year_month(s: Any, formatter: Any = MISSING) -> YearMonth:
    """A year and a month from text such as 2024-03, or by a formatter."""
    return YearMonth(_read(s, Formatter("yyyy-MM") if formatter is MISSING else formatter))


@builtin(".parse", "formatter s:str|time -> time")
def parse_by(formatter: Any, s: Any) -> datetime:
    """The instant that a formatter reads, in UTC unless the text or the formatter has a zone."""
    return parse_zoned(s, formatter)


@builtin("java.util.Date. Date.", "-> time", "from:num|str|time -> time", pure=False)
def java_date(source: Any = MISSING) -> Any:
    """An instant: now, or from a date, ISO 8601 or RFC 2822 text, or the milliseconds since 1970."""
    if source is MISSING:
        return now()
    source = expect(source, "a timestamp, text or a date", *NUMBERS, str, date, datetime)
    if type(source) is str:
        source = parse_iso(source) or _parse_mail_date(source)
    elif type(source) in NUMBERS:
        if _LIKELY_SECONDS.start <= source < _LIKELY_SECONDS.stop:
            message = "`Date.` takes milliseconds, so this count, which looks like seconds, is a day in 1970"
            warn("seconds_as_millis", message, "for seconds, use `Instant/ofEpochSecond`")
        return of_epoch_milli(source)
    return in_zone(source, UTC)


def _parse_mail_date(string: str) -> datetime:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(string if len(string) <= _LONGEST_DATE else "")
    except (ValueError, OverflowError, IndexError):
        hint = "write 2024-03-09T14:30:00Z or Sat, 9 Mar 2024 14:30:00 +0000"
        raise _unreadable(string, hint) from None


def _month_number(month: Any) -> int:
    return month.number if type(month) is Month else as_index(month)


@builtin("LocalDate/of", "year:num month day:num -> time")
def date_of(year: Any, month: Any, day: Any) -> Any:
    """The date with this year, month from 1 and day."""
    return checked(date, as_index(year), _month_number(month), as_index(day))


@builtin("YearMonth/of", "year:num month -> any")
def year_month_of(year: Any, month: Any) -> YearMonth:
    """This month of this year."""
    return YearMonth(date_of(year, month, 1))


@builtin(
    "LocalDateTime/of",
    "day:time time:time -> time",
    "year:num month day:num hour:num minute:num -> time",
    "year:num month day:num hour:num minute:num second:num -> time",
    "year:num month day:num hour:num minute:num second:num nano:num -> time",
)
def local_of(*parts: Any) -> Any:
    """This date and time of day, with no zone."""
    return at_time(*parts) if len(parts) == 2 else at_time(date_of(*parts[:3]), *parts[3:])


@builtin(
    "ZonedDateTime/of OffsetDateTime/of",
    "local:time zone -> time",
    "day:time time:time zone -> time",
    "year:num month day:num hour:num minute:num second:num nano:num zone -> time",
)
def zoned_of(*parts: Any) -> datetime:
    """The instant at which the clocks of a zone show this date and time of day."""
    return same_local(parts[0] if len(parts) == 2 else local_of(*parts[:-1]), parts[-1])


@builtin(
    ".atTime",
    "day:time time:time -> time",
    "day:time hour:num minute:num -> time",
    "day:time hour:num minute:num second:num -> time",
    "day:time hour:num minute:num second:num nano:num -> time",
)
def at_time(day: Any, hour: Any, minute: Any = MISSING, second: Any = 0, nano: Any = 0) -> Any:
    """A date with this time of day."""
    if minute is MISSING:
        return datetime.combine(as_day(day), as_time_of_day(hour).time())
    day, clock = as_day(day), map(as_index, (hour, minute, second))
    return checked(datetime, day.year, day.month, day.day, *clock, as_index(nano) // 1000)


@builtin(".atStartOfDay", "day:time -> time", "day:time zone -> time")
def at_start_of_day(day: Any, zone: Any = MISSING) -> datetime:
    """A date at midnight, in a zone if one is given."""
    midnight = with_time(to_local_date(day))
    return midnight if zone is MISSING else in_zone(midnight, as_zone(zone))


@builtin(".atDay", "month day:num -> time")
def at_day(month: Any, day: Any) -> Any:
    """The date of this day in a year-month."""
    first = as_month(month)
    return date_of(first.year, first.month, day)


@builtin(".atEndOfMonth", "month -> time")
def at_end_of_month(month: Any) -> Any:
    """The last date in a year-month."""
    return at_day(month, length_of_month(as_month(month)))


def _after_epoch(micros: int) -> datetime:
    try:
        return EPOCH + MICROSECOND * micros
    except OverflowError:
        raise out_of_range() from None


@builtin("Instant/ofEpochMilli", "millis:num -> time")
def of_epoch_milli(millis: Any) -> Any:
    """The instant this many milliseconds after the start of 1970."""
    return _after_epoch(as_index(millis) * 1000)


@builtin("Instant/ofEpochSecond", "seconds:num -> time", "seconds:num nanos:num -> time")
def of_epoch_second(seconds: Any, nanos: Any = 0) -> Any:
    """The instant this many seconds after the start of 1970."""
    return _after_epoch(toward_zero(as_index(seconds) * 10**9 + as_index(nanos), 1000))


@builtin("LocalDate/ofEpochDay", "days:num -> time")
def of_epoch_day(days: Any) -> Any:
    """The date this many days after the start of 1970."""
    return shift(EPOCH.date(), as_index(days), UNITS["Days"])


@builtin("inst-ms .getTime .toEpochMilli", "instant:time -> int")
def epoch_milli(instant: Any) -> int:
    """The milliseconds from the start of 1970 to an instant."""
    span = since_epoch(as_moment(instant))
    return (span.days * SECONDS_PER_DAY + span.seconds) * 1000 + span.microseconds // 1000


@builtin(".getEpochSecond .toEpochSecond", "instant:time -> int", "local:time offset -> int")
def epoch_second(instant: Any, offset: Any = _UTC) -> int:
    """The seconds from the start of 1970 to an instant."""
    if type(instant) is not datetime or instant.tzinfo is not UTC or offset is not _UTC:
        instant = to_instant(as_moment(instant), offset)
    span: timedelta = instant - EPOCH
    return span.days * SECONDS_PER_DAY + span.seconds  # dividing by a second takes twice as long


@builtin(".toEpochDay", "day:time -> int")
def epoch_day(day: Any) -> Any:
    """The days from the start of 1970 to a date."""
    return (day if type(day) is date else expect(day, "a date without a time", date)).toordinal() - _EPOCH_DAY


@builtin(".toLocalDate LocalDate/from", "moment:time -> time")
def to_local_date(moment: Any) -> date:
    """The date alone."""
    return without_time(as_day(moment))


@builtin(".toLocalDateTime LocalDateTime/from", "moment:time -> time")
def to_local(moment: Any) -> datetime:
    """The date and the time of day, without the zone."""
    return with_tzinfo(as_moment(moment), None)


@builtin(".toOffsetDateTime .toZonedDateTime ZonedDateTime/from", "moment:time -> time")
def to_zoned(moment: Any) -> datetime:
    """An instant with its zone, which is UTC if it has none."""
    return at_zone(moment, zone_of(moment))


@builtin("YearMonth/from", "day -> any")
def to_year_month(day: Any) -> YearMonth:
    """The year and the month of a date."""
    return YearMonth(as_month(day))


@builtin(
    ".toInstant Instant/from Date/from java.util.Date/from",
    "moment:time -> time",
    "local:time offset -> time",
)
def to_instant(moment: Any, offset: Any = _UTC) -> datetime:
    """The instant in UTC. A time with no zone is taken to be at this offset, or in UTC."""
    return (
        moment
        if type(moment) is datetime and moment.tzinfo is UTC and offset is _UTC
        else in_zone(at_zone(moment, offset), UTC)
    )


@builtin(
    ".atZone .atOffset .withZoneSameInstant .withOffsetSameInstant .atZoneSameInstant "
    "ZonedDateTime/ofInstant OffsetDateTime/ofInstant",
    "moment:time zone -> time",
)
def at_zone(moment: Any, zone: Any) -> datetime:
    """An instant on the clocks of a zone. A time with no zone keeps its time of day."""
    return in_zone(as_moment(moment), as_zone(zone))


@builtin(".withZoneSameLocal .withOffsetSameLocal", "moment:time zone -> time")
def same_local(moment: Any, zone: Any) -> datetime:
    """The same date and time of day in another zone."""
    return at_zone(to_local(moment), zone)


@builtin("LocalDateTime/ofInstant", "instant:time zone -> time")
def local_of_instant(instant: Any, zone: Any) -> datetime:
    """The date and the time of day in a zone at an instant."""
    return to_local(at_zone(instant, zone))


@builtin("LocalDate/ofInstant", "instant:time zone -> time")
def date_of_instant(instant: Any, zone: Any) -> date:
    """The date in a zone at an instant."""
    return at_zone(instant, zone).date()


@builtin("ZoneId/of ZoneOffset/of", "name:str -> any")
def zone_by_name(name: Any) -> Zone:
    """The time zone with a name such as "Europe/Oslo", "UTC" or "+02:00"."""
    return Zone(as_string(name), zone_named(as_string(name)))


@builtin("ZoneOffset/ofHours", "hours:num -> any")
def zone_by_hours(hours: Any) -> Zone:
    """The time zone this many hours ahead of UTC."""
    if abs(ahead := as_index(hours)) > 18:
        raise Fault("runtime_error", "an offset can be at most 18 hours")
    return zone_by_name(f"{ahead:+03}:00" if ahead else "Z")


@builtin("ZoneId/systemDefault", "-> any")
def default_zone() -> Zone:
    """UTC, wherever the program runs."""
    return _UTC


@builtin(".getZone", "moment:time -> any")
def zone_of(moment: Any) -> Zone:
    """The time zone of an instant."""
    moment = as_moment(moment)
    return Zone(zone_text(moment), moment.tzinfo or UTC)


@builtin(".getOffset", "moment:time -> any")
def offset_of(moment: Any) -> Zone:
    """How far the zone of an instant is ahead of UTC, as a zone."""
    moment = as_moment(moment)
    return zone_by_name(offset_text(moment)) if moment.utcoffset() else _UTC


@builtin(".getId", "zone -> str")
def zone_id(zone: Any) -> Any:
    """The name of a time zone."""
    return expect(zone, "a time zone", Zone).name


@builtin(".getTotalSeconds", "offset -> int")
def total_seconds(offset: Any) -> int:
    """The seconds by which an offset is ahead of UTC."""
    if (ahead := as_zone(offset).utcoffset(None)) is None:
        raise mismatch("an offset", offset, "`.getOffset` gives the offset of an instant")
    return ahead // timedelta(seconds=1)


@builtin(
    "DateTimeFormatter/ofPattern SimpleDateFormat. java.text.SimpleDateFormat.",
    "pattern:str -> any",
    "pattern:str locale -> any",
)
def of_pattern(pattern: Any, locale: Any = None) -> Formatter:
    """A formatter for a pattern such as "dd/MM/yyyy HH:mm". Names are in English."""
    sections(string := as_string(pattern))
    return Formatter(string)


@builtin(".withZone", "formatter zone -> any")
def with_zone(formatter: Any, zone: Any) -> Formatter:
    """A formatter that writes and reads instants on the clocks of a zone."""
    formatter = as_formatter(formatter)
    return Formatter(formatter.name, as_zone(zone), iso=formatter.iso)


@builtin(".format", "day formatter -> str")
def format_date(day: Any, formatter: Any) -> str:
    """A date or a time as text. The formatter can also come first, as a `DecimalFormat` of a number does."""
    if type(day) is NumberFormat:
        return day.write(formatter)
    if type(day) is Formatter:
        day, formatter = formatter, day
    if type(day) is LocalTime:
        return as_formatter(formatter).write_time(day)
    return as_formatter(formatter).write(as_month(day))
