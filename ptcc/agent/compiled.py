"""A program that a model wrote once."""

import dataclasses
from os import PathLike
from pathlib import Path
from typing import Any, Final

from ptc_runtime import Limits, Signature, Step
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, is_upstream
from ptc_runtime.signatures.types import ANY
from ptcc.agent.composition import AgentTool
from ptcc.agent.lineage import descend
from ptcc.agent.options import Options
from ptcc.api import static_request
from ptcc.builder.module import module_text
from ptcc.builder.outputs import is_replaceable
from ptcc.compiler.pipeline import Compilation
from ptcc.llm import LLM
from ptcc.program import Program
from ptcc.storage import replace

_OF_THE_PROGRAM: Final = (
    "prompt",
    "template",
    "signature",
    "field_descriptions",
    "float_precision",
    "prelude",
    "runtime",
)
"""With the schema and the limits, the options that still count once the model has done its part."""


class CompiledAgent(Program):
    """Made by `SubAgent.compile`. It calls no model, except through tools that are agents."""

    __slots__ = ("_options", "llm_required", "metadata")

    def __init__(self, source: str, options: Options, tools: Toolbox, metadata: dict[str, Any]) -> None:
        request = static_request(source, options.contract, tools.tools, options.prelude, options.runtime)
        super().__init__(request, options.runtime)
        self._executable = dataclasses.replace(self._executable, float_precision=options.float_precision)
        self._options = options
        self.metadata = metadata
        """How it was written: `compiled_at`, `llm_model`, `turns` and `tokens_used`."""
        self.llm_required = any(isinstance(tool, AgentTool) for tool in tools.tools.values())

    @property
    def signature(self) -> Signature | None:
        return self._options.contract.signature if self._options.contract else None

    @property
    def field_descriptions(self) -> dict[str, str]:
        return dict(self._options.field_descriptions)

    def run(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        llm: LLM | None = None,
    ) -> Step:
        """`limits` default to the agent's. `llm`, for child agents, defaults to the one that wrote this."""
        limits = limits or self._options.program_limits
        if not self.llm_required:
            return self._finished(super().run(context, tools, limits, runtime=runtime))
        with descend(self._with(llm), concurrent=False):
            return self._finished(super().run(context, tools, limits, runtime=runtime))

    async def arun(
        self,
        context: Any = None,
        tools: Tools | None = None,
        limits: Limits | None = None,
        *,
        runtime: Runtime | None = None,
        llm: LLM | None = None,
    ) -> Step:
        limits = limits or self._options.program_limits
        with descend(self._with(llm), concurrent=True):
            return self._finished(await super().arun(context, tools, limits, runtime=runtime))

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
            options, usual = self._options, dataclasses.asdict(Limits())
            limits = {
                name: to
                for name, to in dataclasses.asdict(options.program_limits).items()
                if to != usual[name]
            }
            compilation = Compilation(static_request(source, None, None, options.prelude))
            source = module_text(compilation, limits=limits, float_precision=options.float_precision)
        replace(target, source.encode())
        return target

    def _header(self) -> str:
        tools = Toolbox.of(self._request.with_runtime(self._runtime).tools).tools
        lines = [f";; signature: {self.signature}\n"] * (self.signature is not None)
        lines += [
            f";; tool {name}: {tool.signature or ANY}\n"
            for name, tool in tools.items()
            if (name in self._tools.tools or not is_upstream(name))
            and name.split() == [name]
            and ":" not in name
        ]
        return "".join(lines)

    def _with(self, llm: LLM | None) -> Options:
        return self._options if llm is None else self._options.model_copy(update={"llm": llm})

    def _finished(self, step: Step) -> Step:
        if step.ok and (schema := self._options.whole_schema) and (misfit := schema.misfit(step.value)):
            step.value, step.fail = None, misfit
        return step

    def __reduce__(self) -> tuple[Any, ...]:
        """The model stays behind: it may hold a key."""
        options = self._options
        kept = {name: getattr(options, name) for name in _OF_THE_PROGRAM}
        kept |= {"schema": options.json_schema, "limits": options.program_limits}
        return _unpickled, (self.source, kept, self._tools, self.metadata)

    def __repr__(self) -> str:
        return super().__repr__().replace("Program", "CompiledAgent", 1)


def _unpickled(
    source: str, options: dict[str, Any], tools: Toolbox, metadata: dict[str, Any]
) -> CompiledAgent:
    return CompiledAgent(source, Options.of(options), tools, metadata)
