"""Values as the model sees them: short, rounded, and marked as data."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from math import isfinite
from typing import Any, Final, TypeVar

from ptc_runtime.budget.limits import Limits
from ptc_runtime.budget.meter import metered
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.values import Keyword, Set, Stream
from ptc_runtime.values.adopt import sample
from ptc_runtime.values.keys import from_key
from ptc_runtime.values.printing import show
from ptcc.tracing.secrets import without_keys

ALL_DIGITS: Final = 324
"""Rounding to this many places changes no float."""

_TAG: Final = "untrusted_ptc_output"
_LIKE_THE_TAG: Final = re.compile(r"<(?=[\W_]{0,100}+untrusted)", re.IGNORECASE)
_OUR_TAGS: Final = re.compile(rf"<(?=[\W_]{{0,100}}+(?:mission|{_TAG})\b)", re.IGNORECASE)
_KEYWORD: Final = re.compile(r"[^\W\d][\w-]{0,60}[?!]?")
_DIGITS: Final = 4
_DEEPEST: Final = 8
_LEAST_ENTRIES: Final = 20
_PREVIEW_LIMITS: Final = Limits(timeout=2)
_SHORTEST_PREVIEW: Final = 0.02
"""Seconds, once the budget is spent: the model must still be told of the writes that were made."""
_BUDGET: Final = ContextVar[ReadingBudget | None]("ptc_preview_budget", default=None)

_Result = TypeVar("_Result")


def untrusted(source: str, content: str) -> str:
    return f'<{_TAG} source="{source}">\n{_LIKE_THE_TAG.sub("&lt;", without_keys(content))}\n</{_TAG}>'


def as_mission(written: str) -> str:
    """The values in it may have come from anywhere. Its author's own tags are left alone."""
    return f"<mission>\n{_OUR_TAGS.sub('&lt;', written)}\n</mission>"


def cut(written: str, most: int) -> str:
    size = len(written)
    return written if size <= most else f"{written[:most]}... (cut: {size:,} characters in all)"


def apart(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Runs apart from any program, so a value that holds code can neither call a tool nor take long."""
    if (budget := _BUDGET.get()) is None:
        return metered(_PREVIEW_LIMITS, lambda: function(*arguments))
    return budget.run(lambda: function(*arguments), budget.share(_SHORTEST_PREVIEW))


@contextmanager
def drawing_on(budget: ReadingBudget) -> Iterator[None]:
    token = _BUDGET.set(budget)
    try:
        yield
    finally:
        _BUDGET.reset(token)


def preview(value: Any, most_chars: int, most_items: int, digits: int | None = None) -> str:
    try:
        return apart(_preview, value, most_chars, most_items, digits)
    except Exception:
        return "#value[that cannot be shown]"


def _preview(value: Any, most_chars: int, most_items: int, digits: int | None) -> str:
    written = ""
    for piece in _pieces(value, most_chars, most_items, digits, 0):
        if len(written := written + piece) > most_chars:
            native, size = sample(value, 1)
            unit = "characters" if isinstance(native, str) else "entries" if type(native) is dict else "items"
            return f"{written[:most_chars]}... (cut" + (f": {size:,} {unit} in all)" if size else ")")
    return written


def _pieces(value: Any, chars: int, items: int, digits: int | None, depth: int) -> Iterator[str]:
    value, size = sample(value, max(items, _LEAST_ENTRIES))
    kind = type(value)
    if kind is Stream or (depth > _DEEPEST and kind in (list, dict, Set)):
        yield "[...]"
    elif kind is dict:
        yield "{"
        for index, (key, item) in enumerate(islice(value.items(), most := max(items, _LEAST_ENTRIES))):
            yield ", " if index else ""
            key = Keyword(key) if type(key) is str and _KEYWORD.fullmatch(key) else from_key(key)
            yield from _pieces(key, chars, items, digits, depth + 1)
            yield " "
            yield from _pieces(item, chars, items, digits, depth + 1)
        yield _rest(size or 0, most) + "}"
    elif kind is list or kind is Set:
        yield "[" if kind is list else "#{"
        for index, item in enumerate(islice(value, items)):
            yield " " if index else ""
            yield from _pieces(item if kind is list else from_key(item), chars, items, digits, depth + 1)
        yield _rest(size or 0, items) + ("]" if kind is list else "}")
    elif kind is float and isfinite(value):
        # Rounding to decimal places would show a small number as zero.
        small = digits is None and abs(value) < 1
        yield show(
            float(f"{value:.{_DIGITS}g}") if small else round(value, _DIGITS if digits is None else digits)
        )
    else:
        # One long text must not crowd out the fields after it.
        yield show(value, chars + 1 if depth == 0 else max(chars // 3, 20))


def _rest(size: int, shown: int) -> str:
    return f" ... {size - shown:,} more" if size > shown else ""
