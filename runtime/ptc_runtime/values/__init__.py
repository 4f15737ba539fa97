"""The value model.

| Lisp                      | Python                                                     |
|---------------------------|------------------------------------------------------------|
| nil, booleans, numbers    | None, bool, int, float                                     |
| decimal                   | `BigDecimal`, a `Decimal` whose operators ignore the host  |
| string, character         | str                                                        |
| keyword                   | `Keyword`                                                  |
| vector, list              | list                                                       |
| map, set                  | dict, `Set`; their keys are encoded by `keys.to_key`       |
| date, instant, duration   | date, datetime, timedelta                                  |
| function                  | `Function`                                                 |
| endless sequence          | `Stream`                                                   |
| regex, exception, ...     | other subclasses of `Opaque`                               |

These are the *native* types, and code tests for them with `type(x) is`, never with `isinstance`.
Any other object is either a `Deferred` or the caller's; `adopt.adopt` makes both native when a
fast path misses. The caller's may stand for nil or false, so test with `is_nil` and `truthy`.
No value is ever changed once a second reference to it can exist.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Final

from ptc_runtime.budget.census import LEAVES, Holder
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.foreign.scalars import as_nil_or_boolean

MISSING: Final[Any] = object()
"""An argument that was not given, or a key that is not there. Never a Lisp value."""


class Keyword(str):
    """Hashes and compares as its name, so that `:a` and `"a"` are one key and a read is one lookup."""

    __slots__ = ()


class Byte(int):
    """A negative item of `.getBytes`. `format` writes its eight bits, and to all else it is an integer."""

    __slots__ = ()


class Set(set[Any]):
    """A set of encoded keys. The caller's plain sets are not encoded, hence the subclass."""

    __slots__ = ()


NUMBERS: Final = frozenset({int, float, BigDecimal})
PLAIN_SCALARS: Final = frozenset({type(None), bool, int, float, str})
TIMES: Final = frozenset({date, datetime, timedelta})
NATIVE: Final[set[type]] = {*PLAIN_SCALARS, *TIMES, BigDecimal, Keyword, list, dict, Set}
LEAVES.update((Keyword, BigDecimal, Decimal))


class Opaque(Holder):
    """A native value with no parts that a program can take out. Subclasses hash as they compare."""

    __slots__ = ()
    kind: ClassVar[str]
    """What `type` and error messages call it."""

    def __init_subclass__(cls) -> None:
        NATIVE.add(cls)

    def show(self) -> str:
        """As `pr-str` writes it."""
        return f"#{self.kind}"

    def text(self) -> str:
        """As `str` writes it, and as it leaves the program."""
        return self.show()

    def __repr__(self) -> str:
        return self.show()


class Deferred(Holder):
    """Stands for a vector, map, set or string that is built only if something needs all of it."""

    __slots__ = ()

    def realize(self) -> Any:
        raise NotImplementedError


ANY_ARITY: Final = -1


class Function(Opaque):
    """The only thing that a program can call, apart from keywords and collections.

    Bit n of `arities` is set if it takes n arguments, so a variadic function has a negative mask.
    """

    __slots__ = ("arities", "call", "name", "params")
    kind = "function"

    def __init__(
        self, call: Callable[..., Any], arities: int = ANY_ARITY, name: str = "fn", params: str = "..."
    ) -> None:
        self.call = call
        self.arities = arities
        self.name = name
        self.params = params

    def show(self) -> str:
        return f"#fn[{self.params}]"


def arity_mask(required: int, *, variadic: bool = False) -> int:
    return (-1 if variadic else 1) << required


def describe_arities(mask: int) -> str:
    """Such as "1 argument", "2 or 3 arguments" or "at least 1 argument"."""
    open_from = (~mask).bit_length() if mask < 0 else None
    counts = [str(n) for n in range(mask.bit_length() if open_from is None else open_from) if mask >> n & 1]
    if open_from is not None:
        counts.append(f"at least {open_from}")
    listed = " or ".join(filter(None, [", ".join(counts[:-1]), counts[-1]]))
    return f"{listed} argument{'' if listed in ('1', 'at least 1') else 's'}"


class Named(Opaque):
    """A value that is nothing but its name."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)


class Symbol(Named):
    """A quoted name."""

    __slots__ = ()
    kind = "symbol"

    def show(self) -> str:
        return self.name


class Var(Named):
    """What `def` returns."""

    __slots__ = ()
    kind = "var"

    def show(self) -> str:
        return f"#'{self.name}"


class Reduced(Opaque):
    """Tells a reduction to stop with `value`."""

    __slots__ = ("value",)
    kind = "reduced"

    def __init__(self, value: Any) -> None:
        self.value = value


class Stream(Opaque):
    """A sequence that may have no end, made as it is read. It can be read any number of times."""

    __slots__ = ("start",)
    kind = "sequence"

    def __init__(self, start: Callable[[], Iterator[Any]]) -> None:
        """`start` must give the same items on each call, and have no effects."""
        self.start = start

    def show(self) -> str:
        return "#sequence[endless]"


def is_nil(value: Any) -> bool:
    """For a value that may not have been adopted: the caller's rows can hold `pandas.NA`."""
    return value is None or (type(value) not in NATIVE and as_nil_or_boolean(value) is None)


def truthy(value: Any) -> bool:
    """The same holds here: `numpy.False_` is false."""
    if type(value) not in NATIVE:
        value = as_nil_or_boolean(value)
    return value is not None and value is not False
