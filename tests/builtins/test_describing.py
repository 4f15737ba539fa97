import pytest

import ptcc
from support import check_value

VALUES = [
    (
        '(describe "12")',
        {
            "type": "string",
            "sample": "12",
            "types": {"string": 1},
            "examples": ["12"],
            "non_empty": 1,
            "range": {"min": 12.0, "max": 12.0},
            "distinct_count": 1,
        },
    ),
    (
        "(describe #{1 ##Inf})",
        {"type": "set", "count": 2, "scanned": 2, "item_types": {"infinity": 1, "integer": 1}},
    ),
    (
        '(get-in (describe [{"n" 1} {"n" true} {"n" 1} 7] {:sample 2}) [:keys "n"])',
        {
            "types": {"boolean": 1, "integer": 2},
            "examples": [1, True],
            "range": {"min": 1, "max": 1},
            "distinct_count": 2,
            "present": 3,
            "pct": 75.0,
        },
    ),
    ('(keys (:keys (describe {1 0 "1" 0 :k 0})))', [":k", "integer:1", "string:1"]),
    ('(keys (:paths (describe {"a.b" [{"c" {"d" 1}}]} {:paths true :depth 2})))', ["a\\.b", "a\\.b.c"]),
    ('(get-in (describe {"a" [{"c" 1} {"c" 2}]} {:paths true :depth 2}) [:paths "a.c" :value_count])', 2),
    ("((juxt :count :count_capped :caps_hit) (describe (range)))", [1000, True, ["max_items"]]),
    ("((juxt :count (comp count :keys)) (describe (zipmap (range 5000) (range))))", [5000, 100]),
    ('(get-in (describe (map #(hash-map "n" %) (range 99))) [:keys "n" :distinct_capped])', True),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


def test_a_tree_made_of_shared_parts_is_cut_short():
    source = "(describe {:t (reduce (fn [v _] (vec (repeat 900 v))) 0 (range 9))} {:paths true :depth 5})"
    summary = ptcc.run(source).unwrap()
    assert "max_path_values" in summary["caps_hit"]
    assert len(summary["keys"][":t"]["examples"][0]) < 130


def test_a_cyclic_value_is_cut_short():
    cycle = {}
    cycle["self"] = cycle
    step = ptcc.run("(keys (:paths (describe data/x {:paths true :depth 2})))", context={"x": cycle})
    assert step.unwrap() == ["self", "self.self"]
