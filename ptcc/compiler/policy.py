"""The first check on the compiler's output: an allow-list of nodes, names and attributes.

Only the compiler writes this AST, so a refusal here is a bug in the compiler, not in the program.
"""

import ast
from types import CodeType
from typing import Any, Final

from RestrictedPython.compile import compile_restricted_exec
from RestrictedPython.transformer import RestrictingNodeTransformer

from ptc_runtime.abi import GRANTS
from ptc_runtime.budget.meter import paced
from ptcc.compiler.lower.emitter import ENTRY, GUARD_NAMES

FILENAME: Final = "<ptc-lisp>"
ATTRIBUTES: Final = frozenset(
    {"add", "append", "endswith", "get", "isascii", "lower", "split", "startswith", "upper"}
)
_CONSTANT_TYPES: Final = frozenset({type(None), bool, int, float, str})

# The nodes that may appear, each with the fields that hold its child nodes.
_CHILDREN: Final[dict[type, tuple[str, ...]]] = {
    ast.Module: ("body",),
    ast.FunctionDef: ("body",),
    ast.Return: ("value",),
    ast.Assign: ("targets", "value"),
    ast.For: ("target", "iter", "body", "orelse"),
    ast.If: ("test", "body", "orelse"),
    ast.Try: ("body", "handlers", "orelse"),
    ast.ExceptHandler: ("body",),
    ast.Expr: ("value",),
    ast.Pass: (),
    ast.Break: (),
    ast.Continue: (),
    ast.BoolOp: ("values",),
    ast.BinOp: ("left", "right"),
    ast.UnaryOp: ("operand",),
    ast.IfExp: ("test", "body", "orelse"),
    ast.Compare: ("left", "comparators"),
    ast.Call: ("func", "args", "keywords"),
    ast.Attribute: ("value",),
    ast.Subscript: ("value", "slice"),
    ast.Starred: ("value",),
    ast.List: ("elts",),
    ast.Tuple: ("elts",),
    ast.Dict: ("keys", "values"),
    ast.JoinedStr: ("values",),
    ast.FormattedValue: ("value",),
}
_CONDITIONAL: Final = frozenset(
    {ast.Attribute, ast.BinOp, ast.FormattedValue, ast.Try, ast.ExceptHandler, ast.FunctionDef}
)
_ARITHMETIC: Final = frozenset({ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod})


class UnsafeCode(Exception):
    """The compiler made code that breaks one of its own rules."""


def compile_checked(module: ast.Module) -> CodeType:
    result = compile_restricted_exec(module, FILENAME, policy=Policy)
    if result.errors or result.code is None:
        raise UnsafeCode("; ".join(result.errors[:5]))
    code: CodeType = result.code
    return code


class Policy(RestrictingNodeTransformer):
    """Refuses all that it does not know, and rewrites nothing: the guards are in the code already."""

    def visit(self, node: ast.AST) -> ast.AST:
        bound: dict[str, ast.AST] = {}
        read: dict[str, ast.AST] = {}
        pending: list[Any] = [node]
        for child in paced(iter(pending)):  # which grows as it is read
            kind = type(child)
            if kind is ast.Name:
                (read if type(child.ctx) is ast.Load else bound)[child.id] = child
            elif kind is list:
                pending += child
            elif kind is ast.Constant and type(child.value) in _CONSTANT_TYPES:
                continue
            elif (fields := _CHILDREN.get(kind)) is None or (
                kind in _CONDITIONAL and not self._is_plain(child, bound)
            ):
                self.not_allowed(child if isinstance(child, ast.AST) else node)
            else:
                for field in fields:
                    pending.append(getattr(child, field))
        for name, binder in bound.items():
            self.check_name(binder, name)  # type: ignore[arg-type]
            if name in GRANTS:
                self.error(binder, f'"{name}" is granted by the runtime and cannot be rebound.')
        for name in read.keys() - bound.keys() - GRANTS.keys():
            self.error(read[name], f'"{name}" is not a granted name.')
        return node

    def _is_plain(self, node: Any, bound: dict[str, ast.AST]) -> bool:
        """Whether the fields that `_CHILDREN` leaves out are as the compiler writes them."""
        kind = type(node)
        if kind is ast.Attribute:
            return node.attr in ATTRIBUTES and type(node.ctx) is ast.Load
        if kind is ast.BinOp:
            return type(node.op) in _ARITHMETIC
        if kind is ast.FormattedValue:
            return bool(node.conversion == -1 and node.format_spec is None)
        if kind is ast.Try:
            return not node.finalbody  # a `return` in one would swallow a spent limit
        if kind is ast.ExceptHandler:
            return node.name is None and type(node.type) is ast.Name and node.type.id == "TypeError"
        if kind is ast.FunctionDef:
            spec = node.args
            params = [*spec.args, *filter(None, [spec.vararg])]
            names = [param.arg for param in params]
            # The one default allowed gives a guard's name its own granted value.
            defaults = [getattr(default, "id", None) for default in spec.defaults]
            if defaults and not (node.name == ENTRY and defaults == names and {*names} <= {*GUARD_NAMES}):
                return False
            bound.update(dict.fromkeys([node.name, *names[len(defaults) :]], node))
            extras = (node.decorator_list, node.returns, getattr(node, "type_params", None), spec.posonlyargs)
            return not any([*extras, spec.kwonlyargs, spec.kwarg, *[p.annotation for p in params]])
        return True
