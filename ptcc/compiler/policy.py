"""The first check on the compiler's output: an allow-list of nodes, names and attributes.

Only the compiler writes this AST, so a refusal here is a bug in the compiler, not in the program.
"""

import ast
from ast import Constant, FunctionDef, Name
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, Final

from RestrictedPython.compile import compile_restricted_exec
from RestrictedPython.transformer import RestrictingNodeTransformer

from ptc_runtime.abi import GRANTS
from ptc_runtime.budget.meter import paced
from ptcc.compiler.lower.emitter import ENTRY, GUARD_NAMES
from ptcc.compiler.lower.loops import SHORT_LIST

FILENAME: Final = "<ptc-lisp>"
ATTRIBUTES: Final = frozenset(
    {
        "add",
        "append",
        "copy",
        "endswith",
        "get",
        "isascii",
        "isdigit",
        "lower",
        "replace",
        "split",
        "startswith",
        "strip",
        "upper",
    }
)
_CONSTANT_TYPES: Final = frozenset({type(None), bool, int, float, str})

_ARITHMETIC: Final = frozenset({ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod})


def _is_local(target: ast.AST) -> bool:
    return type(target) is ast.Name and type(target.ctx) is ast.Store


def _catches_a_miss(handler: ast.ExceptHandler) -> bool:
    return (
        handler.name is None and type(handler.type) is Name and handler.type.id in ("KeyError", "TypeError")
    )


def _is_short_or_not_chosen(items: ast.expr) -> bool:
    """`verify` lets a loop take a list with no meter. This is where the test of its length is checked."""
    if type(items) is not ast.IfExp:
        return True
    test = (
        items.test.values[-1]
        if type(items.test) is ast.BoolOp and type(items.test.op) is ast.And
        else items.test
    )
    match test, items.body:
        case ast.Compare(ast.Call(Name("len"), [Name(measured)]), [ast.LtE()], [Constant(most)]), Name(
            walked
        ):
            return measured == walked and type(most) is int and most <= SHORT_LIST
    return False


def _is_plain(function: ast.FunctionDef) -> bool:
    spec = function.args
    # The one default allowed gives a guard's name its own granted value.
    if spec.defaults:
        names = [param.arg for param in spec.args]
        defaults = [getattr(default, "id", None) for default in spec.defaults]
        if function.name != ENTRY or spec.vararg or defaults != names or not {*names} <= {*GUARD_NAMES}:
            return False
    extras = (function.decorator_list, function.returns, getattr(function, "type_params", None))
    annotations = [param.annotation for param in _params(spec)]
    return not any([*extras, spec.posonlyargs, spec.kwonlyargs, spec.kwarg, *annotations])


def _params(spec: ast.arguments) -> list[ast.arg]:
    return spec.args if spec.vararg is None else [*spec.args, spec.vararg]


# The nodes that may appear, besides names and constants. Each entry gives a node's children,
# or None if its other fields are not as the compiler writes them.
_CHILDREN: Final[dict[type, Callable[[Any], Iterable[ast.AST] | None]]] = {
    ast.Module: lambda n: n.body,
    ast.FunctionDef: lambda n: n.body if _is_plain(n) else None,
    ast.Return: lambda n: (n.value,),
    ast.Assign: lambda n: [*n.targets, n.value],
    ast.For: lambda n: [n.target, n.iter, *n.body, *n.orelse] if _is_short_or_not_chosen(n.iter) else None,
    ast.If: lambda n: [n.test, *n.body, *n.orelse],
    # A `return` in a `finally` would swallow a spent limit.
    ast.Try: lambda n: None if n.finalbody else [*n.body, *n.handlers, *n.orelse],
    ast.ExceptHandler: lambda n: n.body if _catches_a_miss(n) else None,
    ast.Expr: lambda n: (n.value,),
    ast.Pass: lambda n: (),
    ast.Break: lambda n: (),
    ast.Continue: lambda n: (),
    ast.BoolOp: lambda n: n.values,
    ast.NamedExpr: lambda n: (n.target, n.value) if _is_local(n.target) else None,
    ast.BinOp: lambda n: (n.left, n.right) if type(n.op) in _ARITHMETIC else None,
    ast.UnaryOp: lambda n: (n.operand,),
    ast.IfExp: lambda n: (n.test, n.body, n.orelse),
    ast.Compare: lambda n: [n.left, *n.comparators],
    ast.Call: lambda n: [n.func, *n.args, *n.keywords],
    ast.Attribute: lambda n: (n.value,) if n.attr in ATTRIBUTES and type(n.ctx) is ast.Load else None,
    ast.Subscript: lambda n: (n.value, n.slice),
    ast.Slice: lambda n: None if n.step else filter(None, (n.lower, n.upper)),
    ast.Starred: lambda n: (n.value,),
    ast.List: lambda n: n.elts,
    ast.Tuple: lambda n: n.elts,
    ast.Dict: lambda n: [*n.keys, *n.values],
    ast.JoinedStr: lambda n: n.values,
    ast.FormattedValue: lambda n: (n.value,) if n.conversion == -1 and n.format_spec is None else None,
}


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
        names: set[ast.Name] = set()  # the lowering uses one node for all the reads of a name
        bound: dict[str, ast.AST] = {}
        pending: list[Any] = [node]
        for child in paced(iter(pending)):  # which grows as it is read
            kind = type(child)
            if kind is Name:
                names.add(child)
            elif kind in _CHILDREN and (children := _CHILDREN[kind](child)) is not None:
                pending += children
                if kind is FunctionDef:
                    own = _params(child.args)[len(child.args.defaults) :]
                    bound.update(dict.fromkeys([child.name, *[param.arg for param in own]], child))
            elif kind is not Constant or type(child.value) not in _CONSTANT_TYPES:
                self.not_allowed(child if isinstance(child, ast.AST) else node)
        bound.update({name.id: name for name in names if type(name.ctx) is not ast.Load})
        for name, binder in bound.items():
            self.check_name(binder, name)  # type: ignore[arg-type]
            if name in GRANTS:
                self.error(binder, f'"{name}" is granted by the runtime and cannot be rebound.')
        for read in names:
            if read.id not in bound and read.id not in GRANTS:
                self.error(read, f'"{read.id}" is not a granted name.')
        return node
