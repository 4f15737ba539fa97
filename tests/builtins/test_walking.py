import pytest

import ptcc
from support import check_failure, check_value

VALUES = [
    ("(walk/postwalk #(if (int? %) (- %) %) {1 #{2} :k [3 true]})", {-1: [-2], "k": [-3, True]}),
    ("(walk/prewalk #(if (map? %) (dissoc % :x) %) [{:x 1 :y {:x 2}}])", [{"y": {}}]),
    ("(walk/walk (fn [[k v]] (when v [v k])) count {:a 1 :b nil})", 1),
    ("(walk/postwalk identity (sorted-set-by > 1 2))", [2, 1]),
    ("(walk/postwalk-replace {1 [2] 2 3} [1 {2 1}])", [[2], {3: [2]}]),
    ("(walk/prewalk-replace {1 [2] 2 3 [9] nil} [1 [9]])", [[3], None]),
    ('(pr-str (walk/keywordize-keys [{"a" {"b" "c" 1 2}}]))', '[{:a {1 2 :b "c"}}]'),
    ("(pr-str (walk/stringify-keys #{{:n/a {:b :c}}}))", '#{{"a" {"b" :c}}}'),
    ("(count (walk/postwalk identity (reduce (fn [v _] [v]) 0 (range 2000))))", 1),
]
FAILURES = [
    ("(walk/walk first identity {1 2})", "type_error", "pair"),
    ("(walk/prewalk vector 1)", "recursion_limit", "deeply"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


@pytest.mark.parametrize("walker", ["walk/postwalk identity", "walk/keywordize-keys"])
def test_a_tree_made_of_shared_parts_is_metered(walker):
    source = f"(count ({walker} (reduce (fn [v _] {{1 v 2 v}}) 0 (range 60))))"
    check_failure(source, "timeout", limits=ptcc.Limits(timeout=0.05))
