"""Deep recursion works. Endless recursion, and deep or cyclic values, fail clearly."""

import sys
import threading

import pytest

import ptcc
from ptc_runtime.budget.stack import recursive

PATIENT = ptcc.Limits(timeout=60)
DOWN = "(defn f [n] (if (zero? n) 0 (inc (f (dec n)))))"


@pytest.mark.parametrize(
    "source",
    [
        DOWN,
        "(declare g) (defn f [n] (if (zero? n) 0 (inc (g (dec n))))) (defn g [n] (f n))",
        "(defn f [n] (if (zero? n) 0 (inc (first (map f [(dec n)])))))",
        "(defn f [n] (if (zero? n) 0 (inc (apply f [(dec n)]))))",
        "(def f (memoize (fn [n] (if (zero? n) 0 (inc (f (dec n)))))))",
        "(defn f [n] (try (if (zero? n) 0 (inc (f (dec n)))) (catch Exception e -1)))",
    ],
)
def test_recursion_5000_deep_works(source, optimize):
    assert ptcc.run(f"{source} (f 5000)", limits=PATIENT, optimize=optimize).unwrap() == 5000


def test_it_works_from_a_stack_that_is_already_deep():
    def at_depth(left):
        return at_depth(left - 1) if left else program.run(limits=PATIENT)

    program = ptcc.compile(f"{DOWN} (f 5000)")
    assert at_depth(sys.getrecursionlimit() * 7 // 10).unwrap() == 5000


@pytest.mark.parametrize(
    "source",
    [
        "(defn f [n] (inc (f n))) (f 0)",
        "(defn f [] (try (f) (catch Throwable e (f)) (finally (f)))) (f)",
        '(json/parse-string (.repeat "[" 100000))',
        "(reduce (fn [s _] #{s}) #{} (range 1000))",
        "(reduce (fn [m _] {m 1}) {} (range 1000))",
    ],
)
def test_endless_nesting_meets_the_limit(source):
    failure = ptcc.run(source, limits=PATIENT).fail
    assert failure.reason == "recursion_limit"
    assert "nested too deeply" in failure.message


def ring():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "source",
    [
        "data/a",
        "(tool/echo {:a data/a})",
        "(pr-str data/a)",
        "(= data/a data/b)",
        "#{data/a}",
    ],
)
def test_a_cyclic_input_meets_the_limit(source):
    step = ptcc.run(source, {"a": ring(), "b": ring()}, {"echo": lambda a: a}, limits=PATIENT)
    assert step.fail.reason == "recursion_limit"


def test_a_deep_value_can_be_used_and_freed_but_not_handed_over():
    deep = "(defn deep [n] (reduce (fn [v _] [v]) [] (range n)))"
    source = f"{deep} [(count (pr-str (deep 2000))) (= (deep 2000) (deep 2000)) (count (deep 30000))]"
    assert ptcc.run(source, limits=PATIENT).unwrap() == [4002, True, 1]
    assert ptcc.run(f"{deep} (deep 10000)", limits=PATIENT).fail.reason == "recursion_limit"


def test_a_system_that_has_no_thread_to_give_is_named_as_the_cause(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    program = ptcc.compile(f"{DOWN} (f 5000)")
    monkeypatch.setattr(threading.Thread, "start", refuse)
    failure = program.run().fail
    assert failure.reason == "recursion_limit"
    assert "the system refused" in failure.message


def test_a_recursive_function_keeps_its_keywords_and_defaults():
    @recursive
    def descend(levels, below=0):
        return descend(levels=levels - 1, below=below + 1) if levels else below

    assert descend(3000) == 3000
