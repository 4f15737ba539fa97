"""Calling a Lisp value."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from ptc_runtime.budget.meter import spend
from ptc_runtime.budget.stack import CHECK_DUE
from ptc_runtime.errors import Fault
from ptc_runtime.values import MISSING, NATIVE, Function, Keyword, Set, describe_arities, is_nil, truthy
from ptc_runtime.values.access import get, item_at
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.coerce import as_number, mismatch, whole_number
from ptc_runtime.values.order import NIL_COMPARISONS
from ptc_runtime.values.ordered import Sorted
from ptc_runtime.values.printing import describe
from ptc_runtime.values.versions import MapVersion, VectorVersion


def callee(value: Any, count: int) -> Callable[..., Any]:
    """What to call in Python to apply `value` to `count` arguments.

    Never fails itself. If `value` cannot be applied, the call does, so `(map 5 [])` is `[]`.
    """
    if type(value) is Function and value.arities >> count & 1:
        return value.call
    if type(value) in (dict, Set) and count == 1:  # a table looked up for each row
        return partial(get, adopt(value))
    function = as_function(value)
    if function is not None and function.arities >> count & 1:
        return function.call

    def refuse(*_: Any) -> NoReturn:
        if function is None:
            raise Fault("not_callable", f"{describe(value)} is not a function", blame=False)
        message = f"`{function.name}` takes {describe_arities(function.arities)}, but was given {count}"
        raise Fault("arity_error", message, blame=False)

    return refuse


def as_function(value: Any) -> Function | None:
    if isinstance(value, Function):
        return value
    if type(value) not in (MapVersion, VectorVersion, Sorted):
        value = adopt(value)
    kind = type(value)
    if kind is Keyword:
        return Function(_reader(value), 0b110, f":{value}")
    if kind is str:
        return Function(_text_reader(value), 0b110, "string")
    contents = value.contents if kind is Sorted else value
    if type(contents) is Set or (type(contents) is MapVersion and contents.is_set):
        return Function(lambda member: get(value, member), 0b10, "set")
    if type(contents) in (dict, MapVersion):
        return Function(lambda key, default=None: get(value, key, default), 0b110, "map")
    if kind is list or kind is VectorVersion:
        return Function(lambda index: _indexed(value, index), 0b10, "vector")
    return None


def _reader(key: Keyword) -> Callable[..., Any]:
    name = str.__str__(key)  # a dict compares plain strings faster

    def read(target: Any, default: Any = None) -> Any:
        return target[name] if type(target) is dict and name in target else get(target, key, default)

    return read


def _text_reader(key: str) -> Callable[..., Any]:
    """Reads only maps, so that `("a" "b")` for a list is still found out."""

    def read(target: Any, default: Any = None) -> Any:
        if type(target) is MapVersion or type(target) is Sorted:
            is_map = not target.is_set
        else:
            is_map = is_nil(target) or type(adopt(as_record(target))) is dict
        if not is_map:
            message = f"{describe(key)} is not a function, and {describe(target)} is no map to look it up in"
            raise Fault("not_callable", message, blame=False)
        return get(target, key, default)

    return read


def _indexed(vector: Any, index: Any) -> Any:
    if (position := whole_number(index)) is None:
        raise mismatch("an integer as the index into a vector", index)
    if (item := item_at(vector, position, MISSING)) is MISSING:
        raise Fault("runtime_error", f"{describe(position)} is no index into this vector")
    return item


def comparator(value: Any) -> Callable[[Any, Any], int]:
    """A three-way comparison from a Lisp one, which may return a number or, like `<`, a boolean."""
    call = callee(value, 2)

    def ask(a: Any, b: Any) -> int:
        if next(CHECK_DUE):
            spend()
        order = call(a, b)
        if type(order) is int:
            return -1 if order < 0 else 1 if order else 0
        order = order if type(order) in NATIVE else adopt(order)
        if type(order) is bool or order is None:
            return -1 if order else 1 if truthy(call(b, a)) else 0
        order = as_number(order)
        return int(order > 0) - int(order < 0)

    def nils_in(x: Any) -> int:
        before = NIL_COMPARISONS.get()
        call(x, x)
        return NIL_COMPARISONS.get() - before

    def compare(a: Any, b: Any) -> int:
        before = NIL_COMPARISONS.get()
        if (order := ask(a, b)) or NIL_COMPARISONS.get() == before:
            return order
        # To `<`, nil ties with everything, which would leave the other items out of order too.
        difference = nils_in(a) - nils_in(b)
        return (difference > 0) - (difference < 0)

    return compare
