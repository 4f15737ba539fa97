"""The tools that only read. Their docstrings are what a model is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import BinaryIO, Final, Literal, TypedDict, TypeVar

from ptc_runtime import Limits
from ptc_runtime.budget.meter import METER, Meter, out_of_wall_time, spend
from ptc_runtime.concurrency.scheduler import cancellation, is_cancelled
from ptc_runtime.run.state import RUN
from ptc_runtime.text.regexes import Regex, compile_regex
from ptcc.workspace import globs
from ptcc.workspace.policy import Authorizer
from ptcc.workspace.text import blocks, file_encoding
from ptcc.workspace.tree import ROOT, Tree

T = TypeVar("T")

_LONGEST_READ: Final = 2**24
_MOST_RESULTS: Final = 100_000
_LONGEST_HIT: Final = 2000
_LONGEST_SEARCH: Final = 30
"""Seconds, in a run that has no `wall_timeout`."""
_MOST_MEMORY: Final = 2**30


class Hit(TypedDict):
    path: str
    line: int
    text: str


class ListedFile(TypedDict):
    name: str
    kind: Literal["file", "dir", "link", "other"]
    size: int


@dataclass(frozen=True)
class FileTools:
    tree: Tree
    authorizer: Authorizer

    def read(self, path: str, offset: int = 0, limit: int | None = None, encoding: str | None = None) -> str:
        """The text of a file: all of it, or `limit` lines after skipping `offset` lines."""
        if offset < 0 or (limit is not None and limit < 0):
            raise ValueError("offset and limit count lines, and cannot be negative")
        with metered(), self.tree.open(self.tree.resolve(path)) as file:
            parts = blocks(file, encoding or _require_encoding(file, path))
            if offset or limit is not None:
                lines = chain.from_iterable(map(_lines, parts))
                parts = islice(islice(lines, offset, None), limit)
            kept, size = [], 0
            for part in parts:
                kept.append(part)
                if (size := size + len(part)) > _LONGEST_READ:
                    raise ValueError(f"`{path}` is too long to read at once: give `offset` and `limit`")
            return "".join(kept)

    def glob(self, pattern: str, path: str = ROOT, ignored: bool = False) -> list[str]:
        """The sorted paths of the files that match a pattern such as `src/**/*.{ts,tsx}`.

        With `ignored`, those that .gitignore hides are listed too.
        """
        with metered():
            found = self._matching("glob", pattern, path, ignored)
            return sorted(_bounded_list((path for path, _ in found), "files"))

    def grep(
        self,
        pattern: str,
        path: str = ROOT,
        glob: str | None = None,
        ignore_case: bool = False,
        ignored: bool = False,
    ) -> list[Hit]:
        """The lines that match a regex, in the file or under the folder `path`. Lines count from 1.

        `glob`, such as `*.py`, picks the files. With `ignored`, those that .gitignore hides are searched too.
        """
        with metered():
            regex = compile_regex(("(?iu)" if ignore_case else "") + pattern)
            if not self.tree.is_folder(start := self.tree.resolve(path)):
                self._require_readable(path)
                return _bounded_list(self._hits(regex, start, start, is_named=True), "lines")
            files = sorted(self._matching("grep", globs.at_any_depth(glob), path, ignored))
            return _bounded_list(chain.from_iterable(self._hits(regex, *file) for file in files), "lines")

    def ls(self, path: str = ROOT) -> list[ListedFile]:
        """What a folder holds, by name. `kind` is "file", "dir", "link" or "other". `size` is in bytes."""
        folder = self.tree.resolve(path)
        listed: list[ListedFile] = []
        for entry in sorted(self.tree.entries(folder), key=lambda entry: entry.name):
            if self.authorizer.path_restriction("ls", f"{folder}/{entry.name}".removeprefix("./")):
                continue
            if entry.is_file(follow_symlinks=False):
                listed.append(ListedFile(name=entry.name, kind="file", size=entry.stat().st_size))
            elif entry.is_symlink():
                listed.append(ListedFile(name=entry.name, kind="link", size=0))
            else:
                listed.append(ListedFile(name=entry.name, kind="dir" if entry.is_dir() else "other", size=0))
        return listed

    def program(self, path: str) -> str:
        """Not a tool. A failure quotes the source, so the policy has a say."""
        self._require_readable(path)
        return self.read(path)

    def _require_readable(self, path: str) -> None:
        if self._is_hidden("read", self.tree.as_written(path), self.tree.resolve(path)):
            raise PermissionError(f"the policy does not let `{path}` be read freely")

    def _matching(self, tool: str, pattern: str, base: str, ignored: bool) -> Iterator[tuple[str, str]]:
        """The path of each file, and where it leads."""
        if not self.tree.is_folder(folder := self.tree.resolve(base)):
            raise NotADirectoryError(f"there is no folder `{base}`")
        if not ignored and self.tree.is_ignored(folder):
            raise ValueError(f"git ignores `{base}`: to search it, set `ignored` to true")
        named, rest = globs.split(pattern, base)
        if not self.tree.is_folder(folder := self.tree.resolve(named)):
            return
        matches, start = globs.matcher(rest), 0 if folder == ROOT else len(folder) + 1
        for path, target in self.tree.files(folder, ignored=ignored, depth=globs.depth(rest)):
            if matches(path[start:]) and self._may_show(tool, path, target):
                yield path, target

    def _may_show(self, tool: str, path: str, target: str) -> bool:
        # The call was allowed for its folder, which a link may lead out of.
        if target != path and self.authorizer.decide(tool, target) != "allow":
            return False
        return not (self._is_hidden(tool, path) or (tool == "grep" and self._is_hidden("read", path, target)))

    def _is_hidden(self, tool: str, *names: str) -> bool:
        return any(self.authorizer.path_restriction(tool, name) for name in set(names))

    def _hits(self, regex: Regex, path: str, target: str, is_named: bool = False) -> Iterator[Hit]:
        try:
            with self.tree.open(target) as file:
                if (encoding := file_encoding(file)) is None:
                    if is_named:
                        raise ValueError(f"`{path}` is a binary file")
                    return
                first, doubt = 1, f"[encoding guessed: {encoding.name}]" if encoding.is_doubtful else ""
                for block in blocks(file, encoding.name):
                    if not regex.required or regex.required in block:
                        for number, line in _search(regex, block, first):
                            text = _shortened(line) + ("" if line.isascii() else doubt)
                            yield Hit(path=path, line=number, text=text)
                    first += block.count("\n")
        except (FileNotFoundError, PermissionError):
            if is_named:
                raise


def _require_encoding(file: BinaryIO, path: str) -> str:
    if (encoding := file_encoding(file)) is None:
        raise ValueError(f"`{path}` is a binary file; if it is text, give its `encoding`")
    if encoding.is_doubtful:
        raise ValueError(f"`{path}` is not UTF-8: give its `encoding`, which may be {encoding.name}")
    return encoding.name


def _search(regex: Regex, block: str, first: int) -> Iterator[tuple[int, str]]:
    quick, short = regex.quick.search if regex.quick else regex.search, regex.quick_limit
    for number, line in enumerate(block.removesuffix("\n").split("\n"), first):
        if quick(line) if len(line) < short else regex.search(line):
            yield number, line
        if not number & 255:
            spend()


def _lines(block: str) -> list[str]:
    """`splitlines` would also break at a form feed, and so disagree with an editor."""
    *whole, last = block.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _shortened(line: str) -> str:
    return (
        line
        if len(line) <= _LONGEST_HIT
        else f"{line[:_LONGEST_HIT]}[truncated from {len(line):,} characters]"
    )


def _bounded_list(results: Iterator[T], what: str) -> list[T]:
    """A list has no place for a mark, so one that would have to be cut is an error."""
    if len(listed := list(islice(results, _MOST_RESULTS + 1))) > _MOST_RESULTS:
        raise ValueError(f"more than {_MOST_RESULTS:,} {what} match: narrow the pattern or the path")
    return listed


def raise_if_cancelled() -> None:
    """Raises if the run that called this tool no longer waits for it."""
    if (run := RUN.get(None)) is not None:
        if not run.meter.wall_time_left():
            raise out_of_wall_time(run.meter.limits)
        if run.meter.stopped is not None or is_cancelled(run.scope):
            raise cancellation()


class _SearchMeter(Meter):
    def check_time(self) -> float:
        raise_if_cancelled()
        try:
            return super().check_time()
        except Exception:
            raise TimeoutError(f"it took more than {self.limits.timeout:g} s: search fewer files") from None


@contextmanager
def metered() -> Iterator[None]:
    """No run's meter reaches the host. Inside this, `spend` and regexes raise once the time is up."""
    run = RUN.get(None)
    seconds = (run and run.meter.limits.wall_timeout) or _LONGEST_SEARCH
    token = METER.set(_SearchMeter(Limits(timeout=seconds, max_memory=_MOST_MEMORY), {}))
    try:
        yield
    finally:
        METER.reset(token)
