"""Reads that overlap by themselves: what slow ones gain, and what quick ones pay."""

import asyncio
import time

import pytest

import ptcc

READS = "(count (mapv #(tool/get {:id %}) (range data/n)))"
PAIRS = (
    "(reduce (fn [sum id] (let [a (tool/get {:id id}) b (tool/get {:id 1})] (+ sum a b))) 0 (range data/n))"
)


def slow(id):
    time.sleep(0.1)


async def slow_async(id):
    await asyncio.sleep(0.1)


def reading(source, function, count, max_parallel=8, isolation="inline"):
    tools = {"get": ptcc.Tool(function, effect="read", max_parallel=max_parallel)}
    program, limits = ptcc.compile(source, tools=tools), ptcc.Limits(timeout=120, isolation=isolation)
    return lambda: program.run({"n": count}, limits=limits).unwrap()


@pytest.mark.benchmark(group="overlap")
@pytest.mark.parametrize(
    ("name", "function", "isolation"),
    [("sync", slow, "inline"), ("async", slow_async, "inline"), ("isolated", slow, "process")],
)
def test_eight_slow_reads_against_one(name, function, isolation, ratio_to, gate):
    eight, one = (reading(READS, function, count, isolation=isolation) for count in (8, 1))
    gate("overlap", f"eight_{name}_reads", ratio_to(eight, one, 4, time.perf_counter))


@pytest.mark.benchmark(group="overlap")
@pytest.mark.parametrize(
    ("name", "source", "count"), [("few", READS, 8), ("many", READS, 5000), ("paired", PAIRS, 2500)]
)
def test_quick_reads_against_those_that_may_not_overlap(name, source, count, ratio_to, gate):
    def often(max_parallel):
        """For long enough to include the times when the tool is tried again."""
        run = reading(source, lambda id: id, count, max_parallel)
        return lambda: [run() for _ in range(1000 if count < 100 else 4)]

    gate("quick_overlap", f"{name}_reads", ratio_to(often(8), often(None), 7))
