"""The module being written: its names, its constants, and the block that statements go to."""

import ast
import keyword
import math
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from ptc_runtime.abi import GRANTS
from ptc_runtime.registry import Builtin
from ptc_runtime.run.unit import ENTRY as ENTRY
from ptc_runtime.values import Keyword, Named
from ptc_runtime.values.decimals import BigDecimal, decimal_text
from ptcc.compiler.ir import record_of
from ptcc.compiler.lower import kinds
from ptcc.compiler.lower.py import Block, Py, is_atom

_OF_RESTRICTED_PYTHON: Final = ("print", "printed", "builtins", "breakpoint", "eval", "exec")
RESERVED: Final = frozenset({*GRANTS, *keyword.kwlist, ENTRY, *_OF_RESTRICTED_PYTHON})

GUARD_NAMES: Final = (
    "type",
    "field",
    "len",
    "int",
    "float",
    "str",
    "list",
    "dict",
    "NATIVE",
    "OWN_KEYS",
    "PLAIN_SCALARS",
)
"""The entry function may take these as parameters that default to the granted values."""

_TYPE_NAMES: Final = {
    kinds.STR: "str", kinds.INT: "int", kinds.FLOAT: "float", kinds.KEYWORD: "Keyword", kinds.LIST: "list",
    kinds.DICT: "dict", kinds.SET: "Set",
}  # fmt: skip
PLAIN_KEY: Final = kinds.STR | kinds.INT
"""Keys that have no other spelling to try."""
OWN_KEY: Final = kinds.STR | kinds.NUM | kinds.KEYWORD | kinds.NIL
KEYED: Final = kinds.DICT | kinds.SET
_TYPE_SETS: Final = {kinds.SCALAR: "PLAIN_SCALARS", OWN_KEY: "OWN_KEYS"}
_NOT_IN_NAMES: Final = re.compile(r"[^a-zA-Z0-9]+")


class Value(NamedTuple):
    """An expression that has yet to be evaluated, once and in order, unless it is an atom."""

    expr: ast.expr
    kind: int = kinds.ANY


@dataclass(slots=True)
class PyFunction:
    """One Python function."""

    own: set[str] = field(default_factory=set)
    captured: dict[str, None] = field(default_factory=dict)
    facts: dict[Hashable, Value] = field(default_factory=dict)
    """What is known at this point: a name's narrower kind, or the result of a lookup."""
    definitions: str | None = None
    """The local that holds the run's definitions, if they are used."""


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
        self._counts: dict[str, int] = {}
        self._taken = set(RESERVED)
        self._hoisted: dict[Hashable, ast.Name] = {}
        self.globals: set[str] = set()

    def fresh(self, hint: str) -> str:
        """A name that nothing else in the module has."""
        stem = _NOT_IN_NAMES.sub("_", hint[:40]).strip("_") or "x"
        name = stem = stem if stem[0].isalpha() else f"x{stem}"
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

    @contextmanager
    def nested(self) -> Iterator[Block]:
        """Collects statements that may not run, and forgets what was learnt in them."""
        outer, self.block = self.block, []
        facts = self.frame.facts
        known, unchecked = len(facts), self.unchecked
        yield self.block
        self.block, self.unchecked = outer, max(unchecked, self.unchecked)
        while len(facts) > known:
            facts.popitem()

    def learn(self, key: Hashable, value: Value) -> None:
        self.frame.facts.setdefault(key, value)

    def forget(self, name: str) -> None:
        """After an assignment. The entry stays, because `nested` counts entries."""
        if name in self.frame.facts:
            self.frame.facts[name] = Value(self.py.name(name))

    def named(self, value: Value, hint: str = "t") -> Value:
        """`value` in a new local."""
        name = self.local(hint)
        self.emit(self.py.assign(name, value.expr))
        return Value(self.py.name(name), value.kind)

    def atom(self, value: Value, hint: str = "t") -> Value:
        return value if is_atom(value.expr) else self.named(value, hint)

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

    def is_kind(self, value: Value, wanted: int) -> ast.expr:
        """A test of an atom's exact type, which is a constant if its kind decides it."""
        py = self.py
        if kinds.within(value.kind, wanted) or not value.kind & wanted:
            return py.const(kinds.within(value.kind, wanted))
        possible = value.kind & wanted & ~kinds.DECIMAL
        named = [name for kind, name in _TYPE_NAMES.items() if kind & possible]
        if len(named) == possible.bit_count() <= 2:  # two tests of identity take no longer than one of a set
            return py.any_(*[py.compare(py.call("type", value.expr), "is", py.name(name)) for name in named])
        return py.compare(py.call("type", value.expr), "in", py.name(_TYPE_SETS[wanted]))

    def is_nil(self, value: Value) -> ast.expr:
        if value.kind == kinds.NIL or not value.kind & kinds.NIL:
            self.discard(value)
            return self.py.const(value.kind == kinds.NIL)
        py = self.py
        if not value.kind & kinds.OTHER:
            return py.compare(value.expr, "is", py.const(None))
        atom = self.atom(value).expr
        stands_for_nil = py.all_(py.not_(self._is_native(atom)), py.call("is_nil", atom))
        return py.any_(py.compare(atom, "is", py.const(None)), stands_for_nil)

    def _is_native(self, atom: ast.expr) -> ast.expr:
        """If not, it may be the caller's own nil or false, such as `pandas.NA`."""
        return self.py.compare(self.py.call("type", atom), "in", self.py.name("NATIVE"))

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
        tests = [py.compare(atom, "is not", py.const(False)), py.compare(atom, "is not", py.const(None))]
        if not value.kind & kinds.OTHER:
            return py.all_(*tests)
        tests.append(py.any_(self._is_native(atom), py.call("truthy", atom)))
        return py.any_(py.compare(atom, "is", py.const(True)), py.all_(*tests))

    def discard(self, value: Value) -> None:
        if not is_atom(value.expr):
            self.emit(self.py.do(value.expr))
