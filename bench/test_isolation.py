"""A warm run of a tiny program in a worker process, beside Monty's."""

import pytest

import ptcc

pytestmark = pytest.mark.benchmark(group="isolation", warmup=True, warmup_iterations=100)

INPUTS = {"a": 1}


def test_ptcc(benchmark):
    program, limits = ptcc.compile("(+ data/a 1)"), ptcc.Limits(isolation="process")
    program.run(INPUTS, limits=limits)
    assert benchmark(program.run, INPUTS, limits=limits).value == 2


@pytest.fixture
def monty():
    with pytest.importorskip("pydantic_monty").Monty() as pool:
        yield pool


def test_monty(benchmark, monty):
    """Like a run of ours, this takes a worker from the pool and starts with no state."""

    def run():
        with monty.checkout() as session:
            return session.feed_run("a + 1", inputs=INPUTS)

    assert benchmark(run) == 2


def test_monty_in_an_open_session(benchmark, monty):
    with monty.checkout() as session:
        assert benchmark(session.feed_run, "a + 1", inputs=INPUTS) == 2
