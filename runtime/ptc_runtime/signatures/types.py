"""What a signature is made of. `str` of each part parses back, and `repr` evaluates back.

A type admits more than its name says, and whatever refuses a program early must allow for that:

- `:float` and `:decimal` take any number, and `:int` a whole decimal. None takes a boolean.
- `:decimal` takes a string that spells one.
- `:string` and `:keyword` both take either, since a keyword leaves a program as a string. An input
  that is declared a keyword is the caller's string.
- `:datetime` takes a date, an instant, or ISO 8601 text.
- A list takes a set on its way out of a program.
- The name of a field or a parameter matches with hyphens or with underscores.
- In a tool's arguments, at any depth, `:int`, `:float` and `:bool` take a string that spells one,
  `:int` takes a whole float, and `:string` takes a date or an instant.
"""

import re
from dataclasses import dataclass
from typing import Final, TypeAlias

SCALAR_NAMES: Final = ("string", "int", "float", "decimal", "bool", "keyword", "datetime", "map", "any")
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
        return f"{{{', '.join(entries(self.fields))}}}{'!' if self.closed else ''}"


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
SignatureParts: TypeAlias = tuple[Fields, Type, bool]
"""The parameters, the result, and whether other parameters are taken."""

STRING, INT, FLOAT, DECIMAL, BOOL, KEYWORD, DATETIME, MAP, ANY = map(Scalar, SCALAR_NAMES)


def written(name: str) -> str:
    """A name as a signature spells it: in quotes unless it is a plain word."""
    if _is_bare(name):
        return name
    import json

    return json.dumps(name, ensure_ascii=not name.isprintable())


def entries(fields: Fields) -> list[str]:
    return [f"{written(name)} {declared}" for name, declared in fields]
