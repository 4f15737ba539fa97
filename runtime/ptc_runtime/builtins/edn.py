"""Reading and comparing data: clojure.edn and clojure.data."""

import re
from typing import Any, Final

from ptc_runtime.budget.meter import ENTRY, ITEM, SLOT, paced, spend
from ptc_runtime.budget.stack import recursive
from ptc_runtime.builtins.collections import hash_map, hash_set, shape, vector
from ptc_runtime.builtins.sets import difference, intersection
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.text import tokens
from ptc_runtime.values import MISSING, Keyword, Set, Stream, Symbol, access, is_nil
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_string, each, items
from ptc_runtime.values.keys import to_key
from ptc_runtime.values.order import equal
from ptc_runtime.values.printing import describe

_TOKEN: Final = re.compile(
    r"""[\s,]++|;[^\r\n]*+|("(?:[^"\\]++|\\.)*+"|\#\{|\\?[^\s,()\[\]{}";\\]++|\\?.)""", re.DOTALL
)
_BRACKETS: Final[dict[str, tuple[str, Any]]] = {
    "(": (")", vector), "[": ("]", vector), "{": ("}", hash_map), "#{": ("}", hash_set),
}  # fmt: skip


@builtin("read-string clojure.edn/read-string", "s:str? -> any")
def read_string(s: Any) -> Any:
    """The first value written in a string, as data. Nothing is evaluated. Nil if the string is blank."""
    source = "" if is_nil(s) else as_string(s)
    spend(2 * len(source))
    unclosed: list[tuple[str, list[Any]]] = []
    for match in paced(_TOKEN.finditer(source), ENTRY):
        if (token := match[1]) is None:
            continue
        if token in _BRACKETS:
            unclosed.append((token, []))
            continue
        if unclosed and token == _BRACKETS[unclosed[-1][0]][0]:
            opening, parts = unclosed.pop()
            if opening == "{" and len(parts) % 2:
                raise _unreadable(source, "a map has a key with no value")
            value = _BRACKETS[opening][1](*parts)
        elif (value := _atom(token)) is MISSING:
            raise _unreadable(source, f"`{token[:40]}` is not a value")
        if not unclosed:
            return value
        unclosed[-1][1].append(value)
    if unclosed:
        raise _unreadable(source, f"a `{unclosed[-1][0]}` is never closed")
    return None


def _atom(token: str) -> Any:
    if token in tokens.CONSTANTS:
        return tokens.CONSTANTS[token]
    value: Any = None
    if tokens.STARTS_NUMBER.match(token):
        value = tokens.number(token)
    elif token[0] == '"':
        value = tokens.string(token) if len(token) > 1 else None
    elif token[0] == "\\":
        value = tokens.character(token)
    elif token[0] == ":":
        value = Keyword(token[1:]) if len(token) > 1 else None
    elif token[0] not in ")]}#^@`~'":
        value = Symbol(token)
    return MISSING if value is None else value


def _unreadable(source: str, problem: str) -> Fault:
    hint = "for JSON, use `json/parse-string`; for a number, `parse-long` or `parse-double`"
    return Fault("runtime_error", f"cannot read {describe(source)}: {problem}", hint=hint)


@builtin("clojure.data/diff", "a b -> vec")
@recursive
def diff(a: Any, b: Any) -> list[Any]:
    """What is only in a, only in b, and in both. Looks inside maps, vectors and sets."""
    if equal(a, b):
        return [None, None, a]
    kinds = {shape(a), shape(b)}
    if kinds == {Set}:
        parts = (difference(a, b), difference(b, a), intersection(a, b))
        return [part if access.size(part) else None for part in parts]
    if kinds == {dict}:
        keys = (entry[0] for side in (a, b) for entry in each(side, ITEM))
        return [part or None for part in _diff_at(adopt(a), adopt(b), {to_key(key): key for key in keys})]
    if kinds <= {list, Stream}:
        a, b = items(a), items(b)
        indexes = {index: index for index in paced(range(max(len(a), len(b))), ENTRY)}
        return [
            [part.get(index) for index in paced(range(max(part) + 1), SLOT)] if part else None
            for part in _diff_at(a, b, indexes)
        ]
    return [a, b, None]


def _diff_at(a: Any, b: Any, keys: dict[Any, Any]) -> list[dict[Any, Any]]:
    """`keys` maps each encoded key to the key itself."""
    parts: list[dict[Any, Any]] = [{}, {}, {}]
    for encoded, key in paced(keys.items(), 3 * ENTRY):
        ours, theirs = access.get(a, key, MISSING), access.get(b, key, MISSING)
        if ours is MISSING or theirs is MISSING:
            parts[ours is MISSING][encoded] = theirs if ours is MISSING else ours
        elif is_nil(ours) and is_nil(theirs):
            parts[2][encoded] = None
        else:
            for part, found in zip(parts, diff(ours, theirs)):
                if not is_nil(found):
                    part[encoded] = found
    return parts
