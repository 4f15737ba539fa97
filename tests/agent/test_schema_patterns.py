"""A schema's patterns mean what they do in ECMA-262, with its `u` flag."""

import json

import pytest

from ptcc import SubAgent


def fits(schema, value):
    return SubAgent("Go", output="text", schema=schema, max_turns=1).run(llm=lambda _: json.dumps(value)).ok


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\p{L}+$", "é", "é1"),
        (r"^\p{Script=Greek}\p{Lower}$", "Ωé", "Oe"),
        ("^a$", "a", "a\n"),
        ("^a.b$", "a\x85b", "a\u2028b"),
        (r"^a\sb[\S]$", "a\xa0bc", "a b\ufeff"),
        (r"^\d\w$", "1a", "١é"),
        (r"a\b", "aé", "ab"),
        ("^a[^]b$|[]", "a\nb", "ab"),
        (r"^[[a&&\b$.]+$", "[a&\b$.", "b"),
        (r"^\u{1F600}\cj\v\0$", "😀\n\v\0", "😀\n\n\0"),
        (r"^(?<x>[\w-]+)\.\k<x>$", "a-.a-", "a.b"),
        ("(?s)^a.b", "a\nb", "ab"),
    ],
)
def test_a_pattern(pattern, good, bad):
    schema = {"type": "string", "pattern": pattern}
    assert (fits(schema, good), fits(schema, bad)) == (True, False)


def test_the_patterns_of_properties():
    schema = {"patternProperties": {r"^\p{Lu}$": {"type": "integer"}}, "additionalProperties": False}
    assert [fits(schema, value) for value in ({"É": 1}, {"É": "x"}, {"é": 1})] == [True, False, False]


def test_a_broken_pattern_is_refused_at_once():
    with pytest.raises(ValueError, match=r"not valid at \$\.pattern.*never closed"):
        SubAgent("Go", output="text", schema={"pattern": "(a"})
