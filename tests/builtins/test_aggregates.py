import pytest

from support import check_failure, check_value

VALUES = [
    ("[(sum nil) (sum [1 nil 2]) (sum [1 0.5])]", [0, 3, 1.5]),
    ("(sum (repeat 10 0.1))", 0.9999999999999999),
    ("[(avg [nil]) (avg [1 nil 2]) (avg [2])]", [None, 1.5, 2.0]),
    ('(sum-by "n" [{:n 1} {} {:n 2}])', 3),
    ("(avg-by [:a :n] [{:a {:n 1}} {:a nil} {:a {:n 2}}])", 1.5),
    ("(map second [(min-by first [[1 :a] [1 :b]]) (max-by first [[1 :a] [1 :b]])])", ["a", "a"]),
    ("[(max-by :n [{:n 1} {}]) (max-by :n [{}]) (min-by :n nil)]", [{"n": 1}, None, None]),
    ('[(max-by count "a" "abc" "ab") (min-by count "abc")]', ["abc", "abc"]),
    ('(max-by identity [1 "a" :k])', "a"),
    ("(map second [(min-key first [1 :a] [1 :b]) (max-key first [1 :a] [1 :b])])", ["b", "b"]),
    ("(apply max-key #(mod % 100) (range 1000))", 999),
    ("(min-key #(/ 1 %) 0)", 0),
]

FAILURES = [
    ("(sum [1 true])", "type_error", "a number"),
    ('(avg-by :n [{:n "1"}])', "type_error", "a number"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)
