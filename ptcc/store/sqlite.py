"""A store in one SQLite file, for the processes of one machine."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any, Final
from weakref import WeakSet

from ptcc.store.database import LOCK_TIMEOUT, StoreError, prepare_tables


class SQLiteDatabase:
    """Its connections take turns on one handle, since SQLite has one writer at a time anyway."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.address = self.name = str(self.path)
        self.mutex = RLock()
        self.run_locks: WeakSet[SQLiteConnection] = WeakSet()
        self.is_closed = False
        self._handle: sqlite3.Connection | None = None
        self._mode = "rwc"
        with _REGISTRY_MUTEX:
            _DATABASES.add(self)

    def connect(self) -> "SQLiteConnection":
        return SQLiteConnection(self)

    def prepare(self) -> None:
        if not os.path.isdir(self.path.parent):
            raise StoreError(f"the store {self.name} cannot be made: there is no folder {self.path.parent}")
        prepare_tables(self.connect(), self.name)
        self._mode = "rw"
        deadline = time.monotonic() + LOCK_TIMEOUT
        while True:  # SQLite does not wait for other processes before it changes the journal's mode
            with self.mutex:
                try:
                    self.handle().execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.Error as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise self.failure(error) from error
            time.sleep(0.01)

    def handle(self) -> sqlite3.Connection:
        if self._handle is None:
            address = f"{self.path.as_uri()}?mode={self._mode}"
            self._handle = sqlite3.connect(
                address, LOCK_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True
            )
            self._handle.execute("PRAGMA synchronous = FULL")
            self._handle.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync stops at the disk's cache
        return self._handle

    def failure(self, error: Exception) -> StoreError:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return StoreError(f"{self.name} is damaged, or is not a store: {error}")
        return StoreError(f"the store {self.name} cannot be used: {error}")

    def close_handle(self) -> None:
        with self.mutex:
            if self._handle is not None:
                self._handle.close()
                self._handle = None

    def close(self) -> None:
        self.is_closed = True
        self.close_handle()


class SQLiteConnection:
    """A run's lock is SQLite's own lock on an empty file, which works between threads and on every system."""

    for_update = ""

    def __init__(self, database: SQLiteDatabase) -> None:
        self._database = database
        self._lock: tuple[sqlite3.Connection, Path] | None = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database.mutex:
            try:
                with self._database.handle() as handle:
                    handle.execute("BEGIN IMMEDIATE")
                    yield
            except (sqlite3.Error, OSError) as error:
                raise self._database.failure(error) from error

    def execute(self, statement: str, *parameters: Any) -> list[Any]:
        return self._database.handle().execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        return self._database.handle().executemany(statement, rows).rowcount

    def lock_schema(self) -> set[str]:
        return {name for (name,) in self.execute("SELECT name FROM sqlite_master")}

    def try_lock(self, run: str) -> bool:
        path = Path(f"{self._database.path}-locks", run)
        path.parent.mkdir(exist_ok=True)
        lock = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            with closing(lock):
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    return False
                raise
        self._lock = lock, path
        self._database.run_locks.add(self)
        return True

    def unlock(self) -> None:
        assert self._lock is not None
        _, path = self._lock
        self.drop_lock()
        with suppress(OSError):  # it is empty, and the next runner can use it
            path.unlink()

    def drop_lock(self) -> None:
        if self._lock is not None:
            self._lock[0].close()
            self._lock = None

    def close(self) -> None:
        with self._database.mutex:
            self.drop_lock()
            if self._database.is_closed:
                self._database.close_handle()


_DATABASES: Final[WeakSet[SQLiteDatabase]] = WeakSet()
_REGISTRY_MUTEX: Final = RLock()
_FORKING: Final[list[SQLiteDatabase]] = []


def _before_fork() -> None:
    """A child that inherits a handle believes that it has the parent's file locks, and can lose commits."""
    _REGISTRY_MUTEX.acquire()
    for database in list(_DATABASES):
        database.mutex.acquire()
        _FORKING.append(database)
        database.close_handle()


def _after_fork() -> None:
    while _FORKING:
        _FORKING.pop().mutex.release()
    _REGISTRY_MUTEX.release()


def _after_fork_in_child() -> None:
    for database in _FORKING:
        for connection in database.run_locks:
            connection.drop_lock()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
