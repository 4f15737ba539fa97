import pytest

import ptcc
from support import check_failure, check_value

VALUES = [
    ("((comp str - +) 4 5)", "-9"),
    ("((comp {1 :one} count :tags) {:tags [7]})", "one"),
    ("((comp) [3])", [3]),
    ("((partial vector 1 2) 3)", [1, 2, 3]),
    ("((partial :size {}) 7)", 7),
    ("((juxt min max +) 4 9)", [4, 9, 13]),
    ("((juxt :k count {{:k 5} :hit}) {:k 5})", [5, 1, "hit"]),
    ("(map (complement #{0 2}) [0 1])", [False, True]),
    ("((complement <) 1 2)", False),
    ("((fnil vector :a :b) nil false nil)", ["a", False, None]),
    ("((constantly 0))", 0),
    ("[((every-pred pos? odd?) 3 5) ((every-pred :a) {:a 0}) ((every-pred pos?))]", [True, True, True]),
    ("[((some-fn :x :y) {:y 0}) ((some-fn neg?) 1) ((some-fn neg?) 1 2 3 4)]", [0, False, None]),
    ("(apply vector 0 {:k 1})", [0, ["k", 1]]),
    ("(apply map vector [[1 2] [3 4]])", [[1, 3], [2, 4]]),
    ("(apply max (range 50000))", 49999),
    ("(map (comparator >) [1 2 3] [2 2 2])", [1, 0, -1]),
    ("(defn down [n] (if (zero? n) :done #(down (dec n)))) (trampoline down 20000)", "done"),
    ("(trampoline vector 1)", [1]),
    ("(def fib (memoize (fn [n] (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))))) (fib 70)", 190392490709135),
    (
        '(map (memoize pr-str) [:a "a" 1 1.0 true [:a] ["a"]])',
        [":a", '"a"', "1", "1.0", "true", "[:a]", '["a"]'],
    ),
    ("(fn? (comp inc (fn [a b c] a)))", True),
    ("((reduce (fn [f _] (comp inc f)) identity (range 3000)) 0)", 3000),
    ("((reduce (fn [f _] (partial f)) inc (range 3000)) 0)", 1),
]
FAILURES = [
    ("((comp inc (fn [a b] a)) 1)", "arity_error", "2 arguments"),
    ("((partial inc 1) 2)", "arity_error", "`inc`"),
    ("(juxt inc (first [5]))", "not_callable", "the integer 5"),
    ("(apply + (first [5]))", "type_error", "a collection"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failure(source, reason, mentions):
    check_failure(source, reason, mentions)


def test_memoize_calls_once_for_equal_arguments():
    step = ptcc.run("(let [f (memoize println)] (f [1] nil) (f [1] nil) (f [2] nil))")
    assert list(step.prints) == ["[1] nil", "[2] nil"]


@pytest.mark.parametrize(
    "source",
    [
        "((reduce (fn [f _] (comp f f)) identity (range 60)) 0)",
        "((reduce (fn [f _] (every-pred f f)) some? (range 60)) 0)",
        "(defn again [] again) (trampoline again)",
    ],
)
def test_combinations_are_metered(source):
    check_failure(source, "timeout", limits=ptcc.Limits(timeout=0.05))
