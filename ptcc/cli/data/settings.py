"""What the user has said about how one data file is to be read."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

from ptc_runtime.signatures.types import canonical
from ptcc.cli.console import UsageError, flag_for

FORMATS: Final = ("json", "jsonl", "csv", "tsv", "text", "lines")


@dataclass(frozen=True)
class Settings:
    """Each field is an option. What is None is worked out from the file."""

    data_format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    short_rows: str = "refuse"
    skip_line: tuple[int, ...] = ()
    nil: tuple[str, ...] = ()
    text_column: tuple[str, ...] = ()


def settings_by_input(given: Mapping[str, Sequence[str]], inputs: Sequence[str]) -> dict[str, Settings]:
    """`given` has each option's values: `VALUE` is for every input, and `NAME=VALUE` for one."""
    names = {canonical(name): name for name in inputs}
    chosen: dict[str, dict[str, Any]] = {name: {} for name in inputs}
    for option, entries in given.items():
        if entries and not inputs:
            raise UsageError(f"{flag_for(option)} is for the files of --data, and there is none")
        aimed = [_target_and_value(option, entry, names) for entry in entries]
        for name, fields in chosen.items():
            values = [value for target in (None, name) for aim, value in aimed if aim == target]
            if values:
                fields[option] = tuple(values) if getattr(Settings, option) == () else values[-1]
    return {name: Settings(**fields) for name, fields in chosen.items()}


def _target_and_value(option: str, entry: str, names: Mapping[str, str]) -> tuple[str | None, Any]:
    name, equals, rest = entry.partition("=")
    target = names.get(canonical(name)) if equals else None
    value = entry if target is None else rest
    if option not in _PARSERS:
        return target, value.strip()
    parse, expected = _PARSERS[option]
    try:
        return target, parse(value)
    except (ValueError, LookupError):
        if name and equals and target is None:
            raise UsageError(f"{flag_for(option)} {entry}: --data gives no input `{name}`") from None
        raise UsageError(f"{flag_for(option)} takes {expected}, not `{value}`") from None


def _one_of(*choices: str) -> Callable[[str], str]:
    return lambda value: choices[choices.index(value.lower())]


def _encoding(name: str) -> str:
    "".encode(name)  # refuses such codecs as base64, which are not for text
    return codecs.lookup(name).name


def _delimiter(value: str) -> str:
    character = {"tab": "\t", "\\t": "\t"}.get(value, value)
    if len(character) != 1 or character in '"\r\n':
        raise ValueError(value)
    return character


def _count(value: str) -> int:
    if not value.isdecimal():
        raise ValueError(value)
    return int(value)


_PARSERS: Final[dict[str, tuple[Callable[[str], Any], str]]] = {
    "data_format": (_one_of(*FORMATS), f"one of {', '.join(FORMATS)}"),
    "encoding": (_encoding, "the name of an encoding, such as utf-8, cp1252 or shift-jis"),
    "delimiter": (_delimiter, "one character or `tab`"),
    "decimal": (_one_of("point", "comma"), "`point` or `comma`"),
    "header_row": (_count, "the number of a line, or 0 for no header"),
    "footer_rows": (_count, "a count of rows"),
    "short_rows": (_one_of("refuse", "pad"), "`refuse` or `pad`"),
    "skip_line": (_count, "the number of a line"),
}
