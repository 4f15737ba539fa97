"""Streams that make each item once, however often they are read.

The items that a run made are finished data to later runs, which keep any further ones in their own
`Progress`. The first to read on takes the iterator over. Any other makes a new one from the `Recipe`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Final
from weakref import ref

from ptc_runtime.budget.meter import current_meter, paced
from ptc_runtime.budget.stack import recursive, uninterruptible
from ptc_runtime.errors import Fault
from ptc_runtime.values import MISSING, Deferred, Stream
from ptc_runtime.values.progress import current_progress, taken
from ptc_runtime.values.sharing import branch_sharing, new_origin

_PAGE: Final = 64


def cached_stream(make: Callable[..., Iterable[Any]], *inputs: Any, itemwise: bool = False) -> Stream:
    """A stream of what `make(*inputs)` gives. What no stream or reader can reach any more is freed.

    `itemwise`: each item comes from one item of each input, and from nothing before it.
    """
    return begun_stream(iter(make(*inputs)), Recipe(make, inputs, itemwise))


def begun_stream(items: Iterator[Any], recipe: "Recipe", *, has_called_tools: bool = False) -> Stream:
    """A stream of the remaining `items`, which `recipe` would give too."""
    if type(items) is _Reader:
        return Stream(items.copy().copy)
    return Stream(_Source(items, recipe, 0, has_called_tools).reader().copy)


class Recipe(Deferred):
    """How to make a stream's items again. It keeps none of those of the streams among its inputs."""

    __slots__ = ("inputs", "itemwise", "make")

    def __init__(self, make: Callable[..., Iterable[Any]], inputs: Iterable[Any], itemwise: bool = False):
        self.make, self.inputs, self.itemwise = make, list(map(_without_items, inputs)), itemwise

    def items(self, start: int, has_called_tools: bool) -> Iterator[Any]:
        if self.itemwise:
            return iter(self.make(*(_later(stream, start) for stream in self.inputs)))
        if has_called_tools:
            message = "another run has read on in this sequence, and to make it again would repeat tool calls"
            raise Fault("runtime_error", message, hint="define it again, or keep its items with `take`")
        return islice(paced(self.make(*self.inputs)), start, None)


def _later(stream: Stream, start: int) -> Stream:
    return Stream(lambda: islice(paced(stream.start()), start, None))


def _without_items(value: Any) -> Any:
    if type(value) is not Stream or type(reader := getattr(value.start, "__self__", None)) is not _Reader:
        return value
    source, position = reader.source, reader.position
    return Stream(lambda: source.items_from(position))


class _Source(Deferred):
    """The items from `start` on that one run made."""

    __slots__ = (
        "__weakref__", "author", "end", "first_page", "has_called_tools", "items", "origin", "problem",
        "recipe", "start",
    )  # fmt: skip

    def __init__(self, items: Iterator[Any], recipe: Recipe, start: int, has_called_tools: bool) -> None:
        self.items, self.recipe, self.has_called_tools = [items], recipe, has_called_tools
        self.author, self.start, self.end = current_progress().author, start, start
        self.first_page: list[Any] | None = []
        """Until there is a second."""
        self.problem: str | None = None
        self.origin = new_origin()

    def reader(self) -> "_Reader":
        assert self.first_page is not None
        return _Reader(self, self.first_page, self.start, 0)

    def items_from(self, position: int) -> Iterator[Any]:
        if self.first_page is None:
            return self.recipe.items(position, self.has_called_tools)
        return _Reader(self, self.first_page, self.start, position - self.start)

    def sequel(self) -> "_Reader":
        """Where a later run finds the items after these."""
        added = current_progress().added
        if (reader := added.get(ref(self))) is None:
            items = None if self.problem else taken(self.items, self.author)
            items = items or self.recipe.items(self.end, self.has_called_tools)
            reader = added[ref(self)] = _Source(items, self.recipe, self.end, self.has_called_tools).reader()
            reader.source.origin = self.origin
        sequel: _Reader = reader
        return sequel

    @recursive
    @uninterruptible
    def fill(self, page: list[Any]) -> None:
        """Add the next item to `page`, or MISSING at the end."""
        if self.problem is not None:
            raise Fault("runtime_error", self.problem)
        self.problem = "this sequence is needed while its next item is still being made"
        meter = current_meter()
        calls = meter.tool_calls
        try:
            page.append(next(self.items[0], MISSING))
        except BaseException:
            # A generator that raised looks finished, and a broken stream must not pass for a short one.
            self.problem = "this sequence failed when it was read before"
            raise
        self.problem, self.end = None, self.end + 1
        if meter.tool_calls != calls:
            self.has_called_tools = True
        if page is not self.first_page:
            self.first_page = None


class _Reader(Deferred):
    """A place in a chain of pages. A full page has the next page as its last item."""

    __slots__ = ("index", "page", "page_start", "source")

    def __init__(self, source: _Source, page: list[Any], page_start: int, index: int) -> None:
        self.source, self.page, self.page_start, self.index = source, page, page_start, index

    @property
    def position(self) -> int:
        return self.page_start + self.index

    def copy(self) -> "_Reader":
        return _Reader(self.source, self.page, self.page_start, self.index)

    def _has_item(self) -> bool:
        return self.index < len(self.page)

    def __iter__(self) -> "_Reader":
        return self

    def __next__(self) -> Any:
        page = self.page
        if self.index == _PAGE:
            if len(page) == _PAGE:
                page.append([])
            page = self.page = page[_PAGE]
            self.page_start, self.index = self.page_start + _PAGE, 0
        while self.index == len(page):
            if self.source.author is not current_progress().author:
                sequel = self.source.sequel()
                page = self.page = sequel.page
                self.source, self.page_start, self.index = sequel.source, sequel.page_start, 0
            elif (branch := branch_sharing(self.source.origin)) is None:
                self.source.fill(page)
            else:
                with branch.filling(self.source.origin, self._has_item) as is_needed:
                    if is_needed:
                        self.source.fill(page)
        if (item := page[self.index]) is MISSING:
            raise StopIteration
        self.index += 1
        return item
