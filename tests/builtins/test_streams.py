import pytest

from ptcc import Limits
from support import both_ways, check_failure, check_value

VALUES = [
    ("[(range 2.5) (range 5 0 -2) (range 3 3 0) (range -1)]", [[0, 1, 2], [5, 3, 1], [], []]),
    ("(range 0 0.5 0.1)", [0, 0.1, 0.2, 0.30000000000000004, 0.4]),
    ("(range 1.5 0 -1)", [1.5, 0.5]),
    ("(take 2 (range 7 0 0))", [7, 7]),
    ("[(repeat 2.9 :x) (repeat -1 :x) (take 1 (repeat nil))]", [["x", "x"], [], [None]]),
    ("[(repeatedly 2 vector) (take 1 (repeatedly hash-map))]", [[[], []], [{}]]),
    ("(nth (map first (iterate (fn [[a b]] [b (+ a b)]) [0 1])) 20)", 6765),
    ('[(take 3 (cycle "ab")) (cycle nil) (take 2 (cycle (range)))]', [["a", "b", "a"], [], [0, 1]]),
    ("(let [xs (map inc (range))] [(take 2 xs) (take 3 xs)])", [[1, 2], [1, 2, 3]]),
    ("(iteration inc :initk 0 :kf #(when (< % 3) %) :vf -)", [-1, -2, -3]),
    ("(iteration {nil :a, :a :b})", ["a", "b"]),
    ("(iteration inc {:initk 0 :somef #(< % 3)})", [1, 2]),
    ("[(doall {:k 1}) (dorun [1]) (first (doall 2 (range)))]", [{"k": 1}, None, 0]),
    ('[(bounded-count 2 (range)) (bounded-count 2 "abc") (bounded-count 2 [1 2 3])]', [2, 2, 3]),
]

FAILURES = [
    ("(range nil)", "type_error", "a number"),
    ("(cycle 5)", "type_error", "a collection"),
    ("(doall 5)", "type_error", "a collection"),
    ("(range 1000000000000000000000)", "memory_exceeded", None),
    ("(repeat 1000000000000000000000 0)", "memory_exceeded", None),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


@pytest.mark.parametrize(
    ("source", "made"),
    [
        ("(take 2 (map note (range)))", 2),
        ("(let [xs (map note (range))] [(take 2 xs) (take 3 xs)])", 3),
        ("(take 3 (iterate (comp inc note) 0))", 2),
        ("(some pos? (map note (range)))", 2),
        ("(first (partition 3 (map note (range))))", 3),
        ("(into [] (take 2) (map note (range)))", 2),
        ("(dorun 2 (map note (range)))", 2),
    ],
)
def test_items_are_made_once_and_only_when_needed(source, made):
    for step in both_ways(f"(defn note [x] (println x) x) {source}"):
        assert step.ok
        assert list(step.prints) == [str(n) for n in range(made)]


@pytest.mark.parametrize(
    "source",
    [
        "(vec (range))",
        "(mapv inc (range))",
        "(first (filter neg? (range)))",
        "(first (mapcat identity (repeat [])))",
        "(first (flatten (repeat [])))",
        "(second (distinct (repeat 1)))",
        "(first (partition-by nil? (range)))",
        "(sum (repeat 1))",
        "(doall (cycle [1]))",
        "(range 0 ##Inf)",
        "(into #{} cat [(range)])",
        "(iteration inc :initk 0)",
        "(tree-seq some? vector 0)",
        "(flatten (reduce (fn [tree _] [tree tree]) [] (range 90)))",
        "(partition 20000 1 (range 40000))",
        "(apply concat (repeat 20000 (range 20000)))",
        "(combinations (range 90) 45)",
    ],
)
def test_runaways_meet_a_limit(source):
    for step in both_ways(source, limits=Limits(timeout=0.05, max_memory=2**22)):
        assert step.fail.reason in ("timeout", "memory_exceeded")
