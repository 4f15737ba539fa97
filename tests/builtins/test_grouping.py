from decimal import Decimal

import pytest

from support import check_failure, check_value

VALUES = [
    (
        "(group-by :k [{:k 1 :v 1} {:v 2} {:k 1 :v 3}])",
        {1: [{"k": 1, "v": 1}, {"k": 1, "v": 3}], None: [{"v": 2}]},
    ),
    ("(update-vals (group-by (juxt odd? pos?) [1 3 -2]) count)", {(True, True): 2, (False, False): 1}),
    ('(keys (group-by "k" [{:k 2} {:k 1}]))', [1, 2]),
    ("(keys (group-by [:a :b] [{:a {:b 5}}]))", [5]),
    ('(group-by ["even" "odd"] [0 1 0])', {"even": [0, 0], "odd": [1]}),
    ("(count (frequencies [1 true 0 false [1] [true]]))", 6),
    ('(frequencies [:a "a"])', {"a": 2}),
    ('(count (distinct [:a "a" [:a] ["a"] {:k :a} {:k "a"} :a ["a"] {:k :a}]))', 6),
    ("(distinct [1 true nil 0 false nil true])", [1, True, None, 0, False]),
    ("(distinct [1 1.0 [2] [2.0]])", [1, [2]]),
    ("(take 3 (distinct (map #(quot % 10) (range))))", [0, 1, 2]),
    ('(distinct-by count ["a" "b" "cc"])', ["a", "cc"]),
    ('[(distinct? 1) (distinct? :a "a") (distinct? [1] 2 [1])]', [True, True, False]),
    ('(dedupe [nil nil :a "a" "a" 1 true])', [None, "a", "a", 1, True]),
    ("(take 3 (dedupe (map #(quot % 4) (range))))", [0, 1, 2]),
    ("(combinations #{:a :b :c} 2)", [["a", "b"], ["a", "c"], ["b", "c"]]),
    ("[(combinations [1] -1) (combinations [1] 10000000000000000000000)]", [[], []]),
]

FAILURES = [
    ("(distinct {:k 1})", "type_error", "a sequence"),
    ("(frequencies 5)", "type_error", "a collection"),
    ("(distinct [(range)])", "type_error", "endless"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_the_callers_values_equal_their_native_forms():
    values = [Decimal("1.5"), 1.5, (1, 2), [1, 2], 7, Decimal(7)]
    check_value("(count (distinct data/values))", 3, context={"values": values})
    check_value("(vals (frequencies data/values))", [2, 2, 2], context={"values": values})
