import pytest

import ptcc
from support import check_failure, check_value

BIG = "(zipmap (range 500) (range 500))"
VALUES = [
    ("[(keys {}) (vals {}) (entries nil)]", [None, None, []]),
    ("((juxt keys vals) {[2] :v true :t 1 :n})", [[1, True, [2]], ["n", "t", "v"]]),
    ("((juxt keys vals) (filter (comp odd? val) {:p 1 :q 2 :r 3}))", [["p", "r"], [1, 3]]),
    ("((juxt keys vals entries) (sorted-map-by > 1 :a 2 :b))", [[2, 1], ["b", "a"], [[2, "b"], [1, "a"]]]),
    ("[(find {false nil} false) (find {0 1} false) (find [:z] :z)]", [[False, None], None, None]),
    ('(select-keys {"a_b" 1 "c" nil true 2} [:a-b :c :d 1])', {"a-b": 1, "c": None}),
    ('(merge {"user_id" 1 "n" 1} {:user-id 2} nil [:n 3])', {"user_id": 2, "n": 3}),
    ('(map keyword? (keys (merge {"a" 1} {:a 2 :b 3})))', [False, True]),
    ("(merge {true 1 [1] 1} {true 2 [1] 2})", {True: 2, (1,): 2}),
    ("(keys (merge (sorted-map-by > 1 1) {3 3 2 2}))", [3, 2, 1]),
    ('(merge-with - {"a_b" 9 :n nil} {:a-b 2} {:a-b 3 :z 1})', {"a_b": 4, "n": None, "z": 1}),
    ("(merge-with vector {:n nil} {:n 1})", {"n": [None, 1]}),
    (f"(let [a {BIG} b (merge-with + a {{7 1 -1 1}})] [(a 7) (b 7) (b -1) (count a)])", [7, 8, 1, 500]),
    (f'(count (merge (assoc {BIG} "a_b" 1) {{:a-b 2}}))', 501),
    ("(update-vals {true [1 2] :b []} count)", {True: 2, "b": 0}),
    ("(update-keys {true 1 [2] 2} str)", {"true": 1, "[2]": 2}),
    ("[(zipmap [:x :y] (range)) (zipmap (range) [:x])]", [{"x": 0, "y": 1}, {0: "x"}]),
    ("(count (zipmap [1 true [1]] (repeat 0)))", 3),
    ("(conj (sorted-set-by > 1 3) 2)", [3, 2, 1]),
    ("[(subseq (sorted-set 5 1 3) >= 3) (subseq (sorted-set 1) > 1)]", [[3, 5], None]),
    ("(rsubseq (sorted-map 1 :a 2 :b 3 :c 4 :d) > 1 <= 3)", [[3, "c"], [2, "b"]]),
    ("(subseq (sorted-set-by > 1 2 3) > 2)", [1]),
]
FAILURES = [
    ("(keys (first [3]))", "type_error", "a map"),
    ("(vals (first [[1 2]]))", "type_error", "entry"),
    ("(merge {} (first [[{} {} {}]]))", "type_error", "apply merge"),
    ("(select-keys (first [#{1}]) [1])", "type_error", "a map or a vector"),
    ("(apply sorted-map [1])", "arity_error", "a value for each key"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_a_sorted_map_leaves_in_order():
    assert list(ptcc.run("(sorted-map :c 1 :a 2 :b 3)").unwrap()) == ["a", "b", "c"]


def test_merging_leaves_the_callers_map_alone():
    context = {"m": {f"k{n}": n for n in range(300)}}
    check_value("[(:k1 (merge data/m {:k1 0})) (:k1 data/m)]", [0, 1], context=context)


def test_merging_into_an_accumulator_does_not_copy_it():
    # Copying would keep 3,000 maps of 1,500 entries on average.
    source = "(count (last (reductions (fn [acc n] (merge-with + acc {n 1})) {} (range 3000))))"
    check_value(source, 3000, limits=ptcc.Limits(max_memory=8 * 2**20))
