"""The one place where a workspace's files become text."""

import json
from collections.abc import Iterator
from io import TextIOWrapper
from typing import BinaryIO, Final

from ptc_runtime.meter import spend

_BLOCK: Final = 2**20
_LONGEST_LINE: Final = 2**24
_SNIFFED: Final = 8000
"""As for git, a file is binary if there is a zero among this many bytes."""
_WESTERN: Final = "cp1252"
_BYTE_ORDER_MARKS: Final = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


def blocks(file: BinaryIO, encoding: str | None = None) -> Iterator[str] | None:
    """Runs of whole lines, each ending in `\\n` however it was saved. None for a binary file."""
    if encoding is None:
        if (encoding := _encoding_of(file.read(_BLOCK) + file.readline(_BLOCK))) is None:
            return None
        file.seek(0)
    return _blocks(TextIOWrapper(file, encoding, errors="replace"))


def _blocks(text: TextIOWrapper) -> Iterator[str]:
    with text:
        while block := text.read(_BLOCK):
            spend()
            yield block if block.endswith("\n") else block + text.readline(_LONGEST_LINE)


def _encoding_of(start: bytes) -> str | None:
    if start.startswith(_BYTE_ORDER_MARKS):
        return json.detect_encoding(start)
    if b"\0" in start[:_SNIFFED]:
        return None
    try:
        start.decode()
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data" or len(start) < _BLOCK:
            from charset_normalizer import from_bytes

            # A few accents fit many code pages equally well, and the library would pick the first by name.
            likeliest = from_bytes(start, cp_isolation=[_WESTERN]).best() or from_bytes(start).best()
            return _WESTERN if likeliest is None else likeliest.encoding
    return "utf-8"
