"""One run's rows, and a runner's hold on them. The SQL is that of both databases."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Final

from ptc_runtime.effects.approvals import Decision, PendingCall
from ptc_runtime.effects.log import pending_in
from ptcc.store.database import DatabaseConnection, StoreError
from ptcc.store.records import (
    call_from_json,
    call_to_json,
    decision_from_json,
    escaped,
    run_key,
    unescaped,
)

_ADD_RUN: Final = """INSERT INTO ptcc_runs VALUES (?, ?, 'interrupted', NULL, '[]', 0, ?)
    ON CONFLICT (run) DO UPDATE SET id = excluded.id"""
_PUT_ENTRY: Final = """INSERT INTO ptcc_entries VALUES (?, ?, ?, ?)
    ON CONFLICT (run, key) DO UPDATE SET entry = excluded.entry"""


class DamagedRun(StoreError):
    def __init__(self, run_id: str, how: str) -> None:
        super().__init__(run_id, how)

    def __str__(self) -> str:
        return "the store's record of the run {!r} is damaged: {}".format(*self.args)


@contextmanager
def decoding(run_id: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise DamagedRun(run_id, "it cannot be read") from error


class LockedRun:
    """A run whose row is locked until the transaction ends. Raises `LookupError` if there is none."""

    def __init__(self, connection: DatabaseConnection, run_id: str) -> None:
        self.connection, self.id, self.key = connection, run_id, run_key(run_id)
        query = f"SELECT status, pending, entries FROM ptcc_runs WHERE run = ?{connection.for_update}"
        if not (found := connection.execute(query, self.key)):
            raise LookupError(f"the store has no run {run_id!r}")
        self.status, self._pending, self.size = found[0]

    def pending(self) -> list[PendingCall]:
        """As its last runner left them, so some may have a decision."""
        with decoding(self.id):
            return list(map(call_from_json, json.loads(self._pending)))

    def asks(self, call_id: str) -> bool:
        """Without decoding every call, since each of thousands may be decided in turn."""
        return json.dumps({"id": call_id})[:-1] + ', "name": ' in self._pending

    def decision(self, call_id: str) -> Decision | None:
        query = "SELECT decision FROM ptcc_decisions WHERE run = ? AND id = ?"
        rows = self.connection.execute(query, self.key, escaped(call_id))
        with decoding(self.id):
            return decision_from_json(json.loads(rows[0][0])) if rows else None

    def entries(self) -> dict[str, str]:
        query = "SELECT key, entry FROM ptcc_entries WHERE run = ? ORDER BY position"
        if len(rows := self.connection.execute(query, self.key)) != self.size:
            raise DamagedRun(self.id, f"its log has {len(rows)} entries, and should have {self.size}")
        with decoding(self.id):
            return {unescaped(key): entry for key, entry in rows}

    def decisions(self) -> dict[str, Decision]:
        rows = self.connection.execute("SELECT id, decision FROM ptcc_decisions WHERE run = ?", self.key)
        with decoding(self.id):
            return {call_id: decision_from_json(json.loads(text)) for call_id, text in rows}

    def end_hold(self, status: str, pending: list[PendingCall]) -> None:
        """From here on, the runner that had it can write nothing."""
        if status == "interrupted":
            # Damage is reported when the run is resumed. Here it would keep all runs from being listed.
            with suppress(DamagedRun), decoding(self.id):
                pending = pending_in(self.entries())
            status = "waiting" if pending else status
        elif status == "error" and (doubts := self._doubts()):
            status, pending = "waiting", doubts
        self.status, self._pending = status, json.dumps(list(map(call_to_json, pending)))
        change = "UPDATE ptcc_runs SET status = ?, pending = ?, holder = NULL WHERE run = ?"
        self.connection.execute(change, status, self._pending, self.key)

    def _doubts(self) -> list[PendingCall]:
        """The writes that outlasted a run, and that nobody has settled."""
        with suppress(DamagedRun), decoding(self.id):
            calls = pending_in(self.entries(), only_writes=True)
            return [call for call in calls if call.kind == "in_doubt" and self.decision(call.id) is None]
        return []

    def end_dead_hold(self) -> None:
        if self.status == "running" and self.connection.try_lock(self.key):
            self.connection.unlock()
            self.end_hold("interrupted", [])

    def delete(self) -> None:
        for table in ("ptcc_entries", "ptcc_decisions", "ptcc_runs"):
            self.connection.execute(f"DELETE FROM {table} WHERE run = ?", self.key)


class RunLease:
    """The lock tells others that the runner lives. The token in the run's row is what lets it write."""

    def __init__(self, run: LockedRun) -> None:
        if run.status == "running":  # its lock was free, so that runner is dead
            run.end_hold("interrupted", [])
        self._connection, self._id, self._key = run.connection, run.id, run.key
        self._token, self._process = os.urandom(16).hex(), os.getpid()
        self.entries, self.decisions = run.entries(), run.decisions()
        self._keys: set[str] | None = set(self.entries)
        last = run.connection.execute("SELECT max(position) FROM ptcc_entries WHERE run = ?", run.key)[0][0]
        self._positions = count((last or 0) + 1)
        self._earlier_status, self._has_written = run.status, False
        change = "UPDATE ptcc_runs SET status = 'running', holder = ? WHERE run = ?"
        run.connection.execute(change, self._token, run.key)

    @classmethod
    def take(cls, connection: DatabaseConnection, run_id: str) -> "RunLease | None":
        """The connection is the lease's from here on, or else is closed."""
        try:
            with connection.transaction():
                connection.execute(_ADD_RUN, run_key(run_id), escaped(run_id), time.time())
                run = LockedRun(connection, run_id)
                lease = cls(run) if connection.try_lock(run.key) else None
        except BaseException:
            connection.close()
            raise
        if lease is None:
            connection.close()
        return lease

    def write(self, changes: Mapping[str, str | None]) -> None:
        self._require_own_process()
        self._has_written = self._has_written or any(self.entries.get(k) != v for k, v in changes.items())
        # Forgotten until the end, since a write that raises, as on Ctrl-C, may or may not have committed.
        keys, self._keys = self._keys, None
        with self._connection.transaction():
            if keys is None:
                query = "SELECT key FROM ptcc_entries WHERE run = ?"
                keys = {unescaped(key) for (key,) in self._connection.execute(query, self._key)}
            put, removed = [], []
            for key, entry in changes.items():
                if entry is None:
                    keys.discard(key)
                    removed.append((self._key, escaped(key)))
                else:
                    keys.add(key)
                    put.append((self._key, escaped(key), next(self._positions), entry))
            self._fence(len(keys))
            self._connection.execute_many(_PUT_ENTRY, put)
            if removed:
                self._connection.execute_many("DELETE FROM ptcc_entries WHERE run = ? AND key = ?", removed)
        self._keys = keys

    def release(self, status: str | None, pending: list[PendingCall]) -> None:
        self._require_own_process()
        with closing(self._connection), self._connection.transaction():
            run = LockedRun(self._connection, self._id)
            self._fence(run.size)
            has_failed = status in ("error", "interrupted")
            if has_failed and not self._has_written and self._earlier_status != "interrupted":
                status = None  # an attempt with the wrong inputs must not make a waiting run look finished
            if status is not None:
                run.end_hold(status, pending)
            elif run.size:
                run.end_hold(self._earlier_status, run.pending())
            else:
                run.delete()
            self._connection.unlock()

    def _fence(self, size: int) -> None:
        change = "UPDATE ptcc_runs SET entries = ?, updated = ? WHERE run = ? AND holder = ?"
        if self._connection.execute_many(change, [(size, time.time(), self._key, self._token)]) != 1:
            raise StoreError(f"this runner has lost its hold on the run {self._id!r}")

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise StoreError(f"the run {self._id!r} is held by the process that this one was forked from")
