"""The journal as a file, so that a run can resume in another process."""

import json
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Final

from ptc_runtime.export import export
from ptcc.builder.outputs import replace

FORMAT: Final = 1


class JournalFile:
    """The results of finished tasks, and the summaries of finished steps, as JSON."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)

    def load(self) -> dict[str, Any]:
        """The results by id: none if there is no file. Raises `ValueError` for one that cannot be read."""
        return self._read()[0]

    def save(self, tasks: Mapping[str, Any], summaries: Mapping[str, str] | None = None) -> None:
        """Replaces the file in one step. Raises `ValueError` for a result that is not data."""
        stored = {identifier: to_stored(export(result)) for identifier, result in tasks.items()}
        document = {"format": FORMAT, "tasks": stored, "summaries": dict(summaries or ())}
        replace(self.path, json.dumps(document, indent=1).encode() + b"\n")

    def _read(self) -> tuple[dict[str, Any], dict[str, str]]:
        try:
            document = json.loads(self.path.read_bytes())
            if (version := document["format"]) == FORMAT:
                tasks = {identifier: from_stored(result) for identifier, result in document["tasks"].items()}
                return tasks, {identifier: str(note) for identifier, note in document["summaries"].items()}
        except FileNotFoundError:
            return {}, {}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise ValueError(f"{self.path} is damaged or is not a journal, and was left as it is") from None
        raise ValueError(f"{self.path} is a journal of format {version!r}, not {FORMAT}: upgrade ptcc")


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
        case date():
            return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}
        case timedelta():
            return {"$microseconds": value // timedelta.resolution}
    raise ValueError(f"a task's result holds a {type(value).__name__}, which JSON cannot store")


def from_stored(stored: Any) -> Any:
    match stored:
        case list():
            return list(map(from_stored, stored))
        case {"$float": spelt}:
            return float(spelt)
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
