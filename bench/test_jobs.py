"""Whole runs with every guard on, beside plain Python. A run includes handing the result out."""

import statistics
import tracemalloc

import pytest

from jobs import JOBS, help_desk

FIXED_BYTES = 32 * 1024
"""Added to both peaks. A baseline that only counts allocates next to nothing, and any run needs a little."""


@pytest.mark.benchmark(group="jobs")
@pytest.mark.parametrize("name", JOBS)
def test_time(name, runner, ratio_to, gate):
    python, run, data = JOBS[name].python, runner(JOBS[name].lisp), help_desk()
    assert run(data) == python(data)
    gate("jobs", name, ratio_to(lambda: run(data), lambda: python(data)))


def test_mean_time(figures, gate):
    if len(figures.get("jobs", ())) < len(JOBS):
        pytest.skip("not all jobs were timed")
    gate("summary", "jobs", statistics.geometric_mean(figures["jobs"].values()))


def peak(function, data):
    function(data)
    tracemalloc.start()
    try:
        function(data)
        return tracemalloc.get_traced_memory()[1] + FIXED_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name",
    ["count_overdue", "nested_fields", "join_and_tally", "reshape_rows", "failing_pages", "parse_lines"],
)
def test_peak_memory_of_a_fused_pipeline(name, runner, gate):
    gate("memory", name, peak(runner(JOBS[name].lisp), help_desk()) / peak(JOBS[name].python, help_desk()))
