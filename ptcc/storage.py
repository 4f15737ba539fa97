"""What the files that ptcc keeps have in common: a version, an encoding of values, and a safe write."""

import os
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from math import isfinite
from pathlib import Path
from stat import S_IMODE
from typing import Any

from ptc_runtime.values.decimals import EXACT, decimal_text


class NewerFormat(ValueError):
    """The file is not damaged, so it must not be rebuilt or passed over."""


def require_format(origin: object, version: object, newest: int) -> None:
    """Raises `NewerFormat`, or a plain `ValueError` for what is no version at all."""
    if type(version) is not int or version < 1:
        raise ValueError(f"{origin} states no version of its format")
    if version > newest:
        raise NewerFormat(f"{origin} is in version {version} of its format, which is newer: upgrade ptcc")


def to_stored(value: Any) -> Any:
    """What JSON lacks is an object with one key, which starts with `$`."""
    match value:
        case float() if not isfinite(value):
            return {"$float": repr(value)}
        case None | int() | float() | str():
            return value
        case list():
            return list(map(to_stored, value))
        case tuple():
            return {"$tuple": list(map(to_stored, value))}
        case dict() if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: to_stored(item) for key, item in value.items()}
        case dict():
            return {"$map": [[to_stored(key), to_stored(item)] for key, item in value.items()]}
        case Decimal():
            return {"$decimal": decimal_text(value)}
        case date():
            return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}
        case timedelta():
            return {"$microseconds": value // timedelta.resolution}
    raise ValueError(f"a task's result holds a {type(value).__name__}, which JSON cannot store")


def _decimal(spelt: str) -> Decimal:
    try:
        return Decimal(spelt, EXACT)
    except InvalidOperation:
        raise ValueError(f"{spelt[:40]!r} is not a decimal") from None


def from_stored(stored: Any) -> Any:
    match stored:
        case list():
            return list(map(from_stored, stored))
        case {"$float": spelt}:
            return float(spelt)
        case {"$decimal": str(spelt)}:
            return _decimal(spelt)
        case {"$tuple": items}:
            return tuple(map(from_stored, items))
        case {"$map": entries}:
            return {from_stored(key): from_stored(item) for key, item in entries}
        case {"$datetime": spelt}:
            return datetime.fromisoformat(spelt)
        case {"$date": spelt}:
            return date.fromisoformat(spelt)
        case {"$microseconds": count}:
            return count * timedelta.resolution
        case dict():
            return {key: from_stored(item) for key, item in stored.items()}
    return stored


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
