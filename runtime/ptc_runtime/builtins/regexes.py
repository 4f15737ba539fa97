"""Regular expressions, in Java's syntax."""

from typing import Any

from ptc_runtime.builtins.conversions import parse_long
from ptc_runtime.registry import builtin
from ptc_runtime.text.regexes import Regex, operations
from ptc_runtime.text.regexes.operations import as_regex, find_all, groups_of
from ptc_runtime.text.substrings import replace_literal
from ptc_runtime.values.coerce import as_index, as_string

_MATCH = "str|vec(str?)"


@builtin(
    "re-pattern regex/re-pattern Pattern/compile java.util.regex.Pattern/compile", "source:str|regex -> regex"
)
def re_pattern(source: Any) -> Regex:
    """The regex that a string spells."""
    return as_regex(source)


@builtin("Pattern/quote java.util.regex.Pattern/quote", "s:str -> str")
def quote(s: Any) -> str:
    """The source of a regex that matches s and nothing else."""
    return "\\Q" + replace_literal(as_string(s), "\\E", "\\E\\\\E\\Q", once=False) + "\\E"


@builtin("re-find regex/re-find", f"re:regex|str s:str -> {_MATCH}|nil")
def re_find(re: Any, s: Any) -> Any:
    """The first match, or nil. If the regex has groups, a vector of the match and each group."""
    match = (re if type(re) is Regex else as_regex(re)).search(s if type(s) is str else as_string(s))
    return match and groups_of(match)


@builtin("re-matches regex/re-matches", f"re:regex|str s:str -> {_MATCH}|nil")
def re_matches(re: Any, s: Any) -> Any:
    """Like `re-find`, but the regex must match all of s."""
    match = (re if type(re) is Regex else as_regex(re)).fullmatch(s if type(s) is str else as_string(s))
    return match and groups_of(match)


@builtin("re-seq regex/re-seq", f"re:regex|str s:str -> vec({_MATCH})?")
def re_seq(re: Any, s: Any) -> Any:
    """Every match, each as `re-find` gives it, or nil if there is none."""
    return find_all(re if type(re) is Regex else as_regex(re), s if type(s) is str else as_string(s)) or None


@builtin("re-split regex/re-split", "re:regex|str s:str -> vec(str)")
def re_split(re: Any, s: Any) -> list[str]:
    """`split`, with the regex first."""
    return operations.split(as_regex(re), as_string(s), 0)


@builtin("extract", "re:regex|str s:str -> str?", "re:regex|str s:str group:num -> str?")
def extract(re: Any, s: Any, group: Any = 1) -> str | None:
    """A group of the first match, or nil. Group 1 is the default, and group 0 is the whole match."""
    regex, string, number = as_regex(re), as_string(s), as_index(group)
    match = regex.search(string) if 0 <= number <= regex.groups else None
    return match and operations.group_text(match, number)


@builtin(
    "extract-int",
    "re:regex|str s:str -> int?",
    "re:regex|str s:str group:num -> int?",
    "re:regex|str s:str group:num default:a -> int|a",
)
def extract_int(re: Any, s: Any, group: Any = 1, default: Any = None) -> Any:
    """`extract` and then `parse-long`, with a default for when either gives nil."""
    number = parse_long(extract(re, s, group))
    return default if number is None else number
