"""Java's `Formatter`.

Flags that a conversion has no use for are ignored, and an integer and a whole float can stand in for
one another, where Java would throw.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from math import copysign, isfinite, nextafter
from typing import Any, Final, NamedTuple

from ptc_runtime.budget.meter import ITEM, SMALL, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.text.substrings import LINE, SHORT, reserve_text, substring
from ptc_runtime.values import NUMBERS, PLAIN_SCALARS, Byte, truthy
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_number, mismatch, whole_number
from ptc_runtime.values.decimals import BigDecimal, decimal_text
from ptc_runtime.values.offsets import length_of
from ptc_runtime.values.printing import concatenate, int_text, show, text

_SPECIFIER: Final = r"(?s)%(?:([0-9]{1,9})\$)?([-#+ 0,(<]{0,16})([0-9]{1,18})?(?:\.([0-9]{1,18}))?([tT]?.?)"
_TRANSLATABLE: Final = re.compile(r"%-?([1-9][0-9]?)?s|%[-+0,]*[0-9]{0,2}(d|(\.[0-9])?f)")
_MOST_TRANSLATED: Final = 16
_LARGE: Final = 10**13
"""A float tells apart all decimals with this many digits and one more."""
_LARGE_FLOAT: Final = float(_LARGE)
_LONGEST_CACHED: Final = 1024
_DEFAULT_PRECISION: Final = 6
_TIME_FIELDS: Final = {
    **{letter: f"%{letter}" for letter in "HIMSYymdjBbAa"},
    "F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y",
}  # fmt: skip


class _Specifier(NamedTuple):
    written: str
    argument: int
    flags: str
    width: int
    precision: int | None
    conversion: str
    convert: "Callable[[Any, _Specifier], str]"


class _Translation(NamedTuple):
    """A template for `str.format`, which agrees with Java on ordinary values."""

    fill: Callable[..., str]
    arity: int
    strings: tuple[tuple[int, int], ...]
    """The position of each argument for `%s`, and its width."""
    integers: tuple[int, ...]
    floats: tuple[tuple[int, int, float], ...]
    """The position of each argument for `%f`, its places, and ten to that power."""


def formatted(template: str, arguments: Sequence[Any]) -> str:
    translation = _translated(template) if len(template) <= _LONGEST_CACHED else None
    if translation is None or (written := _filled(translation, [*arguments])) is None:
        return concatenate(_parts(template, arguments))
    if len(written) >= LINE:
        spend(len(written))
    return written


def _filled(translation: _Translation, values: list[Any]) -> str | None:
    """None if Python would write some value differently."""
    fill, arity, strings, integers, floats = translation
    if len(values) != arity:
        return None
    for position, width in strings:
        if type(value := values[position]) is not str:
            if type(value) not in PLAIN_SCALARS:
                return None
            value = values[position] = text(value)
        if len(value) >= SHORT or (width and not value.isascii()):
            return None
    for position in integers:
        if type(value := values[position]) is not int or not abs(value) < _LARGE:
            return None
    for position, places, scale in floats:
        if type(value := values[position]) is not float and not (type(value) is int and abs(value) < _LARGE):
            return None
        if not (scaled := abs(value) * scale) < _LARGE_FLOAT:
            return None
        if 0.49 < scaled % 1.0 < 0.51 and round(value, places + 1) == value:
            values[position] = nextafter(value, 2 * value)  # it stands for a half, which Java rounds up
    return fill(*values)


@lru_cache(256)
def _translated(template: str) -> _Translation | None:
    written: list[str] = []
    strings, integers, floats = [], [], []
    for piece in _cached_pieces(template):
        if isinstance(piece, str):
            written.append(piece.replace("{", "{{").replace("}", "}}"))
            continue
        flags, conversion = piece.flags, piece.conversion
        if not _TRANSLATABLE.fullmatch(piece.written) or {"0", ","} <= {*flags}:  # Python groups zeros too
            return None
        width, sign, comma = piece.width or "", "+" * ("+" in flags), "," * ("," in flags)
        align = "<" if "-" in flags else "0=" if "0" in flags else ">"
        places = _DEFAULT_PRECISION if piece.precision is None else piece.precision
        layout = f"{align if width else ''}{sign}{width}{comma}{f'.{places}f' if conversion == 'f' else ''}"
        written.append(f"{{:{layout}}}")
        if conversion == "s":
            strings.append((piece.argument, piece.width))
        elif conversion == "d":
            integers.append(piece.argument)
        else:
            floats.append((piece.argument, places, 10.0**places))
    if (arity := len(strings) + len(integers) + len(floats)) > _MOST_TRANSLATED:
        return None
    return _Translation("".join(written).format, arity, (*strings,), (*integers,), (*floats,))


def _parts(template: str, arguments: Sequence[Any]) -> list[str]:
    parts: list[str] = []
    for piece in (
        _cached_pieces(template) if len(template) <= _LONGEST_CACHED else paced(_pieces(template), ITEM)
    ):
        if isinstance(piece, str):
            parts.append(piece)
            continue
        if not 0 <= piece.argument < len(arguments):
            raise Fault("runtime_error", f"there is no argument for `{piece.written}`")
        if (room := piece.width + (piece.precision or 0)) > SMALL:
            spend(room)
        value = arguments[piece.argument]
        is_octet = type(value) is Byte and piece.convert is _radix
        part = piece.convert(value & 255 if is_octet else adopt(value), piece)
        if len(part) >= SHORT:
            reserve_text(part)
        if piece.conversion[0].isupper():
            part = part.upper()
        if piece.width:
            padding = " " * (piece.width - length_of(part))
            part = part + padding if "-" in piece.flags else padding + part
        parts.append(part)
    return parts


@lru_cache(256)
def _cached_pieces(template: str) -> tuple[str | _Specifier, ...]:
    return tuple(piece for piece in _pieces(template) if piece)


def _pieces(template: str) -> Iterator[str | _Specifier]:
    reserve_text(template)
    done, taken, argument = 0, 0, -1
    for found in re.finditer(_SPECIFIER, template):
        yield template[done : found.start()]
        done = found.end()
        position, flags, width, precision, conversion = found.groups()
        if conversion in ("%", "n"):
            yield "%" if conversion == "%" else "\n"
            continue
        convert = _time if conversion[1:] in _TIME_FIELDS else _CONVERSIONS.get(conversion)
        if convert is None:
            hint = "the usual ones are %s, %d, %.2f, %e and %x; write %% for a percent sign"
            raise Fault("runtime_error", f"{show(found[0])} is not a format specifier", hint=hint)
        if "<" not in flags:
            argument, taken = (int(position) - 1, taken) if position else (taken, taken + 1)
        places = None if precision is None else int(precision)
        yield _Specifier(found[0], argument, flags, int(width or 0), places, conversion, convert)
    yield template[done:]


def _string(value: Any, field: _Specifier) -> str:
    string = value if type(value) is str else text(value)
    return string if field.precision is None else substring(string, 0, field.precision)


def _boolean(value: Any, field: _Specifier) -> str:
    return _string(truthy(value), field)


def _character(value: Any, field: _Specifier) -> str:
    if type(value) is int and 0 <= value <= 0x10FFFF:
        return chr(value)
    if type(value) is str and length_of(value) == 1:
        return value
    raise mismatch(f"a character for `{field.written}`", value)


def _time(value: Any, field: _Specifier) -> str:
    if not isinstance(value, date):
        raise mismatch(f"a date or a time for `{field.written}`", value)
    return value.strftime(_TIME_FIELDS[field.conversion[1]])


def _as_integer(value: Any, field: _Specifier) -> int:
    if (whole := whole_number(value)) is not None:
        return whole
    hint = "round it with `Math/round`, or use %.0f" if type(value) in NUMBERS else None
    raise mismatch(f"an integer for `{field.written}`", value, hint)


def _decimal(value: Any, field: _Specifier) -> str:
    number = _as_integer(value, field)
    return _signed(_grouped(int_text(abs(number)), field), number < 0, field)


def _radix(value: Any, field: _Specifier) -> str:
    number, letter = _as_integer(value, field), field.conversion.lower()
    if -(2**63) <= number < 0:
        number += 2**64
    prefix = "" if "#" not in field.flags else "0x" if letter == "x" else "0"
    spend(number.bit_length() // 3)
    return _signed(format(abs(number), letter), number < 0, field, prefix)


def _floating(value: Any, field: _Specifier) -> str:
    number = as_number(value)
    negative = number < 0 or (number == 0 and copysign(1, number) < 0)
    if type(number) is float and not isfinite(number):
        unpadded = field._replace(width=0)
        return "NaN" if number != number else _signed("Infinity", negative, unpadded)
    digits, point = _digits(abs(number))
    places = _DEFAULT_PRECISION if field.precision is None else field.precision
    conversion = field.conversion.lower()
    if conversion == "g":
        places = max(places, 1)
        digits, point = _rounded(digits, point, places)
        conversion, places = ("f", places - point) if -4 < point <= places else ("e", places - 1)
    if conversion == "f":
        return _signed(_fixed(*_rounded(digits, point, point + places), places, field), negative, field)
    digits, point = _rounded(digits, point, 1 + places)
    return _signed(f"{_fixed(digits, 1, places, field)}e{point - 1:+03}", negative, field)


def _digits(number: float | BigDecimal) -> tuple[str, int]:
    """The significant digits, and how many of them come before the point. Zero is ("0", 1).

    Java rounds the shortest decimal that stands for a float and not its exact value, so 2.675 gives 2.68.
    """
    if isinstance(number, BigDecimal):
        mantissa, _, power = decimal_text(number).partition("E")
    else:
        mantissa, _, power = (int_text(number) if isinstance(number, int) else repr(number)).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    return (digits, len(digits) - len(fraction) + int(power or 0)) if digits else ("0", 1)


def _rounded(digits: str, point: int, kept: int) -> tuple[str, int]:
    """Half up, to `kept` digits."""
    if not 0 <= kept < len(digits) or digits[kept] < "5":
        return digits[: max(kept, 0)], point
    if head := digits[:kept].rstrip("9"):
        return head[:-1] + chr(ord(head[-1]) + 1), point
    return "1", point + 1


def _fixed(digits: str, point: int, places: int, field: _Specifier) -> str:
    if point < 1:
        digits, point = "0" * (1 - point) + digits, 1
    digits = digits.ljust(point + places, "0")
    dot = "." if places or "#" in field.flags else ""
    return _grouped(digits[:point], field) + dot + digits[point : point + places]


def _grouped(digits: str, field: _Specifier) -> str:
    if "," not in field.flags:
        return digits
    return ",".join(digits[max(end - 3, 0) : end] for end in range(len(digits) % 3 or 3, len(digits) + 1, 3))


def _signed(digits: str, negative: bool, field: _Specifier, prefix: str = "") -> str:
    flags = field.flags
    if negative:
        sign, closing = ("(", ")") if "(" in flags else ("-", "")
    else:
        sign, closing = "+" if "+" in flags else " " if " " in flags else "", ""
    if "0" in flags and "-" not in flags:
        digits = digits.rjust(field.width - len(sign + prefix + closing), "0")
    return f"{sign}{prefix}{digits}{closing}"


_CONVERSIONS: Final[dict[str, Callable[[Any, _Specifier], str]]] = {
    "s": _string, "S": _string, "b": _boolean, "B": _boolean, "c": _character, "C": _character,
    "d": _decimal, "o": _radix, "x": _radix, "X": _radix,
    "f": _floating, "e": _floating, "E": _floating, "g": _floating, "G": _floating,
}  # fmt: skip
