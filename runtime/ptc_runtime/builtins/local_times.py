"""Times of day with no date: Java's LocalTime."""

from datetime import datetime, timedelta
from typing import Any

from ptc_runtime.builtins.dates import as_formatter, at_time, default_zone, now
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin, constant
from ptc_runtime.time.date_patterns import Formatter
from ptc_runtime.time.temporal import EPOCH, LocalTime, as_time_of_day
from ptc_runtime.values import MISSING
from ptc_runtime.values.coerce import as_index, as_string
from ptc_runtime.values.printing import describe

_MIDNIGHT = LocalTime(EPOCH)
_ISO = Formatter("HH:mm:ss", iso=True)

constant("LocalTime/MIDNIGHT LocalTime/MIN", _MIDNIGHT, "The time 00:00.")
constant("LocalTime/NOON", LocalTime(EPOCH.replace(hour=12)), "The time 12:00.")
constant("LocalTime/MAX", LocalTime(datetime.max), "The last time of a day.")


@builtin(
    "LocalTime/of",
    "hour:num minute:num -> time",
    "hour:num minute:num second:num -> time",
    "hour:num minute:num second:num nano:num -> time",
)
def time_of(*parts: Any) -> LocalTime:
    """This time of day."""
    return LocalTime(at_time(EPOCH, *parts))


@builtin("LocalTime/ofSecondOfDay", "seconds:num -> time")
def of_second_of_day(seconds: Any) -> LocalTime:
    """The time of day this many seconds after midnight."""
    minutes, second = divmod(as_index(seconds), 60)
    return time_of(*divmod(minutes, 60), second)


@builtin("LocalTime/parse", "s:str -> time", "s:str formatter -> time")
def parse_time(s: Any, formatter: Any = _ISO) -> LocalTime:
    """A time of day from text such as 14:30 or 14:30:15, or by a formatter."""
    if (time := as_formatter(formatter).read_time(as_string(s))) is None:
        hint = "write 14:30 or 14:30:15" if formatter is _ISO else f"the pattern is {formatter.name}"
        raise Fault("runtime_error", f"cannot read {describe(s)} as a time of day", hint=hint)
    return time


@builtin("LocalTime/now", "-> time", "zone -> time", pure=False)
def time_now(zone: Any = MISSING) -> LocalTime:
    """The present time of day, in UTC unless a zone is given."""
    return LocalTime(now(default_zone() if zone is MISSING else zone))


@builtin(".toLocalTime LocalTime/from", "moment:time -> time")
def to_local_time(moment: Any) -> LocalTime:
    """The time of day alone."""
    return LocalTime(as_time_of_day(moment))


@builtin(".toSecondOfDay", "time:time -> int")
def second_of_day(time: Any) -> int:
    """The seconds since midnight."""
    return (to_local_time(time).moment - _MIDNIGHT.moment) // timedelta(seconds=1)


@builtin(".atDate", "time:time day:time -> time")
def at_date(time: Any, day: Any) -> Any:
    """A time of day on this date."""
    return at_time(day, time)
