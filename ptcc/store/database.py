"""What a store needs of a database, and the tables that it keeps in either kind."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Final, Protocol

from ptcc.storage import require_format

VERSION: Final = 1
LOCK_TIMEOUT: Final = 30
"""Seconds that a transaction waits for another."""

_TABLES: Final = {
    "ptcc_store": "version INTEGER NOT NULL",
    # `run` is a digest of `id`, which may be too long for an index. `holder` is its runner's token.
    # `entries` counts its rows in ptcc_entries: one that went missing would be a write made twice.
    "ptcc_runs": """run TEXT PRIMARY KEY, id TEXT NOT NULL, status TEXT NOT NULL, holder TEXT,
        pending TEXT NOT NULL, entries BIGINT NOT NULL, updated DOUBLE PRECISION NOT NULL""",
    "ptcc_entries": """run TEXT NOT NULL, key TEXT NOT NULL, position BIGINT NOT NULL, entry TEXT NOT NULL,
        PRIMARY KEY (run, key)""",
    "ptcc_decisions": "run TEXT NOT NULL, id TEXT NOT NULL, decision TEXT NOT NULL, PRIMARY KEY (run, id)",
}


class StoreError(Exception):
    """The store cannot be reached, is damaged, or is not one that this ptcc can use."""


class DatabaseConnection(Protocol):
    """Used by one thread at a time, and only inside `transaction`."""

    for_update: str
    """What makes a SELECT lock its rows."""

    def transaction(self) -> AbstractContextManager[None]:
        """Durable once it ends. The driver's errors leave it as `StoreError`."""

    def execute(self, statement: str, *parameters: Any) -> list[Any]:
        """Each `?` is a parameter."""

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        """Gives the number of rows that changed."""

    def lock_schema(self) -> set[str]:
        """Keeps others from making the tables until the transaction ends. Gives those that are there."""

    def try_lock(self, run: str) -> bool:
        """Takes a lock that outlasts the transaction, and ends if the process does.

        The run's row must be locked, so that a mere test of the lock never turns a runner away.
        """

    def unlock(self) -> None:
        """With the run's row locked."""

    def close(self) -> None:
        """Outside a transaction. Ends the lock, if there is one."""


class Database(Protocol):
    address: str
    name: str
    """The address without its secrets."""

    def connect(self) -> DatabaseConnection: ...

    def prepare(self) -> None:
        """Makes the tables, or raises `StoreError` with nothing changed."""

    def close(self) -> None:
        """Connections that are in use go on working."""


def prepare_tables(connection: DatabaseConnection, name: str) -> None:
    with connection.transaction():
        if not (found := connection.lock_schema()):
            for table, columns in _TABLES.items():
                connection.execute(f"CREATE TABLE {table} ({columns})")
            connection.execute("CREATE INDEX ptcc_runs_by_status ON ptcc_runs (status)")
            connection.execute("INSERT INTO ptcc_store VALUES (?)", VERSION)
            return
        if found.isdisjoint(_TABLES):
            raise StoreError(f"{name} is a database of something else: give the store a file of its own")
        versions = connection.execute("SELECT version FROM ptcc_store") if "ptcc_store" in found else []
        try:
            require_format(f"the store {name}", versions[0][0] if len(versions) == 1 else None, VERSION)
        except ValueError as error:
            raise StoreError(str(error)) from None
        if missing := _TABLES.keys() - found:
            raise StoreError(f"the store {name} is damaged: it has no table {min(missing)}")
