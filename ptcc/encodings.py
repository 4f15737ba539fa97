"""The one place where an encoding is guessed."""

import codecs
import json
import re
from typing import Final, NamedTuple

BYTE_ORDER_MARKS: Final = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

_ENOUGH_TO_GUESS: Final = 48
"""Bytes outside ASCII. With fewer, several encodings tend to fit equally well."""
_WIDE: Final = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_NOT_WESTERN: Final = re.compile(
    rb"""[\0\x81\x8d\x8f\x90\x9d]                   # stands for no character
       | [\x80-\xff]{4}                             # a word of Cyrillic, Greek or Japanese
       | [a-z][\xb1\xb3\xb6\xb9\xbc\xbe\xbf][a-z]   # a sign inside a word, where Polish has a letter""",
    re.VERBOSE,
)


class Encoding(NamedTuple):
    name: str
    is_doubtful: bool = False


UTF8: Final = Encoding("utf-8")
WESTERN: Final = Encoding("cp1252")


def encoding_of(content: bytes, declared: str | None = None) -> Encoding:
    """`declared` counts only if `content` is not Unicode."""
    if (unicode := json.detect_encoding(content)) != "utf-8" or _is_mostly_utf8(content):
        return Encoding(unicode)
    # The library rejects short Western text such as `€5` or `¿Qué?`, or takes it for UTF-16.
    if declared or not _NOT_WESTERN.search(content):
        return Encoding(declared) if declared else WESTERN
    from charset_normalizer import from_bytes

    # It takes a few samples, which in source code could all miss the comments.
    telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
    best = from_bytes(telling, cp_exclusion=_WIDE).best()
    evidence = len(telling) - len(telling.decode("ascii", "ignore"))
    return Encoding(best.encoding if best else WESTERN.name, not best or evidence < _ENOUGH_TO_GUESS)


def _is_mostly_utf8(content: bytes) -> bool:
    """A stray byte must not garble all the rest. Other encodings make valid sequences only by chance."""
    text = content.decode(errors="ignore")
    stray = len(content) - len(text.encode())
    return not stray or len(text) - len(text.encode("ascii", "ignore")) >= 3 * stray
