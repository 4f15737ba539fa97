"""One object for a host that lets a model write programs."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from ptc_runtime import Limits, Step
from ptc_runtime.effects.tools import Toolbox, Tools
from ptc_runtime.effects.upstreams import Runtime, dispatcher_in, with_upstreams
from ptc_runtime.locks import cached_property
from ptc_runtime.run.execute import execute, execute_async
from ptc_runtime.run.request import RunRequest, SessionState, SignatureOf, as_inputs, as_limits
from ptc_runtime.run.resuming import EffectOptions
from ptc_runtime.run.step import Value
from ptcc.api import SourceProgram, as_prelude
from ptcc.codemode.extraction import ModelSource
from ptcc.codemode.feedback import FEEDBACK, Attempt
from ptcc.codemode.grammar import Notation, grammar
from ptcc.codemode.inventory import (
    TOOLS_MAX_CHARS,
    joined,
    library_inventory,
    prompt_file,
    tool_inventory,
)
from ptcc.codemode.samples import data_inventory

if TYPE_CHECKING:
    from ptcc.prelude import Preludes


class CodeModeStep(Step[Value]):
    """A Step, with the text to send back to the model."""

    def __init__(self, step: Step, program: str, feedback: str) -> None:
        for name in Step.__slots__:
            setattr(self, name, getattr(step, name))
        self.program = program
        """The source as it was run."""
        self.feedback = feedback

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        return self.__dict__, super().__getstate__()[1]


class CodeMode:
    """Describes the language and the tools to a model, runs its programs, and words the feedback.

    It keeps nothing from one run to the next, so any number of conversations and threads can share it.
    Tools that take more than `tools_max_chars` to describe are listed in groups, for the model to search.
    """

    def __init__(
        self,
        tools: Tools | None = None,
        limits: Limits | None = None,
        prelude: "Preludes | None" = None,
        runtime: Runtime | None = None,
        *,
        tools_max_chars: int = TOOLS_MAX_CHARS,
    ) -> None:
        if type(tools_max_chars) is not int or tools_max_chars < 1:
            raise ValueError(f"tools_max_chars must be an integer above zero, not {tools_max_chars!r}")
        self._tools, self._limits, self._runtime = Toolbox.of(tools), as_limits(limits), runtime
        self._prelude = None if prelude is None else as_prelude(prelude)
        self._tools_max_chars = tools_max_chars
        self._all_tools()  # misuse is reported now, and not by the first run

    @property
    def description(self) -> str:
        """The language and the tools, for a model. It changes only if an upstream server's tools do."""
        router = dispatcher_in(self._all_tools())
        # The reference comes last, since some clients cut a long description short.
        return joined(
            f"{prompt_file('tool')} A program has {self._limits.timeout:g} s of its own time.",
            None if router is None else f"## Servers\n\n{router.description}",
            self._inventory,
            prompt_file("reference"),
            prompt_file("untrusted"),
        )

    def describe(self, context: Any) -> str:
        """The inputs of `context`, for a model: their types, and small samples."""
        return data_inventory(as_inputs(context), None, {})

    def grammar(self, notation: Notation, *, fenced: bool = False) -> str:
        """Balanced programs that call only these tools, in "lark" or "gbnf". `fenced` adds a code block."""
        return grammar(notation, self._all_tools().public, fenced=fenced)

    def run(
        self,
        program: str,
        context: Any = None,
        *,
        memory: Mapping[str, Any] | None = None,
        signature: SignatureOf[Value] = None,
        **effects: Unpack[EffectOptions],
    ) -> CodeModeStep[Value]:
        """Runs what a model wrote. To keep its definitions, pass `{}` and then each step's `memory`."""
        source, request = self._prepare(program, context, memory, signature, effects)
        return self._conclude(source, request, execute(request), memory is not None)

    async def arun(
        self,
        program: str,
        context: Any = None,
        *,
        memory: Mapping[str, Any] | None = None,
        signature: SignatureOf[Value] = None,
        **effects: Unpack[EffectOptions],
    ) -> CodeModeStep[Value]:
        """`run` that never blocks the event loop, and awaits async tools on it."""
        source, request = await asyncio.to_thread(self._prepare, program, context, memory, signature, effects)
        step = await execute_async(request)
        return await asyncio.to_thread(self._conclude, source, request, step, memory is not None)

    @cached_property
    def _inventory(self) -> str:
        tools = tool_inventory(self._tools.public, self._tools_max_chars)
        return joined(tools, library_inventory(self._prelude))

    def _all_tools(self) -> Toolbox:
        return self._tools if self._runtime is None else with_upstreams(self._tools, self._runtime)

    def _prepare(
        self, program: str, context: Any, memory: Any, signature: Any, effects: EffectOptions
    ) -> tuple[ModelSource, RunRequest]:
        if not isinstance(program, str):
            raise TypeError(f"program must be a string, not {type(program).__name__}")
        source = ModelSource.of(program, self._limits)
        compilable = SourceProgram(source.text, signature, self._prelude, keeps_result=True)
        session = SessionState.of(memory)
        return source, RunRequest.of(
            compilable, context, self._tools, self._limits, self._runtime, session, effects
        )

    def _conclude(
        self, source: ModelSource, request: RunRequest, step: Step, remembers: bool
    ) -> CodeModeStep:
        source.annotate(step, request.tools, request.inputs)
        attempt = Attempt.of(source.text, step, request.tools, request.session.memory if remembers else None)
        return CodeModeStep(step, source.text, FEEDBACK.on_program(attempt, wants_value=True))
