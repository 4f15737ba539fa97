"""An agent's tools: the caller's, other agents, itself, and the built-in ones."""

import inspect
from collections.abc import Mapping
from typing import Any, Final

from ptc_runtime import Tool
from ptc_runtime.effects.tools import Toolbox, by_name
from ptc_runtime.effects.upstreams import with_upstreams
from ptc_runtime.signatures.types import canonical
from ptcc.agent.drivers import Concurrent, Driver, block_on
from ptcc.agent.grep import grep_tools
from ptcc.agent.lineage import current_lineage
from ptcc.agent.loop import Mission, carry_out
from ptcc.agent.options import OptionError, Options
from ptcc.agent.replies import LISP_EVAL
from ptcc.agent.results import AgentStep
from ptcc.problems import require_known

_SELF: Final = ("self", ":self")
_OF_ONE_RUN: Final = {"journal": None, "memory": None, "on_chunk": None, "debug": False}
"""What an agent that calls itself does not pass on."""


class AgentTool(Tool):
    """A tool that needs a model."""


def toolbox_for(options: Options) -> Toolbox:
    given = options.tools.tools if isinstance(options.tools, Toolbox) else by_name(options.tools or {})
    tools = {name: _as_tool(name, tool, options) for name, tool in given.items()}
    taken = {canonical(name) for name in tools if isinstance(name, str)}
    if LISP_EVAL in taken:
        raise OptionError(f"the name `{LISP_EVAL}` is reserved for the tool that runs programs")
    added = grep_tools(options.program_limits) if options.builtin_tools else {}
    if options.llm_query:
        added["llm-query"] = AgentTool(_llm_query, _QUERY_SIGNATURE, _QUERY_DESCRIPTION, expose="both")
    toolbox = Toolbox(tools | {name: tool for name, tool in added.items() if canonical(name) not in taken})
    if options.runtime is not None:
        with_upstreams(toolbox, options.runtime)  # misuse is reported now, and not by the first run
    return toolbox


def agent_tool(options: Options, description: str, cache: bool = False) -> Tool:
    def call(args: dict[Any, Any]) -> Any:
        return _delegate(Mission(options, toolbox_for(options), dict(args)))

    return AgentTool(call, options.contract and options.contract.signature, description, cache)


def _as_tool(name: str, given: Any, options: Options) -> Any:
    match given:
        case str() if given in _SELF:
            if options.contract is None:
                raise OptionError(f"the tool `{name}` is the agent itself, which needs a signature for that")
            about = options.description or "This same agent, for a smaller part of the mission."
            return agent_tool(options.model_copy(update=_OF_ONE_RUN), about)
        case (fn, Mapping() as more) if callable(fn):
            require_known(more, list(inspect.signature(Tool).parameters)[1:], f"the tool `{name}`")
            return Tool(fn, **more)
        case (fn, signature) if callable(fn):
            return Tool(fn, signature)
    from ptcc.agent import CompiledAgent, SubAgent  # they are built on this module

    if isinstance(given, CompiledAgent):
        kind, own = AgentTool if given.llm_required else Tool, given._options
        return kind(
            lambda args: given.run(dict(args)).unwrap(), given.signature, own.description or own.prompt
        )
    return given.as_tool() if isinstance(given, SubAgent) else given


def _delegate(mission: Mission) -> Any:
    """The child's value, or a coroutine for it under `arun`. Its failure is the tool's."""

    async def value(driver: Driver) -> Any:
        return (await carry_out(mission, driver, AgentStep())).unwrap()

    parent = current_lineage()
    return value(Concurrent()) if parent is not None and parent.concurrent else block_on(value)


_QUERY_SIGNATURE: Final = "(prompt :string, signature :string?, llm :string?, ...) -> :any"
_QUERY_DESCRIPTION: Final = """\
Asks a model one question that needs judgement. Further arguments fill the {{placeholders}} of `prompt`.
The answer is a string, or has the type that `signature` spells, such as "{urgent :bool}"."""


def _llm_query(args: dict[Any, Any]) -> Any:
    context = dict(args)
    prompt, signature, llm = (context.pop(name, None) for name in ("prompt", "signature", "llm"))
    parent = current_lineage()
    known = parent.registry if parent else {}
    # A program must not choose which provider gets the data, or the bill.
    if llm is not None and llm not in known:
        raise ValueError(f"`llm` must be left out{', or be one of ' * bool(known)}{', '.join(known)}")
    depth = {"max_depth": parent.max_depth} if parent else {}
    query = {"prompt": prompt, "signature": signature, "llm": llm, "name": "llm-query"}
    options = Options.of(query | depth | {"output": "text", "max_turns": 1})
    return _delegate(Mission(options, toolbox_for(options), context))
