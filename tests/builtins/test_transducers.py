import pytest

from support import check_failure, check_value

VALUES = [
    ("(transduce (comp (filter odd?) (map inc)) + 100 (range 5))", 106),
    ("(transduce (map inc) (completing - str) 0 [1 2])", "-5"),
    ("(transduce (partition-all 2) conj [1 2 3])", [[1, 2], [3]]),
    ("(into {} (map (juxt :k :v)) [{:k :a :v 1}])", {"a": 1}),
    ("(into [0] (comp cat (take 3)) (repeat [1 2]))", [0, 1, 2, 1]),
    ("(into [] (comp (take 3) (partition-all 2)) (range))", [[0, 1], [2]]),
    ("(into [] (comp (partition-by odd?) (take 1)) [1 2 3])", [[1]]),
    ("(into [] (comp (partition-all 2) (take 2)) [1 2 3])", [[1, 2], [3]]),
    ("(into [] (comp (take 2) (take 2)) (range))", [0, 1]),
    ("(into [] (comp (interpose 0) (take 2)) [1 2])", [1, 0]),
    ("(let [xf (comp (distinct) (take 2))] [(into [] xf [1 1 2 3]) (into [] xf [1 4])])", [[1, 2], [1, 4]]),
    ("(sequence (comp (map +) (filter odd?)) [1 2 3] [10 20])", [11]),
    ("(sequence (mapcat vector) [1 2] (range))", [1, 0, 2, 1]),
    ("[(sequence nil) (sequence {:k 1})]", [[], [["k", 1]]]),
    ("(take 2 (sequence (filter odd?) (range)))", [1, 3]),
    ("(sequence (take 2) (range))", [0, 1]),
    ("(eduction (filter odd?) (map inc) (range 5))", [2, 4]),
    ("(transduce (halt-when neg?) + [1 -2 3])", -2),
    ("(transduce (halt-when neg?) + [1 2])", 3),
    ("(into [] (halt-when neg? (fn [done x] {:done done :at x})) [1 -2 3])", {"done": [1], "at": -2}),
    (
        "(into [] (comp (fn [rf] (fn ([r] (rf (rf r :end))) ([r x] (rf (rf r x) x)))) (map str)) [1])",
        ["1", "1", ":end"],
    ),
    ("(((map inc) +))", 0),
    ("(transduce (apply comp (repeat 2000 (map inc))) + [1])", 2001),
]

FAILURES = [
    ("(transduce (map inc) (fn [a b] b) 0 [1])", "arity_error", "given 1"),
    ("(sequence (filter odd?) [1] [2])", "arity_error", "given 3"),
    ("(into {} (map inc) [1])", "type_error", "pair"),
    ('(into "" [1])', "type_error", None),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason", "mentions"), FAILURES)
def test_failures(source, reason, mentions):
    check_failure(source, reason, mentions)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("map dec", [2, 2, 3, 0, 2]),
        ("map-indexed +", [3, 4, 6, 4, 7]),
        ("filter even?", [4]),
        ("remove even?", [3, 3, 1, 3]),
        ("keep {1 :a 4 false}", [False, "a"]),
        ("keep-indexed #(when (odd? %1) %2)", [3, 1]),
        ("mapcat #(range 2 %)", [2, 2, 2, 3, 2]),
        ("interpose 0", [3, 0, 3, 0, 4, 0, 1, 0, 3]),
        ("take 3", [3, 3, 4]),
        ("take 0", []),
        ("drop 3", [1, 3]),
        ("take-while odd?", [3, 3]),
        ("drop-while odd?", [4, 1, 3]),
        ("take-nth 2", [3, 4, 3]),
        ("partition-all 2", [[3, 3], [4, 1], [3]]),
        ("partition-by odd?", [[3, 3], [4], [1, 3]]),
        ("distinct", [3, 4, 1]),
        ("distinct-by odd?", [3, 4]),
        ("dedupe", [3, 4, 1, 3]),
    ],
)
def test_vector_stream_and_transducer_agree(call, expected):
    stream = "(sequence (take 5) (cycle xs))"
    source = (
        f"(let [xs [3 3 4 1 3]] [({call} xs) ({call} {stream}) (into [] ({call}) xs) (sequence ({call}) xs)])"
    )
    check_value(source, [expected] * 4)
