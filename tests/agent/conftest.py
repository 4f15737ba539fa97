import asyncio

import pytest


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Runs an agent by each of the two ways."""
    if request.param == "sync":
        return lambda agent, *arguments, **options: agent.run(*arguments, **options)
    return lambda agent, *arguments, **options: asyncio.run(agent.arun(*arguments, **options))
