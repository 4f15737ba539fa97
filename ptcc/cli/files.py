"""The one place where the user's files become text, and where results become files."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Final, NamedTuple, cast

from ptc_runtime import Signature
from ptc_runtime.text.source import LINE_BREAK
from ptcc.cli.console import UsageError, quoted
from ptcc.compiler.diagnostics import CompileError
from ptcc.compiler.header import declared_in
from ptcc.encodings import BYTE_ORDER_MARKS
from ptcc.storage import replace

STDIN: Final = "-"

_DATA_SUFFIXES: Final = (".json", ".jsonl", ".csv", ".tsv")


class Undecodable(UsageError):
    def __init__(self, place: str, error: UnicodeDecodeError, encoding: str) -> None:
        name = encoding.removesuffix("-sig").upper()
        self.problem = f"{place} is not {name} text (byte 0x{error.object[error.start]:02X})"
        super().__init__(f"{self.problem}: save it as UTF-8")


class Source(NamedTuple):
    origin: str
    """What messages call it."""
    text: str

    @property
    def signature(self) -> Signature | None:
        try:
            return declared_in(self.text).signature
        except CompileError:  # which running or checking it reports
            return None


def origin_of(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_source(path: str) -> Source:
    return Source(origin_of(path), read_text(path))


def chosen_source(path: str | None, expression: str | None) -> Source:
    """For the commands that take a file or `-e`."""
    if path is not None and expression is None:
        if path.startswith("(") and not os.path.exists(path):
            raise UsageError(f"there is no file {quoted(path)}: put -e before a program's own text")
        if path.lower().endswith(_DATA_SUFFIXES):
            raise UsageError(
                f"{path} is not a program: data goes in --data NAME=FILE, and a plan to `ptcc plan`"
            )
        return read_source(path)
    if path is not None or expression is None:
        raise UsageError("give one program: a FILE, `-` for standard input, or `-e EXPR`")
    try:
        expression.encode()
    except UnicodeEncodeError:  # bytes that the locale could not decode
        expression = decode(os.fsencode(expression), "the expression")
    return Source("<expr>", expression)


def require_one_reader(paths: Iterable[str | None]) -> None:
    if sum(path == STDIN for path in paths) > 1:
        raise UsageError("standard input can be read only once, but `-` stands for two things")


def read_text(path: str) -> str:
    return decode(read_bytes(path), origin_of(path))


def read_bytes(path: str) -> bytes:
    try:
        return _stdin().read() if path == STDIN else Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {origin_of(path)}: {error.strerror}") from None


def write_file(path: Path, content: bytes) -> None:
    with writing(path):
        replace(path, content)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def stdin_lines() -> Iterator[str]:
    """Each as soon as it arrives."""
    try:
        yield from TextIOWrapper(_stdin(), json.detect_encoding(_stdin().peek(4)))
    except UnicodeDecodeError as error:
        raise Undecodable(origin_of(STDIN), error, error.encoding) from None


def _stdin() -> BufferedReader:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    return cast(BufferedReader, sys.stdin.buffer)


def decode(content: bytes, origin: str, encoding: str | None = None) -> str:
    return with_newlines(decode_exactly(content, origin, encoding))


def with_newlines(text: str) -> str:
    """Every line ends in `\\n`, however it was saved."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_exactly(content: bytes, origin: str, encoding: str | None) -> str:
    """A byte-order mark overrules `encoding`."""
    if encoding is None or content.startswith(BYTE_ORDER_MARKS):
        # JSON's rule fits Lisp too: a byte-order mark, or else the zero bytes around a first ASCII character.
        encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        place = f"{origin}, line {len(LINE_BREAK.findall(before)) + 1},"
        raise Undecodable(place, error, encoding) from None
    except UnicodeError:  # a few codecs, such as `idna`, name no place
        raise UsageError(f"{origin} is not {encoding.upper()} text") from None
