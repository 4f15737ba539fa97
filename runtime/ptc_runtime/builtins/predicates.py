"""Truth, and telling kinds of values apart."""

import math
import re
from datetime import datetime
from typing import Any

from ptc_runtime.builtins.collections import shape
from ptc_runtime.errors import warn
from ptc_runtime.registry import builtin, split_name
from ptc_runtime.values import (
    NUMBERS,
    PLAIN_SCALARS,
    Function,
    Keyword,
    Opaque,
    Set,
    Stream,
    Symbol,
    Var,
    access,
    is_nil,
    truthy,
)
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.calling import as_function
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.foreign.scalars import as_nil_or_boolean
from ptc_runtime.values.order import equal
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import kind_name
from ptc_runtime.values.versions import Rope

_LONGEST_CHARACTER = 256  # code points; a cluster of combining marks has no natural limit
_NUMERAL = re.compile(r"[-+]?[0-9]{1,40}(\.[0-9]{1,40})?")
_TYPE_NAMES = {
    int: "number", float: "number", str: "string", list: "vector", Stream: "vector", dict: "map", Set: "set",
    BigDecimal: "number",
}  # fmt: skip


def _kind(x: Any) -> type:
    kind = type(x)
    return kind if kind in PLAIN_SCALARS else str if kind is Rope else shape(x)


def _number(x: Any) -> Any:
    """NaN for what is no number, since every comparison with that is false."""
    if type(x) is int or type(x) is float:
        return x
    if _kind(x) is str and _NUMERAL.fullmatch(adopt(x)):
        message = "this test of a number is false for text, even text that spells a number"
        warn("number_as_text", message, "convert it with `parse-long` or `parse-double`")
    return adopt(x) if _kind(x) in NUMBERS else math.nan


@builtin("not", "x -> bool")
def not_(x: Any) -> bool:
    """Whether x is nil or false."""
    return not truthy(x)


@builtin("boolean", "x -> bool")
def boolean(x: Any) -> bool:
    """False for nil and false, and true for all else."""
    return truthy(x)


@builtin("nil?", "x -> bool")
def is_nil_(x: Any) -> bool:
    """Whether x is nil."""
    return is_nil(x)


@builtin("some?", "x -> bool")
def is_some(x: Any) -> bool:
    """Whether x is not nil."""
    return not is_nil(x)


@builtin("true?", "x -> bool")
def is_true(x: Any) -> bool:
    """Whether x is `true` itself."""
    return as_nil_or_boolean(x) is True


@builtin("false?", "x -> bool")
def is_false(x: Any) -> bool:
    """Whether x is `false` itself."""
    return as_nil_or_boolean(x) is False


@builtin("any?", "x -> bool")
def is_any(x: Any) -> bool:
    """Always true."""
    return True


@builtin("identical?", "x y -> bool")
def is_identical(x: Any, y: Any) -> bool:
    """Whether x and y are equal and of one type. Values have no identity apart from that."""
    return x is y or (_kind(x) is _kind(y) and equal(x, y))


@builtin("type class", "x -> kw?")
def type_(x: Any) -> Any:
    """A keyword such as `:number`, `:string`, `:vector` or `:map`, or nil for nil."""
    return None if is_nil(x) else Keyword(_TYPE_NAMES.get(_kind(x)) or kind_name(x))


@builtin("boolean?", "x -> bool")
def is_boolean(x: Any) -> bool:
    """Whether x is true or false."""
    return _kind(x) is bool


@builtin("number?", "x -> bool")
def is_number(x: Any) -> bool:
    """Whether x is an integer, a float or a decimal."""
    return _kind(x) in NUMBERS


@builtin("int? integer?", "x -> bool")
def is_int(x: Any) -> bool:
    """Whether x is an integer, of any size."""
    return _kind(x) is int


@builtin("float? double?", "x -> bool")
def is_float(x: Any) -> bool:
    """Whether x is a float."""
    return _kind(x) is float


@builtin("decimal?", "x -> bool")
def is_decimal(x: Any) -> bool:
    """Whether x is an exact decimal."""
    return _kind(x) is BigDecimal


@builtin("rational?", "x -> bool")
def is_rational(x: Any) -> bool:
    """Whether x is an integer or a decimal."""
    return _kind(x) in (int, BigDecimal)


@builtin("nat-int?", "x -> bool")
def is_natural(x: Any) -> bool:
    """Whether x is an integer of 0 or more."""
    return _kind(x) is int and bool(adopt(x) >= 0)


@builtin("pos-int?", "x -> bool")
def is_positive_int(x: Any) -> bool:
    """Whether x is an integer above 0."""
    return _kind(x) is int and bool(adopt(x) > 0)


@builtin("neg-int?", "x -> bool")
def is_negative_int(x: Any) -> bool:
    """Whether x is an integer below 0."""
    return _kind(x) is int and bool(adopt(x) < 0)


@builtin("zero?", "x -> bool")
def is_zero(x: Any) -> Any:
    """Whether x is the number 0."""
    return _number(x) == 0


@builtin("pos?", "x -> bool")
def is_positive(x: Any) -> Any:
    """Whether x is a number above 0."""
    return _number(x) > 0


@builtin("neg?", "x -> bool")
def is_negative(x: Any) -> Any:
    """Whether x is a number below 0."""
    return _number(x) < 0


@builtin("even?", "x -> bool")
def is_even(x: Any) -> Any:
    """Whether x is an even whole number, which may be a float."""
    return _number(x) % 2 == 0


@builtin("odd?", "x -> bool")
def is_odd(x: Any) -> Any:
    """Whether x is an odd whole number, which may be a float."""
    return abs(_number(x)) % 2 == 1


@builtin("NaN? Double/isNaN Float/isNaN .isNaN", "x -> bool")
def is_nan(x: Any) -> bool:
    """Whether x is the float NaN."""
    return _kind(x) is float and math.isnan(adopt(x))


@builtin("infinite? Double/isInfinite Float/isInfinite .isInfinite", "x -> bool")
def is_infinite(x: Any) -> bool:
    """Whether x is positive or negative infinity."""
    return _kind(x) is float and math.isinf(adopt(x))


@builtin("Double/isFinite Float/isFinite", "x -> bool")
def is_finite(x: Any) -> Any:
    """Whether x is a number other than NaN and the infinities."""
    return abs(_number(x)) < math.inf


@builtin("string?", "x -> bool")
def is_string(x: Any) -> bool:
    """Whether x is a string. Characters are strings."""
    return _kind(x) is str


@builtin("char?", "x -> bool")
def is_char(x: Any) -> bool:
    """Whether x is a string of one character."""
    return _kind(x) is str and len(string := adopt(x)) <= _LONGEST_CHARACTER and access.size(string) == 1


@builtin("keyword?", "x -> bool")
def is_keyword(x: Any) -> bool:
    """Whether x is a keyword."""
    return type(x) is Keyword


@builtin("simple-keyword?", "x -> bool")
def is_simple_keyword(x: Any) -> bool:
    """Whether x is a keyword with no namespace."""
    return type(x) is Keyword and not _has_namespace(x)


@builtin("qualified-keyword?", "x -> bool")
def is_qualified_keyword(x: Any) -> bool:
    """Whether x is a keyword with a namespace, such as `:user/id`."""
    return type(x) is Keyword and _has_namespace(x)


@builtin("ident?", "x -> bool")
def is_ident(x: Any) -> bool:
    """Whether x is a keyword or a quoted name."""
    return type(x) is Keyword or type(x) is Symbol


@builtin("simple-ident?", "x -> bool")
def is_simple_ident(x: Any) -> bool:
    """Whether x is a keyword or a quoted name, with no namespace."""
    return is_ident(x) and not _has_namespace(x)


@builtin("qualified-ident?", "x -> bool")
def is_qualified_ident(x: Any) -> bool:
    """Whether x is a keyword or a quoted name, with a namespace."""
    return is_ident(x) and _has_namespace(x)


def _has_namespace(ident: Any) -> bool:
    return split_name(ident.name if type(ident) is Symbol else ident)[0] is not None


@builtin("vector? indexed?", "x -> bool")
def is_vector(x: Any) -> bool:
    """Whether x is a vector. Lists and finite sequences are vectors."""
    return _kind(x) is list


@builtin("sequential? seq? list?", "x -> bool")
def is_sequential(x: Any) -> bool:
    """Whether x is a vector or an endless sequence."""
    return _kind(x) in (list, Stream)


@builtin("map?", "x -> bool")
def is_map(x: Any) -> bool:
    """Whether x is a map."""
    return _kind(x) is dict


@builtin("set?", "x -> bool")
def is_set(x: Any) -> bool:
    """Whether x is a set."""
    return _kind(x) is Set


@builtin("coll?", "x -> bool")
def is_collection(x: Any) -> bool:
    """Whether x is a vector, a map, a set or an endless sequence."""
    return _kind(x) in (list, dict, Set, Stream)


@builtin("counted?", "x -> bool")
def is_counted(x: Any) -> bool:
    """Whether x is a vector, a map or a set."""
    return _kind(x) in (list, dict, Set)


@builtin("associative?", "x -> bool")
def is_associative(x: Any) -> bool:
    """Whether x is a map or a vector."""
    return _kind(x) in (list, dict)


@builtin("seqable?", "x -> bool")
def is_seqable(x: Any) -> bool:
    """Whether x is a collection, a string or nil."""
    return is_nil(x) or _kind(x) in (list, dict, Set, Stream, str)


@builtin("sorted?", "x -> bool")
def is_sorted(x: Any) -> bool:
    """Whether x was made by `sorted-map`, `sorted-set` or their kin."""
    return type(x) is Sorted


@builtin("reversible?", "x -> bool")
def is_reversible(x: Any) -> bool:
    """Whether x is a vector, a sorted map or a sorted set."""
    return type(x) is Sorted or _kind(x) is list


@builtin("fn?", "x -> bool")
def is_function(x: Any) -> bool:
    """Whether x is a function."""
    return isinstance(x, Function)


@builtin("ifn?", "x -> bool")
def is_callable(x: Any) -> bool:
    """Whether x can be called: a function, a keyword, a map, a set or a vector."""
    return _kind(x) is not str and as_function(x) is not None


@builtin("regex?", "x -> bool")
def is_regex(x: Any) -> bool:
    """Whether x is a regex."""
    return isinstance(x, Opaque) and x.kind == "regex"


@builtin("inst?", "x -> bool")
def is_instant(x: Any) -> bool:
    """Whether x is a date with a time of day."""
    return _kind(x) is datetime


@builtin("var?", "x -> bool")
def is_var(x: Any) -> bool:
    """Whether x is what `def` returns."""
    return type(x) is Var


@builtin("ratio? symbol? map-entry? record? uuid? bytes?", "x -> bool")
def is_absent_type(x: Any) -> bool:
    """Always false. Ratios are floats, entries are vectors, records are maps and UUIDs are
    strings. `ident?` tells a quoted name."""
    return False
