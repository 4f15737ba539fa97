"""The bits of integers, which have no fixed width."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from ptc_runtime.budget.meter import SMALL, paced
from ptc_runtime.builtins.arithmetic import check_int_size
from ptc_runtime.builtins.conversions import narrowed
from ptc_runtime.registry import builtin
from ptc_runtime.values.coerce import as_int, mismatch

_OPERANDS = "x:int y:int &more:int -> int"


def _fold(combine: Callable[[int, int], int], xs: tuple[Any, ...]) -> int:
    return reduce(combine, map(as_int, xs if len(xs) <= SMALL else paced(xs)))


def _position(n: Any) -> int:
    if (position := as_int(n)) < 0:
        raise mismatch("a bit position of 0 or more", n)
    return position


@builtin("bit-and", _OPERANDS)
def bit_and(*xs: Any) -> int:
    """The bits that all have."""
    return _fold(operator.and_, xs)


@builtin("bit-or", _OPERANDS)
def bit_or(*xs: Any) -> int:
    """The bits that any has."""
    return _fold(operator.or_, xs)


@builtin("bit-xor", _OPERANDS)
def bit_xor(*xs: Any) -> int:
    """The bits that an odd number of them have."""
    return _fold(operator.xor, xs)


@builtin("bit-and-not", _OPERANDS)
def bit_and_not(*xs: Any) -> int:
    """The bits of x that none of the others has."""
    return _fold(lambda x, y: x & ~y, xs)


@builtin("bit-not", "x:int -> int")
def bit_not(x: Any) -> int:
    """x with every bit flipped."""
    return ~as_int(x)


@builtin("bit-shift-left", "x:int n:int -> int")
def shift_left(x: Any, n: Any) -> int:
    """x times 2 to the power n. No bits are lost."""
    number, places = as_int(x), _position(n)
    if (bits := number.bit_length() + places) > 64:
        check_int_size(bits)
    return number << places


@builtin("bit-shift-right", "x:int n:int -> int")
def shift_right(x: Any, n: Any) -> int:
    """x divided by 2 to the power n, rounded down."""
    return as_int(x) >> _position(n)


@builtin("unsigned-bit-shift-right", "x:int n:int -> int")
def unsigned_shift_right(x: Any, n: Any) -> int:
    """The lowest 64 bits of x, shifted right with zeros coming in."""
    return narrowed((as_int(x) & (2**64 - 1)) >> (as_int(n) & 63), 64)


@builtin("bit-set", "x:int n:int -> int")
def bit_set(x: Any, n: Any) -> int:
    """x with bit n set. The lowest is bit 0."""
    return as_int(x) | shift_left(1, n)


@builtin("bit-clear", "x:int n:int -> int")
def bit_clear(x: Any, n: Any) -> int:
    """x with bit n cleared."""
    return as_int(x) & ~shift_left(1, n)


@builtin("bit-flip", "x:int n:int -> int")
def bit_flip(x: Any, n: Any) -> int:
    """x with bit n flipped."""
    return as_int(x) ^ shift_left(1, n)


@builtin("bit-test", "x:int n:int -> bool")
def bit_test(x: Any, n: Any) -> bool:
    """Whether bit n of x is set."""
    return bool(shift_right(x, n) & 1)


@builtin("Long/bitCount", "x:int -> int")
def long_bit_count(x: Any) -> int:
    """How many of the lowest 64 bits are set."""
    return (as_int(x) & (2**64 - 1)).bit_count()


@builtin("Integer/bitCount", "x:int -> int")
def int_bit_count(x: Any) -> int:
    """How many of the lowest 32 bits are set."""
    return (as_int(x) & (2**32 - 1)).bit_count()
