"""A store in PostgreSQL, for any number of machines."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, Final
from weakref import WeakSet

from ptcc.extras import needs_extra
from ptcc.store.database import LOCK_TIMEOUT, StoreError, prepare_tables

with needs_extra("postgres", "a store in PostgreSQL"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

_MOST_IDLE: Final = 4
_SCHEMA_LOCK: Final = int.from_bytes(b"ptcc")
# In any other URL libpq would take a part of the password for the host, and quote it in its errors.
_URL: Final = re.compile(r"(?P<scheme>\w+://)((?P<user>[^@/?:]*)[^@/?]*@)?(?P<place>[^@?\0]*)[^@\0]*")

# Each end gives up on the other after 25 seconds of silence. That is what ends a lost machine's hold.
_CLIENT_DEFAULTS: Final = {
    "application_name": "ptcc",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_SETTINGS: Final = f"""
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 25000; SET idle_session_timeout = 0; SET lock_timeout = '{LOCK_TIMEOUT}s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# Advisory locks belong to a database, which may have a store in each of its schemas.
_RUN_LOCK: Final = "?::bigint # 'ptcc_runs'::regclass::oid::bigint"


class PostgresDatabase:
    def __init__(self, url: str) -> None:
        parts, options = _URL.fullmatch(url), None
        with suppress(psycopg.Error, ValueError):  # its message quotes the URL
            options = conninfo_to_dict(url)
        if parts is None or options is None:
            raise ValueError(
                "the store's URL cannot be read: write postgresql://user:password@host:port/database, "
                "and percent-encode any of @ / ? % and space inside a part"
            )
        self.address = url
        self.name = parts["scheme"] + (f"{parts['user']}@" if parts["user"] else "") + parts["place"]
        self.idle: list[psycopg.Connection[Any]] = []
        self.is_closed = False
        self._options: dict[str, Any] = _CLIENT_DEFAULTS | options

    def connect(self) -> "PostgresConnection":
        with suppress(IndexError):
            while handle := self.idle.pop():
                try:
                    handle.execute("")
                    return PostgresConnection(self, handle)
                except psycopg.Error:  # the server has restarted, or this is a fork
                    handle.close()
        try:
            _HANDLES.add(handle := psycopg.connect(autocommit=True, **self._options))
            handle.execute(_SETTINGS)
        except psycopg.Error as error:
            raise self.failure(error) from None
        return PostgresConnection(self, handle)

    def prepare(self) -> None:
        with closing(self.connect()) as connection:
            prepare_tables(connection, self.name)

    def failure(self, error: Exception) -> StoreError:
        return StoreError(f"the store {self.name} cannot be used: {' '.join(str(error).split())}")

    def close(self) -> None:
        self.is_closed = True
        with suppress(IndexError):
            while handle := self.idle.pop():
                handle.close()


class PostgresConnection:
    """A run's lock is an advisory lock of the session, so a runner has a session to itself."""

    for_update = " FOR UPDATE"

    def __init__(self, database: PostgresDatabase, handle: psycopg.Connection[Any]) -> None:
        self._database, self._handle = database, handle
        self._lock: int | None = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._handle.transaction():
                yield
        except psycopg.Error as error:
            raise self._database.failure(error) from None

    def execute(self, statement: str, *parameters: Any) -> list[Any]:
        cursor = self._handle.execute(statement.replace("?", "%s"), parameters)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        cursor = self._handle.cursor()
        cursor.executemany(statement.replace("?", "%s"), rows)
        return cursor.rowcount

    def lock_schema(self) -> set[str]:
        """Only ptcc's own tables count, since a store may share a database with the application."""
        self.execute("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
        ours = "relname IN ('ptcc_store', 'ptcc_runs', 'ptcc_entries', 'ptcc_decisions')"
        seen = "relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY (current_schemas(false)))"
        return {name for (name,) in self.execute(f"SELECT relname FROM pg_class WHERE {ours} AND {seen}")}

    def try_lock(self, run: str) -> bool:
        self._lock = int(run[:15], 16)  # set first, so that `close` ends a lock whose reply was interrupted
        if not self.execute(f"SELECT pg_try_advisory_lock({_RUN_LOCK})", self._lock)[0][0]:
            self._lock = None
        return self._lock is not None

    def unlock(self) -> None:
        self.execute(f"SELECT pg_advisory_unlock({_RUN_LOCK})", self._lock)
        self._lock = None

    def close(self) -> None:
        database = self._database
        is_clean = self._lock is None and self._handle.info.transaction_status.name == "IDLE"
        if is_clean and not database.is_closed and len(database.idle) < _MOST_IDLE:
            database.idle.append(self._handle)
        else:
            self._handle.close()


_HANDLES: Final[WeakSet[psycopg.Connection[Any]]] = WeakSet()


def _after_fork_in_child() -> None:
    """A copy of a socket would keep the parent's hold after its death, and a goodbye would end it now."""
    with open(os.devnull, "rb") as nowhere:
        for handle in _HANDLES:
            if not handle.closed:
                os.dup2(nowhere.fileno(), handle.fileno(), inheritable=False)
                handle.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
