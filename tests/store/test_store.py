"""Each test runs on SQLite and on PostgreSQL, unless it is about one of them."""

import asyncio
import multiprocessing
import os
import pickle
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from threading import Barrier

import pytest

import ptcc

REFUNDS = "[(tool/refund {:amount 5}) (tool/refund {:amount 500})]"
TWICE = "[(tool/refund {:amount 1}) (tool/refund {:amount 2})]"
ODD_TEXT = [
    "a\0b",
    "\ud83d\ude00",
    "\U0001f600",
    "\\U0001f600",
    "'; DROP TABLE ptcc_runs; --",
    "%s ?",
    "../x",
]
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


class Shop:
    def __init__(self, store, during=lambda amount: None):
        self.store, self.during, self.paid = store, during, []

    def refund(self, amount):
        self.paid.append(amount)
        self.during(amount)
        return f"paid {amount}"

    def run(self, run_id="order", source=REFUNDS, **options):
        refund = ptcc.Tool(self.refund, effect="write", approve=lambda args: args["amount"] > 100)
        return ptcc.run(source, tools={"refund": refund}, store=self.store, run_id=run_id, **options)


def statuses(store):
    return {run.id: run.status for run in store.runs()}


def sql(address, statement):
    if address.startswith("postgresql://"):
        import psycopg

        connection = psycopg.connect(address, autocommit=True)
    else:
        connection = sqlite3.connect(address, isolation_level=None)
    with closing(connection):
        connection.execute(statement)


def soon(check):
    """PostgreSQL takes a moment to see that a session has ended."""
    deadline = time.monotonic() + 20
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def in_fork(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


def test_a_run_waits_is_decided_and_finishes_once(store):
    shop = Shop(store)
    (call,) = shop.run().pending
    assert store.waiting() == {"order": [call]}
    store.decide("order", call.id, True)
    assert (store.waiting(), [run.id for run in store.runs("decided")]) == ({}, ["order"])
    with pickle.loads(pickle.dumps(store)) as shop.store:
        assert shop.run().value == shop.run().value == ["paid 5", "paid 500"]
    assert (shop.paid, statuses(store)) == ([5, 500], {"order": "ok"})


def test_an_answer_keeps_its_types_and_a_rejection_its_reason(store):
    shop, answer = Shop(store), {"on": date(2026, 1, 2), "$tags": {"a"}, "text": "\0\ud800"}
    store.decide("a", shop.run("a").pending[0].id, ptcc.Answer(answer))
    store.decide("b", shop.run("b").pending[0].id, ptcc.Reject("too much"))
    assert shop.run("a").value[1] == ptcc.run("data/x", {"x": answer}).value
    assert "too much" in shop.run("b").fail.message
    assert (shop.paid, statuses(store)) == ([5, 5], {"a": "ok", "b": "error"})


def test_a_pending_call_keeps_the_types_of_its_arguments(store):
    def book(price: Decimal, day: date): ...

    tools, context = {"book": ptcc.Tool(book, effect="write", approve=True)}, {"day": date(2026, 1, 2)}
    step = ptcc.run("(tool/book {:price 1.10M :day data/day})", context, tools, store=store, run_id="r")
    assert repr(store.waiting()["r"]) == repr(step.pending)


def test_decisions_that_are_refused(store):
    (call,) = Shop(store).run().pending
    for arguments, kind, message in [
        (("other", call.id, True), LookupError, "no run 'other'"),
        (("order", "\0", True), LookupError, "no call"),
        ((7, call.id, True), TypeError, "must be a string"),
        (("order", call, True), TypeError, "pending call's id"),
        (("order", call.id, "yes"), TypeError, "must be True, False"),
        (("order", call.id, 1), TypeError, "must be True, False"),
        (("order", call.id, ptcc.Reject(None)), TypeError, "must be a string"),
        (("order", call.id, ptcc.Answer(object())), ValueError, "cannot be kept"),
    ]:
        with pytest.raises(kind, match=message):
            store.decide(*arguments)
    assert store.waiting() == {"order": [call]}
    store.decide("order", call.id, ptcc.Answer({"a": 1, "b": 2}))
    store.decide("order", call.id, ptcc.Answer({"b": 2, "a": 1}))
    with pytest.raises(ValueError, match="decided already"):
        store.decide("order", call.id, ptcc.Answer({"a": True, "b": 2}))


def test_one_of_two_opposite_decisions_wins(store):
    (call,), start = Shop(store).run().pending, Barrier(2)

    def decide(decision):
        start.wait()
        store.decide("order", call.id, decision)

    with ThreadPoolExecutor() as pool:
        outcomes = [pool.submit(decide, decision) for decision in (True, False)]
    assert {type(outcome.exception()) for outcome in outcomes} == {type(None), ValueError}


@pytest.mark.parametrize(
    "attempt", [{"source": "1"}, {"decisions": {"nobody": True}}, {"limits": ptcc.Limits(max_tool_calls=1)}]
)
def test_a_wrong_attempt_leaves_a_run_waiting(store, attempt):
    pending = Shop(store).run().pending
    assert Shop(store).run(**attempt).status == "error"
    assert store.waiting() == {"order": pending}


def test_any_text_is_an_id_of_its_own(store):
    shop, ids = Shop(store), [*ODD_TEXT, os.urandom(5000).hex()]
    calls = {run_id: shop.run(run_id).pending for run_id in ids}
    assert (store.waiting(), len(shop.paid)) == (calls, len(ids))


def test_deleting(store):
    def while_held(amount):
        with pytest.raises(ValueError, match="is running"):
            store.delete("old")
        assert store.delete(before=datetime.now(UTC)) == 0

    assert Shop(store, while_held).run("old", TWICE).ok
    shop = Shop(store)
    assert (shop.run("waits").status, shop.run("failed", '(fail "no")').status) == ("waiting", "error")
    moment = datetime.now(UTC)
    shop.run("new", TWICE)
    with pytest.raises(ValueError, match="is waiting"):
        store.delete("waits")
    with pytest.raises(LookupError, match="no run"):
        store.delete("nothing")
    with pytest.raises(TypeError, match="either"):
        store.delete()
    assert store.delete(before=moment) == 2
    assert statuses(store) == {"waits": "waiting", "new": "ok"}
    assert store.delete("new") == 1
    assert shop.run("new", TWICE).ok and shop.paid == [5, 1, 2, 1, 2]


def test_a_run_has_one_runner(store, address):
    seen = []

    def meanwhile(amount):
        with ptcc.Store(address) as other, ThreadPoolExecutor() as pool:
            seen.extend(pool.map(lambda each: Shop(each).run(source=TWICE).fail.reason, [store, other]))
            seen.append((statuses(other), other.waiting()))

    assert Shop(store, meanwhile).run(source=TWICE).ok
    assert seen == ["run_in_progress", "run_in_progress", ({"order": "running"}, {})] * 2


@forks
def test_racing_processes_make_the_store_and_each_write_once(address, tmp_path):
    def race():
        def note(amount):
            with (tmp_path / "paid").open("a") as file:
                file.write(f"{run_id}:{amount}\n")

        with ptcc.Store(address) as store:
            for run_id in map(str, range(8)):
                step = Shop(store, note).run(run_id, TWICE)
                assert step.ok or step.fail.reason == "run_in_progress", step
                assert store.waiting() == {}

    racers = [in_fork(race) for _ in range(4)]
    assert [racer.join() or racer.exitcode for racer in racers] == [0] * 4
    assert sorted((tmp_path / "paid").read_text().split()) == [f"{n}:{k}" for n in range(8) for k in (1, 2)]


@forks
def test_a_killed_runner_leaves_its_write_in_doubt_though_its_child_lives(store):
    reader, writer = os.pipe()

    def die(amount):
        if os.fork() == 0:
            os.close(writer)
            os._exit(len(os.read(reader, 1)))
        os.kill(os.getpid(), signal.SIGKILL)

    if (runner := os.fork()) == 0:
        Shop(store, die).run(source=TWICE)
        os._exit(1)
    try:
        assert os.waitstatus_to_exitcode(os.waitpid(runner, 0)[1]) == -signal.SIGKILL
        (call,) = soon(store.waiting)["order"]
    finally:
        os.close(reader), os.close(writer)
    assert (call.kind, call.args) == ("in_doubt", {"amount": 1})
    store.decide("order", call.id, ptcc.Answer("it went through"))
    assert (shop := Shop(store)).run(source=TWICE).value == ["it went through", "paid 2"]
    assert shop.paid == [2]


@forks
def test_a_fork_neither_ends_the_hold_nor_shares_it(store):
    def child():
        assert Shop(store).run(source=TWICE).fail.reason == "run_in_progress"
        assert Shop(store).run("child", TWICE).ok
        store.close()

    codes = []
    shop = Shop(store, lambda amount: codes.append((process := in_fork(child)).join() or process.exitcode))
    assert shop.run(source=TWICE).ok
    assert (codes, statuses(store)) == ([0, 0], {"order": "ok", "child": "ok"})


def test_a_runner_that_lost_its_hold_makes_no_more_writes(store, address):
    def lose_the_hold():
        if address.startswith("postgresql://"):
            sql(address, "SELECT pg_terminate_backend(pid, 20000) FROM pg_locks WHERE locktype = 'advisory'")
        else:
            shutil.rmtree(f"{address}-locks")
        assert second.run(source=TWICE).ok

    def approve(args):
        lose_the_hold()
        return False

    first, second = Shop(store), Shop(store)
    tools = {"refund": ptcc.Tool(first.refund, effect="write", approve=approve)}
    assert ptcc.run(TWICE, tools=tools, store=store, run_id="order").fail.reason == "store_error"
    assert (first.paid, second.paid, statuses(store)) == ([], [1, 2], {"order": "ok"})


def test_a_cancelled_run_is_not_taken_for_finished(store):
    async def cancel():
        async def look():
            task.cancel()
            await asyncio.sleep(20)

        tools = {"look": ptcc.Tool(look, effect="read")}
        task = asyncio.create_task(ptcc.arun("(tool/look {})", tools=tools, store=store, run_id="order"))
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert (store.delete(before=datetime.now(UTC)), statuses(store)) == (0, {"order": "interrupted"})


def test_closing_lets_a_run_finish_and_begins_no_other(store, address):
    shop = Shop(store, lambda amount: store.close())
    assert shop.run(source=TWICE).ok
    assert "is closed" in shop.run("late").fail.message
    with ptcc.Store(address) as again:
        assert statuses(again) == {"order": "ok"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE ptcc_store SET version = 2", "newer: upgrade ptcc"),
        ("DELETE FROM ptcc_store", "no version"),
        ("DROP TABLE ptcc_entries", "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused(store, address, damage, message):
    sql(address, damage)
    with pytest.raises(ptcc.StoreError, match=message):
        ptcc.Store(address)


@pytest.mark.parametrize(
    "damage", ["DELETE FROM ptcc_entries WHERE key <> '@run'", "UPDATE ptcc_entries SET entry = '{'"]
)
def test_a_damaged_log_repeats_no_write(store, address, damage):
    (shop := Shop(store)).run()
    sql(address, damage)
    assert "damaged" in shop.run().fail.message
    assert shop.paid == [5]


@forks
def test_a_damaged_run_hides_no_other(store, address):
    in_fork(lambda: Shop(store, lambda amount: os._exit(1)).run("damaged")).join()
    sql(address, "UPDATE ptcc_entries SET entry = '{'")
    Shop(store).run()
    soon(lambda: statuses(store) == {"damaged": "interrupted", "order": "waiting"})
    assert "damaged" in Shop(store).run("damaged").fail.message


def test_other_files_are_left_as_they_are(tmp_path):
    sql(str(tmp_path / "other"), "CREATE TABLE customers (name)")
    (tmp_path / "text").write_text("Dear diary\n" * 100)
    with ptcc.Store(tmp_path / "cut") as store:
        Shop(store).run()
    os.truncate(tmp_path / "cut", 6000)
    for name, message in {"other": "something else", "text": "not a store", "cut": "damaged"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ptcc.StoreError, match=message):
            ptcc.Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(ptcc.StoreError, match="no folder"):
        ptcc.Store(tmp_path / "missing" / "runs.db")


def test_a_path_means_one_file_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ptcc.Store("a?b #%41.db") as store:
        Shop(store).run()
        monkeypatch.chdir(tmp_path.parent)
        with pickle.loads(pickle.dumps(store)) as copy:
            assert list(copy.waiting()) == ["order"]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a?b #%41.db"]


@pytest.mark.parametrize(
    "address",
    [
        "",
        ":memory:",
        "host={socket} password=hunter2",
        "mysql://me:hunter2@{socket}/db",
        "postgresql://me:hunter2@{socket}/db",
        "postgresql://me:x@hunter2@{socket}/db",
        "postgresql://me:hunter2/x@{socket}/db",
        "postgresql://me:hunter2%zz@{socket}/db",
        "postgresql://{socket}/db?password=hunter2",
        "postgresql://me:hunter2@[{socket}/db",
    ],
)
def test_a_bad_address_is_refused_without_its_password(address, tmp_path):
    with pytest.raises((ValueError, ptcc.StoreError)) as refusal:
        ptcc.Store(address.format(socket=str(tmp_path).replace("/", "%2F")))
    assert "hunter2" not in str(refusal.value) and refusal.value.__cause__ is None


def test_postgres_stores_in_two_schemas_are_apart_and_outlive_their_sessions(new_schema):
    with ptcc.Store(url := new_schema()) as store, ptcc.Store(new_schema()) as other:
        assert "hunter2" not in repr(store)
        inner = Shop(other)
        assert Shop(store, lambda amount: inner.run(source=TWICE)).run(source=TWICE).ok
        ours = "FROM pg_stat_activity WHERE application_name = 'ptcc'"
        sql(url, f"SELECT pg_terminate_backend(pid, 20000) {ours}")
        assert (inner.paid, statuses(store)) == ([1, 2], {"order": "ok"})


def test_an_agent_resumes_without_asking_its_model_again(store):
    shop = Shop(store)
    tools = {"refund": ptcc.Tool(shop.refund, effect="write", approve=True)}
    agent = ptcc.SubAgent("Refund the order", tools=tools)
    step = agent.run(llm=ptcc.ScriptedLLM("(return (tool/refund {:amount 9}))"), store=store, run_id="r")
    store.decide("r", step.pending[0].id, True)
    assert agent.run(llm=ptcc.ScriptedLLM("(return 0)"), store=store, run_id="r").value == "paid 9"


def test_a_store_of_version_1_resumes(tmp_path):
    with ptcc.Store(shutil.copy(Path(__file__).with_name("fixtures") / "store_1.db", tmp_path)) as store:
        assert statuses(store) == {"finished": "ok", "waits": "waiting", "in doubt": "waiting"}
        (approval,), (doubt,) = store.waiting()["waits"], store.waiting()["in doubt"]
        assert (approval.kind, approval.args, doubt.kind) == ("approval", {"amount": 500}, "in_doubt")
        store.decide("waits", approval.id, True)
        store.decide("in doubt", doubt.id, ptcc.Answer("found"))
        shop = Shop(store)
        assert shop.run("finished").value == ["paid 5", "by cheque"]
        assert shop.run("waits").value == ["paid 5", "paid 500"]
        assert shop.run("in doubt", TWICE).value == ["paid 1", "found"]
        assert shop.paid == [500]
