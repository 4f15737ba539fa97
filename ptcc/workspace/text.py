"""The one place where a workspace's files become text."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from io import TextIOWrapper
from typing import BinaryIO, Final, NamedTuple

from ptc_runtime.budget.meter import spend
from ptcc.encodings import BYTE_ORDER_MARKS, WESTERN, looks_western

_BLOCK: Final = 2**20
_LONGEST_LINE: Final = 2**24
_SNIFFED: Final = 8000
"""As for git, a file is binary if there is a zero among this many bytes."""
_ENOUGH_TO_GUESS: Final = 48
"""Bytes outside ASCII. With fewer, several encodings tend to fit equally well."""
_WIDE: Final = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_DECLARATION: Final = re.compile(rb"""(?:coding|charset)[=: ]\s*["']?([-\w]+)""")
"""As Python, editors, XML, HTML and CSS write it."""


class Encoding(NamedTuple):
    name: str
    is_doubtful: bool = False


def encoding_of(file: BinaryIO) -> Encoding | None:
    """None for a binary file."""
    start = file.read(_BLOCK) + file.readline(_BLOCK)
    file.seek(0)
    if start.startswith(BYTE_ORDER_MARKS):
        return Encoding(json.detect_encoding(start))
    if b"\0" in start[:_SNIFFED]:
        return None
    if _is_mostly_utf8(start):
        return Encoding("utf-8")
    if declared := _declared_in(start):
        return Encoding(declared)
    return Encoding(WESTERN) if looks_western(start) else _guess(start)


def blocks(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Runs of whole lines, each ending in `\\n` however it was saved."""
    with TextIOWrapper(file, encoding, errors="replace") as text:
        while block := text.read(_BLOCK):
            spend()
            yield block if block.endswith("\n") else block + text.readline(_LONGEST_LINE)


def _is_mostly_utf8(content: bytes) -> bool:
    """A stray byte must not garble all the rest. Other encodings make valid sequences only by chance."""
    if content.isascii():
        return True
    text = content.decode(errors="ignore")
    if not (stray := len(content) - len(text.encode())):
        return True
    return len(text) - len(text.encode("ascii", "ignore")) >= 3 * stray


def _declared_in(content: bytes) -> str | None:
    if found := _DECLARATION.search(b"\n".join(content[:_SNIFFED].split(b"\n")[:2])):
        with suppress(LookupError, UnicodeError):
            # A declaration that could be read as ASCII is wrong if it names an encoding that is not so.
            if found[0].decode(name := codecs.lookup(found[1].decode()).name, "replace") == found[0].decode():
                content[: content.rfind(b"\n") + 1 or None].decode(name)
                return name
    return None


def _guess(content: bytes) -> Encoding:
    from charset_normalizer import from_bytes

    # The library takes a few samples, which in source code could all miss the comments.
    telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
    if (best := from_bytes(telling, cp_exclusion=_WIDE).best()) is None:
        return Encoding(WESTERN, is_doubtful=True)
    evidence = len(telling) - len(telling.decode("ascii", "ignore"))
    return Encoding(best.encoding, is_doubtful=evidence < _ENOUGH_TO_GUESS)
