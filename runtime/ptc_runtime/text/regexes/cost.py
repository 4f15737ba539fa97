"""Bounds the steps that a backtracking match can take, to learn how much text `re` may be given.

`re` has no timeout, so the bound must hold for the worst text. A `Cost` is a polynomial in the
length n of the text that is left: its term d stands for comb(n + d, d), which makes trying something
at every position a shift by one term. The pattern is read from its end, each part in the light of
what follows it:

    \\w+=     only the longest run can go on, because `=` is no word character    n steps at one start
    .*=\\d+;  any `=` can go on                                                   n * n / 2
    =\\w+     nothing after the run can fail, so the run is never given back      a constant
"""

from bisect import bisect_right
from itertools import zip_longest
from math import comb
from typing import Final, NamedTuple

from ptc_runtime.text.regexes.charsets import Chars
from ptc_runtime.text.regexes.tree import (
    LOOKAROUNDS,
    START,
    Anchor,
    Node,
    Repeat,
    Subpattern,
    may_be_empty,
    walk,
)

Cost = tuple[int, ...]

_ANY: Final = (1 << 129) - 1
_ANCHOR_STEPS: Final = 4
_GROUP_STEPS: Final = 2
_FEW: Final = 16
_HIGHEST_DEGREE: Final = 8


class _Rest(NamedTuple):
    """What it takes to match from some point of the pattern to its end."""

    waste: Cost
    """The steps of one attempt, less those that consume the text of a match that is found."""
    first: int = _ANY
    """A bit for each ASCII character that it may start with, and one for all other characters."""
    refusal: int = 1
    """The steps that it takes to fail at any other character."""
    certain: bool = False
    """Whether it always matches."""


class _Unbounded(Exception):
    pass


def longest_texts(root: Subpattern, *budgets: int) -> list[int]:
    """For each number of steps, the length below which finding all matches, or a full one, takes no more."""
    if _visits(root) > _FEW * sum(1 for _ in walk(root)):
        return [0] * len(budgets)
    try:
        attempt = _before(root, _Rest((1,), certain=True)).waste
        whole = _before(root, _Rest((1,), first=0)).waste
    except _Unbounded:
        return [0] * len(budgets)
    anchored = all(branch[:1] == [Anchor(START)] for branch in root.branches)
    search = _sum(attempt, (0, _ANCHOR_STEPS * len(root.branches))) if anchored else (0, *attempt)
    worst = _larger(_sum(search, (0, 1)), whole)

    def steps(length: int) -> int:
        return sum(factor * comb(length + degree, degree) for degree, factor in enumerate(worst))

    return [bisect_right(range(budget), budget, key=steps) for budget in budgets]


def _visits(node: Node) -> int:
    """The work of the analysis itself, which goes through a repeated group once for each repetition."""
    if isinstance(node, Subpattern):
        return 1 + sum(1 + sum(map(_visits, branch)) for branch in node.branches)
    if isinstance(node, Repeat) and not isinstance(node.body, Chars):
        return _visits(node.body) * (node.most or 1)
    return 1


def _before(node: Node, rest: _Rest) -> _Rest:
    if len(rest.waste) > _HIGHEST_DEGREE:
        raise _Unbounded
    if isinstance(node, Chars):
        return _Rest(_sum(rest.waste, (_steps(node),)), _mask(node), _steps(node))
    if isinstance(node, Anchor):
        return _Rest(_sum(rest.waste, (_ANCHOR_STEPS,)), rest.first, rest.refusal + _ANCHOR_STEPS)
    if isinstance(node, Subpattern) and node.opening in LOOKAROUNDS:
        # Its work is wasted even if it matches. Looking behind needs a fixed length, so costs no more.
        look = _either([_sequence(branch, _Rest((1,), first=0)) for branch in node.branches])
        return _Rest(_sum(look.waste, rest.waste), _ANY)
    if isinstance(node, Subpattern):
        return _either([_sequence(branch, rest) for branch in node.branches])
    if isinstance(node, Repeat) and isinstance(node.body, Chars):
        return _run(node, node.body, rest)
    if isinstance(node, Repeat) and node.most is not None and node.most <= _FEW:
        return _unrolled(node, node.most, rest)
    raise _Unbounded


def _sequence(nodes: list[Node], rest: _Rest) -> _Rest:
    for node in reversed(nodes):
        rest = _before(node, rest)
    return rest


def _either(choices: list[_Rest]) -> _Rest:
    first, refusal, overlap = 0, _GROUP_STEPS, False
    for choice in choices:
        overlap = overlap or bool(first & choice.first)
        first, refusal = first | choice.first, refusal + choice.refusal
    # Of choices that start differently, only one gets past its first character.
    waste = (_sum if overlap else _larger)(*(choice.waste for choice in choices))
    return _Rest(_sum(waste, (refusal,)), first, refusal, any(choice.certain for choice in choices))


def _unrolled(repeat: Repeat, most: int, rest: _Rest) -> _Rest:
    if most > 1 and may_be_empty(repeat.body):  # engines differ in when they leave such a loop
        raise _Unbounded
    after = rest
    for _ in range(most - repeat.least):
        after = _either([_before(repeat.body, after), rest])
    return _sequence([repeat.body] * repeat.least, after)


def _run(repeat: Repeat, chars: Chars, rest: _Rest) -> _Rest:
    least, most, mask, steps = repeat.least, repeat.most, _mask(chars), _steps(chars)
    if rest.certain or least == most:
        waste = _sum(rest.waste, (least * steps + 1,))
    elif mask & rest.first and most is not None and most - least <= _FEW:
        waste = _sum(*[rest.waste] * (most - least + 1), (most * steps,))
    elif mask & rest.first:
        waste = (0, *_sum(rest.waste, (steps,)))
    elif most is not None and most <= _FEW:
        waste = _sum(rest.waste, (most * (steps + rest.refusal),))
    else:  # what the run takes of the text, the rest does not get
        waste = _larger(_sum(rest.waste, (1,)), (0, steps + rest.refusal))
    if least:
        return _Rest(waste, mask, steps)
    return _Rest(waste, mask | rest.first, steps + rest.refusal, rest.certain)


def _steps(chars: Chars) -> int:
    """A table lookup, but for characters beyond the first plane, whose ranges are tried one by one."""
    return 1 + sum(low > 0xFFFF for low, _ in chars.ranges or ())


def _mask(chars: Chars) -> int:
    mask = 0
    for low, high in chars.ranges or ():
        mask |= (2 << min(high, 128)) - (1 << min(low, 128))
    return mask


def _sum(*costs: Cost) -> Cost:
    return tuple(map(sum, zip_longest(*costs, fillvalue=0)))


def _larger(*costs: Cost) -> Cost:
    return tuple(map(max, zip_longest(*costs, fillvalue=0)))
