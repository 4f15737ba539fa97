"""Follows a slip from the turn that made it to the turn that uses its value.

(def total (sum-by :totl data/orders))    ; one turn, which draws the warning
(return total)                            ; the next, which inherits it
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ptc_runtime.budget.meter import paced
from ptc_runtime.errors import LimitExceeded
from ptcc.codemode.feedback import Attempt
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import SLIPS, Diagnostic, warning
from ptcc.compiler.expand import expand
from ptcc.compiler.syntax.reader import read

_Slips = dict[str, list[Diagnostic]]


def slips_in(attempt: Attempt) -> list[Diagnostic]:
    return [warning for warning in attempt.warnings if warning.code in SLIPS]


class CarriedSlips:
    def __init__(self) -> None:
        self._by_name: _Slips = {}
        """For definitions, and for `*1` and its kin."""

    def follow(self, attempt: Attempt) -> None:
        """Adds to `attempt` the warnings that its value inherits, and notes what it leaves to later turns."""
        own = slips_in(attempt)
        if attempt.fail is not None or not (own or self._by_name):
            return
        with suppress(LimitExceeded):
            attempt.step._budget.run(partial(self._follow, attempt, own))

    def _follow(self, attempt: Attempt, own: list[Diagnostic]) -> None:
        outline, _ = expand(read(attempt.source), frozenset(attempt.before._values))
        known, kept = dict(self._by_name), dict(self._by_name)
        for node in paced(sorted(outline.definitions, key=lambda node: node.at[2:])):
            inside, through = _within(own, node), [slip for _, slip in _reads(node.value, known)]
            known[node.name] = list(dict.fromkeys(inside + through))
            # A function's own body is checked again with each program that calls it.
            kept[node.name] = through if type(node.value) is ir.Fn else known[node.name]
        reads = list(_reads(outline.program, known))
        aside = {slip for node in outline.nodes if _is_aside(node) for slip in _within(own, node)}
        latest = [slip for slip in own if slip not in aside] + [slip for _, slip in reads]
        kept |= {"*1": list(dict.fromkeys(latest)), "*2": kept.get("*1", []), "*3": kept.get("*2", [])}
        self._by_name = {name: slips for name, slips in kept.items() if slips}
        inherited = {slip: node for node, slip in reads if slip not in own}
        attempt.warnings = [*attempt.warnings, *(_at(node, slip) for slip, node in inherited.items())]


def _is_aside(node: ir.Node) -> bool:
    """Whether what `node` computes is no part of the value around it."""
    return type(node) is ir.Def or ir.prim_name(node) in ("println", "print", "prn")


def _within(slips: list[Diagnostic], node: ir.Node) -> list[Diagnostic]:
    return [slip for slip in slips if node.at[:2] <= (slip.line, slip.column) < node.at[2:]]


def _name_read(node: ir.Node) -> str:
    match node:
        case ir.Global(name=name):
            return name
        case ir.Prim(args=[ir.Const(value=turns_ago)]) if node.builtin.name == "#history":
            return f"*{turns_ago}"
    return ""


def _reads(root: ir.Node, known: _Slips) -> Iterator[tuple[ir.Node, Diagnostic]]:
    pending = [root]
    while pending:
        if not _is_aside(node := pending.pop()):
            yield from ((node, slip) for slip in known.get(_name_read(node), ()))
            pending += node.children()


def _at(node: ir.Node, slip: Diagnostic) -> Diagnostic:
    message = f"`{_name_read(node)}` comes from an earlier program, where {slip.message}"
    return warning(slip.code, message, node.at, slip.hint)
