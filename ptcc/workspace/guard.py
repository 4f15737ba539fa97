"""Holds each call of a tool to the policy, whoever makes it."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple

from ptc_runtime import Tool
from ptc_runtime.effects.approvals import Pause
from ptc_runtime.effects.hooks import Invocation
from ptc_runtime.effects.replay import asking
from ptcc.workspace import globs
from ptcc.workspace.commands import git_words
from ptcc.workspace.policy import Authorizer
from ptcc.workspace.rules import PATH_TOOLS, Decision
from ptcc.workspace.tree import ROOT, Tree


def guarded(name: str, tool: Tool, authorizer: Authorizer, tree: Tree) -> Tool:
    if tool.fn is None or authorizer.outcomes(name) == {"allow"}:
        return tool
    rule, wrapped = _PolicyHook(name, authorizer, tree), copy(tool)
    wrapped._hooks, wrapped._unhooked = (*tool._hooks, rule), tool._unhooked or tool.fn
    wrapped.fn = partial(rule.call_directly, tool.fn)
    return wrapped


class _Question(NamedTuple):
    call: str
    ask: Callable[[], Any]


def _require_yes(answer: Any, question: _Question) -> None:
    if answer is not True:
        raise PermissionError(f"`{question.call}` was not approved")


async def _once_answered(answer: Awaitable[Any], question: _Question, call: Callable[[], Any]) -> Any:
    _require_yes(await answer, question)
    result = await asyncio.to_thread(call)
    return await result if isawaitable(result) else result


@dataclass(frozen=True)
class _PolicyHook:
    name: str
    authorizer: Authorizer
    tree: Tree

    def __call__(self, call: Invocation, proceed: Callable[[], Any]) -> Any:
        question = self._question(call.keywords)
        # If the tool has an `approve` of its own, the approval may be of that, and `on_ask` can still refuse.
        if question is not None and not (call.approved and call.target.approve is False):
            with asking(call), suppress(Pause) if call.approved else nullcontext():
                _require_yes(call.wait_for(question.ask, {}), question)
        return proceed()

    def call_directly(self, fn: Callable[..., Any], /, **args: Any) -> Any:
        """For a caller that takes the tool's `fn`, and so passes no gateway."""
        if (question := self._question(args)) is not None:
            if isawaitable(answer := question.ask()):
                return _once_answered(answer, question, partial(fn, **args))
            _require_yes(answer, question)
        return fn(**args)

    def _question(self, args: dict[str, Any]) -> _Question | None:
        """None if the call is allowed. Raises if it is denied."""
        decision, subject = self._decide(args)
        if decision == "allow":
            return None
        call = f"{self.name}({subject[:200]})" if subject else self.name
        if decision == "deny" or self.authorizer.on_ask is None:
            raise PermissionError(f"the policy does not allow `{call}`")
        return _Question(call, partial(self.authorizer.on_ask, self.name, deepcopy(args)))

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
