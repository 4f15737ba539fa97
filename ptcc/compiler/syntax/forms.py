"""Source as a tree, before any name has a meaning."""

from dataclasses import dataclass
from typing import Any

from ptc_runtime.budget.stack import recursive
from ptc_runtime.values import Keyword
from ptc_runtime.values.printing import show
from ptcc.compiler.diagnostics import Span


@dataclass(slots=True, eq=False)
class Form:
    at: Span


@dataclass(slots=True, eq=False)
class Name(Form):
    name: str


@dataclass(slots=True, eq=False)
class Literal(Form):
    """Nil, a boolean, a number, a string or a keyword."""

    value: Any


@dataclass(slots=True, eq=False)
class RegexForm(Form):
    """A regex literal."""

    source: str


@dataclass(slots=True, eq=False)
class Collection(Form):
    items: list[Form]


class List(Collection):
    __slots__ = ()


class Vector(Collection):
    __slots__ = ()


class Map(Collection):
    """Keys and values in turn."""

    __slots__ = ()


class SetForm(Collection):
    __slots__ = ()


_BRACKETS: dict[type, tuple[str, str]] = {
    List: ("(", ")"),
    Vector: ("[", "]"),
    Map: ("{", "}"),
    SetForm: ("#{", "}"),
}


@recursive
def write(form: Form) -> str:
    match form:
        case Name():
            return form.name
        case Literal():
            return show(form.value)
        case RegexForm():
            return f'#"{form.source}"'
        case Collection():
            opening, closing = _BRACKETS[type(form)]
            return opening + " ".join([write(item) for item in form.items]) + closing
    return "..."


def is_name(form: Form, name: str) -> bool:
    return type(form) is Name and form.name == name


def keyword_of(form: Form) -> str | None:
    """The name of a keyword literal."""
    return str(form.value) if type(form) is Literal and type(form.value) is Keyword else None


def head_of(form: Form) -> str | None:
    """The name at the head of a list."""
    if type(form) is List and form.items and type(head := form.items[0]) is Name:
        return head.name
    return None
