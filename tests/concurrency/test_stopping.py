import asyncio
import signal
import threading
import time

import pytest

import ptcc
from ptc_runtime.budget import meter
from ptc_runtime.concurrency import run_lock
from ptc_runtime.effects import gateway, hooks
from ptc_runtime.run import execute

SPIN = "(loop [] (recur))"
DEEP = "(defn f [n] (if (zero? n) {} (inc (f (dec n))))) (f 2000)"


@pytest.fixture
def an_hour_passes(monkeypatch):
    """A tool that moves the host's clock on."""
    real, hours = meter.monotonic, []
    for module in (execute, gateway, hooks, meter, run_lock):
        monkeypatch.setattr(module, "monotonic", lambda: real() + 3600 * len(hours))
    return lambda: hours.append(1)


@pytest.mark.parametrize("call", ["(tool/slow)", DEEP.format("(do (tool/slow) 0)")])
def test_a_wait_for_a_tool_is_not_the_programs_time(an_hour_passes, call):
    step = ptcc.run(f"{call} (count (mapv str (range 1000)))", tools={"slow": an_hour_passes})
    assert step.value == 1000
    assert step.usage.duration >= step.usage.tool_time >= 3600


@pytest.mark.parametrize("call", ["(tool/slow)", "(pcalls #(tool/slow) #(tool/slow))"])
def test_a_tool_that_never_returns_meets_the_wall_timeout_and_not_the_other(run, hang, call):
    run("1")  # a worker's start counts toward the wall time
    step = run(f'(println "a") {call}', {"slow": hang}, timeout=0.2, wall_timeout=0.4)
    assert step.fail.reason == "wall_timeout"
    assert "wall_timeout=" in step.fail.message
    assert step.prints == ["a"]
    assert step.tool_calls[0].error in ("wall_timeout", "cancelled")


def test_the_wall_timeout_cancels_an_async_tool_and_cannot_be_caught(run):
    events = []

    async def forever():
        events.append("began")
        try:
            await asyncio.Event().wait()
        finally:
            events.append("ended")

    step = run("(try (tool/t) (catch Exception e 1))", {"t": forever}, wall_timeout=0.1)
    assert step.fail.reason == "wall_timeout"
    assert events.count("began") == events.count("ended")


def test_the_wall_timeout_stops_a_computation(run):
    assert run(SPIN, timeout=60, wall_timeout=0.05).fail.reason == "wall_timeout"


def test_tasks_that_a_tool_leaves_behind_end_with_the_runs_own_loop():
    tasks = []

    async def tool():
        tasks.append(asyncio.create_task(asyncio.Event().wait()))

    assert ptcc.run("(tool/t)", tools={"t": tool}).ok
    assert tasks[0].cancelled()


def test_arun_awaits_tools_on_the_callers_loop_and_keeps_sync_ones_off_it(isolation):
    async def main():
        loop, turned = asyncio.get_running_loop(), threading.Event()

        async def same_loop():
            return asyncio.get_running_loop() is loop

        def needs_the_loop():
            loop.call_soon_threadsafe(turned.set)
            return turned.wait(30)

        source = "[(tool/a) (tool/b) (pcalls #(tool/a))]"
        tools = {"a": same_loop, "b": needs_the_loop}
        return await ptcc.arun(source, tools=tools, limits=ptcc.Limits(isolation=isolation))

    assert asyncio.run(main()).value == [True, True, [True]]


def test_more_aruns_than_the_loops_executor_has_threads_all_overlap():
    async def main():
        barrier, program = asyncio.Barrier(50), ptcc.compile("(tool/meet)")
        runs = (program.arun(tools={"meet": lambda: barrier.wait()}) for _ in range(50))
        return await asyncio.wait_for(asyncio.gather(*runs), 30)

    assert sorted(step.value for step in asyncio.run(main())) == list(range(50))


STUCK = [
    f"(tool/begin) {SPIN}",
    "(tool/stuck)",
    "(tool/forever)",
    f"(pcalls #(tool/forever) #(tool/forever) #(do (tool/begin) {SPIN}))",
    DEEP.format(f"(do (tool/begin) {SPIN})"),
    DEEP.format("(tool/forever)"),
]


def stuck_tools(begin, hang, inside):
    async def forever():
        inside.append(1)
        try:
            begin()
            await asyncio.Event().wait()
        finally:
            inside.pop()

    def stuck():
        hang.threads.append(threading.current_thread())
        begin()
        hang()

    return {"begin": lambda: begin(), "stuck": stuck, "forever": forever}


@pytest.mark.parametrize("source", STUCK)
def test_cancelling_arun_stops_the_program_and_spares_the_session(isolation, hang, source):
    async def main():
        loop, begun, inside = asyncio.get_running_loop(), asyncio.Event(), []
        tools = stuck_tools(lambda: loop.call_soon_threadsafe(begun.set) and None, hang, inside)
        session = ptcc.Session(tools, ptcc.Limits(timeout=600, isolation=isolation))
        await session.aeval("(def kept 1) (defn twice [x] (* 2 x))")
        task = asyncio.create_task(session.aeval(f"(def kept 2) {source}"))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not inside and asyncio.all_tasks() == {asyncio.current_task()}
        return await session.aeval("(twice kept)")

    assert asyncio.run(main()).value == 2


@pytest.mark.parametrize("source", STUCK)
def test_ctrl_c_stops_a_run(isolation, hang, source):
    begun, felt, inside, main = threading.Event(), [], [], threading.main_thread()

    def interrupt_once(*_):
        if not felt:
            felt.append(True)
            raise KeyboardInterrupt

    def press():
        # CPython does not wake for a signal that comes just before a thread blocks on a lock.
        begun.wait(30)
        while not felt:
            signal.pthread_kill(main.ident, signal.SIGINT)
            time.sleep(0.01)

    presser = threading.Thread(target=press)
    limits = ptcc.Limits(timeout=600, isolation=isolation)
    previous = signal.signal(signal.SIGINT, interrupt_once)
    try:
        presser.start()
        with pytest.raises(KeyboardInterrupt):
            ptcc.run(source, tools=stuck_tools(begun.set, hang, inside), limits=limits)
    finally:
        felt.append(True)
        presser.join()
        signal.signal(signal.SIGINT, previous)
        hang.threads[:] = [thread for thread in hang.threads if thread is not main]
    assert not inside
    assert ptcc.run("(+ 1 2)", limits=limits).value == 3
