"""Forms and IR as indented Lisp, for people to read.

Variables that share a name are numbered (`x`, `x.2`), and a `!` marks one that is changed in place.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.values.printing import show
from ptcc.compiler import ir, kinds
from ptcc.compiler.syntax import forms

_WIDTH: Final = 100
_DEEPEST_INDENT: Final = 80
_BINDING_FORMS: Final = ("let", "loop", "for", "doseq")
_BRACKETS: Final[dict[type, tuple[str, str]]] = {
    forms.List: ("(", ")"), forms.Vector: ("[", "]"), forms.Map: ("{", "}"), forms.SetForm: ("#{", "}"),
}  # fmt: skip


class _Tree:
    """If it needs several lines, the first `leading` items share the first, and the others have one each."""

    __slots__ = ("closing", "items", "leading", "opening", "width")

    def __init__(self, opening: str, items: Iterable["_Item"], closing: str, leading: int = 1) -> None:
        self.opening, self.items, self.closing, self.leading = opening, list(items), closing, leading
        self.width: int = len(opening + closing) + sum(_width(item) + 1 for item in self.items) - 1


_Item = str | _Tree


def _width(item: _Item) -> int:
    return len(item) if isinstance(item, str) else item.width


def _call(*items: _Item, leading: int = 1) -> _Tree:
    return _Tree("(", items, ")", leading)


def _pair(name: _Item, value: _Item) -> _Tree:
    return _Tree("", [name, value], "", 2)


def list_forms(program: list[forms.Form]) -> str:
    return "\n".join(_laid_out(_form(form)) for form in program)


def list_ir(program: ir.Node) -> str:
    return _laid_out(_Lister().node(program))


@recursive
def _form(form: forms.Form, binds: bool = False) -> _Item:
    if not isinstance(form, forms.Collection):
        return forms.write(form)
    head = forms.head_of(form)
    items = [_form(item, index == 1 and head in _BINDING_FORMS) for index, item in enumerate(form.items)]
    if type(form) is forms.Map or (binds and len(items) % 2 == 0):
        items = [_pair(key, value) for key, value in zip(items[::2], items[1::2])]
    opening, closing = _BRACKETS[type(form)]
    return _Tree(opening, items, closing, 2 if head else 1)


class _Lister:
    def __init__(self) -> None:
        self._names: dict[ir.Variable, str] = {}
        self._uses = Counter[str]()

    def var(self, var: ir.Variable | None) -> str:
        if var is None:
            return "_"
        if var not in self._names:
            self._uses[var.name] += 1
            number = self._uses[var.name]
            self._names[var] = ("!" if var.mutable else "") + var.name + (f".{number}" if number > 1 else "")
        return self._names[var]

    @recursive
    def node(self, node: ir.Node) -> _Item:
        variables = [self.var(var) for var in node.binds()]
        parts = [self.node(child) for child in node.children()]
        word = type(node).__name__.lower()
        match node:
            case ir.Const():
                return show(node.value)
            case ir.Ref():
                return node.record.name
            case ir.Local():
                return self.var(node.var)
            case ir.Prim() if node.builtin.name == "hash-map" and len(parts) % 2 == 0:
                return _call(node.builtin.name, *map(_pair, parts[::2], parts[1::2]))
            case ir.Prim():
                return _call(node.builtin.name, *parts)
            case ir.Global() | ir.Def():
                return _call(word, node.name, *parts, leading=2)
            case ir.Let() | ir.LetFn() | ir.Loop():
                driven = (
                    [_pair(f"{variables[-1]} :in", parts.pop(0))] if getattr(node, "driver", None) else []
                )
                pairs = driven + [
                    _pair(self.var(var), value) for (var, _), value in zip(node.bindings, parts)
                ]
                return _call(word, _Tree("[", pairs, "]"), parts[-1], leading=2)
            case ir.Fn():
                params = variables if node.rest is None else [*variables[:-1], "&", variables[-1]]
                named = [] if node.name == word else [node.name]
                return _call(word, *named, _Tree("[", params, "]"), *parts, leading=2 + len(named))
            case ir.Each():
                return _call(
                    word, _Tree("[", [_pair(" ".join(variables), parts[0])], "]"), parts[1], leading=2
                )
            case ir.Guard():
                return _call(word, kinds.describe(node.kind), *parts, leading=3)
            case ir.Versions():
                return _call(word, *parts)
            case ir.Assign():
                return _call(word, self.var(node.var), *parts, leading=2)
            case ir.Update():
                target, key, default, value = parts
                old = _Tree("[", [_pair(variables[0], default)], "]")
                return _call("#update" + ("!" if node.in_place else ""), target, key, old, value, leading=2)
        return _call(word, *variables, *parts, leading=2)


def _laid_out(item: _Item) -> str:
    lines = [""]
    # A stack of what is still to write: an item, or the indent of a new line.
    pending: list[_Item | int] = [item]
    while pending:
        piece = pending.pop()
        if isinstance(piece, int):
            lines.append(" " * min(piece, _DEEPEST_INDENT))
        elif isinstance(piece, str):
            lines[-1] += piece
        else:
            pending += reversed(list(_pieces(piece, len(lines[-1]))))
    return "\n".join(lines)


def _pieces(tree: _Tree, column: int) -> Iterator[_Item | int]:
    fits = column + tree.width <= _WIDTH
    indent = column + (2 if tree.opening == "(" else len(tree.opening))
    yield tree.opening
    for index, item in enumerate(tree.items):
        if index:
            yield " " if fits or index < tree.leading else indent
        yield item
    yield tree.closing
