"""The kinds that each builtin's inline form takes, and so are worth a guard."""

from typing import Final

from ptcc.compiler import kinds
from ptcc.compiler.kinds import ANY, DICT, LIST, NIL, NUM, OWN_KEY, SCALAR, STR, TESTABLE

_NUMBER: Final = NUM | NIL
_TEXT: Final = STR | NIL
_VECTOR: Final = LIST | NIL
_ORDERED: Final = NUM | STR | NIL
_EXPECTED: Final = {
    name: expected
    for names, expected in {
        "+ - * / inc dec mod rem quot abs int long double floor zero? pos? neg? even? odd?": [NUM],
        "#add-unless-nil": [_NUMBER],
        "upper-case lower-case trim starts-with? ends-with? includes?": [STR],
        "subs split clojure.string/replace": [STR, ANY],
        "parse-long": [_TEXT, ANY],
        "first second nth last peek key val #sequential #splice": [_VECTOR, ANY],
        "#item-at #next-at #exhausted?": [_VECTOR, ANY],
        "count empty?": [LIST | STR | DICT | kinds.SET | NIL],
        "not boolean nil? some?": [TESTABLE],
        "get contains? #assoc! #add! #tally! #group!": [ANY, OWN_KEY, ANY],
        "#expect-map": [DICT],
        "#first?": [ANY, ANY, OWN_KEY],
    }.items()
    for name in names.split()
}
_COMPARISONS: Final = frozenset({"<", "<=", ">", ">=", "max", "min"})


def expected_kinds(name: str, known: list[int], wanted: int) -> list[int]:
    """One for each operand; the last stands for any further ones. `wanted` is for the result."""
    if name in _EXPECTED:
        return _EXPECTED[name]
    if name in _COMPARISONS:
        return [_TEXT if _has(known, STR) else _NUMBER if _has(known, NUM) else _ORDERED]
    if name == "=" or name == "not=":
        if _has(known, STR) or kinds.BOOL in known:
            return [SCALAR]
        return [ANY if kinds.KEYWORD in known else TESTABLE if NIL in known else _ORDERED]
    if name == "#conj!" and known[0] == kinds.SET:
        return [ANY, OWN_KEY]
    if name == "#note" or name == "#note-key":
        return [ANY, wanted]
    return [OWN_KEY if name == "vector" and wanted == OWN_KEY else ANY]


def _has(known: list[int], among: int) -> bool:
    return any(kinds.within(kind, among) for kind in known)
