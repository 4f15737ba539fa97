"""The module being written: its names, its constants, and the block that statements go to."""

import ast
import keyword
import math
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Final

from ptc_runtime.abi import GRANTS
from ptc_runtime.registry import Builtin
from ptc_runtime.run.unit import ENTRY as ENTRY
from ptc_runtime.values import Keyword, Named
from ptc_runtime.values.decimals import BigDecimal, decimal_text
from ptcc.compiler import kinds
from ptcc.compiler.ir import record_of
from ptcc.compiler.lower.py import Block, Py, is_atom

_OF_RESTRICTED_PYTHON: Final = ("print", "printed", "builtins", "breakpoint", "eval", "exec")
RESERVED: Final = frozenset({*GRANTS, *keyword.kwlist, ENTRY, *_OF_RESTRICTED_PYTHON})

GUARD_NAMES: Final = (
    "type", "field", "len", "int", "float", "str", "list", "dict", "NATIVE", "OWN_KEYS", "PLAIN_SCALARS",
)  # fmt: skip
"""The entry function may take these as parameters that default to the granted values."""

_TYPE_NAMES: Final = {
    kinds.STR: "str", kinds.INT: "int", kinds.FLOAT: "float", kinds.KEYWORD: "Keyword", kinds.BOOL: "bool",
    kinds.LIST: "list", kinds.DICT: "dict", kinds.SET: "Set",
}  # fmt: skip
_TYPE_SETS: Final = {kinds.SCALAR: "PLAIN_SCALARS", kinds.OWN_KEY: "OWN_KEYS"}
_NOT_IN_NAMES: Final = re.compile(r"[^a-zA-Z0-9]+")


@dataclass(slots=True)
class Value:
    """An expression that has yet to be evaluated, once and in order, unless it is an atom."""

    expr: ast.expr
    kind: int = kinds.ANY


@cache
def type_names(kind: int) -> list[str]:
    """Nil and decimals aside."""
    return [name for bits, name in _TYPE_NAMES.items() if bits & kind]


@lru_cache(1024)
def _stem(hint: str) -> str:
    stem = _NOT_IN_NAMES.sub("_", hint).strip("_") or "x"
    return stem if stem[0].isalpha() else f"x{stem}"


@dataclass(slots=True)
class Known:
    """What holds at one point of a function, by the names of its locals."""

    kinds: dict[str, int]
    types: dict[str, ast.expr]
    """A local that holds the value's type, unless the value is nil."""
    fields: dict[Hashable, Value]
    """The results of lookups."""


@dataclass(slots=True)
class OpenLoop:
    walked: list[ast.expr]
    """Its sequence, if it has one."""
    variables: list[str]
    has_inner: bool = False
    breaks: bool = False
    complete: str | None = None
    """The local that is true while keys are taken to be there, because few turns have left."""
    made: set[ast.expr] = field(default_factory=set)
    """The collections that are built in it."""
    fast: Block | None = None
    """For a loop that takes chunks: the fast version of its body, if it has one."""
    after_chunk: Block | None = None
    """For a loop that takes its items in chunks: what is done after each."""
    batches: dict[ast.expr, ast.expr] = field(default_factory=dict)


@dataclass(slots=True)
class PyFunction:
    """One Python function."""

    own: set[str] = field(default_factory=set)
    captured: dict[str, None] = field(default_factory=dict)
    assigned: list[str] = field(default_factory=list)
    known: list[Known] = field(default_factory=lambda: [Known({}, {}, {})])
    """For each block that is open."""
    loops: list[OpenLoop] = field(default_factory=list)
    start: Block = field(default_factory=list)
    """Statements that come before all others."""
    definitions: str | None = None
    """The local that holds the run's definitions, if they are used."""
    is_entry: bool = False


class Emitter:
    def __init__(self) -> None:
        self.py = Py()
        self.links: Block = []
        self.constants: Block = []
        self.functions: Block = []
        self.block: Block = []
        self.frame = PyFunction()
        self.weight = 0
        """Bytes that the statements so far may allocate without metering them."""
        self.unchecked = 0
        """The most operations on any path to here since the clock was read."""
        self.has_loops = False
        self.unnamed_fields: dict[ast.expr, tuple[Hashable, str]] = {}
        """Lookups that are worth remembering if they get a name, each with its path and a name."""
        self._counts: dict[str, int] = {}
        self._taken = set(RESERVED)
        self._hoisted: dict[Hashable, ast.Name] = {}
        self.globals: set[str] = set()

    def fresh(self, hint: str) -> str:
        """A name that nothing else in the module has."""
        name = stem = _stem(hint[:40])
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}{self._counts[stem]}"
        self._taken.add(name)
        return name

    def local(self, hint: str = "t") -> str:
        self.frame.own.add(name := self.fresh(hint))
        return name

    def use(self, expression: ast.expr) -> None:
        """Note that the current function reads a variable, which may be an outer function's."""
        if (
            type(expression) is ast.Name
            and expression.id not in self.frame.own
            and expression.id not in self.globals
        ):
            self.frame.captured[expression.id] = None

    def emit(self, statement: ast.stmt) -> None:
        self.block.append(statement)

    def nested(self) -> "_Nested":
        """Collects statements that may not run, and forgets what was learnt in them."""
        return _Nested(self)

    def narrow(self, value: Value, kind: int) -> Value:
        """From here on the atom is known to be of `kind`."""
        if type(value.expr) is ast.Name:
            self.frame.known[-1].kinds[value.expr.id] = value.kind & kind
        return Value(value.expr, value.kind & kind)

    def narrowed(self, value: Value) -> Value:
        if type(value.expr) is ast.Name and (kind := self.frame.known[-1].kinds.get(value.expr.id)):
            return Value(value.expr, value.kind & kind or kind)
        return value

    def forget(self, name: str) -> None:
        """After an assignment."""
        for known in self.frame.known:
            known.kinds.pop(name, None)
            known.types.pop(name, None)

    def at_start(self, hint: str, value: ast.expr) -> str:
        """A new local, which is set when the function is entered."""
        self.frame.start.append(self.py.assign(name := self.local(hint), value))
        return name

    def named(self, value: Value, hint: str = "t") -> Value:
        """`value` in a new local."""
        path, hint = self.unnamed_fields.pop(value.expr, (None, hint))
        self.emit(self.py.assign(name := self.local(hint), value.expr))
        value = Value(self.py.name(name), value.kind)
        if path is not None:
            self.frame.known[-1].fields[path] = value
        return value

    def atom(self, value: Value, hint: str = "t") -> Value:
        return self.narrowed(value) if is_atom(value.expr) else self.named(value, hint)

    def assignable(self, value: Value) -> str:
        """A local of this function that holds `value`."""
        if type(value.expr) is ast.Name and value.expr.id in self.frame.own:
            return value.expr.id
        self.emit(self.py.assign(name := self.local(), value.expr))
        return name

    def hoist(
        self, key: Hashable, hint: str, make: Callable[[], ast.expr], section: Block | None = None
    ) -> ast.Name:
        """A global that is set once, when the module loads."""
        if (node := self._hoisted.get(key)) is None:
            value = make()
            self.globals.add(name := self.fresh(hint))
            (self.constants if section is None else section).append(self.py.assign(name, value))
            node = self._hoisted[key] = self.py.name(name)
        return node

    def builtin(self, record: Builtin) -> ast.Name:
        py, hint = self.py, record.call.__name__
        hint = hint if hint.isidentifier() else record.name
        return self.hoist(record, hint, lambda: py.call("builtin", py.const(record.name)), self.links)

    def constant(self, value: Any) -> Value:
        py, kind = self.py, kinds.of_constant(value)
        if type(value) is Keyword or isinstance(value, Named):
            maker, name = type(value).__name__, value.name if isinstance(value, Named) else str(value)
            made = self.hoist(
                (maker, name), f"{maker.lower()}_{name}", lambda: py.call(maker, py.const(name))
            )
            return Value(made, kind)
        if type(value) is BigDecimal:
            parse, numeral = self.builtin(record_of("#decimal")), decimal_text(value)
            return Value(
                self.hoist(("decimal", numeral), "decimal", lambda: py.call(parse, py.const(numeral))), kind
            )
        if type(value) is float and not math.isfinite(value):  # Python has no literal for these
            return Value(
                self.hoist(repr(value), repr(value), lambda: py.call("float", py.const(repr(value)))), kind
            )
        return Value(py.const(value), kind)

    def type_of(self, atom: Value) -> ast.expr:
        """Of an atom that is not nil."""
        cached = self.frame.known[-1].types.get(atom.expr.id) if type(atom.expr) is ast.Name else None
        return cached or self.py.type_of(atom.expr)

    def is_kind(self, value: Value, wanted: int) -> ast.expr:
        """A test of an atom's exact type, which is a constant if its kind decides it."""
        py, possible, excluded = self.py, value.kind & wanted, value.kind & ~wanted
        if not excluded or not possible:
            return py.const(not excluded)
        if not excluded & ~kinds.TESTABLE and len(type_names(excluded)) < len(type_names(possible)):
            return py.not_(self._is_one_of(value, excluded))
        if len(type_names(possible)) > 2 and wanted in _TYPE_SETS:  # two tests take no longer than a set's
            return py.compare(py.type_of(value.expr), "in", py.name(_TYPE_SETS[wanted]))
        return self._is_one_of(value, possible)

    def _is_one_of(self, value: Value, kind: int) -> ast.expr:
        py = self.py
        # With the type's name first, CPython loads it in one step with a store that comes before.
        typed = py.any_(*[py.compare(py.name(name), "is", self.type_of(value)) for name in type_names(kind)])
        if kind & kinds.NIL:
            return py.any_(typed, py.compare(value.expr, "is", py.const(None)))
        if value.kind & kinds.NIL and type(self.type_of(value)) is ast.Name:
            return py.all_(py.compare(value.expr, "is not", py.const(None)), typed)
        return typed

    def is_nil(self, value: Value) -> ast.expr:
        if value.kind == kinds.NIL or not value.kind & kinds.NIL:
            self.discard(value)
            return self.py.const(value.kind == kinds.NIL)
        py = self.py
        if not value.kind & kinds.OTHER:
            match value.expr:
                case ast.IfExp(test, ast.Name() as found, ast.Constant(None)):
                    return py.not_(py.all_(test, py.compare(found, "is not", py.const(None))))
            return py.compare(value.expr, "is", py.const(None))
        atom = self.atom(value).expr
        stands_for_nil = py.all_(py.not_(self._is_native(atom)), py.call("is_nil", atom))
        return py.any_(py.compare(atom, "is", py.const(None)), stands_for_nil)

    def _is_native(self, atom: ast.expr) -> ast.expr:
        """If not, it may be the caller's own nil or false, such as `pandas.NA`."""
        return self.py.compare(self.py.type_of(atom), "in", self.py.name("NATIVE"))

    def is_true(self, value: Value) -> ast.expr:
        """A Python boolean for Lisp's truth."""
        py = self.py
        if type(value.expr) is ast.Constant:
            return py.const(value.expr.value is not None and value.expr.value is not False)
        if value.kind == kinds.BOOL:
            return value.expr
        if not value.kind & kinds.BOOL:
            return py.not_(self.is_nil(value))
        atom = self.atom(value).expr
        tests = [py.compare(atom, "is not", py.const(None)), py.compare(atom, "is not", py.const(False))]
        if not value.kind & kinds.OTHER:
            return py.all_(*tests)
        tests.append(py.any_(self._is_native(atom), py.call("truthy", atom)))
        return py.any_(py.compare(atom, "is", py.const(True)), py.all_(*tests))

    def discard(self, value: Value) -> None:
        if not is_atom(value.expr):
            self.emit(self.py.do(value.expr))


class _Nested:
    __slots__ = ("_emitter", "_known", "_outer", "_unchecked")

    def __init__(self, emitter: Emitter) -> None:
        self._emitter, self._known = emitter, emitter.frame.known
        self._outer, self._unchecked = emitter.block, emitter.unchecked

    def __enter__(self) -> Block:
        known = self._known[-1]
        self._known.append(Known(known.kinds.copy(), known.types.copy(), known.fields.copy()))
        self._emitter.block = []
        return self._emitter.block

    def __exit__(self, *raised: object) -> None:
        self._known.pop()
        self._emitter.block, self._emitter.unchecked = (
            self._outer,
            max(self._unchecked, self._emitter.unchecked),
        )
