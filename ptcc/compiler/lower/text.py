"""Inline forms for strings and regexes. They take only short strings, whose cost needs no metering."""

import ast
from typing import Final

from ptc_runtime.text.regexes import Regex, compile_regex
from ptc_runtime.values import printing
from ptc_runtime.values.versions import LONG_TEXT
from ptcc.compiler import ir, kinds
from ptcc.compiler.kinds import INT, STR
from ptcc.compiler.lower.emitter import Value
from ptcc.compiler.lower.lowering import Lowering
from ptcc.compiler.lower.numbers import is_small
from ptcc.compiler.lower.prims import call, guarded, inline, is_constant

_STRING_BYTES: Final = 80
_MOST_PARTS: Final = 16
_MOST_GROUPS: Final = 8
_MOST_DIGITS: Final = 18
_METHODS: Final = {
    "upper-case": "upper",
    "lower-case": "lower",
    "starts-with?": "startswith",
    "ends-with?": "endswith",
}


def _is_short(lowering: Lowering, value: Value, limit: ast.expr | None = None) -> ast.expr:
    py = lowering.py
    if limit is None and type(value.expr) is ast.Constant and type(value.expr.value) is str:
        return py.const(len(value.expr.value) < LONG_TEXT)
    short = py.compare(py.call("len", value.expr), "<", limit or py.const(LONG_TEXT))
    return py.all_(lowering.is_kind(value, STR), short)


@inline("str")
def concatenate(lowering: Lowering, node: ir.Prim) -> Value | None:
    if not 0 < len(node.args) <= _MOST_PARTS:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    lowering.weight += _STRING_BYTES
    parts: list[ast.expr] = []
    guard = py.const(True)
    for written, operand in zip(node.args, operands):
        if type(written) is ir.Const and len(constant := printing.text(written.value)) < LONG_TEXT:
            parts.append(py.const(constant))
            continue
        plain = py.any_(
            _is_short(lowering, operand), py.all_(lowering.is_kind(operand, INT), is_small(lowering, operand))
        )
        if parts or len(operands) == 1 or type(written) is ir.Guard or kinds.within(operand.kind, kinds.NUM):
            part = lowering.atom(
                Value(py.choose(plain, operand.expr, py.call("piece", operand.expr))), "part"
            ).expr
        else:  # it may be a long accumulator, which the builtin extends without copying
            guard, part = plain, operand.expr
        parts.append(py.placed(ast.FormattedValue(part, -1, None)))
    joined = py.placed(ast.JoinedStr(parts))
    return (
        Value(joined, STR)
        if type(guard) is ast.Constant and guard.value
        else guarded(lowering, node, operands, guard, joined)
    )


@inline("upper-case lower-case starts-with? ends-with? includes?")
def string_method(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands, name = lowering.py, lowering.atoms(node.args), node.builtin.name
    string, *parts = operands
    # To test one end takes no longer than the part is.
    is_cheap = (
        lowering.is_kind(string, STR)
        if "-with" in name and type(parts[0].expr) is ast.Constant
        else _is_short(lowering, string)
    )
    guard = py.all_(is_cheap, *[lowering.is_kind(part, STR) for part in parts])
    if name == "includes?":
        return guarded(lowering, node, operands, guard, py.compare(parts[0].expr, "in", string.expr))
    lowering.weight += 0 if parts else _STRING_BYTES
    return guarded(
        lowering,
        node,
        operands,
        guard,
        py.method(string.expr, _METHODS[name], *[part.expr for part in parts]),
    )


@inline("trim")
def trim(lowering: Lowering, node: ir.Prim) -> Value:
    py, operands = lowering.py, lowering.atoms(node.args)
    lowering.weight += _STRING_BYTES
    # Python also strips a few characters beyond ASCII that Java does not.
    guard = py.all_(_is_short(lowering, operands[0]), py.method(operands[0].expr, "isascii"))
    return guarded(lowering, node, operands, guard, py.method(operands[0].expr, "strip"))


@inline("subs")
def substring(lowering: Lowering, node: ir.Prim) -> Value | None:
    bounds = [bound.value for bound in node.args[1:] if type(bound) is ir.Const and type(bound.value) is int]
    if len(bounds) < len(node.args) - 1 or min(bounds) < 0:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    string, start, *end = (operand.expr for operand in operands)
    lowering.weight += _STRING_BYTES
    is_bounded = len(bounds) == 2 and bounds[1] < LONG_TEXT
    is_text = lowering.is_kind(operands[0], STR) if is_bounded else _is_short(lowering, operands[0])
    guard = py.all_(is_text, py.method(string, "isascii"))
    return guarded(lowering, node, operands, guard, py.slice(string, start, end[0] if end else None))


@inline("clojure.string/replace")
def replace(lowering: Lowering, node: ir.Prim) -> Value | None:
    old, new = texts = [arg.value if type(arg) is ir.Const else None for arg in node.args[1:]]
    if type(old) is not str or type(new) is not str or not len(new) <= 2 * len(old) > 0:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    lowering.weight += _STRING_BYTES
    replaced = py.method(operands[0].expr, "replace", *map(py.const, texts))
    return guarded(lowering, node, operands, _is_short(lowering, operands[0]), replaced)


@inline("parse-long")
def parse_long(lowering: Lowering, node: ir.Prim) -> Value | None:
    if len(node.args) != 1:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    text = operands[0].expr
    is_numeral = py.all_(py.method(text, "isascii"), py.method(text, "isdigit"))
    guard = py.all_(_is_short(lowering, operands[0], py.const(_MOST_DIGITS)), is_numeral)
    return guarded(lowering, node, operands, guard, py.call("int", text))


@inline("split")
def split(lowering: Lowering, node: ir.Prim) -> Value | None:
    regex = _constant_regex(node.args[1]) if len(node.args) == 2 else None
    if regex is None or not regex.literal:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    string, separator = operands[0], py.const(regex.literal)
    parts = lowering.local("parts")
    # Java drops the empty parts at the end, and Python does not.
    ends_well = py.item(py.assigned(parts, py.method(string.expr, "split", separator)), py.const(-1))
    lowering.weight += _STRING_BYTES * _MOST_PARTS
    return guarded(lowering, node, operands, py.all_(_is_short(lowering, string), ends_well), py.name(parts))


def _constant_regex(node: ir.Node) -> Regex | None:
    source = next(iter(node.children()), None)
    is_literal = ir.prim_name(node) == "re-pattern" and is_constant(node)
    return compile_regex(source.value) if is_literal and type(source) is ir.Const else None


@inline("re-find re-matches")
def search(lowering: Lowering, node: ir.Prim) -> Value | None:
    return _search(lowering, node, None)


@inline("re-seq")
def search_all(lowering: Lowering, node: ir.Prim) -> Value | None:
    lowering.weight += _STRING_BYTES * _MOST_PARTS  # the builtin does not meter a few matches either
    if (compiled := _constant_regex(node.args[0])) is None or not compiled.required:
        return None
    py, operands = lowering.py, lowering.atoms(node.args)
    is_absent = py.compare(py.const(compiled.required), "not in", operands[1].expr)
    guard = py.all_(_is_short(lowering, operands[1]), is_absent)
    return guarded(lowering, node, operands, guard, py.const(None))


def _search(lowering: Lowering, node: ir.Prim, only: int | None) -> Value | None:
    """With `only`, gives that item of the vector of groups, and makes no vector."""
    if (compiled := _constant_regex(node.args[0])) is None or (groups := compiled.groups) > _MOST_GROUPS:
        return None
    py, operands, whole = lowering.py, lowering.atoms(node.args), node.builtin.name == "re-matches"
    regex, string = operands

    def linked(name: str, hint: str, *extra: ast.expr) -> ast.expr:
        return lowering.hoist(
            (name, node), hint, lambda: py.call(lowering.builtin(ir.record_of(name)), regex.expr, *extra)
        )

    matcher, limit = linked("#matcher", "search", py.const(whole)), linked("#match-limit", "search_limit")
    result, match = lowering.local("found"), lowering.local("match")
    wanted = range(groups + 1) if only is None else [only]
    texts = [py.item(py.name(match), py.const(group)) for group in wanted]
    is_vector = groups and only is None
    found = py.placed(ast.List(texts, ast.Load())) if is_vector else texts[0]
    quick = [
        py.assign(match, py.call(matcher, string.expr)),
        py.assign(result, py.all_(py.name(match), found)),
    ]
    if len(compiled.required) > 2:  # looking for plain text is several times quicker than a failed match
        is_there = py.compare(py.const(compiled.required), "in", string.expr)
        quick = [py.if_(is_there, quick, [py.assign(result, py.const(None))])]
    lowering.weight += _STRING_BYTES * len(texts)
    slow = [py.assign(result, call(lowering, node, operands).expr)]
    if only is not None:
        slow.append(py.assign(result, py.all_(py.name(result), py.item(py.name(result), py.const(only)))))
    lowering.emit(py.if_(_is_short(lowering, string, limit), quick, slow))
    if is_vector:
        lowering.widths[py.name(result)] = len(texts)
    return Value(py.name(result), kinds.NIL | (kinds.LIST if is_vector else STR))


def group_found(lowering: Lowering, node: ir.Node, index: int) -> Value | None:
    """An item of `node`, if that is a search with a group at `index`."""
    if type(node) is not ir.Prim or node.builtin.name not in ("re-find", "re-matches"):
        return None
    regex = _constant_regex(node.args[0])
    if regex is None or not regex.groups or not 0 <= index <= regex.groups:
        return None
    lowering.py.at = node.at
    return _search(lowering, node, index)
