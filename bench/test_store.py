"""What a store adds to a write, and that it stays the same in a long run."""

import itertools
import sqlite3
import time
from contextlib import closing

import pytest

import ptcc

WRITES = 100
SERIAL = itertools.count()
LIMITS = ptcc.Limits(timeout=120, max_tool_calls=None)


@pytest.fixture
def writes(tmp_path):
    """Makes so many writes in a new run."""
    tools = {"refund": ptcc.Tool(lambda order, amount: {"id": order, "paid": amount}, effect="write")}
    program = ptcc.compile(
        "(count (mapv #(tool/refund {:order % :amount 12.5}) (range data/n)))", tools=tools
    )

    def run(count):
        assert program.run({"n": count}, limits=LIMITS, store=store, run_id=str(next(SERIAL))).value == count

    with ptcc.Store(tmp_path / "runs.db") as store:
        yield run


@pytest.mark.benchmark(group="store")
def test_logged_write(writes, tmp_path, ratio_to, gate):
    """Against an intent and an outcome, each one statement and as durable. By the wall, since both wait."""

    def bare_commits():
        for key in itertools.islice(SERIAL, WRITES):
            bare.execute("INSERT INTO calls VALUES (?, ?)", (str(key), "started " * 25))
            bare.execute("UPDATE calls SET entry = ? WHERE key = ?", ("finished " * 25, str(key)))

    with closing(sqlite3.connect(tmp_path / "bare.db", isolation_level=None)) as bare:
        bare.executescript("""PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                              CREATE TABLE calls (key TEXT PRIMARY KEY, entry TEXT)""")
        gate("store", "logged_write", ratio_to(lambda: writes(WRITES), bare_commits, 9, time.perf_counter))


@pytest.mark.benchmark(group="store")
def test_ten_times_the_writes(writes, ratio_to, gate):
    gate("store", "ten_times_the_writes", ratio_to(lambda: writes(10 * WRITES), lambda: writes(WRITES), 3))
