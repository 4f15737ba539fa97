"""An agent's options, grouped by job. The caller gives them flat, when the agent is made or for one run."""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ptc_runtime import Failure, Limits, Signature, Step
from ptc_runtime.budget.reading import ReadingBudget
from ptc_runtime.locks import cached_property
from ptc_runtime.run.report import failure
from ptc_runtime.run.request import as_limits
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.signatures.types import STRING, widened
from ptc_runtime.values.rounding import rounded
from ptcc.agent.budget import Budget
from ptcc.agent.journal import JournalFile
from ptcc.agent.language_spec import spec_text
from ptcc.agent.templates import Template
from ptcc.api import as_prelude
from ptcc.codemode.inventory import TOOLS_MAX_CHARS
from ptcc.llm import LLMRetry, check_llm
from ptcc.problems import place_of, problem, requirement

if TYPE_CHECKING:
    from ptcc.agent.schemas import Schema

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(gt=0)]
Function = Callable[..., Any]

_USUAL_TURN_BUDGET: Final = 20
_WORD: Final = 8
_MEANT: Final = {"model": "did you mean `llm`?", "context": "give the context to `run`"}
_PARTS: Final = ("prefix", "suffix", "language_spec", "output_format")


class OptionError(TypeError, ValueError):
    """A bad option. It is both, since a wrong type and a wrong value are one mistake to the caller."""


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", arbitrary_types_allowed=True)


class FormatOptions(Strict):
    feedback_max_chars: Positive = 4000
    preview_max_chars: Positive = 250
    feedback_limit: Positive = 10
    max_print_length: Positive = 2000
    result_limit: Positive = 50
    result_max_chars: Positive = 500
    tools_max_chars: Positive = TOOLS_MAX_CHARS
    history_max_bytes: Positive | None = None
    tool_result_max_chars: Positive = 16_000
    mission_log_in: Literal["system_prompt", "user_message"] = "system_prompt"
    context_in_system: bool = False
    minimal_turn_info: bool = False


class Trigger(Strict):
    turns: Positive | None = None
    tokens: Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.turns is None and self.tokens is None:
            raise ValueError("it needs turns or tokens")
        return self


class Compaction(Strict):
    strategy: Literal["trim"] = "trim"
    trigger: Trigger = Trigger(turns=8)
    keep_recent_turns: Positive = 3
    keep_initial_user: bool = True
    token_counter: Function | None = None


class PromptParts(Strict):
    prefix: str = ""
    suffix: str = ""
    language_spec: Any = None
    output_format: str | None = None
    # The other two forms of `system_prompt`.
    whole: str | None = None
    transform: Function | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.language_spec is not None and not callable(self.language_spec):
            spec_text(self.language_spec)
        return self


def _as_parts(given: Any) -> Any:
    if isinstance(given, str):
        return {"whole": given}
    if callable(given):
        return {"transform": given}
    if given is not None and not isinstance(given, Mapping):
        raise ValueError("it must be a string, a function, or a dict of parts")
    for name in given or ():
        if name not in _PARTS:
            raise ValueError(f"there is no part `{name}`; there are {', '.join(_PARTS)}")
    return dict(given or ())


def _as_plan(given: Any) -> dict[str, str]:
    """Labels by id. A label with no id has its place, from 1."""
    steps = list(given.items()) if isinstance(given, Mapping) else given or []
    if not isinstance(steps, list | tuple):
        raise ValueError("it must be a list of labels, or a dict of labels by id")
    plan = {}
    for place, step in enumerate(steps, 1):
        match (place, step) if isinstance(step, str) else step:
            case [str() | int() as identifier, str(label)] if label.strip() and str(identifier) not in plan:
                plan[str(identifier)] = label
            case _:
                raise ValueError(f"step {place} must be a label, or a pair of an unused id and a label")
    return plan


def _as_compaction(given: Any) -> Any:
    return {} if given is True else None if given is False else given


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else list(given) if isinstance(given, tuple | set) else given


def _as_journal(given: Any) -> Any:
    if isinstance(given, str | PathLike):
        return JournalFile(given)
    return given if given is None or isinstance(given, JournalFile) else _by_name(given)


def _by_name(given: Any) -> Any:
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        raise ValueError("it must be a mapping with strings as keys")
    return given


def _max_chars(given: Any) -> Any:
    return given["max_chars"] if isinstance(given, Mapping) and given.keys() == {"max_chars"} else given


ByName = Annotated[Any, BeforeValidator(_by_name)]
Descriptions = Annotated[dict[str, str], BeforeValidator(lambda given: {} if given is None else given)]


class TaskOptions(Strict):
    """What is asked, and the shape of the answer."""

    prompt: str
    template: bool = True
    name: str | None = None
    description: str | None = None
    signature: Any = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    field_descriptions: Descriptions = {}
    context_descriptions: Descriptions = {}
    float_precision: Annotated[int, Field(ge=0, le=15)] | None = None

    @cached_property
    def prompt_template(self) -> Template:
        return Template(self.prompt, literal=not self.template)

    @cached_property
    def contract(self) -> Contract | None:
        if self.signature is not None:
            return Contract.of(self.signature)
        return None if self.json_schema is None else Contract.of(Signature.from_json_schema(self.json_schema))

    @cached_property
    def reply_schema(self) -> dict[str, Any] | None:
        """Of an answer that the model writes out. None if that is plain text."""
        if (
            self.json_schema is not None
            or self.contract is None
            or widened(self.contract.signature.result) == STRING
        ):
            return self.json_schema
        return self.contract.signature.to_json_schema()


class TurnOptions(Strict):
    """How the model replies, and how many times."""

    output: Literal["ptc_lisp", "text"] = "ptc_lisp"
    ptc_transport: Literal["content", "tool_call"] | None = None
    ptc_reference: Literal["compact"] = "compact"
    completion_mode: Literal["implicit", "explicit"] = "implicit"
    max_turns: Positive = 5
    retry_turns: Count = 0
    continuation_guard: Function | None = None

    @property
    def runs_programs(self) -> bool:
        return self.output == "ptc_lisp" or self.ptc_transport == "tool_call"

    @property
    def single_shot(self) -> bool:
        """Whether a program's last value is the answer."""
        return self.output == "ptc_lisp" and self.max_turns == 1 and self.completion_mode == "implicit"

    @property
    def total(self) -> int:
        return self.max_turns + self.retry_turns


class ModelOptions(Strict):
    llm: Any = None
    llm_registry: Any = None
    llm_retry: Any = None
    on_chunk: Function | None = None
    cache: bool = False


class ToolOptions(Strict):
    tools: Any = None
    builtin_tools: Annotated[list[Literal["grep"]], BeforeValidator(_as_list)] = []
    llm_query: bool = False


class BudgetOptions(Strict):
    """The bounds on a whole run, child agents included."""

    turn_budget: Positive | None = None
    max_depth: Positive = 3
    mission_timeout: Seconds | None = None
    token_limit: Positive | None = None
    cost_limit: Annotated[float, Field(gt=0)] | None = None
    budget: Any = None
    on_budget_exceeded: Literal["fail", "return_partial"] = "fail"

    def start(self, turns: int) -> Budget:
        """For a run that may itself take `turns`."""
        turns = self.turn_budget or max(_USUAL_TURN_BUDGET, turns)
        budget = Budget(
            tokens=self.token_limit, turns=turns, timeout=self.mission_timeout, cost=self.cost_limit
        )
        budget._callback = self.budget if callable(self.budget) else None
        return budget


class ProgramOptions(Strict):
    """What the model's programs start with, and their limits."""

    prelude: Annotated[Any, BeforeValidator(lambda it: None if it is None else as_prelude(it))] = None
    runtime: Any = None
    tool_cache: Mapping[Any, Any] | None = None
    journal: Annotated[Any, BeforeValidator(_as_journal)] = None
    memory: ByName = None
    memory_limit: Positive | None = None
    memory_strategy: Literal["strict", "rollback"] = "strict"
    limits: Limits | None = None
    timeout: Seconds | None = None
    pmap_timeout: Seconds | None = None
    pmap_max_concurrency: Positive | None = None
    max_heap: Positive | None = None
    max_tool_calls: Count | None = None

    @cached_property
    def run_limits(self) -> Limits:
        changes: dict[str, Any] = {
            "timeout": self.timeout,
            "wall_timeout": self.pmap_timeout,
            "max_parallel": self.pmap_max_concurrency,
            "max_memory": self.max_heap and self.max_heap * _WORD,
            "max_tool_calls": self.max_tool_calls,
        }
        return replace(as_limits(self.limits), **{name: to for name, to in changes.items() if to is not None})


class PromptOptions(Strict):
    system_prompt: Annotated[PromptParts, BeforeValidator(_as_parts)] = PromptParts()
    prompt_limit: Annotated[Positive | None, BeforeValidator(_max_chars)] = None
    format_options: FormatOptions = FormatOptions()
    thinking: bool = False
    compaction: Annotated[Compaction | None, BeforeValidator(_as_compaction)] = None
    journaling: bool = False
    plan: Annotated[dict[str, str], BeforeValidator(_as_plan)] = {}
    progress_fn: Function | None = None


class RecordOptions(Strict):
    collect_messages: bool = False
    trace: bool = True
    debug: bool = False


@dataclass(frozen=True)
class Options:
    """All the groups. Only what starts a run takes this: the parts of a run take the groups that they use."""

    task: TaskOptions
    turns: TurnOptions
    model: ModelOptions
    tools: ToolOptions
    budgets: BudgetOptions
    programs: ProgramOptions
    prompts: PromptOptions
    records: RecordOptions

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        grouped: dict[str, dict[str, Any]] = {group: {} for group in _GROUPS}
        for spelt, value in given.items():
            name = "prelude" if spelt == "runtime_prelude" else spelt
            grouped[GROUP_OF.get(name, "records")][name] = value  # any group refuses an unknown name
        groups, errors = {}, []
        for group, model in _GROUPS.items():
            try:
                groups[group] = model.model_validate(grouped[group])
            except ValidationError as invalid:
                errors += invalid.errors()
        if errors:
            raise OptionError("; ".join(map(explained, errors)))
        (options := cls(**groups))._check_together()
        return options

    def get(self, name: str) -> Any:
        return getattr(getattr(self, GROUP_OF[name]), "json_schema" if name == "schema" else name)

    def updated(self, **changes: Any) -> "Options":
        """The changes are not validated."""
        groups = {group: getattr(self, group) for group in _GROUPS}
        for name, value in changes.items():
            groups[GROUP_OF[name]] = groups[GROUP_OF[name]].model_copy(update={name: value})
        return Options(**groups)

    def _check_together(self) -> None:
        task, turns, budget = self.task, self.turns, self.budgets.budget
        check_llm(self.model.llm, self.model.llm_registry)
        LLMRetry.of(self.model.llm_retry)
        if not task.prompt.strip():
            raise OptionError("the prompt is empty")
        if not (budget is None or isinstance(budget, Budget) or callable(budget)):
            raise OptionError(f"budget must be a Budget or a function, not {type(budget).__name__}")
        if turns.output == "text" and turns.ptc_transport == "content":
            raise OptionError('ptc_transport="content" carries programs, so output="text" cannot have it')
        if turns.output == "text" and self.prompts.compaction is not None:
            raise OptionError('compaction drops turns whose results only output="ptc_lisp" can keep')
        if self.programs.prelude is not None and not turns.runs_programs:
            raise OptionError('a prelude serves programs: with output="text", add ptc_transport="tool_call"')
        _ = self.whole_schema  # a faulty one is refused now
        signature = task.contract.signature if task.contract else None
        missing = task.prompt_template.missing_from(dict(signature.params) if signature else ())
        if missing and signature and not signature.open:
            raise OptionError(f"the prompt uses `{missing[0]}`, but the signature has no such input")

    @cached_property
    def whole_schema(self) -> "Schema | None":
        if self.task.json_schema is None:
            return None
        from ptcc.agent.schemas import Schema  # jsonschema is slow to import

        return Schema(self.task.json_schema)

    def check_answer(self, value: Any, step: Step | None = None) -> tuple[Any, Failure | None]:
        """What the caller gets for an exported value, if it fits the signature. `step` gave it."""
        budget, task = ReadingBudget(self.programs.run_limits) if step is None else step._budget, self.task

        def as_declared() -> Any:
            short = rounded(value, task.float_precision)
            return short if task.contract is None else task.contract.result(short)

        try:
            value = budget.run(as_declared, context=copy_context())
        except Exception as error:
            return None, failure(error)
        misfit = self.whole_schema.misfit(value, budget) if self.whole_schema else None
        return value if misfit is None else None, misfit


_GROUPS: Final[dict[str, Any]] = {group.name: group.type for group in fields(Options)}
GROUP_OF: Final = {
    field.alias or name: group
    for group, model in _GROUPS.items()
    for name, field in model.model_fields.items()
}
_INNER_NAMES: Final = [
    f"{option}.{name}"
    for option, model in (("format_options", FormatOptions), ("compaction", Compaction))
    for name in model.model_fields
]


def explained(error: Any) -> str:
    name = place_of(error)
    if error["type"] == "extra_forbidden":
        if name in _MEANT:
            return f"there is no option `{name}`: {_MEANT[name]}"
        return problem(error, "option", [*GROUP_OF, *_INNER_NAMES])
    if error["type"] == "value_error":
        return f"{name}: {error['ctx']['error']}"
    return f"{name} {requirement(error)}, not {error['input']!r:.60}"
