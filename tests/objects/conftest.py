import pytest

import ptcc

_WAYS = {
    "optimised": {},
    "unoptimised": {"optimize": False},
    "isolated": {"limits": ptcc.Limits(timeout=120, isolation="process")},
}


@pytest.fixture(params=_WAYS)
def run(request):
    """`ptcc.run`, in each way that a program can run."""

    def run(source, context=None, **arguments):
        return ptcc.run(
            source, context, **{"limits": ptcc.Limits(timeout=120)} | _WAYS[request.param] | arguments
        )

    return run


@pytest.fixture
def value(run):
    """The value of a run that draws no warning."""

    def value(source, context=None, **arguments):
        step = run(source, context, **arguments)
        assert step.warnings == []
        return step.unwrap()

    return value
