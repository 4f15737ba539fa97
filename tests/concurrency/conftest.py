import asyncio
import threading

import pytest

import ptcc


@pytest.fixture(params=["inline", "process"])
def isolation(request):
    return request.param


@pytest.fixture(params=["run", "arun"])
def run(request, isolation):
    """`ptcc.run` in each of its four ways. Keywords other than `context` and `journal` are limits."""

    def call(source, tools=None, context=None, journal=None, **limits):
        arguments = {"journal": journal, "limits": ptcc.Limits(isolation=isolation, **limits)}
        if request.param == "run":
            return ptcc.run(source, context, tools, **arguments)
        return asyncio.run(ptcc.arun(source, context, tools, **arguments))

    return call


class Hang:
    """A sync tool that does not return until the test is over."""

    def __init__(self):
        self.entered, self.released, self.threads = threading.Event(), threading.Event(), []

    def __call__(self):
        self.threads.append(threading.current_thread())
        self.entered.set()
        self.released.wait(60)


@pytest.fixture
def hang():
    return Hang()


@pytest.fixture(autouse=True)
def no_thread_outlives_its_run(hang):
    before = set(threading.enumerate())
    yield
    left = set(threading.enumerate()) - before - set(hang.threads)
    hang.released.set()
    for thread in hang.threads:
        thread.join()
    assert not [thread for thread in left if thread.name.startswith("ptc-")]


@pytest.fixture
def abandoned_reads_end(no_thread_outlives_its_run, hang):
    """A sync read that was made ahead of a failure runs to its end."""
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before - set(hang.threads):
        if thread.name == "ptc-tool":
            thread.join(5)
