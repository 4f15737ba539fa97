"""The exact Python types that a value can have, as bits. A test is left out where these decide it.

A kind is proven, or checked by a guard, and never assumed: the caller's data is `ANY`.
"""

from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from typing import Any, Final

from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptc_runtime.values.decimals import BigDecimal

NIL, BOOL, INT, FLOAT, DECIMAL, STR, KEYWORD, LIST, OWN_DICT, HOST_DICT, SET, OTHER = (
    1 << bit for bit in range(12)
)
NEVER: Final = 0
ANY: Final = OTHER * 2 - 1
NUM: Final = INT | FLOAT | DECIMAL
"""Python's operators are right for all three. No test looks for a decimal, so one takes the slow path."""
DICT: Final = OWN_DICT | HOST_DICT
"""No test tells them apart. The caller's may have keys, such as UUIDs, that are found only once adopted."""
SCALAR: Final = NIL | BOOL | NUM | STR
OWN_KEY: Final = NIL | NUM | STR | KEYWORD
"""What a dict or a set holds as it is."""
PLAIN_KEY: Final = OWN_KEY & ~KEYWORD
"""Keys that have no other spelling to try."""
BUILT: Final = LIST | OWN_DICT | SET
TESTABLE: Final = ANY & ~(DECIMAL | OTHER)
OBJECT: Final = ANY & ~(NIL | BOOL)
MAY_BE_FALSE: Final = NIL | BOOL | OTHER
"""With `NIL` or `BOOL`, `OTHER` includes what the caller has for those, such as `numpy.False_`."""

_OF_TYPE: Final = {type(None): NIL, bool: BOOL, int: INT, float: FLOAT, str: STR, Keyword: KEYWORD}
_OF_NAME: Final = {
    "never": NEVER, "nil": NIL, "bool": BOOL, "int": INT, "float": FLOAT, "decimal": DECIMAL, "num": NUM,
    "str": STR,
}  # fmt: skip
_NAMES: Final = {
    "nil": NIL,
    "bool": BOOL,
    "num": NUM,
    "str": STR,
    "kw": KEYWORD,
    "vec": LIST,
    "map": DICT,
    "set": SET,
}
_EXACT: Final = {
    name: kind
    for names, kind in {
        "vector split entries #items #sort-by #sample #any-order #in-order #cutoff #pairs #any-pairs": LIST,
        "hash-map frequencies group-by zipmap select-keys update-vals #groups #grouped": OWN_DICT,
        "hash-set": SET,
        "set": SET | OTHER,
        "str": STR | OTHER,
        "re-find re-matches": NIL | STR | LIST,
        "re-seq": NIL | LIST,
        "#splice": LIST | NIL | OTHER,
    }.items()
    for name in names.split()
}
"""Results of which more is known than their declarations say."""
_KEEP_INTEGERS: Final = frozenset({"+", "-", "*", "inc", "dec", "mod", "rem", "quot", "#add-unless-nil"})
_CHOOSE_ONE: Final = frozenset({"max", "min"})
_KEEP_COLLECTION: Final = frozenset({"#fresh", "#conj!", "#assoc!", "#into!", "#dissoc!", "#disj!"})


def within(kind: int, allowed: int) -> bool:
    return not kind & ~allowed


def describe(kind: int) -> str:
    return "native" if kind == TESTABLE else "|".join(name for name, bits in _NAMES.items() if kind & bits)


def of_constant(value: Any) -> int:
    """A decimal may be anything, so that it passes a builtin or `export`, which tell the run of it."""
    return ANY if type(value) is BigDecimal else _OF_TYPE.get(type(value), OTHER)


def of_result(builtin: Builtin, operands: Sequence[int]) -> int:
    name = builtin.name
    if name in _KEEP_INTEGERS:
        among = reduce(or_, operands, NEVER)
        return INT if within(among, INT | NIL) else INT | FLOAT if within(among, INT | FLOAT | NIL) else NUM
    if name == "/" and within(reduce(or_, operands), INT | FLOAT):
        return FLOAT
    if name in _KEEP_COLLECTION:
        return of_changed(operands[0])
    if name in _CHOOSE_ONE and within(among := reduce(or_, operands), NUM | NIL):
        return among if all(kind & NIL for kind in operands) else among & ~NIL
    return _EXACT.get(name) or _declared(builtin, len(operands))


def of_changed(target: int) -> int:
    """Of a collection after a change in place."""
    return target if within(target, BUILT) else ANY


@cache
def _declared(builtin: Builtin, count: int) -> int:
    arity = builtin.signature_for(count)
    return _of_type(arity.result) if arity else ANY


def _of_type(declared: str) -> int:
    if declared.endswith("?"):
        return _of_type(declared[:-1]) | NIL
    if _OF_NAME.keys() >= set(choices := declared.split("|")):
        return reduce(or_, map(_OF_NAME.__getitem__, choices))
    # A vector, map or set may be a `Deferred`, so all that is known of it is that it is true.
    return OBJECT if declared.startswith(("vec", "map", "set")) and "|" not in declared else ANY
