"""What one walk over the whole program tells of its effects, before it is rewritten."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Final

from ptc_runtime.registry import Builtin
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable

# Hazards are values that a plain loop would mistreat, as bits.
STREAM: Final = 1
"""May have no end, and what is mapped over it must stay lazy."""
REDUCED: Final = 2
ALL_HAZARDS: Final = STREAM | REDUCED

CUSTOM_ORDERS: Final = frozenset({"sorted-map-by", "sorted-set-by"})
"""Their collections keep a comparator, and call it whenever they are read or changed."""
_EARLIER_VALUES: Final = frozenset({"#history", "#prelude"})
_STOPPING: Final = frozenset({"reduced", "ensure-reduced", "halt-when"})
_STOPPING_TRANSDUCERS: Final = frozenset({"take", "take-while"})
_MAKE_CALLABLES: Final = frozenset(
    {"vector", "hash-map", "hash-set", "comp", "juxt", "partial", "fnil", "complement", "constantly"}
)
_FINITE: Final = frozenset(
    {"#input", "vector", "hash-map", "hash-set", "sort", "sort-by", "vals", "keys", "take", "split"}
)


class Survey:
    def __init__(
        self, program: Node, remembered: Collection[str], validated: Mapping[str, str], *, exporting: bool
    ) -> None:
        self.validated, self.exporting = validated, exporting
        self.size = 0
        self.uses = Counter[Variable | str]()
        """Of each variable and each definition."""
        self.definitions = Counter[str]()
        self.meets_earlier_code = False
        """Reads a value from an earlier run, which could be any function or stream."""
        self.hazards = 0
        """Those that the program makes itself."""
        self.catches = self.has_sets = self.has_text = self._orders = self._has_effects = False
        self.pure_functions: set[Variable] = set()
        """Those of the rewritten program, as the inliner finds them."""
        self.has_loops = self.has_recur = self.has_reduce = self.has_groups = self.has_changes = False
        """Of the rewritten program too. Without them some passes have nothing to do."""
        for node in ir.walk(program):
            self.size += 1
            if type(node) is ir.Local:
                self.uses[node.var] += 1
            elif type(node) is ir.Prim:
                self._note(node.builtin, node)
            elif type(node) is ir.Ref and isinstance(node.record, Builtin):
                self._note(node.record, node)
            elif type(node) is ir.Global:
                self.uses[node.name] += 1
                self.meets_earlier_code |= node.name in remembered
            elif type(node) is ir.Def:
                self.definitions[node.name] += 1
        self.functions_escape = bool(self.definitions) or not exporting
        """A function of this program may be called by a later one."""
        self.is_pure = not (self._has_effects or self.definitions or self.meets_earlier_code)
        self.hides_effects = bool(self.hazards & STREAM or self._orders) and _has_effectful_function(program)
        """Merely reading a stream or a sorted collection may print, or call a tool."""

    def _note(self, builtin: Builtin, node: Node) -> None:
        name = builtin.name
        if name in _EARLIER_VALUES:
            self.meets_earlier_code = True
        else:
            self.hazards |= hazards_made(builtin, node)
        self._orders |= name in CUSTOM_ORDERS
        self._has_effects |= _is_effect(builtin)
        self.catches |= name == "#catch"
        self.has_sets |= name == "hash-set" or name == "set"
        self.has_text |= reads_text(builtin)

    def order_shows(self, *, in_function: bool) -> bool:
        """Whether even pure code must run in order: a `catch` can tell one fault from another."""
        return self.hides_effects or (in_function and self.catches)

    def may_meet_streams(self, function: ir.Fn | None) -> bool:
        """Reading a stream can fail, or have effects."""
        return bool(self.hazards & STREAM) or self.meets_other_runs(function)

    def may_show_keys(self, function: ir.Fn | None) -> bool:
        """Whether a key set in a foreign value may reach a comparator, or a message that is caught."""
        return self._orders or self.catches or self.meets_other_runs(function)

    def meets_other_runs(self, function: ir.Fn | None) -> bool:
        """Whether the code of `function`, or with None that outside all, may get another run's values."""
        return self.meets_earlier_code or (function is not None and function.is_open)

    def acts(self, node: Node) -> bool:
        """For a rewritten node: whether it may have an effect of its own, apart from its children's."""
        return not self.is_pure and _acts(node, self._is_pure_name)

    def is_silent(self, node: Node) -> bool:
        """For a rewritten node: whether it can do nothing but give a value or fail."""
        return self.is_pure or is_pure(node, self._is_pure_name)

    def _is_pure_name(self, name: Node) -> bool:
        return type(name) is ir.Local and name.var in self.pure_functions


def hazards_made(builtin: Builtin, node: Node) -> int:
    """By `node`, which is a call to the builtin or a reference to it."""
    name = builtin.name
    if name in _EARLIER_VALUES:
        return ALL_HAZARDS
    if builtin.endless and not is_finite(node):
        return STREAM
    is_transducer = name in _STOPPING_TRANSDUCERS and not (type(node) is ir.Prim and node.args[1:])
    return REDUCED if is_transducer or name in _STOPPING else 0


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
    return name in _FINITE


def declared_result(node: ir.Prim) -> str:
    return _declared(node.builtin, len(node.args))[0]


def called_operands(node: ir.Prim) -> frozenset[int]:
    """The indexes of the operands that the builtin takes as functions."""
    return _declared(node.builtin, len(node.args))[1]


def may_use_a_key(node: ir.Prim) -> bool:
    """In its first operand. If that is sorted by a function, the function is then called."""
    arity = node.builtin.signature_for(len(node.args))
    first = arity and next(iter(arity.params), arity.rest)
    if first is None or not node.args or node.builtin.name in ("vector", "hash-map", "str"):
        return False
    return not first.type.startswith(("str", "num", "int", "time", "regex"))


@cache
def _declared(builtin: Builtin, count: int) -> tuple[str, frozenset[int]]:
    arity = builtin.signature_for(count)
    assert arity is not None
    params = [*arity.params, *[arity.rest] * (count - len(arity.params))]
    return arity.result, frozenset(
        index for index, param in enumerate(params) if param and "fn" in param.type
    )


@cache
def reads_text(builtin: Builtin) -> bool:
    """Or a time, which mostly comes from text."""
    declared = builtin.declarations[0]
    return not builtin.hidden and "fn" not in declared and (":str" in declared or ":time" in declared)


def is_pure_builtin(builtin: Builtin) -> bool:
    """As a value, which may be given any function to call."""
    return builtin.pure and not any("fn" in declaration for declaration in builtin.declarations)


def is_pure(root: Node, is_pure_name: Callable[[Node], bool]) -> bool:
    """Whether evaluating `root`, and calling the functions in it, can do nothing but give a value or fail.

    `is_pure_name` answers for a variable or a definition that is called.
    """
    inner_functions: set[Variable] = set()

    def is_inner_or_pure(name: Node) -> bool:
        return (type(name) is ir.Local and name.var in inner_functions) or is_pure_name(name)

    for node in ir.walk(root):
        if type(node) is ir.Let or type(node) is ir.LetFn:
            inner_functions.update(var for var, value in node.bindings if var and type(value) is ir.Fn)
        elif _acts(node, is_inner_or_pure):
            return False
    return True


def _acts(node: Node, is_pure_name: Callable[[Node], bool]) -> bool:
    if type(node) is ir.Prim:
        if _is_effect(node.builtin):
            return True
        called = [node.args[index] for index in called_operands(node)]
    elif type(node) is ir.Call:
        called = node.args[:1]
    else:
        return type(node) is ir.Def
    for function in called:
        is_name = type(function) is ir.Local or type(function) is ir.Global
        if not (is_pure_name(function) if is_name else _shows_its_body(function)):
            return True
    return False


def _shows_its_body(function: Node) -> bool:
    """Whether what this does when it is called is seen by a walk over it."""
    if type(function) is ir.Ref:
        return not isinstance(function.record, Builtin) or is_pure_builtin(function.record)
    if type(function) is ir.Prim:
        return function.builtin.name in _MAKE_CALLABLES
    return type(function) is ir.Fn or type(function) is ir.Const
