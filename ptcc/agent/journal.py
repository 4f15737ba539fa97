"""The journal as a file, so that a run can resume in another process."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Final

from ptc_runtime.effects.codec import from_stored, to_stored
from ptc_runtime.effects.tasks import Journal
from ptc_runtime.values.export import export
from ptcc.storage import DAMAGE, AppendedFile, NewerFormat, read_appended, require_format

FORMAT: Final = 2


class JournalFile:
    """The results of finished tasks, and the summaries of finished steps, as JSON."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)

    def load(self) -> dict[str, Any]:
        """The results by id: none if there is no file. Raises `ValueError` for one that cannot be read."""
        return self._read()[0]

    def save(self, tasks: Mapping[str, Any], summaries: Mapping[str, str] | None = None) -> None:
        """Replaces the file in one step. Raises `ValueError` for a result that is not data."""
        JournalWriter(self.path).save(tasks, summaries or {})

    def _read(self) -> tuple[dict[str, Any], dict[str, str]]:
        journal, summaries = Journal(), dict[str, str]()
        try:
            document, changes = read_appended(self.path.read_bytes())
            require_format(self.path, document["format"], FORMAT)
            for part in (document, *changes):
                for identifier, stored in part["tasks"].items():
                    plain = export(from_stored(stored))
                    journal.put(identifier, plain, None if stored == plain else stored)
                for identifier in part.get("forgotten", ()):
                    journal.forget(identifier)
                summaries |= {identifier: str(note) for identifier, note in part["summaries"].items()}
        except FileNotFoundError:
            pass
        except OSError as error:
            raise ValueError(f"cannot read the journal {self.path}: {error.strerror}") from None
        except NewerFormat:
            raise
        except DAMAGE:
            raise ValueError(f"{self.path} is damaged or is not a journal, and was left as it is") from None
        return dict(journal), summaries


class JournalWriter:
    """For one run. A program adds to the file as it goes, and between turns the file is one document."""

    def __init__(self, path: Path) -> None:
        self._file, self._lock = AppendedFile(path), Lock()
        self._summaries: dict[str, str] = {}

    def save(self, tasks: Mapping[str, Any], summaries: Mapping[str, str]) -> None:
        with self._lock:
            self._summaries = dict(summaries)
            self._file.rewrite(self._document(Journal(tasks)), indent=1)

    def add(self, journal: Journal, summaries: Mapping[str, str]) -> None:
        """What a program that is under way has done since it last added."""
        with self._lock:  # parallel branches must not write out of order
            changed, notes = list(journal.changed), dict(summaries.items() - self._summaries.items())
            if changed or notes:
                self._summaries |= notes
                change = {"tasks": _stored(journal, changed), "summaries": notes}
                forgotten = [identifier for identifier in changed if identifier not in journal]
                self._file.append(change | {"forgotten": forgotten}, lambda: self._document(journal))
                for identifier in changed:
                    del journal.changed[identifier]

    def _document(self, journal: Journal) -> dict[str, Any]:
        return {"format": FORMAT, "tasks": _stored(journal, list(journal)), "summaries": self._summaries}


def _stored(journal: Journal, identifiers: Iterable[str]) -> dict[str, Any]:
    return {each: to_stored(journal.result(each)) for each in identifiers if each in journal}
