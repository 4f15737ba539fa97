"""The tools that start processes. Their docstrings are what a model is told."""

import asyncio
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, TypedDict

from ptcc.workspace.tree import Tree

_USUAL_SECONDS: Final = 120.0
_LONGEST_OUTPUT: Final = 2**20
_SHOWN_IN_ERROR: Final = 1500
_DRAINING_SECONDS: Final = 1.0

_GIT_COMMANDS: Final = (
    *("blame", "describe", "diff", "log", "ls-files", "ls-tree", "merge-base", "rev-list", "rev-parse"),
    *("shortlog", "show", "status"),
    *("add", "branch", "checkout", "commit", "restore", "stash", "switch", "tag"),
)
"""The others can run a command of the caller's choice, change the configuration, or reach the network."""
_GIT_OPTIONS: Final = ("--no-pager", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
_GIT_PLACES: Final = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_GIT_ESCAPES: Final = ("--output", "--help")
"""The one could overwrite the repository's configuration, and the other starts a viewer."""
_GIT_TEXTS: Final = ("--author", "--committer", "--format", "--grep", "--message", "--pretty")
"""Options whose value is never a path."""


class Finished(TypedDict):
    stdout: str
    stderr: str
    exit_code: int
    truncated: bool


@dataclass(frozen=True)
class CommandTools:
    tree: Tree

    async def bash(self, command: str, check: bool = True, timeout: float = _USUAL_SECONDS) -> Finished:
        """Runs a shell command in the root. A status other than 0 is an error, unless `check` is false."""
        return await self._run(["bash", "-c", "--", command], os.environ, check, timeout)

    async def git(
        self, command: str, args: list[str] | None = None, check: bool = True, timeout: float = _USUAL_SECONDS
    ) -> Finished:
        """Runs a git command such as `log -5 --oneline`, with no shell. Each of `args` is one more word."""
        words = git_words(command, args)
        if not words or words[0] not in _GIT_COMMANDS:
            raise PermissionError(f"the command must start with one of: {', '.join(sorted(_GIT_COMMANDS))}")
        for before, word in pairwise(words):
            if word.partition("=")[0] in _GIT_ESCAPES:
                raise PermissionError(f"`{word}` is not allowed")
            is_message = words[0] == "commit" and before in ("-m", "-am") and not word.startswith("-")
            for path in () if is_message else _paths_in(word):
                self.tree.resolve(path)
        environment = {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}
        # A repository that begins above the root would show files from outside it.
        environment |= {"GIT_CEILING_DIRECTORIES": str(self.tree.root.parent), "GIT_EDITOR": "false"}
        return await self._run(["git", *_GIT_OPTIONS, *words], environment, check, timeout)

    async def _run(
        self, words: Sequence[str], environment: Mapping[str, str], check: bool, timeout: float
    ) -> Finished:
        if not timeout > 0:
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout:g}")
        start = asyncio.get_running_loop().subprocess_exec(
            _Output,
            *words,
            stdin=subprocess.DEVNULL,
            cwd=self.tree.root,
            env=environment,
            start_new_session=True,
        )
        # Cancelled as it starts, asyncio would kill the shell alone and leave its children.
        starting = asyncio.create_task(start)
        try:
            _, output = await asyncio.shield(starting)
            ended, _ = await asyncio.wait([output.exited], timeout=timeout)
        finally:
            transport, output = await starting
            # Also after an ordinary end, since the command may have left others in the background.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            try:
                await asyncio.wait([output.closed], timeout=_DRAINING_SECONDS)
            finally:
                transport.close()
        result = output.result(transport.get_returncode() or 0)
        if not ended:
            raise TimeoutError(f"it ran for more than {timeout:g} s, and was killed{_output_tail(result)}")
        if check and result["exit_code"]:
            raise ChildProcessError(f"it exited with status {result['exit_code']}{_output_tail(result)}")
        return result


def git_words(command: str, args: list[str] | None) -> list[str]:
    words = shlex.split(command)
    return words[words[:1] == ["git"] :] + (args or [])


def _paths_in(word: str) -> list[str]:
    """All that git might take for a path, as in `--contents=../x` and `-aF../x`."""
    if word.startswith("--"):
        option, _, value = word.partition("=")
        return [word] if option in _GIT_TEXTS else [word, value]
    if letters := re.match(r"-\w+", word):
        return [word, *(word[start:] for start in range(2, letters.end() + 1))]
    return [word]


def _output_tail(result: Finished) -> str:
    text = (result["stdout"] + result["stderr"]).strip()
    return text and ":\n" + ("[truncated]" if len(text) > _SHOWN_IN_ERROR else "") + text[-_SHOWN_IN_ERROR:]


class _Output(asyncio.SubprocessProtocol):
    """Keeps the start of each stream. Unlike `Process.wait`, it tells of an exit while a pipe is open."""

    def __init__(self) -> None:
        self.exited, self.closed = asyncio.Future[None](), asyncio.Future[None]()
        self._kept = {1: bytearray(), 2: bytearray()}
        self._sizes = {1: 0, 2: 0}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._kept[fd] += data[: _LONGEST_OUTPUT - len(self._kept[fd])]
        self._sizes[fd] += len(data)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def result(self, status: int) -> Finished:
        truncated = max(self._sizes.values()) > _LONGEST_OUTPUT
        return Finished(stdout=self._text(1), stderr=self._text(2), exit_code=status, truncated=truncated)

    def _text(self, fd: int) -> str:
        text, size = self._kept[fd].decode(errors="replace"), self._sizes[fd]
        return f"{text}\n[truncated from {size:,} bytes]" if size > _LONGEST_OUTPUT else text
