"""Holds each call of a tool to the policy, whoever makes it."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from copy import copy, deepcopy
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from ptc_runtime import Tool
from ptcc.workspace import globs
from ptcc.workspace.commands import git_words
from ptcc.workspace.deadline import raise_if_cancelled
from ptcc.workspace.policy import Authorizer
from ptcc.workspace.rules import PATH_TOOLS, Decision
from ptcc.workspace.tree import ROOT, Tree


def guarded(name: str, tool: Tool, authorizer: Authorizer, tree: Tree) -> Tool:
    if tool.fn is None or authorizer.outcomes(name) == {"allow"}:
        return tool
    wrapped = copy(tool)
    wrapped.fn = _Guard(name, tool.fn, authorizer, tree)
    return wrapped


@dataclass(frozen=True)
class _Guard:
    """It is sync, so that `on_ask` can block. The gateway awaits what it returns if that is awaitable."""

    name: str
    fn: Callable[..., Any]
    authorizer: Authorizer
    tree: Tree

    def __call__(self, /, **args: Any) -> Any:
        decision, subject = self._decide(args)
        call = f"{self.name}({subject[:200]})" if subject else self.name
        if decision == "allow":
            return self.fn(**args)
        if decision == "deny" or self.authorizer.on_ask is None:
            raise PermissionError(f"the policy does not allow `{call}`")
        answer = self.authorizer.on_ask(self.name, deepcopy(args))
        if isawaitable(answer):
            return self._once_answered(answer, call, args)
        _require_yes(answer, call)
        return self.fn(**args)

    async def _once_answered(self, answer: Awaitable[Any], call: str, args: dict[str, Any]) -> Any:
        _require_yes(await answer, call)
        result = await asyncio.to_thread(self.fn, **args)
        return await result if isawaitable(result) else result

    def _decide(self, args: dict[str, Any]) -> tuple[Decision, str]:
        """With the path or command that was decided on."""
        if self.name not in PATH_TOOLS:
            return self.authorizer.decide(self.name, command := self._command(args)), command
        path = self._path(args)
        real, written = self.tree.resolve(path), self.tree.as_written(path)
        decision = self.authorizer.decide(self.name, real)
        # A rule may know a file by the name of a link to it.
        if decision != "deny" and (path_restriction := self.authorizer.path_restriction(self.name, written)):
            return path_restriction, written
        return decision, real

    def _command(self, args: dict[str, Any]) -> str:
        if self.name == "git":
            return shlex.join(git_words(args["command"], args.get("args")))
        return str(args["command"]) if self.name == "bash" else ""

    def _path(self, args: dict[str, Any]) -> str:
        """Of the file, or of the folder in which a search starts."""
        path: str = args.get("path", ROOT)
        if self.name in ("glob", "grep") and self.tree.is_folder(self.tree.resolve(path)):
            pattern = args["pattern"] if self.name == "glob" else globs.at_any_depth(args.get("glob"))
            return globs.split(pattern, path)[0]
        return path


def _require_yes(answer: Any, call: str) -> None:
    if answer is not True:
        raise PermissionError(f"`{call}` was not approved")
    raise_if_cancelled()  # the answer may have come after the run gave up
