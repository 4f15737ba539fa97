"""The exact Python types that an expression can have, as bits. A guard is left out where these decide it.

A kind is proven, never assumed: the caller's data, and all that is read out of a collection, is `ANY`.
"""

from functools import cache, reduce
from operator import or_
from typing import Any, Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.registry import Builtin
from ptc_runtime.values import Keyword
from ptc_runtime.values.decimals import BigDecimal
from ptcc.compiler import ir
from ptcc.compiler.ir import Node, Variable

NIL, BOOL, INT, FLOAT, DECIMAL, STR, KEYWORD, LIST, DICT, SET, OTHER = (1 << bit for bit in range(11))
NEVER: Final = 0
ANY: Final = OTHER * 2 - 1
NUM: Final = INT | FLOAT | DECIMAL
"""Python's operators are right for all three. No guard tests for a decimal, so one takes the slow path."""
SCALAR: Final = NIL | BOOL | NUM | STR
OBJECT: Final = ANY & ~(NIL | BOOL)
MAY_BE_FALSE: Final = NIL | BOOL | OTHER
"""With `NIL` or `BOOL`, `OTHER` includes what the caller has for those, such as `numpy.False_`."""

_OF_TYPE: Final = {type(None): NIL, bool: BOOL, int: INT, float: FLOAT, str: STR, Keyword: KEYWORD}
_OF_NAME: Final = {
    "never": NEVER,
    "nil": NIL,
    "bool": BOOL,
    "int": INT,
    "float": FLOAT,
    "decimal": DECIMAL,
    "num": NUM,
    "str": STR,
}
_LITERALS: Final = {"vector": LIST, "hash-map": DICT, "hash-set": SET, "str": STR | OTHER}
_KEEP_INTEGERS: Final = frozenset({"+", "-", "*", "inc", "dec", "mod", "rem", "quot"})
_KEEP_COLLECTION: Final = frozenset({"#fresh", "#conj!", "#assoc!", "#into!", "#dissoc!", "#disj!"})
_MOST_ROUNDS: Final = 8
_MOST_CONTENTS: Final = 32


def within(kind: int, allowed: int) -> bool:
    return not kind & ~allowed


def of_constant(value: Any) -> int:
    """A decimal may be anything, so that it passes a builtin or `export`, which tell the run of it."""
    return ANY if type(value) is BigDecimal else _OF_TYPE.get(type(value), OTHER)


def _of_type(declared: str) -> int:
    if declared.endswith("?"):
        return _of_type(declared[:-1]) | NIL
    if _OF_NAME.keys() >= set(choices := declared.split("|")):
        return reduce(or_, map(_OF_NAME.__getitem__, choices))
    # A vector, map or set may be a `Deferred`, so all that is known of it is that it is true.
    return OBJECT if declared.startswith(("vec", "map", "set")) and "|" not in declared else ANY


@cache
def _declared(builtin: Builtin, count: int) -> str:
    arity = builtin.signature_for(count)
    return arity.result if arity else "any"


def needs_operands(builtin: Builtin) -> bool:
    return builtin.name in _KEEP_INTEGERS or builtin.name in _KEEP_COLLECTION


def of_result(builtin: Builtin, count: int, operands: list[int]) -> int:
    name = builtin.name
    if name in _KEEP_INTEGERS:
        return INT if all(within(kind, INT) for kind in operands) else NUM
    if name in _KEEP_COLLECTION:
        return of_changed(operands[0])
    return _LITERALS.get(name) or _of_type(_declared(builtin, count))


def of_changed(target: int) -> int:
    """Of a collection after a change in place."""
    return target if within(target, LIST | DICT | SET) else ANY


def infer(program: Node) -> dict[Variable, int]:
    """The kinds of the variables that are assigned more than once. Lowering works out the others."""
    inference = _Inference()
    inference.gather(program, [])
    if not inference.reassigned:
        return {}
    for _ in range(_MOST_ROUNDS):
        if not inference.widen():
            return {var: inference.kinds[var] for var in inference.reassigned}
    return dict.fromkeys(inference.reassigned, ANY)


def of_item(source: Node, start: int) -> int:
    """Of the items of `source`. `start` is the kind of its first operand, if it is a range."""
    if type(source) is not ir.Prim:
        return ANY
    if source.builtin.name == "#span":
        return INT if len(source.args) == 1 or within(start, INT) else NUM
    return STR if _declared(source.builtin, len(source.args)) == "vec(str)" else ANY


class _Inference:
    def __init__(self) -> None:
        self.sources: list[tuple[Variable, Node]] = []
        """Each value that a variable is given, in the order of the program."""
        self.kinds: dict[Variable, int] = {}
        self.reassigned: set[Variable] = set()
        self.slots: set[Variable] = set()

    @recursive
    def gather(self, node: Node, looping: list[Variable]) -> None:
        if type(node) is ir.Let or type(node) is ir.Loop:
            for var, value in node.bindings:
                self.gather(value, looping)
                if var is not None:
                    self._give(var, value)
            if type(node) is ir.Loop:
                self.reassigned.update(looping := [var for var, _ in node.bindings])
            return self.gather(node.body, looping)
        if type(node) is ir.Each:
            for item in node.items:
                self._give(item, node)
        for child in node.children():
            if type(child) is not ir.Local and type(child) is not ir.Const:
                self.gather(child, looping)
        if type(node) is ir.Recur:
            self.sources += zip(looping, node.args)
        elif type(node) is ir.Update and node.contents is not None and len(node.contents) <= _MOST_CONTENTS:
            self.reassigned.add(node.old)
            self.slots.add(node.old)
            self.kinds[node.old] = NEVER
            self.sources += [(node.old, value) for value in (node.default, *node.contents)]
        elif type(node) is ir.Assign:
            self.reassigned.add(node.var)
            self.sources.append((node.var, node.value))
        return None

    def _give(self, var: Variable, value: Node) -> None:
        self.kinds[var] = NEVER
        self.sources.append((var, value))

    def widen(self) -> bool:
        """One round over all assignments. Returns whether anything changed."""
        before = self.kinds.copy()
        for var, value in self.sources:
            if type(value) is ir.Each and var in value.items:
                source = value.source
                start = self.of(source.args[0]) if ir.prim_name(source) == "#span" else ANY  # type: ignore[attr-defined]
                self.kinds[var] |= of_item(source, start)
            else:
                self.kinds[var] |= self.of(value)
            # A collection inside another may be swapped for a copy of a different representation.
            if var in self.slots and not within(self.kinds[var], SCALAR):
                self.kinds[var] = ANY
        return self.kinds != before

    @recursive
    def of(self, node: Node) -> int:
        match node:
            case ir.Local():
                return self.kinds.get(node.var, ANY)
            case ir.Const():
                return of_constant(node.value)
            case ir.Prim():
                operands = [self.of(arg) for arg in node.args] if needs_operands(node.builtin) else []
                return of_result(node.builtin, len(node.args), operands)
            case ir.Let() | ir.Loop() | ir.LetFn():
                return self.of(node.body)
            case ir.If():
                return self.of(node.then) | self.of(node.otherwise)
            case ir.Update():
                return of_changed(self.of(node.target)) if node.in_place else ANY
            case ir.Recur():
                return NEVER
        return ANY
