"""Streams that make each item once, however often they are read."""

from collections.abc import Iterator
from typing import Any

from ptc_runtime.budget.stack import recursive, uninterruptible
from ptc_runtime.errors import Fault
from ptc_runtime.values import MISSING, Deferred, Stream

_PAGE = 64


def cached_stream(items: Iterator[Any]) -> Stream:
    """A stream of the remaining `items`. What no stream or reader can reach any more is freed."""
    if type(items) is _Reader:
        return Stream(items.copy().copy)
    return Stream(_Reader(_Source(items), [], 0).copy)


class _Source(Deferred):
    __slots__ = ("items", "problem")

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items
        self.problem: str | None = None

    @recursive
    @uninterruptible
    def fill(self, page: list[Any]) -> None:
        """Add the next item to `page`, or MISSING at the end."""
        if self.problem is not None:
            raise Fault("runtime_error", self.problem)
        self.problem = "this sequence is needed while its next item is still being made"
        try:
            page.append(next(self.items, MISSING))
        except BaseException:
            # A generator that raised looks finished, and a broken stream must not pass for a short one.
            self.problem = "this sequence failed when it was read before"
            raise
        self.problem = None


class _Reader(Deferred):
    """A place in a chain of pages. A full page has the next page as its last item."""

    __slots__ = ("index", "page", "source")

    def __init__(self, source: _Source, page: list[Any], index: int) -> None:
        self.source, self.page, self.index = source, page, index

    def copy(self) -> "_Reader":
        return _Reader(self.source, self.page, self.index)

    def __iter__(self) -> "_Reader":
        return self

    def __next__(self) -> Any:
        page = self.page
        if self.index == _PAGE:
            if len(page) == _PAGE:
                page.append([])
            page, self.page, self.index = page[_PAGE], page[_PAGE], 0
        if self.index == len(page):
            self.source.fill(page)
        if (item := page[self.index]) is MISSING:
            raise StopIteration
        self.index += 1
        return item
