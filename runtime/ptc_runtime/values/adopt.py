"""Makes a value native, one level deep, at the moment that a program needs it to be.

This is the only way into the caller's objects. `foreign.readers` says how each class is read.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, Final

from ptc_runtime.budget.census import estimate
from ptc_runtime.budget.meter import SMALL, paced_if_many
from ptc_runtime.errors import Exit, Fault, Stop, warn
from ptc_runtime.values import NATIVE, Deferred, Opaque, Set
from ptc_runtime.values.decimals import adopt_decimal
from ptc_runtime.values.foreign import CLOSED, iterators, tables
from ptc_runtime.values.foreign.nested import replaced
from ptc_runtime.values.foreign.readers import SEQUENCES, Nature, has_equality, reader_for
from ptc_runtime.values.foreign.scalars import as_nil_or_boolean, may_be_false
from ptc_runtime.values.key_encoding import OWN_KEYS, encode, is_encoded

ADOPTED: Final = ContextVar[dict[Hashable, tuple[Any, Any]] | None]("ptc_adopted", default=None)
"""This run's large adopted collections by the id of the original, so that each is converted once."""

_EAGER: Final = "eager"
"""In `ADOPTED` once the run's code is known to need `adopt_eagerly`."""
_WORTH_KEEPING: Final = 2**14
_VALUE, _MODEL, _QUERY, _ONE_SHOT = Nature.VALUE, Nature.MODEL, Nature.QUERY, Nature.ONE_SHOT


class HostObject(Opaque):
    """An object that is not data. A program can pass it along, and nothing else."""

    __slots__ = ("original",)
    kind = "object"

    def __init__(self, original: object) -> None:
        self.original = original

    def show(self) -> str:
        return f"#object[{type(self.original).__name__}]"

    def text(self) -> str:
        self.warn("its text is only the name of its class")
        return self.show()

    def warn(self, consequence: str) -> None:
        """Says that the program has asked it for what it does not give."""
        message = f"`{type(self.original).__name__}` is a closed object, so {consequence}"
        warn("closed_object", message, self.advice())

    def advice(self) -> str:
        if isinstance(self.original, bytes | bytearray):
            return "a program can pass bytes to a tool; for it to read them, the host must decode them"
        name = type(self.original).__name__
        if hasattr(type(self.original), "__aiter__"):
            return iterators.LIST_IT
        return f"the host can convert it, or open its fields with `ptcc.expose({name}, fields=[...])`"

    def __eq__(self, other: object) -> bool:
        if type(other) is not HostObject:
            return False
        return self.original is other.original or (
            type(self.original) is type(other.original) is bytes and self.original == other.original
        )

    def __hash__(self) -> int:
        if (kind := type(self.original)) is bytes:
            return hash(self.original)
        if has_equality(kind):
            self.warn("as a key it equals only itself")
        return id(self.original)


class Unread(Opaque):
    """What is seen of a generator, a cursor or a query that no run has read."""

    __slots__ = ()
    kind = "sequence"

    def show(self) -> str:
        return "#sequence[not yet read]"


UNREAD: Final = Unread()


def adopt(value: Any) -> Any:
    """`value` as one of the native types. Its parts may still need adopting. Outside a run it is `peek`."""
    if type(value) is dict:
        # One key stands for all: the caller's dicts are keyed by UUIDs, say, throughout or not at all.
        for key in value:
            if type(key) is not str and not is_encoded(key):
                break
            return value
        else:
            return value
    elif type(value) in NATIVE:
        return value
    elif type(value) is Decimal:
        return adopt_decimal(value)
    elif isinstance(value, Deferred):
        return value.realize()
    adopted = ADOPTED.get()
    if adopted and id(value) in adopted:
        return adopted[id(value)][1]
    read, nature, _ = reader_for(type(value))
    if adopted is None and (nature is _QUERY or nature is _ONE_SHOT) and _is_unread(value):
        return UNREAD
    native = _native(value, _attempt(read, value))
    if adopted is None or type(native) not in (list, dict, Set):
        return native
    if is_eager := _EAGER in adopted:
        native = replaced(native, may_be_false, as_nil_or_boolean)
    if nature is not _ONE_SHOT and (
        len(native) > SMALL
        or nature in SEQUENCES
        or ((is_eager or nature is _MODEL) and estimate(native) > _WORTH_KEEPING)
    ):
        adopted[id(value)] = (value, native)
    return native


def _attempt(read: Callable[[Any], Any], value: Any) -> Any:
    try:
        return read(value)
    except (Stop, Exit, MemoryError, RecursionError):
        raise
    except Exception as error:  # a property, a generator or a driver is the caller's code
        name, cause = type(iterators.source_of(value)).__name__, str(error).partition("\n")[0][:500]
        message = f"the host's `{name}` cannot be read: {type(error).__name__}: {cause}"
        hint = iterators.LIST_IT if read is iterators.read else None
        raise Fault("runtime_error", message, hint=hint, blame=False) from None


def _native(value: Any, data: Any) -> Any:
    if type(data) is dict:
        if OWN_KEYS.issuperset(map(type, data)):
            return data
        return {encode(key, adopt): item for key, item in paced_if_many(data.items())}
    if type(data) is set:
        return Set(encode(member, adopt) for member in paced_if_many(data))
    if data is CLOSED:
        return HostObject(value)
    return data if type(data) in NATIVE else adopt(data)


def _is_unread(value: Any) -> bool:
    nature = reader_for(type(value)).nature
    if nature is _QUERY:
        return id(value) not in (ADOPTED.get() or ())
    return nature is _ONE_SHOT and iterators.has_rows(value) and iterators.read_so_far(value) is None


def peek(value: Any) -> Any:
    """`adopt` for whoever only looks at data: it uses up no generator, and runs no query."""
    return UNREAD if type(value) not in NATIVE and _is_unread(value) else adopt(value)


def sample(value: Any, count: int) -> tuple[Any, int | None]:
    """What to show of a value, and its size. Of a data frame or an array, only `count` rows are read."""
    is_table = type(value) not in NATIVE and reader_for(type(value)).nature is Nature.TABLE
    if is_table and (first := tables.head(value, count)) is not None:
        return peek(as_record(first)), len(value)
    native = peek(as_record(value))
    return native, len(native) if isinstance(native, list | dict | set | str) else None


def adopt_now(value: Any) -> Any:
    """`adopt` as a run does it, for whoever needs the items outside one."""
    token = ADOPTED.set(ADOPTED.get() or {})
    try:
        return adopt(value)
    finally:
        ADOPTED.reset(token)


def adopt_if_lossless(value: Any) -> Any:
    """Leaves what has both names and positions, and what a tool may be given as itself."""
    if type(value) in NATIVE or isinstance(value, Deferred):
        return adopt(value)
    _, nature, fields = reader_for(type(value))
    return adopt(value) if fields is None and (nature is _VALUE or nature is _MODEL) else value


def as_record(value: Any) -> Any:
    """The map of a named tuple or a labelled series, which `adopt` makes a vector of. Or else `value`."""
    if type(value) in NATIVE or (read := reader_for(type(value)).fields) is None:
        return value
    adopted, key = ADOPTED.get(), ("fields", id(value))
    if adopted and key in adopted:
        return adopted[key][1]
    record = value if (fields := _attempt(read, value)) is None else _native(value, fields)
    if adopted is not None and record is not value:
        if _EAGER in adopted:
            record = replaced(record, may_be_false, as_nil_or_boolean)
        if len(record) > SMALL:
            adopted[key] = (value, record)
    return record


def adopt_eagerly(value: Any, *, keep: bool) -> Any:
    """`value` with Python's own nil and booleans throughout, and so too all that this run adopts later.

    Modules of format 1 test for those by identity alone, and would take `numpy.False_` for true.
    """
    adopted = ADOPTED.get()
    assert adopted is not None
    if _EAGER not in adopted:
        adopted.clear()
        adopted[_EAGER] = (None, None)
    if (key := ("eager", id(value))) in adopted:
        return adopted[key][1]
    plain = replaced(value, may_be_false, as_nil_or_boolean)
    if keep:
        adopted[key] = (value, plain)
    return plain


def received(result: Any) -> Any:
    """A tool's result, for the program. The tool may have changed an object that it returned before."""
    if ADOPTED.get():
        replaced(result, _may_be_kept, _forget)
    if type(result) not in NATIVE and reader_for(type(result)).read is iterators.read:
        return iterators.received(result)
    return result


def _forget(value: Any) -> None:
    for key in (id(value), ("fields", id(value))):
        (ADOPTED.get() or {}).pop(key, None)


def _may_be_kept(kind: type) -> bool:
    return kind not in NATIVE and reader_for(kind).nature in (_MODEL, _QUERY, Nature.TABLE)
