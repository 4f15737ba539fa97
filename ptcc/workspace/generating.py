"""The tool that has a model fill a JSON Schema. A text agent does the asking and the repairing."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Final

from ptc_runtime.regexes import compile_regex
from ptcc.workspace.clock import metered

if TYPE_CHECKING:
    from ptcc.llm import LLM

_MOST_REPAIRS: Final = 5
_MOST_PROBLEMS: Final = 10


@dataclass(frozen=True)
class ModelTools:
    llm: "LLM"

    async def generate_object(
        self,
        schema: dict[str, Any],
        prompt: str,
        schema_name: str | None = None,
        schema_description: str | None = None,
        system: str | None = None,
        max_repair_attempts: int = 2,
    ) -> Any:
        """Has a model answer `prompt` with a value that fits the JSON Schema `schema`."""
        from pydantic import AfterValidator

        from ptcc.agent import SubAgent

        if not 0 <= max_repair_attempts <= _MOST_REPAIRS:
            raise ValueError(f"max_repair_attempts must be from 0 to {_MOST_REPAIRS}")
        validator = await asyncio.to_thread(_validator_for, schema)
        labels = {"title": schema_name, "description": schema_description}
        step = await SubAgent(
            prompt,
            template=False,
            output="text",
            schema=schema | {name: text for name, text in labels.items() if text},
            signature=Annotated[Any, AfterValidator(partial(_validated, validator))],
            system_prompt={"prefix": system or ""},
            max_turns=1 + max_repair_attempts,
            llm=self.llm,
        ).arun()
        return step.unwrap()


def _validator_for(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    dialect = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"the schema is not valid at {error.json_path}: {error.message}") from None
    _check_safe(schema)
    # With a registry of its own, a validator fetches nothing.
    bounded = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    return bounded({name: part for name, part in schema.items() if name != "$schema"}, registry=Registry())


def _check_safe(part: Any) -> None:
    if isinstance(part, dict):
        if isinstance(target := part.get("$ref"), str) and not target.startswith("#"):
            raise ValueError(f"a schema can refer only to its own parts, not to `{target}`")
        if "patternProperties" in part:  # the library matches these with no time limit
            raise ValueError("`patternProperties` is not supported: use `propertyNames` with a `pattern`")
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        _check_safe(inner)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(instance, str) and compile_regex(pattern).search(instance) is None:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _validated(validator: Any, value: Any) -> Any:
    with metered():
        problems = list(islice(validator.iter_errors(value), _MOST_PROBLEMS))
    if problems:
        raise ValueError("; ".join(f"{problem.json_path}: {problem.message[:200]}" for problem in problems))
    return value
