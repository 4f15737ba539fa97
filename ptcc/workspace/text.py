"""The one place where a workspace's files become text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from io import TextIOWrapper
from typing import BinaryIO, Final

from ptc_runtime.budget.meter import spend
from ptcc.encodings import BYTE_ORDER_MARKS, UTF8, Encoding, encoding_of

_BLOCK: Final = 2**20
_LONGEST_LINE: Final = 2**24
_SNIFFED: Final = 8000
"""As for git, a file is binary if there is a zero among this many bytes."""
_DECLARATION: Final = re.compile(rb"""(?:coding|charset)[=: ]\s*["']?([-\w]+)""")
"""As Python, editors, XML, HTML and CSS write it."""


def file_encoding(file: BinaryIO) -> Encoding | None:
    """None for a binary file."""
    start = file.read(_BLOCK) + file.readline(_BLOCK)
    file.seek(0)
    if b"\0" in start[:_SNIFFED] and not start.startswith(BYTE_ORDER_MARKS):
        return None
    return UTF8 if start.isascii() else encoding_of(start, _declared_in(start))


def blocks(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Runs of whole lines, each ending in `\\n` however it was saved."""
    with TextIOWrapper(file, encoding, errors="replace") as text:
        while block := text.read(_BLOCK):
            spend()
            yield block if block.endswith("\n") else block + text.readline(_LONGEST_LINE)


def _declared_in(content: bytes) -> str | None:
    if found := _DECLARATION.search(b"\n".join(content[:_SNIFFED].split(b"\n")[:2])):
        with suppress(LookupError, UnicodeError):
            # A declaration that could be read as ASCII is wrong if it names an encoding that is not so.
            if found[0].decode(name := codecs.lookup(found[1].decode()).name, "replace") == found[0].decode():
                content[: content.rfind(b"\n") + 1 or None].decode(name)
                return name
    return None
