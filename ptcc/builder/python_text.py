"""Writes the compiler's AST as text that every supported Python reads back as that AST.

`ast.unparse` would not do. Its output changes with the version of Python, a newer one writes f-strings
that an older one cannot read, and it neither wraps lines nor says where each node went.
"""

import ast
from collections.abc import Sequence
from typing import Final, cast

from ptc_runtime.text.source import Position
from ptcc.builder.layout import Block, Gap, Page, Part, Unbroken, bracketed, separated
from ptcc.builder.literals import escaped, scalar

# How tightly each kind of expression binds.
_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(9)
_OPERATORS: Final[dict[type, tuple[str, int]]] = {
    ast.Or: ("or", _OR), ast.And: ("and", _AND), ast.Not: ("not ", _NOT), ast.USub: ("-", _SIGN),
    ast.Add: ("+", _SUM), ast.Sub: ("-", _SUM), ast.Mult: ("*", _PRODUCT),
    ast.Div: ("/", _PRODUCT), ast.FloorDiv: ("//", _PRODUCT), ast.Mod: ("%", _PRODUCT),
}  # fmt: skip
_COMPARISONS: Final[dict[type, str]] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_WORDS: Final[dict[type, str]] = {ast.Pass: "pass", ast.Break: "break", ast.Continue: "continue"}


def module_listing(module: ast.Module) -> str:
    return "\n".join(write_statements(module.body).lines)


def write_statements(block: Sequence[ast.stmt], page: Page | None = None, depth: int = 0) -> Page:
    """Marks on the page each operation that can fail."""
    page = page or Page()
    after_function = False
    for statement in block:
        if after_function or type(statement) is ast.FunctionDef:
            page.separate()
        _statement(statement, page, depth)
        after_function = type(statement) is ast.FunctionDef
    return page


def _statement(node: ast.stmt, page: Page, depth: int) -> None:
    def clause(body: list[ast.stmt], *head: Part) -> None:
        if body:
            page.add(depth, *head, ":")
            write_statements(body, page, depth + 1)

    match node:
        case ast.FunctionDef(
            args=ast.arguments(posonlyargs=[], kwonlyargs=[], kwarg=None), decorator_list=[]
        ):
            clause(node.body, Block(f"def {node.name}", _parameters(node.args), at=_at(node)))
        case ast.If():
            clause(node.body, "if ", _expression(node.test, _OR))
            while len(node.orelse) == 1 and isinstance(following := node.orelse[0], ast.If):
                node = following
                clause(node.body, "elif ", _expression(node.test, _OR))
            clause(node.orelse, "else")
        case ast.For():
            head = Block("for ", _expression(node.target), " in ", _expression(node.iter), at=_at(node))
            clause(node.body, head)
            clause(node.orelse, "else")
        case ast.Try(handlers=[ast.ExceptHandler(type=ast.Name(caught), body=fallback)], finalbody=[]):
            clause(node.body, "try")
            clause(fallback, f"except {caught}")
            clause(node.orelse, "else")
        case ast.Assign():
            page.add(depth, *separated(map(_expression, [*node.targets, node.value]), " = "))
        case ast.Return(value=ast.expr() as value):
            page.add(depth, "return ", _expression(value))
        case ast.Expr():
            page.add(depth, _expression(node.value))
        case _:
            page.add(depth, _WORDS[type(node)])


def _parameters(spec: ast.arguments) -> Block:
    params: list[Part] = [param.arg for param in spec.args]
    for index, default in enumerate(spec.defaults, -len(spec.defaults)):
        params[index] = Block(params[index], "=", _expression(default))
    return bracketed("(", params + ([f"*{spec.vararg.arg}"] if spec.vararg else []), ")")


def _at(node: ast.expr | ast.stmt) -> Position:
    return node.lineno, node.col_offset + 1


def _expression(node: ast.expr, least: int = _CHOICE) -> Part:
    """In parentheses, if it binds less tightly than `least`."""
    match node:
        case ast.Name():
            return node.id
        case ast.Constant():
            written = scalar(node.value)
            return f"({written})" if least == _ATOM and type(node.value) in (int, float) else written
        case ast.IfExp():
            then, test = _expression(node.body, _OR), _expression(node.test, _OR)
            parts = [then, Gap(" "), "if ", test, Gap(" "), "else ", _expression(node.orelse)]
            return _breakable(parts, least > _CHOICE)
        case ast.BoolOp():
            word, binding = _OPERATORS[type(node.op)]
            operands = [_expression(value, binding + 1) for value in node.values]
            return _breakable(separated(operands, Gap(" "), f"{word} "), least > binding)
        case ast.NamedExpr():  # few places take one without parentheses
            return Block("(", node.target.id, " := ", _expression(node.value), ")")
    parts, binding = _operation(node)
    operation = Block(*parts, at=_at(node))
    return Block("(", operation, ")") if least > binding else operation


def _breakable(parts: list[Part], enclosed: bool) -> Block:
    """Python lets it take several lines only in parentheses."""
    return Block(Gap("(" if enclosed else "", "("), *parts, Gap(")" if enclosed else "", "", 0, ")"))


def _operation(node: ast.expr) -> tuple[list[Part], int]:
    match node:
        case ast.UnaryOp():
            sign, binding = _OPERATORS[type(node.op)]
            return [sign, _expression(node.operand, binding)], binding
        case ast.BinOp():
            sign, binding = _OPERATORS[type(node.op)]
            left, right = _expression(node.left, binding), _expression(node.right, binding + 1)
            return [left, f" {sign} ", right], binding
        case ast.Compare():
            parts = [_expression(node.left, _SUM)]
            for operator, operand in zip(node.ops, node.comparators):
                parts += f" {_COMPARISONS[type(operator)]} ", _expression(operand, _SUM)
            return parts, _COMPARISON
    return _primary(node), _ATOM


def _primary(node: ast.expr) -> list[Part]:
    match node:
        case ast.Call(keywords=[]):
            return [_expression(node.func, _ATOM), _listed("(", node.args, ")")]
        case ast.Attribute():
            return [_expression(node.value, _ATOM), f".{node.attr}"]
        case ast.Subscript():
            return [_expression(node.value, _ATOM), "[", _expression(node.slice), "]"]
        case ast.Slice(lower=ast.expr() as start, upper=end, step=None):
            return [_expression(start), ":", *([_expression(end)] if end else [])]
        case ast.Starred():
            return ["*", _expression(node.value, _ATOM)]
        case ast.List():
            return [_listed("[", node.elts, "]")]
        case ast.Tuple(elts=[only]):
            return ["(", _expression(only), ",)"]
        case ast.Tuple():
            return [_listed("(", node.elts, ")")]
        case ast.Dict():
            keys = [_expression(cast(ast.expr, key), _OR) for key in node.keys]  # the policy allows no `**`
            entries = [Block(key, ": ", _expression(value)) for key, value in zip(keys, node.values)]
            return [bracketed("{", entries, "}")]
        case ast.JoinedStr():
            return _formatted(node)
    raise NotImplementedError(type(node).__name__)


def _listed(opening: str, items: list[ast.expr], closing: str) -> Block:
    return bracketed(opening, [_expression(item) for item in items], closing)


def _formatted(node: ast.JoinedStr) -> list[Part]:
    pieces: list[str | ast.expr] = []
    for value in node.values:
        match value:
            case ast.Constant(str(text)):
                pieces.append(escaped(text, '"').replace("{", "{{").replace("}", "}}"))
            case ast.FormattedValue(conversion=-1, format_spec=None):
                pieces.append(value.value)
            case _:
                raise NotImplementedError(type(value).__name__)
    holes = [piece for piece in pieces if not isinstance(piece, str)]
    if all(_fits_in_f_string(inner) for hole in holes for inner in ast.walk(hole)):
        filled = [
            piece if isinstance(piece, str) else Block("{", _expression(piece), "}") for piece in pieces
        ]
        return [Unbroken('f"', *filled, '"')]
    template = "".join(piece if isinstance(piece, str) else "{}" for piece in pieces)
    return [f'"{template}".format', _listed("(", holes, ")")]


def _fits_in_f_string(node: ast.AST) -> bool:
    """In Python 3.11, a hole of an f-string cannot hold every string. Braces would need spacing."""
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, str)
    return not isinstance(node, ast.JoinedStr | ast.Dict)
