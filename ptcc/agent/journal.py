"""The journal as a file, so that a run can resume in another process."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Final

from ptc_runtime.values.export import export
from ptcc.storage import NewerFormat, from_stored, replace, require_format, to_stored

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
            require_format(self.path, document["format"], FORMAT)
            tasks = {identifier: from_stored(result) for identifier, result in document["tasks"].items()}
            return tasks, {identifier: str(note) for identifier, note in document["summaries"].items()}
        except FileNotFoundError:
            return {}, {}
        except OSError as error:
            raise ValueError(f"cannot read the journal {self.path}: {error.strerror}") from None
        except NewerFormat:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise ValueError(f"{self.path} is damaged or is not a journal, and was left as it is") from None
