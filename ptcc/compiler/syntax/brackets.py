"""Finds where brackets went wrong, by the indentation.

A reader notices a missing or surplus bracket far from its place. Here each line that is indented against the
brackets suggests one edit, and the edit that leaves the source in the best order is the answer.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Final, NamedTuple

from ptcc.compiler.diagnostics import Span

CLOSERS: Final = {"(": ")", "#(": ")", "[": "]", "{": "}", "#{": "}"}
_TOKEN: Final = re.compile(
    r"""(?P<blank>;[^\r\n]*+|\r\n?|\n)
    | ['@^`~]{0,4}+(?: (?P<opener>\#?[({]|\[) | \#?"(?:[^"\\]++|\\.)*+"? | \\?[^\s,()\[\]{}";\\]++ | \\. )
    | [)\]}]""",
    re.VERBOSE | re.DOTALL,
)
_BLOCK: Final = re.compile(
    r"(?:some|cond|as)?->>?|(?:if|when)-(?:let|some)|def\w*-?|fn|let(?:fn)?|loop|for|do(?:seq|times)?|try|catch"
    r"|condp?|case|when(?:-not)?|task"
)
"""Forms whose later lines often stand to the left of their own bracket."""
_LEAST_ITEMS: Final = {"defn": 4} | dict.fromkeys(
    ("let", "loop", "for", "doseq", "fn", "if", "when", "->", "->>"), 3
)
_STATEMENT: Final = re.compile(r"defn?-?|pr(?:n|int|intln)|pprint|doc|require|ns|step-done|task|tool/.+")
_MOST_EDITS: Final = 24
_MOST_TOKENS: Final = 5000


class Token(NamedTuple):
    text: str
    offset: int
    line: int
    column: int
    indent: int
    """The column of the first token on its line."""
    closer: str | None
    """What closes it, if it opens a collection."""

    @property
    def is_closer(self) -> bool:
        return self.text in (")", "]", "}")

    @property
    def span(self) -> Span:
        return Span(self.line, self.column, self.line, self.column + len(self.text))


@dataclass(slots=True)
class _Collection:
    opener: Token
    items: list[Token] = field(default_factory=list)
    """The first token of each."""

    @property
    def head(self) -> str:
        return self.items[0].text if self.items else ""

    def should_end_before(self, token: Token, outer: list["_Collection"]) -> bool:
        opener = self.opener
        if token.column > opener.column or any(item.column == token.column for item in self.items):
            return False
        if len(self.items) < _LEAST_ITEMS.get(self.head, 0):
            return False  # it has no body yet
        if token.column <= opener.indent:
            return True
        if any(item.column == token.column for each in outer[-3:] for item in each.items[:4]):
            return True
        is_call = opener.closer == ")"
        if sum(item.line == opener.line for item in self.items[:2]) <= is_call:
            return False  # its contents start on a later line, and may stand anywhere
        return not (is_call and _BLOCK.fullmatch(self.head))


class Edit(NamedTuple):
    """Adds the closer of `opener` before the token at `position`, or else removes that token."""

    adds: bool
    position: int
    opener: Token
    evidence: Token
    """The start of the line whose indentation asks for it."""

    def applied_to(self, tokens: list[Token]) -> list[Token]:
        before, after = tokens[: self.position], tokens[self.position :]
        if not self.adds:
            return before + after[1:]
        return [*before, before[-1]._replace(text=self.opener.closer or "", column=0, closer=None), *after]


class Misplaced(NamedTuple):
    message: str
    at: Span
    hint: str


def first_tokens(source: str) -> list[Token]:
    """At most one more than are worth a search. No meter runs while a model's text is tidied."""
    return list(islice(tokens_of(source), _MOST_TOKENS + 1))


def tokens_of(source: str) -> Iterator[Token]:
    line, start, indent = 1, 0, 0
    for match in _TOKEN.finditer(source):
        text, column = match[0], match.start() - start + 1
        if not match["blank"]:
            indent = indent or column
            yield Token(text, match.start(), line, column, indent, CLOSERS.get(match["opener"]))
        elif text[0] != ";":
            line, start, indent = line + 1, match.end(), 0
        if not match["blank"] and "\n" in text:
            line, start = line + text.count("\n"), match.start() + text.rindex("\n") + 1


def _survey(tokens: list[Token]) -> tuple[int, list[Edit]]:
    """How many brackets have no partner, and the edits that the indentation asks for."""
    stack: list[_Collection] = []
    unmatched, edits, ended = 0, [], None
    for position, token in enumerate(tokens):
        if token.is_closer:
            depth = next(
                (n for n, each in enumerate(stack[:-4:-1], 1) if each.opener.closer == token.text), 0
            )
            unmatched += depth - 1 if depth else 1
            ended = stack[-depth] if depth else None
            del stack[len(stack) - depth :]
            continue
        if position and token.line > tokens[position - 1].line and token.column == token.indent:
            if stack and stack[-1].should_end_before(token, stack[:-1]):
                edits.append(Edit(True, position, stack[-1].opener, token))
            elif ended is not None and _continues(ended, token, stack):
                edits.append(Edit(False, position - 1, ended.opener, token))
        if stack:
            stack[-1].items.append(token)
        if token.closer:
            stack.append(_Collection(token))
        ended = None
    return unmatched + len(stack), edits


def _continues(ended: _Collection, token: Token, stack: list[_Collection]) -> bool:
    """Whether a line is indented as a part of the collection that ended just before it."""
    if token.column <= ended.opener.column or (stack and ended.opener.closer != ")"):
        return False  # a value may be indented under its pattern
    return not stack or stack[-1].head not in ("cond", "condp", "case", "cond->", "cond->>")


def misplaced_bracket(source: str) -> Misplaced | None:
    """For a source whose brackets do not match. None if nothing says more than the reader can."""
    if len(tokens := first_tokens(source)) > _MOST_TOKENS:
        return None
    # Indentation can mislead, so it must do as well as an edit at the bracket that the reader stopped at.
    found = [each for each in (_by_indentation(tokens), _at_first_mismatch(tokens)) if each]
    return min(found, key=lambda each: each[0])[1] if found else None


def _by_indentation(tokens: list[Token]) -> tuple[int, Misplaced] | None:
    """How many brackets the best edit leaves with no partner, and that edit. None if no edit helps."""
    unmatched, edits = _survey(tokens)
    outcomes = [(_survey(edit.applied_to(tokens)), edit) for edit in edits[:_MOST_EDITS]]
    better = [(left, len(more), edit.position, edit) for (left, more), edit in outcomes if left < unmatched]
    return (min(better)[0], _worded(min(better)[-1], tokens)) if better else None


def _at_first_mismatch(tokens: list[Token]) -> tuple[int, Misplaced] | None:
    """As `_by_indentation`, for the first closer that is of the wrong kind."""
    stack: list[Token] = []
    for position, token in enumerate(tokens):
        if token.closer:
            stack.append(token)
        elif token.is_closer and not stack:
            return None
        elif token.is_closer and (opener := stack.pop()).closer != token.text:
            wanted = token._replace(text=opener.closer or "")
            repairs = {
                f"add a `{wanted.text}` before it": [wanted, token],
                f"remove this `{token.text}`": [],
                f"write `{wanted.text}` in its place": [wanted],
            }
            left = {
                hint: _survey([*tokens[:position], *repair, *tokens[position + 1 :]])[0]
                for hint, repair in repairs.items()
            }
            hint, still_open = min(left, key=left.__getitem__), f"the `{opener.text}` at {_place(opener)}"
            message = f"expected `{wanted.text}` for {still_open}, got `{token.text}`"
            if not repairs[hint]:
                message = f"this `{token.text}` is a surplus one: {still_open} is still open"
            return left[hint], Misplaced(message, token.span, hint)
    return None


def _place(token: Token) -> str:
    return f"line {token.line}, column {token.column}"


def _worded(edit: Edit, tokens: list[Token]) -> Misplaced:
    opener, line = edit.opener, edit.evidence.line
    if edit.adds:
        last = tokens[edit.position - 1].line
        hint = f"add a `{opener.closer}` by the end of line {last}: line {line} is indented as outside of it"
        return Misplaced(f"this `{opener.text}` is never closed", opener.span, hint)
    closer = tokens[edit.position]
    message = f"this `{closer.text}` closes the `{opener.text}` at {_place(opener)} too early"
    hint = f"remove one `{closer.text}` from line {closer.line}: line {line} is indented as inside of it"
    return Misplaced(message, closer.span, hint)


def runaway_string(source: str) -> Misplaced | None:
    """For a source with a quote too few: the first string that ends where another must have begun."""
    for token, following in pairwise(tokens_of(source)):
        if (
            token.text[-1] == '"'
            and following.offset == token.offset + len(token.text)
            and not following.is_closer
        ):
            at = Span(token.line, token.column, token.line, token.column + 1)
            hint = f'end it with `"`: as it stands, it runs on to the next quote, in line {following.line}'
            return Misplaced("this string has no closing quote", at, hint)
    return None


def surplus_closers(source: str) -> list[Token]:
    """Those at the very end that close nothing, if there is no sign that the fault lies earlier."""
    if (body := len(tokens := first_tokens(source))) > _MOST_TOKENS:
        return []
    while body and tokens[body - 1].is_closer:
        body -= 1
    wanted: list[str] = []
    surplus = []
    for position, token in enumerate(tokens):
        if token.closer:
            wanted.append(token.closer)
        elif token.is_closer and wanted[-1:] == [token.text]:
            wanted.pop()
        elif token.is_closer and position < body:
            return []
        elif token.is_closer:
            surplus.append(token)
    if wanted or not surplus or not body or any(_run_on_forms(tokens[:body])):
        return []
    return [] if _by_indentation(tokens) else surplus


def _run_on_forms(tokens: list[Token]) -> Iterator[Token]:
    """Top-level forms that share a line with one that may have been closed too early: `(if a (b)) (c))`."""
    depth, head = 0, "def"
    for position, token in enumerate(tokens):
        if depth == 0:
            if token.column != token.indent and not _STATEMENT.fullmatch(head):
                yield token
            head = tokens[min(position + 1, len(tokens) - 1)].text
        depth += bool(token.closer) - token.is_closer
