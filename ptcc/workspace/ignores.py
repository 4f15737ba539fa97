"""The rules of one `.gitignore` file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Final, NamedTuple

from ptc_runtime.budget.meter import spend
from ptcc.workspace import globs

_WITHOUT_LAST_SPACES: Final = re.compile(r"(?: *+(?:\\.|[^\\ ]))*+")


class _Line(NamedTuple):
    regex: str
    ignores: bool
    is_for_folders: bool


class IgnoreFile:
    """As in git, a line is about what it matches, and says nothing of what a folder holds."""

    def __init__(self, text: str) -> None:
        lines = list(_lines(text))[::-1]  # the last one that matches decides
        self._for_folders = _Choice(lines)
        self._for_files = _Choice([line for line in lines if not line.is_for_folders])

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """`path` starts beside the file. None if no line is about it."""
        choice = self._for_folders if is_folder else self._for_files
        found = choice.match(path)
        return choice.lines[found.lastindex - 1].ignores if found and found.lastindex else None


parsed: Final = lru_cache(maxsize=256)(IgnoreFile)


class _Choice:
    """One regex, with a group for each line."""

    def __init__(self, lines: list[_Line]) -> None:
        self.lines, self.match = lines, re.compile("|".join(f"({line.regex})" for line in lines)).match


def _lines(text: str) -> Iterator[_Line]:
    for written in text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n"):
        spend()
        line = next(_WITHOUT_LAST_SPACES.finditer(written))[0]
        if line.startswith("#") or "//" in line or not (pattern := line.removeprefix("!").removesuffix("/")):
            continue
        pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
        # Git's `a/**` leaves out the folder itself, so that a later line can bring back what is in it.
        if pattern.endswith("/**"):
            pattern += "/*"
        with suppress(ValueError):  # a line that makes no sense matches nothing
            yield _Line(globs.as_regex(pattern, braces=False), not line.startswith("!"), line.endswith("/"))
