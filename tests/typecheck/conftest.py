import pytest

import ptcc
from ptcc.compiler import pipeline


def pytest_addoption(parser):
    parser.addoption("--refresh-snapshots", action="store_true", help="rewrite tests/typecheck/snapshots")


@pytest.fixture
def run_unchecked(monkeypatch):
    """`ptcc.run` without the checker."""

    def run(source, **arguments):
        with monkeypatch.context() as patch:
            patch.setattr(pipeline, "check_types", lambda *_: [])
            # The comment keeps other tests from finding this program in the cache.
            return ptcc.run(f"{source}\n; unchecked", **arguments)

    return run
