"""`Workspace`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Unpack

from ptc_runtime import Failure, Limits, Step, Tool
from ptc_runtime.effects.tools import Toolbox, Tools, canonical
from ptc_runtime.errors import did_you_mean
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.request import RunRequest, as_inputs, one_call
from ptc_runtime.run.resuming import EffectOptions, check_options
from ptcc.workspace.commands import CommandTools
from ptcc.workspace.files import FileTools
from ptcc.workspace.generating import ModelTools
from ptcc.workspace.guard import guarded
from ptcc.workspace.options import as_workspace_limits, language_of, snake_cased
from ptcc.workspace.policy import Authorizer, WorkspacePolicy, as_policy
from ptcc.workspace.programs import JavaScriptProgram, LispProgram, concluded
from ptcc.workspace.results import WorkspaceStep
from ptcc.workspace.rules import COMMAND_TOOLS, PATH_TOOLS
from ptcc.workspace.tree import Tree

if TYPE_CHECKING:
    from ptcc.llm import LLM

_GENERATE: Final = "generate_object"
_OPTIONS: Final = ("source", "path", "inputs", "allowed_tools", "limits", "language")

_Limits = Limits | Mapping[str, Any] | None


class Workspace:
    """A folder, the tools that work on it, and a policy for them. Any number of runs can share it."""

    def __init__(
        self,
        root: str | os.PathLike[str],
        policy: WorkspacePolicy | Mapping[str, Any] | None = None,
        llm: "LLM | None" = None,
        tools: Tools | None = None,
    ) -> None:
        self._tree, authorizer = Tree(root), Authorizer(as_policy(policy))
        self._files, commands = FileTools(self._tree, authorizer), CommandTools(self._tree)
        ours: dict[str, Any] = {name: Tool(getattr(self._files, name), effect="read") for name in PATH_TOOLS}
        # Not declared as writes: a run would wait for one to end, and a mended turn would not run it again.
        ours |= {name: getattr(commands, name) for name in COMMAND_TOOLS}
        self._withheld: dict[str, str] = {}
        """Why no call can reach each of these tools."""
        if llm is None:
            self._withheld[_GENERATE] = "it needs a model: pass llm= to the Workspace"
        else:
            from ptcc.llm import check_llm

            check_llm(llm)
            ours[_GENERATE] = Tool(ModelTools(llm).generate_object, effect="read")
        theirs = Toolbox.of(tools).tools
        for name in theirs:
            if canonical(name) in map(canonical, [*ours, _GENERATE]):
                raise ValueError(f"the workspace has a tool `{name}` of its own: give yours another name")
        offered = {}
        for name, tool in Toolbox(ours | theirs).tools.items():
            if authorizer.outcomes(name) & ({"allow", "ask"} if authorizer.on_ask else {"allow"}):
                offered[name] = guarded(name, tool, authorizer, self._tree)
            else:
                self._withheld[name] = "the workspace's policy does not allow it"
        authorizer.check_names([*offered, *self._withheld])
        self._toolbox = Toolbox(offered)

    @property
    def root(self) -> Path:
        return self._tree.root

    @property
    def tools(self) -> dict[str, Tool]:
        """For `tools=` anywhere. The policy binds them, and those that it never allows are left out."""
        return dict(self._toolbox.tools)

    def program(
        self,
        source: str | Mapping[str, Any] | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        inputs: Any = None,
        allowed_tools: Iterable[str] | None = None,
        limits: _Limits = None,
        language: str | None = None,
        **effects: Unpack[EffectOptions],
    ) -> WorkspaceStep:
        """Runs PTC-Lisp or JavaScript. The options can also come as one dict, in either spelling."""
        options = _options(source, path, inputs, allowed_tools, limits, language)
        request, conclude = self._prepare(effects, **options)
        return conclude(request if isinstance(request, Step) else execute(request))

    async def aprogram(
        self,
        source: str | Mapping[str, Any] | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        inputs: Any = None,
        allowed_tools: Iterable[str] | None = None,
        limits: _Limits = None,
        language: str | None = None,
        **effects: Unpack[EffectOptions],
    ) -> WorkspaceStep:
        """`program` that never blocks the event loop, and awaits async tools on it."""
        from asyncio import to_thread

        options = _options(source, path, inputs, allowed_tools, limits, language)
        request, conclude = await to_thread(self._prepare, effects, **options)
        return conclude(request if isinstance(request, Step) else await execute_async(request))

    def tool(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        limits: _Limits = None,
        **effects: Unpack[EffectOptions],
    ) -> WorkspaceStep:
        """Calls one tool, as a program would."""
        request = self._call(name, args, limits, effects)
        return concluded(self._withheld, request.limits, execute(request))

    async def atool(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        limits: _Limits = None,
        **effects: Unpack[EffectOptions],
    ) -> WorkspaceStep:
        request = self._call(name, args, limits, effects)
        return concluded(self._withheld, request.limits, await execute_async(request))

    def __repr__(self) -> str:
        return f"<ptcc.Workspace {str(self.root)!r}>"

    def _call(
        self, name: str, args: Mapping[str, Any] | None, limits: _Limits, effects: EffectOptions
    ) -> RunRequest:
        if not isinstance(name, str) or not (args is None or isinstance(args, Mapping)):
            raise TypeError("give the name of a tool, and a dict of its arguments")
        # The tools have time limits of their own, and a model may well need longer than a program gets.
        budgets = Limits() if limits is None else replace(as_workspace_limits(limits), isolation="inline")
        return RunRequest.of(one_call(name, dict(args or ())), {}, self._toolbox, budgets, effects=effects)

    def _prepare(
        self,
        effects: EffectOptions,
        source: str | None = None,
        path: str | os.PathLike[str] | None = None,
        inputs: Any = None,
        allowed_tools: Iterable[str] | None = None,
        limits: _Limits = None,
        language: str | None = None,
    ) -> tuple[RunRequest | Step, Callable[[Step], WorkspaceStep]]:
        check_options(effects)
        if (source is None) == (path is None):
            raise TypeError("give one program: `source`, or the `path` of a file in the workspace")
        limits, path = as_workspace_limits(limits), None if path is None else os.fspath(path)
        toolbox, withheld = self._narrowed(allowed_tools)
        conclude = partial(concluded, withheld, limits)
        try:
            text = source if path is None else self._files.program(path)
        except (OSError, ValueError) as cause:
            return Step(None, Failure("program_not_found", f"cannot read the program: {cause}")), conclude
        if not isinstance(text, str):
            raise TypeError(f"source must be a string, not {type(text).__name__}")
        is_lisp = language_of(language, path, text) == "lisp"
        program = LispProgram(text, withheld) if is_lisp else JavaScriptProgram(text)
        return RunRequest(program, as_inputs(inputs, "inputs"), toolbox, limits, effects=effects), conclude

    def _narrowed(self, allowed: Iterable[str] | None) -> tuple[Toolbox, dict[str, str]]:
        """It grants nothing, since the options of a program may come from a model."""
        if allowed is None:
            return self._toolbox, self._withheld
        names = None if isinstance(allowed, str) or not isinstance(allowed, Iterable) else list(allowed)
        if names is None or not all(isinstance(name, str) for name in names):
            raise TypeError(f"allowed_tools must be a list of names, not {allowed!r:.80}")
        offered = self._toolbox.tools
        known = [*offered, *self._withheld]
        for name in names:
            if canonical(name) not in map(canonical, known):
                hint = did_you_mean(name, known) or f"there are {', '.join(known)}"
                raise ValueError(f"allowed_tools names `{name}`, which is not a tool here: {hint}")
        kept = {name: tool for name, tool in offered.items() if canonical(name) in map(canonical, names)}
        left_out = dict.fromkeys(offered.keys() - kept.keys(), "it is not among this program's allowed tools")
        return Toolbox(kept), self._withheld | left_out


def _options(*given: Any) -> dict[str, Any]:
    if not isinstance(given[0], Mapping):
        return dict(zip(_OPTIONS, given))
    if any(option is not None for option in given[1:]):
        raise TypeError("give the options of a program as one dict or as keywords, not both")
    return snake_cased(given[0], _OPTIONS, "option")
