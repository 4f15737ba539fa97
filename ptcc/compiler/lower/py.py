"""Builds Python AST nodes at the position of the form being lowered."""

import ast
from collections.abc import Sequence
from typing import Any, Final, TypeVar

from ptcc.compiler.diagnostics import START, Span

N = TypeVar("N", bound=ast.AST)
Block = list[ast.stmt]

LOAD: Final = ast.Load()
_STORE: Final = ast.Store()
_OPERATORS: Final[dict[str, Any]] = {
    "+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div(), "//": ast.FloorDiv(), "%": ast.Mod(),
    "==": ast.Eq(), "!=": ast.NotEq(), "<": ast.Lt(), "<=": ast.LtE(), ">": ast.Gt(), ">=": ast.GtE(),
    "is": ast.Is(), "is not": ast.IsNot(), "in": ast.In(), "not in": ast.NotIn(),
    "and": ast.And(), "or": ast.Or(), "not": ast.Not(), "negate": ast.USub(),
}  # fmt: skip
_OPPOSITES: Final = {ast.Is: "is not", ast.IsNot: "is", ast.In: "not in", ast.NotIn: "in"}
_FOLDED: Final = frozenset({ast.Constant, ast.BinOp, ast.UnaryOp})
_FUNCTION_EXTRAS: Final[dict[str, Any]] = (
    {"type_params": []} if "type_params" in ast.FunctionDef._fields else {}
)


class Py:
    def __init__(self) -> None:
        self.size = 0
        """How many nodes have been made."""
        self.at: Span = START
        # What cannot fail needs no position of its own, so one node serves for all its uses.
        self._names: dict[str, ast.Name] = {}
        self._constants: dict[str | int, ast.expr] = {}
        self._stores: dict[str, ast.Name] = {}
        self._types: dict[ast.expr, ast.expr] = {}
        self._true, self._false, self._none = (
            self.placed(ast.Constant(value)) for value in (True, False, None)
        )

    def placed(self, node: N) -> N:
        self.size += 1
        located: Any = node
        located.lineno, located.col_offset = self.at.line, self.at.column - 1  # it ends where it starts
        return node

    def name(self, identifier: str) -> ast.Name:
        if (node := self._names.get(identifier)) is None:
            node = self._names[identifier] = self.placed(ast.Name(identifier, LOAD))
        return node

    def has_read(self, identifier: str) -> bool:
        return identifier in self._names

    def const(self, value: Any) -> ast.expr:
        if value is None or type(value) is bool:
            return self._none if value is None else self._true if value else self._false
        if type(value) is float:  # whose two zeros are equal
            return self.placed(ast.Constant(value))
        if (node := self._constants.get(value)) is None:
            node = self._constants[value] = self.placed(ast.Constant(value))
        return node

    def type_of(self, atom: ast.expr) -> ast.expr:
        if (node := self._types.get(atom)) is None:
            node = self._types[atom] = self.call("type", atom)
        return node

    def call(self, function: str | ast.expr, *args: ast.expr) -> ast.expr:
        return self.placed(
            ast.Call(self.name(function) if isinstance(function, str) else function, [*args], [])
        )

    def method(self, target: ast.expr, name: str, *args: ast.expr) -> ast.expr:
        return self.call(self.attribute(target, name), *args)

    def attribute(self, target: ast.expr, name: str) -> ast.expr:
        return self.placed(ast.Attribute(target, name, LOAD))

    def item(self, target: ast.expr, key: ast.expr) -> ast.expr:
        return self.placed(ast.Subscript(self._unremarked(target), key, LOAD))

    def slice(self, target: ast.expr, start: ast.expr, end: ast.expr | None) -> ast.expr:
        return self.item(target, self.placed(ast.Slice(start, end)))

    def _unremarked(self, operand: ast.expr) -> ast.expr:
        """Python warns of a literal that is indexed or tested with `is`, even in code that never runs."""
        if type(operand) not in _FOLDED or not _is_literal(operand):
            return operand
        return self.placed(ast.IfExp(self.const(True), operand, self.const(None)))

    def binary(self, left: ast.expr, operator: str, right: ast.expr) -> ast.expr:
        return self.placed(ast.BinOp(left, _OPERATORS[operator], right))

    def negated(self, operand: ast.expr) -> ast.expr:
        return self.placed(ast.UnaryOp(_OPERATORS["negate"], operand))

    def compare(self, left: ast.expr, operator: str, right: ast.expr, *more: Any) -> ast.expr:
        """`more` is further operators and operands in turn."""
        if operator == "is" or operator == "is not":
            left = self._unremarked(left)
            right = right if right in (self._none, self._true, self._false) else self._unremarked(right)
        node = ast.Compare(left, [_OPERATORS[operator]], [right])
        if more:
            node.ops += map(_OPERATORS.__getitem__, more[::2])
            node.comparators += more[1::2]
        return self.placed(node)

    def not_(self, test: ast.expr) -> ast.expr:
        if type(test) is ast.Constant:
            return self.const(not test.value)
        if type(test) is ast.UnaryOp and type(test.op) is ast.Not and type(test.operand) is ast.BoolOp:
            return test.operand
        if type(test) is ast.Compare and _has_opposite(test):
            return self.compare(test.left, _OPPOSITES[type(test.ops[0])], test.comparators[0])
        if type(test) is ast.BoolOp and _has_opposite(test):
            return (self.all_ if type(test.op) is ast.Or else self.any_)(*map(self.not_, test.values))
        return self.placed(ast.UnaryOp(_OPERATORS["not"], test))

    def all_(self, *tests: ast.expr) -> ast.expr:
        return self._join("and", tests, neutral=True)

    def any_(self, *tests: ast.expr) -> ast.expr:
        return self._join("or", tests, neutral=False)

    def _join(self, operator: str, tests: Sequence[ast.expr], *, neutral: bool) -> ast.expr:
        """Of tests that give booleans. Constant ones are folded away."""
        kept: list[ast.expr] = []
        for test in tests:
            if type(test) is ast.BoolOp and test.op is _OPERATORS[operator]:
                kept += test.values
            elif type(test) is not ast.Constant:
                kept.append(test)
            elif test.value is not neutral:
                kept.append(test)
                break
        if len(kept) < 2:
            return kept[0] if kept else self.const(neutral)
        return self.placed(ast.BoolOp(_OPERATORS[operator], kept))

    def choose(self, test: ast.expr, then: ast.expr, otherwise: ast.expr) -> ast.expr:
        if type(test) is ast.Constant:
            return then if test.value else otherwise
        return self.placed(ast.IfExp(test, then, otherwise))

    def _target(self, names: str | Sequence[str]) -> ast.expr:
        if isinstance(names, str):
            if (node := self._stores.get(names)) is None:
                node = self._stores[names] = self.placed(ast.Name(names, _STORE))
            return node
        targets = [self._target(name) for name in names]
        return targets[0] if len(targets) == 1 else self.placed(ast.Tuple(targets, _STORE))

    def tuple(self, items: list[ast.expr]) -> ast.expr:
        return items[0] if len(items) == 1 else self.placed(ast.Tuple(items, LOAD))

    def assign(self, names: str | Sequence[str], value: ast.expr) -> ast.stmt:
        return self.placed(ast.Assign([self._target(names)], value))

    def assigned(self, name: str, value: ast.expr) -> ast.expr:
        return self.placed(ast.NamedExpr(self.placed(ast.Name(name, _STORE)), value))

    def store(self, target: ast.expr, key: ast.expr, value: ast.expr) -> ast.stmt:
        return self.placed(ast.Assign([self.placed(ast.Subscript(target, key, _STORE))], value))

    def do(self, value: ast.expr) -> ast.stmt:
        return self.placed(ast.Expr(value))

    def return_(self, value: ast.expr) -> ast.stmt:
        return self.placed(ast.Return(value))

    def if_(self, test: ast.expr, then: Block, otherwise: Block | None = None) -> ast.stmt:
        if not then and otherwise:
            return self.placed(ast.If(self.not_(test), otherwise, []))
        return self.placed(ast.If(test, self.body(then), otherwise or []))

    def for_(self, names: str | Sequence[str], items: ast.expr, body: Block, *at_end: ast.stmt) -> ast.stmt:
        return self.placed(ast.For(self._target(names), items, self.body(body), [*at_end]))

    def try_(self, attempt: Block, exception: str, fallback: Block) -> ast.stmt:
        handler = self.placed(ast.ExceptHandler(self.name(exception), None, fallback))
        return self.placed(ast.Try(attempt, [handler], [], []))

    def function(
        self, name: str, params: Sequence[str], rest: str | None, body: Block, bound: Sequence[str] = ()
    ) -> ast.stmt:
        """Each name in `bound` is one more parameter, which defaults to the global of that name."""
        positional = [self.placed(ast.arg(param)) for param in (*params, *bound)]
        variadic, defaults = self.placed(ast.arg(rest)) if rest else None, [self.name(name) for name in bound]
        arguments = ast.arguments([], positional, variadic, [], [], None, [*defaults])
        return self.placed(ast.FunctionDef(name, arguments, body, [], **_FUNCTION_EXTRAS))

    def body(self, block: Block) -> Block:
        return block or [self.placed(ast.Pass())]


def _is_literal(node: ast.expr) -> bool:
    """Once Python has folded its constants."""
    if type(node) is ast.BinOp:
        return _is_literal(node.right) and _is_literal(node.left)
    return _is_literal(node.operand) if type(node) is ast.UnaryOp else type(node) is ast.Constant


def _has_opposite(test: ast.expr, depth: int = 2) -> bool:
    if type(test) is ast.BoolOp:
        return depth > 0 and all(_has_opposite(part, depth - 1) for part in test.values)
    return type(test) is ast.Compare and len(test.ops) == 1 and type(test.ops[0]) in _OPPOSITES


def is_atom(expression: ast.expr) -> bool:
    return type(expression) is ast.Name or type(expression) is ast.Constant


def ends_in_jump(block: Block) -> bool:
    return bool(block) and type(block[-1]) in (ast.Return, ast.Continue, ast.Break)
