"""Trace files: JSON Lines, with a line for the start and a line for the end of each span."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from threading import Lock
from types import NoneType
from typing import Any, Final, NamedTuple

from ptcc.storage import require_format
from ptcc.tracing.spans import VERSION, Record, listening
from ptcc.tracing.terminal import Printer
from ptcc.tracing.tree import Forest, SpanNode

_OPENING: Final = '{"ptcc_trace": '
_SHAPES: Final[dict[str, dict[str, Any]]] = {
    "start": {"span": str, "parent": (str, NoneType), "kind": str, "name": str, "fields": dict},
    "end": {"span": str, "duration": (int, float), "error": (dict, NoneType), "fields": dict},
}


class TraceFile:
    """Appends each record in one write, so that processes can share a file and a crash loses nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._lock = os.fspath(path), Lock()
        os.makedirs(os.path.dirname(self._path) or ".", exist_ok=True)
        self._pending = _separator(self._path) if os.path.isfile(self._path) else b""
        self._file = open(self._path, "ab", buffering=0, opener=_for_owner)  # noqa: SIM115 (until `close`)

    def __call__(self, record: Record) -> None:
        # For a lone surrogate this writes `\ud800`, which is also JSON's escape.
        line = json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        with self._lock:
            if self._file.closed:
                return
            try:
                self._file.write(self._pending + line)
                self._pending = b""
            except OSError as error:  # a full disk should not end the run
                logging.getLogger("ptcc").warning("the trace %s stops here: %s", self._path, error.strerror)
                self._file.close()

    def close(self) -> None:
        with self._lock:
            self._file.close()


def _for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _separator(path: str) -> bytes:
    """What must come between this file's content and a new record."""
    with open(path, "rb") as file:
        if not (opening := file.read(len(_OPENING))):
            return b""
        if not _OPENING.encode().startswith(opening):
            raise ValueError(f"{path} exists and is not a ptcc trace, so nothing is added to it")
        file.seek(-1, os.SEEK_END)
        return b"" if file.read(1) == b"\n" else b"\n"


class Contents(NamedTuple):
    roots: list[SpanNode]
    damaged: list[int]
    """The numbers of the lines that could not be read, such as one that a crash cut short."""


def read(lines: Iterable[str], origin: str) -> Contents:
    """Raises ValueError for what is not a trace, or is one of a newer version."""
    forest, contents = Forest(), Contents([], [])
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if (record := _record(line, origin)) is None:
            contents.damaged.append(number)
        elif (node := forest.add(record)) and node.depth == 0 and record["event"] == "start":
            contents.roots.append(node)
    if not contents.roots:
        raise ValueError(f"{origin} is not a ptcc trace" if contents.damaged else f"{origin} holds no runs")
    return contents


def _record(line: str, origin: str) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or type(version := record.get("ptcc_trace")) is not int or version < 1:
        return None
    require_format(origin, version, VERSION)
    shape = _SHAPES.get(str(record.get("event")))
    whole = shape and all(isinstance(record.get(key, ...), kinds) for key, kinds in shape.items())
    return record if whole else None


@contextmanager
def trace(path: str | os.PathLike[str] | None = None, *, full: bool = False) -> Iterator[None]:
    """Records the agents and plans that start inside the block.

    With a `path` they are appended to that file, which `ptcc trace` prints. Without one, each is printed on
    stderr when it ends, and `full` adds the prompts and replies, which a file always has.
    """
    if path is None:
        with listening(Printer(sys.stderr, full=full)):
            yield
    else:
        with closing(TraceFile(path)) as file, listening(file):
            yield
