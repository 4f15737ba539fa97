"""Writing and reading dates by the pattern letters of Java's DateTimeFormatter, in US English."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Final

from ptc_runtime.errors import Fault
from ptc_runtime.time.temporal import (
    DAY_NAMES,
    EPOCH,
    MONTH_NAMES,
    OFFSET,
    REGION,
    Labelled,
    LocalTime,
    in_zone,
    length_of_month,
    parse_iso,
    zone_named,
)
from ptc_runtime.values.printing import describe, time_text

Section = list[tuple[str, int]]
"""Each is a letter and how often it repeats, or literal text and 0."""

RFC_1123: Final = "[EEE, ]d MMM yyyy HH:mm[:ss] xx"

_LONGEST_PATTERN: Final = 200
_TOKEN: Final = r"([A-Za-z])\1*|'((?:[^']|'')*+)'|[^'{}#]"
_TIME_LETTERS: Final = "HhkKmsSa"
_ZONE_LETTERS: Final = "XxZzV"


def day_of_year(day: date) -> int:
    return day.toordinal() - date(day.year, 1, 1).toordinal() + 1


def quarter(day: date) -> int:
    return (day.month + 2) // 3


def _week(day: date) -> tuple[int, int]:
    """The week-based year and the week. Weeks start on Sunday, and the first is the one with January 1."""
    saturday = day_of_year(day) + 6 - day.isoweekday() % 7
    if saturday > day_of_year(date(day.year, 12, 31)):
        return day.year + 1, 1
    return day.year, (saturday + 6) // 7


_NUMBERS: Final[dict[str, Callable[[Any], int]]] = {
    "y": lambda t: t.year,
    "u": lambda t: t.year,
    "Y": lambda t: _week(t)[0],
    "w": lambda t: _week(t)[1],
    "Q": quarter,
    "M": lambda t: t.month,
    "L": lambda t: t.month,
    "d": lambda t: t.day,
    "D": day_of_year,
    "e": lambda t: t.isoweekday() % 7 + 1,
    "H": lambda t: t.hour,
    "k": lambda t: t.hour or 24,
    "K": lambda t: t.hour % 12,
    "h": lambda t: t.hour % 12 or 12,
    "m": lambda t: t.minute,
    "s": lambda t: t.second,
}
_LETTERS: Final = {*_NUMBERS, "E", *_TIME_LETTERS, *_ZONE_LETTERS}


class Formatter(Labelled):
    """Its name is its pattern. An ISO one writes a fraction and an offset only where there are any."""

    __slots__ = ("iso", "zone")
    kind = "date-formatter"

    def __init__(self, pattern: str, zone: tzinfo | None = None, *, iso: bool = False) -> None:
        self.name, self.zone, self.iso = pattern, zone, iso

    def __eq__(self, other: object) -> bool:
        return type(other) is Formatter and (self.name, self.zone, self.iso) == (
            other.name,
            other.zone,
            other.iso,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def write(self, day: date) -> str:
        if self.zone is not None and type(day) is datetime:
            day = in_zone(day, self.zone)
        if self.iso and self.zone is UTC and type(day) is datetime and self.name.endswith("'Z'"):
            return time_text(day)  # an instant has its fraction in groups of three digits
        written = self._write(day, "")
        return written.replace("+0000", "GMT") if self.name == RFC_1123 else written

    def write_time(self, time: LocalTime) -> str:
        return self._write(time.moment, "".join(_LETTERS - set(_TIME_LETTERS)))

    def _write(self, day: date, absent: str) -> str:
        """`absent` has the letters of fields that the value only seems to have."""
        parts = []
        for optional, section in sections(self.name):
            letters = {letter for letter, width in section if width}
            unknown = _TIME_LETTERS + _ZONE_LETTERS if type(day) is date else absent
            if optional and letters & set(unknown + ("" if getattr(day, "tzinfo", None) else _ZONE_LETTERS)):
                continue
            if lacking := letters & set(absent):
                message = f"the pattern has `{min(lacking)}`, but a time of day has no date or zone"
                raise Fault("runtime_error", message)
            parts += [self._field(day, *token) if token[1] else token[0] for token in section]
        return "".join(parts)

    def _field(self, t: Any, letter: str, width: int) -> str:
        if self.iso and letter == "X" and (type(t) is date or t.tzinfo is None):
            return ""
        if type(t) is date and letter in _TIME_LETTERS + _ZONE_LETTERS:
            raise Fault("runtime_error", f"the pattern has `{letter}`, but {describe(t)} has no time of day")
        if letter in _ZONE_LETTERS:
            return _zone_text(t, letter, width)
        if letter == "S":
            return f"{t.microsecond:06}".ljust(width, "0")[:width]
        if letter == "s" and self.iso:
            return f"{t.second:02}.{t.microsecond:06}".rstrip("0").rstrip(".")
        if letter == "a":
            return "AM" if t.hour < 12 else "PM"
        if (names := _names(letter, width)) is not None:
            return names[int(t.month - 1 if letter in "ML" else t.weekday())]
        number = _NUMBERS[letter](t)
        if letter == "Q" and width > 2:
            return f"Q{number}"
        return f"{number % 100 if letter in 'yuY' and width == 2 else number:0{width}}"

    def read(self, string: str) -> Any:
        """A date or a datetime, or None if the text does not fit. A missing day or month is the first."""
        if self.iso:
            return parse_iso(string)
        return self._read(
            string[:_LONGEST_PATTERN].replace("GMT", "+0000") if self.name == RFC_1123 else string, {}
        )

    def read_time(self, string: str) -> LocalTime | None:
        if self.iso:
            moment = parse_iso(string if "y" in self.name else f"{EPOCH.date()}T{string[:_LONGEST_PATTERN]}")
        else:
            moment = self._read(string, {"y": EPOCH.year})
        return LocalTime(moment) if type(moment) is datetime else None

    def _read(self, string: str, fields: dict[str, Any]) -> Any:
        position = 0
        for optional, section in sections(self.name):
            if (found := _read_section(section, string, position)) is not None:
                position = found[0]
                fields |= found[1]
            elif not optional:
                return None
        try:
            return _assemble(fields, self.zone) if position == len(string) else None
        except (ValueError, OverflowError):
            return None


def _read_section(section: Section, string: str, position: int) -> tuple[int, Any] | None:
    """Where it ends, and its fields."""
    fields = {}
    for token, width in section:
        if not (found := _reader(token, width).match(string, position)):
            return None
        position = found.end()
        if width:
            fields[{"u": "y", "L": "M"}.get(token, token)] = _field_value(token, width, found[0])
    return position, fields


def sections(pattern: str) -> list[tuple[bool, Section]]:
    """The runs of a pattern, each with whether brackets make it optional."""
    if len(pattern) > _LONGEST_PATTERN:
        raise Fault("runtime_error", f"a date pattern can have at most {_LONGEST_PATTERN} characters")
    return _sections(pattern)


@lru_cache(maxsize=64)
def _sections(pattern: str) -> list[tuple[bool, Section]]:
    found: Section = []
    runs, position = [(False, found)], 0
    while position < len(pattern):
        token = re.compile(_TOKEN).match(pattern, position)
        misplaced = "[" if runs[-1][0] else "]"
        if token is None or token[0] == misplaced or (token[1] and token[1] not in _LETTERS):
            hint = "put literal text in single quotes, as in `yyyy-MM-dd'T'HH:mm`"
            raise Fault("runtime_error", f"a date pattern cannot have `{pattern[position]}` here", hint=hint)
        if token[1]:
            found.append((token[1], len(token[0])))
        elif token[0] in ("[", "]"):
            runs.append((token[0] == "[", found := []))
        else:
            found.append((token[0] if token[2] is None else token[2].replace("''", "'") or "'", 0))
        position = token.end()
    return runs


def _names(letter: str, width: int) -> list[str] | None:
    if letter == "E" or (letter in "MLe" and width > 2):
        length = {4: None, 5: 1}.get(width, 3)
        return [name[:length] for name in (MONTH_NAMES if letter in "ML" else DAY_NAMES)]
    return None


def offset_text(moment: datetime, separator: str = ":") -> str:
    minutes = int((moment.utcoffset() or timedelta()).total_seconds() / 60)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}{separator}{abs(minutes) % 60:02}"


def zone_text(moment: datetime) -> str:
    """The region, or else the offset."""
    region = getattr(moment.tzinfo, "key", None)
    return region if type(region) is str else _zone_text(moment, "X", 3)


def _zone_text(moment: datetime, letter: str, width: int) -> str:
    if letter == "V":
        return zone_text(moment)
    if letter == "z":
        name = moment.tzname() or "UTC"
        return name.removeprefix("UTC") or name  # Python puts "UTC" before a bare offset
    if not moment.utcoffset() and (letter == "X" or (letter == "Z" and width == 5)):
        return "Z"
    written = offset_text(moment, ":" if width == 5 or (width == 3 and letter != "Z") else "")
    return written.removesuffix("00") if width == 1 and letter != "Z" else written


@lru_cache(maxsize=256)
def _reader(token: str, width: int) -> re.Pattern[str]:
    if not width:
        accepted = re.escape(token)
    elif token in _ZONE_LETTERS:
        accepted = f"{REGION}|{OFFSET}" if token in "zV" else OFFSET
    elif token == "a":
        accepted = "(?i:[AP]M)"
    elif (names := _names(token, width)) is not None:
        accepted = f"(?i:{'|'.join(names)})"
    elif token in "yuY" and width != 2:
        accepted = r"\d{4}"
    else:
        most = max(width, {"D": 3, "S": 1}.get(token, 2))
        accepted = rf"\d{{{width},{most}}}"
    return re.compile(accepted, re.ASCII)


def _field_value(letter: str, width: int, written: str) -> Any:
    if letter in _ZONE_LETTERS:
        return zone_named(written)
    if letter == "a":
        return 12 if written.upper() == "PM" else 0
    if letter == "S":
        return int(written.ljust(6, "0")[:6])
    if (names := _names(letter, width)) is not None:
        return names.index(written.capitalize()) + 1
    return int(written) + (2000 if letter in "yuY" and width == 2 else 0)


def _assemble(fields: dict[str, Any], zone: tzinfo | None) -> Any:
    if "y" not in fields:
        raise Fault("runtime_error", "a pattern needs the year, `yyyy`, to read a date")
    first = date(fields["y"], fields.get("M", 1), 1)
    if "D" in fields and "M" not in fields:
        day = first + timedelta(fields["D"] - 1)
        if day.year != first.year:
            return None
    else:
        wanted = fields.get("d", 1)
        day = first.replace(
            day=min(wanted, length_of_month(first)) if wanted <= 31 else wanted
        )  # as Java does
    if not fields.keys() & set("HkKh"):
        return day
    if fields.get("k", 0) > 24 or (clock := fields.get("h", fields.get("K", 0))) > 12:
        return None
    hour = fields.get("H", fields["k"] % 24 if "k" in fields else clock % 12 + fields.get("a", 0))
    moment = datetime(day.year, day.month, day.day, hour, *(fields.get(letter, 0) for letter in "msS"))
    zone = next((fields[letter] for letter in _ZONE_LETTERS if letter in fields), zone)
    return moment if zone is None else in_zone(moment, zone)
