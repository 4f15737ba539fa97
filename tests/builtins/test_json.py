import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptcc
from support import check_failure, check_value

PADDING = " " * 20_000
"""Inside a collection, this makes it too long for the standard scanner to be given whole."""

documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(documents)
def test_agrees_with_the_standard_library(value):
    compact = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    pretty = json.dumps(value, ensure_ascii=False, sort_keys=True, indent=2)
    check_value(
        "[(json/encode data/v) (json/generate-string data/v {:pretty true})]",
        [compact, pretty],
        context={"v": value},
    )
    texts = [compact, json.dumps(value, indent=PADDING, separators=(" , ", " : "))]
    check_value("(map json/parse-string data/texts)", [value, value], context={"texts": texts})


@pytest.mark.parametrize("padding", ["", PADDING], ids=["short", "long"])
@pytest.mark.parametrize(
    "text", ["_", "[_1,]", "[_1 2]", "[_1", "[_1]]", "[_NaN]", '{_"a" 1}', "{_1:2}", '{_"a":1,}', '[_"\\x"]']
)
def test_bad_json_is_nil(text, padding):
    check_value("(json/parse-string data/text)", None, context={"text": text.replace("_", padding)})


@pytest.mark.parametrize("padding", ["", PADDING], ids=["short", "long"])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("(json/parse-string data/text)", '{"a" [{"b" 1}]}'),
        ("(json/decode data/text true)", "{:a [{:b 1}]}"),
        ("(json/parse-string data/text upper-case)", '{"A" [{"B" 1}]}'),
        ("(json/read-str data/text :key-fn keyword)", "{:a [{:b 1}]}"),
    ],
)
def test_keys(call, expected, padding):
    check_value(f"(pr-str {call})", expected, context={"text": f'{{{padding}"a": [{{"b": 1}}]}}'})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r'(json/parse-lines "1\r\n  \n{oops\r[2]")', [1, None, [2]]),
        ("[(json/parse-string 1) (json/parse-lines nil)]", [None, None]),
        (
            "(json/write-str {:k :user/v :s #{2 1} :day data/day})",
            '{"day":"2031-03-09","k":"user/v","s":[1,2]}',
        ),
        ("(json/encode {1 :a true :b})", '{"1":"a","true":"b"}'),
        ("(json/encode (sorted-map-by > 1 0 2 0))", '{"2":0,"1":0}'),
        ("(map json/encode [[inc] {:x ##NaN} {[1] 2}])", [None, None, None]),
        ('(let [s (str "[" (.repeat "7" 9000) "]")] (= s (json/encode (json/decode s))))', True),
        ('(json/parse-string (.repeat "7" 1000000))', None),
        ('(let [s (str (.repeat "[" 990) (.repeat "]" 990))] (= s (json/encode (json/decode s))))', True),
    ],
)
def test_values(source, expected):
    check_value(source, expected, context={"day": date(2031, 3, 9)})


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('(json/parse-string (.repeat "[" 500000))', "recursion_limit"),
        ('(json/parse-string (str "[" (.repeat "[]," 200000) "1]"))', "memory_exceeded"),
        ('(json/encode (reduce (fn [v _] [v v]) (.repeat "x" 99) (range 60)))', "memory_exceeded"),
        ("(json/encode (range))", "memory_exceeded"),
    ],
)
def test_runaways(source, reason):
    check_failure(source, reason, limits=ptcc.Limits(max_memory=2**21))


def test_cyclic_value():
    ring = []
    ring.append(ring)
    check_failure("(json/encode data/ring)", "recursion_limit", context={"ring": ring})
