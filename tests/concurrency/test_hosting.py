"""ptcc as a guest in a server: forks, many runs at once, and a system that is short of threads."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

import ptcc
from ptc_runtime.concurrency import run_threads
from ptcc.compiler import pipeline

posix = pytest.mark.skipif(os.name != "posix", reason="it forks")


@posix
def test_gunicorn_with_preload_and_threads():
    listener = socket.create_server(("127.0.0.1", 0))
    options = ["--preload", "--workers=2", "--threads=4", "--max-requests=12", "--graceful-timeout=5"]
    server = subprocess.Popen(
        [
            sys.executable,
            "-m",
            "gunicorn",
            *options,
            f"--bind=fd://{listener.fileno()}",
            "served:application",
        ],
        cwd=Path(__file__).parent,
        pass_fds=[listener.fileno()],
    )

    def ask(n):
        source, timeout = (
            ("(loop [] (recur))", 0.05) if n % 8 == 0 else (f"[(who) (peek (conj seen {n}))]", 60)
        )
        isolation = "process" if n % 12 == 1 else "inline"
        query = urlencode({"source": source, "user": f"user {n}", "isolation": isolation, "timeout": timeout})
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/?{query}"
        try:
            with build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
                return json.load(reply)
        except ConnectionError:  # a worker that retires drops what it has accepted
            return ask(n)

    try:
        with listener, ThreadPoolExecutor(6) as clients:
            pids, answers = zip(*clients.map(ask, range(48)))
    finally:
        server.terminate()
        server.wait()
    assert list(answers) == ["timeout" if n % 8 == 0 else [f"user {n}", n] for n in range(48)]
    assert len(set(pids)) > 2, "no worker was forked from a server at work"


FORKS = """
import itertools, os, signal, threading, ptcc
def busy():
    for n in itertools.count():
        ptcc.run(f'(re-find #"a{n % 50}" (upper-case "é"))')
for _ in range(2):
    threading.Thread(target=busy, daemon=True).start()
for n in range(10):
    if not (pid := os.fork()):
        signal.alarm(30)
        os._exit(ptcc.run(f'(count (re-find #"a+{n}" "aa{n}"))').value != 3)
    assert os.waitpid(pid, 0)[1] == 0
os._exit(0)
"""


@posix
def test_a_child_forked_beside_compiles_and_first_imports_runs():
    subprocess.run([sys.executable, "-c", FORKS], check=True, timeout=120)


def test_one_compile_does_not_wait_for_another(monkeypatch):
    begun, may_end, read = threading.Event(), threading.Event(), pipeline.read

    def slow_read(source):
        if "slow" in source:
            begun.set()
            assert may_end.wait(20)
        return read(source)

    monkeypatch.setattr(pipeline, "read", slow_read)
    with ThreadPoolExecutor(1) as other:
        slow = other.submit(ptcc.run, ":slow-to-read", limits=ptcc.Limits(timeout=60))
        begun.wait(20)
        assert ptcc.run(":quick-to-read").ok
        may_end.set()
    assert slow.result().ok


def all_at_once(program, count, **options):
    async def gather():
        return await asyncio.gather(*(program.arun(**options) for _ in range(count)))

    return asyncio.run(gather())


def test_a_thousand_runs_share_a_bounded_number_of_threads():
    async def threads():
        await asyncio.sleep(0.01)
        return sum(thread.name == "ptc-run" for thread in threading.enumerate())

    steps = all_at_once(ptcc.compile("(tool/threads)", tools={"threads": threads}), 1000)
    assert max(step.unwrap() for step in steps) <= run_threads.MOST_RUNS


def test_a_run_that_a_tool_starts_does_not_wait_for_its_caller(monkeypatch):
    monkeypatch.setattr(run_threads, "MOST_RUNS", 1)

    async def inner():
        return (await ptcc.arun("7", limits=ptcc.Limits(wall_timeout=20))).unwrap()

    steps = all_at_once(ptcc.compile("(tool/inner)", tools={"inner": inner}), 3)
    assert [step.value for step in steps] == [7] * 3


def test_waiting_for_a_thread_counts_as_wall_time_only(monkeypatch):
    monkeypatch.setattr(run_threads, "MOST_RUNS", 1)
    waits, loops = ptcc.compile("(tool/wait)"), ptcc.compile("(count (map inc (range 1000)))")

    async def scenario():
        return await asyncio.gather(
            waits.arun(tools={"wait": lambda: asyncio.sleep(1.2)}),
            loops.arun(limits=ptcc.Limits(wall_timeout=0.05)),
            loops.arun(limits=ptcc.Limits(timeout=1)),
        )

    _, late, patient = asyncio.run(scenario())
    assert (late.fail.reason, patient.value) == ("wall_timeout", 1000)


@pytest.mark.parametrize("refused", ["asyncio_0", "ptc-run", "ptc-tool"])
def test_a_thread_that_the_system_refuses_fails_the_run(monkeypatch, refused):
    start = threading.Thread.start

    def refusing(thread):
        if thread.name == refused:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refusing)
    assert "refused a thread" in asyncio.run(ptcc.arun("(tool/t)", tools={"t": int})).fail.message
