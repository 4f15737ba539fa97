"""`SubAgent`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Final, Generic, cast, overload

from ptc_runtime import Tool
from ptc_runtime.run.request import SignatureOf
from ptc_runtime.run.resuming import EffectOptions, check_options
from ptc_runtime.run.step import Value
from ptcc.agent.compiled import CompiledAgent
from ptcc.agent.compiling import compile_agent
from ptcc.agent.composition import Agent, agent_tool, toolbox_for
from ptcc.agent.drivers import Concurrent, Driver, block_on
from ptcc.agent.loop import preview_request, run_agent
from ptcc.agent.options import GROUP_OF, Options
from ptcc.agent.prompting import PromptPreview
from ptcc.agent.results import AgentStep, ChatStep
from ptcc.llm import LLM, Message

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    _Other = TypeVar("_Other", default=Any)
else:
    _Other = Value

_ROLES: Final = ("system", "user", "assistant", "tool")


class SubAgent(Agent, Generic[Value]):
    """A task for a model, with its options. It never changes, and any number of runs can share it.

    Every method takes the options too, for that call alone. docs/agents.md lists them.
    """

    @overload
    def __init__(self, prompt: str, *, signature: SignatureOf[Value], **options: Any) -> None: ...
    @overload
    def __init__(self, prompt: str, **options: Any) -> None: ...
    def __init__(self, prompt: str, **options: Any) -> None:
        self._given = {"prompt": prompt, **options}
        self._options = Options.of(self._given)
        self._tools = toolbox_for(self._options)
        if self._options.programs.prelude is not None:  # compiled once
            self._given.pop("runtime_prelude", None)
            self._given["prelude"] = self._options.programs.prelude

    @overload
    def run(
        self: "SubAgent | str", context: Any = None, *, signature: SignatureOf[_Other], **options: Any
    ) -> AgentStep[_Other]: ...
    @overload
    def run(self: "SubAgent[Value] | str", context: Any = None, **options: Any) -> AgentStep[Value]: ...
    def run(self: "SubAgent | str", context: Any = None, **options: Any) -> AgentStep:
        """A fault of a program, a tool or the model gives a failed Step, never an exception.

        `SubAgent.run(prompt, ...)` makes an agent for the one run.
        """
        effects, agent = _effects_in(options), _agent(self, options)
        return block_on(
            lambda driver: run_agent(agent._options, agent._tools, context, driver, effects=effects)
        )

    @overload
    async def arun(
        self: "SubAgent | str", context: Any = None, *, signature: SignatureOf[_Other], **options: Any
    ) -> AgentStep[_Other]: ...
    @overload
    async def arun(
        self: "SubAgent[Value] | str", context: Any = None, **options: Any
    ) -> AgentStep[Value]: ...
    async def arun(self: "SubAgent | str", context: Any = None, **options: Any) -> AgentStep:
        """`run` that never blocks the event loop, and awaits async tools and models on it."""
        effects, agent = _effects_in(options), _agent(self, options)
        return await run_agent(agent._options, agent._tools, context, Concurrent(), effects=effects)

    def chat(
        self, message: str, messages: Sequence[Message] | None = None, context: Any = None, **options: Any
    ) -> ChatStep:
        """Answers `message`. Give the step's `messages` and `memory` to the next call."""
        return block_on(lambda driver: self._chat(message, messages or (), context, options, driver))

    async def achat(
        self, message: str, messages: Sequence[Message] | None = None, context: Any = None, **options: Any
    ) -> ChatStep:
        return await self._chat(message, messages or (), context, options, Concurrent())

    def compile(
        self,
        llm: LLM | None = None,
        sample: Any = None,
        cache_dir: str | PathLike[str] | None = None,
        **options: Any,
    ) -> CompiledAgent[Value]:
        """Has the model write the program once. Raises `ProgramError` if no attempt passes.

        Each attempt is tried on `sample`, and calls the real tools.
        """
        agent = self.replace(llm=llm, **options)
        return block_on(lambda driver: compile_agent(agent._options, agent._tools, sample, cache_dir, driver))

    async def acompile(
        self,
        llm: LLM | None = None,
        sample: Any = None,
        cache_dir: str | PathLike[str] | None = None,
        **options: Any,
    ) -> CompiledAgent[Value]:
        agent = self.replace(llm=llm, **options)
        return await compile_agent(agent._options, agent._tools, sample, cache_dir, Concurrent())

    def as_tool(
        self, description: str | None = None, *, llm: LLM | None = None, cache: bool = False, **options: Any
    ) -> Tool:
        """Its arguments are this agent's context. The model is the agent's own, or `llm`, or the parent's."""
        spare = {"llm": llm} if self._options.model.llm is None else {}
        child = self.replace(**options, **spare)._options
        if not (description := description or child.task.description):
            raise ValueError("as_tool needs a description, here or on the agent, to tell the parent's model")
        return agent_tool(child, description, cache)

    def preview_prompt(self, context: Any = None, **options: Any) -> PromptPreview:
        """The first request. No model or tool is called."""
        agent = _agent(self, options)
        request = preview_request(agent._options, agent._tools, context)
        return PromptPreview(request.system, request.messages[0]["content"], request.tools, request.schema)

    def replace(self, **options: Any) -> "SubAgent":
        """An agent like this one, with some options changed."""
        if options.get("llm", self) is None:
            del options["llm"]
        return SubAgent(**self._given | options) if options else self

    async def _chat(
        self, message: str, messages: Sequence[Message], context: Any, options: dict[str, Any], driver: Driver
    ) -> ChatStep:
        if not isinstance(message, str):
            raise TypeError(f"message must be a string, not {type(message).__name__}")
        for each in messages:
            if not (isinstance(each, Mapping) and each.get("role") in _ROLES and "content" in each):
                raise TypeError(f"a message must be a dict with a role and content, not {each!r:.80}")
        effects = _effects_in(options)
        if options.get("output", self._options.turns.output) == "text":
            options = {"signature": None, "schema": None} | options
        agent = self.replace(**options | {"prompt": message, "template": False, "collect_messages": True})
        history = [dict(each) for each in messages if each["role"] != "system"]
        step = await run_agent(agent._options, agent._tools, context, driver, chat=history, effects=effects)
        step.messages = [each for each in step.messages or () if each["role"] != "system"]
        return cast(ChatStep, step)

    def _as_tool(self) -> Tool:
        return self.as_tool()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only the options as they were given are the same in every release."""
        SubAgent.__init__(self, **state["_given"])

    def __getattr__(self, name: str) -> Any:
        """An option, as it was given or else its default."""
        if name not in GROUP_OF:
            raise AttributeError(f"a SubAgent has no attribute {name!r}")
        return self._given[name] if name in self._given else self._options.get(name)

    def __repr__(self) -> str:
        return f"<ptcc.SubAgent {self.name or ' '.join(self.prompt[:200].split())[:60]!r}>"


def _effects_in(options: dict[str, Any]) -> EffectOptions:
    """Takes out the options that are the run's and not the agent's."""
    check_options(
        effects := {name: options.pop(name) for name in EffectOptions.__annotations__ if name in options}
    )
    return cast(EffectOptions, effects)


def _agent(given: SubAgent | str, options: dict[str, Any]) -> SubAgent:
    return given.replace(**options) if isinstance(given, SubAgent) else SubAgent(given, **options)
