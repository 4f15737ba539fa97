"""Real `ptcc mcp` processes, and the SDK's client."""

import asyncio
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mcp import StdioServerParameters

COMMAND = [sys.executable, "-m", "ptcc", "mcp"]
RUNAWAY = "(loop [n 0] (recur (inc n)))"


def over_stdio(*options):
    return StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *options], cwd=Path(__file__).parent)


@contextmanager
def over_http(*options, env=None):
    """The URL of a server on a free port."""
    command = [*COMMAND, "--http", "--port", "0", *options]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, cwd=Path(__file__).parent, env=os.environ | (env or {})
    ) as process:
        try:
            announcement = process.stderr.readline()
            assert announcement.startswith("serving MCP at http://127.0.0.1:"), announcement
            yield announcement.split()[-1]
        finally:
            process.terminate()
            try:
                said = process.communicate(timeout=60)[1]
            finally:
                process.kill()
    assert "Traceback" not in said, said


async def ask(client, tool, **arguments):
    """The structured reply."""
    result = await client.call_tool(tool, arguments)
    assert result.is_error == (result.structured_content["status"] == "error")
    return result.structured_content


async def value_of(client, program, session_id=None, **arguments):
    if session_id is not None:
        arguments["session_id"] = session_id
    reply = await ask(
        client, "lisp_session_eval" if session_id else "lisp_eval", program=program, **arguments
    )
    assert reply["status"] == "ok", reply
    return reply["value"]


async def until(condition):
    async with asyncio.timeout(60):
        while not (outcome := condition()):
            await asyncio.sleep(0.01)
    return outcome
