"""Ranks named things by how well they match some words, in any order and inflection."""

import re
from collections.abc import Iterable
from math import log
from typing import Final, NamedTuple

_WORD: Final = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_ENDING: Final = re.compile(r"(?<=\w{3})(?:ings?|i?ed)\Z|(?<=\w{2})[eisy]{1,4}\Z")
_FILLERS: Final = frozenset({"a", "an", "the", "of", "for", "to", "in", "on", "by", "with", "and", "my"})
_SENTENCE_END: Final = re.compile(r"\.\s|\n")
_LONGEST_TEXT: Final = 1000


class Match(NamedTuple):
    terms: int
    """How many of the query's words it has."""
    score: float


def words(text: str) -> list[str]:
    """In lower case, and split also where camelCase starts a new one."""
    return [word.lower() for word in _WORD.findall(text)]


def stem(word: str) -> str:
    """The same for `status` and `statuses`, for `query` and `queries`, and for `create` and `created`."""
    return _ENDING.sub("", word, count=1)


def _stems(text: str) -> set[str]:
    return set(map(stem, set(words(text))))


def matches(query: str, documents: Iterable[tuple[str, str]]) -> list[Match]:
    """One for each name and text. A word counts for more in a name, and the fewer documents have it."""
    asked = set(words(query))
    terms = set(map(stem, asked - _FILLERS or asked)) or {query}
    found = [_weights(terms, name, text[:_LONGEST_TEXT]) for name, text in documents]
    rarity = {term: log(1 + len(found) / (1 + sum(term in each for each in found))) for term in terms}
    return [Match(len(each), sum(rarity[term] * each[term] for term in sorted(each))) for each in found]


def _weights(terms: set[str], name: str, text: str) -> dict[str, float]:
    in_name, lowered = _stems(name), f"{name} {text}".lower()
    # Of two names with the same words, the one with fewer others is the likelier.
    in_name_weight = 3 + len(terms & in_name) / max(len(in_name), 1)
    weights = {}
    for term in terms:
        if term in in_name:
            weights[term] = in_name_weight
        elif term not in lowered:
            continue
        elif term in _stems(_SENTENCE_END.split(text, maxsplit=1)[0]):
            weights[term] = 2.0
        elif term in name.lower() and (len(term) > 3 or not term.isalpha()):
            weights[term] = 1.5
        elif any(word == term or (len(term) > 3 and word.startswith(term)) for word in _stems(text)):
            weights[term] = 1.0
    return weights
