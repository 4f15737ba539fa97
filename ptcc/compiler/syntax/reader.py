"""Parses source with the grammar in `lisp.peg`, and turns the parse tree into forms."""

import re
from bisect import bisect_right
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, Final

from parsimonious.expressions import Expression
from parsimonious.grammar import Grammar
from parsimonious.nodes import Node

from ptc_runtime.budget.meter import SMALL, paced_if_many, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.locks import cached_property
from ptc_runtime.text import tokens
from ptc_runtime.text.source import LINE_BREAK
from ptc_runtime.values import Keyword
from ptcc.compiler.diagnostics import Refusal, Span
from ptcc.compiler.syntax import atoms
from ptcc.compiler.syntax.brackets import misplaced_bracket, runaway_string, tokens_of
from ptcc.compiler.syntax.forms import Collection, Form, List, Literal, Map, Name, RegexForm, SetForm, Vector

MAX_NESTING: Final = 400
_MOST_SHORT_PARAMS: Final = 20
_COLLECTIONS: Final[dict[str, tuple[type[Collection], str]]] = {
    "(": (List, ")"), "#(": (List, ")"), "[": (Vector, "]"), "{": (Map, "}"), "#{": (SetForm, "}"),
}  # fmt: skip
_WRAPPERS: Final = {"'": "quote", "#'": "var", "#inst": "java.util.Date.", "#uuid": "clojure.core/str"}
_RULE_STARTING_WITH: Final = {
    "(": "collection", "[": "collection", "{": "collection", '"': "string", ")": "", "]": "", "}": "", "": "",
}  # fmt: skip
_SHORT_PARAM: Final = re.compile(r"%([1-9][0-9]*|&)?")
_OPEN_STRING: Final = re.compile(r'#?"')
_PREFIXES: Final = re.compile(r"(?:(?:'|\^|#[_']|#inst\b|#uuid\b)(?:[\s,]++|;[^\r\n]*+)*+)++")
_UNREADABLE: Final = [
    (
        re.compile(r"[)\]}]"),
        "this bracket closes nothing",
        "remove it, or add the opening one that is missing",
    ),
    (re.compile("@"), "`@` is not supported: there are no atoms", "carry the state with `reduce` or `loop`"),
    (re.compile("[`~]"), "macro syntax is not supported", "write a function, or quote data with `'`"),
    (re.compile("#:"), "`#:` needs a namespace and a map", "write it as `#:user{:id 1}`"),
    (re.compile(r"#\?"), "reader conditionals are not supported", "keep the `:clj` form alone"),
    (re.compile(r"(?s)."), "this cannot start a form", "remove it"),
]

_new_span: Final = partial(tuple.__new__, Span)  # in half the time of its constructor
_nesting: Final = ContextVar[list[int]]("ptcc_nesting")


class Unfinished(Refusal):
    """The source ends inside a form, so more lines could mend it."""


class _TooDeep(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


class _Form(Expression):
    """The grammar's `form`: one `any_form`. Parsimonious recurses several frames for each level of nesting.

    No place is tried twice, so it skips the packrat cache, and the first character rules most members out.
    """

    def resolve_refs(self, rule_map: Any) -> Any:
        self.choice = rule_map["any_form"]
        return self

    @cached_property
    def _members_by_start(self) -> dict[str, list[Any]]:
        members = self.choice.members
        return {first: [m for m in members if m.name == name] for first, name in _RULE_STARTING_WITH.items()}

    @recursive
    def match_core(self, text: str, pos: int, cache: Any, error: Any) -> Any:
        depth = _nesting.get()
        if depth[0] > MAX_NESTING:
            raise _TooDeep(pos)
        depth[0] += 1
        node = self._uncached_match(text, pos, cache, error)
        depth[0] -= 1
        return node

    def _uncached_match(self, text: str, pos: int, cache: Any, error: Any) -> Any:
        for rule in self._members_by_start.get(text[pos : pos + 1], self.choice.members):
            if (node := rule._uncached_match(text, pos, cache, error)) is not None:
                return node
        return None


class _Forms(_Form):
    """The grammar's `forms`, which are all at one level."""

    def _uncached_match(self, text: str, pos: int, cache: Any, error: Any) -> Any:
        nodes, end, match_one = [], pos, super()._uncached_match
        while (node := match_one(text, end, cache, error)) is not None:
            nodes.append(node)
            end = node.end
            if not len(nodes) % SMALL:
                spend()
        return Node(self, text, pos, end, nodes)


@cache
def _program_rule() -> Expression:
    rules = Path(__file__).with_name("lisp.peg").read_text("utf-8")
    rule: Expression = Grammar(rules, form=_Form("form"), forms=_Forms("forms"))["program"]
    return rule


def read(source: str) -> list[Form]:
    reader = _FormReader(source)
    _nesting.set([0])
    try:
        tree = _program_rule().match(source)
    except _TooDeep as deep:
        message = f"forms are nested more than {MAX_NESTING} deep"
        at = reader.span(deep.offset, deep.offset + 1)
        raise Refusal("source_limit_exceeded", message, at, "name the parts with `let` or `defn`") from None
    forms = reader.forms(tree.children[1])
    if tree.end < len(source):
        raise reader.unreadable(tree.end)
    return forms


class _FormReader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.line_starts = [0, *(match.end() for match in LINE_BREAK.finditer(source))]
        self.short_params: set[str] | None = None
        """The `%` names met so far, when inside `#(...)`."""

    def span(self, start: int, end: int) -> Span:
        starts = self.line_starts
        line, end_line = bisect_right(starts, start), bisect_right(starts, end)
        return _new_span((line, start - starts[line - 1] + 1, end_line, end - starts[end_line - 1] + 1))

    def unreadable(self, offset: int) -> Refusal:
        at = self.span(offset, offset + 1)
        if _OPEN_STRING.match(self.source, offset):
            usual = "this string has no closing quote", at, 'end it with `"`'
            return Unfinished("parse_error", *runaway_string(self.source) or usual)
        if self.source[offset] in ")]}" and (misplaced := misplaced_bracket(self.source)):
            return Refusal("parse_error", *misplaced)
        if prefixes := _PREFIXES.match(self.source, offset):
            following = self.source[prefixes.end() : prefixes.end() + 1]
            if following and following not in ")]}":
                return self.unreadable(prefixes.end())
            kind = Refusal if following else Unfinished
            return kind("parse_error", "a form must follow this", at, "add one, or remove this")
        message, hint = next(row[1:] for row in _UNREADABLE if row[0].match(self.source, offset))
        return Refusal("parse_error", message, at, hint)

    def forms(self, repeated: Any) -> list[Form]:
        forms, skip = [], 0
        for node in paced_if_many(repeated.children):
            # `#_ #_ a b` parses as one discard of a discard, and has `b` still to drop.
            # Metadata, as in `^:private x`, means nothing here and is dropped in the same way.
            while node.expr.name == "prefixed" and node.children[0].match[1] in ("#_", "^"):
                node, skip = node.children[1], skip + 1
            if skip:
                skip -= 1
            else:
                forms.append(self.form(node))
        return forms

    def form(self, node: Any) -> Form:
        rule = node.expr.name
        if rule == "collection" or rule == "prefixed":
            return self.collection(node) if rule == "collection" else self.prefixed(node)
        text = node.match[1]
        at = self.span(node.start, node.start + len(text))
        if rule == "token":
            if self.short_params is not None and _SHORT_PARAM.fullmatch(text):
                self.short_params.add(text := "%1" if text == "%" else text)
            return atoms.token(text, at)
        if rule == "regex":
            return RegexForm(at, text[2:-1])
        return Literal(at, tokens.string(text) if rule == "string" else atoms.character(text, at))

    @recursive
    def collection(self, node: Any) -> Form:
        opener, contents, closer = node.children
        opening = opener.match[1]
        kind, closing = _COLLECTIONS[opening]
        if opening == "#(":
            if self.short_params is not None:
                at = self.span(node.start, node.start + 2)
                raise Refusal("parse_error", "`#(...)` cannot be nested", at, "write one of them with `fn`")
            self.short_params = set()
        items = self.forms(contents)
        at = self.span(node.start, contents.end + 1)
        if closer.match[1] != closing:
            raise self.unclosed(opening, closing, at, contents.end)
        if kind is Map and len(items) % 2:
            raise Refusal(
                "parse_error", "this map has a key with no value", at, "keys and values come in pairs"
            )
        return self.short_function(List(at, items)) if opening == "#(" else kind(at, items)

    def unclosed(self, opening: str, closing: str, at: Span, offset: int) -> Refusal:
        if offset == len(self.source):
            at = Span(at.line, at.column, at.line, at.column + len(opening))
            usual = f"this `{opening}` is never closed", at, _closers_hint(self.source, closing)
            return Unfinished("parse_error", *misplaced_bracket(self.source) or usual)
        if (found := self.source[offset]) not in ")]}":
            return self.unreadable(offset)
        if misplaced := misplaced_bracket(self.source):
            return Refusal("parse_error", *misplaced)
        message = (
            f"expected `{closing}` for the `{opening}` at line {at.line}, column {at.column}, got `{found}`"
        )
        hint = f"add a `{closing}` before it, or remove it"
        return Refusal("parse_error", message, self.span(offset, offset + 1), hint)

    def short_function(self, body: List) -> Form:
        used, self.short_params, at = self.short_params or set(), None, body.at
        count = max((int(name[1:5]) for name in used - {"%&"}), default=0)
        if count > _MOST_SHORT_PARAMS:
            message = f"`#(...)` takes at most {_MOST_SHORT_PARAMS} arguments"
            raise Refusal("parse_error", message, at, "use `%&` for the rest")
        names = [f"%{n + 1}" for n in range(count)] + (["&", "%&"] if "%&" in used else [])
        return List(at, [Name(at, "fn*"), Vector(at, [Name(at, name) for name in names]), body])

    @recursive
    def prefixed(self, node: Any) -> Form:
        prefix = node.children[0].match[1]
        form = self.form(node.children[1])
        start = self.span(node.start, node.start)
        at = Span(start.line, start.column, form.at.end_line, form.at.end_column)
        if prefix.startswith("#:"):
            return _in_namespace(prefix[2:], form, at)
        if prefix not in _WRAPPERS:
            raise Refusal("parse_error", f"`{prefix}` cannot stand here", at, "remove it")
        return List(at, [Name(at, _WRAPPERS[prefix]), form])


def _closers_hint(source: str, closing: str) -> str:
    count = sum(bool(token.closer) - token.is_closer for token in tokens_of(source))
    if count > 1:
        return f"the source ends with {count} brackets open: if it was cut short, finish it"
    return f"add a `{closing}` where this form should end"


def _in_namespace(namespace: str, form: Form, at: Span) -> Map:
    """`#:a{:b 1 :_/c 2}` is `{:a/b 1 :c 2}`."""
    if type(form) is not Map:
        raise Refusal("parse_error", "`#:` needs a namespace and a map", at, "write it as `#:user{:id 1}`")
    items = list(form.items)
    for index in range(0, len(items), 2):
        if type(key := items[index]) is Literal and type(key.value) is Keyword:
            name = key.value.removeprefix("_/") if "/" in key.value else f"{namespace}/{key.value}"
            items[index] = atoms.token(f":{name}", key.at)
    return Map(at, items)
