"""Streams made by `cons` and `lazy-seq`. A recursive definition chains these, and is read by a loop."""

from collections.abc import Callable, Iterator
from typing import Any
from weakref import ref

from ptc_runtime.budget.meter import spend
from ptc_runtime.values import MISSING, Deferred, Stream
from ptc_runtime.values.coerce import each
from ptc_runtime.values.progress import current_progress
from ptc_runtime.values.sharing import NO_ORIGIN, branch_sharing, new_origin


class Link(Deferred):
    """Starts a stream: `head` unless it is MISSING, then `tail`, which `make` may yet have to make."""

    __slots__ = ("__weakref__", "author", "head", "make", "origin", "tail")

    def __init__(self, head: Any, tail: Any, make: Callable[[], Any] | None = None) -> None:
        self.head, self.tail, self.make = head, tail, make
        self.author = None if make is None else current_progress().author
        self.origin = NO_ORIGIN if make is None else new_origin()

    def _made_tail(self, make: Callable[[], Any]) -> Any:
        spend(256)
        origin = getattr(self, "origin", NO_ORIGIN)
        if (branch := branch_sharing(origin)) is None:
            return self._tail(make)
        with branch.filling(origin, lambda: self.make is None or ref(self) in current_progress().added):
            return self._tail(make)

    def _tail(self, make: Callable[[], Any]) -> Any:
        if self.make is None:
            return self.tail
        progress = current_progress()
        if getattr(self, "author", None) is progress.author:  # the pickle of an earlier release has none
            self.tail, self.make = make(), None
            return self.tail
        if ref(self) not in progress.added:
            progress.added[ref(self)] = make()
        return progress.added[ref(self)]

    def __call__(self) -> Iterator[Any]:
        link = self
        while True:
            if link.head is not MISSING:
                yield link.head
            tail = link.tail if link.make is None else link._made_tail(link.make)
            if type(tail) is not Stream or not isinstance(tail.start, Link):
                yield from each(tail)
                return
            spend()  # a link can lead back to itself without giving an item
            link = tail.start
