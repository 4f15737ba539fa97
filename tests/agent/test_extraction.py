import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptcc import SubAgent
from ptcc.codemode.extraction import json_in, program_in


def answer(reply, **options):
    step = SubAgent.run("Go", max_turns=1, llm=lambda _: reply, **options)
    return step.value if step.ok else step.fail.reason


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("```clojure\n(+ 1 2)\n```", 3),
        ("Sure (as asked):\r\n\r\n```Lisp\r\n(+ 1 2)\r\n```\r\nThat gives 3.", 3),
        ("(A note first.)\n```clojure\n(+ 1 2)\n```", 3),
        ("```\n(+ 1 2)\n```", 3),
        ("```\n3\n```", 3),
        ("```scheme\n;; add\n(+ 1 2)\n```", 3),
        ("```python\n(+ 1 2)\n```", 3),
        ("```ptc-lisp title=a\n(+ 1 2)\n```", 3),
        ("~~~clj\n(+ 1 2)\n~~~", 3),
        ("````clojure\n(+ 1 2)\n````", 3),
        ("  ```clojure\n  (+ 1 2)\n  ```", 3),
        ("Here: ```clojure (+ 1 2)```", 3),
        ("```clojure\n(+ 1 2) ; three```", 3),
        ("Here:\n```clojure\n(+ 1 2)", 3),
        ("<clojure>(+ 1 2)</clojure>", 3),
        ("`(+ 1 2)`", 3),
        ("(+ 1 2)", 3),
        (";; add\n(def a 1)\n\n(def b\n  2)\n(+ a b)", 3),
        ("(def a 3)\na", 3),
        ("{:a 1}", {"a": 1}),
        ("[1 2]", [1, 2]),
        ("I will add them.\n(+ 1\n\n   2)\nThis gives the sum.", 3),
        ("(+ 1 2)\n\nDone.", 3),
        ("<think>Try\n```clojure\n(oops)\n```\nno.</think>\n```clojure\n(+ 1 2)\n```", 3),
        ('<thinking>\n(oops "</thinking>(+ 1 2)', 3),
        ("Perhaps\n```clojure\n(oops)\n```\n</think>\n(+ 1 2)", 3),
        ('```json\n{"a": 1}\n```\n```clojure\n(+ 1 2)\n```\n```\n3\n```', 3),
        ("```clojure\n(+ 1 2)\n```\nAgain:\n```clojure\n(+ 1 2)\n```", 3),
        ('```clojure\n(str "a\n```\nb")\n```', "a\n```\nb"),
        ('(str "```clojure\n" "</think>")', "```clojure\n</think>"),
        ('```clojure\n(str \\" "a")\n```\nSay "hi".', '"a'),
        ("\ufeff(+ 1\u200b 2)", 3),
        ('(str “a” "“b”\u200d")', "a“b”\u200d"),
        ("#_(oops) (+ 1 2)", 3),
        (";; signature: a number\n(+ 1 2)", 3),
        ("```clojure\n(+ 1 2)\n```\n```clojure\n(+ 3 4)\n```", "multiple_code_blocks"),
        ("<think>\n```clojure\n(+ 1 2)\n```", "no_code_found"),
        ("```clojure\n```", "no_code_found"),
        ("The answer (I think) is 3.", "no_code_found"),
        ('```clojure\n(str "open)\n```', "parse_error"),
    ],
)
def test_programs(reply, expected):
    assert answer(reply) == expected


@pytest.mark.parametrize(
    ("reply", "signature", "expected"),
    [
        ('{"a": 1}', "{a :int}", {"a": 1}),
        ('Here:\n```json\n{"a": "```"}\n```', "{a :string}", {"a": "```"}),
        ('As [1] says, it is {"a": "}"}. Bye', "{a :string}", {"a": "}"}),
        ('<think>{"a": 1}</think>{"a": 2}', "{a :int}", {"a": 2}),
        ('{"items": [1, 2]}', "[:int]", [1, 2]),
        ("7", ":int", 7),
        ("urgent", ":keyword", "urgent"),
        ('{"b": {"a": 1}, "a": ', "{a :int}", "json_parse_error"),
        ('{"a": NaN}', "{a :float}", "json_parse_error"),
        pytest.param("[" * 5000 + "]" * 5000, ":int", None, id="deep"),
        ('{"a": "x"}', "{a :int}", "validation_error"),
    ],
)
def test_json(reply, signature, expected):
    found = answer(reply, output="text", signature=signature)
    # Where Python's parser gives up depends on its version.
    assert (
        found == expected if expected else found in ("json_parse_error", "validation_error", "stack_overflow")
    )


PIECES = [
    "```",
    "~~~",
    "clojure",
    "\n",
    " ",
    "(",
    ")",
    "{",
    "}",
    "[",
    '"',
    "\\",
    ";",
    "<think>",
    "</think>",
    "<lisp>",
    "a",
]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_reply_gives_a_part_of_itself_or_a_failure(reply):
    found = program_in(reply)
    assert found.reason in ("no_code_found", "multiple_code_blocks") if not isinstance(found, str) else found
    assert set(found if isinstance(found, str) else "") <= {*reply, "\n"}
    assert isinstance(json_in(reply), list)
