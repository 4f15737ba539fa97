"""What a signature is made of. `str` of each part parses back, and `repr` evaluates back.

A type admits more than its name says, and whatever refuses a program early must allow for that:

- `:float` takes an integer. Neither number takes a boolean.
- `:string` and `:keyword` both take either, since a keyword leaves a program as a string. An input
  that is declared a keyword is the caller's string.
- `:datetime` takes a date, an instant, or ISO 8601 text.
- A list takes a set on its way out of a program.
- The name of a field or a parameter matches with hyphens or with underscores.
- In a tool's arguments, at any depth, `:int`, `:float` and `:bool` take a string that spells one,
  `:int` takes a whole float, and `:string` takes a date or an instant.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

SCALAR_NAMES: Final = ("string", "int", "float", "bool", "keyword", "datetime", "map", "any")
MAX_NESTING: Final = 32
"""How deep lists and records can go."""

_BARE_NAME: Final = re.compile(r"[^\W\d][\w-]*[?!]?")


def _is_bare(name: str) -> bool:
    # To `re`, but not to the parser's `regex`, such signs as ² and ½ are letters.
    return bool(_BARE_NAME.fullmatch(name)) and all(char.isascii() or char.isalpha() for char in name)


def canonical(name: str) -> str:
    """Hyphens and underscores match in the names of tools, parameters and fields."""
    return name.replace("-", "_")


def spellings(name: str) -> list[str]:
    """`name`, then the other ways to write it."""
    word = name.lstrip("_")
    hyphenated = name.removesuffix(word) + word.replace("_", "-")
    return list(dict.fromkeys([name, canonical(name), hyphenated, name.replace("_", "-")]))


@dataclass(frozen=True, slots=True)
class Scalar:
    name: str

    def __str__(self) -> str:
        return f":{self.name}"


@dataclass(frozen=True, slots=True)
class ListOf:
    item: "Type"

    def __str__(self) -> str:
        return f"[{self.item}]"


@dataclass(frozen=True, slots=True)
class Record:
    fields: "Fields"
    closed: bool = False
    """Whether a field that is not listed is refused."""

    def __str__(self) -> str:
        return f"{{{', '.join(_entries(self.fields))}}}{'!' if self.closed else ''}"


@dataclass(frozen=True, slots=True)
class Optional:
    """Nil or `inner`. A field or a parameter of this type may also be left out."""

    inner: "Type"

    def __post_init__(self) -> None:
        if isinstance(self.inner, Optional):
            object.__setattr__(self, "inner", self.inner.inner)

    def __str__(self) -> str:
        return f"{self.inner}?"


Type: TypeAlias = Scalar | ListOf | Record | Optional
Fields: TypeAlias = tuple[tuple[str, Type], ...]

STRING, INT, FLOAT, BOOL, KEYWORD, DATETIME, MAP, ANY = map(Scalar, SCALAR_NAMES)


@dataclass(frozen=True, slots=True)
class Signature:
    """The parameters and the result of a program or a tool. Make one with `parse` or `from_json_schema`."""

    params: Fields
    result: Type
    open: bool = False
    """Whether it takes parameters besides `params`."""

    @property
    def declares_inputs(self) -> bool:
        """False for a lone type, which says nothing about parameters."""
        return bool(self.params) or not self.open

    @staticmethod
    def parse(text: str) -> "Signature":
        """Raises `ValueError`, with the line, the column and a hint, for text that is no signature."""
        from ptc_runtime.signatures.parser import parse

        if not isinstance(text, str):
            raise TypeError(f"a signature to parse must be a string, not {type(text).__name__}")
        return parse(text)

    @staticmethod
    def from_json_schema(
        output: Mapping[str, Any] | bool | None = None, *, input: Mapping[str, Any] | bool | None = None
    ) -> "Signature":
        """From the schema of the result, and that of an object of parameters. Never fails."""
        from ptc_runtime.signatures.json_schema import signature_from

        return signature_from(input, output)

    def to_json_schema(self) -> dict[str, Any]:
        """The schema of the result."""
        from ptc_runtime.signatures.json_schema import schema_of

        return schema_of(self.result)

    def input_json_schema(self) -> dict[str, Any]:
        """The schema of an object that holds the parameters."""
        from ptc_runtime.signatures.json_schema import schema_of

        return schema_of(Record(self.params, closed=not self.open))

    def __repr__(self) -> str:
        return f"Signature.parse({str(self)!r})"

    def __str__(self) -> str:
        if not self.declares_inputs:
            return str(self.result)
        return f"({', '.join(_entries(self.params) + (['...'] if self.open else []))}) -> {self.result}"


def written(name: str) -> str:
    """A name as a signature spells it: in quotes unless it is a plain word."""
    if _is_bare(name):
        return name
    import json

    return json.dumps(name, ensure_ascii=not name.isprintable())


def _entries(fields: Fields) -> list[str]:
    return [f"{written(name)} {declared}" for name, declared in fields]
