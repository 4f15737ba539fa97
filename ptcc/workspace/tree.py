"""The files under a root, and the one place that keeps paths inside it."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from ptc_runtime.budget.meter import spend
from ptcc.workspace import globs

ROOT: Final = "."

_LONGEST_IGNORE_FILE: Final = 2**20
_CAUTIOUSLY: Final = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe would never open
_WITHOUT_LAST_SPACES: Final = re.compile(r"(?: *+(?:\\.|[^\\ ]))*+")


class _Line(NamedTuple):
    regex: str
    ignores: bool
    is_for_folders: bool


class IgnoreFile:
    """The rules of one `.gitignore`. A line is about what it matches, and not about what a folder holds.

    `pathspec` would not do: its regexes take exponential time on a line such as `*a*a*a*a*a*a*a*a*b`.
    """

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


_Ignores = tuple[tuple[int, IgnoreFile], ...]
"""Innermost first: how much of a path leads to the folder of some rules, and those rules."""


class Tree:
    """Its methods other than `resolve` take paths that `resolve` or `files` gave."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise ValueError(f"the workspace `{os.fspath(root)}` is not a folder")
        self._prefix = os.path.join(self.root, "")

    def resolve(self, path: str) -> str:
        """From the root, with forward slashes and with every link followed. Raises if it is outside."""
        real = os.path.join(os.path.realpath(os.path.join(self._prefix, path)), "")
        # After a loop of links `realpath` follows no more of them, and leaves a result that is not real.
        if not real.startswith(self._prefix) or os.path.realpath(real) != os.path.dirname(real):
            raise PermissionError(f"`{path}` is outside the workspace")
        return real[len(self._prefix) : -1].replace(os.sep, "/") or ROOT

    def as_written(self, path: str) -> str:
        """From the root, with no link followed. It is for rules to be tried on, and never to be opened."""
        return os.path.relpath(os.path.join(self._prefix, path), self._prefix).replace(os.sep, "/")

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._prefix + path)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with _naming(path):
            file = open(self._prefix + path, "rb", opener=_open_cautiously)  # noqa: SIM115
        with file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise OSError(f"`{path}` is not a regular file")
            yield file

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        with _naming(folder), os.scandir(self._prefix + folder) as entries:
            return list(entries)

    def files(self, folder: str, *, ignored: bool, depth: float = inf) -> Iterator[tuple[str, str]]:
        """The path of each file under `folder`, and where it leads. Links to folders are not followed."""
        above = None if ignored else self._ignores_above(folder)
        if above is None and not ignored:
            return
        pending = [(_as_prefix(folder), above, depth)]
        while pending:
            prefix, ignores, depth = pending.pop()
            entries = self.entries(prefix or ROOT)
            if ignores is not None and any(entry.name == ".gitignore" for entry in entries):
                ignores = self._with_rules(ignores, prefix)
            for entry in entries:
                spend()
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if ignores is not None and (entry.name == ".git" or _is_ignored(ignores, path, is_folder)):
                    continue
                if is_folder:
                    if depth > 0 and os.access(entry.path, os.R_OK | os.X_OK):
                        pending.append((path + "/", ignores, depth - 1))
                elif entry.is_file(follow_symlinks=False):
                    yield path, path
                elif entry.is_symlink() and (target := self._linked_file(path)) is not None:
                    yield path, target

    def is_ignored(self, folder: str) -> bool:
        return self._ignores_above(folder) is None

    def _linked_file(self, link: str) -> str | None:
        with suppress(PermissionError):
            if os.path.isfile(self._prefix + (target := self.resolve(link))):
                return target
        return None

    def _ignores_above(self, folder: str) -> _Ignores | None:
        """None if they ignore `folder` itself."""
        ignores, prefix = self._with_rules((), "", ".git/info/exclude"), ""
        for name in _as_prefix(folder).split("/")[:-1]:
            ignores = self._with_rules(ignores, prefix)
            if name == ".git" or _is_ignored(ignores, prefix + name, True):
                return None
            prefix += name + "/"
        return ignores

    def _with_rules(self, ignores: _Ignores, prefix: str, name: str = ".gitignore") -> _Ignores:
        try:
            with self.open(self.resolve(prefix + name)) as file:
                return ((len(prefix), parsed(os.fsdecode(file.read(_LONGEST_IGNORE_FILE)))), *ignores)
        except OSError:
            return ignores


def _is_ignored(ignores: _Ignores, path: str, is_folder: bool) -> bool:
    for start, rules in ignores:
        if (verdict := rules.ignores(path[start:], is_folder)) is not None:
            return verdict
    return False


def _as_prefix(folder: str) -> str:
    return "" if folder == ROOT else folder + "/"


def _open_cautiously(path: str, flags: int) -> int:
    return os.open(path, flags | _CAUTIOUSLY)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """The system's message would say where the root is."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"`{path}`: {error.strerror}") from None
