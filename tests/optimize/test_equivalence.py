"""The optimiser never changes a result, the prints, the tool calls, the memory or the caller's data."""

import copy

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ptcc
from programs import Generator
from support import typed

TOOLS = {"echo": lambda **arguments: arguments}
SPENT = ("timeout", "memory_exceeded")


def outcome(source, data, optimize):
    step = ptcc.run(source, data, TOOLS, optimize=optimize, limits=ptcc.Limits(timeout=2, max_output=2**24))
    assert step.ok or step.fail.reason != "internal_error", step.fail.details
    memory = {name: repr(value) for name, value in step.memory.items()}
    return step, (
        step.ok,
        typed(step.value),
        step.prints,
        [repr(call.args) for call in step.tool_calls],
        memory,
    )


def compare(source, data):
    """Returns whether the program succeeded."""
    before = copy.deepcopy(data)
    (plain, expected), (_, found) = outcome(source, data, False), outcome(source, data, True)
    assert data == before
    assert found == expected or (not plain.ok and plain.fail.reason in SPENT)
    return plain.ok


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_generated_programs_behave_alike(random):
    generator = Generator(random.choice)
    compare(generator.program(), generator.data())
