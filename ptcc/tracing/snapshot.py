"""Copies values for a trace: as JSON data, bounded, and without keys."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from math import isfinite
from typing import Any, Final
from uuid import UUID

from ptcc.tracing.secrets import REDACTED, is_secret_name, redactor

_CHARACTERS: Final = 32_000
_PER_VALUE: Final = 16
_ITEMS: Final = 50
_DEPTH: Final = 12
_LONGEST_SECRET: Final = 4096
_WIDEST_INTEGER: Final = 2000  # bits; Python refuses to write much longer ones


def snapshot(values: Mapping[str, Any]) -> dict[str, Any]:
    copier = _Copier()
    return {name: copier.whole(value) for name, value in values.items()}


class _Copier:
    def __init__(self) -> None:
        self._redact = redactor()
        self._room = 0

    def whole(self, value: Any) -> Any:
        self._room = _CHARACTERS
        try:
            return self._copy(value, _DEPTH)
        except Exception:  # the caller's own class, or a collection that another thread is changing
            return _opaque(value)

    def _copy(self, value: Any, depth: int) -> Any:
        self._room -= _PER_VALUE
        match value:
            case Enum():
                return self._copy(value.value, depth)
            case None | bool():
                return value
            case int():
                return value if value.bit_length() <= _WIDEST_INTEGER else _opaque(value)
            case float():
                return value if isfinite(value) else str(value)
            case str():
                return self._text(value)
            case date() | time():
                return value.isoformat()
            case Decimal() | UUID() | timedelta():
                return self._text(str(value))
            case _ if depth == 0:
                return "..."
            case list() | tuple() | set() | frozenset():
                items = [self._copy(item, depth - 1) for item in self._first(value)]
                return items if len(items) == len(value) else [*items, f"... {len(value) - len(items)} more"]
            case Mapping():
                return self._entries(value, depth - 1)
        names = [each.name for each in fields(value)] if is_dataclass(value) else _pydantic_fields(value)
        public = {name: getattr(value, name) for name in names if not name.startswith("_")}
        return self._entries(public, depth - 1) if public else _opaque(value)

    def _entries(self, entries: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        copied, seen = {}, 0
        for key, item in self._first(entries.items()):
            name = str(self._copy(key, depth))
            copied[name] = REDACTED if is_secret_name(name) else self._copy(item, depth)
            seen += 1
        return copied if seen == len(entries) else copied | {"...": f"{len(entries) - seen} more"}

    def _first(self, items: Iterable[Any]) -> Iterable[Any]:
        for item in islice(items, _ITEMS):
            if self._room <= 0:
                return
            yield item

    def _text(self, text: str) -> str:
        # Keys are hidden before the cut, which could otherwise leave the first half of one.
        room = max(self._room, 80)
        kept = self._redact(text[: room + _LONGEST_SECRET])
        if len(text) > room + _LONGEST_SECRET:
            room = min(room, max(len(kept) - _LONGEST_SECRET, 0))
        elif len(kept) <= room:
            self._room -= len(kept)
            return str(kept)
        self._room -= room
        return f"{kept[:room]}... ({len(text):,} characters)"


def _pydantic_fields(value: Any) -> list[str]:
    return list(getattr(type(value), "__pydantic_fields__", ()))


def _opaque(value: Any) -> str:
    return f"<{type(value).__name__}>"
