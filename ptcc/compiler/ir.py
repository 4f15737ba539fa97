"""The core language: a tree of expressions in which every name is resolved.

Literal collections, tool calls, inputs and `try` are all `Prim` nodes on builtins, so the passes
have few cases. Each `Variable` is bound in exactly one place, and closures capture values, not variables.
Operands are evaluated from left to right. No node stands in two places, so a pass may change one in place.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

from ptc_runtime.budget.stack import recursive
from ptc_runtime.registry import REGISTRY, Builtin, Constant
from ptc_runtime.values import arity_mask
from ptcc.compiler.diagnostics import Span
from ptcc.compiler.kinds import ANY


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    mutable: bool = False
    """Is assigned to, or names a collection that is changed in place."""
    escapes: bool = True
    """For a function bound by `LetFn`: may be used as a value, and not only called."""
    kind: int = ANY
    """Of all the values that it ever has."""
    assigned: bool = False
    """Whether an `Assign` sets it."""


Rewrite = Callable[["Node"], "Node"]
Rename = Callable[[Variable], Variable]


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

    def rename(self, new: Rename) -> None:
        """Replace each variable that this node itself binds."""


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

    def rename(self, new: Rename) -> None:
        self.bindings = [(var and new(var), value) for var, value in self.bindings]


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
    driver: tuple[Variable, Node] | None = None
    """A variable that each turn sets to the next item of a sequence, and after the last to `END`."""

    def children(self) -> Iterable[Node]:
        own = _Binder.children(self)
        return own if self.driver is None else [self.driver[1], *own]

    def binds(self) -> Iterable[Variable]:
        own = _Binder.binds(self)
        return own if self.driver is None else [*own, self.driver[0]]

    def rewrite(self, change: Rewrite) -> Node:
        self.driver = self.driver and (self.driver[0], change(self.driver[1]))
        return _Binder.rewrite(self, change)

    def rename(self, new: Rename) -> None:
        self.driver = self.driver and (new(self.driver[0]), self.driver[1])
        _Binder.rename(self, new)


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
    is_open: bool = False
    """Whether a later run may call it, with values that this program does not show."""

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

    def rename(self, new: Rename) -> None:
        self.params, self.rest = [*map(new, self.params)], self.rest and new(self.rest)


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
    kind: int = ANY
    """Of its result, where that is known to be less than the builtin can give."""


# Only the optimiser makes the nodes below.


@dataclass(slots=True, eq=False)
class Pipeline(_WithValue):
    """The vector of all that the statement `value` yields. None is left after fusion."""


@dataclass(slots=True, eq=False)
class Yield(_WithValue):
    """Gives the next item of the nearest `Pipeline`, which has at most one of these. Its own value is nil."""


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

    def rename(self, new: Rename) -> None:
        self.items = [*map(new, self.items)]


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
    drafts: Variable | None = None
    """If `value` changes `old` in place, and that may be shared: the table of the copies made so far."""
    has_key: bool = False
    """Whether `target` is a dict that certainly has `key`."""
    expects_key: bool = False
    """Whether it may leave the fast version of a loop if `target` has not."""
    kind: int = ANY
    """Of the result."""

    def children(self) -> Iterable[Node]:
        return (self.target, self.key, self.default, self.value)

    def binds(self) -> Iterable[Variable]:
        return (self.old,)

    def rewrite(self, change: Rewrite) -> Node:
        self.target, self.key, self.default, self.value = map(change, self.children())
        return self

    def rename(self, new: Rename) -> None:
        self.old, self.drafts = new(self.old), self.drafts and new(self.drafts)


@dataclass(slots=True, eq=False)
class Memo(Node):
    """`value`, which depends on nothing but the variable `key`, and so may be taken from an earlier turn."""

    key: Node
    value: Node
    kind: int

    def children(self) -> Iterable[Node]:
        return (self.key, self.value)

    def rewrite(self, change: Rewrite) -> Node:
        self.key, self.value = change(self.key), change(self.value)
        return self


@dataclass(slots=True, eq=False)
class Versions(Node):
    """The body of a loop, twice. A turn runs `fast`, and if it leaves that, starts again in `general`.

    `fast` has no effects, and leaves only before it has changed anything that outlasts the turn.
    """

    fast: Node
    general: Node

    def children(self) -> Iterable[Node]:
        return (self.fast, self.general)

    def rewrite(self, change: Rewrite) -> Node:
        self.fast, self.general = change(self.fast), change(self.general)
        return self


@dataclass(slots=True, eq=False)
class Guard(_WithValue):
    """`value`, which is of `kind` from here on. If it is not, this leaves the nearest fast version."""

    kind: int


@dataclass(slots=True, eq=False)
class Leave(Node):
    """Leaves the nearest fast version."""


def record_of(name: str) -> Builtin:
    record = REGISTRY[name]
    assert isinstance(record, Builtin)
    return record


def prim(at: Span, name: str, *args: Node) -> Prim:
    return Prim(at, list(args), record_of(name))


def prim_name(node: Node) -> str | None:
    return node.builtin.name if type(node) is Prim else None


def operand(node: Node) -> Node:
    """Its first child."""
    return next(iter(node.children()))


def let(bindings: list[Binding], body: Node) -> Node:
    return Let(body.at, bindings, body) if bindings else body


def nil(at: Span) -> Node:
    return Const(at, None)


def do(*statements: Node) -> Node:
    return let([(None, statement) for statement in statements[:-1]], statements[-1])


def unwrapped(node: Node) -> Node:
    """What gives the value of `node`, inside any bindings."""
    while type(node) is Let:
        node = node.body
    return node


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


def tails(root: Node) -> Iterator[Node]:
    """Each expression that can give the value of `root`."""
    pending = [root]
    while pending:
        node = pending.pop()
        if type(node) is If:
            pending += (node.otherwise, node.then)
        elif type(node) is Let or type(node) is LetFn:
            pending.append(node.body)
        else:
            yield node


@recursive
def at_tails(node: Node, change: Rewrite) -> Node:
    """Replace each of those."""
    if type(node) is If:
        node.then, node.otherwise = at_tails(node.then, change), at_tails(node.otherwise, change)
    elif type(node) is Let or type(node) is LetFn:
        node.body = at_tails(node.body, change)
    else:
        return change(node)
    return node


def recurs(root: Node) -> bool:
    """Whether it can start the loop around it again."""
    pending = [root]
    while pending:
        for node in tails(pending.pop()):
            if type(node) is Recur:
                return True
            if type(node) is And or type(node) is Or:
                pending.append(node.args[-1])
    return False


def clone(root: Node) -> Node:
    """A copy that binds variables of its own."""
    return _Cloner().visit(root)


class _Cloner(dict[Variable, Variable]):
    def __missing__(self, var: Variable) -> Variable:
        return var

    def visit(self, node: Node) -> Node:
        if type(node) is Local:
            return Local(node.at, self.get(node.var, node.var))
        return Const(node.at, node.value) if type(node) is Const else self._compound(node)

    @recursive
    def _compound(self, node: Node) -> Node:
        if type(node) is Prim:
            return Prim(node.at, [self.visit(arg) for arg in node.args], node.builtin, node.kind)
        if type(node) is If:
            return If(node.at, self.visit(node.test), self.visit(node.then), self.visit(node.otherwise))
        if type(node) is Assign:
            return Assign(node.at, self.visit(node.value), self[node.var])
        for var in node.binds():
            self[var] = Variable(var.name, var.mutable, var.escapes, var.kind, var.assigned)
        node = Let(node.at, node.bindings, node.body) if type(node) is Let else copy(node)
        node.rename(self.__getitem__)
        return node.rewrite(self.visit)
