"""Turns whatever ended a run into a `Failure` in Lisp terms.

Compiled code tracks no positions as it runs. The traceback says which instruction failed, and the
code object says which form that instruction came from.
"""

import re
import sys
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import islice
from opcode import opname
from types import CodeType, FrameType, TracebackType
from typing import Final

from ptc_runtime.budget.stack import too_deep
from ptc_runtime.errors import UNIT_GLOBAL, Fault, LimitExceeded, Stop, Warnings
from ptc_runtime.registry import REGISTRY, Builtin, find
from ptc_runtime.run.diagnostic import Diagnostic
from ptc_runtime.run.state import RUN
from ptc_runtime.run.step import Failure
from ptc_runtime.run.unit import Unit
from ptc_runtime.text.source import LINE_BREAK, Position, annotate, line_at

_HEAD: Final = re.compile(r"#?\(?([^\s()\[\]{}\"]{1,60})")
_WORD: Final = re.compile(r"[^\s,()\[\]{}\"'#][^\s,()\[\]{}\"]*")
_TOKEN: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"|;.*|\\.|[^\s,()\[\]{}";]+|[()\[\]{}]')


class Reported(Exception):
    """A failure that is in its final form, because a worker process has placed it in the source."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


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
    if isinstance(error, Reported):
        return error.failure
    stop = in_lisp_terms(error)
    details = {name: value for name, value in stop.details.items() if value is not None or name == "value"}
    blame = details.pop("blame", True) and isinstance(stop, Fault)
    source, position, called = _locate(traceback or error.__traceback__)
    if (place := details.pop("place", None)) and position is None:
        source, position = place
    in_prelude = _is_prelude(source)
    if position is not None:
        details |= zip(("prelude_line", "prelude_column") if in_prelude else ("line", "column"), position)
    culprit = _culprit(called, source, position) if blame else None
    message = f"`{culprit}`: {stop.message}" if culprit else stop.message
    message = annotate(message, source, position, details.get("hint"), of="the prelude" if in_prelude else "")
    return Failure(stop.reason, message, details)


def as_diagnostics(found: Warnings) -> list[Diagnostic]:
    """One that was drawn inside a prelude, or with no frame of the program, stands at the start."""
    diagnostics = []
    for (code, message, hint), site in found.items():
        position = None
        if site is not None and not _is_prelude(site[0].source):
            position = _position(site[0], site[1], site[2] // 2)
        line, column = position or (1, 1)
        diagnostics.append(Diagnostic("warning", code, message, hint, line, column, line, column + 1))
    return diagnostics


def _is_prelude(source: str) -> bool:
    run = RUN.get(None)
    return run is not None and run.library is not None and source in run.library.texts


def _locate(traceback: TracebackType | None) -> tuple[str, Position | None, list[set[Builtin]]]:
    """The innermost Lisp source and position, and the builtins that were called from there, in turn."""
    innermost, records = None, _records_by_code()
    called: list[set[Builtin]] = []
    while traceback is not None:
        frame = traceback.tb_frame
        if UNIT_GLOBAL in frame.f_globals:
            innermost, called = traceback, []
        # What a builtin calls is its own affair, unless it may be a function that the program gave it.
        elif frame.f_code in records and (not called or any(map(_takes_functions, called[-1]))):
            called.append(records[frame.f_code])
        traceback = traceback.tb_next
    if innermost is None:
        return "", None, called
    unit: Unit = innermost.tb_frame.f_globals[UNIT_GLOBAL]
    return unit.source, _position(unit, innermost.tb_frame.f_code, innermost.tb_lasti // 2), called


def _position(unit: Unit, code: CodeType, word: int) -> Position | None:
    line, _, column, end_column = next(islice(code.co_positions(), word, None))
    if line is None:
        return None
    if unit.positions is None:
        return line, (column or 0) + 1
    on_line = (position for span, position in unit.positions.items() if span[0] == line)
    return unit.positions.get((line, column or 0, end_column or 0), next(on_line, None))


def calling_form() -> list[str]:
    """The form in the source that has called the running builtin: the first token of each of its items."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and UNIT_GLOBAL not in frame.f_globals:
        frame = frame.f_back
    if frame is None:
        return []
    return _form_at(frame.f_globals[UNIT_GLOBAL], frame.f_code, frame.f_lasti // 2)


@lru_cache(maxsize=32)
def _form_at(unit: Unit, code: CodeType, word: int) -> list[str]:
    line, column = _position(unit, code, word) or (1, 1)
    depth, items = 0, []
    text = LINE_BREAK.split(unit.source, line - 1)[-1] if line > 1 else unit.source
    for token in _TOKEN.finditer(text, column - 1):
        if depth == 1 and token[0][0] not in ")]};" and token[0] != "#":
            items.append(token[0])
        if not (depth := depth + (token[0] in "([{") - (token[0] in ")]}")):
            break
    return items


def place_at_result(stop: Stop, unit: Unit) -> None:
    """For a failure in handing over the result, when no frame is left to say where that was made."""
    if unit.code is None:
        return
    code = unit.entry.__code__
    returns = [word for word, op in enumerate(code.co_code[::2]) if opname[op].startswith("RETURN_")]
    if len(returns) == 1:  # of several, nothing says which was taken
        stop.details["place"] = unit.source, _position(unit, code, returns[0])


def _culprit(called: list[set[Builtin]], source: str, position: Position | None) -> str | None:
    """The innermost builtin that the program names, spelt as it does. Or else the head of the form."""
    ahead = line_at(source, position[0])[position[1] - 1 :] if position else ""
    words = dict.fromkeys(_WORD.findall(f"{ahead} {source}") if called else ())
    for records in reversed(called):
        if spelling := _spelling(records, words):
            return spelling
    return head[1] if (head := _HEAD.match(ahead)) else None


def _spelling(records: set[Builtin], words: Collection[str]) -> str | None:
    # The program may have given a namespace an alias of its own, or referred a name from it.
    bare = {name.rpartition("/")[2] for record in records for name in record.names}
    for word in words:
        record = find(word)
        if record in records if isinstance(record, Builtin) else word.rpartition("/")[2] in bare:
            return word
    return None


def _takes_functions(record: Builtin) -> bool:
    return any(":fn" in declaration or "|fn" in declaration for declaration in record.declarations)


@cache
def _records_by_code() -> dict[CodeType, set[Builtin]]:
    """Builtins that one function declares in a loop share their code."""
    records: dict[CodeType, set[Builtin]] = {}
    for record in REGISTRY.values():
        if isinstance(record, Builtin) and not record.hidden:
            records.setdefault(getattr(record.call, "__wrapped__", record.call).__code__, set()).add(record)
    return records
