"""Finds the program, or the JSON, in a model's reply."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Final, NamedTuple, NoReturn

from ptc_runtime import Failure, Limits, Step
from ptc_runtime.effects.approvals import REJECTED, WAITING
from ptc_runtime.effects.tools import Toolbox
from ptcc.codemode.habits import foreign_syntax, with_prefix_hint
from ptcc.codemode.previews import cut
from ptcc.compiler.diagnostics import CompileError, Diagnostic, as_failure, warning
from ptcc.compiler.header import declared_in
from ptcc.compiler.syntax.brackets import surplus_closers

_LISP: Final = "clojure|clj|cljs|ptc[-_]?lisp|ptc|lisp"
_STRING: Final = r'"(?:[^"\\]++|\\.)*+"'
_INERT: Final = rf"{_STRING}|;(?:(?!```)[^\n])*+|\\[^`\n]"
"""Strings, comments and characters: what looks like a bracket or a fence in them is not one."""
_INVISIBLE: Final = "\ufeff\u200b\u200c\u200d\u2060\u00ad"
_FLAGS: Final = re.IGNORECASE | re.MULTILINE | re.DOTALL

_THOUGHT: Final = "think|thinking|thought|reasoning|scratchpad"
_OPENING: Final = re.compile(
    rf"""^[ \t]*+<(?P<thought>{_THOUGHT})>
    | (?P<forget></(?:{_THOUGHT})>)
    | <(?P<tag>{_LISP})>
    | (?<![`~])(?P<fence>`{{3,}}+|~{{3,}}+)[ \t]*+
      (?: (?P<lisp>{_LISP})(?![\w-])(?:[^\n(\[{{`;]*+\n)?
        | (?P<label>[\w+.\#-]*+)[ \t\r]*+(?:\n|(?=[(\[{{])) )""",
    _FLAGS | re.VERBOSE,
)
_CODE_START: Final = re.compile(r"(?:\s|;[^\n]*+)*+(?:\(|\{\s*+:|#[{_])")
_BARE_START: Final = re.compile(r"^[ \t]*+(?:\(|#_)", re.MULTILINE)
_MORE_CODE: Final = re.compile(r"""\s*+(?:[(\[{\#;"')\]}]|[^\s;]*[^\s;.:!][ \t\r]*+(?:;|$))""", re.MULTILINE)
_BRACKETS: Final = re.compile(rf"{_INERT}|([(\[{{])|([)\]}}])|(\n)", re.DOTALL)
_JSON_BRACKETS: Final = re.compile(rf"{_STRING}?|([\[{{])|([\]}}])", re.DOTALL)
_TYPOGRAPHY: Final = re.compile(rf"{_INERT}|[“”]([^“”\"]*+)[“”\"]|([{_INVISIBLE}])|([‘’])", re.DOTALL)
_LEADING_COMMENTS: Final = re.compile(r"(?:[\s,]*+;[^\r\n]*+)*+\s*+")
_MOST_HINTS: Final = 50
_NOT_OF_SYNTAX: Final = frozenset({"source_limit_exceeded", WAITING, REJECTED, "failed"})


class _Block(NamedTuple):
    label: str
    """"lisp" for any name of the language."""
    body: str


class ModelSource(NamedTuple):
    """A model's program, less a fence around it, typographic quotes, and the surplus closers at its end."""

    text: str
    warning: Diagnostic | None = None

    @classmethod
    def of(cls, source: str, limits: Limits) -> "ModelSource":
        if len(source) > limits.max_source:
            return cls(source)
        if not (surplus := surplus_closers(source := _unwrapped(source))):
            return cls(source)
        starts = [0, *(closer.offset + 1 for closer in surplus)]
        ends = [*(closer.offset for closer in surplus), len(source)]
        text = "".join(source[start:end] for start, end in zip(starts, ends))
        dropped = cut("".join(closer.text for closer in surplus), 20)
        message = f"the program ended with a surplus `{dropped}`, and was run without it"
        return cls(text, warning("surplus_bracket", message, surplus[0].span))

    def annotate(self, step: Step, tools: Toolbox, inputs: Collection[str]) -> None:
        """Adds to `step` what only holds for a model's program: the closers, and its habits if it failed."""
        habits = [] if step.fail is None or step.fail.reason in _NOT_OF_SYNTAX else foreign_syntax(self.text)
        if step.fail is not None and (found := step.fail.details.get("diagnostics")):
            lines = {habit.line for habit in habits}
            errors = [replace(habit, severity="error") for habit in habits]
            others = [each for each in found if each.line not in lines]
            errors += [
                with_prefix_hint(each, self.text, tools.public, inputs) for each in others[:_MOST_HINTS]
            ]
            errors += others[_MOST_HINTS:]
            step.fail = replace(as_failure(CompileError(self.text, errors)), reason=step.fail.reason)
        elif habits or self.warning:
            step._warnings = [*habits, *step.warnings, *filter(None, [self.warning])]


def _unwrapped(program: str) -> str:
    blocks = _split(program)[0] if program.lstrip().startswith("```") else []
    return _TYPOGRAPHY.sub(_plain, blocks[0].body if len(blocks) == 1 else program)


def program_in(reply: str) -> str | Failure:
    blocks, prose = _split(reply)
    programs = (
        [block.body for block in blocks if block.label == "lisp"]
        or [block.body for block in blocks if _CODE_START.match(block.body)]
        or list(_bare_programs(prose))
        or [block.body for block in blocks if not block.label]
    )
    programs = list(dict.fromkeys(filter(None, map(tidied, programs))))
    if not programs:
        return Failure("no_code_found", "the reply has no program in it")
    if len(programs) > 1:
        return Failure(
            "multiple_code_blocks", f"the reply has {len(programs)} programs in it, so none was run"
        )
    return programs[0]


def has_fenced_program(reply: str) -> bool:
    return any(label == "lisp" or (not label and body[:1] == "(") for label, body in _split(reply)[0])


def tidied(source: str) -> str:
    """Without what a model's typography adds, and without declarations: those are the caller's to make."""
    source = _TYPOGRAPHY.sub(_plain, source).strip()
    try:
        declares = any(declared_in(source))
    except CompileError:
        declares = True
    return _LEADING_COMMENTS.sub("", source, count=1) if declares else source


def json_in(reply: str) -> list[Any]:
    """The values that the reply may mean, the likeliest first."""
    blocks, prose = _split(reply)
    if whole := _parsed(reply) or _parsed(prose):
        return whole
    fenced = [value for block in blocks for value in _parsed(block.body)]
    embedded = sorted(_bracketed(prose), key=len, reverse=True)
    return fenced or [value for piece in embedded for value in _parsed(piece)]


def _plain(token: re.Match[str]) -> str:
    if token[1] is not None:
        return f'"{token[1]}"'
    return "" if token[2] else "'" if token[3] else token[0]


def _split(reply: str) -> tuple[list[_Block], str]:
    """The blocks of a reply and the text around them, with its reasoning left out."""
    reply = reply.lstrip(_INVISIBLE)
    blocks: list[_Block] = []
    prose, at = "", 0
    while opening := _next_opening(reply, at):
        prose += reply[at : opening.start()] + "\n"
        at = opening.end()
        if opening["forget"]:  # some servers put the opening tag in the prompt
            blocks, prose = [], ""
        elif opening["thought"]:
            closing = re.compile(f"</{opening['thought']}>", _FLAGS).search(reply, at)
            at = closing.end() if closing else len(reply)
        else:
            label = "lisp" if opening["tag"] or opening["lisp"] else opening["label"]
            closer = f"</{opening['tag']}>" if opening["tag"] else f"{opening['fence']}+"
            is_code = label in ("lisp", "json") or _CODE_START.match(reply, at) is not None
            end, after = _closing(reply, at, closer, is_code)
            blocks.append(_Block(label, reply[at:end].strip().lstrip(_INVISIBLE)))
            at = after
    return blocks, prose + reply[at:]


def _next_opening(reply: str, at: int) -> re.Match[str] | None:
    """Bare code may have a fence or a tag in a string."""
    if code := _CODE_START.match(reply, at):
        for token in re.compile(rf"{_INERT}|(```|~~~|^[ \t]*+<|</)", _FLAGS).finditer(reply, code.end()):
            if token[1]:
                return _OPENING.search(reply, token.start())
        return None
    return _OPENING.search(reply, at)


def _closing(reply: str, at: int, closer: str, is_code: bool) -> tuple[int, int]:
    """A block that is never closed runs to the end of the reply."""
    skipped = f"{_INERT}|" if is_code else ""
    for token in re.compile(f"{skipped}({closer})", _FLAGS).finditer(reply, at):
        if token[1]:
            return token.span()
    return len(reply), len(reply)


def _bare_programs(prose: str) -> Iterator[str]:
    """Each run of forms that starts a line."""
    prose = prose.strip()
    if re.fullmatch(r"`\([^`]*\)`", prose):
        prose = prose[1:-1]
    start = _CODE_START.match(prose) or re.match(r"\[|data/\S+\Z", prose) or _BARE_START.search(prose)
    while start:
        end, depth = len(prose), 0
        for token in _BRACKETS.finditer(prose, start.start()):
            depth += bool(token[1]) - bool(token[2])
            if token[3] and depth <= 0 and not _MORE_CODE.match(prose, token.end()):
                end = token.start()
                break
        yield prose[start.start() : end]
        start = _BARE_START.search(prose, end)


def _bracketed(prose: str) -> Iterator[str]:
    """Only whole outermost values: a part of a broken one must not pass for the answer."""
    at = 0
    while start := re.compile(r"[\[{]").search(prose, at):
        at, depth = len(prose), 0
        for token in _JSON_BRACKETS.finditer(prose, start.start()):
            depth += bool(token[1]) - bool(token[2])
            if not depth:
                at = token.end()
                yield prose[start.start() : at]
                break


def _parsed(written: str) -> list[Any]:
    try:
        return [json.loads(written, parse_constant=_not_json, strict=False)]
    except (ValueError, RecursionError):
        return []


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)
