"""What a file's bytes say about its encoding."""

import codecs
import re
from typing import Final

BYTE_ORDER_MARKS: Final = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
WESTERN: Final = "cp1252"

_NOT_WESTERN: Final = re.compile(
    rb"""[\0\x81\x8d\x8f\x90\x9d]                   # stands for no character
       | [\x80-\xff]{4}                             # a word of Cyrillic, Greek or Japanese
       | [a-z][\xb1\xb3\xb6\xb9\xbc\xbe\xbf][a-z]   # a sign inside a word, where Polish has a letter""",
    re.VERBOSE,
)


def looks_western(content: bytes) -> bool:
    """Whether bytes that are not UTF-8 make sense in `WESTERN`."""
    return _NOT_WESTERN.search(content) is None
