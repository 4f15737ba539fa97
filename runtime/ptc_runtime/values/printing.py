"""Values as text: `show` for `pr-str`, `text` for `str`, and `describe` for error messages."""

from datetime import UTC, date, datetime, timedelta
from math import isfinite
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, collect, paced, spend, spend_on_text
from ptc_runtime.budget.stack import recursive
from ptc_runtime.errors import Fault
from ptc_runtime.values import NATIVE, Keyword, Set, Stream, is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.decimals import BigDecimal, decimal_text
from ptc_runtime.values.order import sorted_entries, sorted_members
from ptc_runtime.values.ordered import Sorted

MAX_INT_BITS: Final = 2**18
"""Dividing or printing an integer is one step that cannot be metered. At this size it takes milliseconds."""

_ESCAPES: Final = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_KINDS: Final[dict[type, str]] = {
    type(None): "nil", bool: "boolean", int: "integer", float: "float", str: "string", Keyword: "keyword",
    list: "vector", dict: "map", Set: "set", date: "date", datetime: "datetime", timedelta: "duration",
    BigDecimal: "decimal",
}  # fmt: skip
_SAFE_DIGITS: Final = 600  # a host can lower Python's limit on int-to-str conversion to 640 digits
_SAFE_INT: Final = 10**_SAFE_DIGITS


def kind_name(value: Any) -> str:
    value = adopt(value)
    return _KINDS.get(type(value)) or str(value.kind)


def text(value: Any) -> str:
    """As `str` writes it: strings bare, nil as nothing."""
    kind = type(value)
    if (kind is float and 1e-3 <= value < 1e7) or (kind is int and abs(value) < _SAFE_INT):
        return repr(value)
    if kind not in NATIVE:
        kind = type(value := adopt(value))
    if kind is str:
        return str(value)
    if value is None:
        return ""
    if kind is float and not isfinite(value):
        return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
    if kind is BigDecimal:
        return decimal_text(value)
    if kind in (list, dict, Set, Stream):
        return show(value)
    if kind in (date, datetime):
        return time_text(value)
    return _scalar(value) if kind in _KINDS else str(value.text())


def show(value: Any, limit: int | None = None, *, quoted: bool = True) -> str:
    """As `pr-str` writes it. With a `limit`, stops soon after that many characters and ends in `...`."""
    parts: list[str] = []  # a local, where a census can see it
    writer = _Writer(parts, limit, quoted)
    try:
        writer.write(value)
    except _Full:
        return "".join(parts)[:limit] + "..."
    spend_on_text(writer.length)
    return "".join(parts)


def concatenate(parts: list[str], separator: str = "") -> str:
    """`separator.join(parts)`, once there is room for it."""
    spend_on_text(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)


def describe(value: Any) -> str:
    """Such as `the string "a"`, always short."""
    return "nil" if is_nil(value) else f"the {kind_name(value)} {show(value, 60)}"


def int_text(number: int) -> str:
    if abs(number) < _SAFE_INT:
        return str(number)
    if number.bit_length() > MAX_INT_BITS:
        raise Fault("arithmetic_error", f"an integer of more than {MAX_INT_BITS:,} bits cannot be written")
    spend(number.bit_length() // 3)
    rest, groups = abs(number), []
    while rest:
        spend()
        rest, group = divmod(rest, _SAFE_INT)
        groups.append(f"{group:0{_SAFE_DIGITS}}")
    return ("-" if number < 0 else "") + "".join(reversed(groups)).lstrip("0")


def parse_digits(digits: str) -> int:
    """The integer that decimal digits spell, however many there are."""
    number = 0
    for start in paced(range(0, len(digits), _SAFE_DIGITS)):
        group = digits[start : start + _SAFE_DIGITS]
        number = number * 10 ** len(group) + int(group)
    return number


def float_text(number: float) -> str:
    """Java's layout, which turns to an exponent outside 0.001 to 10,000,000."""
    if not isfinite(number):
        return "##NaN" if number != number else "##Inf" if number > 0 else "##-Inf"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    mantissa, _, power = repr(abs(number)).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    exponent = int(power or 0) + len(digits) - len(fraction) - 1
    return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:].rstrip('0') or '0'}E{exponent}"


def time_text(moment: date) -> str:
    """ISO 8601, with `Z` for UTC and whole milliseconds where those are enough."""
    if not isinstance(moment, datetime):
        return moment.isoformat()
    precision = "milliseconds" if moment.microsecond and not moment.microsecond % 1000 else "auto"
    written = moment.isoformat(timespec=precision)
    return written.removesuffix("+00:00") + "Z" if moment.utcoffset() == UTC.utcoffset(None) else written


def _scalar(value: Any) -> str:
    kind = type(value)
    if kind is int:
        return int_text(value)
    if kind is float:
        return float_text(value)
    if kind is BigDecimal:
        return decimal_text(value) + "M"
    if kind is Keyword:
        return ":" + str(value)
    if kind is bool or value is None:
        return "nil" if value is None else "true" if value else "false"
    if kind is timedelta:
        return f"#duration[{int(value / timedelta(milliseconds=1))}ms]"
    return f'"{time_text(value)}"' if kind in (date, datetime) else str(value.show())


class _Full(Exception):
    pass


class _Writer:
    def __init__(self, parts: list[str], limit: int | None, quoted: bool) -> None:
        self.parts = parts
        self.length = 0
        self.limit = limit
        self.quoted = quoted

    def add(self, part: str) -> None:
        self.parts.append(part)
        self.length += len(part)
        if self.limit is not None and self.length > self.limit:
            raise _Full

    @recursive
    def write(self, value: Any) -> None:
        walked = value.walk() if type(value) is Sorted else None
        value = adopt(value)
        kind = type(value)
        if kind is str:
            return self._string(value if self.limit is None else value[: self.limit + 1])
        if kind is list:
            return self._sequence("[", value, "]")
        if kind is Set:
            return self._sequence("#{", walked or sorted_members(value), "}")
        if kind is dict:
            entries = paced(walked or sorted_entries(value), ITEM)
            return self._sequence("{", collect(part for entry in entries for part in entry), "}")
        if kind is Stream:
            return self._sequence("[", value.start(), "]")
        return self._long(_scalar(value))

    def _string(self, string: str) -> None:
        if self.quoted:
            if len(string) > 1024:
                spend(2 * len(string))
            for character, escape in _ESCAPES.items():  # `translate` is slow on all but ASCII
                if character in string:
                    string = string.replace(character, escape)
            string = f'"{string}"'
        self.add(string)

    def _long(self, part: str) -> None:
        if len(part) > 1024:
            spend(len(part))
        self.add(part)

    def _sequence(self, opening: str, items: Any, closing: str) -> None:
        self.add(opening)
        for index, item in enumerate(paced(items, 2 * ITEM)):
            if index:
                self.add(" ")
            self.write(item)
        self.add(closing)
