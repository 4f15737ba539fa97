"""The one place where the user's files become text."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Final, NamedTuple, cast

from ptc_runtime.source import LINE_BREAK
from ptcc.cli.console import Misuse

STDIN: Final = "-"


class Source(NamedTuple):
    origin: str
    """What messages call it."""
    text: str


def origin_of(path: str) -> str:
    return "<stdin>" if path == STDIN else path


def read_source(path: str) -> Source:
    return Source(origin_of(path), read_text(path))


def chosen_source(path: str | None, expression: str | None) -> Source:
    """For the commands that take a file or `-e`."""
    if path is not None and expression is None:
        return read_source(path)
    if path is not None or expression is None:
        raise Misuse("give one program: a FILE, `-` for standard input, or `-e EXPR`")
    try:
        expression.encode()
    except UnicodeEncodeError:  # bytes that the locale could not decode
        expression = _decode(os.fsencode(expression), "the expression")
    return Source("<expr>", expression)


def require_one_reader(paths: Iterable[str | None]) -> None:
    if sum(path == STDIN for path in paths) > 1:
        raise Misuse("standard input can be read only once, but `-` stands for two things")


def read_text(path: str) -> str:
    """Every line ends in `\\n`, however it was saved."""
    try:
        content = _stdin().read() if path == STDIN else Path(path).read_bytes()
    except OSError as error:
        raise Misuse(f"cannot read {origin_of(path)}: {error.strerror}") from None
    return _decode(content, origin_of(path))


def stdin_lines() -> Iterator[str]:
    """Each as soon as it arrives."""
    try:
        yield from TextIOWrapper(_stdin(), json.detect_encoding(_stdin().peek(4)))
    except UnicodeDecodeError as error:
        raise _undecodable(origin_of(STDIN), error) from None


def _stdin() -> BufferedReader:
    if sys.stdin is None:
        raise Misuse("standard input is closed")
    return cast(BufferedReader, sys.stdin.buffer)


def _decode(content: bytes, origin: str) -> str:
    # JSON's rule fits Lisp too: a byte-order mark, or else the zero bytes around a first ASCII character.
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        raise _undecodable(f"{origin}, line {len(LINE_BREAK.findall(before)) + 1},", error) from None
    return LINE_BREAK.sub("\n", text) if "\r" in text else text


def _undecodable(place: str, error: UnicodeDecodeError) -> Misuse:
    byte = error.object[error.start]
    return Misuse(f"{place} is not {error.encoding.upper()} text (byte 0x{byte:02X}): save it as UTF-8")
