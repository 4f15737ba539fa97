"""The gate. Each figure is a ratio of two measurements from this run, held against budgets.toml."""

import json
import statistics
import time
import tomllib
from pathlib import Path

import pytest

import ptcc

BUDGETS = tomllib.loads(Path(__file__).with_name("budgets.toml").read_text("utf-8"))
FIGURES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--no-optimize", action="store_true", help="compile without the optimiser")
    parser.addoption("--figures", type=Path, help="write the ratios to this JSON file")


def pytest_configure(config):
    config.stash[FIGURES] = {}


@pytest.fixture
def figures(request):
    """The ratios so far, by group and name."""
    return request.config.stash[FIGURES]


@pytest.fixture
def runner(request):
    """Compiles a source, and gives a function from inputs to its value."""
    limits = ptcc.Limits(timeout=120, max_memory=2**30)

    def compiled(source, tools=None):
        program = ptcc.compile(source, tools=tools, optimize=not request.config.option.no_optimize)
        return lambda inputs: program.run(inputs, limits=limits).unwrap()

    return compiled


@pytest.fixture
def gate(figures):
    """Records a ratio, and fails if it is over its budget. A group with no budgets is only reported."""

    def hold(group, name, ratio):
        figures.setdefault(group, {})[name] = ratio
        if budgets := BUDGETS.get(group):
            budget = budgets[name] if name in budgets else budgets["each"]
            assert ratio <= budget, f"{group}/{name} is {ratio:.2f}, over its budget of {budget}"

    return hold


@pytest.fixture
def ratio_to(benchmark):
    """The best time of `subject` over that of `baseline`. They take turns, so that noise hits both alike."""

    def measure(subject, baseline, rounds=15, clock=time.process_time):
        """By default it counts this process's own time, which other work on the machine disturbs least."""
        times = {subject: [], baseline: []}

        def timed(function):
            start = clock()
            function()
            times[function].append(clock() - start)

        benchmark.pedantic(timed, [subject], setup=lambda: timed(baseline), rounds=rounds)
        benchmark.extra_info["ratio"] = ratio = min(times[subject]) / min(times[baseline])
        return ratio

    return measure


def pytest_terminal_summary(terminalreporter, config):
    for group, ratios in config.stash[FIGURES].items():
        terminalreporter.section(f"{group}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}")
        for name, ratio in ratios.items():
            terminalreporter.line(f"{name:40}{ratio:10.2f}")
    if config.option.figures:
        config.option.figures.write_text(json.dumps(config.stash[FIGURES], indent=1), "utf-8")
