"""Compiling in a worker process, as an isolated run of its own.

The worker gets the request with only the types of its tools. It answers in JSON: the diagnostics, what the
program expects of its data, and the code as bytes that only a worker opens.
"""

import io
import json
import pickle
from base64 import b64decode, b64encode
from dataclasses import astuple
from functools import partial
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
from ptcc.compiler.pipeline import LONGEST_COMPILE, Compilation, CompileRequest, allowance, too_costly

_LOADING_SECONDS: Final = LONGEST_COMPILE
"""A worker imports the compiler, and compiles the prelude, before the program's allowance starts."""


def compile_in_worker(request: CompileRequest, limits: Limits) -> Unit:
    """Raises `CompileError` for a fault of the program, and `Reported` or `Stop` for one of the worker."""
    file = io.BytesIO()
    _RequestPickler(file, pickle.HIGHEST_PROTOCOL).dump(partial(_answer, request, limits.timeout))
    seconds = allowance(request.source, limits.timeout)
    own_limits = Limits(
        timeout=_LOADING_SECONDS + seconds,
        max_memory=max(limits.max_memory, DEFAULT_LIMITS.max_memory),
        isolation=limits.isolation,
    )
    job = Executable(Unit(RemoteCall(file.getvalue(), seconds), "", False, None))
    step = execute(RunRequest(job, {}, limits=own_limits, span_name=None))
    if step.fail is None:
        return _read_answer(step.value, request.source)
    if step.fail.reason in ("timeout", "memory_exceeded"):
        raise CompileError(request.source, [too_costly(LimitExceeded(step.fail.reason, step.fail.message))])
    raise Reported(step.fail)


def _answer(request: CompileRequest, timeout: float) -> str:
    """Runs in the worker."""
    try:
        unit = Compilation(request, timeout).load()
    except CompileError as refused:
        return json.dumps(["refused", list(map(astuple, refused.diagnostics))])
    review = unit.review or Review((), ())
    found, expected = (list(map(astuple, each)) for each in (review.diagnostics, review.expectations))
    return json.dumps(["compiled", b64encode(pack_unit(unit)).decode(), unit.exports, found, expected])


def _read_answer(answer: Any, source: str) -> Unit:
    try:
        match json.loads(answer):
            case ["refused", [_, *_] as found]:
                raise CompileError(source, list(map(_diagnostic, found)))
            case ["compiled", str(code), bool(exports), list(found), list(expected)]:
                review = Review(map(_diagnostic, found), map(_expectation, expected))
                entry = SealedCode(b64decode(code))
                return Unit(entry, source, exports, None, review=review if found or expected else None)
    except (LookupError, RecursionError, TypeError, ValueError):
        pass
    raise Stop("worker_crashed", "the worker process answered the compiler with what makes no sense")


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
