"""The caller's single values: subclasses of Python's own, and those of numpy, pandas and Arrow."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from enum import Enum
from operator import attrgetter, methodcaller
from typing import Any, Final

from ptc_runtime.values.decimals import adopt_decimal
from ptc_runtime.values.foreign import CLOSED, by_class, is_subclass

MISSING_VALUES: Final = (
    "pandas.api.typing.NaTType",
    "pandas.api.typing.NAType",
    "numpy.ma.core.MaskedConstant",
)
URLS: Final = (
    "pydantic.networks._BaseUrl", "pydantic.networks._BaseMultiHostUrl", "pydantic.networks.NameEmail",
    "pydantic_core.Url", "pydantic_core.MultiHostUrl",
)  # fmt: skip
NAMES: Final = ("pathlib.PurePath", "ipaddress._IPAddressBase", "pandas.Period")
"""Read as their text, though a tool that is handed one wants the object."""


def _nil(_: Any) -> None:
    return None


def _instant(value: datetime) -> datetime:
    return datetime.combine(datetime.date(value), datetime.timetz(value))


def fraction(value: Any) -> Any:
    try:
        return value.numerator if value.denominator == 1 else float(value)
    except OverflowError:
        return CLOSED


def _numpy_time(value: Any) -> Any:
    """numpy gives a bare count for a time that is finer or larger than Python's."""
    dtype = value.dtype
    if dtype.str.endswith(("ns]", "ps]", "fs]", "as]")):
        value = value.astype(f"{dtype.kind}8[us]")
    return CLOSED if type(item := value.item()) is int else item


# The base types' own methods are used, so that no code of a subclass runs.
_READERS: Final[dict[tuple[str, ...], Callable[[Any], Any]]] = {
    MISSING_VALUES: _nil,
    ("builtins.str",): str.__str__,
    ("builtins.int",): int.__int__,
    ("builtins.float",): float.__float__,
    ("datetime.datetime",): _instant,
    ("datetime.date",): lambda day: date.fromordinal(date.toordinal(day)),
    ("datetime.timedelta",): timedelta.__pos__,
    ("datetime.time",): time.isoformat,
    ("decimal.Decimal",): adopt_decimal,
    ("uuid.UUID", *URLS): str,
    ("numpy.datetime64", "numpy.timedelta64"): _numpy_time,
    ("numpy.bool_",): bool,
    ("numpy.integer",): int,
    ("numpy.floating",): float,
    ("pyarrow.Scalar",): methodcaller("as_py"),
}


@by_class
def scalar_reader(kind: type) -> Callable[[Any], Any] | None:
    """What it gives may need reading in turn, as an enum's value may."""
    if issubclass(kind, Enum):
        return attrgetter("value")
    return next((read for paths, read in _READERS.items() if is_subclass(kind, *paths)), None)


@by_class
def may_be_false(kind: type) -> bool:
    """Whether some instance of `kind` stands for nil or for a boolean."""
    if issubclass(kind, Enum):
        return any(member.value is None or type(member.value) is bool for member in kind)
    return is_subclass(
        kind, *MISSING_VALUES, "numpy.bool_", "numpy.datetime64", "numpy.timedelta64", "pyarrow.Scalar",
        "numpy.ndarray", "pydantic.root_model.RootModel",
    )  # fmt: skip


def as_nil_or_boolean(value: Any) -> Any:
    """The nil or the boolean that `value` stands for, or else `value`."""
    kind: type = type(value)
    if not may_be_false(kind):
        return value
    if (read := scalar_reader(kind)) is not None:
        inner = read(value)
    elif hasattr(kind, "__pydantic_root_model__"):
        inner = value.root
    else:
        inner = as_nil_or_boolean(value[()]) if value.ndim == 0 else value
    return inner if inner is None or type(inner) is bool else value
