"""The stages, in order. Everything that compiles PTC-Lisp goes through here."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType
from typing import TYPE_CHECKING, Any, Final

from ptc_runtime.abi import GRANTS
from ptc_runtime.census import UNIT_GLOBAL
from ptc_runtime.errors import LimitExceeded
from ptc_runtime.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.meter import METER, Meter
from ptc_runtime.tools import Toolbox
from ptc_runtime.unit import Unit
from ptcc import ir
from ptcc.diagnostics import START, CompileError, Diagnostic, Refusal, error
from ptcc.expand import expand
from ptcc.lower import lower
from ptcc.lower.emitter import ENTRY
from ptcc.optimize import optimize
from ptcc.optimize.nesting import limit_loop_nesting
from ptcc.policy import compile_checked
from ptcc.syntax.forms import Form
from ptcc.syntax.reader import read
from ptcc.typecheck import check_types
from ptcc.verify import verify

if TYPE_CHECKING:
    from ptc_runtime.signatures.contract import Contract

_COMPILER_LIMITS: Final = Limits(timeout=60, max_memory=2**62)
"""A backstop. The limits on source size and nesting are what keep compiling quick."""


@dataclass(frozen=True, slots=True)
class Request:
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


def check_size(source: str, limits: Limits = DEFAULT_LIMITS) -> None:
    if not isinstance(source, str):
        raise TypeError(f"source must be a string, not {type(source).__name__}")
    most = limits.max_source
    if len(source) > most or (not source.isascii() and len(source.encode(errors="replace")) > most):
        hint = "pass data as an input, not in the source, or raise Limits(max_source=...)"
        too_long = error("source_limit_exceeded", f"the source is longer than {most:,} bytes", START, hint)
        raise CompileError(source[:200], [too_long])


class Compilation:
    """One source on its way through the stages. Each runs when it is first asked for.

    The passes change the IR in place, so look at a stage before asking for a later one.
    """

    def __init__(self, request: Request) -> None:
        self.request = request

    @contextmanager
    def _stage(self) -> Iterator[None]:
        """Gives a stage a meter of its own, since a tool may compile in the middle of another run."""
        token = METER.set(Meter(_COMPILER_LIMITS, {}))
        try:
            yield
        except Refusal as refusal:
            raise CompileError(self.request.source, [refusal.diagnostic]) from None
        except (LimitExceeded, RecursionError):
            too_much = error(
                "source_limit_exceeded", "the program is too complex to compile", START, "split it up"
            )
            raise CompileError(self.request.source, [too_much]) from None
        finally:
            METER.reset(token)

    @cached_property
    def forms(self) -> list[Form]:
        with self._stage():
            return read(self.request.source)

    @cached_property
    def _checked(self) -> tuple[ir.Node, list[Diagnostic]]:
        request, forms = self.request, self.forms
        with self._stage():
            program, found = expand(forms, request.remembered)
            found += check_types(program, request.contract, request.tools)
        return program, sorted(found, key=lambda diagnostic: (diagnostic.line, diagnostic.column))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        try:
            return self._checked[1]
        except CompileError as refused:
            return refused.diagnostics

    @property
    def core(self) -> ir.Node:
        program, found = self._checked
        if any(diagnostic.severity == "error" for diagnostic in found):
            raise CompileError(self.request.source, found)
        return program

    @property
    def exports(self) -> bool:
        return self.request.optimize and not self.request.keeps_result

    @cached_property
    def optimized(self) -> ir.Node:
        program = self.core
        with self._stage():
            if self.request.optimize:
                program = optimize(program, self.request.remembered, exporting=self.exports)
            return limit_loop_nesting(program)

    @cached_property
    def module(self) -> ast.Module:
        program = self.optimized
        with self._stage():
            return lower(program, inline=self.request.optimize)

    @cached_property
    def code(self) -> CodeType:
        module = self.module
        with self._stage():
            code = compile_checked(module)
        verify(code)
        return code

    def load(self) -> Unit:
        code = self.code
        namespace: dict[str, Any] = {"__builtins__": GRANTS}
        with self._stage():
            exec(code, namespace)
        unit = namespace[UNIT_GLOBAL] = Unit(namespace[ENTRY], self.request.source, self.exports, code)
        return unit
