import pytest

import ptcc
from support import check_failure, check_value

BIG = "(set (range 500))"
VALUES = [
    ("(set/union #{1} [true 2] nil)", [1, 2, True]),
    ("[(set/union nil nil) (set/intersection #{1} nil) (set/difference nil #{1})]", [None] * 3),
    ("(set/intersection #{1 2 [3]} #{[3] 2 true} [2 [3] 9])", [2, [3]]),
    ("(set/difference #{1 2 3 4} [1] (range 3 99))", [2]),
    ("(set/union (sorted-set-by > 1) #{2 3})", [3, 2, 1]),
    ('(set/difference #{"api_key" "a" "b"} #{:api-key})', ["a", "b"]),
    ('(set/difference #{"api_key"} #{:api-key :a :b})', []),
    ('(set/difference #{"a_b"} #{"a-b"})', ["a_b"]),
    ('(set/subset? #{:user-id} #{"user_id" "name"})', True),
    ('(count (set/union #{"user_id"} #{:user-id}))', 1),
    (
        "[(set/subset? #{1 5} #{1 2}) (set/superset? #{1} #{}) (set/subset? #{true} #{1})]",
        [False, True, False],
    ),
    (
        f"(let [a {BIG}] (map count [(set/union a #{{-1 1}}) (set/difference a #{{1 -1}}) a]))",
        [501, 499, 500],
    ),
    (f"(set/intersection (conj {BIG} -1) #{{-1 -2}})", [-1]),
    ("(set/select odd? #{1 2 3})", [1, 3]),
    ("(set/map-invert {:yes true :no [0]})", {True: "yes", (0,): "no"}),
    ("(set/rename-keys {:p 1 :q 2} {:p :q :q :p :absent :r})", {"q": 1, "p": 2}),
    ('(set/rename-keys {"user_id" 1} {:user-id :id})', {"id": 1}),
    ("(set/project [{:p 1 :q 1} {:p 1 :q 2}] [:p])", [{"p": 1}]),
    ("(set/rename [{:p 1}] {:p :q})", [{"q": 1}]),
    ("(get (set/index [{:p 1 :q 1} {:p 1 :q 2} {:p 2}] [:p]) {:p 1})", [{"p": 1, "q": 1}, {"p": 1, "q": 2}]),
    ("(set/join [{:id 1 :p 5} {:id 2}] [{:id 1 :q 6}])", [{"id": 1, "p": 5, "q": 6}]),
    ("(set/join [{:by 1 :n 1} {:by 3}] [{:id 1 :n 2}] {:by :id})", [{"by": 1, "id": 1, "n": 1}]),
    ("(set/join [] [{:id 1}])", []),
]
FAILURES = [
    ("(set/union #{1} (first [{:a 1}]))", "type_error", "a set"),
    ("(set/project [1] [:a])", "type_error", "a map"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_uniting_into_an_accumulator_does_not_copy_it():
    source = "(count (last (reductions (fn [acc n] (set/union acc #{n})) #{} (range 3000))))"
    check_value(source, 3000, limits=ptcc.Limits(max_memory=8 * 2**20))
