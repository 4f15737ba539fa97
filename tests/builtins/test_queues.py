import pytest

import ptcc
from support import check_value

EMPTY = "clojure.lang.PersistentQueue/EMPTY"
VALUES = [
    (
        f"(let [q (conj {EMPTY} 1 2 3)] [(peek q) (pop q) (count q) (= q [1 2 3]) q])",
        [1, [2, 3], 3, True, [1, 2, 3]],
    ),
    (f"[(peek {EMPTY}) (seq {EMPTY}) (peek (conj (pop {EMPTY}) 1 2))]", [None, None, 1]),
    (f"(peek (into {EMPTY} (map inc) (range 100)))", 1),
    (f"(peek (into {EMPTY} (filter odd? (range 100))))", 1),
    (f"(peek (reduce conj {EMPTY} (range 100)))", 0),
    (f"(peek (reduce (fn [q x] (conj (pop q) x x)) {EMPTY} (range 200)))", 99),
    (f"(peek (:q (reduce (fn [m x] (update m :q conj x)) {{:q {EMPTY}}} (range 100))))", 0),
    (f"(peek (conj (empty (conj {EMPTY} 0)) 1 2))", 1),
    (f"(let [q (conj {EMPTY} 1 2)] [(peek (vec q)) (peek (into [] q)) (peek (mapv identity q))])", [2, 2, 2]),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize("isolation", ["inline", "process"])
def test_a_queue_is_still_one_in_the_next_run(isolation):
    session = ptcc.Session(limits=ptcc.Limits(timeout=120, isolation=isolation))
    session.eval(f"(def q (into {EMPTY} (range 100)))").unwrap()
    assert session.eval("(peek (pop (conj q 0)))").unwrap() == 1
