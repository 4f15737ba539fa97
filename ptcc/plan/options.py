"""The options of a plan's run. docs/plans.md lists them."""

import sys
from collections.abc import Mapping
from copy import copy
from inspect import iscoroutinefunction
from os import PathLike
from typing import Annotated, Any, Final

from pydantic import BeforeValidator, Field, ValidationError

from ptc_runtime import Tool
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.errors import did_you_mean
from ptc_runtime.run.request import as_inputs
from ptc_runtime.run.resuming import check_options
from ptc_runtime.signatures.types import canonical
from ptcc.agent.composition import toolbox_for
from ptcc.agent.options import Count, Function, OptionError, Options, Positive, Seconds, Strict, explained
from ptcc.llm import check_llm
from ptcc.plan.issues import hinted
from ptcc.plan.programs import RESULTS

_OF_EACH_TASK: Final = ("max_turns", "limits", "timeout", "pmap_timeout", "pmap_max_concurrency", "cache")
_OF_THE_WHOLE: Final = (
    "llm", "llm_registry", "llm_retry", "tools", "builtin_tools",
    "budget", "token_limit", "cost_limit", "turn_budget", "mission_timeout",
)  # fmt: skip

ById = Annotated[Mapping[str, Any], BeforeValidator(lambda given: {} if given is None else given)]


class RunOptions(Strict):
    whole: Options
    """The plan as if it were an agent, which hands its model and its budgets down to its tasks."""

    context: Annotated[Any, BeforeValidator(as_inputs)] = Field(default_factory=dict)
    max_concurrency: Positive = 10
    task_timeout: Seconds | None = 600
    retry_delay: Annotated[float, Field(ge=0)] = 0.1
    quality_gate: bool = False
    quality_gate_llm: Any = None
    on_event: Function | None = None

    reviews: ById = Field(default_factory=dict)
    initial_results: ById = Field(default_factory=dict)
    state: Any = None
    checkpoint: Any = None
    store: Any = None
    run_id: Any = None
    decisions: ById = Field(default_factory=dict)

    planner_llm: Any = None
    available_tools: Mapping[str, str] = {}
    constraints: str | list[str] | None = None
    max_plan_attempts: Positive = 3
    max_total_replans: Count = 5
    max_replan_attempts: Count = 3
    replan_cooldown_ms: Count = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "RunOptions":
        own = with_usual_names(given)
        known = {*_OF_EACH_TASK, *_OF_THE_WHOLE, *cls.model_fields} - {"whole"}
        for name in own.keys() - known:
            raise OptionError(hinted(f"there is no option `{name}`", did_you_mean(name, known)))
        shared = {name: own.pop(name) for name in _OF_EACH_TASK + _OF_THE_WHOLE if name in own}
        if shared.get("turn_budget") is None:
            shared["turn_budget"] = sys.maxsize
        whole = Options.of(shared | {"prompt": "plan"})
        whole = whole.updated(max_depth=whole.budgets.max_depth + 1)  # the plan itself takes one level
        try:
            options = cls.model_validate(own | {"whole": whole})
        except ValidationError as invalid:
            raise OptionError("; ".join(map(explained, invalid.errors()))) from None
        options._check()
        return options

    def _check(self) -> None:
        check_llm(self.quality_gate_llm)
        check_llm(self.planner_llm)
        if not isinstance(self.checkpoint, str | PathLike | None):
            raise OptionError(f"checkpoint must be a path, not {type(self.checkpoint).__name__}")
        check_options({name: getattr(self, name) for name in ("state", "store", "run_id", "decisions")})
        if self.store is not None and self.checkpoint is not None:
            raise OptionError("give a checkpoint or a store, not both: each keeps the whole run")
        if RESULTS in self.context:
            raise OptionError(
                f"the context cannot hold `{RESULTS}`, which is the name of earlier tasks' results"
            )
        if iscoroutinefunction(self.on_event):
            raise OptionError("on_event is not awaited, so it must be a plain function")

    @property
    def for_agents(self) -> dict[str, Any]:
        return {name: self.whole.get(name) for name in (*_OF_EACH_TASK, "max_depth")} | {"template": False}

    def toolbox(self, *, with_stand_ins: bool = False) -> Toolbox:
        """A tool that has only a description can be planned with, but not called."""
        tools = {canonical(name): (name, tool) for name, tool in toolbox_for(self.whole).public.items()}
        for spelt, description in self.available_tools.items():
            if with_stand_ins or canonical(spelt) in tools:
                name, tool = tools.get(canonical(spelt), (spelt, Tool(":any")))
                tools[canonical(name)] = name, (described := copy(tool))
                described._description = description
        return Toolbox(dict(tools.values()))


def with_usual_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """ptc_runner calls the tools `base_tools`."""
    options = dict(given)
    if (tools := options.pop("base_tools", None)) is not None:
        if options.get("tools") is not None:
            raise OptionError("tools and base_tools are one option: give only one")
        options["tools"] = tools
    return options
