"""The walk over the IR. It runs the program on types, entering a function anew at each call."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.budget.stack import recursive
from ptc_runtime.locks import cached_property
from ptc_runtime.registry import Builtin
from ptc_runtime.run.columns import MEMORY
from ptcc.compiler import ir
from ptcc.compiler.diagnostics import Diagnostic, Span
from ptcc.compiler.outline import Outline
from ptcc.compiler.typecheck import calls
from ptcc.compiler.typecheck.boundary import Boundary
from ptcc.compiler.typecheck.definitions import DefinitionTypes
from ptcc.compiler.typecheck.findings import GUARDED, REACHED, UNSEEN, Findings, Problem, Site
from ptcc.compiler.typecheck.frames import Frame, place_of
from ptcc.compiler.typecheck.invocation import Invoker
from ptcc.compiler.typecheck.narrowing import Origins, assume
from ptcc.compiler.typecheck.types import (
    ANY,
    FAILED,
    FALSY,
    FN,
    NEVER,
    NILS,
    OTHER,
    TRUTHY,
    Closure,
    Locals,
    Place,
    Type,
    join,
    of_constant,
)
from ptcc.compiler.typecheck.usage import NilUses

if TYPE_CHECKING:
    from ptc_runtime.effects.tools import Toolbox
    from ptc_runtime.signatures.contract import Contract

_MOST_ROUNDS: Final = 8
"""Extra passes over one loop, in all."""
_DEEPEST_LOOP: Final = 2
"""Loops inside more loops than this get one pass, with unknown variables."""


class Checker:
    def __init__(
        self, outline: Outline, contract: "Contract | None", tools: "Toolbox | None", *, trusting: bool = True
    ) -> None:
        self.program = outline.program
        self.boundary = Boundary(None if contract is None else contract.signature, tools)
        self._returns_only = contract is not None and contract.returns_only
        self.definitions = DefinitionTypes(outline, trusting)
        self.findings = Findings()
        self.invoker = Invoker(self)
        self.frame = Frame({})
        self.mode = REACHED
        self.depth = 0
        self.origins = Origins()
        self.may_return = False
        """Whether the run may end other than with its last form."""
        self.may_have_returned = False
        """Whether it may have done so before the code at hand."""
        self._seen: set[ir.Node] = set()
        self._skipped: list[ir.Node] = []
        self._reads: dict[ir.Fn, set[Place]] = {}
        self._rounds: dict[ir.Loop, int] = {}
        self._branches: dict[ir.Node, Type] = {}

    @cached_property
    def usage(self) -> NilUses:
        return NilUses(self.program)

    def run(self) -> Type:
        """Check the code that can be reached, and give the type of the last form."""
        result = self.infer(self.program)
        self.invoker.check_deferred()
        last = _last_form(self.program)
        if self._returns_only:
            return result
        if self.boundary.check_result(self, result, last, certain=not self.may_return):
            self._check_endings(last)
        return result

    def _check_endings(self, last: ir.Node) -> None:
        """Warn of a branch that cannot fit the signature, though another can."""
        pending = [last]
        while pending:
            form = _last_form(node := pending.pop())
            if type(form) is ir.If:
                pending += (form.then, form.otherwise)
            elif (found := self._branches.get(node, NEVER)).kinds & ~NILS:
                self.boundary.check_result(self, found, form, certain=False)

    def report(self) -> list[Diagnostic]:
        """Check the rest too, for faults that need no context."""
        while self._skipped:
            if (node := self._skipped.pop()) not in self._seen:
                self.frame, self.mode = Frame({}), UNSEEN
                self.infer(node)
                self.invoker.check_deferred()
        return self.findings.report()

    def infer(self, node: ir.Node) -> Type:
        """For a value that goes where the checker cannot follow a function."""
        result = self.evaluate(node)
        if result.function is not None:
            self.invoker.release(result)
        return result

    @recursive
    def evaluate(self, node: ir.Node) -> Type:
        if type(node) is ir.Local:
            return self.frame.locals.get(node.var, ANY)
        if type(node) is ir.Const:
            return of_constant(node.value)
        self._seen.add(node)
        self.depth += 1
        result = _VISITORS[type(node)](self, node)
        self.depth -= 1
        return result

    @property
    def certainty(self) -> int:
        """The mode of a fault here. An earlier `return` guards all that follows it."""
        return max(self.mode, GUARDED if self.may_have_returned else REACHED)

    def fail(self, site: Site, problem: Problem, at: Span) -> Type:
        self.findings.fault(site, problem, at, self.certainty)
        return FAILED

    def note_input(self, use: calls.CallSite) -> None:
        """For `dataflow`, as are the next two."""

    def note_read(self, use: calls.CallSite, target: Type, key: Type) -> None:
        pass

    def note_comparison(self, use: calls.CallSite, value: Type, constant: Type) -> None:
        pass

    def value_from_earlier_run(self, root: str, name: str) -> Type:
        """A value from an earlier run can be a function or a stream that does anything."""
        self.definitions.met_earlier_run = self.may_return = True
        return self.boundary.earlier(root, name)

    def _operands(self, nodes: Sequence[ir.Node]) -> list[Type] | None:
        """None if one of them gives no value."""
        types = []
        for node in nodes:
            types.append(found := self.evaluate(node))
            if not found.kinds:
                self._skipped += nodes[len(types) :]
                return None
        return types

    def _call(self, node: ir.Call | ir.Prim) -> Type:
        if (args := self._operands(node.args)) is None:
            return NEVER
        self.invoker.allowance = calls.ALLOWANCE
        try:
            if type(node) is ir.Prim:
                result = calls.call_builtin(self, node.builtin, args, node, node.args)
            else:
                result = calls.apply(self, args[0], args[1:], node, node.args[1:])
        except Problem as problem:
            if self.frame.certain and self.frame.certain_fault is None and not self.may_return:
                self.frame.certain_fault = node, problem
            return self.fail(node, problem, node.at)
        self.findings.cleared.add(node)
        return result

    def _ref(self, node: ir.Ref) -> Type:
        if not isinstance(node.record, Builtin):
            return of_constant(node.record.value)
        self.may_return |= node.record.name == "return"
        return Type(FN, function=node.record)

    def _global(self, node: ir.Global) -> Type:
        if (known := self.frame.locals.get(node.name) or self.definitions.read(node.name)) is not None:
            return known
        earlier = self.value_from_earlier_run(MEMORY, node.name)
        if node.fallback is not None:
            self._branch(node.fallback)
        return self.definitions.guess(node.name) or earlier

    def _def(self, node: ir.Def) -> Type:
        if not (value := self.evaluate(node.value)).kinds:
            return NEVER
        if self.definitions.is_at_top(node):
            self.invoker.check_deferred()
        if not self.definitions.define(node, value):
            self.invoker.release(value)
        return Type(OTHER)

    def _let(self, node: ir.Let) -> Type:
        variables = self.frame.locals
        for index, (var, value) in enumerate(node.bindings):
            if not (found := self.evaluate(value)).kinds:
                self._skipped += [*[later for _, later in node.bindings[index + 1 :]], node.body]
                return NEVER
            if var is not None:
                variables[var] = found
                self.origins.bind(var, value, self.definitions)
        return self.evaluate(node.body)

    def _fn(self, node: ir.Fn) -> Type:
        self._skipped.append(node.body)
        return Type(FN, function=Closure(node, self._capture(node)))

    def _let_fn(self, node: ir.LetFn) -> Type:
        closures = [Closure(function, {}) for _, function in node.bindings]
        for (var, _), closure in zip(node.bindings, closures):
            self.frame.locals[var] = Type(FN, function=closure)
        for closure in closures:
            closure.captured = self._capture(closure.node)
            self._skipped.append(closure.node.body)
        return self.evaluate(node.body)

    def _capture(self, node: ir.Fn) -> Locals:
        variables = self.frame.locals
        if not variables:
            return {}
        return {place: variables[place] for place in self._places_read(node) if place in variables}

    @recursive
    def _places_read(self, function: ir.Fn) -> set[Place]:
        if (places := self._reads.get(function)) is None:
            places = self._reads[function] = set()
            bound, pending = [*function.binds()], [function.body]
            while pending:
                if type(node := pending.pop()) is ir.Fn:
                    places |= self._places_read(node)
                elif type(node) is not ir.Const:
                    if (place := place_of(node)) is not None:
                        places.add(place)
                    bound += node.binds()
                    pending += node.children()
            places.difference_update(bound)
        return places

    def _branch(self, node: ir.Node, test: ir.Node | None = None, kinds: int = 0) -> Type:
        """Code that may not run: if there is a test, it runs when that is of these kinds."""
        frame = self.frame
        mark, certain, frame.certain = frame.mark(), frame.certain, False
        mode, self.mode = self.mode, max(self.mode, GUARDED)
        if test is not None:
            assume(self, test, kinds)
        result = self._branches[node] = self.infer(node)
        frame.undo_to(mark)
        frame.certain, self.mode = certain, mode
        return result

    def _if(self, node: ir.If) -> Type:
        test = self.evaluate(node.test).kinds
        if not (test & TRUTHY and test & FALSY):
            self._skipped += (node.then, node.otherwise)
            return self.evaluate(node.then if test & TRUTHY else node.otherwise) if test else NEVER
        then = self._branch(node.then, node.test, TRUTHY)
        otherwise = self._branch(node.otherwise, node.test, FALSY)
        if not then.kinds or not otherwise.kinds:
            assume(self, node.test, TRUTHY if then.kinds else FALSY)
        return join(then, otherwise)

    def _and_or(self, node: ir.And | ir.Or) -> Type:
        goes_on, stops = (TRUTHY, FALSY) if type(node) is ir.And else (FALSY, TRUTHY)
        frame, result = self.frame, NEVER
        mark, certain, mode = frame.mark(), frame.certain, self.mode
        for index, operand in enumerate(node.args[:-1]):
            found = self.infer(operand)
            result = join(result, found.only(stops))
            if not found.kinds & goes_on:
                self._skipped += node.args[index + 1 :]
                break
            assume(self, operand, goes_on)
            if found.kinds & stops:
                frame.certain, self.mode = False, max(mode, GUARDED)
        else:
            result = join(result, self.infer(node.args[-1]))
        frame.undo_to(mark)
        frame.certain, self.mode = certain, mode
        return result

    def _loop(self, node: ir.Loop) -> Type:
        frame = self.frame
        types = [self.infer(value) for _, value in node.bindings]
        if not all(start.kinds for start in types):
            self._skipped.append(node.body)
            return NEVER
        while True:
            rounds = self._rounds.get(node, 0)
            last = rounds >= _MOST_ROUNDS or len(frame.loops) >= _DEEPEST_LOOP
            types = [ANY] * len(types) if last else types
            frame.locals.update(zip(node.binds(), types))
            frame.loops.append(types)
            mark = frame.mark()
            result = self.infer(node.body)
            frame.undo_to(mark)
            if (again := frame.loops.pop()) == types or last:
                return result
            types, self._rounds[node] = again, rounds + 1

    def _recur(self, node: ir.Recur) -> Type:
        if (args := self._operands(node.args)) is not None:
            for arg in args:
                self.invoker.release(arg)
            if loops := self.frame.loops:  # there is none around code that is checked on its own
                loops[-1] = list(map(join, loops[-1], args))
        return NEVER


def _last_form(node: ir.Node) -> ir.Node:
    while type(node) is ir.Let:
        node = node.body
    return node


_VISITORS: Final[dict[type, Callable[[Checker, Any], Type]]] = {
    ir.Prim: Checker._call, ir.Call: Checker._call, ir.Ref: Checker._ref, ir.Global: Checker._global,
    ir.Def: Checker._def, ir.Let: Checker._let, ir.Fn: Checker._fn, ir.LetFn: Checker._let_fn,
    ir.If: Checker._if, ir.And: Checker._and_or, ir.Or: Checker._and_or, ir.Loop: Checker._loop,
    ir.Recur: Checker._recur,
}  # fmt: skip
