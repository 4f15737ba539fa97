import pytest

from support import check_failure, check_value

VALUES = [
    ("(take (/ 5 2) [1 2 3 4 5])", [1, 2, 3]),
    ("(drop (/ 5 2) [1 2 3 4 5])", [4, 5]),
    ("[(take ##Inf [1 2]) (take ##NaN [1 2]) (take -3 [1 2])]", [[1, 2], [], []]),
    ("(drop 100000000000000000000 [1 2])", []),
    ("(take 2 (drop 1000 (range)))", [1000, 1001]),
    ("(take 0 (map #(/ 1 %) (range)))", []),
    ("(take-while #(< % 20) (iterate #(* 3 %) 1))", [1, 3, 9]),
    ("(take 2 (drop-while #(< % 20) (iterate #(* 3 %) 1)))", [27, 81]),
    ("(drop-while neg? [-1 2 -3])", [2, -3]),
    ("[(take-last 2 (range 500)) (take-last 0 [1]) (take-last 9 [1])]", [[498, 499], None, [1]]),
    ("[(drop-last [1 2]) (drop-last 5 [1 2]) (drop-last -1 [1 2])]", [[1], [], [1, 2]]),
    ("(take 2 (drop-last 3 (range)))", [0, 1]),
    ("[(butlast [1]) (last (butlast (range 500)))]", [None, 498]),
    ("(let [xs (vec (range 500))] [(peek (conj (subvec xs 0 499) :x)) (peek xs)])", ["x", 499]),
    ("(take 2 (subvec (subvec (vec (range 500)) 100) 50 300))", [150, 151]),
    ("[(subvec [1 2 3] -5 99) (subvec [1 2 3] 2 1) (subvec [1 2 3] 0 -1)]", [[1, 2, 3], [], []]),
    ("(map #(take 2 %) (split-at 3 (range)))", [[0, 1], [3, 4]]),
    ("(map #(take 2 %) (split-with #(< % 1) (range)))", [[0], [1, 2]]),
    ("[(ffirst {:k 1}) (fnext (range)) (nfirst [[1 2]]) (nnext [1 2])]", ["k", 1, [2], None]),
]

FAILURES = [
    ("(take nil [1])", "type_error", "a number"),
    ("(take 0 5)", "type_error", "a collection"),
    ("(ffirst [1])", "type_error", "a collection"),
    ('(subvec "abc" 1)', "type_error", "a vector"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


@pytest.mark.parametrize(
    "step", ["(drop 2 xs)", "(subvec xs 1 (dec (count xs)))", "(butlast (drop-last xs))"]
)
def test_trimming_does_not_copy_on_each_turn(step):
    # Every turn's vector is kept, so copies would not fit in memory.
    source = f"(count (last (reductions (fn [xs _] {step}) (range 100000) (range 1000))))"
    check_value(source, 98000)
