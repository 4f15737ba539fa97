"""`ptcc.Store`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Final, Self, get_args

from ptc_runtime.effects.approvals import Decision, PendingCall
from ptc_runtime.effects.log import Entry, digest, is_fact
from ptcc.store.database import Database, DatabaseConnection, StoreError
from ptcc.store.records import RunStatus, StoredRun, call_from_json, decision_to_json, unescaped
from ptcc.store.rows import LockedRun, RunLease, decoding
from ptcc.store.sqlite import SQLiteDatabase

_FINISHED: Final = ("ok", "error")
_NOT_A_PATH: Final = re.compile(r"\s*[\w+]{2,}://|(.*\s)?(host|dbname|user|password)=|(:memory:)?$|.*\0")


class Store:
    """Runs and their effect logs, in a SQLite file or at a `postgresql://` URL. It is made if it is new.

    Any thread or forked process may use it, and it pickles as its address.
    """

    def __init__(self, address: str | os.PathLike[str]) -> None:
        self._database, self._is_closed = _database_at(address), False
        try:
            self._database.prepare()
        except BaseException:
            self.close()
            raise

    def waiting(self) -> dict[str, list[PendingCall]]:
        """The calls that need a decision, by run. Among them is any write that a runner died in."""
        return {run.id: run.pending for run in self.runs("waiting")}

    def runs(self, status: RunStatus | None = None) -> list[StoredRun]:
        """All of them, or those with this status. The one that changed last comes last."""
        if status not in (None, *get_args(RunStatus)):
            raise ValueError(f"status must be one of {', '.join(get_args(RunStatus))}, not {status!r}")
        for run_id in self._ids("status = 'running'"):
            with suppress(LookupError), self._locked(run_id):
                pass  # which ends the hold if its runner is dead
        with self._transaction() as connection:
            if status is None:
                return _select(connection, "TRUE")
            found = _select(connection, "status = ?", "waiting" if status == "decided" else status)
        return [run for run in found if run.status == status]

    def get(self, run_id: str) -> StoredRun:
        """Raises `LookupError` if there is no such run."""
        with self._locked(run_id) as run:
            return _select(run.connection, "run = ?", run.key)[0]

    def decide(self, run_id: str, id: str, decision: Decision) -> None:
        """Keeps a decision for the run's next runner. To send the same one twice does no harm.

        Raises `LookupError` if no such call waits, and `ValueError` if it has another decision.
        """
        given = decision_to_json(id, decision)
        with self._locked(run_id) as run:
            if (earlier := run.decision(id)) is not None:
                if digest(decision_to_json(id, earlier)) != digest(given):
                    raise ValueError(f"the call {id} has been decided already: {earlier!r:.200}")
            elif run.asks(id):
                addition = "INSERT INTO ptcc_decisions VALUES (?, ?, ?)"
                run.connection.execute(addition, run.key, id, json.dumps(given))
            else:
                raise LookupError(f"the run {run_id!r} has no call {id!r} that waits for a decision")

    def delete(self, run_id: str | None = None, *, before: datetime | None = None) -> int:
        """Deletes one run, or all that finished before a time, and says how many. Their ids are then new.

        Raises `LookupError` if there is no such run, and `ValueError` if it is under way or waits.
        """
        if run_id is not None and before is None:
            with self._locked(run_id) as run:
                if run.status in ("running", "waiting"):
                    remedy = "let it end" if run.status == "running" else "decide its calls and resume it"
                    raise ValueError(f"the run {run_id!r} is {run.status}: {remedy} before you delete it")
                run.delete()
            return 1
        if run_id is not None or not isinstance(before, datetime):
            raise TypeError("delete takes either a run's id, or a datetime as `before`")
        deleted, is_old, arguments = 0, "status IN (?, ?) AND updated < ?", (*_FINISHED, before.timestamp())
        for each in self._ids(is_old, *arguments):  # one transaction each, so that no runner waits for all
            with suppress(LookupError), self._locked(each) as run:
                if _select(run.connection, f"run = ? AND {is_old}", run.key, *arguments):
                    run.delete()
                    deleted += 1
        return deleted

    def close(self) -> None:
        """Runs that are under way can still finish."""
        self._is_closed = True
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self._database.address,)

    def __repr__(self) -> str:
        return f"ptcc.Store({self._database.name!r})"

    def _hold(self, run_id: str) -> RunLease | None:
        return RunLease.take(self._connect(), run_id)

    def _calls(self, run_id: str) -> list[Entry]:
        with self._locked(run_id) as run:
            entries = run.entries()
        with decoding(run_id):
            return [Entry.read(text) for key, text in entries.items() if not is_fact(key)]

    def _ids(self, condition: str, *parameters: Any) -> list[str]:
        with self._transaction() as connection:
            rows = connection.execute(f"SELECT id FROM ptcc_runs WHERE {condition}", *parameters)
        return [unescaped(run_id) for (run_id,) in rows]

    @contextmanager
    def _locked(self, run_id: str) -> Iterator[LockedRun]:
        with self._transaction() as connection:
            run = LockedRun(connection, run_id)
            run.end_dead_hold()
            yield run

    @contextmanager
    def _transaction(self) -> Iterator[DatabaseConnection]:
        with closing(self._connect()) as connection, connection.transaction():
            yield connection

    def _connect(self) -> DatabaseConnection:
        if self._is_closed:
            raise StoreError(f"the store {self._database.name} is closed")
        return self._database.connect()


def is_url(address: object) -> bool:
    return isinstance(address, str) and address.startswith(("postgresql://", "postgres://"))


def _database_at(address: str | os.PathLike[str]) -> Database:
    if is_url(address):
        from ptcc.store.postgres import PostgresDatabase

        return PostgresDatabase(str(address))
    return SQLiteDatabase(path_of(address))


def path_of(address: str | os.PathLike[str]) -> Path:
    if not isinstance(address, str | os.PathLike):
        raise TypeError(f"a store's address must be a path or a URL, not {type(address).__name__}")
    if _NOT_A_PATH.match(os.fspath(address)):  # it is not quoted, since it may hold a password
        raise ValueError("a store's address must be the path of a file, or a URL that starts postgresql://")
    return Path(os.path.expanduser(address))


def _select(connection: DatabaseConnection, condition: str, *parameters: Any) -> list[StoredRun]:
    join = f"FROM ptcc_runs JOIN ptcc_decisions USING (run) WHERE status = 'waiting' AND {condition}"
    decided = set(connection.execute(f"SELECT run, ptcc_decisions.id {join}", *parameters))
    query = f"SELECT run, id, status, pending, updated FROM ptcc_runs WHERE {condition} ORDER BY updated, run"
    runs = []
    for key, run_id, status, asked, updated in connection.execute(query, *parameters):
        with decoding(run_id):
            calls = map(call_from_json, json.loads(asked)) if status == "waiting" else ()
            pending = [call for call in calls if (key, call.id) not in decided]
            shown: RunStatus = "decided" if status == "waiting" and not pending else status
            runs.append(StoredRun(unescaped(run_id), shown, pending, datetime.fromtimestamp(updated, UTC)))
    return runs
