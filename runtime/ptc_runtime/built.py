"""What a module written by `ptcc build` calls. With `abi`, this is all that such a module knows of us.

Built modules must open in every later release, so the names in `__all__` keep their meanings for good.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Final, Unpack

from ptc_runtime import format_1
from ptc_runtime.abi import GRANTS
from ptc_runtime.budget.limits import Limits
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.expectations import Expectation
from ptc_runtime.run.library import Export, Library
from ptc_runtime.run.memory import Memory
from ptc_runtime.run.request import Executable, RunRequest, as_inputs
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.run.review import Review
from ptc_runtime.run.runnable import Runnable
from ptc_runtime.run.step import Step
from ptc_runtime.run.unit import Unit
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import ListOf, Optional, Record, Scalar, Type, one_of
from ptc_runtime.text.source import Position

__all__ = ["Limits", "Program", "Step", "date", "prelude", "require_format"]

FORMAT: Final = 2
"""The newest format that this release reads, and the one that it writes."""

EXPORT_INPUT: Final = "ptcc.export"
ARGUMENTS_INPUT: Final = "ptcc.arguments"

_IMPORT_LIMITS: Final = Limits(timeout=60, max_memory=2**32)
"""A prelude's constants kept to their limits when it was built. This machine may be slower."""
_ADVICE: Final = "upgrade ptcc, or build the module again with this release"


def require_format(version: int) -> None:
    """The first thing that a module does, in every format."""
    if version > FORMAT:
        raise ImportError(
            f"this module was built by a newer ptcc, in format {version}, "
            f"and the ptcc here reads formats up to {FORMAT}: {_ADVICE}"
        )


def prelude(
    codes: Sequence[tuple[Callable[[], None], str, str]],
    *,
    namespaces: Mapping[str, str],
    exports: Iterable[Mapping[str, Any]],
    sources: Mapping[str, str],
    version: int = 1,
) -> Library:
    """Each of `codes` has the first three arguments of a `Program`, one that defines `namespace/name`."""
    defined: dict[str, Any] = {}
    for code in codes:
        step = execute(
            RunRequest(
                Executable(_unit(*code, False, version, has_prelude=True)),
                {},
                limits=_IMPORT_LIMITS,
                span_name=None,
            )
        )
        if step.fail is not None:
            raise ImportError(f"the constants of this module's prelude cannot be evaluated: {step.fail}")
        defined |= step.memory._values
    records = {fields["ref"]: _export(**fields) for fields in exports}
    texts = tuple(source for _, source, _ in codes)
    return Library(namespaces, records, {ref: defined[ref] for ref in records}, sources, texts)


def _export(arglists: list[str], requires: list[str], **fields: Any) -> Export:
    return Export(arglists=tuple(arglists), requires=tuple(requires), **fields)


class BuiltProgram(Runnable):
    __slots__ = ()

    def __init__(
        self,
        code: Callable[[], None],
        source: str,
        positions: str,
        *,
        exports: bool,
        signature: tuple[Any, Any] | None = None,
        tools: Mapping[str, tuple[Any, Any]] | None = None,
        prelude: Library | None = None,
        limits: Mapping[str, Any] | None = None,
        float_precision: int | None = None,
        version: int = 1,
        warnings: Iterable[Sequence[Any]] = (),
        expects: Iterable[Sequence[Any]] = (),
    ) -> None:
        """The body of `code` defines the global `program`. `_positions` and `_signature` explain the rest."""
        contract = None if signature is None else Contract.of(_signature(*signature))
        review = _review(warnings, expects) if warnings or expects else None
        unit = _unit(
            code, source, positions, exports, version, has_prelude=prelude is not None, review=review
        )
        declared = {name: _signature(*types) for name, types in (tools or {}).items()}
        executable = Executable(unit, contract, prelude, float_precision)
        super().__init__(executable, Toolbox(declared), declared, limits=Limits(**limits or {}))

    def run(
        self,
        context: Any,
        tools: Tools | None = None,
        limits: Limits | None = None,
        runtime: Runtime | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step:
        return execute(self._run_request(context, tools, limits, runtime, effects))

    async def arun(
        self,
        context: Any,
        tools: Tools | None = None,
        limits: Limits | None = None,
        runtime: Runtime | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step:
        return await execute_async(self._run_request(context, tools, limits, runtime, effects))

    def call(
        self,
        ref: str,
        arguments: list[Any],
        context: Any,
        tools: Tools | None,
        limits: Limits | None,
        runtime: Runtime | None,
    ) -> Any:
        """For the program of a built prelude, which applies one export. Only that one's needs count."""
        inputs = {**as_inputs(context), EXPORT_INPUT: ref, ARGUMENTS_INPUT: arguments}
        request = self._run_request(inputs, tools, limits, runtime)
        request.program = replace(self._executable, only_export=ref)
        return execute(request).unwrap()

    def constant(self, ref: str) -> Any:
        """A plain copy."""
        assert self._executable.library is not None
        return Memory(self._executable.library.values)[ref]


Program: Final = BuiltProgram


def _unit(
    code: Callable[[], None],
    source: str,
    positions: str,
    exports: bool,
    version: int,
    *,
    has_prelude: bool,
    review: Review | None = None,
) -> Unit:
    body = code.__code__
    grants = format_1.grants_for(body, has_prelude=has_prelude) if version == 1 else GRANTS
    try:
        return Unit.load(body, source, exports, _positions(positions, body.co_firstlineno), review, grants)
    except KeyError as unknown:
        message = f"this module uses the builtin `{unknown.args[0]}`, which the ptcc here lacks"
        raise ImportError(f"{message}: {_ADVICE}") from None


def _review(warnings: Iterable[Sequence[Any]], expects: Iterable[Sequence[Any]]) -> Review:
    """Each is the fields of its class in order, with lists for tuples."""
    expectations = [Expectation(*_tuples(fields)) for fields in expects]
    return Review([Diagnostic("warning", *fields) for fields in warnings], expectations)


def _tuples(plain: Any) -> Any:
    return tuple(map(_tuples, plain)) if type(plain) is list else plain


def _positions(table: str, first_line: int) -> dict[tuple[int, int, int], Position]:
    """`7=3:5` says that line 7 of the code, counted from its `def` as 0, is line 3, column 5 of the source.

    After that, `7.12.20=3:9` makes an exception of the part of that line from column 12 to column 20.
    """
    positions = {}
    for entry in table.split():
        span, _, position = entry.partition("=")
        line, column, end_column = map(int, f"{span}.0.0".split(".")[:3])
        source_line, source_column = map(int, position.split(":"))
        positions[first_line + line, column, end_column] = source_line, source_column
    return positions


def _signature(inputs: Any, result: Any) -> Signature:
    """`inputs` is a record, which is closed unless other parameters are welcome."""
    params = _type(inputs)
    assert isinstance(params, Record)
    return Signature(params.fields, _type(result), open=not params.closed)


def _type(plain: Any) -> Type:
    """Types are written as plain data, so that the classes that stand for them can change."""
    match plain:
        case str():
            return Scalar(plain)
        case [item]:
            return ListOf(_type(item))
        case ("optional", inner):
            return Optional(_type(inner))
        case ("one of", choices, types):
            return one_of([*choices, *map(_type, types)])
        case ("closed", fields):
            return Record(tuple((name, _type(field)) for name, field in fields.items()), closed=True)
    return Record(tuple((name, _type(field)) for name, field in plain.items()))
