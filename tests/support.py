"""Runs a program with the optimiser on and off, and holds both to the same answer."""

import copy

import ptcc

PATIENT = ptcc.Limits(timeout=120)
"""For a test that is not about time, so that a slow machine cannot fail it."""


def both_ways(source, **arguments):
    arguments.setdefault("limits", PATIENT)
    before = copy.deepcopy(arguments.get("context"))
    steps = [ptcc.run(source, optimize=optimize, **arguments) for optimize in (False, True)]
    assert repr(arguments.get("context")) == repr(before) or "object at" in repr(before)
    return steps


def check_value(source, expected, **arguments):
    for step in both_ways(source, **arguments):
        assert step.ok, str(step.fail)
        assert typed(step.value) == typed(expected)


def check_failure(source, reason, mentions=None, **arguments):
    for step in both_ways(source, **arguments):
        assert not step.ok, f"gave {step.value!r}"
        assert step.fail.reason == reason, str(step.fail)
        assert mentions is None or mentions in step.fail.message


def typed(value):
    """A form in which 1, 1.0 and True differ, and NaN equals itself."""
    if type(value) in (list, tuple):
        return [type(value).__name__, *map(typed, value)]
    if type(value) is dict:
        return {repr(key): typed(item) for key, item in value.items()}
    return f"{type(value).__name__} {value!r}"
