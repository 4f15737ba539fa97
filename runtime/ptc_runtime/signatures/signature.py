"""`Signature`, with its two notations: text and JSON Schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ptc_runtime.signatures.json_schema import schema_of, signature_parts
from ptc_runtime.signatures.types import Fields, Record, Type, entries


@dataclass(frozen=True, slots=True)
class Signature:
    """The parameters and the result of a program or a tool. Make one with `parse` or `from_json_schema`."""

    params: Fields
    result: Type
    open: bool = False
    """Whether it takes parameters besides `params`."""
    _schemas: tuple[Any, Any] = field(default=(None, None), compare=False)
    """The JSON Schemas of the parameters and the result, if it was made from them, for their descriptions."""

    @property
    def declares_inputs(self) -> bool:
        """False for a lone type, which says nothing about parameters."""
        return bool(self.params) or not self.open

    @staticmethod
    def parse(text: str) -> "Signature":
        """Raises `ValueError`, with the line, the column and a hint, for text that is no signature."""
        if not isinstance(text, str):
            raise TypeError(f"a signature to parse must be a string, not {type(text).__name__}")
        return _parse(text)

    @staticmethod
    def from_json_schema(
        output: Mapping[str, Any] | bool | None = None, *, input: Mapping[str, Any] | bool | None = None
    ) -> "Signature":
        """From the schema of the result, and that of an object of parameters. Never fails."""
        return Signature(*signature_parts(input, output), (input, output))

    def to_json_schema(self) -> dict[str, Any]:
        """The schema of the result."""
        return schema_of(self.result)

    def input_json_schema(self) -> dict[str, Any]:
        """The schema of an object that holds the parameters."""
        return schema_of(Record(self.params, closed=not self.open))

    def _params_text(self) -> str:
        return f"({', '.join(entries(self.params) + (['...'] if self.open else []))})"

    def __setstate__(self, state: list[Any]) -> None:
        Signature.__init__(self, *state)  # the pickle of an earlier release lacks the schemas

    def __repr__(self) -> str:
        return f"Signature.parse({str(self)!r})"

    def __str__(self) -> str:
        if not self.declares_inputs:
            return str(self.result)
        return f"{self._params_text()} -> {self.result}"


@lru_cache(maxsize=512)
def _parse(text: str) -> Signature:
    from ptc_runtime.signatures.parser import parse  # parsimonious is slow to import

    return Signature(*parse(text))
