import pytest

from support import check_failure, check_value

VALUES = [
    ("(partition 3 2 (range 8))", [[0, 1, 2], [2, 3, 4], [4, 5, 6]]),
    ("(partition 1 3 (range 8))", [[0], [3], [6]]),
    ("(partition 3 1 [:p] [1 2 3])", [[1, 2, 3], [2, 3, "p"]]),
    ("(partition 4 4 (repeat 0) [1 2 3 4 5])", [[1, 2, 3, 4], [5, 0, 0, 0]]),
    ("(partition 2 2 [:p] [1 2])", [[1, 2]]),
    ("(partition (/ 4 2) [1 2 3])", [[1, 2]]),
    ("(take 2 (partition 2 1 (range)))", [[0, 1], [1, 2]]),
    ("(partition-all 3 1 [1 2 3])", [[1, 2, 3], [2, 3], [3]]),
    ("(partition-all 2 4 (range 7))", [[0, 1], [4, 5]]),
    ("(partition-all 0 [])", []),
    ('(partitionv-all 2 "abc")', [["a", "b"], ["c"]]),
    ('(partition-by identity [:a "a" 1 true nil nil])', [["a"], ["a"], [1], [True], [None, None]]),
    ("(take 2 (partition-by #(quot % 3) (range)))", [[0, 1, 2], [3, 4, 5]]),
    ("(take-nth 3 (range 7))", [0, 3, 6]),
    ("(take 3 (take-nth 5 (range)))", [0, 5, 10]),
]

FAILURES = [
    ("(partition 0 [1])", "runtime_error", "above zero"),
    ("(partition-all 2 -1 [1])", "runtime_error", "above zero"),
    ("(take-nth 0 [1])", "runtime_error", "above zero"),
    ("(partition 2 2 0 [1])", "type_error", "a collection"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)
