"""Java's regexes, on whichever engine is quickest for a text and still keeps to the run's limits.

Python's `re` is several times quicker than `regex` but cannot be stopped, so it gets only texts that
`cost` proves cheap. The rest go to `regex`, which is imported when the first of them turns up.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, paced, spend
from ptc_runtime.text.regexes import dialects, engine
from ptc_runtime.text.regexes.charsets import Chars
from ptc_runtime.text.regexes.cost import longest_texts
from ptc_runtime.text.regexes.dialects import WINDOW, Dialect
from ptc_runtime.text.regexes.syntax import Parser, invalid
from ptc_runtime.text.regexes.tree import Subpattern, literal_text, may_be_empty, required_text, walk
from ptc_runtime.text.substrings import SHORT
from ptc_runtime.values import Opaque

Match = re.Match[str]

_LONGEST_SOURCE: Final = 10_000
_LARGEST: Final = 20_000
_LARGEST_FOR_RE: Final = 1500
_QUICK_STEPS: Final = 20_000
_UNMETERED_STEPS: Final = 6_000_000
_STEP_OF_REGEX: Final = 100_000
"""Tests of a character that `regex` may make in one of its steps."""


class Regex(Opaque):
    __slots__ = (
        "_backtracking_bytes",
        "_direct",
        "_direct_limit",
        "_searching",
        "_size",
        "_stepwise",
        "groups",
        "is_spaces",
        "literal",
        "may_be_empty",
        "names",
        "one_step_limit",
        "quick",
        "quick_limit",
        "required",
        "source",
    )
    kind = "regex"

    def __init__(self, source: str) -> None:
        parser = Parser(source)
        root = parser.parse()
        self._size = dialects.compiled_size(root)
        if self._size > _LARGEST:
            raise invalid(source, "it is too large once its repeats are written out", "use `+` or `*`")
        self.source = source
        self.groups = parser.groups
        self.names = parser.names
        self.literal = literal_text(root)
        self.required = required_text(root)
        self.may_be_empty = may_be_empty(root)
        self.is_spaces = source == r"\s+"
        """The commonest separator, at which `str.split` cuts several times as quickly."""
        self.quick: re.Pattern[str] | None = None
        self.quick_limit = 0
        """`quick` needs no metering on a string shorter than this."""
        self.one_step_limit = 0
        """On one shorter than this, it ends soon enough for the meter to be read only before it."""
        self._direct = dialects.write(root, Dialect.REGEX)
        self._stepwise = dialects.write(root, Dialect.STEPWISE)
        self._searching = dialects.searching(self._stepwise)
        widest = max((node.members for node in walk(root) if isinstance(node, Chars)), default=1)
        self._direct_limit = _STEP_OF_REGEX // widest
        self._backtracking_bytes = dialects.backtracking_bytes(root)
        if self._size <= _LARGEST_FOR_RE and dialects.suits_re(root):
            self._prepare_re(root)

    def _prepare_re(self, root: Subpattern) -> None:
        limits = longest_texts(root, _QUICK_STEPS, _UNMETERED_STEPS)
        if all(limits):
            try:
                self.quick = re.compile(dialects.write(root, Dialect.RE))
            except re.error:  # it looks behind for text of no fixed length
                return
            self.quick_limit, self.one_step_limit = limits

    def search(self, string: str, start: int = 0) -> Match | None:
        if self.quick is not None and len(string) < self.one_step_limit:
            if len(string) >= self.quick_limit:
                spend()
            return self.quick.search(string, start)
        if len(string) < self._direct_limit:
            return self._attempt(self._direct, "search", string, start)
        for window in range(start, len(string) + 1, WINDOW):
            if match := self._attempt(self._searching, "match", string, window):
                return match
        return None

    def fullmatch(self, string: str) -> Match | None:
        if self.quick is not None and len(string) < self.one_step_limit:
            if len(string) >= self.quick_limit:
                spend()
            return self.quick.fullmatch(string)
        pattern = self._direct if len(string) < self._direct_limit else self._stepwise
        return self._attempt(pattern, "fullmatch", string, 0)

    def for_all_matches(self, string: str) -> re.Pattern[str] | None:
        """`quick`, if it may find all the matches in a short string in one step, and finds Java's."""
        if len(string) >= self.one_step_limit or len(string) >= SHORT or self.may_be_empty:
            return None
        if len(string) >= self.quick_limit:
            spend()
        return self.quick

    def matches(self, string: str) -> Iterable[Match]:
        """Each match in turn, metered, with room for a small value to be kept for each."""
        found: Iterator[Match]
        if self.quick is not None and len(string) < self.one_step_limit and not self.may_be_empty:
            found = self.quick.finditer(string)
        else:
            found = self._successive(string)
        return paced(found, 2 * ITEM * (1 + self.groups))

    def _successive(self, string: str) -> Iterator[Match]:
        # After an empty match Java moves on, where Python would look for a longer one at the same place.
        start = 0
        while start <= len(string) and (match := self.search(string, start)):
            yield match
            start = match.end() + (match.start() == match.end())

    def _attempt(self, pattern: str, method: str, string: str, start: int) -> Match | None:
        call = getattr(engine.compiled(pattern, self._size), method)
        match: Match | None = engine.attempt(call, string, start, self._backtracking_bytes)
        return match

    def show(self) -> str:
        return f'#"{self.source}"'

    def text(self) -> str:
        return self.source

    def __eq__(self, other: object) -> bool:
        return type(other) is Regex and self.source == other.source

    def __hash__(self) -> int:
        return hash(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_regex, (self.source,)

    def __sizeof__(self) -> int:
        """For the census, which cannot see into `quick`."""
        return 0 if self.quick is None else self.quick.__sizeof__()


@lru_cache(256)
def compile_regex(source: str) -> Regex:
    if len(source) > _LONGEST_SOURCE:
        raise invalid(source, f"it is longer than {_LONGEST_SOURCE:,} characters")
    spend(len(source) * ITEM)
    return Regex(source)
