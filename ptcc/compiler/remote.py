"""Compiling in a worker process, as an isolated run of its own.

The worker gets the request with only the types of its tools. It answers in JSON: the diagnostics, what the
program expects of its data, and the code as bytes that only a worker opens.
"""

import io
import json
import pickle
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial
from math import inf
from types import SimpleNamespace
from typing import Any, Final

from ptc_runtime.budget.limits import DEFAULT_LIMITS, Limits
from ptc_runtime.effects.tools import Tool, Toolbox
from ptc_runtime.effects.upstreams import ToolIndex, ToolRouter
from ptc_runtime.errors import LimitExceeded, Stop
from ptc_runtime.isolation.entries import RemoteCall, SealedCode
from ptc_runtime.run.execute import execute
from ptc_runtime.run.expectations import Expectation
from ptc_runtime.run.portable import pack_unit
from ptc_runtime.run.report import Reported
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.review import Review
from ptc_runtime.run.unit import Unit
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.validator import Validator
from ptcc.compiler.diagnostics import CompileError, Diagnostic
from ptcc.compiler.pipeline import AHEAD_OF_TIME, Compilation, CompileRequest, allowance, too_costly

_Job = Callable[[Compilation], list[Any]]

_LOADING_SECONDS: Final = AHEAD_OF_TIME.timeout
"""A worker imports the compiler, and compiles the prelude, before the program's allowance starts."""


def compile_in_worker(request: CompileRequest, limits: Limits) -> tuple[Unit, float]:
    """With the seconds that it took.

    Raises `CompileError` for a fault of the program, and `Reported` or `Stop` for one of the worker.
    """
    with _answer_to(_compiled, request, limits) as answer:
        match answer:
            case ["compiled", str(code), bool(exports), review, float(seconds)] if 0 <= seconds < inf:
                entry = SealedCode(b64decode(code))
                return Unit(entry, request.source, exports, None, review=_review(review)), seconds
        raise ValueError


def check_in_worker(
    request: CompileRequest, limits: Limits, *, for_data: bool
) -> tuple[list[Diagnostic], Review | None]:
    """As `Compilation.findings`. Raises as `compile_in_worker` does."""
    with _answer_to(partial(_checked, for_data), request, limits) as answer:
        match answer:
            case ["checked", list(found), review]:
                return list(map(_diagnostic, found)), _review(review)
        raise ValueError


@contextmanager
def _answer_to(job: _Job, request: CompileRequest, limits: Limits) -> Iterator[Any]:
    """The block raises `ValueError` or the like for an answer that it cannot read."""
    file, source = io.BytesIO(), request.source
    _RequestPickler(file, pickle.HIGHEST_PROTOCOL).dump(partial(_answer, job, request, limits))
    seconds = allowance(source, limits)
    own_limits = Limits(
        timeout=_LOADING_SECONDS + seconds,
        max_memory=max(limits.max_memory, DEFAULT_LIMITS.max_memory),
        isolation=limits.isolation,
    )
    call = Executable(Unit(RemoteCall(file.getvalue(), seconds), "", False, None))
    step = execute(RunRequest(call, {}, limits=own_limits, span_name=None))
    if (fail := step.fail) is not None and fail.reason in ("timeout", "memory_exceeded"):
        raise CompileError(source, [too_costly(LimitExceeded(fail.reason, fail.message), source, limits)])
    if fail is not None:
        raise Reported(fail)
    try:
        match answer := json.loads(step.value):
            case ["refused", [_, *_] as found]:
                refusal = list(map(_diagnostic, found))
            case _:
                yield answer
                return
    except (LookupError, RecursionError, TypeError, ValueError):
        raise Stop(
            "worker_crashed", "the worker process answered the compiler with what makes no sense"
        ) from None
    raise CompileError(source, refusal)


def _answer(job: _Job, request: CompileRequest, limits: Limits) -> str:
    """Runs in the worker, as do the jobs."""
    try:
        return json.dumps(job(Compilation(request, limits)))
    except CompileError as refused:
        return json.dumps(["refused", list(map(astuple, refused.diagnostics))])


def _compiled(compilation: Compilation) -> list[Any]:
    unit = compilation.load()
    code = b64encode(pack_unit(unit)).decode()
    return ["compiled", code, unit.exports, _fields_of(unit.review), compilation.seconds]


def _checked(for_data: bool, compilation: Compilation) -> list[Any]:
    found, review = compilation.findings(for_data=for_data)
    return ["checked", list(map(astuple, found)), _fields_of(review)]


def _fields_of(review: Review | None) -> Any:
    return review and [list(map(astuple, each)) for each in (review.diagnostics, review.expectations)]


def _review(fields: Any) -> Review | None:
    match fields:
        case None:
            return None
        case [list(found), list(expected)]:
            return Review(map(_diagnostic, found), map(_expectation, expected))
    raise ValueError


def _diagnostic(fields: Any) -> Diagnostic:
    match fields:
        case ["error" | "warning", str(), str(), None | str(), int(), int(), int(), int(), None | str()]:
            return Diagnostic(*fields)
    raise ValueError


def _expectation(fields: Any) -> Expectation:
    match fields:
        case [
            str(),
            str(subject),
            list(paths),
            [int(), int(), int(), int()] as at,
            bool(needed),
            list(pairs),
        ]:
            steps, selectors = tuple(map(tuple, paths)), tuple((name, text) for name, text in pairs)
            texts = [step for path in steps for step in path]
            texts += [part for name, text in selectors for part in (name, "" if text is None else text)]
            if all(type(text) is str for text in texts):
                return Expectation(fields[0], subject, steps, (at[0], at[1], at[2], at[3]), needed, selectors)
    raise ValueError


class _RequestPickler(pickle.Pickler):
    """Leaves out the caller's functions and classes, which the compiler never looks at."""

    def reducer_override(self, value: Any) -> Any:
        match value:
            case Toolbox():
                return Toolbox, (value.tools,)
            case ToolRouter():
                return _DeclaredRouter, (value.signature, value.private, value.index())
            case Tool():
                return _DeclaredTool, (value.signature, value.private)
            case Contract():
                return _contract, (value.signature, value.returns_only)
            case Signature():
                return Signature, (value.params, value.result, value.open)
            case str():  # of a subclass, such as an enum of the names of tools
                return str, (str.__str__(value),)
        return NotImplemented


def _contract(signature: Signature, returns_only: bool) -> Contract:
    return Contract(signature, Validator(signature.result, "result"), returns_only)


class _DeclaredTool(Tool):
    """It is never called, so it needs no validators."""

    _binding: Any

    def __init__(self, signature: Signature | None, private: bool) -> None:
        self._binding, self.private = SimpleNamespace(signature=signature, text=""), private


class _DeclaredRouter(_DeclaredTool, ToolRouter):
    def __init__(self, signature: Signature | None, private: bool, index: ToolIndex) -> None:
        super().__init__(signature, private)
        self._index = index

    def index(self) -> ToolIndex:
        return self._index

    def find(self, server: str, tool: str) -> Tool | None:
        return None if (tools := self._index.find(server)) is None else tools.find(tool)
