import pytest

from support import check_failure, check_value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 12 13", 12),
        ("-1.5e1", -15.0),
        (" ; nothing\n", None),
        (r'[nil true "a\n]" \b :c/d e]', [None, True, "a\n]", "b", "c/d", "e"]),
        ("{:a #{2 1}, :b (fail 1)}", {"a": [1, 2], "b": ["fail", 1]}),
    ],
)
def test_reads_data(text, expected):
    check_value("(edn/read-string data/text)", expected, context={"text": text})


@pytest.mark.parametrize("text", ["[1", "(1]", ")", "{:a}", "1x", '"a', "#=(+ 1 2)", "@a", ":", "\\"])
def test_refuses_other_text(text):
    check_failure("(read-string data/text)", "runtime_error", "cannot read", context={"text": text})


def test_deep_text_needs_no_stack():
    check_value("(count (read-string data/text))", 1, context={"text": "[" * 3000 + "]" * 3000})


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("1 1", [None, None, 1]),
        ("[1] {}", [[1], {}, None]),
        ("#{1 2} #{2}", [[1], None, [2]]),
        ("[1 2 3] [1 5]", [[None, 2, 3], [None, 5], [1]]),
        ("{:a {:b 1 :c nil}} {:a {:c nil} :d nil}", [{"a": {"b": 1}}, {"d": None}, {"a": {"c": None}}]),
    ],
)
def test_diff(arguments, expected):
    check_value(f"(clojure.data/diff {arguments})", expected)
