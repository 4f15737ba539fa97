"""The stages, in order. Everything that compiles PTC-Lisp goes through here."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from math import inf
from time import monotonic
from types import CodeType
from typing import TYPE_CHECKING, Any, Final, Protocol, cast

from ptc_runtime.budget.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.budget.meter import METER, Meter
from ptc_runtime.effects.gateway import private_tool
from ptc_runtime.effects.tools import Toolbox, canonical
from ptc_runtime.effects.upstreams import Runtime, with_upstreams
from ptc_runtime.errors import LimitExceeded
from ptc_runtime.locks import cached_property
from ptc_runtime.run.request import Executable
from ptc_runtime.run.review import Review
from ptc_runtime.run.unit import Unit
from ptc_runtime.signatures.types import Scalar
from ptcc.compiler import ir
from ptcc.compiler.definitions import data_definitions
from ptcc.compiler.diagnostics import START, CompileError, Diagnostic, Refusal, error
from ptcc.compiler.earlier import FunctionSources, functions_in
from ptcc.compiler.expand import expand
from ptcc.compiler.lower import lower
from ptcc.compiler.optimize import optimize
from ptcc.compiler.optimize.nesting import limit_loop_nesting
from ptcc.compiler.outline import Outline
from ptcc.compiler.overlap import overlap_reads
from ptcc.compiler.policy import compile_checked
from ptcc.compiler.reach import tool_called
from ptcc.compiler.syntax.forms import Form
from ptcc.compiler.syntax.reader import read
from ptcc.compiler.typecheck import check_types, follow_data
from ptcc.compiler.typecheck.types import Place
from ptcc.compiler.verify import verify

if TYPE_CHECKING:
    from ptc_runtime.run.library import Library
    from ptc_runtime.signatures.contract import Contract

AHEAD_OF_TIME: Final = Limits(timeout=60)
_TIME_ALONE: Final = Limits(max_memory=2**62)
_ALREADY_METERED: Final = nullcontext()
_SHORTEST_COMPILE: Final = 1.0
"""Seconds that compiling may take however small the run's timeout, since the first one imports modules."""
_MOST_OPTIMIZED_NODES: Final = 10_000
"""Optimised code is several times larger. Beyond this it would take longer to compile than to run."""


class LinkedPrelude(Protocol):
    """What the compiler needs of a `ptcc.Prelude`."""

    _library: "Library"

    def _analyse(self, forms: list[Form], request: "CompileRequest") -> tuple[Outline, list[Diagnostic]]: ...

    def _definitions(self) -> dict[Place, ir.Node]: ...

    def _compilations(self, optimize: bool) -> "Sequence[Compilation]": ...


@dataclass(frozen=True)
class CompileRequest:
    """All that the result of compiling depends on, and so the key of the cache."""

    source: str
    contract: "Contract | None" = None
    tools: Toolbox | None = field(default=None, compare=False)
    """None if they are given only when the program runs."""
    tool_interface: tuple[Any, ...] | None = None
    remembered: frozenset[str] = frozenset()
    """The names that earlier runs defined."""
    keeps_result: bool = False
    """Whether a later run will read the result as a Lisp value."""
    optimize: bool = True
    prelude: LinkedPrelude | None = field(default=None, compare=False)
    prelude_digest: bytes | None = None
    functions: FunctionSources = ()
    """Those among `remembered` that the source may call."""
    overlaps: bool = True
    """Whether the code is to look ahead for reads that may overlap."""
    remembered_data: frozenset[str] = frozenset()
    """Those among `remembered` that are known to hold nothing but data."""

    def __getstate__(self) -> list[Any]:
        return list(vars(self).values())

    def __setstate__(self, state: list[Any]) -> None:
        CompileRequest.__init__(self, *state)  # the pickle of an earlier release lacks the later fields

    @property
    def remembered_code(self) -> frozenset[str]:
        return self.remembered - self.remembered_data

    @property
    def may_call_tools(self) -> bool:
        return "tool/" in self.source or self.prelude is not None or bool(self.functions)

    def scalar_inputs(self) -> dict[str, str]:
        params = self.contract.signature.params if self.contract else ()
        return {name: declared.name for name, declared in params if type(declared) is Scalar}

    def executable(self, unit: Unit) -> Executable:
        return Executable(unit, self.contract, None if self.prelude is None else self.prelude._library)

    def with_runtime(self, runtime: Runtime | None) -> "CompileRequest":
        """With the tools that the upstream servers have now."""
        if runtime is None:
            return self
        tools = with_upstreams(self.tools, runtime)
        return replace(self, tools=tools, tool_interface=tools.interface)


def check_size(source: str, limits: Limits = DEFAULT_LIMITS) -> None:
    if not isinstance(source, str):
        raise TypeError(f"source must be a string, not {type(source).__name__}")
    most = limits.max_source
    if len(source) > most or (not source.isascii() and len(source.encode(errors="replace")) > most):
        hint = "pass data as an input, not in the source, or raise Limits(max_source=...)"
        too_long = error("source_limit_exceeded", f"the source is longer than {most:,} bytes", START, hint)
        raise CompileError(source[:200], [too_long])


def allowance(source: str, limits: Limits) -> float:
    """Up to twice the time for a long source, so that the default limits admit what `max_source` does."""
    length = min(len(source) / DEFAULT_LIMITS.max_source, 1)
    return max(min(limits.timeout * (1 + length), limits.wall_timeout or inf), _SHORTEST_COMPILE)


def charged(seconds: float, source: str, limits: Limits) -> float:
    """What compiling for so long takes from the run, so that both together end within the `allowance`."""
    return max(seconds + min(limits.timeout, limits.wall_timeout or inf) - allowance(source, limits), 0.0)


def too_costly(spent: Exception, source: str, limits: Limits) -> Diagnostic:
    if isinstance(spent, LimitExceeded) and spent.reason == "timeout":
        name = "wall_timeout" if (limits.wall_timeout or inf) <= allowance(source, limits) else "timeout"
        hint = f"pass data as an input, not in the source, or raise Limits({name}=...)"
        return error("source_limit_exceeded", "compiling took too long", START, hint, reason=name)
    if isinstance(spent, LimitExceeded) and spent.reason == "recursion_limit":
        return error("source_limit_exceeded", spent.message, START, "split it up")
    return error("source_limit_exceeded", "the program is too complex to compile", START, "split it up")


def _private_calls(outline: Outline, tools: Toolbox) -> Iterator[Diagnostic]:
    private = {canonical(name) for name, tool in tools.tools.items() if tool.private}
    for node in outline.nodes:
        if (name := tool_called(node)) is not None and canonical(name) in private:
            fault = private_tool(name)
            yield error(fault.reason, fault.message, node.at, fault.details["hint"])


class Compilation:
    """One source on its way through the stages. Each runs when it is first asked for.

    The passes change the IR in place, so look at a stage before asking for a later one.
    """

    def __init__(self, request: CompileRequest, limits: Limits = AHEAD_OF_TIME) -> None:
        self.request, self._limits = request, limits
        self.seconds = 0.0
        """That the stages so far have taken."""
        self._meter: Meter | None = None

    def _stage(self) -> AbstractContextManager[None]:
        """Stages that run inside another share its meter."""
        return _ALREADY_METERED if self._meter is METER.get() else self._metered()

    @contextmanager
    def _metered(self) -> Iterator[None]:
        """With a meter of its own, since a tool may compile in the middle of another run."""
        source = self.request.source
        meter = self._meter = Meter(_TIME_ALONE, {})
        meter.allowed = allowance(source, self._limits) - self.seconds
        token = METER.set(meter)
        try:
            yield
        except Refusal as refusal:
            raise CompileError(source, [refusal.diagnostic]) from None
        except (LimitExceeded, RecursionError) as spent:
            raise CompileError(source, [too_costly(spent, source, self._limits)]) from None
        finally:
            self.seconds += monotonic() - meter.started
            METER.reset(token)

    @cached_property
    def forms(self) -> list[Form]:
        with self._stage():
            return read(self.request.source)

    def _analyse(self, forms: list[Form]) -> tuple[Outline, list[Diagnostic]]:
        request = self.request
        if request.prelude is not None:
            return request.prelude._analyse(forms, request)
        outline, found = expand(forms, request.remembered)
        return outline, found + check_types(outline, request.contract, request.tools)

    @cached_property
    def _checked(self) -> tuple[Outline, list[Diagnostic]]:
        request, forms = self.request, self.forms
        with self._stage():
            outline, found = self._analyse(forms)
            if request.tools is not None and any(private for *_, private in request.tools.interface):
                found += _private_calls(outline, request.tools)
        return outline, sorted(found, key=lambda diagnostic: (diagnostic.line, diagnostic.column))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        try:
            return self._checked[1]
        except CompileError as refused:
            return refused.diagnostics

    @property
    def core(self) -> ir.Node:
        outline, found = self._checked
        if any(diagnostic.severity == "error" for diagnostic in found):
            raise CompileError(self.request.source, found)
        return outline.program

    def _outside(self) -> dict[Place, ir.Node]:
        """The definitions that the program may use and does not make."""
        request = self.request
        outside = {} if request.prelude is None else request.prelude._definitions()
        outside.update(functions_in(request.functions, request.remembered).items())
        return outside

    @cached_property
    def review(self) -> Review | None:
        """Raises `CompileError` only for a source that cannot be expanded."""
        (outline, found), request = self._checked, self.request
        with self._stage():
            expected, certain = follow_data(
                outline, request.contract, request.tools, request.remembered, self._outside(), found
            )
        said = {(each.code, each.line, each.column) for each in found}
        found = found + [each for each in certain if (each.code, each.line, each.column) not in said]
        return Review(found, expected) if found or expected else None

    def findings(self, *, for_data: bool) -> tuple[list[Diagnostic], Review | None]:
        """What `check` reports: the diagnostics, or a review that has them and is yet to see the data."""
        review = self.review if for_data else None
        return self.diagnostics, review

    @property
    def tool_names(self) -> frozenset[str]:
        """As the caller spelt them, where it has given them."""
        request, names = self.request, set[str]()
        for node in ir.walk(self.core):
            if (name := tool_called(node)) is not None:
                names.add(name)
            elif isinstance(node, ir.Prim) and node.builtin.name == "#prelude" and request.prelude:
                export = request.prelude._library.exports[cast(ir.Const, node.args[0]).value]
                names |= {needed.partition(":")[2] for needed in export.requires}
        given = {canonical(name): name for name in Toolbox.of(request.tools).tools}
        return frozenset(given.get(canonical(name), name) for name in names)

    @property
    def _outline(self) -> Outline:
        return self._checked[0]

    @cached_property
    def _data_definitions(self) -> frozenset[str]:
        return data_definitions(self._outline, self.request.remembered_code)

    @property
    def _optimizes(self) -> bool:
        return self.request.optimize and len(self._outline.nodes) <= _MOST_OPTIMIZED_NODES

    @property
    def exports(self) -> bool:
        return self._optimizes and not self.request.keeps_result

    @cached_property
    def optimized(self) -> ir.Node:
        program, request = self.core, self.request
        _ = self.review, self._data_definitions  # the passes change what these read
        with self._stage():
            if self._optimizes:
                if request.overlaps and request.may_call_tools:
                    program = overlap_reads(program, self._outside())
                program = optimize(
                    program, request.remembered_code, request.scalar_inputs(), exporting=self.exports
                )
            return limit_loop_nesting(program) if ir.Loop in map(type, self._outline.nodes) else program

    @cached_property
    def module(self) -> ast.Module:
        program = self.optimized
        with self._stage():
            return lower(program, inline=self._optimizes)

    @cached_property
    def code(self) -> CodeType:
        module = self.module
        with self._stage():
            code = compile_checked(module)
            verify(code)
        return code

    def load(self) -> Unit:
        with self._stage():
            return Unit.load(
                self.code, self.request.source, self.exports, review=self.review, data=self._data_definitions
            )
