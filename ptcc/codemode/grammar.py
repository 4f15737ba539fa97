"""The grammar of balanced programs that call only the given tools, for constrained decoding.

The rules are written once, in the notation that Lark and GBNF share. They follow `lisp.peg`, with two
differences. Neither notation has lookahead, so `NAME` spells out "does not start with `tool/`". And a
decoder may end a word anywhere, so the rules say what can follow one: or else `too` and `l/x` would pass.
"""

import json
import re
from collections.abc import Iterable
from typing import Final, Literal

Notation = Literal["lark", "gbnf"]

# What ends a name. The ranges hold Unicode's spaces, and the quotes and invisible marks that get tidied away.
_ENDS: Final = r'\x00-\x20\x7f-\xa0\xad\u1680\u2000-\u206f\u3000\ufeff,(){}\[\]";@^`~\\'
_INSIDE: Final = f"[^{_ENDS}]"

# llguidance makes a token of each GBNF rule that is not recursive, and its lexer never backs up.
# So all such rules are tokens in Lark too, with names in capitals, and both notations are lexed alike.
_RULES: Final = {
    "program": "GAP? (item+ (PREFIX* WORD)? | PREFIX* WORD)",
    "forms": "GAP? item* (PREFIX* WORD)?",
    "item": 'PREFIX* (WORD GAP | WORD? (list | vector | map | STRING) GAP? | "#" (list | map | STRING) GAP?)',
    "list": '"(" forms ")"',
    "vector": '"[" forms "]"',
    "map": '"{" forms "}"',
    "WORD": "(NAME | TOOL) CHARACTER* | CHARACTER+",
    "NAME": (
        f"""([^{_ENDS}#'t] | "##") {_INSIDE}*"""
        f' | "t" ([^{_ENDS}o] {_INSIDE}* | "o" ([^{_ENDS}o] {_INSIDE}* | "o" ([^{_ENDS}l] {_INSIDE}*'
        f' | "l" ([^{_ENDS}/] {_INSIDE}*)?)?)?)?'
    ),
    "CHARACTER": rf"[\\] [^\n] {_INSIDE}*",
    "STRING": r'["] ([^"\\] | [\\] ([^\n] | [\n]))* ["]',
    "PREFIX": """("'" | "^" | "#_" | "#'" | "#inst" | "#uuid" | "#:" [a-zA-Z0-9_.*+!?<>=-]+) GAP?""",
    "GAP": r'([ ,\t\r\n] | ";" [^\r\n]* [\r\n])+',
    "LASTCOMMENT": r'GAP? ";" [^\r\n]*',
    "THOUGHT": r'"<thinking>" [^<]+ "</thinking>\n"',
}
_BARE: Final = "program LASTCOMMENT?"
_FENCED: Final = r'"```clojure\n" program "```"'

_QUOTED_OR_SET: Final = re.compile(r'"(?:[^"\\]|\\.)*"|(?P<set>\[(?:[^\]\\]|\\.)*\])')
_READABLE: Final = re.compile(f"{_INSIDE}+")


def grammar(notation: Notation, tools: Iterable[str], *, fenced: bool = False, thinking: bool = False) -> str:
    """With `fenced`, the program is in a code block. With `thinking`, it follows the model's reasoning."""
    if notation not in ("lark", "gbnf"):
        raise ValueError(f'the notation of a grammar must be "lark" or "gbnf", not {notation!r}')
    start = ("THOUGHT " if thinking else "") + (_FENCED if fenced else _BARE)
    # `tool/servers` is a builtin. A name that the reader would split cannot be called at all.
    names = sorted({"servers", *(name for name in tools if name.isprintable() and _READABLE.fullmatch(name))})
    rules = {**_RULES, "TOOL": f'"tool/" ({" | ".join(map(_either_spelling, names))})'}
    if notation == "gbnf":
        return "".join(f"{name} ::= {body}\n" for name, body in {"root": start, **rules}.items())
    rules = {"start": start, **rules}
    return "".join(f"{name}: {_QUOTED_OR_SET.sub(_in_lark, body)}\n" for name, body in rules.items())


def _either_spelling(name: str) -> str:
    parts = re.findall("[-_]|[^-_]+", name)
    return " ".join("[_-]" if part in "-_" else json.dumps(part, ensure_ascii=False) for part in parts)


def _in_lark(token: re.Match[str]) -> str:
    """Lark writes a set of characters as a regex."""
    return "/" + token[0].replace("/", r"\/") + "/" if token["set"] else token[0]
