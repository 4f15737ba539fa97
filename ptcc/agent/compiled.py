"""A program that a model wrote once."""

import dataclasses
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Final, Unpack

from ptc_runtime import Limits, Signature, Step, Tool
from ptc_runtime.effects.current import nested_log
from ptc_runtime.effects.replay import Replay
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, is_upstream
from ptc_runtime.run.execute import execute
from ptc_runtime.run.request import RunRequest
from ptc_runtime.run.resuming import EffectOptions, as_tool_result
from ptc_runtime.run.step import Value
from ptc_runtime.signatures.types import ANY
from ptcc.agent.composition import Agent, AgentTool, nesting
from ptcc.agent.options import Options
from ptcc.agent.scope import AgentScope, enter_scope
from ptcc.api import static_request
from ptcc.builder.module import module_text
from ptcc.builder.outputs import is_replaceable
from ptcc.compiler.pipeline import Compilation
from ptcc.llm import LLM
from ptcc.program import Program
from ptcc.storage import replace

_PICKLED: Final = ("prompt", "template", "signature", "schema", "field_descriptions", "float_precision")
"""With the prelude, the runtime and the limits, the options that count once the program is written."""


class CompiledAgent(Program[Value], Agent):
    """Made by `SubAgent.compile`. It calls no model, except through tools that are agents."""

    __slots__ = ("_options", "llm_required", "metadata")

    def __init__(self, source: str, options: Options, tools: Toolbox, metadata: dict[str, Any]) -> None:
        task, prelude, runtime = options.task, options.programs.prelude, options.programs.runtime
        super().__init__(static_request(source, task.contract, tools.tools, prelude, runtime), runtime)
        self._executable = dataclasses.replace(self._executable, float_precision=task.float_precision)
        self._usual = None  # it has the earlier executable
        self._options = options
        self.metadata = metadata
        """How it was written: `compiled_at`, `llm_model`, `turns` and `tokens_used`."""
        self.llm_required = any(isinstance(tool, AgentTool) for tool in tools.tools.values())

    @property
    def signature(self) -> Signature | None:
        return self._options.task.contract.signature if self._options.task.contract else None

    @property
    def field_descriptions(self) -> dict[str, str]:
        return dict(self._options.task.field_descriptions)

    def run(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        llm: LLM | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step[Value]:
        """`limits` default to the agent's. `llm`, for child agents, defaults to the one that wrote this."""
        limits = limits or self._options.programs.run_limits
        if not self.llm_required:
            return self._finished(super().run(context, tools, limits, runtime=runtime, **effects))
        with self._scope(llm, concurrent=False):
            return self._finished(super().run(context, tools, limits, runtime=runtime, **effects))

    async def arun(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        llm: LLM | None = None,
        **effects: Unpack[EffectOptions],
    ) -> Step[Value]:
        limits = limits or self._options.programs.run_limits
        with self._scope(llm, concurrent=True):
            return self._finished(await super().arun(context, tools, limits, runtime=runtime, **effects))

    def save(self, path: str | PathLike[str]) -> Path:
        """As a `.py` module like those of `ptcc build`, or as `.lisp` source that declares its signatures."""
        target, source = Path(path), self._header() + self.source + "\n"
        if target.suffix not in (".py", ".lisp"):
            raise ValueError(f"{target} must end in .py for a module, or in .lisp for the source")
        if target.suffix == ".py":
            if not is_replaceable(target):
                raise FileExistsError(
                    f"{target} exists and ptcc did not write it: move it, or choose another name"
                )
            programs, digits = self._options.programs, self._options.task.float_precision
            chosen, usual = dataclasses.asdict(programs.run_limits), dataclasses.asdict(Limits())
            limits = {name: to for name, to in chosen.items() if to != usual[name]}
            compilation = Compilation(static_request(source, None, None, programs.prelude))
            source = module_text(compilation, limits=limits, float_precision=digits)
        replace(target, source.encode())
        return target

    def _header(self) -> str:
        tools = Toolbox.of(self._request.with_runtime(self._runtime).tools).tools
        lines = [f";; signature: {self.signature}\n"] if self.signature is not None else []
        lines += [
            f";; tool {name}: {tool.signature or ANY}\n"
            for name, tool in tools.items()
            if (name in self._tools.tools or not is_upstream(name))
            and name.split() == [name]
            and ":" not in name
        ]
        return "".join(lines)

    def _run_request(self, *given: Any, **more: Any) -> RunRequest:
        request = super()._run_request(*given, **more)
        request.span_name = self._options.task.name or request.span_name
        return request

    def _scope(self, llm: LLM | None, *, concurrent: bool) -> AbstractContextManager[AgentScope]:
        options = self._options if llm is None else self._options.updated(llm=llm)
        return enter_scope(options.model, options.budgets, options.turns.total, concurrent=concurrent)

    def _as_tool(self) -> Tool:
        kind, task = AgentTool if self.llm_required else Tool, self._options.task
        about = task.description or task.prompt
        tool = kind(lambda args: self._run_as_tool(dict(args)), self.signature, about)
        return nesting(tool, writes=self._tools.has_effects)

    def _run_as_tool(self, context: dict[str, Any]) -> Any:
        request, inside = (
            self._run_request(context, None, self._options.programs.run_limits, None),
            nested_log(),
        )
        request.replay = inside and Replay(*inside)
        with self._scope(None, concurrent=False) if self.llm_required else nullcontext():
            return as_tool_result(self._finished(execute(request)))

    def _finished(self, step: Step) -> Step:
        schema = self._options.whole_schema
        if step.ok and schema and (misfit := schema.misfit(step.value, step._budget)):
            step.value, step.fail = None, misfit
        return step

    def __reduce__(self) -> tuple[Any, ...]:
        """The model stays behind: it may hold a key."""
        programs, kept = self._options.programs, {name: self._options.get(name) for name in _PICKLED}
        kept |= {"prelude": programs.prelude, "runtime": programs.runtime, "limits": programs.run_limits}
        return _unpickled, (self.source, kept, self._tools, self.metadata)

    def __repr__(self) -> str:
        return super().__repr__().replace("Program", "CompiledAgent", 1)


def _unpickled(
    source: str, options: dict[str, Any], tools: Toolbox, metadata: dict[str, Any]
) -> CompiledAgent:
    return CompiledAgent(source, Options.of(options), tools, metadata)
