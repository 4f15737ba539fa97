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
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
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


@dataclass(frozen=True, slots=True)
class OneOf(Scalar):
    """Some values, or types, of which one must fit. `name` is the narrowest scalar that covers them all.

    Make one with `one_of`.
    """

    options: "tuple[Type | Choice, ...]"

    @property
    def choices(self) -> "list[Choice]":
        return [option for option in self.options if isinstance(option, str | int | float)]

    @property
    def types(self) -> "list[Type]":
        return [option for option in self.options if not isinstance(option, str | int | float)]

    def lists(self, value: object) -> bool:
        """Whether `value` is among its choices. A boolean is no number."""
        is_bool = type(value) is bool
        return any(is_bool == (type(choice) is bool) and choice == value for choice in self.choices)

    def __str__(self) -> str:
        return "|".join(
            _as_json(each) if isinstance(each, str | int | float) else str(each) for each in self.options
        )


Choice: TypeAlias = str | int | float | bool
Type: TypeAlias = Scalar | ListOf | Record | Optional
Fields: TypeAlias = tuple[tuple[str, Type], ...]
SignatureParts: TypeAlias = tuple[Fields, Type, bool]
"""The parameters, the result, and whether other parameters are taken."""

STRING, INT, FLOAT, DECIMAL, BOOL, KEYWORD, DATETIME, MAP, ANY = map(Scalar, SCALAR_NAMES)


def written(name: str) -> str:
    """A name as a signature spells it: in quotes unless it is a plain word."""
    return name if _is_bare(name) else _as_json(name)


def _as_json(value: Choice) -> str:
    import json

    return json.dumps(value, ensure_ascii=not str(value).isprintable())


_OF_CHOICE: Final[dict[type, Scalar]] = {str: STRING, int: INT, float: FLOAT, bool: BOOL}


def is_choice(value: object) -> bool:
    return type(value) in _OF_CHOICE and (type(value) is not float or isfinite(value))


def one_of(options: "Iterable[Type | Choice | None]") -> Type:
    """The type that takes what any of `options` does. `None` stands for nil."""
    flat: dict[tuple[type, Type | Choice], Type | Choice] = {}
    takes_nil = False
    for option in options:
        takes_nil |= option is None or isinstance(option, Optional)
        option = option.inner if isinstance(option, Optional) else option
        for each in option.options if isinstance(option, OneOf) else () if option is None else [option]:
            flat[type(each), each] = each
    kinds = [_OF_CHOICE.get(type(each), each) for each in flat.values()]
    kept = [each for each, kind in zip(flat.values(), kinds) if each is kind or (Scalar, kind) not in flat]
    joined: Type
    if not kept or ANY in kept:
        joined = ANY
    elif len(kept) == 1 and not isinstance(kept[0], str | int | float):
        joined = kept[0]
    else:
        base = kinds[0] if len(set(kinds)) == 1 else FLOAT if set(kinds) == {INT, FLOAT} else ANY
        joined = OneOf(base.name if isinstance(base, Scalar) else "any", tuple(kept))
    return Optional(joined) if takes_nil else joined


def widened(declared: Type) -> Type:
    """With each `OneOf` as the scalar that covers it."""
    match declared:
        case Optional(inner):
            return Optional(widened(inner))
        case ListOf(item):
            return ListOf(widened(item))
        case Record(fields, closed):
            return Record(tuple((name, widened(of)) for name, of in fields), closed)
    return Scalar(declared.name)


def entries(fields: Fields) -> list[str]:
    return [f"{written(name)} {declared}" for name, declared in fields]
