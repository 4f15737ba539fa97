import faulthandler
import sys

import pytest


@pytest.fixture(autouse=True)
def end_the_suite_if_a_runaway_escapes():
    """Work that is not metered cannot be interrupted either, and might never end."""
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(params=[True, False], ids=["optimised", "plain"])
def optimize(request):
    return request.param
