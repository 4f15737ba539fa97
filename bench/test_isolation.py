"""A warm run of a tiny program in a worker process, beside Monty's and beside a bare round trip."""

import subprocess
import sys
import time

import pytest

import ptcc

pytestmark = pytest.mark.benchmark(group="isolation")

INPUTS = {"a": 1}
ECHO = "import os\nwhile message := os.read(0, 64): os.write(1, message)"


@pytest.fixture
def compare(ratio_to, gate):
    program, limits = ptcc.compile("(+ data/a 1)"), ptcc.Limits(isolation="process")
    assert program.run(INPUTS, limits=limits).value == 2

    def many(function):
        return lambda: [function() for _ in range(200)]

    def measure(name, baseline):
        ours = many(lambda: program.run(INPUTS, limits=limits))
        gate("isolation", name, ratio_to(ours, many(baseline), clock=time.perf_counter))

    return measure


def test_beside_monty(compare):
    def run():
        """Like a run of ours, this takes a worker from the pool and starts with no state."""
        with pool.checkout() as session:
            return session.feed_run("a + 1", inputs=INPUTS)

    with pytest.importorskip("pydantic_monty").Monty() as pool:
        assert run() == 2
        compare("over Monty's", run)


def test_beside_a_bare_round_trip(compare):
    def echo():
        child.stdin.write(b"1")
        return child.stdout.read(1)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", ECHO], **pipes) as child:
        assert echo() == b"1"
        compare("over one byte to a process and back", echo)


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_rows_beside_monty(count, ratio_to, gate):
    inputs = {"rows": [{"id": n, "state": "open", "hours": n / 4} for n in range(count)]}
    program, limits = ptcc.compile("(sum-by :hours data/rows)"), ptcc.Limits(isolation="process")

    def ours():
        return program.run(inputs, limits=limits).unwrap()

    def theirs():
        with pool.checkout() as session:
            return session.feed_run('sum(row["hours"] for row in rows)', inputs=inputs)

    with pytest.importorskip("pydantic_monty").Monty() as pool:
        assert ours() == theirs()
        gate("isolation", f"{count} rows, over Monty's", ratio_to(ours, theirs, 200, time.perf_counter))
