"""Parses a signature with the grammar in `signature.peg`."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, Final

from parsimonious.expressions import Expression
from parsimonious.grammar import Grammar

from ptc_runtime.budget.stack import on_new_stack
from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.types import (
    MAX_NESTING,
    SCALAR_NAMES,
    Choice,
    Fields,
    ListOf,
    Optional,
    Record,
    Scalar,
    SignatureParts,
    Type,
    is_choice,
    one_of,
)
from ptc_runtime.text.source import LINE_BREAK, annotate

MAX_LENGTH: Final = 100_000

_WHOLE: Final = "write `(name :type, ...) -> :type`, or the result's type alone"
_TYPES: Final = f"the types are :{', :'.join(SCALAR_NAMES)}, a list `[:int]` and a record `{{id :int}}`"
_MEANT: Final = {
    word: meant
    for meant, words in {
        ":string": "str text",
        '"a"|"b"': "enum literal",
        ":int": "integer long",
        ":float": "number double",
        ":decimal": "bigdec bigdecimal numeric money",
        ":datetime": "date time instant timestamp",
        ":map": "object dict record",
        ":any": "nil null none",
        "[:any]": "list array vector tuple set",
    }.items()
    for word in words.split()
}
_BRACKET: Final = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|([\[{])|([\]}])', re.DOTALL)
_WORD: Final = re.compile(r":?\w{1,40}|->|.", re.DOTALL)


class SignatureError(ValueError):
    """Text that is no signature. `offset` is the place in it."""

    def __init__(self, problem: str, text: str, offset: int, hint: str) -> None:
        super().__init__(problem, text, offset, hint)
        self.problem, self.text, self.offset, self.hint = problem, text, offset, hint

    def __str__(self) -> str:
        lines = LINE_BREAK.split(self.text[: self.offset])
        position = (len(lines), len(lines[-1]) + 1)
        return annotate(f"bad signature: {self.problem}", self.text, position, self.hint)


@cache
def _signature_rule() -> Expression:
    rule: Expression = Grammar(Path(__file__).with_name("signature.peg").read_text("utf-8"))["signature"]
    return rule


def parse(text: str) -> SignatureParts:
    _check_size(text)
    try:
        tree = _signature_rule().match(text)
    except RecursionError:  # the nesting is bounded, so it is the caller's stack that is deep
        tree = on_new_stack(_signature_rule().match, text)
    return _SignatureReader(text).signature(tree)


def _check_size(text: str) -> None:
    hint = "use `:map` or `:any` for the inner parts"
    if len(text) > MAX_LENGTH:
        raise SignatureError(f"it is longer than {MAX_LENGTH:,} characters", text[:200], 0, hint)
    depth = 0
    for match in _BRACKET.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if depth > MAX_NESTING:
            raise SignatureError(f"types are nested more than {MAX_NESTING} deep", text, match.start(), hint)


class _SignatureReader:
    """Each method takes the node of the rule that it is named after."""

    def __init__(self, text: str) -> None:
        self.text = text

    def signature(self, node: Any) -> SignatureParts:
        _, params, arrow, result = node.children
        fields, is_open = self.params(params.children[0]) if params.children else ((), True)
        if params.children and not arrow.children:
            raise self.expected("`->`", arrow.start, _WHOLE)
        parts = fields, self.type(result), is_open
        if node.end < len(self.text):
            raise self.expected("the end of the signature", node.end, _WHOLE)
        return parts

    def params(self, node: Any) -> tuple[Fields, bool]:
        _, entries, more, closer = node.children
        fields = self.fields(entries)
        if not closer.children:
            raise self.expected("`)`" if more.children else "a name or `)`", closer.start, _WHOLE)
        return fields, bool(more.children)

    def fields(self, node: Any) -> Fields:
        fields: dict[str, Type] = {}
        for field in node.children:
            name, declared = field.children
            spelt = name.match[1] or json.loads(name.match[2])
            if spelt in fields:
                raise SignatureError(f"`{spelt[:60]}` is declared twice", self.text, name.start, "remove one")
            if not declared.children and self.text[name.start] == ":" and spelt in SCALAR_NAMES:
                raise self.expected("a name", name.start, f"name it, as in `value :{spelt}`")
            fields[spelt] = self.type(declared)
        return tuple(fields.items())

    def type(self, maybe: Any) -> Type:
        first, others, mark = self.required(maybe).children
        options = [first, *(self.required(other.children[1]) for other in others.children)]
        declared = one_of(map(self.option, options))
        return Optional(declared) if mark.match[1] else declared

    def required(self, maybe: Any) -> Any:
        if not maybe.children:
            word = _WORD.match(self.text, maybe.start)
            raise self.expected("a type", maybe.start, _hint_for(word[0]) if word else _TYPES)
        return maybe.children[0]

    def option(self, option: Any) -> Type | Choice:
        shape, bang = option.children
        node = shape.children[0]
        if node.expr.name == "record":
            return self.record(node, closed=bool(bang.text))
        if bang.text:
            raise SignatureError("only a record can be closed", self.text, bang.start, "remove the `!`")
        if node.expr.name != "choice":
            return self.list(node) if node.expr.name == "list" else self.scalar(node)
        choice: Choice = json.loads(node.text)
        if not is_choice(choice):
            raise SignatureError("this number is too large", self.text, node.start, "write `:float`")
        return choice

    def scalar(self, node: Any) -> Scalar:
        name = "bool" if node.match[1] == "boolean" else node.match[1]
        if name not in SCALAR_NAMES:
            raise SignatureError(f"there is no type `:{name[:60]}`", self.text, node.start, _hint_for(name))
        return Scalar(name)

    def list(self, node: Any) -> ListOf:
        _, item, closer = node.children
        declared = ListOf(self.type(item))
        if not closer.children:
            raise self.expected("`]`", closer.start, "a list has one type for all its items, as in `[:int]`")
        return declared

    def record(self, node: Any, *, closed: bool) -> Record:
        _, entries, closer = node.children
        declared = Record(self.fields(entries), closed)
        if not closer.children:
            raise self.expected("a name or `}`", closer.start, "write a record as `{id :int, name :string}`")
        return declared

    def expected(self, wanted: str, offset: int, hint: str) -> SignatureError:
        word = _WORD.match(self.text, offset)
        if word and word[0] == "|":
            hint = "`?` goes after the last of the choices, as in `:int|:string?`"
        found = "the end" if word is None else f"`{word[0]}`" if word[0].isprintable() else ascii(word[0])
        return SignatureError(f"expected {wanted}, got {found}", self.text, offset, hint)


def _hint_for(word: str) -> str:
    word = word.lower().removeprefix(":")
    if word in _MEANT:
        return f"did you mean `{_MEANT[word]}`?"
    return did_you_mean(f":{word}", [f":{name}" for name in (*SCALAR_NAMES, "boolean")]) or _TYPES
