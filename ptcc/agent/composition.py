"""An agent's tools: the caller's, other agents, itself, and the built-in ones."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Final

from ptc_runtime import Tool
from ptc_runtime.effects.current import nested_log
from ptc_runtime.effects.tools import Toolbox, by_name
from ptc_runtime.effects.upstreams import with_upstreams
from ptc_runtime.run.resuming import as_tool_result
from ptc_runtime.signatures.types import canonical
from ptcc.agent.drivers import Concurrent, Driver, block_on
from ptcc.agent.grep import grep_tools
from ptcc.agent.loop import run_agent
from ptcc.agent.options import OptionError, Options
from ptcc.agent.replies import LISP_EVAL
from ptcc.agent.scope import current_scope
from ptcc.problems import require_known

_SELF: Final = ("self", ":self")


class AgentTool(Tool):
    """A tool that needs a model."""


class Agent(ABC):
    """What `tools=` takes besides functions."""

    __slots__ = ()

    @abstractmethod
    def _as_tool(self) -> Tool: ...


def toolbox_for(options: Options) -> Toolbox:
    chosen, programs = options.tools, options.programs
    tools = {name: _as_tool(name, tool, options) for name, tool in _given_tools(options).items()}
    taken = {canonical(name) for name in tools if isinstance(name, str)}
    if LISP_EVAL in taken:
        raise OptionError(f"the name `{LISP_EVAL}` is reserved for the tool that runs programs")
    added = grep_tools(programs.run_limits) if chosen.builtin_tools else {}
    if chosen.llm_query:
        added["llm-query"] = nesting(
            AgentTool(_llm_query, _QUERY_SIGNATURE, _QUERY_DESCRIPTION, expose="both"), writes=False
        )
    toolbox = Toolbox(tools | {name: tool for name, tool in added.items() if canonical(name) not in taken})
    if programs.runtime is not None:
        with_upstreams(toolbox, programs.runtime)  # misuse is reported now, and not by the first run
    return toolbox


def agent_tool(options: Options, description: str, cache: bool = False) -> Tool:
    signature = options.task.contract and options.task.contract.signature
    tool = AgentTool(lambda args: _delegate(options, dict(args)), signature, description, cache)
    return nesting(tool, writes=any(map(_writes, _given_tools(options).values())))


def nesting(tool: Tool, *, writes: bool) -> Tool:
    """For a tool whose own calls go into its caller's log, so that a replay can go into it again."""
    tool._effect, tool._writes = "nested", writes
    return tool


def _given_tools(options: Options) -> Mapping[Any, Any]:
    given = options.tools.tools
    return given.tools if isinstance(given, Toolbox) else by_name(given or {})


def _writes(given: Any) -> bool:
    tool = None if isinstance(given, str) else _as_tool("", given, None)
    return isinstance(tool, Tool) and tool._writes


def _as_tool(name: str, given: Any, options: Options | None) -> Any:
    match given:
        case str() if given in _SELF and options is not None:
            if options.task.contract is None:
                raise OptionError(f"the tool `{name}` is the agent itself, which needs a signature for that")
            about = options.task.description or "This same agent, for a smaller part of the mission."
            return agent_tool(options.updated(journal=None, memory=None, on_chunk=None, debug=False), about)
        case (fn, Mapping() as more) if callable(fn):
            require_known(more, list(inspect.signature(Tool).parameters)[1:], f"the tool `{name}`")
            return Tool(fn, **more)
        case (fn, signature) if callable(fn):
            return Tool(fn, signature)
    return given._as_tool() if isinstance(given, Agent) else given


def _delegate(options: Options, context: dict[Any, Any]) -> Any:
    """The child's value, or a coroutine for it under `arun`. Its failure is the tool's."""

    async def value(driver: Driver) -> Any:
        return as_tool_result(await run_agent(options, toolbox_for(options), context, driver, inside=inside))

    parent, inside = current_scope(), nested_log()
    return value(Concurrent()) if parent is not None and parent.concurrent else block_on(value)


_QUERY_SIGNATURE: Final = "(prompt :string, signature :string?, llm :string?, ...) -> :any"
_QUERY_DESCRIPTION: Final = """\
Asks a model one question that needs judgement. Further arguments fill the {{placeholders}} of `prompt`.
The answer is a string, or has the type that `signature` spells, such as "{urgent :bool}"."""


def _llm_query(args: dict[Any, Any]) -> Any:
    context = dict(args)
    prompt, signature, llm = (context.pop(name, None) for name in ("prompt", "signature", "llm"))
    parent = current_scope()
    known = parent.registry if parent else {}
    # A program must not choose which provider gets the data, or the bill.
    if llm is not None and llm not in known:
        raise ValueError("`llm` must be left out" + (f", or be one of {', '.join(known)}" if known else ""))
    depth = {"max_depth": parent.max_depth} if parent else {}
    query = {"prompt": prompt, "signature": signature, "llm": llm, "name": "llm-query"}
    return _delegate(Options.of(query | depth | {"output": "text", "max_turns": 1}), context)
