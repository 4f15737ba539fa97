"""What can be known about a program before it is rewritten."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import cache
from typing import Final

from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable

CUSTOM_ORDERS: Final = frozenset({"sorted-map-by", "sorted-set-by"})
"""Their collections keep a comparator, and call it whenever they are read or changed."""
_STOPPING: Final = frozenset({"reduced", "ensure-reduced", "halt-when"})
_STOPPING_TRANSDUCERS: Final = frozenset({"take", "take-while"})
_MAKE_CALLABLES: Final = frozenset(
    {"vector", "hash-map", "hash-set", "comp", "juxt", "partial", "fnil", "complement", "constantly"}
)


class Facts:
    def __init__(self, program: Node, remembered: Collection[str], *, keeps_result: bool) -> None:
        self.size = 0
        self.uses = Counter[Variable | str]()
        """Of each variable and each definition."""
        self.definitions = Counter[str]()
        self.meets_earlier_code = False
        """Reads a value from an earlier run, which could be any function or stream."""
        self.makes_streams = self.makes_reduced = self.catches = False
        self._orders = self._has_effects = False
        self.functions_escape = keeps_result
        """A function of this program may be called by a later one."""
        for node in ir.walk(program):
            self.size += 1
            if type(node) is ir.Local:
                self.uses[node.var] += 1
            elif type(node) is ir.Prim:
                self._note(node.builtin, node)
            elif type(node) is ir.Ref and isinstance(node.record, Builtin):
                self._note(node.record, None)
            elif type(node) is ir.Global:
                self.uses[node.name] += 1
                self.meets_earlier_code |= node.name in remembered
            elif type(node) is ir.Def:
                self.definitions[node.name] += 1
                self.functions_escape = True
        self.hides_effects = (self.makes_streams or self._orders) and _has_effectful_function(program)
        """Merely reading a stream or a sorted collection may print, or call a tool."""

    def is_silent(self, node: Node) -> bool:
        """Whether it can do nothing but give a value or fail."""
        return not (self._has_effects or self.meets_earlier_code) or is_pure(node, lambda _: False)

    def _note(self, builtin: Builtin, call: ir.Prim | None) -> None:
        name = builtin.name
        self.makes_streams |= builtin.endless and not (call and is_finite(call))
        self.makes_reduced |= name in _STOPPING or (
            name in _STOPPING_TRANSDUCERS and not (call and call.args[1:])
        )
        self._orders |= name in CUSTOM_ORDERS
        self._has_effects |= _is_effect(builtin)
        self.catches |= name == "#catch"
        self.meets_earlier_code |= name in ("#history", "#task", "#prelude")
        self.functions_escape |= name == "#task"


def _is_effect(builtin: Builtin) -> bool:
    return not builtin.pure and not builtin.name.startswith("#input")


def _has_effectful_function(program: Node) -> bool:
    pending = [(program, False)]
    while pending:
        node, in_function = pending.pop()
        if type(node) is ir.Ref and isinstance(node.record, Builtin) and _is_effect(node.record):
            return True
        if in_function and (type(node) is ir.Def or (type(node) is ir.Prim and _is_effect(node.builtin))):
            return True
        pending += [(child, in_function or type(node) is ir.Fn) for child in node.children()]
    return False


def is_finite(node: Node) -> bool:
    """Whether this is certainly no stream."""
    if type(node) is not ir.Prim:
        return False
    name, args = node.builtin.name, node.args
    if name == "range":
        return 0 < len(args) < 3 or (len(args) == 3 and type(step := args[2]) is ir.Const and step.value != 0)
    if name == "repeat" or name == "repeatedly":
        return len(args) == 2
    return name in (
        "#input",
        "vector",
        "hash-map",
        "hash-set",
        "sort",
        "sort-by",
        "vals",
        "keys",
        "take",
        "split",
    )


def declared_result(node: ir.Prim) -> str:
    return _declared(node.builtin, len(node.args))[0]


def called_operands(node: ir.Prim) -> frozenset[int]:
    """The indexes of the operands that the builtin takes as functions."""
    return _declared(node.builtin, len(node.args))[1]


@cache
def _declared(builtin: Builtin, count: int) -> tuple[str, frozenset[int]]:
    arity = builtin.signature_for(count)
    assert arity is not None
    params = [*arity.params, *[arity.rest] * (count - len(arity.params))]
    return arity.result, frozenset(
        index for index, param in enumerate(params) if param and "fn" in param.type
    )


def is_pure_builtin(builtin: Builtin) -> bool:
    """As a value, which may be given any function to call."""
    return builtin.pure and not any("fn" in declaration for declaration in builtin.declarations)


def is_pure(root: Node, is_pure_name: Callable[[Node], bool]) -> bool:
    """Whether evaluating `root`, and calling the functions in it, can do nothing but give a value or fail.

    `is_pure_name` answers for a variable or a definition that is called.
    """
    inner_functions: set[Variable] = set()
    for node in ir.walk(root):
        if type(node) is ir.Prim:
            if _is_effect(node.builtin):
                return False
            called = [node.args[index] for index in called_operands(node)]
        elif type(node) is ir.Call:
            called = node.args[:1]
        elif type(node) is ir.Let or type(node) is ir.LetFn:
            inner_functions.update(var for var, value in node.bindings if var and type(value) is ir.Fn)
            continue
        elif type(node) is ir.Def:
            return False
        else:
            continue
        for function in called:
            if type(function) is ir.Local or type(function) is ir.Global:
                if not (type(function) is ir.Local and function.var in inner_functions) and not is_pure_name(
                    function
                ):
                    return False
            elif not _shows_its_body(function):
                return False
    return True


def _shows_its_body(function: Node) -> bool:
    """Whether what this does when it is called is seen by a walk over it."""
    if type(function) is ir.Ref:
        return not isinstance(function.record, Builtin) or is_pure_builtin(function.record)
    if type(function) is ir.Prim:
        return function.builtin.name in _MAKE_CALLABLES
    return type(function) is ir.Fn or type(function) is ir.Const
