"""Keys that a comparator ranks alike are one key."""

import pytest

from support import check_value

DEFINITIONS = """
(def s (sorted-set-by String/CASE_INSENSITIVE_ORDER "b" "A" "a"))
(def m (sorted-map-by String/CASE_INSENSITIVE_ORDER "b" 1 "A" 2 "a" 3))
"""
VALUES = [
    ("[s m]", [["A", "b"], {"A": 3, "b": 1}]),
    ('[(s "B") (m "B") (contains? m "c") (get m 1)]', ["b", 1, False, None]),
    ('[(conj (disj s "B") "B") s]', [["A", "B"], ["A", "b"]]),
    ('[(conj s "C") (conj s "c") (contains? s "c")]', [["A", "b", "C"], ["A", "b", "c"], False]),
    ('(into s ["B" "c" "C"])', ["A", "b", "c"]),
    ('(set/union s #{"B" "c"})', ["A", "b", "c"]),
    ('(merge-with + m {"B" 10} nil)', {"A": 3, "b": 11}),
    ('(conj (dissoc m "a") ["B" 0])', {"b": 0}),
    ('(reduce #(update %1 %2 (fnil inc 0)) (empty m) ["x" "X"])', {"x": 2}),
    ("(count (into (sorted-set-by #(< (mod %1 100) (mod %2 100))) (range 300)))", 100),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(DEFINITIONS + source, expected)
