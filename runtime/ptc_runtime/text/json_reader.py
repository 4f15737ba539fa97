"""Reads JSON in steps that can be metered.

The standard scanner takes a whole value in one step, and recurses in C. So it is shown only a window
of the text, and a collection that does not end inside the window is taken apart here.
"""

import json
import re
from collections.abc import Callable
from typing import Any, Final, NoReturn

from ptc_runtime.budget.meter import ENTRY, spend, spend_on_integer, spin
from ptc_runtime.budget.stack import recursive, too_deep
from ptc_runtime.values import MISSING
from ptc_runtime.values.printing import MAX_INT_BITS, parse_digits

_WINDOW: Final = 16_384
_BYTES_PER_CHARACTER: Final = 12
_DEEPEST: Final = 1000
_FEW_DIGITS: Final = 100
_space_at: Final[Any] = re.compile(r"[ \t\n\r]*").match


class _Malformed(Exception):
    pass


def _refuse(_: str) -> NoReturn:
    raise _Malformed


def _integer(digits: str) -> int:
    if len(digits) <= _FEW_DIGITS:
        return int(digits)
    if len(digits) > MAX_INT_BITS * 3 // 10:
        raise _Malformed
    spend_on_integer(len(digits) // 2)
    return -parse_digits(digits[1:]) if digits[0] == "-" else parse_digits(digits)


def _scanner(**options: Any) -> Any:
    decoder: Any = json.JSONDecoder(parse_constant=_refuse, **options)
    return decoder.scan_once


_scan_collection: Final = _scanner()
_scan_scalar: Final = _scanner(parse_int=_integer)


class Reader:
    def __init__(self, make_key: Callable[[str], Any] | None = None) -> None:
        """`make_key` gives the encoded key for a name. It is called once for each distinct name."""
        self._make_key = make_key
        self._keys: dict[str, Any] = {}
        self._scan = _scan_collection if make_key is None else _scanner(object_pairs_hook=self._map)

    def read(self, text: str) -> Any:
        """Nil if the text is not JSON."""
        try:
            value, end = _Document(text, self._scan, self._key).value(_space_at(text).end(), 0)
        except _Malformed:
            return None
        return value if _space_at(text, end).end() == len(text) else None

    def _map(self, pairs: list[tuple[str, Any]]) -> dict[Any, Any]:
        return {self._key(name): value for name, value in pairs}

    def _key(self, name: str) -> Any:
        if (key := self._keys.get(name, MISSING)) is MISSING:
            key = self._keys[name] = name if self._make_key is None else self._make_key(name)
        return key


class _Document:
    def __init__(self, text: str, scan: Any, key: Callable[[str], Any]) -> None:
        self._text = text
        self._scan = scan
        self._key = key
        self._window = text[:_WINDOW]
        self._window_start = 0

    @recursive
    def value(self, start: int, depth: int) -> tuple[Any, int]:
        """The value that starts at an offset, and the offset after it."""
        opening = self._text[start : start + 1]
        if opening != "[" and opening != "{":
            return self._scalar(start)
        if start - self._window_start > _WINDOW // 2:
            self._window, self._window_start = self._text[start : start + _WINDOW], start
        try:
            value, end = self._scan(self._window, start - self._window_start)
        except (StopIteration, ValueError, RecursionError):
            pass
        else:
            end += self._window_start
            spend((end - start) * _BYTES_PER_CHARACTER)
            return value, end
        if depth >= _DEEPEST:
            raise too_deep()
        return self._collection(start + 1, "]" if opening == "[" else "}", depth + 1)

    def _scalar(self, start: int) -> tuple[Any, int]:
        try:
            value, end = _scan_scalar(self._text, start)
        except (StopIteration, ValueError):
            raise _Malformed from None
        if end - start > _WINDOW:
            spend(end - start)
        return value, end

    def _collection(self, start: int, closing: str, depth: int) -> tuple[Any, int]:
        text = self._text
        collection: Any = [] if closing == "]" else {}
        at = _space_at(text, start).end()
        if text.startswith(closing, at):
            return collection, at + 1
        for _ in spin(ENTRY):
            if closing == "]":
                item, at = self.value(at, depth)
                collection.append(item)
            else:
                name, at = self._scalar(at)
                if type(name) is not str:
                    raise _Malformed
                collection[self._key(name)], at = self.value(self._after(":", at), depth)
            at = _space_at(text, at).end()
            if text.startswith(closing, at):
                break
            at = self._after(",", at)
        return collection, at + 1

    def _after(self, mark: str, at: int) -> int:
        at = _space_at(self._text, at).end()
        if not self._text.startswith(mark, at):
            raise _Malformed
        return int(_space_at(self._text, at + 1).end())
