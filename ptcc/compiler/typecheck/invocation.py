"""Entering the program's own functions.

A function is checked with the types of each call, up to a limit. Past that, and in recursion, it is
checked once with nothing known, which covers every call. So the time stays in line with the source.
"""

from collections.abc import Sequence
from typing import Final, Protocol

from ptc_runtime.budget.stack import recursive
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import IN_PRELUDE
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.findings import GUARDED, UNSEEN, Problem
from ptcc.compiler.typecheck.frames import Frame
from ptcc.compiler.typecheck.types import ANY, NOTHING, Closure, Combination, Function, Locals, Type, vector

_MOST_VISITS: Final = 12
_DEEPEST: Final = 200
"""Below this many levels, a function waits its turn, so that a long chain of calls needs no deep stack."""


class Walker(Protocol):
    """What entering a function needs of the `Checker`."""

    frame: Frame
    mode: int
    depth: int
    may_return: bool
    may_have_returned: bool

    def infer(self, node: ir.Node) -> Type: ...


class Invoker:
    def __init__(self, checker: Walker) -> None:
        self.allowance = 0
        """How many more times the call at hand may pass its arguments on to another function."""
        self._checker = checker
        self._visits: dict[ir.Fn, int] = {}
        self._active: set[ir.Fn] = set()
        self._general: dict[tuple[ir.Fn, int], Type] = {}
        self._probed: set[tuple[Function, int]] = set()
        self._covered: set[Closure] = set()
        self._waiting: list[tuple[Closure, int]] = []

    def call(self, closure: Closure, args: Sequence[Type]) -> Type:
        node = closure.node
        if not node.arities >> len(args) & 1:
            raise wording.function_arity([node], len(args))
        if not self._may_visit(node):
            for arg in args:
                self.release(arg)
            return self._call_with_unknowns(closure)
        variables = closure.captured.copy()
        variables.update(zip(node.params, args))
        if node.rest is not None:
            for arg in (rest := args[len(node.params) :]):
                self.release(arg)
            variables[node.rest] = vector(rest) if rest else NOTHING
        result, frame = self._enter(node, variables)
        closure.last_locals = variables
        if frame.certain_fault is not None:
            raise _failing_call(node, *frame.certain_fault)
        return result

    def release(self, value: Type) -> None:
        """The checker loses sight of a value. If it is a function, anything may call it with anything."""
        if value.function is not None:
            self.probe(value, UNSEEN)

    def probe(self, value: Type, mode: int) -> None:
        """Check a function for a call with unknown arguments."""
        checker, pending = self._checker, [value]
        outer, checker.mode = checker.mode, max(checker.mode, mode)
        while pending:
            function = pending.pop().function
            if function is None or (function, checker.mode) in self._probed:
                continue
            self._probed.add((function, checker.mode))
            if type(function) is Combination:
                checker.mode = max(checker.mode, GUARDED)
                pending += function.parts
            elif type(function) is Closure and self._may_visit(function.node):
                self._enter(function.node, function.captured.copy())
            elif type(function) is Closure:
                self._call_with_unknowns(function)
        checker.may_have_returned |= checker.may_return and mode < UNSEEN
        checker.mode = outer

    def check_deferred(self) -> None:
        checker, outer = self._checker, self._checker.mode
        while self._waiting:
            closure, checker.mode = self._waiting.pop()
            self._cover(closure)
        checker.mode = outer

    def _may_visit(self, node: ir.Fn) -> bool:
        visits = self._visits[node] = self._visits.get(node, 0) + 1
        return visits <= _MOST_VISITS and self._checker.depth < _DEEPEST and node not in self._active

    def _call_with_unknowns(self, closure: Closure) -> Type:
        checker = self._checker
        if checker.depth < _DEEPEST:
            return self._cover(closure)
        self._waiting.append((closure, checker.mode))
        checker.may_return = checker.may_have_returned = True
        return ANY

    @recursive
    def _cover(self, closure: Closure) -> Type:
        checker = self._checker
        if closure not in self._covered:
            self._covered.add(closure)
            checker.depth += 1
            for value in closure.captured.values():
                self.release(value)
            checker.depth -= 1
        key = closure.node, checker.mode
        if key not in self._general:
            self._general[key] = ANY
            self._general[key] = self._enter(closure.node, {})[0]
        return self._general[key]

    def _enter(self, node: ir.Fn, variables: Locals) -> tuple[Type, Frame]:
        """A variable that is not among `variables` is unknown."""
        checker, outer, allowance = self._checker, self._checker.frame, self.allowance
        frame = checker.frame = Frame(variables)
        nested = node in self._active
        self._active.add(node)
        result = checker.infer(node.body)
        if not nested:
            self._active.remove(node)
        checker.frame, self.allowance = outer, allowance
        return result, frame


def _failing_call(function: ir.Fn, site: ir.Node, inner: Problem) -> Problem:
    _, root, at = inner.cause or (site, inner, site.at)
    where = f"line {at.line} of the prelude" if at.end_line == IN_PRELUDE else f"line {at.line}"
    message = f"{wording.function_title(function)} fails with these arguments: at {where}, {root.message}"
    problem = Problem(root.code, message, root.hint, reason=root.reason, misspelt=root.misspelt)
    problem.cause = site, root, at
    return problem
