"""What the optimiser is for: ordinary idioms run as plain loops, and give the same answers."""

import sys
from decimal import Decimal
from http import HTTPMethod, HTTPStatus
from uuid import UUID

import pytest

import ptcc
from ptcc.cli import main

DATA = {"xs": [3, 1, 2] * 100, "rows": [{"n": n % 7, "id": n} for n in range(300)], "text": "a b A " * 100}

LOOPS = [
    "(reduce + (map :n (filter #(> (:n %) 2) data/rows)))",
    "(apply + (map :n data/rows))",
    "(count (into [] (comp (filter odd?) (map inc)) data/xs))",
    "(defn big? [r] (> (:n r) 2)) (count (filter big? data/rows))",
    "(frequencies (map (comp inc :n) data/rows))",
    '(frequencies (map upper-case (split data/text #" ")))',
    "(count (filter pos? (map - data/xs (rest data/xs))))",
    "(count (filter (fn [[a b]] (< a b)) (partition 2 1 data/xs)))",
    "(count (reduce conj [] data/xs))",
    "(reduce (fn [m r] (update m (:n r) (fnil + 0) (:id r))) {} data/rows)",
    "(count (reduce (fn [m r] (update-in m [:by (mod (:n r) 2)] (fnil conj []) (:id r))) {} data/rows))",
    "(:n (reduce (fn [{:keys [n v]} x] {:n (+ n x) :v (conj v x)}) {:n 0 :v []} data/xs))",
    "(:n (reduce (fn [m x] (-> m (update :n inc) (update :v conj x))) {:n 0 :v []} data/xs))",
    "(first (reduce (fn [[a b] x] [b (+ a x)]) [0 1] data/xs))",
    "(loop [xs data/xs n 0] (if (empty? xs) n (recur (rest xs) (+ n (first xs)))))",
    "(loop [[x & more] data/xs n 0] (if x (recur more (+ n x)) n))",
    '(count (reduce (fn [s x] (str s x ",")) "" data/xs))',
    "(map :id (take 2 (sort-by (juxt (comp - :n) :id) data/rows)))",
]


def run_counting_calls(source, optimize):
    program, calls = ptcc.compile(source, optimize=optimize), []
    program.run(DATA)
    sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(frame.f_code))
    try:
        return program.run(DATA).unwrap(), len(calls)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("source", LOOPS)
def test_a_loop_makes_no_call_for_each_item(source):
    (expected, plain_calls), (value, calls) = (run_counting_calls(source, on) for on in (False, True))
    assert value == expected
    assert calls < len(DATA["xs"]) <= plain_calls


def test_a_recursive_definition_reads_later_definitions_in_a_later_run():
    first = ptcc.run("(def step 1) (defn down [n] (if (pos? n) (+ step (down (dec n))) 0)) (down 3)")
    assert first.value == 3
    assert ptcc.run("(def step 10) (down 3)", memory=first.memory).value == 30


def test_a_recursive_definition_can_use_a_name_that_is_defined_after_it():
    assert (
        ptcc.run("(defn down [n] (if (pos? n) (down (dec n)) last-word)) (def last-word 7) (down 3)").value
        == 7
    )


@pytest.mark.parametrize("sink", ["frequencies", "set", "vec", "count", "sum", "reduce +", "group-by odd?"])
def test_a_loop_whose_body_is_never_reached(sink):
    assert not ptcc.run(f"({sink} (for [x data/xs :when nil] x))", DATA).unwrap()


def test_a_stored_comparator_reads_later_definitions_in_a_later_run():
    first = ptcc.run("(def sign 1) (def ranked (sorted-set-by #(compare (* sign %1) (* sign %2))))")
    assert ptcc.run("(def sign -1) (into ranked [1 2 3])", memory=first.memory).value == [3, 2, 1]


@pytest.mark.parametrize(
    ("declared", "body", "given", "expected"),
    [
        (":int", "(+ data/x 1)", HTTPStatus.OK, 201),
        (":float", "(+ data/x 1)", Decimal("1.5"), 2.5),
        (":float", "(+ data/x 1)", 1, 2),
        (":string", '(= data/x "GET")', HTTPMethod.GET, True),
        (":string", '(= data/x "GET")', UUID(int=0), False),
        (":bool", "[data/x]", False, [False]),
    ],
)
def test_a_validated_input_needs_no_guard(declared, body, given, expected, capsys):
    source = f";; signature: (x {declared}) -> :any\n{body}"
    assert repr(ptcc.run(source, {"x": given}).unwrap()) == repr(expected)
    for text, is_guarded in [(source, False), (body, True)]:
        assert main(["explain", "-e", text, "--stage", "python"]) == 0
        assert ("type(x)" in capsys.readouterr().out) == is_guarded
