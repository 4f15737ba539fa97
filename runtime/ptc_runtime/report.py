"""Turns whatever ended a run into a `Failure` in Lisp terms.

Compiled code tracks no positions as it runs. The traceback says which instruction failed, and the
code object says which form that instruction came from.
"""

import re
from functools import cache
from itertools import islice
from types import CodeType, TracebackType
from typing import Final

from ptc_runtime.census import UNIT_GLOBAL
from ptc_runtime.errors import Fault, LimitExceeded, Stop
from ptc_runtime.registry import REGISTRY, Builtin
from ptc_runtime.source import Position, annotate, line_at
from ptc_runtime.stack import too_deep
from ptc_runtime.step import Failure
from ptc_runtime.unit import Unit

_HEAD: Final = re.compile(r"#?\(?([^\s()\[\]{}\"]{1,40})")


def in_lisp_terms(error: Exception) -> Stop:
    """Python raises a few errors on the program's behalf. Any other is a bug of ours."""
    if isinstance(error, Stop):
        return error
    if isinstance(error, RecursionError):
        return too_deep()
    if isinstance(error, MemoryError):
        hint = "hold less data at once, or raise Limits(max_memory=...)"
        return LimitExceeded("memory_exceeded", "the process ran out of memory", hint=hint)
    if isinstance(error, OverflowError):
        return Fault("arithmetic_error", "a number is too large for this operation")
    message = "ptcc has a bug, and the program is not at fault; please report it with this source"
    return Stop("internal_error", message, exception=error)


def failure(error: Exception, traceback: TracebackType | None = None) -> Failure:
    """Of a fault's details, `hint` joins the message, and `blame=False` keeps a builtin's name out of it."""
    stop = in_lisp_terms(error)
    details = {name: value for name, value in stop.details.items() if value is not None or name == "value"}
    blame = details.pop("blame", True) and isinstance(stop, Fault)
    source, position, culprit = _locate(traceback or error.__traceback__)
    if position is not None:
        details["line"], details["column"] = position
        if culprit is None and (head := _HEAD.match(line_at(source, position[0]), position[1] - 1)):
            culprit = head[1]
    message = f"`{culprit}`: {stop.message}" if blame and culprit else stop.message
    return Failure(stop.reason, annotate(message, source, position, details.get("hint")), details)


def _locate(traceback: TracebackType | None) -> tuple[str, Position | None, str | None]:
    """The innermost Lisp source and position, and the innermost builtin that was called from there."""
    innermost, culprit, names = None, None, _builtin_names()
    while traceback is not None:
        frame = traceback.tb_frame
        if UNIT_GLOBAL in frame.f_globals:
            innermost, culprit = traceback, None
        culprit = names.get(frame.f_code, culprit)
        traceback = traceback.tb_next
    if innermost is None:
        return "", None, culprit
    unit: Unit = innermost.tb_frame.f_globals[UNIT_GLOBAL]
    spans = innermost.tb_frame.f_code.co_positions()
    line, _, column, end_column = next(islice(spans, innermost.tb_lasti // 2, None))
    if line is None:
        return unit.source, None, culprit
    if unit.positions is None:
        return unit.source, (line, (column or 0) + 1), culprit
    on_line = (position for span, position in unit.positions.items() if span[0] == line)
    return unit.source, unit.positions.get((line, column or 0, end_column or 0), next(on_line, None)), culprit


@cache
def _builtin_names() -> dict[CodeType, str | None]:
    """None for code that several builtins share: there the form's own head is the better name."""
    names: dict[CodeType, str | None] = {}
    for name, record in REGISTRY.items():
        if isinstance(record, Builtin) and name == record.name and not record.hidden:
            code = record.call.__code__
            names[code] = None if code in names else name
    return names
