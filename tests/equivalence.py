"""Runs a program optimised and not, and asserts that all that can be seen of the two runs is alike."""

import ptcc
from support import typed

TOOLS = {"echo": lambda **arguments: arguments}
SPENT = ("timeout", "memory_exceeded")


def outcome(source, data, optimize):
    # Only the plain run can be a runaway, since the other is then left out.
    limits = ptcc.Limits(timeout=120 if optimize else 2, max_output=2**24)
    step = ptcc.run(source, data, TOOLS, optimize=optimize, limits=limits)
    assert step.ok or step.fail.reason != "internal_error", step.fail.details
    memory = {name: repr(value) for name, value in step.memory.items()}
    return step, (
        step.ok,
        typed(step.value),
        step.prints,
        [repr(call.args) for call in step.tool_calls],
        memory,
        sorted({warning.code for warning in step.warnings}) if step.ok else None,
    )


def collections_in(value):
    """Each list and dict, once for each place where it stands."""
    if isinstance(value, list | dict):
        yield value
        for part in value.values() if isinstance(value, dict) else value:
            yield from collections_in(part)


def compare(source, data):
    """Returns whether the program succeeded."""
    before = repr(data)
    plain, expected = outcome(source, data, False)
    if plain.ok or plain.fail.reason not in SPENT:
        optimized, found = outcome(source, data, True)
        assert found == expected
        made = [*map(id, collections_in(optimized.value))]
        assert len({*made} - {*map(id, collections_in(data))}) == len(made), "the result shares a part"
    assert repr(data) == before
    return plain.ok
