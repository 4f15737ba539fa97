"""The files of `--data` and `--context` as values. What a file leaves in doubt is refused or warned of."""

import re
from pathlib import PurePath
from typing import Any, Final

from ptc_runtime.signatures.types import MAP, STRING, ListOf, Record, Type
from ptc_runtime.values.printing import kind_name
from ptcc.cli.console import UsageError, quoted, warn
from ptcc.cli.data.json_files import SeveralValues, parse_json, parse_json_lines
from ptcc.cli.data.rows import likely_delimiters
from ptcc.cli.data.settings import FORMATS, Settings
from ptcc.cli.data.tables import item_of, parse_table, required
from ptcc.cli.files import Undecodable, decode_exactly, origin_of, read_bytes, with_newlines
from ptcc.encodings import UTF8, WESTERN, encoding_of

_SUFFIXES: Final = {
    ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
    ".txt": "text", ".text": "text", ".log": "text", ".md": "text",
}  # fmt: skip
_WHICH_FORMAT: Final = f"say what it holds with --data-format {'|'.join(FORMATS)}"
_JSON_OPENINGS: Final = {"text": ('"',), "lines": ("[", '"'), "csv": ("[", "{")}
"""JSON that gives the same type as each format does."""
_MEANT_AS_JSON: Final = re.compile(r"\s*(?:[\[{]|```json|//|/\*)")
_TIGHT_DELIMITER: Final = re.compile(r'[,;|](?:[^ \n]| ")|\t')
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


def read_context(path: str) -> dict[str, Any]:
    context = parse_json(with_newlines(read_data_text(path, None, "save it as UTF-8")), origin_of(path))
    if type(context) is not dict:
        raise UsageError(
            f"--context takes a JSON object of inputs by name, but {origin_of(path)} holds a "
            f"{kind_name(context)} value: name it with --data NAME={path}"
        )
    return context


def read_data(path: str, settings: Settings, declared: Type | None) -> Any:
    """`declared` is the input's type in the program's signature."""
    exact, origin = read_data_text(path, settings.encoding), origin_of(path)
    text = with_newlines(exact)
    chosen = settings.data_format
    if chosen is None and (suffix := PurePath(path).suffix.lower()):
        chosen = _by_suffix(suffix, text, origin, settings, declared)
    elif chosen is None:
        implied = _implied(settings, declared)
        if implied is None or text.lstrip().startswith(_JSON_OPENINGS[implied]):
            try:
                return _any_json(text, origin)
            except UsageError as fault:
                if implied not in ("text", "lines") and _MEANT_AS_JSON.match(text):
                    raise UsageError(f"{fault}; if it is not JSON, give --data-format") from None
        chosen = implied or _by_content(text, origin)
    match chosen:
        case "json":
            return parse_json(text, origin)
        case "jsonl":
            return parse_json_lines(text, origin)
        case "text":
            return text
        case "lines":
            return text.removesuffix("\n").split("\n") if text else []
    return parse_table(exact, origin, "\t" if chosen == "tsv" else ",", settings, declared)


def _implied(settings: Settings, declared: Type | None) -> str | None:
    """The format that the options or the signature leave for a file that is not JSON."""
    if required(declared) == STRING:
        return "text"
    if (item := item_of(declared)) == STRING:
        return "lines"
    rows = isinstance(item, Record | ListOf) or item == MAP
    return "csv" if rows or settings.delimiter or settings.header_row is not None else None


def _by_suffix(suffix: str, text: str, origin: str, settings: Settings, declared: Type | None) -> str:
    chosen = _SUFFIXES.get(suffix)
    if chosen not in (None, "text"):
        return chosen
    if implied := _implied(settings, declared):
        return implied
    if chosen is None:
        raise UsageError(f"{origin} has the unknown suffix {suffix}: {_WHICH_FORMAT}")
    if suffix == ".txt" and "\t" in text.partition("\n")[0].strip() and "\t" in likely_delimiters(text):
        warn(f"{origin} was read as text, but may be a table: give --data-format tsv or --data-format text")
    return chosen


def _any_json(text: str, origin: str) -> Any:
    """One value or, if there are several, JSON Lines."""
    try:
        return parse_json(text, origin)
    except SeveralValues:
        return parse_json_lines(text, origin)


def _by_content(text: str, origin: str) -> str:
    if not text.strip():
        raise UsageError(f"{origin} is empty")
    if "\n" not in text.strip() and not _TIGHT_DELIMITER.search(text):
        return "text"
    if "\n" in text.strip() and likely_delimiters(text):
        if not _TIGHT_DELIMITER.search(text):
            raise UsageError(f"{origin} could be a table or prose: {_WHICH_FORMAT}")
        return "csv"
    warn(f"{origin} was read as one text: --data-format text confirms that, and csv or lines splits it")
    return "text"


def read_data_text(path: str, encoding: str | None, advice: str = _ADVICE) -> str:
    """`advice` is for a file in another encoding."""
    content, origin = read_bytes(path), origin_of(path)
    for opening, kind in _BINARY.items():
        if content.startswith(opening):
            raise UsageError(f"{origin} is {kind}")
    try:
        return decode_exactly(content, origin, encoding).removeprefix("\ufeff")
    except Undecodable as fault:
        found = None if encoding else encoding_of(content)
        if found == UTF8 or (found == WESTERN and _UTF8_LETTER.search(content)):
            raise UsageError(f"{fault.problem}, though other parts of it are: {advice}") from None
        if found != WESTERN:
            raise UsageError(f"{fault.problem}: {advice}") from None
    text = decode_exactly(content, origin, WESTERN.name)
    sample = quoted(_sample(with_newlines(text)))
    warn(f"{origin} is not UTF-8 and was read as Windows-1252, which gives {sample}: to be sure, {advice}")
    return text


def _sample(text: str) -> str:
    """What stands around the first character that another encoding might read otherwise."""
    at = next(_NOT_ASCII.finditer(text)).start()
    return text[max(0, at - 15) : at].rpartition("\n")[2] + text[at : at + 20].partition("\n")[0]
