"""Which tools an expression may call, how often, and what else it needs and does.

What this misses is caught at run time, where a speculative branch can do nothing but read.
"""

from collections.abc import Iterable, Mapping
from math import inf
from typing import Final, NamedTuple, cast

from ptc_runtime.budget.stack import recursive
from ptc_runtime.effects.tools import ANY_TOOL
from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable

Name = Variable | str
"""A variable, or a definition."""

COMBINATORS: Final = frozenset({"comp", "partial", "juxt", "fnil", "complement", "some-fn", "every-pred"})
_TOOLS: Final = ("#tool", "#prelude-tool")
_HOLDERS: Final = COMBINATORS | {"memoize", "#arities"}
"""They call no function, and give one that does."""
_ONCE: Final = ("#catch", "#finally", "#with-out-str", "#with-precision")
"""They call each function once at most."""
_DATA: Final = (*_TOOLS, "#input", "vector", "hash-map", "hash-set", "set", "group-by", "zipmap")
"""To call what these give is to look something up."""
_FINITE_WITH: Final = {"range": 1, "repeat": 2, "repeatedly": 2}
"""With so many arguments, these give no stream."""
_ORDERED: Final = ("#task", "task-reset", "step-done", "pmap", "pcalls")
_EXITS: Final = ("return", "fail", "throw")


class Reach(NamedTuple):
    tools: frozenset[str] = frozenset()
    calls: float = 0
    """The most that it makes."""
    definitions: frozenset[str] = frozenset()
    """Those that it reads."""
    lazy_tools: frozenset[str] = frozenset()
    """Those that it may call by reading on in a stream that has a name."""
    has_streams: bool = False
    is_ordered: bool = False
    """Whether it changes what later code finds, as `def` does, or has branches of its own."""
    exits: bool = False
    is_opaque: bool = False
    """Whether it calls a function that is not known here."""

    def repeated(self) -> "Reach":
        return self._replace(calls=inf) if self.calls else self


NOTHING: Final = Reach()
_OPAQUE: Final = Reach(is_opaque=True)


def total(parts: Iterable[Reach]) -> Reach:
    if len(parts := [part for part in parts if part is not NOTHING]) < 2:
        return parts[0] if parts else NOTHING
    tools, calls, definitions, lazy_tools, *flags = zip(*parts)
    union = NOTHING.tools.union
    return Reach(union(*tools), sum(calls), union(*definitions), union(*lazy_tools), *map(any, flags))


def tool_called(node: Node) -> str | None:
    """The tool's name, if `node` is what `(tool/name ...)` or `tool/name` as a value expands to."""
    match node:
        case ir.Prim(builtin=builtin, args=[ir.Const(value=str(name)), *_]) if builtin.name in _TOOLS:
            return name
        case ir.Prim(args=[ir.Ref(record=record), ir.Const(value=str(name)), *_]) if record.name in _TOOLS:
            return name
    return None


class Reaches:
    def __init__(self, program: Node, outside: Mapping[Name, Node]) -> None:
        """`outside` has the definitions of the prelude, and the functions of earlier runs."""
        values: dict[Name, list[Node]] = {}
        mentioned, in_functions, pending = set[Name](), set[str](), [(program, False)]
        while pending:
            node, in_function = pending.pop()
            if type(node) is ir.Let or type(node) is ir.LetFn:
                values.update((var, [value]) for var, value in node.bindings if var is not None)
            elif type(node) is ir.Def:
                values.setdefault(node.name, []).append(node.value)
            elif in_function and (tool := tool_called(node)) is not None:
                in_functions.add(tool)
            elif (name := _name_of(node)) is not None and name not in mentioned:
                mentioned.add(name)
                if name in outside:
                    values.setdefault(name, []).append(outside[name])
                    pending.append((outside[name], False))
            pending += [(child, in_function or type(node) is ir.Fn) for child in node.children()]
        if any(type(name) is str and name not in values for name in mentioned):
            in_functions.add(ANY_TOOL)  # it may be a function of an earlier run
        self._unknown = Reach(frozenset(in_functions), inf if in_functions else 0)
        self._values = values
        self._evaluating: dict[Node, Reach] = {}
        self._calling: dict[Name, Reach] = {}
        self._streams: dict[Name, Reach] = {}
        for name in values:  # now, before a pass changes them
            self._calling_named(name)
            self._reading(name)
        self._evaluating.clear()  # inside a recursion, the function's own calls were not known yet

    def at_most(self, reach: Reach) -> Reach:
        """A function that is not known may be any that the program has."""
        lazily = Reach(reach.lazy_tools, inf) if reach.lazy_tools else NOTHING
        return total([reach, lazily, self._unknown if reach.is_opaque else NOTHING])

    @recursive
    def evaluating(self, node: Node) -> Reach:
        if type(node) in (ir.Const, ir.Ref, ir.Fn):
            return NOTHING
        if type(node) is ir.Local:
            return self._reading(node.var)
        if node not in self._evaluating:
            reach = total([*map(self.evaluating, node.children()), self._own(node)])
            self._evaluating[node] = reach.repeated() if type(node) is ir.Loop else reach
        return self._evaluating[node]

    def _own(self, node: Node) -> Reach:
        if type(node) is ir.Call:
            return self.calling(node.args[0])
        if type(node) is ir.Global:
            return total([Reach(definitions=frozenset({node.name})), self._reading(node.name)])
        if type(node) is ir.Def:
            return Reach(is_ordered=True)
        if type(node) is not ir.Prim:
            return NOTHING
        if (tool := tool_called(node)) is not None:
            return Reach(frozenset({tool}), 1)
        if (name := node.builtin.name) in _HOLDERS:
            return NOTHING
        called = total(map(self.calling, _functions_given(node)))
        is_endless = node.builtin.endless and len(node.args) < _FINITE_WITH.get(name, inf)
        own = Reach(has_streams=True) if is_endless else _of_builtin(name)
        return total([called if name in _ONCE else called.repeated(), own])

    def _reading(self, name: Name) -> Reach:
        if name not in self._streams:
            self._streams[name] = NOTHING
            if (made := total(map(self.evaluating, self._values.get(name, ())))).has_streams:
                self._streams[name] = Reach(lazy_tools=made.tools | made.lazy_tools, has_streams=True)
        return self._streams[name]

    @recursive
    def calling(self, function: Node) -> Reach:
        """What a call of the value of `function` adds to evaluating it."""
        if type(function) is ir.Fn:
            return self.evaluating(function.body)
        if type(function) is ir.Const:
            return NOTHING
        if type(function) is ir.Ref:
            if not isinstance(builtin := function.record, Builtin):
                return NOTHING
            calls_others = any(":fn" in declaration for declaration in builtin.declarations)
            return _OPAQUE if calls_others else _of_builtin(builtin.name)
        if type(function) is ir.Let or type(function) is ir.LetFn:
            return self.calling(function.body)
        if (name := _name_of(function)) in self._values:
            return self._calling_named(name)
        if type(function) is ir.Prim and function.builtin.name in _HOLDERS:
            return total(map(self.calling, _functions_given(function)))
        return NOTHING if ir.prim_name(function) in _DATA else _OPAQUE

    def _calling_named(self, name: Name) -> Reach:
        if name not in self._calling:
            self._calling[name] = _OPAQUE  # for its calls to itself
            self._calling[name] = total(map(self.calling, self._values[name]))
        return self._calling[name]


def _name_of(node: Node) -> Name | None:
    if type(node) is ir.Local:
        return node.var
    if type(node) is ir.Prim and node.builtin.name in ("#prelude", "#history"):
        return str(cast(ir.Const, node.args[0]).value)
    return node.name if type(node) is ir.Global else None


def _of_builtin(name: str) -> Reach:
    return Reach(is_ordered=True) if name in _ORDERED else Reach(exits=True) if name in _EXITS else NOTHING


def _functions_given(node: ir.Prim) -> list[Node]:
    """A function that is written in place counts, whatever the builtin says that it takes."""
    arity = node.builtin.signature_for(len(node.args))
    assert arity is not None
    params = [*arity.params, *[arity.rest] * (len(node.args) - len(arity.params))]
    return [
        arg for arg, param in zip(node.args, params) if type(arg) is ir.Fn or (param and "fn" in param.type)
    ]
