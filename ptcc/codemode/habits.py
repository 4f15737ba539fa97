"""Names the real cause when a program fails for the habits of another language.

`len(rows)` and `// note` are well-formed Lisp, so the compiler can only complain of what follows from them.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Final

from ptc_runtime.effects.tools import canonical
from ptc_runtime.registry import REGISTRY
from ptc_runtime.text.source import LINE_BREAK, line_at
from ptcc.compiler.diagnostics import Diagnostic, warning
from ptcc.compiler.syntax.brackets import Token, first_tokens

FOREIGN_SYNTAX: Final = "foreign_syntax"

_NAME: Final = re.compile(r"[^\W\d][\w./?!-]*")
_COMMENT: Final = re.compile(r"#+\Z|//|/\*|--\Z")
_STATEMENT: Final = re.compile(
    r"[\w.]+ *[-+*]?=(?!=)|(?:const|var|let|import|from|def|function|return|await) +[\w{]"
    r"|(?:for|if|while) .*[:{]\s*$"
)
_SENTENCE: Final = re.compile(r"[^\W\d][\w'’]*[,:.!]?(?: +[\w'’`]+[,:.!]?){2}|[A-Z][a-z]+[:!]")
_KEYWORD_ARGUMENT: Final = re.compile(r"(?!not=)([a-z_]\w*)=")
_TAKE_A_NAME: Final = frozenset({"defn", "defn-", "def", "fn", "defmethod"})
_MOST_LINES: Final = 5


def foreign_syntax(source: str) -> list[Diagnostic]:
    """At most one for each line. Only for a program that has failed: these are suspicions."""
    lines = groupby(_habits(source), lambda found: found.line)
    return [next(found) for (_, found), _ in zip(lines, range(_MOST_LINES))]


def _habits(source: str) -> Iterator[Diagnostic]:
    tokens, lines, depth = first_tokens(source), LINE_BREAK.split(source), 0
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None]):
        found = _in_token(token, before, after)
        if depth <= 0 and token.column == token.indent and _NAME.match(token.text):
            found = _in_line(lines[token.line - 1].strip()) or found
        if found is not None:
            yield warning(FOREIGN_SYNTAX, found[0], token.span, found[1])
        depth += bool(token.closer) - token.is_closer


def _in_line(text: str) -> tuple[str, str] | None:
    """For a line that stands outside all brackets, and starts with a word."""
    if _STATEMENT.match(text):
        hint = 'write Clojure, as in `(def rows (tool/NAME {:parameter "value"}))` and `(count rows)`'
        return "this line is Python or JavaScript, not PTC-Lisp", hint
    if _SENTENCE.match(text):
        return "this line is prose, not code", "send only the program, or start the line with `;`"
    return None


def _in_token(token: Token, before: Token | None, after: Token | None) -> tuple[str, str] | None:
    text = token.text[:60]
    if comment := _COMMENT.match(text):
        return f"`{comment[0]}` does not start a comment", "a comment starts with `;`"
    if (text[0] == ":" and before and before.text[0] == '"' and _touch(before, token)) or (
        text[-1] == ":" and _NAME.fullmatch(text[:-1])
    ):
        return "a map has no colon after a key, as JSON does", 'write it as `{:key "value" :other 1}`'
    if keyword := _KEYWORD_ARGUMENT.match(text):
        return f"`{keyword[0]}` does not name an argument", f"pass a map, as in `{{:{keyword[1]} value}}`"
    is_head = before is not None and (before.closer == ")" or before.text in _TAKE_A_NAME)
    if after is None or is_head or not _touch(token, after) or not _NAME.fullmatch(text):
        return None
    if after.text == "(":
        return (
            f"`{text}(...)` does not call `{text}`",
            f"the name goes inside the parentheses: `({text} ...)`",
        )
    if after.text == "[" and text not in REGISTRY:
        return f"`{text}[...]` does not look into `{text}`", f"write `(:field {text})` or `(nth {text} 0)`"
    return None


def _touch(left: Token, right: Token) -> bool:
    return left.offset + len(left.text) == right.offset


def with_prefix_hint(
    found: Diagnostic, source: str, tools: Collection[str], inputs: Collection[str]
) -> Diagnostic:
    """For an undefined name, which may be a tool's or an input's. Only the host knows of both."""
    if found.code != "unbound_var" or found.end_line != found.line:
        return found
    name = line_at(source, found.line)[found.column - 1 : found.end_column - 1]
    wanted = canonical(re.sub(r"^(?:tools?|functions|data|ctx)[./]", "", name))
    for known in tools:
        if canonical(known) == wanted:
            return replace(found, hint=f"it is a tool: call it as `(tool/{known} {{...}})`")
    for known in inputs:
        if isinstance(known, str) and canonical(known) == wanted:
            return replace(found, hint=f"it is an input: write `data/{known}`")
    if f"`data/{name}`" in (found.hint or ""):  # the compiler's guess, which is now known to be wrong
        alike = next((known for known in tools if len(wanted) > 3 and wanted in canonical(known)), None)
        if alike is not None and line_at(source, found.line)[: found.column - 1].endswith("("):
            return replace(found, hint=f"did you mean the tool `(tool/{alike} {{...}})`?")
        hint = f'define it with `def` or `let`; text is written `"{name}"`, and a key `:{name}`'
        return replace(found, hint=hint)
    return found
