"""What a tool call, a run, compiling and starting cost, whatever the program does."""

import itertools
import subprocess
import sys
import time
from pathlib import Path

import pytest

import ptcc
from jobs import JOBS
from ptcc.compiler.pipeline import Compilation, CompileRequest

CALLS = range(2000)
SERIAL = itertools.count()
BASELINES = [job.python_text for job in JOBS.values()]
STAGES = ["forms", "core", "optimized", "module", "code"]


def quote(seats):
    return {"price": seats * 12}


def plain_calls():
    return [quote(seats=n) for n in CALLS]


def plain_compile():
    for text in BASELINES:
        compile(text, "baseline", "exec")


@pytest.mark.benchmark(group="overhead")
def test_tool_call(runner, ratio_to, gate):
    run = runner(f"(count (map #(tool/quote {{:seats %}}) (range {len(CALLS)})))", {"quote": quote})
    assert run({}) == len(CALLS)
    gate("overhead", "tool_call", ratio_to(lambda: run({}), plain_calls))


@pytest.mark.benchmark(group="overhead")
def test_tiny_run(ratio_to, gate):
    run, inputs = ptcc.compile("(* data/seats 12)").run, {"seats": 3}
    assert run(inputs).value == 36
    gate("overhead", "tiny_run", ratio_to(lambda: [run(inputs) for _ in CALLS], plain_calls))


@pytest.mark.benchmark(group="overhead")
def test_compile(ratio_to, gate):
    def compile_all():
        for job in JOBS.values():
            ptcc.compile(f"{job.lisp} ; {next(SERIAL)} keeps it out of the cache")

    gate("overhead", "compile", ratio_to(compile_all, plain_compile, rounds=7))


@pytest.mark.benchmark(group="stages")
@pytest.mark.parametrize("stage", STAGES)
def test_stage(stage, ratio_to, gate):
    """`core` is expanding and type checking, and `code` is the policy, CPython and the bytecode check."""
    rounds = 5
    ready = [[Compilation(CompileRequest(job.lisp)) for job in JOBS.values()] for _ in range(rounds)]
    for earlier, compilation in itertools.product(STAGES[: STAGES.index(stage)], itertools.chain(*ready)):
        getattr(compilation, earlier)
    batches = iter(ready)
    ratio = ratio_to(lambda: [getattr(each, stage) for each in next(batches)], plain_compile, rounds)
    gate("stages", stage, ratio)


STARTS = {
    "import a built module": ["-c", "import report"],
    "import ptcc": ["-c", "import ptcc"],
    "ptcc run -e 1": ["-m", "ptcc", "run", "-e", "1"],
}


@pytest.mark.benchmark(group="start-up")
@pytest.mark.parametrize("name", STARTS)
def test_start_up(name, tmp_path, monkeypatch, ratio_to, gate):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # an installed package has its bytecode

    def python(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True, capture_output=True)

    python("-m", "ptcc", "build", Path(__file__).parents[1] / "docs/examples/report.lisp", "-o", ".")
    ratio = ratio_to(lambda: python(*STARTS[name]), lambda: python("-c", "pass"), 7, time.perf_counter)
    gate("start_up", name, ratio)
