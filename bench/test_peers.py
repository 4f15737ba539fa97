"""The jobs' own Python in other sandboxes, beside plain Python. Skipped unless a peer is installed."""

import time

import pytest

from jobs import JOBS, help_desk

pytestmark = [pytest.mark.benchmark(group="peers"), pytest.mark.parametrize("name", JOBS)]


def program(name):
    """The job's text and the inputs that it reads."""
    text = JOBS[name].python_text
    imports = "import re\n" * ("re." in text) + "from collections import Counter\n" * ("Counter" in text)
    inputs = {key: value for key, value in help_desk().items() if f'data["{key}"]' in text}
    return f"{imports}{text}\n{name}(data)", inputs


@pytest.fixture
def compare(name, ratio_to, gate):
    def measure(peer, run, errors):
        python, data = JOBS[name].python, help_desk()
        try:
            value = run()
        except errors as error:
            pytest.skip(f"{peer} cannot run it: {error}")
        assert value == python(data)
        gate(peer, name, ratio_to(run, lambda: python(data), 3, time.perf_counter))

    return measure


@pytest.mark.parametrize("handed_over", [True, False], ids=["input handed over", "input in place"])
def test_monty(name, handed_over, compare):
    monty = pytest.importorskip("pydantic_monty")
    text, data = program(name)
    with monty.Monty() as pool, pool.checkout() as session:
        session.feed_run("None", inputs={"data": data})
        inputs = {"data": data} if handed_over else {}
        peer = "Monty" if handed_over else "Monty, input in place"
        compare(peer, lambda: session.feed_run(text, inputs=inputs), monty.MontyError)


def test_smolagents(name, compare):
    local = pytest.importorskip("smolagents.local_python_executor")
    text, data = program(name)
    executor = local.LocalPythonExecutor([])
    executor.send_tools({})
    executor.send_variables({"data": data})
    compare("smolagents", lambda: executor(text).output, local.InterpreterError)
