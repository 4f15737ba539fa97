import asyncio
import threading
import time
from datetime import datetime, timedelta

import pytest

import ptcc
from ptc_runtime.concurrency import scheduler


def racing(bank, **declared):
    """`fail` raises once `slow` has begun, and `slow` ends a little after that."""
    begun, failed = threading.Event(), threading.Event()

    def slow():
        begun.set()
        failed.wait(5)
        time.sleep(0.05)
        return bank.mail("slow")

    def fail():
        if not failed.is_set():
            begun.wait(5)
            failed.set()
            raise ConnectionError("not now")

    return {"slow": ptcc.Tool(slow, **declared), "fail": ptcc.Tool(fail, effect="read")}


def test_a_write_in_flight_is_recorded_and_a_failed_read_is_tried_again(run, bank):
    source, tools = "(pcalls #(tool/slow) #(tool/fail))", racing(bank, effect="write")
    step = run(source, tools=tools)
    assert (step.fail.reason, bank.writes) == ("tool_error", ["slow"])
    assert (step.tool_calls[0].result, step.tool_calls[0].error) == (1, None)
    assert (run(source, tools=tools, state=step.state).value, bank.writes) == ([1, None], ["slow"])


def test_a_task_in_flight_is_finished(run, bank):
    source, tools = '(pcalls #(task "a" (tool/slow)) #(tool/fail))', racing(bank)
    step = run(source, tools=tools)
    assert step.journal == {"a": 1}
    assert (run(source, tools=tools, journal=step.journal).value, bank.writes) == ([1, None], ["slow"])


def test_a_write_that_failed_is_not_made_again(run):
    calls = []
    tools = {"pay": ptcc.Tool(lambda: calls.append(1) or 1 / 0, effect="write")}
    step = run("(tool/pay)", tools=tools)
    assert (run("(tool/pay)", tools=tools, state=step.state).fail, calls) == (step.fail, [1])


def test_a_write_outlasts_the_wall_time(bank):
    tools = {"mail": ptcc.Tool(lambda: time.sleep(0.2) or bank.mail("late"), effect="write")}
    step = ptcc.run("[(tool/mail) (tool/mail)]", tools=tools, limits=ptcc.Limits(wall_timeout=0.1))
    assert (step.fail.reason, bank.writes, step.tool_calls[0].result) == ("wall_timeout", ["late"], 1)
    assert ptcc.run("[(tool/mail) (tool/mail)]", tools=tools, state=step.state).value == [1, 2]


def test_cancelling_waits_for_a_write(bank):
    async def main():
        begun = asyncio.Event()

        async def mail():
            begun.set()
            await asyncio.sleep(0.05)
            bank.mail("whole")

        task = asyncio.create_task(
            ptcc.arun("[(tool/m) (tool/m)]", tools={"m": ptcc.Tool(mail, effect="write")})
        )
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert bank.writes == ["whole"]


@pytest.fixture
def hung(monkeypatch):
    """The Step of a run whose write never answered, and tools that now do."""
    monkeypatch.setattr(scheduler, "WRITE_GRACE_SECONDS", 0)
    released, keys = threading.Event(), []

    def hang(**declared):
        def pay():
            keys.append(ptcc.current_call().key)
            return released.wait(5) if len(keys) == 1 else "paid"

        tools = {"pay": ptcc.Tool(pay, **declared)}
        return ptcc.run("(tool/pay)", tools=tools, limits=ptcc.Limits(wall_timeout=0.2)), tools, keys

    yield hang
    released.set()


@pytest.mark.parametrize("declared", [{}, {"effect": "write"}])
@pytest.mark.parametrize(
    ("decision", "value", "calls"), [(True, "paid", 2), (ptcc.Answer("seen"), "seen", 1)]
)
def test_a_write_with_no_outcome_is_in_doubt(hung, declared, decision, value, calls):
    step, tools, keys = hung(**declared)
    step = ptcc.run("(tool/pay)", tools=tools, state=step.state)
    assert (step.pending[0].kind, len(keys)) == ("in_doubt", 1)
    step = ptcc.run("(tool/pay)", tools=tools, state=step.state, decisions={step.pending[0].id: decision})
    assert (step.value, keys) == (value, keys[:1] * calls)


def test_an_idempotent_write_is_called_again_with_its_key(hung):
    step, tools, keys = hung(idempotent=True)
    assert (ptcc.run("(tool/pay)", tools=tools, state=step.state).value, keys) == ("paid", keys[:1] * 2)


def test_branches_share_a_task_and_its_approval(run, bank):
    source = '(pmap (fn [_] (task "pay" (tool/refund {:order-id 7 :amount 500}))) [1 2 3])'
    step = run(source, tools=bank.tools)
    [call] = step.pending
    assert len(run(source, tools=bank.tools, state=step.state, decisions={call.id: True}).value) == 3
    assert bank.writes == [(7, 500)]


def test_tasks_that_need_each_other_do_not_hang():
    source = '(pmap (fn [[a b]] (task a (do (tool/meet) (task b 1)))) [["x" "y"] ["y" "x"]])'
    barrier = threading.Barrier(2, timeout=5)
    assert ptcc.run(source, tools={"meet": lambda: barrier.wait()}).value == [1, 1]


def test_a_task_gives_what_it_gave(run):
    source = '(pr-str (task "t" {:status :ok :tags #{1} :sum 1.10M}))'
    first = run(source)
    assert first.journal == {"t": {"status": "ok", "tags": [1], "sum": 1.1}}
    assert run(source, journal=first.journal).value == first.value
    first.journal["t"]["status"] = "edited"
    assert '"edited"' in run(source, journal=first.journal).value


def test_max_parallel_holds_in_pmap(run):
    inside, most = [], []

    def fetch():
        inside.append(1)
        time.sleep(0.005)
        most.append(len(inside))
        inside.pop()

    tools = {"fetch": ptcc.Tool(fetch, effect="read", max_parallel=1)}
    assert run("(pmap (fn [_] (tool/fetch)) (range 6))", tools=tools).ok and most == [1] * 6


def test_the_host_gets_the_exception_and_the_events(run, bank):
    events = []
    step = run('(tool/mail {:text "a"}) (tool/broken)', tools=bank.tools, on_event=events.append)
    assert type(step.exception) is ConnectionError and step.exception.__traceback__ is not None
    assert [(event.type, event.name, event.result, event.error) for event in events] == [
        ("start", "mail", None, None),
        ("end", "mail", 1, None),
        ("start", "broken", None, None),
        ("end", "broken", None, step.exception),
    ]
    assert run("(try (tool/broken) (catch Exception e 1))", tools=bank.tools).exception is None


def test_a_fault_in_on_event_does_not_fail_a_write(bank, caplog):
    assert ptcc.run('(tool/mail {:text "a"})', tools=bank.tools, on_event=lambda _: 1 / 0).value == 1
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("has_effects", [False, True])
def test_the_log_gives_way_before_memory(run, bank, has_effects):
    source = "(reduce (fn [n page] (+ n (count (tool/rows {:page page})))) 0 (range 60))"
    rows = ptcc.Tool(lambda page: [f"row {page} {n}" * 5 for n in range(500)], effect="read")
    tools, limits = {"rows": rows} | (bank.tools if has_effects else {}), {"max_memory": 2**20}
    step = run(source, tools=tools, limits=limits)
    assert (step.value, len(step.tool_calls), repr(step.tool_calls[0].result)) == (30_000, 60, "#omitted")
    assert run(source, tools=tools, limits=limits, state=step.state).value == 30_000


def test_a_failed_run_with_a_write_in_doubt_is_not_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("ptc_runtime.concurrency.scheduler.WRITE_GRACE_SECONDS", 0)
    ends = threading.Event()
    tools = {"pay": ptcc.Tool(lambda: ends.wait(30), effect="write")}
    with ptcc.Store(tmp_path / "runs.db") as store:
        step = ptcc.run(
            "(tool/pay)", tools=tools, limits=ptcc.Limits(wall_timeout=0.5), store=store, run_id="r"
        )
        ends.set()
        [call] = store.waiting()["r"]
        assert (step.fail.reason, call.kind) == ("wall_timeout", "in_doubt")
        assert store.delete(before=datetime.now() + timedelta(1)) == 0

        store.decide("r", call.id, ptcc.Answer("paid"))
        assert ptcc.run("(tool/pay)", tools=tools, store=store, run_id="r").value == "paid"
        assert store.delete(before=datetime.now() + timedelta(1)) == 1
