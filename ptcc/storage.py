"""What the files that ptcc keeps have in common: a version, and a safe way to write or add to one."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_IMODE
from typing import Any, Final, TypeVar

DAMAGE: Final = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError)
"""What reading a damaged document raises."""

_Fields = TypeVar("_Fields")


def with_added_fields(**in_older_pickles: Any) -> Callable[[type[_Fields]], type[_Fields]]:
    """For a frozen dataclass with slots, whose pickle is its fields in order: these came after a release."""

    def set_state(self: Any, state: list[Any]) -> None:
        for name, value in (in_older_pickles | dict(zip(self.__dataclass_fields__, state))).items():
            object.__setattr__(self, name, value)

    def decorate(kind: type[_Fields]) -> type[_Fields]:
        kind.__setstate__ = set_state  # type: ignore[attr-defined]
        return kind

    return decorate


class NewerFormat(ValueError):
    """The file is not damaged, so it must not be rebuilt or passed over."""


def require_format(origin: object, version: object, newest: int) -> None:
    """Raises `NewerFormat`, or a plain `ValueError` for what is no version at all."""
    if type(version) is not int or version < 1:
        raise ValueError(f"{origin} states no version of its format")
    if version > newest:
        raise NewerFormat(f"{origin} is in version {version} of its format, which is newer: upgrade ptcc")


class AppendedFile:
    """A JSON document, and then a line for each change since it was written. One thread at a time writes."""

    def __init__(self, path: Path, *, durable: bool = False) -> None:
        self._path, self._durable = path, durable
        self._can_append = False
        """False until this has written the document, and after a write that may have left half a line."""

    def rewrite(self, document: Any, indent: int | None = None) -> None:
        replace(self._path, json.dumps(document, indent=indent).encode() + b"\n", durable=self._durable)
        self._can_append = True

    def append(self, change: Any, document: Callable[[], Any]) -> None:
        """`document` gives the whole with this change in it, for a file that cannot be added to."""
        if not (self._can_append and self._path.exists()):
            self.rewrite(document())
            return
        line, self._can_append = json.dumps(change).encode() + b"\n", False
        with self._path.open("ab") as file:
            file.write(line)
            if self._durable:
                file.flush()
                os.fsync(file.fileno())
        self._can_append = True


def read_appended(content: str | bytes) -> tuple[Any, list[Any]]:
    """The document and its changes. A last line with no end, which a crash leaves, never took effect."""
    text = content if isinstance(content, str) else content.decode(json.detect_encoding(content))
    document, end = json.JSONDecoder().raw_decode(text := text.lstrip("\ufeff \t\r\n"))
    return document, [json.loads(line) for line in text[end:].split("\n")[:-1] if line.strip()]


def replace(path: Path, content: bytes, *, durable: bool = False) -> None:
    """In one step, so that a reader or a crash meets the old file or the new one, with the old permissions.

    A `durable` file is on the disk when this returns.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".ptcc-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # there is no old file, or this file system has no modes
                draft.chmod(S_IMODE(path.stat().st_mode))
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            _outdate_cache(path.stat(), draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        _sync_directory(path.parent)


def _sync_directory(path: Path) -> None:
    with suppress(OSError):  # Windows and some file systems cannot
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _outdate_cache(old: os.stat_result, draft: Path) -> None:
    """Python keeps to `__pycache__` for a source with the same size and the same second of change."""
    new = draft.stat()
    if new.st_size == old.st_size and int(new.st_mtime) <= int(old.st_mtime):
        os.utime(draft, (new.st_atime, int(old.st_mtime) + 1))
