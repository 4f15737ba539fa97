"""JSON and JSON Lines, with the likely cause of each fault."""

import json
import re
from typing import Any, Final

from ptcc.cli.console import UsageError
from ptcc.json_text import RepeatedKey, any_integer, without_repeats

_TRAILING_COMMA: Final = re.compile(r",\s*[\]}]")
_CAUSES: Final = [
    (re.compile(r"\Z"), "it ends too early"),
    (re.compile("```"), "a Markdown fence stands around it"),
    (re.compile(r"//|/\*|#"), "JSON has no comments"),
    (re.compile("['‘’“”]"), 'JSON strings take straight double quotes (")'),
    (re.compile(r"[\t\n]"), "a string holds a raw tab or line break, or has no closing quote"),
]


class SeveralValues(UsageError):
    pass


def parse_json_lines(content: str, origin: str) -> list[Any]:
    # Files that were joined with `cat` have a byte-order mark at each joint.
    lines = [line.removeprefix("\ufeff") for line in content.split("\n")]
    return [parse_json(line, origin, number) for number, line in enumerate(lines, 1) if line.strip()]


def parse_json(content: str, origin: str, line: int | None = None) -> Any:
    """`line` is the number of the line of a JSON Lines file that `content` is."""
    try:
        with any_integer():
            return _DECODER.decode(content)
    except RecursionError:
        raise UsageError(f"{origin} is nested too deeply to read") from None
    except RepeatedKey as repeated:
        place = origin if line is None else f"{origin}, line {line},"
        raise UsageError(f"{place} {repeated}") from None
    except json.JSONDecodeError as error:
        if not content.strip():
            raise UsageError(f"{origin} is empty") from None
        place = f"{origin}, line {line or error.lineno}, column {error.colno},"
        if line is not None:
            spread = "its value goes on past the line, as only a .json file's can"
            cause = spread if error.pos == len(content) else _cause(error)
            raise UsageError(f"{place} is not JSON Lines: {cause}") from None
        if error.msg == "Extra data" and content[: error.pos].rstrip(" \t").endswith("\n"):
            raise SeveralValues(
                f"{place} goes on after the JSON value: if it is JSON Lines, give --data a .jsonl file"
            ) from None
        raise UsageError(f"{place} is not JSON: {_cause(error)}") from None


def _cause(error: json.JSONDecodeError) -> str:
    content, at = error.doc, error.pos
    if _TRAILING_COMMA.match(content, len(content[: at + 1].rstrip("]}").rstrip()) - 1):
        return "a comma stands before a closing bracket"
    if error.msg.startswith("Unterminated string"):
        return "this string has no closing quote"
    found = json.dumps(content[at : at + 20].partition("\n")[0], ensure_ascii=False)
    return next((cause for sign, cause in _CAUSES if sign.match(content, at)), f"did not expect {found}")


_DECODER: Final = json.JSONDecoder(object_pairs_hook=without_repeats)
