"""The core language: a tree of expressions in which every name is resolved.

Literal collections, tool calls, inputs and `try` are all `Prim` nodes on builtins, so the passes
have few cases. Each `Variable` is bound in exactly one place, and closures capture values, not variables.
Operands are evaluated from left to right. No node stands in two places, so a pass may change one in place.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ptc_runtime.registry import REGISTRY, Builtin, Constant
from ptc_runtime.values import arity_mask
from ptcc.compiler.diagnostics import Span


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    mutable: bool = False
    """Is assigned to, or names a collection that is changed in place."""
    escapes: bool = True
    """For a function bound by `LetFn`: may be used as a value, and not only called."""


Rewrite = Callable[["Node"], "Node"]


@dataclass(slots=True, eq=False)
class Node:
    at: Span

    def children(self) -> Iterable["Node"]:
        return ()

    def binds(self) -> Iterable[Variable]:
        return ()

    def rewrite(self, change: Rewrite) -> "Node":
        """Replace each child, in place and in the order of evaluation."""
        return self


@dataclass(slots=True, eq=False)
class Const(Node):
    """Nil, a boolean, a number, a string, a keyword, a `Symbol` or a runtime `Var`."""

    value: Any


@dataclass(slots=True, eq=False)
class Ref(Node):
    """A builtin function or constant, as a value."""

    record: Builtin | Constant


@dataclass(slots=True, eq=False)
class Local(Node):
    var: Variable


@dataclass(slots=True, eq=False)
class Global(Node):
    """Reads a definition. If it has no value, evaluates `fallback`, or without one fails."""

    name: str
    fallback: Node | None = None

    def children(self) -> Iterable[Node]:
        return () if self.fallback is None else (self.fallback,)

    def rewrite(self, change: Rewrite) -> Node:
        self.fallback = self.fallback and change(self.fallback)
        return self


@dataclass(slots=True, eq=False)
class _WithValue(Node):
    value: Node

    def children(self) -> Iterable[Node]:
        return (self.value,)

    def rewrite(self, change: Rewrite) -> Node:
        self.value = change(self.value)
        return self


@dataclass(slots=True, eq=False)
class Def(_WithValue):
    name: str


Binding = tuple[Variable | None, Node]


@dataclass(slots=True, eq=False)
class _Binder(Node):
    bindings: list[Any]
    body: Node

    def children(self) -> Iterable[Node]:
        return [*[value for _, value in self.bindings], self.body]

    def binds(self) -> Iterable[Variable]:
        return [var for var, _ in self.bindings if var is not None]

    def rewrite(self, change: Rewrite) -> Node:
        self.bindings = [(var, change(value)) for var, value in self.bindings]
        self.body = change(self.body)
        return self


@dataclass(slots=True, eq=False)
class Let(_Binder):
    """Evaluates the bindings in turn. One without a variable is there for its effects."""

    bindings: list[Binding]


@dataclass(slots=True, eq=False)
class LetFn(_Binder):
    """Functions that can call themselves and one another."""

    bindings: list[tuple[Variable, "Fn"]]


@dataclass(slots=True, eq=False)
class Loop(_Binder):
    bindings: list[tuple[Variable, Node]]


@dataclass(slots=True, eq=False)
class If(Node):
    test: Node
    then: Node
    otherwise: Node

    def children(self) -> Iterable[Node]:
        return (self.test, self.then, self.otherwise)

    def rewrite(self, change: Rewrite) -> Node:
        self.test, self.then, self.otherwise = change(self.test), change(self.then), change(self.otherwise)
        return self


@dataclass(slots=True, eq=False)
class Fn(Node):
    """One arity. `rest` is a vector of the remaining arguments, or nil if there are none."""

    name: str
    params: list[Variable]
    rest: Variable | None
    body: Node
    written: str
    """The parameters as the source has them."""

    @property
    def arities(self) -> int:
        return arity_mask(len(self.params), variadic=self.rest is not None)

    def children(self) -> Iterable[Node]:
        return (self.body,)

    def binds(self) -> Iterable[Variable]:
        return self.params if self.rest is None else [*self.params, self.rest]

    def rewrite(self, change: Rewrite) -> Node:
        self.body = change(self.body)
        return self


@dataclass(slots=True, eq=False)
class _WithArgs(Node):
    args: list[Node]

    def children(self) -> Iterable[Node]:
        return self.args

    def rewrite(self, change: Rewrite) -> Node:
        self.args = [change(arg) for arg in self.args]
        return self


@dataclass(slots=True, eq=False)
class And(_WithArgs):
    """Has two operands or more, and the last can be a `Recur`. So has `Or`."""


@dataclass(slots=True, eq=False)
class Or(_WithArgs):
    pass


@dataclass(slots=True, eq=False)
class Recur(_WithArgs):
    """Starts the nearest `Loop` again. Only in its tail position."""


@dataclass(slots=True, eq=False)
class Call(_WithArgs):
    """Calls the first of `args` with the others."""


@dataclass(slots=True, eq=False)
class Prim(_WithArgs):
    """Calls a builtin, with a number of arguments that it takes."""

    builtin: Builtin


# Only the optimiser makes the nodes below.


@dataclass(slots=True, eq=False)
class Each(Node):
    """Runs `body` for each item of `source`. Its own value is nil."""

    items: list[Variable]
    """Several if `source` gives tuples."""
    source: Node
    body: Node

    def children(self) -> Iterable[Node]:
        return (self.source, self.body)

    def binds(self) -> Iterable[Variable]:
        return self.items

    def rewrite(self, change: Rewrite) -> Node:
        self.source, self.body = change(self.source), change(self.body)
        return self


@dataclass(slots=True, eq=False)
class Break(Node):
    """Leaves the nearest `Each`."""


@dataclass(slots=True, eq=False)
class Assign(_WithValue):
    """Sets the accumulator of an `Each`. Its own value is nil."""

    var: Variable


@dataclass(slots=True, eq=False)
class Update(Node):
    """`target` with `key` set to `value`, in which `old` is what the key held, or else `default`."""

    target: Node
    key: Node
    default: Node
    old: Variable
    value: Node
    in_place: bool = False
    contents: list[Node] | None = None
    """If they are all known: the expressions whose values `target` can hold. They are not children."""
    drafts: Variable | None = None
    """If `value` changes `old` in place too: the table of inner collections that the loop has copied."""

    def children(self) -> Iterable[Node]:
        return (self.target, self.key, self.default, self.value)

    def binds(self) -> Iterable[Variable]:
        return (self.old,)

    def rewrite(self, change: Rewrite) -> Node:
        self.target, self.key, self.default, self.value = map(change, self.children())
        return self


def record_of(name: str) -> Builtin:
    record = REGISTRY[name]
    assert isinstance(record, Builtin)
    return record


def prim(at: Span, name: str, *args: Node) -> Prim:
    return Prim(at, list(args), record_of(name))


def prim_name(node: Node) -> str | None:
    return node.builtin.name if type(node) is Prim else None


def let(bindings: list[Binding], body: Node) -> Node:
    return Let(body.at, bindings, body) if bindings else body


def as_one_fn(function: Node, name: str) -> Fn:
    """A function of several arities is not a `Fn`, so it goes inside one that passes its arguments on."""
    if type(function) is Fn:
        return function
    at, arguments = function.at, Variable("arguments")
    return Fn(at, name, [], arguments, prim(at, "apply", function, Local(at, arguments)), "& arguments")


def walk(root: Node) -> Iterator[Node]:
    """Every node, parents first."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(node.children())
