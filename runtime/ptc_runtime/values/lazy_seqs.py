"""Streams made by `cons` and `lazy-seq`. A recursive definition chains these, and is read by a loop."""

from collections.abc import Callable, Iterator
from typing import Any

from ptc_runtime.budget.meter import spend
from ptc_runtime.values import MISSING, Deferred, Stream
from ptc_runtime.values.coerce import each


class Link(Deferred):
    """Starts a stream: `head` unless it is MISSING, then `tail`, which `make` may yet have to make."""

    __slots__ = ("head", "make", "tail")

    def __init__(self, head: Any, tail: Any, make: Callable[[], Any] | None = None) -> None:
        self.head, self.tail, self.make = head, tail, make

    def __call__(self) -> Iterator[Any]:
        link = self
        while True:
            if link.head is not MISSING:
                yield link.head
            if (make := link.make) is not None:
                spend(256)
                link.tail, link.make = make(), None
            tail = link.tail
            if type(tail) is not Stream or not isinstance(tail.start, Link):
                yield from each(tail)
                return
            spend()  # a link can lead back to itself without giving an item
            link = tail.start
