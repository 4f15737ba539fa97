"""Holds text against a grammar, with llguidance.

As a script, it tries each right program in the JSON Lines files that it is given, and names those refused.
"""

import json
import sys
from pathlib import Path

from llguidance import LLMatcher, LLTokenizer, grammar_from

import ptcc

NOTATIONS = ("lark", "gbnf")
_BYTES = LLTokenizer("byte")


def acceptor(notation, grammar):
    """A function that says whether a decoder under this grammar could write a text, and stop."""
    start = LLMatcher(_BYTES, grammar_from(notation, grammar), log_level=0)
    assert not start.is_error(), start.get_error()

    def accepts(text):
        matcher, tokens = start.deep_copy(), list(text.encode())
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()

    return accepts


def source_of(case):
    return case.get("source") or "".join(text * times for text, times in case.get("repeat", ()))


def main(paths):
    cases = [json.loads(line) for path in paths for line in Path(path).read_bytes().splitlines()]
    right = [case for case in cases if "value" in case or case.get("check") in ("clean", "warning")]
    tools = ["echo", *(name for case in right for name in case.get("tools", ()))]
    mode = ptcc.CodeMode(dict.fromkeys(tools, ":any"))
    judges = {notation: acceptor(notation, mode.grammar(notation)) for notation in NOTATIONS}
    refused = [
        f"{notation} refuses {case['id']}: {source_of(case)[:200]!r}"
        for notation, accepts in judges.items()
        for case in right
        if not accepts(source_of(case))
    ]
    print(*refused, f"{len(right)} right programs, {len(refused)} refusals", sep="\n")
    return 1 if refused or not right else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
