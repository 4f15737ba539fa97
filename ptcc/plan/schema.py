"""A task and an agent, under all the names that models give their fields."""

from typing import Annotated, Any, Final, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from ptc_runtime import Signature
from ptc_runtime.signatures.types import ANY, Type, canonical

DEFAULT: Final = "default"
DIRECT: Final = "direct"

Policy = Literal["stop", "skip", "retry", "replan"]

_TYPES: Final = {
    **dict.fromkeys(["gate", "synthesis", "compress", "summarize"], "synthesis_gate"),
    **dict.fromkeys(["review", "approval"], "human_review"),
}
_OUTPUTS: Final = {"json": "auto", "lisp": "ptc_lisp"}


def _word(synonyms: dict[str, str]) -> BeforeValidator:
    def read(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        word = canonical(given.strip().lower())
        return synonyms.get(word, word)

    return BeforeValidator(read)


def _as_name(given: Any) -> Any:
    return str(given) if type(given) is int else given


def as_names(given: Any) -> Any:
    if isinstance(given, str | int):
        return [given] if given != "" else []
    return given


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_names)]
Source = Annotated[
    str | None, BeforeValidator(lambda given: None if isinstance(given, str) and not given.strip() else given)
]


class PlanAgent(BaseModel):
    """A role that tasks are given to."""

    model_config = ConfigDict(frozen=True)

    prompt: Annotated[str, _named("prompt", "description", "role")] = ""
    tools: Annotated[Names, _named("tools", "capabilities")] = ()


class PlanTask(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Annotated[Name, _named("id", "step_id", "task_id", "name")]
    agent: Annotated[Name, _named("agent", "worker", "assigned_to")] = DEFAULT
    type: Annotated[Literal["task", "synthesis_gate", "human_review"], _word(_TYPES)] = "task"
    input: Annotated[str, _named("input", "query", "action", "description")] = ""
    depends_on: Annotated[Names, _named("depends_on", "requires", "after", "dependencies")] = ()
    output: Annotated[Literal["auto", "ptc_lisp", "text"], _word(_OUTPUTS)] = "auto"
    signature: Annotated[Source, _named("signature", "output_signature")] = None
    verification: Source = None
    on_failure: Annotated[Policy, _word({})] = "stop"
    on_verification_failure: Annotated[Policy, _word({})] = "replan"
    max_retries: Annotated[int, Field(ge=0, le=100), _named("max_retries", "retries")] = 3
    """Attempts in all, as in ptc_runner."""
    critical: bool = True
    quality_gate: bool | None = None


def is_program(task: PlanTask) -> bool:
    return task.agent == DIRECT and task.type != "human_review"


def needs_model(task: PlanTask) -> bool:
    return task.agent != DIRECT and task.type != "human_review"


def result_type(task: PlanTask | None) -> Type:
    """A bad signature, which validation reports, says nothing."""
    try:
        return Signature.parse(task.signature).result if task and task.signature else ANY
    except ValueError:
        return ANY
