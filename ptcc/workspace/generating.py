"""The tool that has a model fill a JSON Schema. A text agent does the asking and the repairing."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from ptcc.llm import LLM

_MOST_REPAIRS: Final = 5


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
        from ptcc.agent import SubAgent

        if not 0 <= max_repair_attempts <= _MOST_REPAIRS:
            raise ValueError(f"max_repair_attempts must be from 0 to {_MOST_REPAIRS}")
        _check_bounded(schema)
        labels = {"title": schema_name, "description": schema_description}
        agent: SubAgent = await asyncio.to_thread(
            SubAgent,
            prompt,
            template=False,
            output="text",
            schema=schema | {name: text for name, text in labels.items() if text},
            signature=":any",  # the value stays JSON, whatever formats the schema names
            system_prompt={"prefix": system or ""},
            max_turns=1 + max_repair_attempts,
            llm=self.llm,
        )
        return (await agent.arun()).unwrap()


def _check_bounded(schema: dict[str, Any]) -> None:
    """A program wrote this schema. Under either of these, the library matches patterns with no time limit."""
    from ptcc.agent.schemas import parts_of

    for part in parts_of(schema):
        if "patternProperties" in part:
            raise ValueError("`patternProperties` is not supported: use `propertyNames` with a `pattern`")
        if part is not schema and isinstance(part.get("$schema"), str):
            raise ValueError("`$schema` is supported only at the top of a schema")
