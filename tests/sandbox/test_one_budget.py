"""Compiling, running and all the work after a run draw on one deadline."""

import time
from itertools import count

import pytest

import ptcc
from ptc_runtime.budget.meter import spend, spin
from ptcc.compiler import pipeline, remote

NUMBERS = count()
FOR_EVER = "(loop [] (recur))"
TREE = "(reduce (fn [v _] [v v]) [1] (range 60))"


def unseen(source):
    return f"{source} ; {__name__} {next(NUMBERS)}"


@pytest.fixture
def compiling_takes(monkeypatch):
    """Moves the clocks on while the source is read."""
    delay, read = [0], pipeline.read
    for module in ("ptc_runtime.budget.meter", "ptc_runtime.run.execute", "ptcc.compiler.pipeline"):
        monkeypatch.setattr(f"{module}.monotonic", lambda: time.monotonic() + delay[0])

    def takes(seconds):
        def slow_read(source):
            delay[0] += seconds
            spend()
            return read(source)

        monkeypatch.setattr(pipeline, "read", slow_read)

    return takes


@pytest.mark.parametrize("limit", ["timeout", "wall_timeout"])
def test_a_run_has_what_compiling_left(compiling_takes, limit):
    compiling_takes(998)
    step = ptcc.run(unseen(FOR_EVER), limits=ptcc.Limits(**{"timeout": 9999, limit: 1000}))
    assert step.fail.reason == limit and "1000 s" in step.fail.message and step.usage.duration > 999


@pytest.mark.parametrize("limit", ["timeout", "wall_timeout"])
def test_compiling_keeps_to_both_limits(compiling_takes, limit):
    compiling_takes(1100)
    fail = ptcc.run(unseen("1"), limits=ptcc.Limits(**{"timeout": 9999, limit: 1000})).fail
    assert fail.reason == limit and f"raise Limits({limit}=" in fail.message
    [found] = ptcc.check("1", limits=ptcc.Limits(**{"timeout": 9999, limit: 1000}))
    assert found.message == "compiling took too long"


def test_a_short_timeout_is_all_the_runs(compiling_takes):
    ptcc.run(unseen("(count (range data/n))"), {"n": 1})
    compiling_takes(0.3)
    assert (
        ptcc.run(unseen("(count (range data/n))"), {"n": 999}, limits=ptcc.Limits(timeout=0.25)).value == 999
    )


def test_a_worker_has_what_compiling_left(monkeypatch):
    compile = remote.compile_in_worker
    monkeypatch.setattr(remote, "compile_in_worker", lambda *given: (compile(*given)[0], 999.8))
    step = ptcc.run(unseen(FOR_EVER), limits=ptcc.Limits(timeout=1000, isolation="process"))
    assert step.fail.reason == "timeout" and "line" in step.fail.details


@pytest.fixture
def granted(monkeypatch):
    """The time limit of each job that reads a Step."""
    from ptc_runtime.budget import reading

    seconds, metered = [], reading.metered
    monkeypatch.setattr(
        reading, "metered", lambda limits, *rest: seconds.append(limits.timeout) or metered(limits, *rest)
    )
    return seconds


def test_reading_has_what_the_run_left_and_a_second(compiling_takes, granted):
    compiling_takes(990)
    step = ptcc.run(unseen("(def a [1]) (:b data/m)"), {"m": {"a": 1}}, limits=ptcc.Limits(timeout=1000))
    assert step.memory["a"] == [1] and step.warnings
    assert len(granted) >= 2 and max(granted) < 11


def test_what_one_reader_takes_the_next_lacks(monkeypatch, granted):
    # The endless reader takes just its share, however slowly this machine frees what it built.
    monkeypatch.setattr("ptc_runtime.budget.reading.monotonic", lambda: max(granted, default=0))
    source = f"(def a {TREE}) (def b [1]) (:b data/m)"
    step = ptcc.run(source, {"m": {"a": 1}}, limits=ptcc.Limits(timeout=0.2, max_memory=2**40))
    assert "no plain copy" in repr(step.memory["a"])
    failed = ptcc.run("(fail 1)", memory=step.memory)
    assert failed.memory["b"] == [1] and granted[-1] < 0.3


def test_all_the_previews_share_it_too(monkeypatch, granted):
    monkeypatch.setattr("ptcc.codemode.previews._preview", lambda *_: any(spin()))
    source = " ".join(f"(def a{n} [{n}])" for n in range(10)) + " 1"
    step = ptcc.CodeMode(limits=ptcc.Limits(timeout=0.2)).run(source, memory={})
    assert step.feedback.count("cannot be shown") == 11 and sum(granted) < 1.5
