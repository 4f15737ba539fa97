import pytest

from support import both_ways, check_failure, check_value

VALUES = [
    ("(sort > [1 3.5 2])", [3.5, 2, 1]),
    ('(sort #(compare %2 %1) ["a" "c" "b"])', ["c", "b", "a"]),
    ("(sort - [3 1 2])", [1, 2, 3]),
    ('(sort ["a" nil :k 2 [0] true])', [2, None, True, "k", [0], "a"]),
    ("(sort [[2] [1 5] [1]])", [[1], [1, 5], [2]]),
    ("(map second (sort-by first > [[1 :a] [2 :b] [1 :c] [2 :d]]))", ["b", "d", "a", "c"]),
    ("(map second (sort-by first #(> %1 %2) [[1 :a] [2 :b] [1 :c] [2 :d]]))", ["b", "d", "a", "c"]),
    ("(map :n (sort-by :n :desc [{:n 1} {:n 2}]))", [2, 1]),
    ('(map :n (sort-by "n" :asc [{:n 2} {:n 1}]))', [1, 2]),
    ('(map :id (sort-by [:a "b"] [{:id 1 :a {:b 9}} {:id 2 :a {:b 3}}]))', [2, 1]),
    ('(sort-by ["pear" "apple" "fig"] (range 3))', [1, 2, 0]),
    ("[(reverse nil) (rseq []) (rseq [1 2]) (rseq (sorted-set 1 2))]", [[], None, [2, 1], [2, 1]]),
]

FAILURES = [
    ("(sort [2 1] >)", "type_error", None),
    ("(sort :desc [2 1])", "type_error", None),
    ("(sort-by :n :down [{:n 1}])", "type_error", "comparator"),
    ('(sort (fn [a b] "less") [2 1])', "type_error", "a number"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_each_key_is_computed_once_and_in_order():
    for step in both_ways("(sort-by #(do (println %) %) [3 1 2])"):
        assert list(step.prints) == ["3", "1", "2"]
