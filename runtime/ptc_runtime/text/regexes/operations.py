"""What a program does with a regex: take a match apart, split, and replace."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from operator import itemgetter
from typing import Any, Final

from ptc_runtime.budget.meter import ITEM, SMALL, collect, paced, spend
from ptc_runtime.errors import Fault
from ptc_runtime.text.regexes import Match, Regex, compile_regex
from ptc_runtime.text.substrings import SHORT, replace_literal, reserve_text, split_literal, without_empty_end
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import mismatch
from ptc_runtime.values.printing import concatenate

_LARGE_TEXT: Final = 2**20
_FEW: Final = 8
_SEPARATORS: Final = "\x1c\x1d\x1e\x1f"
_REFERENCE: Final = r"(?s)\\(.?)|\$(?:\{(\w{1,100})\}|([0-9]{1,4}))?"


def as_regex(value: Any) -> Regex:
    """A string is taken for a pattern's source."""
    value = adopt(value)
    if type(value) is Regex:
        return value
    if type(value) is not str:
        raise mismatch("a regex", value)
    return compile_regex(value)


def groups_of(match: Match) -> Any:
    """The matched text, or if the pattern has groups, a vector of that and each group."""
    count = match.re.groups
    if len(match.string) * (count + 1) > SHORT:
        reserve_text(match.string, sum(end - start for start, end in match.regs))
    return [match[0], *match.groups()] if count else match[0]


def split(regex: Regex, string: str, limit: int) -> list[str]:
    """By Java's rules: a positive limit caps the parts, and a limit of 0 drops the empty ones at the end."""
    if regex.literal:
        return split_literal(string, regex.literal, limit)
    in_one_step = len(string) < regex.one_step_limit and len(string) < _LARGE_TEXT // 2
    if regex.quick and in_one_step and not (regex.groups or regex.may_be_empty or limit):
        if len(string) >= regex.quick_limit:
            reserve_text(string, len(string) * 2)
        parts: list[str] = (regex.is_spaces and _between_spaces(string)) or regex.quick.split(string)
    else:
        reserve_text(string)
        parts, done = [], 0
        separators = (match for match in regex.matches(string) if match.end())
        for match in islice(separators, min(limit - 1, len(string)) if limit > 0 else None):
            parts.append(string[done : match.start()])
            done = match.end()
        parts.append(string[done:])
    return parts if limit or parts[-1] else without_empty_end(parts)


def _between_spaces(string: str) -> list[str] | None:
    """What lies around the runs of whitespace, or None if `string` may hold some that only Python counts."""
    if not (string.isprintable() or (string.isascii() and not any(map(string.__contains__, _SEPARATORS)))):
        return None
    parts = string.split()
    if string[:1].isspace():
        parts.insert(0, "")
    if string[-1:].isspace():
        parts.append("")
    return parts


def replace_with_template(regex: Regex, string: str, template: str, *, once: bool) -> str:
    """In `template`, `$1` and `${name}` stand for groups, and a backslash quotes the next character."""
    quick = regex.for_all_matches(string) if len(string) * len(template) < SHORT else None
    if "$" in template or "\\" in template:
        try:
            parts = (_cached_parts if len(template) <= SMALL else _template_parts)(regex, template)
        except Fault:
            if regex.search(string):  # Java reads the replacement only when it has a use for it
                raise
            return string
        if quick and len(string) ** 2 * len(template) < _LARGE_TEXT:  # a group can look past its match
            return quick.sub(partial(_expanded, parts), string, once)
        return replace_each(regex, string, lambda match: _expanded(parts, match), once=once)
    if regex.literal:
        return replace_literal(string, regex.literal, template, once=once)
    if not quick:
        return replace_each(regex, string, lambda _: template, once=once)
    if regex.is_spaces and not once and (words := _between_spaces(string)):
        return template.join(words)
    return quick.sub(template, string, once)


def replace_each(regex: Regex, string: str, replacement: Callable[[Match], str], *, once: bool) -> str:
    reserve_text(string)
    parts: list[str] = []
    done = 0
    for match in islice(regex.matches(string), 1 if once else None):
        parts += string[done : match.start()], replacement(match)
        done = match.end()
    parts.append(string[done:])
    return concatenate(parts)


def _template_parts(regex: Regex, template: str) -> list[str | int]:
    """Texts, and the numbers of groups."""
    reserve_text(template)
    parts: list[str | int] = []
    done = 0
    for found in paced(re.finditer(_REFERENCE, template), 2 * ITEM):
        quoted, name, digits = found.groups()
        parts.append(template[done : found.start()])
        done = found.end()
        if quoted:
            parts.append(quoted)
        elif name in regex.names:
            parts.append(regex.names[name])
        elif digits and int(digits[0]) <= regex.groups:
            while int(digits) > regex.groups:  # with one group, `$12` is that group and a 2
                digits, done = digits[:-1], done - 1
            parts.append(int(digits))
        else:
            message = f"`{found[0]}` in the replacement names no group of {regex.show()[:80]}"
            hint = "to insert `$` or a backslash itself, pass the text through `str/re-quote-replacement`"
            raise Fault("runtime_error", message, hint=hint)
    parts.append(template[done:])
    return parts


_cached_parts: Final = lru_cache(256)(_template_parts)


def _expanded(parts: list[str | int], match: Match) -> str:
    if len(match.string) * len(parts) < SHORT:
        return concatenate([part if isinstance(part, str) else match[part] or "" for part in parts])
    return concatenate(collect(_piece(part, match) for part in paced(parts, ITEM)))


def _piece(part: str | int, match: Match) -> str:
    return part if isinstance(part, str) else group_text(match, part) or ""


def group_text(match: Match, number: int) -> str | None:
    reserve_text(match.string, match.end(number) - match.start(number))
    return match[number]


def find_all(regex: Regex, string: str) -> list[Any]:
    if len(string) < SHORT and regex.required not in string:
        return []
    quick, groups = regex.for_all_matches(string), regex.groups
    if not quick or (groups and len(string) * (groups + 1) > SHORT // 4):
        value_of = groups_of if groups or len(string) > _LARGE_TEXT else itemgetter(0)
        return collect(map(value_of, regex.matches(string)))
    if groups:
        found: list[Any] = []
        match = quick.search(string)
        while match:  # for a match or two, `finditer` takes longer to start
            found.append([match[0], *match.groups()])
            match = quick.search(string, match.end())
    else:
        found = quick.findall(string)
    if len(found) > _FEW:
        spend(len(found) * 2 * ITEM * (groups + 1))
    return found
