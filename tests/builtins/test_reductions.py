import pytest

from support import check_failure, check_value

VALUES = [
    ("[(reduce * []) (reduce * [:only]) (reduce * :init [])]", [1, "only", "init"]),
    ("(reduce (fn [total x] (if (> total 10) (reduced total) (+ total x))) (range))", 15),
    ("(reduced? (reduce (fn [_ x] (reduced (reduced x))) 0 [1 2]))", True),
    ("(reduce-kv (fn [_ k v] (reduced [k v])) nil [:x :y])", [0, "x"]),
    ("(reduce-kv (fn [out k v] (conj out k v)) [] (sorted-map-by > 1 :a 2 :b))", [2, "b", 1, "a"]),
    ("[(reductions + []) (reductions + 5 []) (reductions + [1 2 3])]", [[0], [5], [1, 3, 6]]),
    ("(take 4 (reductions + (range)))", [0, 1, 3, 6]),
    ("(reductions (fn [a x] (if (> x 2) (reduced :end) (+ a x))) 0 [1 2 3 4])", [0, 1, 3, "end"]),
    ("[(unreduced (ensure-reduced (reduced 1))) (unreduced 2) (reduced? 3)]", [1, 2, False]),
    ("(run! #(when (> % 3) (reduced %)) (range))", None),
    ("(some #(when (> % 5) (* % 10)) (range))", 60),
    ("[(some identity [false nil]) (some identity [false 0])]", [None, 0]),
    ('[(every? #(< % 5) (range)) (every? pos? nil) (every? identity [0 ""])]', [False, True, True]),
    ("[(not-any? pos? (range)) (not-every? zero? (range))]", [False, True]),
]

FAILURES = [
    ("(reduce (fn [a b] a) [])", "arity_error", "given 0"),
    ("(reduce-kv vector [] #{1})", "type_error", "a map or a vector"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)
