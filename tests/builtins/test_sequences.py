from dataclasses import dataclass

import pytest

from support import check_failure, check_value

VALUES = [
    ("(map + [1 2] [10 20 30] [100 200] [1000 2000])", [1111, 2222]),
    ("(apply map vector [[1 2] [3 4] [5 6]])", [[1, 3, 5], [2, 4, 6]]),
    ("(map vector (range) [:p :q])", [[0, "p"], [1, "q"]]),
    ("(take 3 (map * (range) (iterate inc 1)))", [0, 2, 6]),
    ("(map :n [{:n 1} {} nil 7 #{:n}])", [1, None, None, None, "n"]),
    ("(mapv inc nil)", []),
    ('(map-indexed vector "xy")', [[0, "x"], [1, "y"]]),
    ("(keep :n [{:n false} {:n nil} {:n 0}])", [False, 0]),
    ("(take 2 (keep-indexed #(when (odd? %1) %2) (iterate inc 10)))", [11, 13]),
    ('(filter identity [0 "" [] nil false])', [0, "", []]),
    ('(remove identity [0 "" nil false])', [None, False]),
    ("(first (filter #(> (* % %) 200) (range)))", 15),
    ("(filterv odd? #{5})", [5]),
    ("(mapcat list [1 2] [3 4] [5 6])", [1, 3, 5, 2, 4, 6]),
    ('(mapcat identity [nil "ab" {:k 1} #{2}])', ["a", "b", ["k", 1], 2]),
    ("(mapcat identity [1 [2] :k])", [1, 2, "k"]),
    ("(take 5 (mapcat #(repeat % %) (range)))", [1, 2, 2, 3, 3]),
    ("(take 4 (mapcat #(if (odd? %) [%] (repeat %)) [1 2 3]))", [1, 2, 2, 2]),
    ("(concat)", []),
    ('(concat nil [1] "a" {:k 2})', [1, "a", ["k", 2]]),
    ("(take 4 (concat [7 8] (range) [9]))", [7, 8, 0, 1]),
    ("(= (concat [-2] [-1] (range 900) [900] [901]) (range -2 902))", True),
    (
        "(let [xs (concat (range 900) [:a])] (map last [(concat xs [:b]) (concat xs [:c]) xs]))",
        ["b", "c", "a"],
    ),
    ("(interleave [1 2] (repeat 0))", [1, 0, 2, 0]),
    ("(take 3 (interleave (range) (repeat :x)))", [0, "x", 1]),
    ("(take 4 (interpose :and (range)))", [0, "and", 1, "and"]),
    ('(zip (range) "ab" [true false])', [[0, "a", True], [1, "b", False]]),
]

FAILURES = [
    ("(map inc 5)", "type_error", "a collection"),
    ("(map vector [] 5)", "type_error", "a collection"),
    ("(concat (range) 5)", "type_error", "a collection"),
    ("(filter (fn [a b] a) [1])", "arity_error", "2 arguments"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_a_keyword_reads_the_callers_records():
    @dataclass
    class Row:
        user_id: int

    rows = (Row(1), {"user_id": 2}, {"user-id": 3}, {})
    check_value("(map :user-id data/rows)", [1, 2, 3, None], context={"rows": rows})
    check_value("(count (filter :user-id data/rows))", 3, context={"rows": rows})


@pytest.mark.parametrize(
    "step",
    ["(concat (rest todo) [n n])", "(concat [n n] (rest todo))", "(vec (concat (drop 2 todo) [n n n]))"],
)
def test_a_work_list_is_not_copied_on_each_turn(step):
    # Every turn's list is kept, so copies would not fit in memory.
    source = f"(count (last (reductions (fn [todo n] {step}) (range 100000) (range 1000))))"
    check_value(source, 101000)
