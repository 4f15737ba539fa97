"""What a module written by `ptcc build` calls. With `abi`, this is all that such a module knows of us.

Built modules must open in every later release, so the names in `__all__` keep their meanings for good.
"""

from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, Final

from ptc_runtime.abi import GRANTS
from ptc_runtime.census import UNIT_GLOBAL
from ptc_runtime.execute import Job, as_inputs, as_limits, execute, execute_async
from ptc_runtime.limits import Limits
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import ListOf, Optional, Record, Scalar, Signature, Type
from ptc_runtime.source import Position
from ptc_runtime.step import Step
from ptc_runtime.tools import Toolbox
from ptc_runtime.unit import Unit

__all__ = ["Limits", "Program", "Step", "date", "require_format"]

FORMAT: Final = 1
"""The newest format that this release reads, and the one that it writes."""

_ENTRY: Final = "program"
_ADVICE: Final = "upgrade ptcc, or build the module again with this release"


def require_format(version: int) -> None:
    """The first thing that a module does, in every format."""
    if version > FORMAT:
        raise ImportError(
            f"this module was built by a newer ptcc, in format {version}, "
            f"and the ptcc here reads formats up to {FORMAT}: {_ADVICE}"
        )


class Program:
    __slots__ = ("_contract", "_declared", "_stand_ins", "_unit")

    def __init__(
        self,
        code: Callable[[], None],
        source: str,
        positions: str,
        *,
        exports: bool,
        signature: tuple[Any, Any] | None = None,
        tools: Mapping[str, tuple[Any, Any]] | None = None,
    ) -> None:
        """The body of `code` defines the global `program`. `_positions` and `_signature` explain the rest."""
        namespace: dict[str, Any] = {"__builtins__": GRANTS}
        try:
            exec(code.__code__, namespace)
        except KeyError as unknown:
            message = f"this module uses the builtin `{unknown.args[0]}`, which the ptcc here lacks"
            raise ImportError(f"{message}: {_ADVICE}") from None
        table = _positions(positions, code.__code__.co_firstlineno)
        self._unit = namespace[UNIT_GLOBAL] = Unit(namespace[_ENTRY], source, exports, code.__code__, table)
        self._contract = None if signature is None else Contract.of(_signature(*signature))
        self._declared = {name: _signature(*declared) for name, declared in (tools or {}).items()}
        self._stand_ins = Toolbox(self._declared)

    def run(self, context: Any, tools: Mapping[str, Any] | None = None, limits: Limits | None = None) -> Step:
        return execute(self._job(context, tools, limits))

    async def arun(
        self, context: Any, tools: Mapping[str, Any] | None = None, limits: Limits | None = None
    ) -> Step:
        return await execute_async(self._job(context, tools, limits))

    def _job(self, context: Any, tools: Mapping[str, Any] | None, limits: Limits | None) -> Job:
        toolbox = self._stand_ins if tools is None else Toolbox.of(tools).typed_by(self._declared)
        return Job(self._unit, as_inputs(context), toolbox, as_limits(limits), self._contract)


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
        case ("closed", fields):
            return Record(tuple((name, _type(field)) for name, field in fields.items()), closed=True)
    return Record(tuple((name, _type(field)) for name, field in plain.items()))
