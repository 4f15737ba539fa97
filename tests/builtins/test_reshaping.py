import pytest

from support import check_failure, check_value

VALUES = [
    ("(vec (sorted-set-by > 1 2))", [2, 1]),
    ("(count (set [1 true [1] [true] [1]]))", 4),
    (
        "[(list* 1 2 [3]) (list* nil) (list* 1 nil) (take 2 (list* :a (range)))]",
        [[1, 2, 3], None, [1], ["a", 0]],
    ),
    ('[(empty [1]) (empty {:k 1}) (set? (empty #{1})) (empty "a") (empty 5)]', [[], {}, True, None, None]),
    ("(vec (into (empty (sorted-set-by > 1)) [2 3]))", [3, 2]),
    ('[(not-empty "") (not-empty {:k 1}) (not-empty #{})]', [None, {"k": 1}, None]),
    ('(flatten [[] [nil [{:k [1]} "ab"]] [[#{2}]]])', [None, {"k": [1]}, "ab", [2]]),
    ("(flatten (reduce (fn [tree _] [tree]) [1] (range 5000)))", [1]),
    ("(take 4 (flatten [:a (repeat [1 [2]])]))", ["a", 1, 2, 1]),
    ("(filter number? (tree-seq coll? seq {:a [1 {:b 2}]}))", [1, 2]),
    ('(rest (tree-seq seqable? seq ["hi" 1]))', ["hi", "h", "i", 1]),
    ("(take 3 (tree-seq neg? (fn [_] (range)) -1))", [-1, 0, 1]),
    ("(count (tree-seq pos? #(vector (dec %)) 5000))", 5001),
]

FAILURES = [
    ("(vec 5)", "type_error", "a collection"),
    ("(list* 1 2)", "type_error", "a collection"),
    ("(tree-seq some? inc 1)", "type_error", "a collection"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_the_callers_tuples_are_flattened():
    check_value("(flatten data/tree)", [1, 2, 3], context={"tree": (1, [(2,), ()], [3])})
