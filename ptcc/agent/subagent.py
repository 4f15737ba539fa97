"""`SubAgent`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Final, cast

from ptc_runtime import Tool
from ptcc.agent.compiled import CompiledAgent
from ptcc.agent.compiling import compile_agent
from ptcc.agent.composition import agent_tool, toolbox_for
from ptcc.agent.drivers import Concurrent, Driver, block_on
from ptcc.agent.lineage import descend
from ptcc.agent.loop import Mission, Run, carry_out
from ptcc.agent.options import OPTION_NAMES, Options
from ptcc.agent.prompting import PromptPreview
from ptcc.agent.results import AgentStep, ChatStep
from ptcc.llm import LLM, Message

_ROLES: Final = ("system", "user", "assistant", "tool")


class SubAgent:
    """A mission, and how a model is to carry it out. It never changes, and any number of runs can share it.

    Every method takes the options too, for that call alone. docs/agents.md lists them.
    """

    def __init__(self, prompt: str, **options: Any) -> None:
        self._given = {"prompt": prompt, **options}
        self._options = Options.of(self._given)
        self._tools = toolbox_for(self._options)
        if self._options.prelude is not None:  # compiled once
            self._given.pop("runtime_prelude", None)
            self._given["prelude"] = self._options.prelude

    def run(self: "SubAgent | str", context: Any = None, **options: Any) -> AgentStep:
        """A fault of a program, a tool or the model gives a failed Step, never an exception.

        `SubAgent.run(prompt, ...)` makes an agent for the one run.
        """
        mission = _mission(self, context, options)
        return block_on(lambda driver: carry_out(mission, driver, AgentStep()))

    async def arun(self: "SubAgent | str", context: Any = None, **options: Any) -> AgentStep:
        """`run` that never blocks the event loop, and awaits async tools and models on it."""
        return await carry_out(_mission(self, context, options), Concurrent(), AgentStep())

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
    ) -> CompiledAgent:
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
    ) -> CompiledAgent:
        agent = self.replace(llm=llm, **options)
        return await compile_agent(agent._options, agent._tools, sample, cache_dir, Concurrent())

    def as_tool(
        self, description: str | None = None, *, llm: LLM | None = None, cache: bool = False, **options: Any
    ) -> Tool:
        """Its arguments are this agent's context. The model is the agent's own, or `llm`, or the parent's."""
        spare = {"llm": llm} if self._options.llm is None else {}
        child = self.replace(**options, **spare)._options
        if not (description := description or child.description):
            raise ValueError("as_tool needs a description, here or on the agent, to tell the parent's model")
        return agent_tool(child, description, cache)

    def preview_prompt(self, context: Any = None, **options: Any) -> PromptPreview:
        """The first request. No model or tool is called."""
        mission = _mission(self, context, options)
        with descend(mission.options, concurrent=False) as lineage:
            request = Run(mission, lineage, Concurrent()).request(1)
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
        if options.get("output", self._options.output) == "text":
            options = {"signature": None, "schema": None} | options
        agent = self.replace(**options | {"prompt": message, "template": False, "collect_messages": True})
        history = [dict(each) for each in messages if each["role"] != "system"]
        step = await carry_out(Mission(agent._options, agent._tools, context, history), driver, ChatStep())
        step.messages = [each for each in step.messages or () if each["role"] != "system"]
        return cast(ChatStep, step)

    def __getattr__(self, name: str) -> Any:
        """An option, as it was given or else its default."""
        if name not in OPTION_NAMES:
            raise AttributeError(f"a SubAgent has no attribute {name!r}")
        if name in self._given:
            return self._given[name]
        return getattr(self._options, "json_schema" if name == "schema" else name)

    def __repr__(self) -> str:
        return f"<ptcc.SubAgent {self._options.name or ' '.join(self._options.prompt[:200].split())[:60]!r}>"


def _mission(agent: SubAgent | str, context: Any, options: dict[str, Any]) -> Mission:
    agent = agent.replace(**options) if isinstance(agent, SubAgent) else SubAgent(agent, **options)
    return Mission(agent._options, agent._tools, context)
