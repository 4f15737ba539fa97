"""A data file's bytes as text."""

import re
from typing import Final

from ptcc.cli.console import UsageError, quoted, warn
from ptcc.cli.files import Undecodable, decode, origin_of, read_bytes
from ptcc.encodings import UTF8, WESTERN, encoding_of

_BINARY: Final = {
    b"PK\x03\x04": "a workbook or a ZIP archive: save or unpack it as CSV",
    b"\xd0\xcf\x11\xe0\xa1\xb1": "an Excel workbook: save it as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it, as in `zcat FILE | ptcc ... --data NAME=-`",
    b"PAR1\x15": "a Parquet file: export it as CSV or JSON",
    b"SQLite format 3\0": "an SQLite database: export a table as CSV or JSON",
    b"%PDF-": "a PDF document, not text",
}
_ADVICE: Final = "name its encoding with --encoding, or save it as UTF-8"
_UTF8_LETTER: Final = re.compile(rb"\xc3[\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]|\xef\xbb\xbf")
_NOT_ASCII: Final = re.compile(r"[^\0-\x7f]")


def read_data_text(path: str, encoding: str | None, advice: str = _ADVICE) -> str:
    """`advice` is for a file in another encoding."""
    content, origin = read_bytes(path), origin_of(path)
    for opening, kind in _BINARY.items():
        if content.startswith(opening):
            raise UsageError(f"{origin} is {kind}")
    try:
        return decode(content, origin, encoding).removeprefix("\ufeff")
    except Undecodable as fault:
        found = None if encoding else encoding_of(content)
        if found == UTF8 or (found == WESTERN and _UTF8_LETTER.search(content)):
            raise UsageError(f"{fault.problem}, though other parts of it are: {advice}") from None
        if found != WESTERN:
            raise UsageError(f"{fault.problem}: {advice}") from None
    text = decode(content, origin, WESTERN.name)
    warn(
        f"{origin} is not UTF-8 and was read as Windows-1252, which gives {quoted(_sample(text))}: "
        f"to be sure, {advice}"
    )
    return text


def _sample(text: str) -> str:
    """What stands around the first character that another encoding might read otherwise."""
    at = next(_NOT_ASCII.finditer(text)).start()
    return text[max(0, at - 15) : at].rpartition("\n")[2] + text[at : at + 20].partition("\n")[0]
