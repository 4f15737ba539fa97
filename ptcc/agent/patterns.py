"""JSON Schema's patterns are ECMA-262's. They are matched as Java's, by the engine that keeps to limits."""

import re
from functools import lru_cache
from typing import Final

from ptc_runtime.text.regexes import Regex, compile_regex

_ESCAPE: Final = r"\\(?:[pPu]\{[^}]*\}|c[A-Za-z]|0(?![0-9])|.)"
_TOKEN: Final = re.compile(rf"\[(?P<negated>\^?)(?P<members>(?:\\.|[^\]\\])*+)\]|{_ESCAPE}|[.$]", re.DOTALL)
_MEMBER: Final = re.compile(rf"{_ESCAPE}|[\[&]", re.DOTALL)
_SPACES: Final = r"\t-\r\p{Zs}\u2028\u2029\ufeff"
_ANYWHERE: Final = {
    r"\s": f"[{_SPACES}]",
    r"\S": f"[^{_SPACES}]",
    r"\v": r"\x0b",
    r"\0": r"\x00",
    **{
        rf"\{p}{{{short}}}": rf"\{p}{{{long}}}"
        for p in "pP"
        for short, long in (("Alpha", "Alphabetic"), ("Lower", "Lowercase"), ("Upper", "Uppercase"))
    },
}
_INSIDE: Final = _ANYWHERE | {"[": r"\[", "&": r"\&", r"\b": r"\x08"}
_OUTSIDE: Final = _ANYWHERE | {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\z",
    "[]": "(?!)",
    "[^]": "(?s:.)",
    r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))",
    r"\B": r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))",
}
_FLAGS: Final = re.compile(r"\(\?[a-z]*[msx][a-z]*\)")
"""ECMA-262 has no such group, so a pattern that opens with one is Python's or Java's."""


def compile_pattern(pattern: str) -> Regex:
    return compile_regex(_in_java(pattern))


@lru_cache(256)
def _in_java(pattern: str) -> str:
    return pattern if _FLAGS.match(pattern) else _TOKEN.sub(_token, pattern)


def _token(token: re.Match[str]) -> str:
    if not token["members"]:
        return _spelled(token[0], _OUTSIDE)
    members = _MEMBER.sub(lambda member: _spelled(member[0], _INSIDE), token["members"])
    return f"[{token['negated']}{members}]"


def _spelled(token: str, spellings: dict[str, str]) -> str:
    if token.startswith(r"\u{"):
        return rf"\x{token[2:]}"
    if token.startswith(r"\c"):
        return rf"\c{token[2:].upper()}"
    return spellings.get(token, token)
