"""Data files in, and results out."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, Final

from ptc_runtime.printing import kind_name
from ptcc.cli.console import Misuse
from ptcc.cli.files import origin_of, read_text
from ptcc.json_text import writable

_LINES_SUFFIXES: Final = (".jsonl", ".ndjson")
_TRAILING_COMMA: Final = re.compile(r",\s*[\]}]")
_CAUSES: Final = [
    (re.compile(r"\Z"), "it ends too early"),
    (re.compile("```"), "a Markdown fence stands around it"),
    (re.compile(r"//|/\*|#"), "JSON has no comments"),
    (re.compile("['‘’“”]"), 'JSON strings take straight double quotes (")'),
    (re.compile(r"[\t\n]"), "a string holds a raw tab or line break, or has no closing quote"),
]


def read_context(path: str) -> dict[str, Any]:
    with _any_integer():
        context = _parse(read_text(path), origin_of(path))
    if type(context) is not dict:
        raise Misuse(
            f"--context takes a JSON object of inputs by name, but {origin_of(path)} holds a "
            f"{kind_name(context)} value: name it with --data NAME={path}"
        )
    return context


def read_data(path: str) -> Any:
    """The suffix says what a file holds. Without one it is JSON, or JSON Lines if it has several values."""
    suffix, origin = PurePath(path).suffix.lower(), origin_of(path)
    if suffix not in ("", ".json", *_LINES_SUFFIXES):
        raise Misuse(f"cannot read {path}: --data takes .json, .jsonl and .ndjson files, not {suffix}")
    content = read_text(path)
    with _any_integer():
        if suffix in _LINES_SUFFIXES:
            return _parse_lines(content, origin)
        try:
            return _parse(content, origin)
        except _SeveralValues:
            if suffix:
                raise
            return _parse_lines(content, origin)


class _SeveralValues(Misuse):
    pass


def _parse_lines(content: str, origin: str) -> list[Any]:
    # Files that were joined with `cat` have a byte-order mark at each joint.
    lines = [line.removeprefix("\ufeff") for line in content.split("\n")]
    return [_parse(line, origin, number) for number, line in enumerate(lines, 1) if line.strip()]


def _parse(content: str, origin: str, line: int | None = None) -> Any:
    """`line` is the number of the line of a JSON Lines file that `content` is."""
    try:
        return _DECODER.decode(content)
    except RecursionError:
        raise Misuse(f"{origin} is nested too deeply to read") from None
    except _RepeatedKey as repeated:
        place = origin if line is None else f"{origin}, line {line},"
        raise Misuse(f"{place} has the key {json.dumps(repeated.args[0])} twice in one object") from None
    except json.JSONDecodeError as error:
        if not content.strip():
            raise Misuse(f"{origin} is empty") from None
        place = f"{origin}, line {line or error.lineno}, column {error.colno},"
        if line is not None:
            spread = "its value goes on past the line, as only a .json file's can"
            cause = spread if error.pos == len(content) else _cause(error)
            raise Misuse(f"{place} is not JSON Lines: {cause}") from None
        if error.msg == "Extra data" and content[: error.pos].rstrip(" \t").endswith("\n"):
            raise _SeveralValues(
                f"{place} goes on after the JSON value: if it is JSON Lines, give --data a .jsonl file"
            ) from None
        raise Misuse(f"{place} is not JSON: {_cause(error)}") from None


def _cause(error: json.JSONDecodeError) -> str:
    content, at = error.doc, error.pos
    if _TRAILING_COMMA.match(content, len(content[: at + 1].rstrip("]}").rstrip()) - 1):
        return "a comma stands before a closing bracket"
    if error.msg.startswith("Unterminated string"):
        return "this string has no closing quote"
    found = json.dumps(content[at : at + 20].partition("\n")[0], ensure_ascii=False)
    return next((cause for sign, cause in _CAUSES if sign.match(content, at)), f"did not expect {found}")


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise _RepeatedKey(key)
            seen.add(key)
    return entries


_DECODER: Final = json.JSONDecoder(object_pairs_hook=_object)


def as_json(value: Any, *, indented: bool) -> str:
    """Of a Step's value. Raises `Fault` if writing it would lose an entry of a map."""
    with _any_integer():
        return json.dumps(writable(value), ensure_ascii=False, indent=2 if indented else None)


@contextmanager
def _any_integer() -> Iterator[None]:
    """JSON and PTC-Lisp have longer integers than Python converts by default."""
    most = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(most)
